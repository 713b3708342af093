// The threads that run a context's CPU kernels.
//
// A launch's tasks are cut into one contiguous share for each thread, and the caller is thread 0.
// With 24 tasks of grain 1 on two threads, where the second starts late:
//
//   share 0:  0 1 2 3 | 4 5 6 | 7 8 | 9 | 10 | 11            thread 0 claims from the front,
//   share 1:  12 13 14 15 | 16 17 | 18 | 19 20 | 21 22 23    then steals from this one's back
//
// Equal launches give a thread the same share, so it finds its data in its own cache. A launch ends
// when its tasks are done, not when its threads report, so a thread that is asleep or descheduled
// delays nobody unless it holds a claim.

#ifndef INGOT_RUNTIME_THREADPOOL_H
#define INGOT_RUNTIME_THREADPOOL_H

#include "runtime/Abi.h"
#include "runtime/Memory.h"

#include <atomic>
#include <pthread.h>
#include <vector>

namespace ingot::runtime {

/// One thread at a time may use a pool.
class ThreadPool {
public:
  /// `threads` counts the caller. With more of them than `cores`, none spins. Throws `Error`.
  ThreadPool(int threads, int cores);
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(shares.size()); }

  /// Spans a series of launches, between which the workers stay awake. In the child of a fork it
  /// also starts them again.
  class Run {
  public:
    explicit Run(ThreadPool &pool);
    Run(const Run &) = delete;
    Run &operator=(const Run &) = delete;
    ~Run() { pool.inRun.store(false, std::memory_order_relaxed); }

  private:
    ThreadPool &pool;
  };

  /// Returns when all tasks are done. Throws `Error` if there is no memory for the scratch.
  void launch(abi::Kernel kernel, const abi::Launch &launch, abi::Fault &fault);

private:
  /// Two cache lines, because CPUs fetch them in pairs.
  static constexpr size_t kApart = 128;

  /// Tasks are claimed in units of at least a grain. The units left in a share fit one word, and a
  /// claim depends on nothing but that word. So a thread that comes late, even by many launches,
  /// either claims nothing or claims valid work of the current launch.
  struct Range {
    uint32_t begin = 0;
    uint32_t end = 0;
  };
  struct alignas(kApart) Share {
    std::atomic<uint64_t> range = 0;
  };

  /// Read only by a thread that holds a claim, which keeps the launch from ending.
  struct Job {
    abi::Kernel kernel;
    const int64_t *words;
    abi::Fault *fault;
    std::byte *scratch;
    size_t scratchStride;
    int64_t tasks;
    int64_t units;

    void run(Range range, int thread) const;
  };

  struct Worker {
    ThreadPool *pool;
    int index;
    pthread_t thread;
  };

  void start();
  void stop();
  void serve(int thread);
  void work(int thread);
  void drain(int share, int thread);
  void announce();
  uint32_t awaitAnnouncement(uint32_t seen);
  void awaitCompletion();

  std::vector<Share> shares;
  std::vector<Worker> workers;
  const bool spins;
  pid_t owner = 0; ///< The process in which the workers exist.
  Buffer scratch;

  alignas(kApart) Job job{};

  // `epoch` and `pending` are futexes. Their lowest bit says that someone sleeps on them, so that a
  // wake-up costs a system call only when it is needed.
  alignas(kApart) std::atomic<uint32_t> epoch = 0; ///< Counts announcements.
  std::atomic<int> activeShares = 0;               ///< Only a hint to the workers.
  std::atomic<uint32_t> seriesUnits = 1;           ///< So is this: where a claim should end.
  std::atomic<bool> inRun = false;
  std::atomic<bool> stopping = false;

  alignas(kApart) std::atomic<uint32_t> pending = 0; ///< Counts unfinished units.
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_THREADPOOL_H
