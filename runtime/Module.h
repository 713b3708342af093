// A model that is ready to run on this machine. It never changes, so threads share it freely.

#ifndef INGOT_RUNTIME_MODULE_H
#define INGOT_RUNTIME_MODULE_H

#include "runtime/Device.h"
#include "runtime/HostCode.h"
#include "runtime/Reader.h"

#include <memory>

namespace ingot::runtime {

/// As `ingot_load_options` describes them.
struct LoadOptions {
  Verify verify = Verify::HeaderAndCode;
  bool borrow = false;
  bool simulate = false;
  bool perReplica = false;
  std::string devices;
  std::string cudaLibrary;
  std::string weights;
};

using DevicePrograms = std::span<const std::unique_ptr<DeviceProgram>>;

class Module {
public:
  // These throw `Error`.
  static std::shared_ptr<const Module> loadFile(const char *path, const LoadOptions &options);
  static std::shared_ptr<const Module> loadMemory(Bytes bytes, const LoadOptions &options);
  static std::shared_ptr<const Module> loadLinked(const abi::Linked &linked,
                                                  const LoadOptions &options);

  /// `storage` holds the host's weights, unless they are borrowed. `linked` may be null.
  Module(Contents contents, Mapping storage, const abi::Program *linked,
         const LoadOptions &options);

  const artifact::Manifest &manifest() const { return description; }
  /// The signature of the code, and so of one replica.
  const artifact::Signature &signature() const { return description.signature; }
  /// The signature for callers: without internal outputs, and with room for all replicas' shares.
  const artifact::Signature &interface() const { return whole; }
  const abi::Program &program() const { return code.program(); }
  const std::byte *weights() const { return weightBytes.data(); }
  /// GPUs come right after the host.
  bool usesGpus() const {
    return !programs.empty() && description.devices[1].kind == artifact::DeviceKind::Cuda;
  }

  size_t replicaCount() const { return replicas; }
  /// Whether the result comes back once for each replica, because it cannot be combined.
  bool isPerReplica(size_t result) const;
  /// One for each of the manifest's devices after the host.
  DevicePrograms devicePrograms(size_t replica) const {
    size_t each = description.devices.size() - 1;
    return devicePrograms().subspan(replica * each, each);
  }
  /// Those of all replicas, one replica after the other.
  DevicePrograms devicePrograms() const { return programs; }

private:
  artifact::Manifest description;
  artifact::Signature whole;
  size_t replicas = 1;
  bool perReplica;
  Mapping storage;
  Bytes weightBytes;
  HostCode code;
  std::vector<std::unique_ptr<DeviceProgram>> programs;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_MODULE_H
