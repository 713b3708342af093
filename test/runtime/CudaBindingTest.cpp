// Inputs and outputs in host and in device memory, and the caller's stream.

#include "test/runtime/CudaFixtures.h"

namespace ingot::test {
namespace {

using runtime::cuda::addressOf;
using runtime::cuda::Gpu;

class CudaBinding : public CudaTest {
protected:
  void SetUp() override {
    script = [this](Plan &plan) {
      plan.lookUp();
      seen = {plan.ids(), plan.bias(), plan.sum()};
    };
    ASSERT_EQ(open(), "ok");
  }

  /// Binds all three tensors to new device memory, and gives their addresses.
  std::array<std::byte *, 3> bindAll(size_t offset = 0) {
    std::array places = {onGpu(bytesOf(call.ids), offset), onGpu(bytesOf(call.bias), offset),
                         onGpu(bytesOf(call.bias), offset)};
    EXPECT_EQ(bindOnGpu("ids", 3, places[0]), "ok");
    EXPECT_EQ(bindOnGpu("bias", 3, places[1]), "ok");
    EXPECT_EQ(bindOnGpu("sum", 3, places[2]), "ok");
    return places;
  }

  Call call{{1, 2, 7}, {0.5, -100, 0}};
  std::array<int64_t, 3> seen{};
};

TEST_F(CudaBinding, AlignedDeviceMemoryIsUsedInPlace) {
  std::array places = bindAll(16);
  ASSERT_EQ(run(), "ok");
  EXPECT_EQ(seen, (std::bit_cast<std::array<int64_t, 3>>(places)));
  EXPECT_THAT(fromGpu(places[2], 3), ElementsAre(10.5, -80, 70));
  EXPECT_EQ(ingot_result(context.get(), "sum")->data, places[2]);
  EXPECT_TRUE(ingot_result(context.get(), "sum")->on_device);

  ASSERT_EQ(outcome(ingot_bind_device_output_at(context.get(), 0, nullptr, 0)), "ok");
  ASSERT_EQ(run(), "ok");
  EXPECT_FALSE(ingot_result(context.get(), "sum")->on_device);
  EXPECT_THAT(result<float>(context, "sum"), ElementsAre(10.5, -80, 70));
}

TEST_F(CudaBinding, MisalignedDeviceMemoryIsStaged) {
  for (size_t offset : {1, 4, 8, 9}) {
    std::array places = bindAll(offset);
    ASSERT_EQ(run(), "ok");
    EXPECT_THAT(fromGpu(places[2], 3), ElementsAre(10.5, -80, 70));
    for (int64_t address : seen)
      EXPECT_EQ(address % abi::kCudaAlignment, 0);
  }
}

TEST_F(CudaBinding, DeviceMemoryIsStagedForCodeThatWantsItOnTheHost) {
  artifact.manifest.signature.inputs[1].device = abi::kHostDevice;
  artifact.manifest.signature.outputs[0].device = abi::kHostDevice;
  script = [](Plan &plan) {
    plan.transfer(abi::kHostDevice, plan.sum(), abi::kHostDevice, plan.bias());
    plan.launch(abi::kHostDevice, kDouble, plan.length(), {plan.sum()});
  };
  ASSERT_EQ(open(), "ok");
  std::array places = bindAll();
  ASSERT_EQ(run(), "ok");
  EXPECT_THAT(fromGpu(places[2], 3), ElementsAre(1, -200, 0));
}

TEST_F(CudaBinding, LargeHostArraysAreNotPinned) {
  script = [](Plan &plan) { plan.transfer(kGpu, plan.sum(), kGpu, plan.bias()); };
  int64_t pinned = countOf("cuMemAllocHost");
  Call large = Call::ofLength(1'100'000);
  for (int round = 0; round < 4; ++round) {
    large.bias.back() = static_cast<float>(round);
    ASSERT_EQ(outcome(large.run(context)), "ok");
    EXPECT_TRUE(result<float>(context, "sum") == large.bias);
  }
  EXPECT_EQ(countOf("cuMemAllocHost"), pinned);
}

TEST_F(CudaBinding, WrongMemoryIsRefused) {
  std::byte *bias = onGpu(bytesOf(call.bias));
  EXPECT_THAT(bindOnGpu("bias", 3, bytesOf(call.bias).data()),
              StartsWith("invalid argument: cannot bind input 'bias': its memory is not on a GPU"));
  EXPECT_THAT(bindOnGpu("bias", 3, bias + 4),
              HasSubstr("it takes 12 bytes, but its allocation on cuda:0 ends after 8"));
  EXPECT_THAT(
      bindOnGpu("sum", 3, onGpu(bytesOf(call.bias), 0, /*ordinal=*/1)),
      HasSubstr("output 'sum': its memory lies on cuda:1, but the module is loaded on cuda:0"));
  EXPECT_THAT(outcome(ingot_bind_output(context.get(), "sum", bias, 12)),
              HasSubstr("lies on cuda:0; use one of the ingot_bind_device functions"));
  EXPECT_THAT(run(), HasSubstr("input 'bias' (float32[length]) is missing"));

  ASSERT_EQ(bindOnGpu("sum", 3, bindAll()[1]), "ok");
  EXPECT_THAT(run(), HasSubstr("output 'sum' overlaps input 'bias'"));
}

TEST_F(CudaBinding, EmptyDeviceTensorsNeedNoMemory) {
  for (const char *name : {"ids", "bias", "sum"})
    EXPECT_EQ(bindOnGpu(name, 0, nullptr), "ok");
  EXPECT_EQ(run(), "ok");
}

/// Four rounds, so that the last are replays.
TEST_F(CudaBinding, RunFollowsTheWorkInTheCallersStream) {
  Gpu::Current current(gpu());
  auto own = gpu().createStream();
  for (runtime::cuda::Stream stream : {own.get(), runtime::cuda::Stream()}) {
    ASSERT_EQ(open(), "ok");
    ASSERT_EQ(outcome(ingot_context_set_stream(context.get(), stream)), "ok");
    std::array places = bindAll();
    for (float round : {1, 2, 3, 4}) {
      std::byte *bias = onGpu(bytesOf(std::vector<float>(3, round)));
      ASSERT_EQ(gpu().driver.memcpyDtoDAsync(addressOf(places[1]), addressOf(bias), 12, stream), 0);
      stubs["cuStreamSynchronize"] = [&](const Words &words) {
        EXPECT_EQ(words[0], std::bit_cast<uint64_t>(stream));
        return forward("cuStreamSynchronize", words);
      };
      ASSERT_EQ(run(), "ok");
      stubs.clear();
      EXPECT_THAT(fromGpu(places[2], 3), ElementsAre(10 + round, 20 + round, 70 + round));
    }
  }
}

TEST_F(CudaBinding, StreamOfAnotherGpuOrInCaptureIsRefused) {
  Gpu::Current other(gpu(1));
  auto foreign = gpu(1).createStream();
  EXPECT_THAT(
      outcome(ingot_context_set_stream(context.get(), foreign.get())),
      AllOf(StartsWith("invalid argument: the stream is not"), HasSubstr("it uses cuda:0")));

  Gpu::Current current(gpu());
  auto stream = gpu().createStream();
  ASSERT_EQ(outcome(ingot_context_set_stream(context.get(), stream.get())), "ok");
  ASSERT_EQ(gpu().driver.streamBeginCapture(stream.get(), runtime::cuda::kCaptureThreadLocal), 0);
  EXPECT_THAT(outcome(call.run(context)),
              StartsWith("invalid argument: the stream is being captured"));
  runtime::cuda::Graph graph = nullptr;
  ASSERT_EQ(gpu().driver.streamEndCapture(stream.get(), &graph), 0);
  gpu().driver.graphDestroy(graph);
  EXPECT_TRUE(call.works(context));
}

} // namespace
} // namespace ingot::test
