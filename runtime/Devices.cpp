// Opens a context's devices, finds the one that holds a caller's memory, and copies between them.

#include "runtime/Devices.h"

namespace ingot::runtime {

using abi::kHostDevice;

Devices::Devices(const Module &module, DevicePrograms programs, int threads, int cores)
    : host(module.manifest(), module.program(), module.weights(), threads, cores), module(module),
      programs(programs) {
  for (const auto &program : programs)
    accelerators.push_back(program->open(module.manifest(), programs.size() == 1));
}

bool Devices::isGpu(int64_t device) const {
  std::span logical = std::span(module.manifest().devices).subspan(1);
  return device != kHostDevice &&
         logical[(device - 1) % logical.size()].kind == artifact::DeviceKind::Cuda;
}

Device &Devices::operator[](int64_t device) {
  checkIndex("device", device, size());
  return device == kHostDevice ? static_cast<Device &>(host) : accelerator(device);
}

std::string Devices::names() const {
  std::string text;
  for (const auto &program : programs)
    text += concat(text.empty() ? "" : ", ", program->identity().name);
  return text.empty() ? "only the CPU" : text;
}

int64_t Devices::locate(Bytes memory, Space space) const {
  auto invalid = [](const auto &...parts) { return Error(INGOT_INVALID_ARGUMENT, parts...); };
  Whereabouts found = programs.empty() ? Whereabouts() : programs.front()->locate(memory.data());
  if (space == Space::Host) {
    if (!found.isHostAccessible)
      throw invalid("its memory lies on cuda:", found.ordinal,
                    "; use one of the ingot_bind_device functions");
    return kHostDevice;
  }

  if (!module.usesGpus())
    throw invalid("the module runs only on the CPU", programs.empty() ? "" : " and the NPU",
                  "; bind host memory, or compile it for a GPU");
  if (found.ordinal < 0)
    throw invalid("its memory is not on a GPU, or has been freed; bind host memory with "
                  "ingot_bind_input or ingot_bind_output");
  if (found.room < memory.size())
    throw invalid("it takes ", memory.size(), " bytes, but its allocation on cuda:", found.ordinal,
                  " ends after ", found.room);
  for (size_t index = 0; index < programs.size(); ++index)
    if (isGpu(1 + index) && programs[index]->identity().ordinal == found.ordinal)
      return 1 + index;
  throw invalid("its memory lies on cuda:", found.ordinal, ", but the module is loaded on ",
                names(), "; copy it there, or load the module on cuda:", found.ordinal);
}

void Devices::setStream(void *stream) {
  bool isAdopted = !stream;
  for (const auto &accelerator : accelerators)
    isAdopted |= accelerator->adoptQueue(stream);
  if (!isAdopted)
    throw Error(INGOT_INVALID_ARGUMENT, "the stream is not of the primary context of a GPU that ",
                "the module is loaded on; it uses ", names());
}

Devices::Run::Run(Devices &devices, bool followsCaller) : devices(devices) {
  try {
    for (; entered < devices.accelerators.size(); ++entered)
      devices.accelerators[entered]->enter(followsCaller);
  } catch (...) {
    leave();
    throw;
  }
}

void Devices::Run::finish() {
  devices.wait();
  isFinished = true;
}

void Devices::Run::leave() {
  while (entered > 0)
    devices.accelerators[--entered]->leave(!isFinished);
}

void Devices::queueCopy(const Region &to, const Region &from) {
  // An NPU's buffers are in the host's memory.
  if (to.device == from.device)
    (*this)[to.device].copy(to.data, from.data, from.size);
  else if (!isGpu(from.device) && to.device != kHostDevice)
    accelerator(to.device).startUpload(to.data, from.data, from.size);
  else if (!isGpu(to.device))
    accelerator(from.device).startDownload(to.data, from.data, from.size);
  else
    accelerator(to.device).copyFromPeer(to.data, accelerator(from.device), from.data, from.size);
}

void Devices::timeCopy(const Region &to, const Region &from) {
  wait();
  int64_t start = Timeline::now();
  queueCopy(to, from);
  (*this)[from.device].wait();
  if (to.device != from.device)
    (*this)[to.device].wait();
  timeline->addCopy(to.device, from.device, from.size, start);
}

void Devices::startTransfer(const Region &to, const Region &from) {
  if (from.size > 0)
    timeline ? timeCopy(to, from) : queueCopy(to, from);
}

void Devices::transfer(const Region &to, const Region &from) {
  if (from.size == 0)
    return;
  if (timeline)
    return timeCopy(to, from);
  if (!isGpu(from.device) && to.device != kHostDevice)
    return accelerator(to.device).upload(to.data, from.data, from.size);
  queueCopy(to, from);
  if (!isGpu(to.device))
    (*this)[from.device].wait();
}

void Devices::wait() {
  for (const auto &accelerator : accelerators)
    accelerator->wait();
}

} // namespace ingot::runtime
