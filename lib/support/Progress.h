// A line on the terminal that shows how long work is going.

#ifndef INGOT_LIB_SUPPORT_PROGRESS_H
#define INGOT_LIB_SUPPORT_PROGRESS_H

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace ingot::support {

/// Shows "generating kernels 12/40 (3 s)" on stderr, but only if that is a terminal and the work
/// has lasted a while. The line is erased at the end. Any thread may call any method.
class Progress {
public:
  Progress();
  Progress(int descriptor, std::chrono::milliseconds delay);
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress();

  /// Starts a stage of `total` steps, or of an unknown number if that is zero.
  void stage(std::string_view name, int64_t total = 0);
  /// Cheap enough for an inner loop.
  void advance(int64_t steps = 1) { done.fetch_add(steps, std::memory_order_relaxed); }

  /// Erases the line and keeps it away while the result lives, so that the caller can print.
  [[nodiscard]] std::unique_lock<std::mutex> pause();
  /// Erases the line until the next stage.
  void finish() { stage({}); }

private:
  void paintUntilStopped(std::chrono::milliseconds delay);
  void paint();
  void erase();

  const int descriptor;
  const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::atomic<int64_t> done = 0;

  std::mutex mutex; ///< Guards the terminal and the fields below.
  std::condition_variable wake;
  std::string stageName;
  int64_t stageTotal = 0;
  bool visible = false;
  bool stopping = false;
  std::thread painter;
};

} // namespace ingot::support

#endif // INGOT_LIB_SUPPORT_PROGRESS_H
