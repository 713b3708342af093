// The pool's promises. Tests wait on conditions and never on time, so a broken promise hangs.

#include "runtime/ThreadPool.h"
#include "runtime/Error.h"
#include "test/runtime/Fixtures.h"

#include <bit>
#include <csignal>
#include <latch>
#include <map>
#include <mutex>
#include <thread>

namespace ingot::test {
namespace {

using runtime::ThreadPool;
using Body = std::function<void(int64_t begin, int64_t end, void *scratch)>;

void launch(ThreadPool &pool, int64_t tasks, int64_t grain, const Body &body,
            int64_t scratchBytes = 0, int64_t series = 0) {
  auto word = std::bit_cast<int64_t>(&body);
  auto kernel = [](const int64_t *words, int64_t begin, int64_t end, void *scratch, abi::Fault *) {
    (*std::bit_cast<const Body *>(words[0]))(begin, end, scratch);
  };
  abi::Fault fault{};
  pool.launch(kernel, {sizeof(abi::Launch), 0, 0, tasks, grain, scratchBytes, 1, &word, series},
              fault);
}

/// Runs `body` once on each of the pool's threads, all at the same time.
void onEveryThread(ThreadPool &pool, const Body &body, int64_t scratchBytes = 0) {
  std::latch together(pool.size());
  auto meetAndRun = [&](int64_t begin, int64_t end, void *scratch) {
    together.arrive_and_wait();
    body(begin, end, scratch);
  };
  launch(pool, pool.size(), 1, meetAndRun, scratchBytes);
}

/// With one core the pool only sleeps; with many, it spins first.
class Pool : public testing::TestWithParam<int> {
protected:
  ThreadPool pool{4, GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Cores, Pool, testing::Values(1, 64));

TEST_P(Pool, RunsEachTaskOnceInChunksOfAtLeastAGrain) {
  ThreadPool::Run run(pool);
  for (int64_t tasks : {0, 1, 2, 3, 7, 8, 9, 63, 64, 1000, 300'001})
    for (int64_t grain : {1, 2, 3, 8, 500}) {
      std::vector<int> visits(tasks);
      launch(pool, tasks, grain, [&](int64_t begin, int64_t end, void *) {
        EXPECT_GE(end - begin, std::min(grain, tasks));
        for (int64_t task = begin; task < end; ++task)
          ++visits.at(task);
      });
      ASSERT_EQ(std::count(visits.begin(), visits.end(), 1), tasks) << tasks << " by " << grain;
    }
}

TEST_P(Pool, CutsASeriesOnlyBetweenShares) {
  ThreadPool::Run run(pool);
  for (int64_t series : {2, 7, 60, 1000}) {
    int64_t share = 30, tasks = share * pool.size();
    std::vector<int> visits(tasks);
    auto body = [&](int64_t begin, int64_t end, void *) {
      EXPECT_TRUE(begin % series == 0 || begin % share == 0) << begin << " in series of " << series;
      for (int64_t task = begin; task < end; ++task)
        ++visits.at(task);
    };
    launch(pool, tasks, 1, body, 0, series);
    ASSERT_EQ(std::count(visits.begin(), visits.end(), 1), tasks);
  }
}

TEST_P(Pool, CoversMoreTasksThanFitInThirtyTwoBits) {
  constexpr int64_t kTasks = INT64_MAX - 1;
  std::mutex mutex;
  std::map<int64_t, int64_t> chunks;
  launch(pool, kTasks, 1, [&](int64_t begin, int64_t end, void *) {
    std::lock_guard lock(mutex);
    chunks[begin] = end;
  });
  int64_t next = 0;
  for (auto [begin, end] : chunks)
    ASSERT_EQ(begin, std::exchange(next, end));
  EXPECT_EQ(next, kTasks);
}

TEST_P(Pool, LaunchSeesAllThatEarlierOnesWrote) {
  std::vector<int64_t> from(61), to(61);
  for (int round = 0; round < 20'000; ++round) {
    ThreadPool::Run run(pool);
    launch(pool, std::ssize(from), 1 + round % 40, [&](int64_t begin, int64_t end, void *) {
      for (int64_t task = begin; task < end; ++task)
        to[task] = from[from.size() - 1 - task] + 1;
    });
    from.swap(to);
  }
  EXPECT_THAT(from, testing::Each(20'000));
}

TEST_P(Pool, SmallLaunchIsOneCallOnTheCallersThread) {
  std::vector<std::tuple<int64_t, int64_t, pid_t>> calls;
  launch(pool, 8, 8,
         [&](int64_t begin, int64_t end, void *) { calls.emplace_back(begin, end, gettid()); });
  EXPECT_THAT(calls, ElementsAre(std::tuple(0, 8, gettid())));
}

TEST_P(Pool, WorkersSleepThenWakeToTheSameShareAndTheirOwnScratch) {
  constexpr int64_t kScratch = 1000;
  auto observe = [&] {
    std::vector<std::pair<uintptr_t, pid_t>> seen(pool.size());
    auto record = [&](int64_t task, int64_t, void *scratch) {
      std::fill_n(static_cast<char *>(scratch), kScratch, 1);
      seen[task] = {reinterpret_cast<uintptr_t>(scratch), gettid()};
    };
    onEveryThread(pool, record, kScratch);
    return seen;
  };
  auto first = observe();
  EXPECT_EQ(first[0].second, gettid());
  for (int task = 1; task < pool.size(); ++task) {
    EXPECT_GE(first[task].first, first[task - 1].first + kScratch);
    EXPECT_EQ(first[task].first % abi::kAlignment, 0U);
  }
  // A worker that is still looking for the last launch's work may take any share of the next.
  for (auto [scratch, worker] : std::span(first).subspan(1))
    while (readFile("/proc/self/task/" + std::to_string(worker) + "/stat").find(") S ") ==
           std::string::npos)
      std::this_thread::yield();
  EXPECT_EQ(observe(), first);
}

TEST_P(Pool, OthersStealFromAThreadThatIsStuck) {
  constexpr int64_t kTasks = 400;
  std::atomic<int64_t> done = 0;
  launch(pool, kTasks, 1, [&](int64_t begin, int64_t end, void *) {
    if (begin == 0) {
      EXPECT_LT(end, kTasks / pool.size());
      while (done != kTasks - end)
        std::this_thread::yield();
    }
    done += end - begin;
  });
  EXPECT_EQ(done, kTasks);
}

/// A child that does not start a run has no workers at all, which is as late as they can be.
TEST_P(Pool, LaunchDoesNotWaitForWorkersThatNeverCome) {
  EXPECT_EQ(inChild([&] {
              int64_t done = 0;
              launch(pool, 100, 1,
                     [&](int64_t begin, int64_t end, void *) { done += end - begin; });
              return done == 100;
            }),
            0);
}

TEST_P(Pool, WorkersLeaveSignalsToTheApplication) {
  onEveryThread(pool, [](int64_t task, int64_t, void *) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGTERM), task != 0);
  });
}

TEST_P(Pool, ImpossibleScratchIsAnError) {
  for (int64_t bytes : {int64_t{1} << 58, INT64_MAX})
    EXPECT_THAT([&] { launch(pool, 100, 1, {}, bytes); },
                testing::ThrowsMessage<runtime::Error>(HasSubstr("out of memory")));
}

} // namespace
} // namespace ingot::test
