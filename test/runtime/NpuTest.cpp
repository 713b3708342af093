// The NPU as a device. Its /dev/accel is a mock that passes each request on to the simulator, so
// these tests take the path that real hardware would.

#include "runtime/npu/Api.h"
#include "runtime/npu/Commands.h"
#include "test/runtime/Fixtures.h"
#include "test/runtime/GpuProgram.h"

#include <atomic>
#include <cstdarg>
#include <dlfcn.h>
#include <fcntl.h>
#include <map>
#include <numeric>
#include <thread>

namespace ingot::test {
namespace {

using namespace runtime::npu;
using testing::AllOf;
using testing::StartsWith;

constexpr uint32_t kU65 = 0x10003008, kU55 = 0x00001807, kId = 0x10060000;
constexpr int64_t kNpu = 1;

template <typename Function>
Function *simulator(const char *name) {
  static void *library = dlopen(buildPath("lib/libingot-npu-simulator.so").c_str(), RTLD_NOW);
  return reinterpret_cast<Function *>(dlsym(library, name));
}

/// What lies in /dev/accel.
struct Accelerators {
  struct Node {
    uint32_t config = kU65, id = kId;
    bool isEthosU = true;
    int openFailure = 0;
  };
  struct Opened {
    SimulatedFile *file;
    bool isEthosU;
  };

  int open(const std::string &path) {
    auto node = nodes.find(path);
    if (node == nodes.end() || node->second.openFailure != 0) {
      errno = node == nodes.end() ? ENOENT : node->second.openFailure;
      return -1;
    }
    int descriptor = -1;
    files.emplace_back(simulator<decltype(ingotNpuOpen)>("ingotNpuOpen")(
                           node->second.config, node->second.id, &descriptor),
                       simulator<decltype(ingotNpuClose)>("ingotNpuClose"));
    opened[descriptor] = {files.back().get(), node->second.isEthosU};
    return descriptor;
  }

  int ioctl(int descriptor, unsigned long request, void *argument) {
    auto [file, isEthosU] = opened.at(descriptor);
    int failure = failNext[request & 0xff].exchange(0);
    int64_t before = allocationCount();
    if (failure == 0)
      failure = isEthosU ? serve(file, request, argument) : EINVAL;
    allocations += allocationCount() - before;
    if (failure == 0)
      objects += (request == kCreate || request == kCreateCommands) - (request == kClose);
    if (request == kSubmit)
      sramSize = std::bit_cast<const Job *>(static_cast<SubmitRequest *>(argument)->jobs)->sramSize;
    errno = failure;
    return failure == 0 ? 0 : -1;
  }

  std::map<std::string, Node> nodes = {{"/dev/accel/accel0", {}}};
  /// By the low byte of the request.
  std::array<std::atomic<int>, 256> failNext{};
  std::atomic<int64_t> objects = 0, allocations = 0, sramSize = -1;

  decltype(&ingotNpuIoctl) serve = simulator<decltype(ingotNpuIoctl)>("ingotNpuIoctl");
  std::vector<std::shared_ptr<SimulatedFile>> files;
  std::map<int, Opened> opened;
};

Accelerators *mock = nullptr;

struct Copy {
  uint16_t fromRegion;
  uint32_t from;
  uint16_t toRegion;
  uint32_t to;
};

/// A stream that makes copies of 16 bytes, and has `more` before its stop.
std::vector<uint32_t> assemble(uint32_t config, const std::vector<Copy> &copies,
                               std::vector<Command> more = {}) {
  std::vector<Command> commands;
  for (const Copy &copy : copies)
    commands.insert(commands.end(), {{Code::DmaSourceRegion, copy.fromRegion},
                                     {Code::DmaSource, 0, copy.from},
                                     {Code::DmaTargetRegion, copy.toRegion},
                                     {Code::DmaTarget, 0, copy.to},
                                     {Code::DmaLength, 0, 16},
                                     {Code::DmaStart},
                                     {Code::DmaWait}});
  more.push_back({Code::Stop, 0xffff});
  commands.insert(commands.end(), more.begin(), more.end());
  std::vector<uint32_t> words = {0x31504f43, 0x00100001, config, kId, 5, 5, 5, 2};
  for (const Command &command : commands) {
    words.push_back(command.firstWord());
    if (command.hasPayload())
      words.push_back(command.payload);
  }
  words[7] |= (words.size() - 8) << 16;
  return words;
}

/// The program moves four floats through fast scratch memory, and puts four constants after them.
const std::vector<Copy> kCopies = {{1, 16, 2, 32}, {2, 32, 1, 0}, {0, 16, 1, 16}};

class Npu : public testing::Test, Script {
protected:
  Npu() {
    mock = &accelerators;
    artifact.manifest.signature.outputs.pop_back();
    artifact.manifest.devices.push_back({.kind = artifact::DeviceKind::Npu,
                                         .architecture = "ethos-u65",
                                         .model = "ethos-u65-256",
                                         .programs = {{.inputs = {{16, 16}},
                                                       .outputs = {{16, 16}, {0, 16}},
                                                       .scratchBytes = 32,
                                                       .fastScratchBytes = 48,
                                                       .estimatedCycles = 77}}});
    artifact.weights = {{0, std::as_bytes(std::span(&self, 1))}};
  }

  ~Npu() override {
    context.reset();
    module.reset();
    EXPECT_EQ(accelerators.objects, 0);
    mock = nullptr;
    for (const char *name :
         {"INGOT_SIM_NPU", "INGOT_SIM_NPU_SRAM", "INGOT_SIM_NPU_STUCK", "INGOT_SIM_NPU_MEMORY"})
      unsetenv(name);
  }

  /// sum = the second half of the table, and then the first half of bias.
  void run(Plan &plan) override {
    int64_t sum = plan.sum();
    plan.launch(kNpu, program, 1, {0, plan.bias(), sum, sum + 16});
  }

  const artifact::Artifact &complete() {
    artifact.payloads = {{.units = {{.commands = bytesOf(words), .constants = bytesOf(kTable)}}}};
    return artifact;
  }

  std::string open(uint64_t flags = 0, const char *devices = nullptr) {
    std::vector<std::byte> bytes = pack(complete());
    ingot_load_options options{sizeof options, flags, devices};
    ingot_module *loaded = nullptr;
    std::string result =
        outcome(ingot_module_load_memory(bytes.data(), bytes.size(), &options, &loaded));
    module = {loaded, ingot_module_free};
    context = loaded ? createContext(module) : nullptr;
    return result;
  }

  static Call callFrom(float first) {
    Call call = Call::ofLength(8);
    std::iota(call.bias.begin(), call.bias.end(), first);
    return call;
  }

  static bool works(const ContextHandle &context, float first = 1) {
    return outcome(callFrom(first).run(context)) == "ok" &&
           result<float>(context, "sum") ==
               std::vector<float>{40, 50, 60, 70, first, first + 1, first + 2, first + 3};
  }

  std::string runOutcome() { return outcome(callFrom(1).run(context)); }

  Accelerators accelerators;
  artifact::Artifact artifact = lookupArtifact("Gpu");
  std::vector<uint32_t> words = assemble(kU65, kCopies);
  int64_t program = 0;
  Script *self = this;
  ModuleHandle module;
  ContextHandle context;
};

TEST_F(Npu, RunsOnTheFirstEthosUAmongOtherAccelerators) {
  accelerators.nodes = {{"/dev/accel/accel0", {.isEthosU = false}},
                        {"/dev/accel/accel2", {}},
                        {"/dev/accel/accel3", {kU55}}};
  ASSERT_EQ(open(), "ok");
  EXPECT_TRUE(works(context));
  EXPECT_TRUE(works(context, 9));
  const ingot_device_info *device = ingot_module_device(module.get(), kNpu);
  EXPECT_STREQ(device->name, "npu:0");
  EXPECT_STREQ(device->model, "ethos-u65-256");
  EXPECT_FALSE(device->simulated);

  EXPECT_THAT(open(0, "npu:1"), HasSubstr("but the NPU is ethos-u55-128"));
  EXPECT_THAT(open(0, "npu:2"), HasSubstr("there is no npu:2; this machine has 2"));
  EXPECT_THAT(open(0, "cuda:0"), HasSubstr("runs only on the CPU and the NPU"));
  EXPECT_THAT(open(0, "npu:x"), HasSubstr("is not an NPU"));
}

TEST_F(Npu, SaysWhatToDoWithoutOne) {
  accelerators.nodes.clear();
  EXPECT_THAT(open(), AllOf(StartsWith("unsupported"), HasSubstr("/dev/accel has none"),
                            HasSubstr("--simulate")));
  accelerators.nodes["/dev/accel/accel1"].openFailure = EACCES;
  EXPECT_THAT(open(), HasSubstr("'/dev/accel/accel1' cannot be opened: Permission denied"));

  ASSERT_EQ(open(INGOT_LOAD_SIMULATE), "ok");
  EXPECT_TRUE(works(context));
  EXPECT_TRUE(ingot_module_device(module.get(), kNpu)->simulated);
}

TEST_F(Npu, ChecksTheConfiguration) {
  Accelerators::Node &hardware = accelerators.nodes.begin()->second;
  hardware.config = kU65 + 1;
  EXPECT_EQ(open(), "unsupported: the module was compiled for ethos-u65-256, but the NPU is "
                    "ethos-u65-512; compile it with --npu ethos-u65-512");
  hardware = {kU65, 0x20000000};
  EXPECT_THAT(open(), HasSubstr("but the NPU is ethos-u65-256 (architecture 2.0"));
  hardware = {kU65, 0x10100000};
  EXPECT_EQ(open(), "ok") << "a later minor version runs earlier commands";

  setenv("INGOT_SIM_NPU", "ethos-u55-64", 1);
  EXPECT_THAT(open(INGOT_LOAD_SIMULATE), HasSubstr("compile it with --npu ethos-u55-64"));
  unsetenv("INGOT_SIM_NPU");
  words = assemble(0x20000018, kCopies);
  EXPECT_THAT(open(INGOT_LOAD_SIMULATE), HasSubstr("cannot simulate ethos-u85-256"));
}

TEST_F(Npu, KeepsFastScratchInSramIfThereIsAny) {
  ASSERT_EQ(open(), "ok");
  EXPECT_TRUE(works(context));
  EXPECT_EQ(accelerators.sramSize, 48);

  setenv("INGOT_SIM_NPU_SRAM", "32", 1);
  EXPECT_THAT(open(), HasSubstr("needs 48 bytes of SRAM, but the NPU has 32"));
  setenv("INGOT_SIM_NPU_SRAM", "0", 1);
  ASSERT_EQ(open(), "ok");
  EXPECT_TRUE(works(context));
  EXPECT_EQ(accelerators.sramSize, 0);
}

TEST_F(Npu, GivesNoBufferForARegionThatIsNotUsed) {
  words = assemble(kU65, {{1, 16, 1, 0}});
  ASSERT_EQ(open(), "ok");
  EXPECT_EQ(runOutcome(), "ok");
  EXPECT_THAT(result<float>(context, "sum"), ElementsAre(1, 2, 3, 4, 1, 2, 3, 4));
}

TEST_F(Npu, NoticesAJobThatTheDriverGaveUpOn) {
  words = assemble(kU65, kCopies, {{Code(0x33)}});
  ASSERT_EQ(open(), "ok");
  EXPECT_THAT(runOutcome(), HasSubstr("stopped before the end of program 0; the kernel's log"));
  ASSERT_EQ(open(INGOT_LOAD_SIMULATE), "ok");
  EXPECT_THAT(
      runOutcome(),
      HasSubstr("the simulator reports: command 0x33 at byte 0x78: the command is unknown"));
}

TEST_F(Npu, RunsAgainAfterATimeout) {
  ASSERT_EQ(open(), "ok");
  accelerators.failNext[kWait & 0xff] = ETIME;
  EXPECT_THAT(runOutcome(), HasSubstr("the NPU did not finish within 30 seconds"));
  EXPECT_TRUE(works(context, 5)) << "the late job must not overwrite the next one's input";
  accelerators.failNext[kWait & 0xff] = EINTR;
  EXPECT_TRUE(works(context, 6));
  accelerators.failNext[kSubmit & 0xff] = ENODEV;
  EXPECT_THAT(runOutcome(), HasSubstr("cannot start the NPU: No such device"));
  EXPECT_TRUE(works(context, 7));

  setenv("INGOT_SIM_NPU_STUCK", "1", 1);
  ASSERT_EQ(open(INGOT_LOAD_SIMULATE), "ok");
  EXPECT_THAT(runOutcome(), HasSubstr("did not finish"));
}

TEST_F(Npu, ReportsALackOfMemory) {
  setenv("INGOT_SIM_NPU_MEMORY", "16", 1);
  EXPECT_THAT(open(),
              AllOf(StartsWith("out of memory"), HasSubstr("32 contiguous bytes for the weights")));
}

TEST_F(Npu, AllocatesNothingInARepeatedRun) {
  ASSERT_EQ(open(), "ok");
  Call call = callFrom(1);
  ASSERT_EQ(call.run(context), nullptr);
  int64_t before = allocationCount() - accelerators.allocations, objects = accelerators.objects;
  for (int round = 0; round < 5; ++round)
    ASSERT_EQ(call.run(context), nullptr);
  EXPECT_EQ(allocationCount() - accelerators.allocations, before);
  EXPECT_EQ(accelerators.objects, objects);
}

TEST_F(Npu, ContextsRunAtOnce) {
  ASSERT_EQ(open(), "ok");
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread)
    threads.emplace_back([&, thread] {
      ContextHandle own = createContext(module);
      for (int round = 0; round < 100; ++round)
        wrong += !works(own, 1000 * thread + round);
    });
  threads.clear();
  EXPECT_EQ(wrong, 0);
}

TEST_F(Npu, AForkedChildLeavesTheParentsAlone) {
  ASSERT_EQ(open(INGOT_LOAD_SIMULATE), "ok");
  EXPECT_EQ(inChild([&] {
              bool isRefused = runOutcome().find("load it again in the child") != std::string::npos;
              return isRefused && open(INGOT_LOAD_SIMULATE) == "ok" && works(context);
            }),
            0);
  EXPECT_TRUE(works(context));
}

TEST_F(Npu, RefusesMalformedCode) {
  words[0] = 0;
  EXPECT_THAT(open(), HasSubstr("lack Vela's COP1 header"));
  words = assemble(kU65, kCopies);
  words.pop_back();
  EXPECT_THAT(open(), HasSubstr("one whole stream"));
  words.push_back(uint32_t(Code::DmaWait));
  EXPECT_THAT(open(), HasSubstr("do not end with a stop"));
  words = assemble(kU65, {{1, 0, 0, 0}});
  EXPECT_THAT(open(), HasSubstr("write to its constants"));
  words = assemble(kU65, {{1, 0, 5, 0}});
  EXPECT_THAT(open(), HasSubstr("uses region 5"));
  words = assemble(kU65, kCopies, {{Code::Resize}});
  EXPECT_THAT(open(),
              HasSubstr("Linux's NPU driver refuses the module's commands: it does not take"));

  words = assemble(kU65, kCopies);
  artifact.manifest.devices[kNpu].programs[0].outputs.pop_back();
  ASSERT_EQ(open(), "ok");
  EXPECT_THAT(runOutcome(),
              HasSubstr("gives 4 words to an NPU program with 1 inputs and 1 outputs"));
  program = 1;
  EXPECT_THAT(runOutcome(), HasSubstr("NPU program 1 of 1"));

  artifact.manifest.devices[kNpu].programs[0].inputs[0].size = 17;
  std::vector<std::byte> bytes;
  EXPECT_THAT(writeModuleToMemory(complete(), bytes).value_or(""),
              HasSubstr("outside its scratch memory"));
}

TEST_F(Npu, InspectShowsItsMemory) {
  TemporaryFolder folder;
  ASSERT_EQ(writeModule(complete(), folder / "m.ingot"), std::nullopt);
  auto inspect = [&](const std::string &option) {
    std::string line =
        runnerPath() + " inspect " + folder / "m.ingot " + option + " >" + folder / "out";
    EXPECT_EQ(std::system(line.c_str()), 0); // NOLINT(bugprone-command-processor)
    return readFile(folder / "out");
  };
  EXPECT_THAT(inspect(""), HasSubstr("1 program: 188 bytes of flash, 48 of SRAM, 32 of other RAM; "
                                     "77 cycles by Vela's estimate"));
  artifact.manifest.devices[kNpu].programs[0].isScratchInSram = true;
  ASSERT_EQ(writeModule(complete(), folder / "m.ingot"), std::nullopt);
  EXPECT_THAT(inspect("--json"),
              AllOf(HasSubstr("\"sram_bytes\": 80"), HasSubstr("\"flash_bytes\": 188")));
}

} // namespace
} // namespace ingot::test

// NOLINTBEGIN(readability-identifier-naming): the linker's --wrap gives the names.
extern "C" int __real_open(const char *path, int flags, ...);
extern "C" int __real_ioctl(int descriptor, unsigned long request, ...);

extern "C" int __wrap_open(const char *path, int flags, ...) {
  if (std::string_view(path).starts_with("/dev/accel/")) {
    errno = ENOENT;
    return ingot::test::mock ? ingot::test::mock->open(path) : -1;
  }
  va_list rest;
  va_start(rest, flags);
  mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return __real_open(path, flags, mode);
}

extern "C" int __wrap_ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  if (ingot::test::mock && _IOC_TYPE(request) == 'd')
    return ingot::test::mock->ioctl(descriptor, request, argument);
  return __real_ioctl(descriptor, request, argument);
}
// NOLINTEND(readability-identifier-naming)
