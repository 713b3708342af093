// The solver behind placement, against a search of all assignments.

#include "passes/place/Assignment.h"

#include <gtest/gtest.h>
#include <random>

namespace ingot {
namespace {
using Devices = std::vector<int64_t>;

Assignment makeProblem(unsigned seed, size_t tasks, size_t devices) {
  std::mt19937 random(seed);
  Assignment problem;
  for (size_t task = 0; task < tasks; ++task) {
    Assignment::Prices &prices = problem.tasks.emplace_back(devices);
    size_t allowed = random() % devices;
    for (size_t device = 0; device < devices; ++device)
      prices[device] =
          device != allowed && random() % 4 == 0 ? Assignment::kForbidden : int64_t(random() % 20);
    Assignment::Tensor &tensor = problem.tensors.emplace_back(Assignment::Tensor{{task}});
    for (size_t readers = random() % 4; readers > 0; --readers)
      tensor.tasks.push_back(random() % tasks);
    for (size_t device = 0; device < devices; ++device)
      tensor.prices.push_back(int64_t(random() % 30));
  }
  return problem;
}

/// The least price at which each task either keeps its device of `start` or moves to `goal`.
int64_t priceOfBestMove(const Assignment &problem, const Devices &start, int64_t goal) {
  int64_t best = INT64_MAX;
  for (unsigned moves = 0; moves < 1U << start.size(); ++moves) {
    Devices devices = start;
    bool isAllowed = true;
    for (size_t task = 0; task < start.size(); ++task) {
      devices[task] = moves >> task & 1 ? goal : start[task];
      isAllowed &= problem.tasks[task][devices[task]] != Assignment::kForbidden;
    }
    if (isAllowed)
      best = std::min(best, problem.priceOf(devices));
  }
  return best;
}

TEST(Assignment, IsOptimalForTwoDevices) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Assignment problem = makeProblem(seed, 9, 2);
    EXPECT_EQ(problem.priceOf(problem.solve(seed % 2)), priceOfBestMove(problem, Devices(9, 0), 1))
        << "seed " << seed;
  }
}

TEST(Assignment, LeavesNoMoveThatGains) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Assignment problem = makeProblem(seed, 9, 4);
    Devices devices = problem.solve(1);
    for (int64_t goal = 0; goal < 4; ++goal)
      EXPECT_EQ(problem.priceOf(devices), priceOfBestMove(problem, devices, goal))
          << "seed " << seed;
  }
}

TEST(Assignment, StaysOnTheFirstDeviceAtATie) {
  Assignment problem{{{3, 3, 3}, {5, 5, 5}}, {{{0, 1}, {7, 7, 7}}}};
  EXPECT_EQ(problem.solve(1), Devices(2, 1));
}

TEST(Assignment, CutsALongChainAtItsSmallestTensor) {
  constexpr size_t kLength = 100000, kWaist = 60000;
  Assignment problem;
  problem.tasks.assign(kLength, {1, 0});
  problem.tasks.front()[1] = problem.tasks.back()[0] = Assignment::kForbidden;
  for (size_t task = 1; task < kLength; ++task) {
    int64_t price = task == kWaist ? 200000 : 900000;
    problem.tensors.push_back({{task - 1, task}, {price, price}});
  }
  Devices expected(kWaist, 0);
  expected.resize(kLength, 1);
  EXPECT_TRUE(problem.solve(1) == expected);
}

} // namespace
} // namespace ingot
