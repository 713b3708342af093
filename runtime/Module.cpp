// Loads a module: reads it, checks it against this machine, and places its code and weights.

#include "runtime/Module.h"

#include "runtime/CpuFeatures.h"
#include "runtime/cuda/CudaProgram.h"

#include <charconv>
#include <cstring>
#include <numeric>

namespace ingot::runtime {

static Contents readRunnable(Bytes bytes, Verify verify) {
  Contents contents = readArtifact(bytes, verify);
  std::span devices(contents.manifest.devices);
  checkCompatible(devices.front(), detectCpu());
  for (const artifact::Device &device : devices.subspan(1))
    if (device.kind != artifact::DeviceKind::Cuda)
      throw Error(INGOT_UNSUPPORTED, "the module needs a device of kind ", toString(device.kind),
                  " (", device.architecture, "), but this runtime has only the host CPU and CUDA");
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

std::vector<int> parseGpuList(std::string_view list) {
  constexpr std::string_view kPrefix = "cuda:";
  std::vector<int> ordinals;
  for (size_t start = 0; start <= list.size();) {
    std::string_view name = list.substr(start, list.find(',', start) - start);
    const char *end = name.data() + name.size();
    int ordinal = -1;
    if (!name.starts_with(kPrefix) ||
        std::from_chars(name.data() + kPrefix.size(), end, ordinal).ptr != end || ordinal < 0)
      throw Error(INGOT_INVALID_ARGUMENT, "'", name, "' is not a GPU; name one as cuda:0, and ",
                  "several as cuda:0,cuda:1");
    ordinals.push_back(ordinal);
    start += name.size() + 1;
  }
  return ordinals;
}

/// The real GPU for each of a module's `count` logical ones.
static std::vector<int> chooseGpus(const std::string &list, size_t count) {
  std::vector<int> ordinals(count);
  std::iota(ordinals.begin(), ordinals.end(), 0);
  if (!list.empty())
    ordinals = parseGpuList(list);
  if (count == 0 && !ordinals.empty())
    throw Error(INGOT_INVALID_ARGUMENT, "cannot use ", list, ": the module runs only on the CPU; ",
                "compile it with --target cuda");
  if (ordinals.size() != count)
    throw Error(INGOT_INVALID_ARGUMENT, "the module uses ", count, count == 1 ? " GPU" : " GPUs",
                ", but '", list, "' names ", ordinals.size(), "; name one for each");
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
  std::vector<int> ordinals = chooseGpus(options.devices, contents.payloads.size());
  if (ordinals.empty())
    return;
  cuda::Driver driver(options.cudaLibrary, options.simulate);
  for (size_t index = 0; index < ordinals.size(); ++index)
    programs.push_back(std::make_unique<cuda::CudaProgram>(
        driver, ordinals[index], description.devices[1 + index], contents.payloads[index]));
}

} // namespace ingot::runtime
