// One stream of calls to a module: its bindings, its devices, and the services that the module's
// code calls back into.

#ifndef INGOT_RUNTIME_CONTEXT_H
#define INGOT_RUNTIME_CONTEXT_H

#include "runtime/Bindings.h"
#include "runtime/Replays.h"
#include "runtime/Staging.h"

#include <exception>

namespace ingot::runtime {

/// The methods throw `Error`, and leave the context usable when they do.
class Context {
public:
  /// Runs on the devices of `replica`. Zero threads means one for each of `cores`. `flags` are
  /// those of `ingot_context_options`.
  Context(std::shared_ptr<const Module> loaded, size_t replica, int threads, int cores,
          uint64_t flags);

  /// The cores that the host's kernels could use.
  static int coresFor(const Module &module, int threads);

  const artifact::Signature &signature() const { return module->signature(); }
  int threads() const { return devices.host.pool.size(); }

  Bindings &bindings() { return bound; }
  void setStream(void *stream) { devices.setStream(stream); }
  void run();
  /// Forgets the model's state, and keeps its memory.
  void reset();
  /// Null unless the last run succeeded.
  const ingot_tensor *result(size_t index) const { return bound.result(index); }
  const ingot_tensor *resultOf(size_t replica, size_t index) const {
    return replica == 0 ? result(index) : nullptr;
  }
  /// Null unless it profiles.
  const Timeline *timelineOf(size_t replica) const {
    return replica == 0 ? devices.timeline.get() : nullptr;
  }

private:
  void queueWork();
  bool replay();
  void runProgram();
  void noteRecordable();

  // The entries of `abi::Services`.
  void arena(int64_t device, int64_t slot, int64_t bytes, void **address);
  void weights(int64_t device, const void **address);
  void output(int64_t index, const int64_t *shape, void **address);
  void launch(const abi::Launch *given);
  void transfer(int64_t toDevice, void *to, int64_t fromDevice, const void *from, int64_t bytes);
  void wait(int64_t device);
  void fail(int64_t message, const int64_t *values, int64_t valueCount);
  void variable(int64_t device, int64_t slot, int64_t bytes, void **address);

  /// Makes a method into a service. Compiled code cannot be unwound, so an exception waits in
  /// `failure` until the code has returned.
  template <auto Method, typename... Parameters>
  static abi::Status service(abi::Context *context, Parameters... parameters) noexcept;

  std::shared_ptr<const Module> module;
  Devices devices;
  Bindings bound;
  Staging staging;
  /// Absent if no run is to be recorded.
  std::optional<Replays> replays;

  // The run in progress.
  std::vector<const void *> inputAddresses;
  Staging::Mode mode = Staging::Mode::Direct;
  /// The host has had no part in it but to queue work, and it has used no variable.
  bool isRecordable = false;
  std::exception_ptr failure;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_CONTEXT_H
