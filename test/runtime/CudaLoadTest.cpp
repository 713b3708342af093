// Loading a module onto a GPU, and every reason why a machine may refuse it.

#include "runtime/cuda/Versions.h"
#include "test/runtime/CudaFixtures.h"

#include <thread>

namespace ingot::test {
namespace {

using namespace runtime::cuda;
using CudaLoad = CudaTest;

std::string loadWith(const artifact::Artifact &artifact, uint64_t flags, const char *devices,
                     const std::string &library) {
  std::vector<std::byte> bytes = pack(artifact);
  ingot_load_options options{sizeof options, flags, devices, library.c_str()};
  ingot_module *module = nullptr;
  ingot_error *error = ingot_module_load_memory(bytes.data(), bytes.size(), &options, &module);
  ingot_module_free(module);
  return outcome(error);
}

TEST(CudaDriver, MissingOrForeignLibraryIsRefused) {
  TemporaryFolder folder;
  EXPECT_THAT(loadWith(gpuArtifact(), 0, nullptr, folder / "libcuda.so.1"),
              AllOf(StartsWith("unsupported: the module needs an NVIDIA GPU, but the driver"),
                    HasSubstr("No such file"),
                    HasSubstr("install NVIDIA's driver, or pass --simulate")));
  EXPECT_THAT(loadWith(gpuArtifact(), INGOT_LOAD_SIMULATE, nullptr, folder / "absent.so"),
              StartsWith("unsupported: cannot load the simulator"));
  std::string foreign = buildPath("test/runtime/Lookup.so");
  EXPECT_THAT(loadWith(gpuArtifact(), 0, nullptr, foreign), HasSubstr("it lacks cuInit"));
  EXPECT_THAT(loadWith(gpuArtifact(), INGOT_LOAD_SIMULATE, nullptr, foreign),
              HasSubstr("is not Ingot's CUDA simulator"));
}

TEST(CudaDriver, ModuleForTheCpuNeedsNoneAndTakesNoGpu) {
  EXPECT_EQ(loadWith(lookupArtifact(), INGOT_LOAD_SIMULATE, nullptr, "/absent"), "ok");
  EXPECT_THAT(loadWith(lookupArtifact(), 0, "cuda:0", ""), HasSubstr("runs only on the CPU"));
  ContextHandle context = createContext(load(pack(lookupArtifact())));
  float value = 0;
  EXPECT_THAT(outcome(ingot_bind_device_output(context.get(), "sum", &value, sizeof value)),
              StartsWith("invalid argument: cannot bind output 'sum': the module runs only on"));
  EXPECT_THAT(outcome(ingot_context_set_stream(context.get(), &value)), HasSubstr("only the CPU"));
  EXPECT_EQ(outcome(ingot_context_set_stream(context.get(), nullptr)), "ok");
}

TEST(Metadata, EveryFallbackCanBeRead) {
  artifact::Artifact artifact = lookupArtifact();
  artifact.manifest.metadata = {{"fallback", "first"}, {"fallback", "second"}};
  ModuleHandle module = load(pack(artifact));
  EXPECT_STREQ(ingot_module_metadata(module.get(), "fallback"), "first");
  EXPECT_STREQ(ingot_module_metadata_value(module.get(), 1), "second");
  EXPECT_EQ(ingot_module_metadata_value(module.get(), 2), nullptr);
}

TEST(CudaVersions, PtxNeedsTheDriverThatIntroducedIt) {
  auto driverOf = [](std::string_view ptx) {
    std::optional<Version> version = ptxVersion(bytesOf(ptx));
    return version ? cudaVersionText(driverFor(*version)) : "none";
  };
  EXPECT_EQ(driverOf("// .version 1.0\n/* a */ .version 7.8\n"), "11.8");
  EXPECT_EQ(driverOf(".version 8.5"), "12.5");
  EXPECT_EQ(driverOf(".version 8.7"), "12.8");
  EXPECT_EQ(driverOf(".version 9.0"), "13.0");
  for (const char *text : {"", "/* .version 8.0", ".version 8", ".version 99999999.0"})
    EXPECT_EQ(driverOf(text), "none") << text;
}

TEST(CudaVersions, PtxRunsOnLaterGpusUnlessItsSuffixForbids) {
  EXPECT_TRUE(runsOn("sm_80", {12, 0}));
  EXPECT_FALSE(runsOn("sm_86", {8, 0}));
  EXPECT_TRUE(runsOn("sm_90a", {9, 0}));
  EXPECT_FALSE(runsOn("sm_90a", {10, 0}));
  EXPECT_TRUE(runsOn("sm_100f", {10, 3}));
  EXPECT_FALSE(runsOn("sm_100f", {12, 0}));
  EXPECT_FALSE(runsOn("gfx90a", {9, 0}));
}

TEST_F(CudaLoad, ModuleTellsWhereItIs) {
  ASSERT_EQ(open("cuda:1"), "ok");
  ASSERT_EQ(ingot_module_device_count(module.get()), 2U);
  EXPECT_STREQ(ingot_module_device(module.get(), 0)->name, "cpu");
  EXPECT_FALSE(ingot_module_device(module.get(), 0)->simulated);
  EXPECT_STREQ(ingot_module_device(module.get(), 1)->name, "cuda:1");
  EXPECT_TRUE(ingot_module_device(module.get(), 1)->simulated);
  EXPECT_EQ(ingot_module_device(module.get(), 2), nullptr);
  EXPECT_EQ(ingot_module_input(module.get(), 0)->device, 1U);
  EXPECT_TRUE(Call::ofLength(5).works(context));
}

TEST_F(CudaLoad, ListOfDevicesMustFitTheModuleAndTheMachine) {
  EXPECT_THAT(open("cuda:2"),
              StartsWith("unsupported: there is no cuda:2: the driver finds 2 GPUs"));
  EXPECT_THAT(open("cuda:0,cuda:1"),
              AllOf(StartsWith("invalid argument: cannot run replicas on cuda:0,cuda:1"),
                    HasSubstr("an earlier Ingot compiled it; compile it again")));
  for (const char *list :
       {"cpu", "cuda", "cuda:", "cuda:-1", "cuda:0,", "cuda:0x", "cuda:9999999999"})
    EXPECT_THAT(open(list), AllOf(StartsWith("invalid argument"), HasSubstr("is not a GPU")))
        << list;
}

TEST_F(CudaLoad, NoGpu) {
  configure("INGOT_SIM_DEVICES", "0");
  EXPECT_THAT(open(), AllOf(StartsWith("unsupported"), HasSubstr("the driver finds none")));
}

TEST_F(CudaLoad, DriverThatCannotStart) {
  for (auto [result, advice] : {std::pair(kStubLibrary, "the toolkit's stub"),
                                std::pair(kDriverMismatch, "restart after an update"),
                                std::pair(kNotInitialized, "was forked")}) {
    stubs["cuInit"] = [result](const Words &) { return result; };
    EXPECT_THAT(open(), HasSubstr(advice));
  }
}

TEST_F(CudaLoad, DriverTooOldForTheRuntime) {
  configure("INGOT_SIM_DRIVER", "11020");
  EXPECT_EQ(open(), "unsupported: the NVIDIA driver supports CUDA 11.2, but Ingot needs 11.4 or "
                    "later; update the driver");
}

TEST_F(CudaLoad, DriverTooOldForThePtx) {
  configure("INGOT_SIM_DRIVER", "11080");
  EXPECT_EQ(open(), "unsupported: the module's code is PTX 8.0, which needs a driver for CUDA 12.0 "
                    "or later, but this one supports 11.8; update the driver");
}

TEST_F(CudaLoad, GpuTooOld) {
  configure("INGOT_SIM_ARCH", "sm_80");
  artifact.manifest.devices[kGpu].architecture = "sm_90";
  EXPECT_THAT(open(),
              AllOf(StartsWith("unsupported: the module was compiled for sm_90, but cuda:0"),
                    HasSubstr("is sm_80; compile it with --cuda-arch sm_80")));
}

TEST_F(CudaLoad, TooLittleSharedMemory) {
  configure("INGOT_SIM_ARCH", "sm_86");
  artifact.manifest.devices[kGpu].kernels[kWide].sharedBytes = 160'000;
  EXPECT_THAT(open(),
              AllOf(StartsWith("unsupported: kernel 'wide' needs 160000 bytes of shared"),
                    HasSubstr("allows it 101376; compile the module with --cuda-arch sm_86")));
}

TEST_F(CudaLoad, TooManyThreads) {
  artifact.manifest.devices[kGpu].kernels[kAdd].threads = 2048;
  EXPECT_THAT(open(), StartsWith("unsupported: kernel 'sum' needs 2048 threads"));
}

TEST_F(CudaLoad, TooLittleMemoryForTheWeights) {
  configure("INGOT_SIM_MEMORY", "1048576");
  artifact.payloads[0].weightsSize = 2'000'000;
  EXPECT_THAT(open(),
              AllOf(StartsWith("out of memory: out of memory on cuda:0"),
                    HasSubstr("2000000 bytes for the weights, with 1048576 of 1048576 free")));
}

TEST_F(CudaLoad, MissingKernel) {
  artifact.manifest.devices[kGpu].kernels[kAdd].name = "absent";
  EXPECT_THAT(open(),
              AllOf(StartsWith("invalid module"), HasSubstr("no kernel 'absent' in unit 0")));
}

TEST_F(CudaLoad, CubinComesFirstAndPtxWhereItIsRejected) {
  std::string cubin = "\177ELF" + std::string(60, '\0');
  artifact.payloads[0].units[0].cubin = bytesOf(cubin);
  ASSERT_EQ(open(), "ok");
  EXPECT_EQ(countOf("cuModuleLoadData"), 1);
  EXPECT_EQ(countOf("cuModuleLoadDataEx"), 1);
  EXPECT_TRUE(Call::ofLength(3).works(context));

  stubs["cuModuleLoadData"] = [&](const Words &words) {
    EXPECT_EQ(std::string(std::bit_cast<const char *>(words[1]), cubin.size()), cubin);
    return forward("cuModuleLoadData", {words[0], std::bit_cast<uint64_t>(kPtx.c_str())});
  };
  ASSERT_EQ(open(), "ok");
  EXPECT_EQ(countOf("cuModuleLoadDataEx"), 1);
  EXPECT_TRUE(Call::ofLength(3).works(context));
}

TEST_F(CudaLoad, PtxThatDoesNotCompileShowsTheLog) {
  std::string broken = kPtx + ".visible .entry bad() {\n  frobnicate;\n}\n";
  artifact.payloads[0].units[0].ptx = bytesOf(broken);
  EXPECT_THAT(open(), AllOf(StartsWith("system error: cannot compile the module's PTX for cuda:0"),
                            testing::ContainsRegex("\n.*frobnicate")));
  stubs["cuModuleLoadDataEx"] = [](const Words &) { return kJitDisabled; };
  EXPECT_THAT(open(), AllOf(StartsWith("unsupported"), HasSubstr("unset CUDA_DISABLE_PTX_JIT")));
}

TEST_F(CudaLoad, KernelsMayLieInSeveralUnits) {
  artifact.payloads[0].units.push_back({bytesOf(kPtx)});
  artifact.manifest.devices[kGpu].kernels[kAdd].unit = 1;
  ASSERT_EQ(open(), "ok");
  EXPECT_EQ(countOf("cuModuleLoadDataEx"), 2);
  EXPECT_TRUE(Call::ofLength(3).works(context));
}

TEST_F(CudaLoad, ContextsOnSeveralThreadsShareTheCodeAndTheWeights) {
  std::array<std::atomic<int64_t>, 2> weights{};
  script = [&](Plan &plan) {
    weights[plan.length() % 2] = plan.weights(kGpu);
    plan.lookUp();
  };
  ASSERT_EQ(open(), "ok");
  std::vector<std::jthread> threads;
  for (int length = 10; length < 14; ++length)
    threads.emplace_back([&, length] {
      ContextHandle own = createContext(module);
      for (int round = 0; round < 6; ++round)
        EXPECT_TRUE(Call::ofLength(length).works(own));
    });
  threads.clear();
  EXPECT_EQ(weights[0], weights[1]);
  EXPECT_EQ(countOf("cuModuleLoadDataEx"), 1);
  EXPECT_EQ(countOf("cuGraphInstantiateWithFlags"), 4);
}

TEST_F(CudaLoad, CallersContextStaysCurrent) {
  auto current = [&] {
    void *handle = nullptr;
    forward("cuCtxGetCurrent", {std::bit_cast<uint64_t>(&handle)});
    return handle;
  };
  Gpu::Current callers(gpu(1));
  ASSERT_EQ(open(), "ok");
  EXPECT_TRUE(Call::ofLength(3).works(context));
  EXPECT_THAT(outcome(Call{{9}, {0}}.run(context)), StartsWith("run failed"));
  close();
  EXPECT_EQ(current(), gpu(1).context());
}

TEST_F(CudaLoad, ForkedChildIsRefusedAndLeavesTheDriverAlone) {
  ASSERT_EQ(open(), "ok");
  Call call = Call::ofLength(3);
  ASSERT_TRUE(call.works(context));
  EXPECT_EQ(inChild([&] {
              std::string ran, created;
              auto calls = callsOf([&] {
                ran = run();
                ingot_context *other = nullptr;
                created = outcome(ingot_context_create(module.get(), nullptr, &other));
                close();
              });
              return calls.empty() && ran == created &&
                     ran.starts_with("unsupported: cannot use cuda:0 after a fork");
            }),
            0);
  EXPECT_TRUE(call.works(context));
}

/// Refuses each call of a session in turn. The fixture then looks for leaks.
TEST_F(CudaLoad, EveryCallIsChecked) {
  Call call = Call::ofLength(3);
  auto session = [&] {
    std::string result = open();
    for (int round = 0; round < 4 && result == "ok"; ++round)
      result = outcome(call.run(context));
    return result;
  };
  int64_t refused = 0;
  for (;; ++refused) {
    callsUntilFailure = refused;
    std::string result = session();
    if (std::exchange(callsUntilFailure, -1) >= 0)
      break;
    EXPECT_THAT(result, AllOf(StartsWith("system error"), HasSubstr("CUDA_ERROR_UNKNOWN")))
        << refused;
    EXPECT_TRUE(!context || call.works(context)) << result;
  }
  EXPECT_GT(refused, 50);

  stubs["cuCtxPushCurrent"] = [](const Words &) { return kLaunchFailed; };
  EXPECT_THAT(run(), StartsWith("system error: cannot enter the context on cuda:0"));
}

} // namespace
} // namespace ingot::test
