// Loads a module: reads it, checks it against this machine, and places its code and weights.

#include "runtime/Module.h"

#include "runtime/CpuFeatures.h"
#include "runtime/DeviceList.h"
#include "runtime/Paths.h"
#include "runtime/cuda/CudaProgram.h"
#include "runtime/npu/NpuModule.h"

#include <algorithm>
#include <cstring>

namespace ingot::runtime {

using artifact::DeviceKind;
using artifact::Relation;

namespace {
/// The variant of a module that this machine runs.
struct Runnable {
  size_t variant = 0;
  Contents contents;
  Mapping weightsFile;
};
} // namespace

/// If none fits, the refusal is that of the variant that asks the least.
static size_t chooseVariant(const ArtifactReader &reader) {
  Cpu cpu = detectCpu();
  size_t last = reader.variantCount() - 1;
  for (size_t variant = 0; variant < last; ++variant)
    if (findObstacle(reader.host(variant), cpu).empty())
      return variant;
  checkCompatible(reader.host(last), cpu);
  return last;
}

static void checkDeviceOrder(std::span<const artifact::Device> devices) {
  for (size_t index = 1; index < devices.size(); ++index)
    if (const artifact::Device &device = devices[index];
        device.kind == DeviceKind::Cpu || device.kind < devices[index - 1].kind)
      throw Error(INGOT_UNSUPPORTED, "the module needs a device of kind ", toString(device.kind),
                  " (", device.architecture, ") as its device ", index, ", but this runtime has ",
                  "only the host CPU, then GPUs, then NPUs");
}

/// `folder` is where the module lies, if that is known.
static Runnable readRunnable(ArtifactReader reader, const std::optional<std::string> &folder,
                             const LoadOptions &options) {
  Runnable runnable{chooseVariant(reader)};
  std::string name = reader.weightsName();
  if (name.empty() && !options.weights.empty())
    throw Error(INGOT_INVALID_ARGUMENT, "the model holds its own weights, so it cannot take '",
                options.weights, "'; compile it with --external-weights");
  if (!options.weights.empty())
    runnable.weightsFile = reader.mapWeights(options.weights);
  else if (!name.empty() && folder)
    runnable.weightsFile = reader.mapWeights(*folder + name);
  runnable.contents = reader.read(runnable.variant, options.verify);
  checkDeviceOrder(runnable.contents.manifest.devices);
  return runnable;
}

static void prefaultWeights(const Contents &contents) {
  prefault(contents.weights);
  for (const Payload &payload : contents.payloads)
    prefault(payload.weights);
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
  auto [variant, contents, weights] =
      readRunnable(ArtifactReader(file.bytes()), folderOf(path), options);
  if (!isAligned(contents.weights))
    throw Error(INGOT_INVALID_MODULE, "the module is damaged: it is misaligned in its executable");
  prefaultWeights(contents);
  return std::make_shared<Module>(std::move(contents), std::move(weights.data() ? weights : file),
                                  nullptr, options);
}

std::shared_ptr<const Module> Module::loadMemory(Bytes bytes, const LoadOptions &options) {
  auto [variant, contents, weights] = readRunnable(ArtifactReader(bytes), std::nullopt, options);
  if (weights.data())
    prefaultWeights(contents);
  else if (!options.borrow || !isAligned(contents.weights))
    weights = moveToOwnMemory(contents.weights);
  return std::make_shared<Module>(std::move(contents), std::move(weights), nullptr, options);
}

std::shared_ptr<const Module> Module::loadLinked(const abi::Linked &linked,
                                                 const LoadOptions &options) {
  Bytes bytes(static_cast<const std::byte *>(linked.module), linked.moduleSize);
  auto [variant, contents, weights] =
      readRunnable(ArtifactReader(bytes, HostCodeIs::Linked), folderHolding(&linked), options);
  prefaultWeights(contents);
  return std::make_shared<Module>(std::move(contents), std::move(weights), linked.programs[variant],
                                  options);
}

Module::Module(Contents contents, Mapping storage, const abi::Program *linked,
               const LoadOptions &options)
    : description(std::move(contents.manifest)), whole(description.signature),
      perReplica(options.perReplica), storage(std::move(storage)), weightBytes(contents.weights),
      code(contents.hostCode, linked) {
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
