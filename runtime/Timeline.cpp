// Attributes launches to their sites, and counts their work from the sizes that they were given.

#include "runtime/Timeline.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace ingot::runtime {

using Kind = artifact::Term::Kind;

constexpr int64_t kUnknown = -1;

static double combine(Kind kind, double a, double b) {
  switch (kind) {
  case Kind::Add:
    return a + b;
  case Kind::Multiply:
    return a * b;
  case Kind::FloorDivide:
    return std::floor(a / b);
  case Kind::Min:
    return std::min(a, b);
  default:
    return std::max(a, b);
  }
}

double evaluate(const artifact::Formula &formula, std::span<const int64_t> words) {
  std::vector<double> stack;
  for (auto [kind, value] : formula) {
    if (kind == Kind::Number) {
      stack.push_back(static_cast<double>(value));
    } else if (kind == Kind::Word && value >= 0 && value < std::ssize(words)) {
      stack.push_back(static_cast<double>(words[value]));
    } else if (kind > Kind::Word && kind <= Kind::Max && stack.size() >= 2) {
      stack.end()[-2] = combine(kind, stack.end()[-2], stack.back());
      stack.pop_back();
    } else {
      return kUnknown;
    }
  }
  return stack.size() == 1 && std::isfinite(stack[0]) && stack[0] >= 0 ? stack[0] : kUnknown;
}

int64_t Timeline::now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Timeline::clear() {
  launches.clear();
  steps.clear();
}

void Timeline::addLaunch(const abi::Launch &launch, int64_t start) {
  int64_t end = now();
  int64_t site = launch.site > 0 && launch.site <= std::ssize(sites) ? launch.site - 1 : kUnknown;
  // A kernel's entries have consecutive numbers, and a loop's next round starts from the first.
  bool continues = site != kUnknown && !steps.empty() && steps.back().site == site &&
                   launches.back().kernel < launch.kernel;
  launches.push_back({launch.device, launch.kernel, start, end});
  if (continues) {
    steps.back().end_ns = end;
    return;
  }
  auto count = [&](artifact::Formula artifact::Site::*formula) {
    return site == kUnknown ? kUnknown
                            : evaluate(sites[site].*formula,
                                       {launch.words, static_cast<size_t>(launch.wordCount)});
  };
  steps.push_back({launch.device, launch.device, launch.kernel, site, start, end,
                   count(&artifact::Site::multiplyAdds), count(&artifact::Site::bytes),
                   count(&artifact::Site::weightBytes)});
}

void Timeline::addCopy(int64_t toDevice, int64_t fromDevice, size_t bytes, int64_t start) {
  steps.push_back(
      {toDevice, fromDevice, kUnknown, kUnknown, start, now(), 0, static_cast<double>(bytes), 0});
}

} // namespace ingot::runtime
