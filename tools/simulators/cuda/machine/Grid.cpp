// Spreads the blocks of a launch over the host's threads.

#include "tools/simulators/cuda/machine/Block.h"

#include <cfenv>
#include <exception>
#include <mutex>
#include <sched.h>
#include <system_error>
#include <thread>

namespace ingot::sim {
namespace {

/// About what starting a thread and giving it a register file costs, several times over.
constexpr uint64_t kInstructionsPerThread = 50'000;

/// The caller may have changed the rounding mode, or may flush subnormal numbers.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
};

uint64_t usableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

} // namespace

KernelCounters runGrid(const Launch &launch) {
  DefaultFloatEnvironment environment; // New threads inherit it.
  uint8_t mark = launch.memory->nextLaunchMark();
  uint64_t blocks = volume(launch.grid);
  Block own(launch, mark);
  own.run(0);

  std::mutex mutex;
  KernelCounters counters;
  std::exception_ptr failure;
  std::atomic<uint64_t> next = 1, end = blocks; // `end` falls to the lowest block that fails.
  auto work = [&](Block *block) {
    uint64_t number = 0;
    try {
      std::optional<Block> fresh;
      block = block ? block : &fresh.emplace(launch, mark);
      while ((number = next++) < end)
        block->run(number);
      std::scoped_lock lock(mutex);
      counters += block->counters;
    } catch (...) {
      std::scoped_lock lock(mutex);
      if (number < end) {
        end = number;
        failure = std::current_exception();
      }
    }
  };

  // The first block tells how much work is left.
  uint64_t worthwhile = own.counters.sum()[Instructions] * (blocks - 1) / kInstructionsPerThread;
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < std::min({worthwhile, blocks - 1, usableCores()}))
      helpers.emplace_back(work, nullptr);
  } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
  work(&own);
  helpers.clear();
  if (failure)
    std::rethrow_exception(failure);
  return counters;
}

} // namespace ingot::sim
