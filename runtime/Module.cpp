// Loads a module: reads it, checks it against this machine, and places its weights.

#include "runtime/Module.h"

#include "runtime/CpuFeatures.h"
#include "runtime/Error.h"

#include <cstring>

namespace ingot::runtime {

static Contents readRunnable(Bytes bytes, Verify verify) {
  Contents contents = readArtifact(bytes, verify);
  const std::vector<artifact::Device> &devices = contents.manifest.devices;
  checkCompatible(devices.front(), detectCpu());
  if (devices.size() > 1)
    throw Error(INGOT_UNSUPPORTED, "the module needs a ", toString(devices[1].kind), " device (",
                devices[1].architecture, "), but this runtime runs models only on the host CPU");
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

std::shared_ptr<const Module> Module::loadFile(const char *path, Verify verify) {
  Mapping file = Mapping::ofFile(path);
  Contents contents = readRunnable(file.bytes(), verify);
  if (!isAligned(contents.weights))
    throw Error(INGOT_INVALID_MODULE, "the module is damaged: it is misaligned in its executable");
  prefault(contents.weights);
  return std::make_shared<Module>(std::move(contents), std::move(file));
}

std::shared_ptr<const Module> Module::loadMemory(Bytes bytes, Verify verify, Ownership ownership) {
  Contents contents = readRunnable(bytes, verify);
  Mapping copy;
  if (ownership == Ownership::Copy || !isAligned(contents.weights))
    copy = moveToOwnMemory(contents.weights);
  return std::make_shared<Module>(std::move(contents), std::move(copy));
}

Module::Module(Contents contents, Mapping storage)
    : description(std::move(contents.manifest)), storage(std::move(storage)),
      weightBytes(contents.weights), code(contents.hostCode) {}

} // namespace ingot::runtime
