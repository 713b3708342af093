// The services of Abi.h on a GPU: launches, memory, transfers, state and faults.

#include "test/runtime/CudaFixtures.h"

namespace ingot::test {
namespace {

using abi::kHostDevice;
using testing::Each;

class CudaServices : public CudaTest {
protected:
  void SetUp() override { ASSERT_EQ(open(), "ok"); }

  /// Runs with this bias and ids of zero.
  std::vector<float> sumOf(const std::vector<float> &bias) {
    EXPECT_EQ(outcome(Call{std::vector<int64_t>(bias.size()), bias}.run(context)), "ok");
    return result<float>(context, "sum");
  }
};

TEST_F(CudaServices, MemoryGrowsWithTheInputs) {
  for (int64_t length : {1, 0, 70, 3, 500})
    EXPECT_TRUE(Call::ofLength(length).works(context)) << length;
}

TEST_F(CudaServices, EmptyInputsLaunchAndCopyNothing) {
  for (int round = 0; round < 4; ++round)
    EXPECT_TRUE(Call().works(context));
  EXPECT_EQ(countOf("cuLaunchKernel") + countOf("cuMemcpyDtoHAsync"), 0);
}

TEST_F(CudaServices, ScratchAndArenasGrowUnderQueuedKernels) {
  script = [](Plan &plan) {
    int64_t sum = plan.sum();
    for (int64_t count = 1; count <= plan.length(); count *= 4) {
      int64_t twice = plan.arena(kGpu, 4 * count);
      plan.launch(kGpu, kAdd, count, {plan.bias(), plan.bias(), twice});
      plan.launch(kGpu, kAdd, count, {twice, plan.bias(), sum});
    }
  };
  EXPECT_THAT(sumOf(std::vector<float>(64, 2)), AllOf(testing::SizeIs(64), Each(6)));
}

TEST_F(CudaServices, KernelGetsMoreSharedMemoryThanTheDefault) {
  script = [](Plan &plan) { plan.launch(kGpu, kWide, 1, {plan.sum()}); };
  EXPECT_THAT(sumOf({0}), ElementsAre(7));
}

TEST_F(CudaServices, LaunchPastTheGridOrTheKernelsIsRefused) {
  script = [](Plan &plan) { plan.launch(kGpu, kCount, int64_t{1} << 31, {plan.sum()}); };
  EXPECT_THAT(
      outcome(Call::ofLength(1).run(context)),
      AllOf(StartsWith("run failed: the inputs are too large: kernel 'count' needs 2147483648"),
            HasSubstr("allows 2147483647")));
  script = [](Plan &plan) { plan.launch(kGpu, 4, 1, {}); };
  EXPECT_THAT(outcome(Call::ofLength(1).run(context)), HasSubstr("refers to kernel 4 of 4"));
  script = [](Plan &plan) { plan.wait(2); };
  EXPECT_THAT(outcome(Call::ofLength(1).run(context)), HasSubstr("refers to device 2 of 2"));
}

/// The larger size does not fit the buffer that holds small uploads. The simulator reads pageable
/// memory at once, which a driver need not, so the host's side is pinned here.
TEST_F(CudaServices, HostMayReuseItsMemoryRightAfterATransfer) {
  runtime::cuda::Gpu::Current current(gpu());
  runtime::cuda::PinnedMemory pinned = gpu().allocatePinned(400'000);
  script = [&](Plan &plan) {
    int64_t host = std::bit_cast<int64_t>(pinned.get()), sum = plan.sum();
    plan.transfer(kHostDevice, host, kGpu, plan.bias());
    plan.launch(kHostDevice, kDouble, plan.length(), {host});
    plan.transfer(kGpu, sum, kHostDevice, host);
    plan.launch(kHostDevice, kDouble, plan.length(), {host});
  };
  for (size_t length : {3, 100'000})
    EXPECT_EQ(sumOf(std::vector<float>(length, 5)), std::vector<float>(length, 10));
}

TEST_F(CudaServices, TransferMayOverlapItsSource) {
  script = [](Plan &plan) {
    int64_t arena = plan.arena(kGpu, plan.bytes() + 4);
    plan.transfer(kGpu, arena, kGpu, plan.bias());
    plan.transfer(kGpu, arena + 4, kGpu, arena);
    plan.transfer(kGpu, plan.sum(), kGpu, arena + 4);
  };
  for (float round : {1, 2, 3, 4})
    EXPECT_THAT(sumOf({round, 5, 6}), ElementsAre(round, 5, 6));
}

TEST_F(CudaServices, TransfersReachASecondGpu) {
  artifact.manifest.devices.push_back(artifact.manifest.devices[kGpu]);
  artifact.payloads.push_back(artifact.payloads[0]);
  artifact.manifest.signature.inputs[0].device = 2;
  script = [](Plan &plan) {
    int64_t there = plan.arena(2, plan.bytes()), here = plan.arena(kGpu, plan.bytes());
    plan.launch(2, kGather, plan.length(), {plan.ids(), plan.weights(2), there});
    plan.transfer(kGpu, here, 2, there);
    plan.launch(2, kWide, 1, {there});
    plan.launch(kGpu, kAdd, plan.length(), {here, plan.bias(), plan.sum()});
  };
  for (const char *devices : {"cuda:1,cuda:0", "cuda:1,cuda:1"}) {
    ASSERT_EQ(open(devices), "ok");
    for (int round = 0; round < 4; ++round)
      EXPECT_TRUE(Call::ofLength(9).works(context));
    EXPECT_EQ(outcome(Call{{8}, {0}}.run(context)), "run failed: index 8 is outside the table");
  }
  EXPECT_THAT(open("cuda:0"), HasSubstr("the module uses 2 GPUs"));
}

TEST_F(CudaServices, FaultEndsTheRunAndLeavesTheSharedWordsZero) {
  script = [](Plan &plan) {
    plan.lookUp();
    plan.launch(kGpu, kCount, 1, {plan.sum()});
  };
  for (int64_t id : {99, -1}) {
    EXPECT_EQ(outcome(Call{{id}, {0}}.run(context)),
              "run failed: index " + std::to_string(id) + " is outside the table");
    EXPECT_EQ(ingot_result(context.get(), "sum"), nullptr);
  }
  EXPECT_THAT(sumOf({5}), ElementsAre(0));
}

TEST_F(CudaServices, FaultIsReportedBeforeTheHostReadsAndBeforeALaterFailure) {
  bool wentOn = false;
  script = [&](Plan &plan) {
    plan.lookUp();
    plan.transfer(kHostDevice, plan.arena(kHostDevice, plan.bytes()), kGpu, plan.sum());
    wentOn = plan.status == 0;
  };
  EXPECT_EQ(outcome(Call{{9}, {0}}.run(context)), "run failed: index 9 is outside the table");
  EXPECT_FALSE(wentOn);

  script = [](Plan &plan) {
    plan.lookUp();
    plan.call(&abi::Services::fail, 1, plan.arguments->symbols, 1);
  };
  EXPECT_EQ(outcome(Call{{9}, {0}}.run(context)), "run failed: index 9 is outside the table");
  EXPECT_EQ(outcome(Call{{0}, {0}}.run(context)), "run failed: a length of 1 is unlucky");
}

TEST_F(CudaServices, StateStartsZeroAndSurvivesGrowthAndFailure) {
  script = [](Plan &plan) {
    int64_t state = plan.variable(plan.bytes()), sum = plan.sum();
    plan.launch(kGpu, kGather, plan.length(), {plan.ids(), plan.weights(kGpu), sum});
    plan.launch(kGpu, kAdd, plan.length(), {state, plan.bias(), sum});
    plan.wait(kGpu);
    plan.transfer(kGpu, state, kGpu, sum);
  };
  EXPECT_THAT(sumOf({}), ElementsAre());
  EXPECT_THAT(sumOf({1}), ElementsAre(1));
  EXPECT_THAT(sumOf({1, 2, 3}), ElementsAre(2, 2, 3));
  EXPECT_THAT(outcome(Call{{0, 0, 0, 9}, {7, 7, 7, 7}}.run(context)), StartsWith("run failed"));
  EXPECT_THAT(sumOf({1, 1, 1, 1}), ElementsAre(3, 3, 4, 1));
  ingot_context_reset(context.get());
  EXPECT_THAT(sumOf({1, 1}), ElementsAre(1, 1));
}

TEST_F(CudaServices, ExhaustedMemoryLosesNoState) {
  int64_t arenaBytes = 0, stateBytes = 4;
  script = [&](Plan &plan) {
    plan.arena(kGpu, arenaBytes);
    int64_t state = plan.variable(stateBytes);
    plan.launch(kGpu, kAdd, 1, {state, plan.bias(), state});
    plan.transfer(kGpu, plan.sum(), kGpu, state);
  };
  EXPECT_THAT(sumOf({1}), ElementsAre(1));
  for (auto [bytes, purpose] : {std::pair(&arenaBytes, "for working memory"),
                                std::pair(&stateBytes, "for the model's state")}) {
    int64_t before = std::exchange(*bytes, int64_t{1} << 40);
    EXPECT_THAT(outcome(Call{{0}, {1}}.run(context)),
                AllOf(StartsWith("out of memory: out of memory on cuda:0"), HasSubstr(purpose)));
    *bytes = before;
  }
  EXPECT_THAT(sumOf({1}), ElementsAre(2));
}

TEST_F(CudaTest, MemoryGrowsByLessWhereItIsShort) {
  configure("INGOT_SIM_MEMORY", "1048576");
  script = [](Plan &plan) {
    plan.arena(kGpu, 100'000 * plan.length(), /*slot=*/1);
    plan.lookUp();
  };
  ASSERT_EQ(open(), "ok");
  EXPECT_TRUE(Call::ofLength(8).works(context));
  EXPECT_TRUE(Call::ofLength(9).works(context));
}

TEST_F(CudaServices, KernelThatCrashesSaysWhatTheSimulatorFound) {
  script = [](Plan &plan) { plan.launch(kGpu, kWide, 1, {plan.sum() + 4096}); };
  EXPECT_THAT(outcome(Call::ofLength(1).run(context)),
              AllOf(StartsWith("system error: cannot "), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"),
                    HasSubstr("until the process is started again"),
                    testing::ContainsRegex("the simulator reports: .*wide")));
  script = &Plan::lookUp;
  EXPECT_THAT(outcome(Call::ofLength(1).run(context)), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

} // namespace
} // namespace ingot::test
