// The covering problem, and the search around it.

#include "lib/quantize/Budget.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

namespace ingot::quantize {

/// Noise above this is no worse: the result is lost either way, and sums stay finite.
constexpr double kRuined = 1e6;

/// A cheap choice that leaves at most `allowed` in each part, if the candidates' noise adds up.
static Choice cover(std::span<const Candidate> candidates, const Noise &allowed) {
  Choice inFloat(candidates.size());
  auto findExcess = [&] {
    Noise excess(allowed.size());
    for (auto [part, left] : llvm::enumerate(excess)) {
      for (auto [i, candidate] : llvm::enumerate(candidates))
        left += inFloat[i] ? 0 : std::min(candidate.noise[part], kRuined);
      left = std::max(left - allowed[part], 0.0);
    }
    return excess;
  };
  auto isMet = [](const Noise &excess) { return std::ranges::max(excess) == 0; };

  std::vector<size_t> chosen;
  for (Noise excess = findExcess(); !isMet(excess); excess = findExcess()) {
    auto findGain = [&](size_t i) {
      double gain = 0;
      for (auto [noise, needed] : llvm::zip_equal(candidates[i].noise, excess))
        gain += std::min(noise, needed);
      return inFloat[i] ? -1 : gain / candidates[i].cost;
    };
    chosen.push_back(
        std::ranges::max(std::views::iota(size_t(0), candidates.size()), {}, findGain));
    inFloat[chosen.back()] = true;
  }
  // A later choice may have made an earlier one needless.
  std::ranges::sort(chosen, {}, [&](size_t i) { return std::pair(-candidates[i].cost, i); });
  for (size_t i : chosen) {
    inFloat[i] = false;
    inFloat[i] = !isMet(findExcess());
  }
  return inFloat;
}

std::optional<Choice> meetBudget(std::span<const Candidate> candidates, const Noise &reached,
                                 double budget, Measure measure) {
  constexpr int kMostMeasurements = 8;
  // In decibels.
  constexpr double kPrecision = 0.1, kMostSlack = 40;
  auto findCost = [&](const Choice &choice) {
    double cost = 0;
    for (auto [i, candidate] : llvm::enumerate(candidates))
      cost += choice[i] ? candidate.cost : 0;
    return cost;
  };
  // How far the model is off with everything quantized is the first guess for any other choice.
  Noise allowed;
  for (auto [part, noise] : llvm::enumerate(reached)) {
    double modelled = 0;
    for (const Candidate &candidate : candidates)
      modelled += std::min(candidate.noise[part], kRuined);
    allowed.push_back(budget * std::clamp(noise > 0 ? modelled / noise : 1, 0.25, 4.0));
  }

  Choice best(candidates.size(), true);
  std::map<Choice, Noise> measured{{Choice(candidates.size()), reached}};
  std::optional<double> meets, fails;
  double slack = 0, stride = 0.25;
  while (std::abs(slack) < kMostSlack && (!meets || measured.size() <= kMostMeasurements)) {
    Noise scaled = allowed;
    for (double &noise : scaled)
      noise *= std::pow(10, slack / 10);
    Choice choice = cover(candidates, scaled);
    if (!measured.contains(choice)) {
      std::optional<Noise> noise = measure(choice);
      if (!noise)
        return std::nullopt;
      measured[choice] = *noise;
    }
    double margin = 10 * std::log10(budget / std::ranges::max(measured[choice]));
    (margin >= 0 ? meets : fails) = slack;
    if (margin >= 0 && findCost(choice) < findCost(best))
      best = choice;
    if (meets && fails && *fails - *meets < kPrecision)
      break;
    // Strides grow until the budget is bracketed, and then the bracket is halved.
    stride = std::min(std::max(2 * stride, std::abs(margin)), kMostSlack / 4);
    slack = meets && fails ? std::midpoint(*meets, *fails) : slack + std::copysign(stride, margin);
  }
  return best;
}

} // namespace ingot::quantize
