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
  std::string devices;
  std::string cudaLibrary;
};

struct DeviceList {
  artifact::DeviceKind kind;
  std::vector<int> ordinals;
};

/// Reads a list such as "cuda:0,cuda:2" or "npu:1". Throws `Error`.
DeviceList parseDeviceList(std::string_view list);

class Module {
public:
  /// Both throw `Error`.
  static std::shared_ptr<const Module> loadFile(const char *path, const LoadOptions &options);
  static std::shared_ptr<const Module> loadMemory(Bytes bytes, const LoadOptions &options);

  /// `storage` holds the host's weights, unless they are borrowed.
  Module(Contents contents, Mapping storage, const LoadOptions &options);

  const artifact::Manifest &manifest() const { return description; }
  const artifact::Signature &signature() const { return description.signature; }
  const abi::Program &program() const { return code.program(); }
  const std::byte *weights() const { return weightBytes.data(); }
  /// Its devices beside the host are all of one kind.
  bool usesGpus() const { return description.devices.back().kind == artifact::DeviceKind::Cuda; }
  /// One for each of the manifest's devices after the host.
  const std::vector<std::unique_ptr<DeviceProgram>> &devicePrograms() const { return programs; }

private:
  artifact::Manifest description;
  Mapping storage;
  Bytes weightBytes;
  HostCode code;
  std::vector<std::unique_ptr<DeviceProgram>> programs;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_MODULE_H
