// The objects behind the driver API's handles, and the wrapper around each of its functions.
//
// Work runs as late as the documentation allows: only when something waits for it, and then only
// what that depends on. So a missing synchronisation gives a wrong result every time.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_DRIVER_DRIVER_H
#define INGOT_TOOLS_SIMULATORS_CUDA_DRIVER_DRIVER_H

#include "tools/simulators/cuda/machine/Block.h"
#include "tools/simulators/cuda/ptx/Module.h"

#include <chrono>
#include <mutex>
#include <set>
#include <thread>

namespace ingot::sim {

struct Settings {
  int devices = 0, driverVersion = 0;
  const Architecture *architecture = nullptr;
  uint64_t memoryBytes = 0, maxBranches = 0;
  std::string statisticsPath;

  static Settings fromEnvironment();
  bool operator==(const Settings &) const = default;
};

struct Statistics {
  struct OfKernel {
    uint64_t launches = 0;
    KernelCounters counters;
  };
  std::map<std::string, OfKernel> kernels;
  std::map<std::string_view, uint64_t> calls;

  /// False if the file cannot be written.
  bool write(const std::string &path) const;
};

using Action = std::function<void()>;

/// One operation in a stream.
struct Work {
  int device;
  uint64_t sequence;
  Action action;
  std::vector<std::shared_ptr<Work>> after;
  bool done = false;
  std::chrono::steady_clock::time_point finished;
};

struct Stream;

struct Capture {
  Stream *origin;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  bool invalidated = false, ended = false;
  std::vector<Action> actions;
};

/// A point in a capture: the actions that precede it.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::set<size_t> actions;
};

struct Stream {
  int device;
  bool blocking = true, legacy = false;
  std::shared_ptr<Work> last;
  CapturePoint captured;
};

struct Event {
  int device;
  bool timed;
  std::shared_ptr<Work> recorded;
  CapturePoint captured;
};

/// A graph or an executable graph. The order of capture respects every dependency.
struct Graph {
  int device;
  std::shared_ptr<const std::vector<Action>> actions;
  std::shared_ptr<Work> lastLaunch;
};

struct Module {
  int device;
  Program program;
  std::vector<uint64_t> variables;
  std::vector<CUfunction> functions; ///< One for each kernel.
};

struct LoadedKernel {
  int device;
  const Kernel *kernel;
  Header header;
  uint32_t maxDynamicSharedBytes;
  int carveout = -1;
};

/// A device with its primary context, which is the only kind that the simulator has.
struct Device {
  int retained = 0;
  std::optional<Failure> stickyError;
  Stream legacy;
  std::map<std::thread::id, Stream> perThread;
  /// Streams that were destroyed before they had finished.
  std::vector<Stream> orphans;
};

/// Handles are numbers that are never used again, so a stale one is always noticed.
template <typename Handle, typename Object>
class Handles {
public:
  Handles(const char *noun, uintptr_t family) : noun(noun), next(family << 40) {}

  Handle add(Object object) {
    auto handle = reinterpret_cast<Handle>(next += 16); // NOLINT(performance-no-int-to-ptr)
    objects.emplace(handle, std::move(object));
    return handle;
  }
  Object &operator[](Handle handle) {
    auto found = objects.find(handle);
    if (found == objects.end())
      fail(CUDA_ERROR_INVALID_HANDLE, Hex{reinterpret_cast<uintptr_t>(handle)}, " is not ", noun,
           ", or is one that was destroyed");
    return found->second;
  }
  void remove(Handle handle) {
    (*this)[handle];
    objects.erase(handle);
  }
  void removeAllOf(int device) {
    std::erase_if(objects, [&](const auto &entry) { return entry.second.device == device; });
  }

  std::map<Handle, Object> objects;

private:
  const char *noun;
  uintptr_t next;
};

struct ThreadState {
  std::vector<CUcontext> contexts;
  CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::string lastFailure, report;
};
ThreadState &thisThread();

class Driver {
public:
  static Driver &instance();

  // Contexts.cpp
  CUcontext contextOf(int device) const;
  /// The context must be retained.
  int deviceOf(CUcontext context) const;
  /// The device of the current context. Fails with its sticky error, if it has one.
  int currentDevice() const;
  void checkHealth(int device) const;
  void resetDevice(int device);
  void writeStatistics() const;

  // Streams.cpp
  /// Resolves the null stream and the special handles too.
  Stream &stream(CUstream handle);
  std::vector<Stream *> streamsOf(int device);
  /// Null if the stream is capturing.
  std::shared_ptr<Work> submit(Stream &stream, Action action,
                               const std::shared_ptr<Work> &after = {});
  /// Runs the work and all that it depends on. A finding becomes its device's sticky error.
  void finish(const std::shared_ptr<Work> &work);
  void finishAll(int device);
  void synchronise(Stream &stream);

  // Graphs.cpp
  /// For calls such as cuMemAlloc, which a capture would not record.
  void refuseIfUnsafeForCaptures();
  /// Fails if using the legacy stream would involve a capture.
  void checkLegacyStream(int device, bool invalidates);
  void endCapture(Capture &capture);

  std::mutex mutex;
  Settings settings;
  Statistics statistics;
  std::string latestFinding;
  std::vector<Device> devices; ///< Empty before cuInit.
  GlobalMemory memory;
  Handles<CUstream, Stream> streams{"a stream", 2};
  Handles<CUevent, Event> events{"an event", 3};
  Handles<CUmodule, Module> modules{"a module", 4};
  Handles<CUfunction, LoadedKernel> functions{"a function", 5};
  Handles<CUgraph, Graph> graphs{"a graph", 6};
  Handles<CUgraphExec, Graph> executables{"an executable graph", 7};
  std::vector<std::shared_ptr<Capture>> captures;

private:
  uint64_t nextSequence = 0;
};

/// Spoils a capture, as the real driver does when a call conflicts with it.
[[noreturn]] void invalidate(Capture &capture, CUresult code, std::string_view why);

/// Runs the body of an API function under the lock, and turns its failure into a result.
CUresult call(const char *name, const std::function<void(Driver &)> &body, bool needsInit = true);

/// The place that a result goes to.
template <typename T>
T &out(T *pointer) {
  if (!pointer)
    fail(CUDA_ERROR_INVALID_VALUE, "a pointer argument is null");
  return *pointer;
}

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_DRIVER_DRIVER_H
