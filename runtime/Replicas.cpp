// Scatters inputs, runs the replicas on a thread each, and gathers through host memory.

#include "runtime/Replicas.h"

#include <algorithm>
#include <bit>

namespace ingot::runtime {

using abi::kHostDevice;
using artifact::BatchRole;
using artifact::Relation;

/// The pool is told of no cores, so that its threads never spin against the replicas' own.
Replicas::Replicas(const std::shared_ptr<const Module> &loaded, int threads, int cores,
                   uint64_t flags)
    : module(loaded), batching(*module->manifest().batching),
      devices(*module, module->devicePrograms(), 1, 1), bound(module->interface(), devices),
      replicas(module->replicaCount()), pool(static_cast<int>(replicas.size()), 0),
      leastShare(std::max<int64_t>(batching.leastShare, 1)) {
  int count = pool.size(), total = threads == 0 ? cores : threads;
  for (int index = 0; index < count; ++index) {
    auto partOf = [&](int all) { return all / count + (index < all % count); };
    replicas[index].context =
        std::make_unique<Context>(module, index, std::max(partOf(total), 1), partOf(cores), flags);
  }

  const artifact::Signature &signature = module->signature();
  for (size_t index = signature.inputs.size(); index-- > 0;)
    if (const BatchRole &role = batching.inputs[index]; role.relation == Relation::Split) {
      const auto &symbol = signature.symbols[signature.inputs[index].shape[role.axis].symbol];
      leastShare = std::max(leastShare, symbol.min);
      mostShare = std::min(mostShare, symbol.max);
      leadingInput = index;
    }
  pieces.reserve(replicas.size());
}

int Replicas::threads() const {
  int total = 0;
  for (const Replica &replica : replicas)
    total += replica.context->threads();
  return total;
}

const ingot_tensor *Replicas::resultOf(size_t replica, size_t index) const {
  return succeeded && replica < activeCount ? replicas[replica].context->result(index) : nullptr;
}

void Replicas::run() {
  succeeded = false;
  bound.beginRun();
  shareOut();

  std::optional<Devices::Run> copying;
  if (bound.liesOnDevice())
    copying.emplace(devices, /*followsCaller=*/true);
  for (size_t replica = 0; replica < activeCount; ++replica)
    for (size_t index = 0; index < batching.inputs.size(); ++index)
      scatter(replica, index);
  if (copying)
    copying->finish();
  copying.reset();

  runAll();
  if (activeCount > 1)
    checkGuards();
  for (size_t index = 0; index < module->interface().outputs.size(); ++index)
    if (!module->isPerReplica(index))
      gatherResult(index);
  bound.publishResults();
  succeeded = true;
}

void Replicas::shareOut() {
  const std::vector<artifact::Tensor> &inputs = module->signature().inputs;
  auto samplesOf = [&](size_t input) {
    return bound.inputShape(input)[batching.inputs[input].axis];
  };
  int64_t samples = samplesOf(leadingInput);
  // Their symbols may have different names, which the model itself compares.
  for (size_t index = 0; index < inputs.size(); ++index)
    if (batching.inputs[index].relation == Relation::Split && samplesOf(index) != samples)
      throw Error(INGOT_INVALID_ARGUMENT, "input '", inputs[leadingInput].name, "' has ", samples,
                  " samples, but input '", inputs[index].name, "' has ", samplesOf(index),
                  "; the two must be equal");

  int64_t active = std::clamp<int64_t>(samples / leastShare, 1, std::ssize(replicas));
  int64_t each = samples / active, remainder = samples % active;
  if (each + (remainder != 0) > mostShare)
    throw Error(INGOT_INVALID_ARGUMENT, "cannot split a batch of ", samples, " between ",
                replicas.size(), " replicas that each take from ", leastShare, " to ", mostShare,
                " samples");
  activeCount = active;
  for (int64_t index = 0; index < active; ++index) {
    replicas[index].firstSample = index * each + std::min(index, remainder);
    replicas[index].samples = each + (index < remainder);
  }
}

/// A share is used where it lies if it is contiguous and on the host or the right device.
void Replicas::scatter(size_t replica, size_t index) {
  const Replica &own = replicas[replica];
  const BatchRole &role = batching.inputs[index];
  const artifact::Tensor &declared = module->signature().inputs[index];
  Region whole = bound.input(index), part = whole;
  shape.assign(bound.inputShape(index).begin(), bound.inputShape(index).end());

  // The share is `rows` runs of bytes, of which `part` is the first.
  size_t rows = 1;
  if (role.relation == Relation::Split) {
    int64_t samples = std::exchange(shape[role.axis], own.samples);
    if (whole.size > 0 && samples != own.samples) {
      for (uint32_t axis = 0; axis < role.axis; ++axis)
        rows *= shape[axis];
      size_t sampleBytes = whole.size / rows / samples;
      part = {whole.device, whole.data + own.firstSample * sampleBytes, own.samples * sampleBytes};
    }
  }

  // The replica's devices follow those of the replicas before it.
  size_t perReplica = module->devicePrograms(replica).size();
  int64_t device = whole.device == kHostDevice || !devices.isGpu(declared.device)
                       ? kHostDevice
                       : static_cast<int64_t>(replica * perReplica + declared.device);
  if (rows > 1 || device != whole.device) {
    size_t slot = replica * batching.inputs.size() + index;
    std::byte *stage = devices[device].stage(slot, rows * part.size, /*isMirrored=*/false).address;
    for (size_t row = 0; row < rows; ++row)
      devices.startTransfer({device, stage + row * part.size, part.size},
                            {whole.device, part.data + row * (whole.size / rows), part.size});
    part = {device, stage, rows * part.size};
  }
  own.context->bindings().bindInput(index, static_cast<ingot_type>(declared.type), shape.data(),
                                    shape.size(), part.bytes(),
                                    device == kHostDevice ? Space::Host : Space::Device);
}

void Replicas::runAll() {
  abi::Kernel runShares = [](const int64_t *words, int64_t begin, int64_t end, void *,
                             abi::Fault *) {
    for (Replica &replica : std::span(std::bit_cast<Replica *>(*words) + begin, end - begin))
      try {
        replica.failure = nullptr;
        replica.context->run();
      } catch (...) {
        replica.failure = std::current_exception();
      }
  };
  auto word = std::bit_cast<int64_t>(replicas.data());
  abi::Fault unused{};
  ThreadPool::Run started(pool);
  pool.launch(runShares, {.tasks = static_cast<int64_t>(activeCount), .grain = 1, .words = &word},
              unused);
  for (size_t replica = 0; replica < activeCount; ++replica)
    if (replicas[replica].failure)
      reportFailure(replica);
}

void Replicas::reportFailure(size_t replica) {
  const Replica &own = replicas[replica];
  try {
    std::rethrow_exception(own.failure);
  } catch (const Error &error) {
    if (activeCount == 1)
      throw;
    DevicePrograms programs = module->devicePrograms(replica);
    throw Error(error.code, "replica ", replica, " (",
                programs.empty() ? "cpu" : programs.front()->identity().name, ", samples ",
                own.firstSample, "..", own.firstSample + own.samples - 1, "): ", error.what());
  }
}

void Replicas::checkGuards() const {
  for (size_t index = module->interface().outputs.size(); index < batching.outputs.size(); ++index)
    for (size_t replica = 0; replica < activeCount; ++replica)
      if (const BatchRole &role = batching.outputs[index];
          role.relation == Relation::Min &&
          readSingle(*replicas[replica].context->result(index)) < 0)
        throw Error(INGOT_RUN_FAILED, "cannot split this batch: in replica ", replica, ", ",
                    role.reason, "; use one device");
}

void Replicas::gatherResult(size_t index) {
  const BatchRole &role = batching.outputs[index];
  bool isMean = role.relation == Relation::Mean;
  pieces.clear();
  for (const Replica &replica : std::span(replicas).first(activeCount))
    pieces.push_back({replica.context->result(index), replica.firstSample,
                      isMean && role.weight >= 0 ? readSingle(*replica.context->result(role.weight))
                                                 : static_cast<double>(replica.samples)});
  const artifact::Tensor &declared = module->signature().outputs[index];
  bool hasSymbol = role.relation == Relation::Split && role.blocks.symbol >= 0;
  int64_t blocks = hasSymbol ? bound.symbols()[role.blocks.symbol] : role.blocks.size;
  shape.resize(declared.shape.size());
  gatherShape(role, blocks, pieces, shape);
  Region caller = bound.produce(index, shape.data());
  if (caller.size == 0)
    return;
  if (caller.device == kHostDevice)
    return gather(role, blocks, pieces, caller.data);

  Region gathered{kHostDevice, outgoing.reserve(caller.size), caller.size};
  gather(role, blocks, pieces, gathered.data);
  Devices::Run copying(devices, /*followsCaller=*/true);
  devices.startTransfer(caller, gathered);
  copying.finish();
}

} // namespace ingot::runtime
