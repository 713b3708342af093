// Runs the module's code, or a recording of it, and serves its requests.

#include "runtime/Context.h"

#include "runtime/Cores.h"

#include <algorithm>
#include <cstring>

namespace ingot::runtime {
namespace {

using abi::kHostDevice;

/// Far more than any plan uses. It keeps a wild number from passing for a request.
constexpr int64_t kMaxArenas = 1 << 16;
/// Only modules with a single GPU are recorded.
constexpr int64_t kRecordedDevice = 1;

void checkRequest(int64_t slot, int64_t bytes) {
  checkIndex("arena", slot, kMaxArenas);
  if (bytes < 0)
    throw Error(INGOT_OUT_OF_MEMORY, "the inputs are too large: the size of the model's working ",
                "memory overflows");
}

} // namespace

int Context::coresFor(const Module &module, int threads) {
  bool isIdle = !module.devicePrograms().empty() && module.program().kernelCount == 0;
  return threads == 1 || isIdle ? 1 : std::min(usableCores(), INGOT_MAX_THREADS);
}

Context::Context(std::shared_ptr<const Module> loaded, size_t replica, int threads, int cores,
                 uint64_t flags)
    : module(std::move(loaded)),
      devices(*module, module->devicePrograms(replica), threads == 0 ? cores : threads, cores),
      bound(signature(), devices), staging(signature(), devices),
      inputAddresses(signature().inputs.size()) {
  if (flags & INGOT_CONTEXT_PROFILE)
    devices.timeline = std::make_unique<Timeline>(module->manifest().sites);
  if (devices.timeline || (flags & INGOT_CONTEXT_NO_GRAPHS) || !module->usesGpus() ||
      devices.size() != kRecordedDevice + 1)
    return;
  size_t extents = 0;
  for (const artifact::Tensor &output : signature().outputs)
    extents += output.shape.size();
  replays.emplace(signature().symbols.size(), extents, 1 + staging.addressCount());
}

void Context::run() {
  if (devices.timeline)
    devices.timeline->clear();
  bound.beginRun();
  Devices::Run active(devices, bound.liesOnDevice());
  try {
    queueWork();
  } catch (const Error &error) {
    // A kernel's fault that is still on its way came first, and may be the cause.
    if (error.code == INGOT_RUN_FAILED)
      devices.wait();
    // Memory that failed to grow is gone, and a recording could not allocate it again.
    else if (replays && error.code != INGOT_INVALID_ARGUMENT)
      replays->clear();
    throw;
  }
  active.finish();
  staging.finishDelivery();
  bound.publishResults();
}

void Context::queueWork() {
  bool isReplayed = replays && replays->begin(bound.symbols());
  mode = isReplayed ? Staging::Mode::Recorded : Staging::Mode::Direct;
  for (size_t index = 0; index < inputAddresses.size(); ++index)
    inputAddresses[index] = staging.placeInput(index, bound.input(index), mode);
  staging.takeInputs();
  if (!isReplayed || !replay()) {
    runProgram();
    if (replays && isRecordable)
      noteRecordable();
  }
  staging.startDelivery();
}

void Context::noteRecordable() {
  auto next = replays->key.shapes.begin();
  for (size_t index = 0; index < signature().outputs.size(); ++index)
    next = std::ranges::copy(bound.outputShape(index), next).out;
  replays->noteRecordable();
}

/// Records the run first if need be, and gives false if that cannot be done just now.
bool Context::replay() {
  Replays::Key &key = replays->key;
  const int64_t *shape = key.shapes.data();
  for (size_t index = 0; index < signature().outputs.size(); ++index) {
    staging.placeOutput(index, bound.produce(index, shape), mode);
    shape += signature().outputs[index].shape.size();
  }

  Accelerator &device = devices.accelerator(kRecordedDevice);
  key.addresses.assign(1, device.generation());
  staging.appendAddresses(key.addresses);
  std::optional<size_t> slot = replays->find();
  if (!slot) {
    slot = replays->evict();
    if (!device.record(*slot, [this] { runProgram(); }))
      return false;
    replays->fill(*slot);
  }
  device.replay(*slot);
  return true;
}

template <auto Method, typename... Parameters>
abi::Status Context::service(abi::Context *context, Parameters... parameters) noexcept {
  auto &self = *reinterpret_cast<Context *>(context);
  try {
    (self.*Method)(parameters...);
    return 0;
  } catch (...) {
    self.failure = std::current_exception();
    return 1;
  }
}

void Context::runProgram() {
  static constexpr abi::Services kServices = {
      .size = sizeof(abi::Services),
      .arena = service<&Context::arena>,
      .weights = service<&Context::weights>,
      .output = service<&Context::output>,
      .launch = service<&Context::launch>,
      .transfer = service<&Context::transfer>,
      .wait = service<&Context::wait>,
      .fail = service<&Context::fail>,
      .variable = service<&Context::variable>,
  };

  isRecordable = true;
  staging.uploadMirrors();
  ThreadPool::Run keepAwake(devices.host.pool);
  abi::Arguments arguments{sizeof arguments, inputAddresses.data(), bound.symbols().data()};
  abi::Status status =
      module->program().run(&kServices, reinterpret_cast<abi::Context *>(this), &arguments);
  if (failure)
    std::rethrow_exception(std::exchange(failure, nullptr));
  if (status != 0)
    throw malformed("failed with status ", status, " and gave no reason");
  bound.checkAllProduced();
  staging.downloadMirrors();
}

void Context::reset() {
  for (int64_t device = 0; device < devices.size(); ++device)
    devices[device].reset();
}

void Context::arena(int64_t device, int64_t slot, int64_t bytes, void **address) {
  checkRequest(slot, bytes);
  *address = devices[device].arena(slot, bytes);
}

void Context::variable(int64_t device, int64_t slot, int64_t bytes, void **address) {
  checkRequest(slot, bytes);
  isRecordable = false;
  *address = devices[device].variable(slot, bytes);
}

void Context::weights(int64_t device, const void **address) {
  *address = devices[device].weights();
}

void Context::output(int64_t index, const int64_t *shape, void **address) {
  checkIndex("output", index, std::ssize(signature().outputs));
  Region caller = bound.produce(index, shape);
  isRecordable &= caller.size == 0 || signature().outputs[index].device != kHostDevice;
  *address = staging.placeOutput(index, caller, mode);
}

void Context::launch(const abi::Launch *given) {
  if (given->size < static_cast<int64_t>(offsetof(abi::Launch, series)))
    throw malformed("describes a launch in ", given->size, " bytes");
  abi::Launch launch{};
  std::memcpy(&launch, given, std::min<size_t>(given->size, sizeof launch));
  if (launch.tasks < 0 || launch.grain < 1 || launch.scratchBytes < 0 || launch.wordCount < 0)
    throw malformed("launches ", launch.tasks, " tasks with a grain of ", launch.grain, ", ",
                    launch.scratchBytes, " bytes of scratch and ", launch.wordCount, " words");
  isRecordable &= launch.device != kHostDevice;
  Device &device = devices[launch.device];
  if (!devices.timeline)
    return device.launch(launch);
  device.wait();
  int64_t start = Timeline::now();
  device.launch(launch);
  device.wait();
  devices.timeline->addLaunch(launch, start);
}

void Context::transfer(int64_t toDevice, void *to, int64_t fromDevice, const void *from,
                       int64_t bytes) {
  checkIndex("device", toDevice, devices.size());
  checkIndex("device", fromDevice, devices.size());
  if (bytes < 0)
    throw malformed("transfers ", bytes, " bytes");
  isRecordable &= bytes == 0 || (toDevice != kHostDevice && fromDevice != kHostDevice);
  auto size = static_cast<size_t>(bytes);
  devices.transfer({toDevice, static_cast<std::byte *>(to), size},
                   {fromDevice, static_cast<std::byte *>(const_cast<void *>(from)), size});
}

/// The code waits for the host before it reads data, on which its next steps then depend.
void Context::wait(int64_t device) {
  isRecordable &= device != kHostDevice;
  devices[device].wait();
}

void Context::fail(int64_t message, const int64_t *values, int64_t valueCount) {
  auto count = static_cast<size_t>(std::max<int64_t>(valueCount, 0));
  throw runFailure(module->manifest(), message, {values, count});
}

} // namespace ingot::runtime
