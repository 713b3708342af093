// Finds the NPU among the machine's accelerators, and makes the driver's requests.

#include "runtime/npu/Driver.h"

#include "runtime/Simulators.h"

#include <bit>
#include <chrono>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <tuple>
#include <unistd.h>

namespace ingot::runtime::npu {
namespace {

constexpr const char *kDevicePrefix = "/dev/accel/accel";
constexpr int kMostAccelerators = 256;
constexpr const char *kOrSimulate = "or pass --simulate to run the module in the simulator";
/// The driver resets an NPU that stands still for half a second, so only a long queue takes this.
constexpr std::chrono::seconds kTimeout{30};

} // namespace

Driver::Object &Driver::Object::operator=(Object &&other) noexcept {
  std::swap(driver, other.driver);
  std::swap(number, other.number);
  std::swap(mapped, other.mapped);
  return *this;
}

Driver::Object::~Object() {
  if (!mapped.empty())
    munmap(mapped.data(), mapped.size());
  if (CloseRequest request{number}; number != 0 && getpid() == driver->process)
    driver->call(kClose, &request);
}

Driver::Driver(int ordinal, bool simulate, const Configuration &wanted) : process(getpid()) {
  if (simulate)
    openSimulator(ordinal, wanted);
  else
    openDevice(ordinal);
  QueryRequest query{0, sizeof information, std::bit_cast<uint64_t>(&information)};
  check(call(kQuery, &query), "ask what the NPU is");
}

Driver::~Driver() {
  if (getpid() != process)
    std::ignore = simulated.release();
}

bool Driver::isEthosU() const {
  std::array<char, 32> name{};
  VersionRequest version{.nameLength = name.size() - 1, .name = name.data()};
  return call(kVersion, &version) == 0 && std::string_view(name.data()) == kDriverName;
}

void Driver::openDevice(int ordinal) {
  int found = 0;
  std::string refused;
  for (int minor = 0; minor < kMostAccelerators; ++minor) {
    std::string path = concat(kDevicePrefix, minor);
    int opened = open(path.c_str(), O_RDWR | O_CLOEXEC), reason = errno;
    descriptor = Descriptor(opened);
    if (!descriptor && reason != ENOENT && refused.empty())
      refused = concat("'", path, "' cannot be opened: ", std::generic_category().message(reason));
    if (descriptor && isEthosU() && found++ == ordinal)
      return;
  }
  if (found > 0)
    throw Error(INGOT_UNSUPPORTED, "there is no npu:", ordinal, "; this machine has ", found);
  if (!refused.empty())
    throw Error(INGOT_UNSUPPORTED, "the module needs an Ethos-U NPU, but ", refused,
                "; check its permissions, ", kOrSimulate);
  throw Error(INGOT_UNSUPPORTED, "the module needs an Ethos-U NPU, but /dev/accel has none; use a ",
              "Linux kernel with the ethosu driver, ", kOrSimulate);
}

void Driver::openSimulator(int ordinal, const Configuration &wanted) {
  if (ordinal != 0)
    throw Error(INGOT_UNSUPPORTED, "there is no npu:", ordinal, "; the simulator has only npu:0");
  std::string path = findSimulator("libingot-npu-simulator.so", "INGOT_NPU_SIMULATOR");
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (const char *reason = library ? nullptr : dlerror(); !library)
    throw Error(INGOT_UNSUPPORTED, "cannot load the simulator: ", reason ? reason : path);
  auto resolve = [&]<typename Pointer>(Pointer &function, const char *symbol) {
    function = reinterpret_cast<Pointer>(dlsym(library, symbol));
    if (!function)
      throw Error(INGOT_UNSUPPORTED, "'", path, "' is not Ingot's NPU simulator");
  };
  decltype(&ingotNpuOpen) openFile = nullptr;
  resolve(openFile, "ingotNpuOpen");
  resolve(simulated.get_deleter(), "ingotNpuClose");
  resolve(simulatedIoctl, "ingotNpuIoctl");
  resolve(simulatorReport, "ingotSimulatorReport");

  int opened = -1;
  simulated.reset(openFile(wanted.config, wanted.id, &opened));
  descriptor = Descriptor(opened);
  if (!simulated || !isEthosU())
    throw Error(INGOT_UNSUPPORTED, "cannot simulate ", wanted.name(), report());
}

void Driver::checkProcess() const {
  if (getpid() != process)
    throw Error(INGOT_UNSUPPORTED, "a module for an NPU cannot be used after fork; load it again ",
                "in the child");
}

int Driver::call(unsigned long request, void *argument) const {
  if (simulated)
    return simulatedIoctl(simulated.get(), request, argument);
  while (ioctl(descriptor.get(), request, argument) != 0)
    if (errno != EINTR && errno != EAGAIN)
      return errno;
  return 0;
}

std::string Driver::report() const {
  const char *text = simulatorReport ? simulatorReport() : nullptr;
  return text ? concat("; the simulator reports: ", text) : "";
}

void Driver::check(int number, const char *action) const {
  if (number == 0)
    return;
  Error error = systemError(number, "cannot ", action);
  throw Error(error.code, error.what(), report());
}

Driver::Object Driver::allocate(size_t bytes, const char *purpose) const {
  CreateRequest create{bytes};
  int failure = call(kCreate, &create);
  if (failure == ENOMEM)
    throw Error(INGOT_OUT_OF_MEMORY, "out of memory: the NPU's driver cannot allocate ", bytes,
                " contiguous bytes for ", purpose, "; the kernel's cma= option reserves more");
  check(failure, "allocate memory for the NPU");
  Object object;
  object.driver = this;
  object.number = create.handle;

  OffsetRequest where{create.handle};
  check(call(kOffset, &where), "map the NPU's memory");
  void *address = mmap(nullptr, create.size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor.get(),
                       where.offset);
  check(address == MAP_FAILED ? errno : 0, "map the NPU's memory");
  object.mapped = {static_cast<std::byte *>(address), create.size};
  return object;
}

Driver::Object Driver::upload(std::span<const uint32_t> commands) const {
  CommandsRequest request{uint32_t(commands.size_bytes()), 0,
                          std::bit_cast<uint64_t>(commands.data())};
  check(call(kCreateCommands, &request), "give the NPU its commands");
  Object object;
  object.driver = this;
  object.number = request.handle;
  return object;
}

void Driver::submit(const Job &job) const {
  SubmitRequest request{std::bit_cast<uint64_t>(&job), 1};
  check(call(kSubmit, &request), "start the NPU");
}

void Driver::wait(const Object &object) const {
  std::chrono::nanoseconds deadline =
      std::chrono::steady_clock::now().time_since_epoch() + kTimeout;
  WaitRequest request{object.handle(), 0, deadline.count()};
  int failure = call(kWait, &request);
  if (failure == ETIME || failure == ETIMEDOUT)
    throw Error(INGOT_SYSTEM_ERROR, "the NPU did not finish within ", kTimeout.count(),
                " seconds; another program may be keeping it busy", report());
  check(failure, "wait for the NPU");
}

} // namespace ingot::runtime::npu
