// Serves the requests of Linux's ethosu driver. A job runs only when something waits for it.

#include "tools/simulators/npu/File.h"

#include "runtime/Format.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace ingot::sim::npu {
namespace {

uint64_t numberFrom(const char *variable, uint64_t otherwise, uint64_t most) {
  const char *text = std::getenv(variable);
  if (!text || !*text)
    return otherwise;
  uint64_t number = 0;
  const char *end = text + std::strlen(text);
  if (auto [last, error] = std::from_chars(text, end, number);
      last != end || error != std::errc() || number > most)
    throw Finding(variable, " is '", text, "', and not a number from 0 to ", most);
  return number;
}

void require(bool holds, const char *reason) {
  if (!holds)
    throw Refusal(EINVAL, reason);
}

void giveText(std::string_view text, char *buffer, size_t &length) {
  if (buffer)
    text.copy(buffer, length);
  length = text.size();
}

} // namespace

Configuration chooseHardware(const Configuration &wanted) {
  const char *name = std::getenv("INGOT_SIM_NPU");
  if (!name || !*name)
    return wanted;
  constexpr uint32_t kArchitecture = 0x10060000; // 1.0.6
  for (Product product : {Product::U55, Product::U65, Product::U85})
    for (uint32_t macsLog2 = 5; macsLog2 <= 11; ++macsLog2)
      if (Configuration known{uint32_t(product) << 28 | macsLog2, kArchitecture};
          known.name() == name)
        return known;
  throw Finding("INGOT_SIM_NPU is '", name, "', and not a name such as ethos-u65-256");
}

File::Object::~Object() {
  if (bytes.empty())
    return;
  madvise(bytes.data(), bytes.size(), MADV_REMOVE);
  munmap(bytes.data(), bytes.size());
}

File::File(const Configuration &hardware)
    : hardware(hardware), model(hardware),
      sramSize(numberFrom("INGOT_SIM_NPU_SRAM", 64 << 20, UINT32_MAX)),
      memorySize(numberFrom("INGOT_SIM_NPU_MEMORY", uint64_t{4} << 30, uint64_t{1} << 40)),
      isStuck(numberFrom("INGOT_SIM_NPU_STUCK", 0, 1)),
      memory(memfd_create("ingot-npu", MFD_CLOEXEC)) {
  if (!memory)
    throw Finding("cannot create its memory: ", std::generic_category().message(errno));
}

const File::Reference &File::find(uint32_t handle) const {
  auto found = objects.find(handle);
  if (found == objects.end())
    throw Refusal(ENOENT, "there is no buffer with the handle ", handle);
  return found->second;
}

void File::serve(unsigned long request, void *argument) {
  if (!argument)
    throw Refusal(EFAULT, "the request has no argument");
  std::lock_guard lock(mutex);
  switch (request) {
  case kVersion: {
    auto &version = *static_cast<VersionRequest *>(argument);
    version.major = 1;
    version.minor = version.patch = 0;
    giveText(kDriverName, version.name, version.nameLength);
    giveText("0", version.date, version.dateLength);
    return giveText("Ingot's simulator", version.description, version.descriptionLength);
  }
  case kClose:
    return require(objects.erase(static_cast<CloseRequest *>(argument)->handle) != 0,
                   "the handle is not open");
  case kQuery:
    return query(*static_cast<QueryRequest *>(argument));
  case kCreate:
    return create(*static_cast<CreateRequest *>(argument));
  case kWait:
    return wait(*static_cast<WaitRequest *>(argument));
  case kOffset: {
    auto &where = *static_cast<OffsetRequest *>(argument);
    require(where.pad == 0, "the padding is not zero");
    require(find(where.handle)->words.empty(), "commands cannot be mapped");
    where.offset = find(where.handle)->offset;
    return;
  }
  case kCreateCommands:
    return createCommands(*static_cast<CommandsRequest *>(argument));
  case kSubmit: {
    auto &list = *static_cast<SubmitRequest *>(argument);
    require(list.pad == 0, "performance counters are not simulated");
    for (const Job &job : std::span(std::bit_cast<const Job *>(list.jobs), list.count))
      submit(job);
    return;
  }
  default:
    throw Refusal(EINVAL, "the request ", hex(request), " is unknown");
  }
}

void File::query(QueryRequest &request) const {
  Information information{hardware.id, hardware.config, uint32_t(sramSize)};
  require(request.type == 0, "the query is of an unknown type");
  if (request.pointer == 0) {
    request.size = sizeof information;
    return;
  }
  require(request.size >= sizeof information, "the query has too little room for its answer");
  std::memset(std::bit_cast<void *>(request.pointer), 0, request.size);
  std::memcpy(std::bit_cast<void *>(request.pointer), &information, sizeof information);
}

void File::create(CreateRequest &request) {
  require(request.size != 0, "the buffer is empty");
  require(request.flags == 0, "flags of buffers are not simulated");
  uint64_t used = 0;
  for (const auto &[handle, object] : objects)
    used += object->requested;
  if (request.size > memorySize - used)
    throw Refusal(ENOMEM, "only ", memorySize - used, " bytes are free");

  uint64_t size = format::alignUp(request.size, sysconf(_SC_PAGESIZE));
  auto object = std::make_shared<Object>();
  void *address =
      ftruncate(memory.get(), fileSize + size) != 0
          ? MAP_FAILED
          : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), fileSize);
  if (address == MAP_FAILED)
    throw Refusal(ENOMEM, "the host has no memory for the buffer");
  object->bytes = {static_cast<std::byte *>(address), size};
  object->offset = std::exchange(fileSize, fileSize + size);
  object->requested = std::exchange(request.size, size);
  objects[request.handle = ++lastHandle] = std::move(object);
}

void File::createCommands(CommandsRequest &request) {
  require(request.size >= sizeof(uint32_t) && request.data != 0, "there are no commands");
  require(request.flags == 0 && request.pad == 0, "the flags or the padding are not zero");
  auto object = std::make_shared<Object>();
  object->words.resize(request.size / sizeof(uint32_t));
  std::memcpy(object->words.data(), std::bit_cast<const void *>(request.data),
              std::span(object->words).size_bytes());
  object->extents = findExtents(object->words, hardware.product());
  if (object->extents.refusal)
    throw Refusal(EINVAL, *object->extents.refusal);
  objects[request.handle = ++lastHandle] = std::move(object);
}

void File::submit(const Job &job) {
  require(job.regions[kSramRegion] == 0 || job.sramSize == 0, "region 2 is both a buffer and SRAM");
  if (job.sramSize > sramSize)
    throw Refusal(EINVAL, "the job asks for ", job.sramSize, " bytes of SRAM, of ", sramSize);
  Queued queued{find(job.commands), {}, job.sramSize};
  require(!queued.commands->words.empty(), "the job's commands are an ordinary buffer");

  for (size_t region = 0; region < kRegionCount; ++region) {
    uint64_t extent = queued.commands->extents.bytes[region];
    if (job.regions[region] == 0 && (extent == 0 || region == kSramRegion)) {
      if (extent > sramSize)
        throw Refusal(EINVAL, "the commands reach ", extent, " bytes into an SRAM of ", sramSize);
      continue;
    }
    if (extent == 0)
      throw Refusal(EINVAL, "region ", region, " has a buffer, but the commands do not use it");
    if (job.regions[region] == 0)
      throw Refusal(ENOENT, "the commands use region ", region, ", which has no buffer");
    const Reference &object = queued.regions[region] = find(job.regions[region]);
    require(object->words.empty(), "a region's buffer holds commands");
    if (extent > object->bytes.size())
      throw Refusal(EOVERFLOW, "the commands reach ", extent, " bytes into region ", region,
                    ", whose buffer has ", object->bytes.size());
  }
  queue.push_back(std::move(queued));
}

/// Only a job that writes a buffer holds it up.
void File::wait(const WaitRequest &request) {
  require(request.pad == 0, "the padding is not zero");
  const Reference &object = find(request.handle);
  auto writesIt = [&](const Queued &job) {
    for (size_t region = 0; region < kRegionCount; ++region)
      if (job.regions[region] == object && job.commands->extents.isWritten[region])
        return true;
    return false;
  };
  for (auto next = queue.begin();
       (next = std::find_if(next, queue.end(), writesIt)) != queue.end();) {
    if (isStuck)
      throw Refusal(ETIME, "INGOT_SIM_NPU_STUCK is set");
    Queued job = std::move(*next);
    next = queue.erase(next);
    run(job);
  }
}

void File::run(const Queued &job) const {
  // Other jobs use the SRAM too, so it holds nothing of use.
  std::vector<std::byte> sram(job.sramSize, std::byte{0xa5});
  Regions regions;
  regions[kSramRegion] = sram;
  for (size_t region = 0; region < kRegionCount; ++region)
    if (const Reference &object = job.regions[region])
      regions[region] = object->bytes.first(object->requested);
  Machine(model, regions).run(job.commands->words);
}

} // namespace ingot::sim::npu
