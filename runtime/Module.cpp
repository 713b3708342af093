// Loads a module: reads it, checks it against this machine, and places its code and weights.

#include "runtime/Module.h"

#include "runtime/CpuFeatures.h"
#include "runtime/DeviceList.h"
#include "runtime/cuda/CudaProgram.h"
#include "runtime/npu/NpuModule.h"

#include <algorithm>
#include <cstring>

namespace ingot::runtime {

using artifact::DeviceKind;
using artifact::Relation;

static Contents readRunnable(Bytes bytes, Verify verify) {
  Contents contents = readArtifact(bytes, verify);
  std::span devices(contents.manifest.devices);
  checkCompatible(devices.front(), detectCpu());
  for (size_t index = 1; index < devices.size(); ++index)
    if (const artifact::Device &device = devices[index];
        device.kind == DeviceKind::Cpu || device.kind < devices[index - 1].kind)
      throw Error(INGOT_UNSUPPORTED, "the module needs a device of kind ", toString(device.kind),
                  " (", device.architecture, ") as its device ", index, ", but this runtime has ",
                  "only the host CPU, then GPUs, then NPUs");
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

/// A model with a fixed batch may still have a dynamic length, which is then taken for the batch.
static std::string doubtAboutBatch(const artifact::Manifest &manifest) {
  const std::vector<artifact::BatchRole> &roles = manifest.batching->inputs;
  auto split = std::ranges::find(roles, Relation::Split, &artifact::BatchRole::relation);
  if (split->axis == 0)
    return {};
  return concat("the batch is taken to be axis ", split->axis, " of input '",
                manifest.signature.inputs[split - roles.begin()].name,
                "'; if it is not, compile the model with a dynamic batch size\n");
}

/// Throws unless replicas would give what one device does.
static void checkReplicable(const artifact::Manifest &manifest, const LoadOptions &options) {
  auto refusal = [&](const auto &...reason) {
    return Error(INGOT_INVALID_ARGUMENT, "cannot run replicas on ", options.devices, ": ",
                 reason...);
  };
  if (!manifest.batching)
    throw refusal("the module does not say which tensors carry the batch, as an earlier Ingot "
                  "compiled it; compile it again");
  if (!manifest.batching->refusal.empty())
    throw refusal(manifest.batching->refusal);
  std::string mixed;
  std::span results = manifest.signature.results();
  for (size_t index = 0; index < results.size() && !options.perReplica; ++index)
    if (const auto &role = manifest.batching->outputs[index]; role.relation == Relation::Mixed)
      mixed += concat("result '", results[index].name, "' mixes samples: ", role.reason, "\n");
  if (!mixed.empty())
    throw refusal(mixed, doubtAboutBatch(manifest),
                  "use one device, or get such results once for each replica with "
                  "--per-replica (INGOT_LOAD_PER_REPLICA in C)");
}

/// A whole batch may be as large as the replicas' largest shares together.
static void widenBatch(artifact::Signature &whole, const artifact::Manifest &manifest,
                       int64_t replicas) {
  for (size_t index = 0; index < whole.inputs.size(); ++index)
    if (const auto &role = manifest.batching->inputs[index]; role.relation == Relation::Split) {
      int32_t symbol = whole.inputs[index].shape[role.axis].symbol;
      int64_t &max = whole.symbols[symbol].max;
      if (__builtin_mul_overflow(manifest.signature.symbols[symbol].max, replicas, &max))
        max = INT64_MAX;
    }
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
    : description(std::move(contents.manifest)), whole(description.signature),
      perReplica(options.perReplica), storage(std::move(storage)), weightBytes(contents.weights),
      code(contents.hostCode) {
  whole.outputs.resize(whole.results().size());
  whole.internalOutputs = 0;
  std::span devices = std::span(description.devices).subspan(1);
  DeviceChoice choice = chooseDevices(options.devices, devices);
  replicas = choice.replicas;
  if (replicas > 1) {
    checkReplicable(description, options);
    widenBatch(whole, description, static_cast<int64_t>(replicas));
  }

  std::optional<cuda::Driver> driver;
  for (int ordinal : choice.ordinals) {
    size_t index = programs.size() % devices.size();
    const artifact::Device &device = devices[index];
    const Payload &payload = contents.payloads[index];
    if (device.kind == DeviceKind::Npu) {
      programs.push_back(
          std::make_unique<npu::NpuModule>(ordinal, options.simulate, device, payload));
      continue;
    }
    if (!driver)
      driver.emplace(options.cudaLibrary, options.simulate);
    programs.push_back(std::make_unique<cuda::CudaProgram>(*driver, ordinal, device, payload));
  }
}

bool Module::isPerReplica(size_t result) const {
  const std::optional<artifact::Batching> &batching = description.batching;
  return perReplica && batching && batching->refusal.empty() &&
         batching->outputs[result].relation == Relation::Mixed;
}

} // namespace ingot::runtime
