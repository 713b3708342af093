// Loads a module: reads it, checks it against this machine, and places its code and weights.

#include "runtime/Module.h"

#include "runtime/CpuFeatures.h"
#include "runtime/cuda/CudaProgram.h"
#include "runtime/npu/NpuModule.h"

#include <charconv>
#include <cstring>
#include <numeric>

namespace ingot::runtime {

using artifact::DeviceKind;

static Contents readRunnable(Bytes bytes, Verify verify) {
  Contents contents = readArtifact(bytes, verify);
  std::span devices(contents.manifest.devices);
  checkCompatible(devices.front(), detectCpu());
  for (const artifact::Device &device : devices.subspan(1))
    if (device.kind == DeviceKind::Cpu || device.kind != devices[1].kind)
      throw Error(INGOT_UNSUPPORTED, "the module needs a device of kind ", toString(device.kind),
                  " (", device.architecture, "), but this runtime has only the host CPU with ",
                  "either GPUs or NPUs");
  return contents;
}

static bool isAligned(Bytes bytes) {
  return reinterpret_cast<uintptr_t>(bytes.data()) % abi::kAlignment == 0;
}

static Mapping moveToOwnMemory(Bytes &weights) {
  if (weights.empty())
    return {};
  Mapping copy = Mapping::anonymous(weights.size());
  std::memcpy(copy.data(), weights.data(), weights.size());
  weights = copy.bytes();
  return copy;
}

static const char *nounFor(DeviceKind kind) { return kind == DeviceKind::Npu ? "NPU" : "GPU"; }

DeviceList parseDeviceList(std::string_view list) {
  DeviceList parsed{list.starts_with("npu") ? DeviceKind::Npu : DeviceKind::Cuda};
  std::string prefix = concat(toString(parsed.kind), ":");
  for (size_t start = 0; start <= list.size();) {
    std::string_view name = list.substr(start, list.find(',', start) - start);
    const char *end = name.data() + name.size();
    int ordinal = -1;
    if (!name.starts_with(prefix) ||
        std::from_chars(name.data() + prefix.size(), end, ordinal).ptr != end || ordinal < 0)
      throw Error(INGOT_INVALID_ARGUMENT, "'", name, "' is not ",
                  parsed.kind == DeviceKind::Npu ? "an NPU" : "a GPU", "; name one as ", prefix,
                  "0, and several as ", prefix, "0,", prefix, "1");
    parsed.ordinals.push_back(ordinal);
    start += name.size() + 1;
  }
  return parsed;
}

/// The real device for each of a module's logical ones beside the host.
static std::vector<int> chooseDevices(const std::string &list,
                                      std::span<const artifact::Device> devices) {
  size_t count = devices.size();
  if (list.empty()) {
    std::vector<int> ordinals(count);
    std::iota(ordinals.begin(), ordinals.end(), 0);
    return ordinals;
  }
  auto [kind, ordinals] = parseDeviceList(list);
  if (count == 0 || kind != devices.front().kind)
    throw Error(INGOT_INVALID_ARGUMENT, "cannot use ", list, ": the module runs only on the CPU",
                count == 0 ? "" : concat(" and the ", nounFor(devices.front().kind)),
                "; compile it with --target ", toString(kind));
  if (ordinals.size() != count)
    throw Error(INGOT_INVALID_ARGUMENT, "the module uses ", count, " ", nounFor(kind),
                count == 1 ? "" : "s", ", but '", list, "' names ", ordinals.size(),
                "; name one for each");
  return ordinals;
}

std::shared_ptr<const Module> Module::loadFile(const char *path, const LoadOptions &options) {
  Mapping file = Mapping::ofFile(path);
  Contents contents = readRunnable(file.bytes(), options.verify);
  if (!isAligned(contents.weights))
    throw Error(INGOT_INVALID_MODULE, "the module is damaged: it is misaligned in its executable");
  prefault(contents.weights);
  for (const Payload &payload : contents.payloads)
    prefault(payload.weights);
  return std::make_shared<Module>(std::move(contents), std::move(file), options);
}

std::shared_ptr<const Module> Module::loadMemory(Bytes bytes, const LoadOptions &options) {
  Contents contents = readRunnable(bytes, options.verify);
  Mapping copy;
  if (!options.borrow || !isAligned(contents.weights))
    copy = moveToOwnMemory(contents.weights);
  return std::make_shared<Module>(std::move(contents), std::move(copy), options);
}

Module::Module(Contents contents, Mapping storage, const LoadOptions &options)
    : description(std::move(contents.manifest)), storage(std::move(storage)),
      weightBytes(contents.weights), code(contents.hostCode) {
  std::span devices = std::span(description.devices).subspan(1);
  std::vector<int> ordinals = chooseDevices(options.devices, devices);
  std::optional<cuda::Driver> driver;
  if (usesGpus())
    driver.emplace(options.cudaLibrary, options.simulate);
  for (size_t index = 0; index < ordinals.size(); ++index) {
    const Payload &payload = contents.payloads[index];
    if (driver)
      programs.push_back(
          std::make_unique<cuda::CudaProgram>(*driver, ordinals[index], devices[index], payload));
    else
      programs.push_back(std::make_unique<npu::NpuModule>(ordinals[index], options.simulate,
                                                          devices[index], payload));
  }
}

} // namespace ingot::runtime
