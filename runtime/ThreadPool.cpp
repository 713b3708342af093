// Claiming, stealing, spinning and sleeping. The header explains the scheme.

#include "runtime/ThreadPool.h"

#include "runtime/Error.h"
#include "runtime/Format.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <climits>
#include <csignal>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace ingot::runtime {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long a worker waits awake for a launch. Waking it costs tens of microseconds, as much as a
/// small kernel, so it outlasts a serial stretch within a run and the gap between two runs.
constexpr auto kSpinWithinRun = 5ms;
constexpr auto kSpinAfterRun = 300us;
/// How often a spinning worker offers its core to other threads, which may be the pool's own.
constexpr auto kYieldInterval = 20us;
/// How long the caller waits awake for the last claims. After that their holder has probably been
/// descheduled, and could use the caller's core.
constexpr auto kSpinForCompletion = 500us;

/// A claim takes this fraction of what is left: few claims while much is, and a fine finish.
constexpr uint32_t kClaimDivisor = 3;
/// Keeps all units of the largest pool within the 31 bits of `pending`.
constexpr int64_t kMaxUnitsPerShare = 1 << 16;

constexpr uint32_t kSleeper = 1;
constexpr uint32_t kCountStep = 2;

void futexWait(std::atomic<uint32_t> &word, uint32_t expected) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, nullptr, nullptr, 0);
}

void futexWakeAll(std::atomic<uint32_t> &word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

/// Sleeps unless the count in `word` has moved on from `count`. May return early.
void sleepAt(std::atomic<uint32_t> &word, uint32_t count) {
  if ((word.fetch_or(kSleeper, std::memory_order_relaxed) & ~kSleeper) == count)
    futexWait(word, count | kSleeper);
}

uint32_t countOf(const std::atomic<uint32_t> &word) {
  return word.load(std::memory_order_acquire) & ~kSleeper;
}

/// Polls `isReady` for about a microsecond, long enough to hide the cost of reading the clock.
template <typename Predicate>
bool pollBriefly(Predicate isReady) {
  for (int attempt = 0; attempt < 32; ++attempt) {
    if (isReady())
      return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");
#endif
  }
  return false;
}

} // namespace

ThreadPool::ThreadPool(int threads, int cores) : shares(threads), spins(threads <= cores) {
  workers.reserve(threads - 1);
  start();
}

ThreadPool::~ThreadPool() {
  if (owner == getpid())
    stop();
}

/// Assumes nothing about the state, which a fork may have copied at any moment.
void ThreadPool::start() {
  workers.clear();
  for (Share &share : shares)
    share.range = 0;
  epoch = 0;
  stopping = false;

  // The application's signals belong on its own threads. A fault has to stay deliverable.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPROF})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);

  auto entry = [](void *argument) -> void * {
    auto *worker = static_cast<Worker *>(argument);
    pthread_setname_np(pthread_self(), "ingot-worker");
    worker->pool->serve(worker->index);
    return nullptr;
  };
  int error = 0;
  for (int index = 1; index < size() && error == 0; ++index) {
    Worker &worker = workers.emplace_back(Worker{this, index, {}});
    error = pthread_create(&worker.thread, nullptr, entry, &worker);
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);

  if (error != 0) {
    workers.pop_back();
    stop();
    throw systemError(error, "cannot start ", size(), " threads");
  }
  owner = getpid();
}

void ThreadPool::stop() {
  stopping.store(true, std::memory_order_relaxed);
  announce();
  for (Worker &worker : workers)
    pthread_join(worker.thread, nullptr);
  workers.clear();
}

ThreadPool::Run::Run(ThreadPool &pool) : pool(pool) {
  if (pool.size() > 1 && pool.owner != getpid())
    pool.start();
  pool.inRun.store(true, std::memory_order_relaxed);
}

void ThreadPool::launch(abi::Kernel kernel, const abi::Launch &launch, abi::Fault &fault) {
  if (launch.tasks == 0)
    return;
  int64_t threads = std::clamp<int64_t>(launch.tasks / launch.grain, 1, size());
  size_t stride = format::alignUp(launch.scratchBytes, kApart), scratchBytes;
  if (__builtin_mul_overflow(stride, threads == 1 ? 1 : size(), &scratchBytes))
    scratchBytes = SIZE_MAX;
  std::byte *memory = scratch.reserve(scratchBytes);
  if (threads == 1)
    return kernel(launch.words, 0, launch.tasks, memory, &fault);

  // Every share has as many units as the others, so their tasks differ by one at most.
  auto unitsPerShare =
      static_cast<uint32_t>(std::min(launch.tasks / threads / launch.grain, kMaxUnitsPerShare));
  auto units = static_cast<uint32_t>(threads * unitsPerShare);
  job = {kernel, launch.words, &fault, memory, stride, launch.tasks, units};
  pending.store(units * kCountStep, std::memory_order_relaxed);
  seriesUnits.store(std::clamp<int64_t>(launch.series / (launch.tasks / units), 1, units),
                    std::memory_order_relaxed);
  activeShares.store(static_cast<int>(threads), std::memory_order_relaxed);
  for (uint32_t share = 0; share < threads; ++share) {
    Range range{share * unitsPerShare, (share + 1) * unitsPerShare};
    shares[share].range.store(std::bit_cast<uint64_t>(range), std::memory_order_release);
  }

  announce();
  work(0);
  awaitCompletion();
}

void ThreadPool::Job::run(Range range, int thread) const {
  // unit * tasks / units, in steps that cannot overflow.
  auto firstTask = [&](int64_t unit) {
    return unit * (tasks / units) + unit * (tasks % units) / units;
  };
  kernel(words, firstTask(range.begin), firstTask(range.end), scratch + thread * scratchStride,
         fault);
}

void ThreadPool::serve(int thread) {
  for (uint32_t seen = 0;;) {
    seen = awaitAnnouncement(seen);
    if (stopping.load(std::memory_order_relaxed))
      return;
    work(thread);
  }
}

void ThreadPool::work(int thread) {
  int count = activeShares.load(std::memory_order_relaxed);
  if (thread >= count)
    return;
  // A thief that finds a new launch under way leaves, so that it starts with its own share.
  uint32_t current = countOf(epoch);
  for (int step = 0; step < count && countOf(pending) != 0 && countOf(epoch) == current; ++step)
    drain((thread + step) % count, thread);
}

void ThreadPool::drain(int share, int thread) {
  std::atomic<uint64_t> &word = shares[share].range;
  uint32_t finished = 0;
  for (uint64_t seen = word.load(std::memory_order_relaxed);;) {
    auto left = std::bit_cast<Range>(seen);
    if (left.begin == left.end)
      break;
    uint32_t count = (left.end - left.begin + kClaimDivisor - 1) / kClaimDivisor;
    uint32_t series = seriesUnits.load(std::memory_order_relaxed);
    Range claim = left;
    if (share == thread)
      claim.end = left.begin =
          std::min((left.begin + count + series - 1) / series * series, left.end);
    else
      claim.begin = left.end = std::max((left.end - count) / series * series, left.begin);
    if (!word.compare_exchange_weak(seen, std::bit_cast<uint64_t>(left), std::memory_order_acquire,
                                    std::memory_order_relaxed))
      continue;
    job.run(claim, thread);
    finished += claim.end - claim.begin;
    seen = word.load(std::memory_order_relaxed);
  }

  uint32_t step = finished * kCountStep;
  if (step != 0 && pending.fetch_sub(step, std::memory_order_release) == (step | kSleeper))
    futexWakeAll(pending);
}

void ThreadPool::announce() {
  if (epoch.exchange(countOf(epoch) + kCountStep, std::memory_order_release) & kSleeper)
    futexWakeAll(epoch);
}

uint32_t ThreadPool::awaitAnnouncement(uint32_t seen) {
  auto isAnnounced = [&] { return countOf(epoch) != seen; };
  if (spins && !pollBriefly(isAnnounced)) {
    Clock::time_point start = Clock::now(), lastInRun = start, lastYield = start;
    while (!pollBriefly(isAnnounced)) {
      Clock::time_point now = Clock::now();
      if (inRun.load(std::memory_order_relaxed))
        lastInRun = now;
      if (now - start > kSpinWithinRun || now - lastInRun > kSpinAfterRun)
        break;
      if (now - lastYield > kYieldInterval) {
        sched_yield();
        lastYield = now;
      }
    }
  }
  while (!isAnnounced())
    sleepAt(epoch, seen);
  return countOf(epoch);
}

void ThreadPool::awaitCompletion() {
  // The caller never yields: that could cost it a whole time slice, and everyone waits for it.
  auto isComplete = [&] { return countOf(pending) == 0; };
  if (pollBriefly(isComplete))
    return;
  if (spins)
    for (Clock::time_point end = Clock::now() + kSpinForCompletion; Clock::now() < end;)
      if (pollBriefly(isComplete))
        return;
  while (uint32_t count = countOf(pending))
    sleepAt(pending, count);
}

} // namespace ingot::runtime
