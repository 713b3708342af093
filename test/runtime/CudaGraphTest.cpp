// Which runs are replayed as CUDA graphs, and that a replay never uses stale memory or data.

#include "test/runtime/CudaFixtures.h"

namespace ingot::test {
namespace {

using abi::kHostDevice;

class CudaGraph : public CudaTest {
protected:
  void SetUp() override { ASSERT_EQ(open(), "ok"); }

  /// Each call has new data at new addresses.
  void callWith(std::initializer_list<int64_t> lengths) {
    for (int64_t length : lengths) {
      Call &call = history.emplace_back(Call::ofLength(length));
      call.bias[0] = static_cast<float>(history.size());
      EXPECT_TRUE(call.works(context)) << "call " << history.size();
    }
  }

  int64_t recordings() const { return countOf("cuStreamBeginCapture"); }
  int64_t replays() const { return countOf("cuGraphLaunch"); }

  std::vector<Call> history;
};

TEST_F(CudaGraph, ReplayIsOneLaunchAndOneWait) {
  callWith({5, 5, 5});
  script = [](Plan &) { ADD_FAILURE() << "the host code ran"; };
  history.back().ids[1] = 3;
  EXPECT_THAT(
      callsOf([&] { EXPECT_TRUE(history.back().works(context)); }),
      ElementsAre("cuCtxPushCurrent", "cuGraphLaunch", "cuStreamSynchronize", "cuCtxPopCurrent"));
  callWith({5});
  EXPECT_EQ(recordings(), 1);
}

TEST_F(CudaGraph, RepeatedRunAllocatesNothing) {
  for (uint64_t flags : {0, int{INGOT_CONTEXT_NO_GRAPHS}}) {
    ASSERT_EQ(open(nullptr, flags), "ok");
    callWith({5, 5, 5});
    int64_t onGpu = countOf("cuMemAlloc") + countOf("cuMemAllocHost");
    int64_t before = allocationCount() - driverAllocations;
    ingot_error *error = history.back().run(context);
    EXPECT_EQ(allocationCount() - driverAllocations, before);
    EXPECT_EQ(outcome(error), "ok");
    EXPECT_EQ(countOf("cuMemAlloc") + countOf("cuMemAllocHost"), onGpu);
    EXPECT_EQ(recordings(), 1);
  }
}

TEST_F(CudaGraph, ProfiledRunsAreNeverRecorded) {
  ASSERT_EQ(open(nullptr, INGOT_CONTEXT_PROFILE), "ok");
  callWith({5, 5, 5, 5});
  EXPECT_EQ(recordings(), 0);
  size_t count = 0;
  const ingot_launch *launches = ingot_profile(context.get(), 0, &count);
  ASSERT_GT(count, 0U);
  EXPECT_EQ(launches->device, 1);
}

TEST_F(CudaGraph, ChangingShapesAreNeverRecorded) {
  callWith({1, 2, 3, 3, 4, 1, 2, 2, 1, 3});
  EXPECT_EQ(recordings(), 0);
}

TEST_F(CudaGraph, ShapesThatWereRecordedMayAlternate) {
  callWith({9, 9, 9, 4, 4, 4, 9, 4, 2, 9, 4});
  EXPECT_EQ(recordings(), 2);
  EXPECT_EQ(replays(), 6);
}

TEST_F(CudaGraph, OldestRecordingMakesRoom) {
  for (int64_t length = 9; length > 0; --length)
    callWith({length, length, length});
  callWith({9, 8});
  EXPECT_EQ(recordings(), 9);
  EXPECT_EQ(replays(), 10);
}

TEST_F(CudaGraph, MemoryThatMovesIsRecordedAgain) {
  callWith({4, 4, 4, 300, 4, 4});
  EXPECT_EQ(recordings(), 2);
  EXPECT_EQ(replays(), 3);
}

TEST_F(CudaGraph, MemoryThatFailedToGrowIsNotReplayed) {
  script = [](Plan &plan) {
    plan.arena(kGpu, plan.length() == 1 ? int64_t{1} << 40 : 0);
    plan.lookUp();
  };
  callWith({4, 4, 4});
  EXPECT_THAT(outcome(Call::ofLength(1).run(context)), StartsWith("out of memory"));
  callWith({4, 4, 4});
  EXPECT_EQ(replays(), 2);
}

TEST_F(CudaGraph, DeviceMemoryThatKeepsChangingIsStaged) {
  Call call{{1, 2}, {0, 0}};
  ASSERT_EQ(bindOnGpu("ids", 2, onGpu(bytesOf(call.ids))), "ok");
  for (float round : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
    std::byte *sum = onGpu(bytesOf(call.bias));
    ASSERT_EQ(bindOnGpu("bias", 2, onGpu(bytesOf(std::vector<float>(2, round)))), "ok");
    ASSERT_EQ(bindOnGpu("sum", 2, sum), "ok");
    ASSERT_EQ(run(), "ok");
    EXPECT_THAT(fromGpu(sum, 2), ElementsAre(10 + round, 20 + round));
  }
  EXPECT_EQ(recordings(), 2);
  EXPECT_EQ(replays(), 8);
  EXPECT_THAT(callsOf([&] { run(); }), testing::Contains("cuMemcpyDtoDAsync").Times(2));
}

TEST_F(CudaGraph, BindingsMayMoveBetweenTheHostAndTheDevice) {
  callWith({2, 2, 2});
  std::byte *bias = onGpu(bytesOf(std::array<float, 2>{-1, -2}));
  for (int round = 0; round < 3; ++round) {
    ASSERT_EQ(bindOnGpu("bias", 2, bias), "ok");
    ASSERT_EQ(run(), "ok");
    EXPECT_THAT(result<float>(context, "sum"), ElementsAre(-1, 48));
    callWith({2});
  }
  EXPECT_EQ(recordings(), 2);
}

TEST_F(CudaGraph, ReplayChecksOutputsAndReportsFaults) {
  script = [](Plan &plan) {
    plan.lookUp();
    plan.wait(kGpu);
  };
  callWith({2, 2, 2});
  EXPECT_EQ(outcome(Call{{0, 12}, {0, 0}}.run(context)),
            "run failed: index 12 is outside the table");
  callWith({2});
  float small = 0;
  ASSERT_EQ(outcome(ingot_bind_output(context.get(), "sum", &small, sizeof small)), "ok");
  EXPECT_THAT(run(), HasSubstr("output 'sum' is bound to 4 bytes"));
  EXPECT_EQ(recordings(), 1);
  EXPECT_EQ(replays(), 3);
}

TEST_F(CudaGraph, ModuleThatCannotFaultFetchesOnlyItsOutput) {
  artifact.manifest.messages.clear();
  ASSERT_EQ(open(), "ok");
  callWith({2});
  EXPECT_EQ(countOf("cuMemcpyDtoHAsync"), 1);
}

TEST_F(CudaGraph, RunInWhichTheHostTakesPartIsNotRecorded) {
  for (void (*step)(Plan &) :
       {+[](Plan &plan) { plan.wait(kHostDevice); }, +[](Plan &plan) { plan.variable(4); },
        +[](Plan &plan) { plan.launch(kHostDevice, kDouble, 0, {0}); },
        +[](Plan &plan) {
          plan.transfer(kHostDevice, plan.arena(kHostDevice, 8), kGpu, plan.bias());
        },
        +[](Plan &plan) {
          plan.transfer(kGpu, plan.sum(), kHostDevice, plan.weights(kHostDevice));
        }}) {
    script = [step](Plan &plan) {
      step(plan);
      plan.lookUp();
    };
    callWith({2, 2, 2, 2});
  }
  EXPECT_EQ(recordings(), 0);
}

TEST_F(CudaGraph, RunThatWritesAnOutputOnTheHostIsNotRecorded) {
  artifact.manifest.signature.outputs[0].device = kHostDevice;
  script = [](Plan &plan) { *std::bit_cast<float *>(plan.sum()) = 3; };
  ASSERT_EQ(open(), "ok");
  for (int round = 0; round < 4; ++round) {
    float sum = 0;
    ASSERT_EQ(outcome(ingot_bind_output(context.get(), "sum", &sum, sizeof sum)), "ok");
    ASSERT_EQ(outcome(Call::ofLength(1).run(context)), "ok");
    EXPECT_EQ(sum, 3);
  }
}

TEST_F(CudaGraph, CaptureThatIsEndedFromOutsideIsTriedAgain) {
  stubs["cuStreamEndCapture"] = [&](const Words &words) {
    forward("cuStreamEndCapture", words);
    forward("cuGraphDestroy", {*std::bit_cast<uint64_t *>(words[1])});
    return runtime::cuda::kCaptureInvalidated;
  };
  callWith({2, 2, 2});
  EXPECT_EQ(replays(), 0);
  stubs.clear();
  callWith({2});
  EXPECT_EQ(replays(), 1);
}

} // namespace
} // namespace ingot::test
