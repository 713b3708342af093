// Replicas on simulated GPUs, and the arithmetic that combines their results.

#include "runtime/DeviceList.h"
#include "runtime/Gathering.h"
#include "test/runtime/CudaFixtures.h"

#include <cmath>
#include <condition_variable>
#include <set>

namespace ingot::test {
namespace {

using artifact::DeviceKind;
using artifact::Relation;

class Replicas : public CudaTest {
protected:
  Replicas() {
    artifact::BatchRole split{Relation::Split};
    artifact.manifest.batching = {.inputs = {split, split}, .outputs = {split}};
  }
};

TEST_F(Replicas, SplitAnyBatch) {
  ASSERT_EQ(open("cuda:0,cuda:1,cuda:1"), "ok");
  EXPECT_EQ(ingot_module_replica_count(module.get()), 3U);
  EXPECT_EQ(ingot_module_device_count(module.get()), 4U);
  for (int64_t length : {7, 3, 1, 2})
    EXPECT_TRUE(Call::ofLength(length).works(context)) << length;
  EXPECT_EQ(ingot_replica_result(context.get(), 1, 0)->shape[0], 1);
  EXPECT_EQ(ingot_replica_result(context.get(), 2, 0), nullptr);
}

TEST_F(Replicas, RunAtTheSameTimeWithWeightsOfTheirOwn) {
  std::mutex lock;
  std::condition_variable arrival;
  std::set<int64_t> weights;
  int met = 0;
  // One replica after the other, the first would wait in vain.
  script = [&](Plan &plan) {
    std::unique_lock guard(lock);
    weights.insert(plan.weights(kGpu));
    arrival.notify_all();
    met += arrival.wait_for(guard, std::chrono::seconds(60), [&] { return weights.size() == 2; });
    plan.lookUp();
  };
  ASSERT_EQ(open("cuda:0,cuda:1"), "ok");
  EXPECT_TRUE(Call::ofLength(5).works(context));
  EXPECT_EQ(met, 2);
}

TEST_F(Replicas, RepeatedRunAllocatesNothing) {
  ASSERT_EQ(open("cuda:0,cuda:1"), "ok");
  Call call = Call::ofLength(5);
  for (int round = 0; round < 4; ++round)
    ASSERT_TRUE(call.works(context));
  int64_t before = allocationCount() - driverAllocations, replays = countOf("cuGraphLaunch");
  ingot_error *error = call.run(context);
  EXPECT_EQ(allocationCount() - driverAllocations, before);
  EXPECT_EQ(outcome(error), "ok");
  EXPECT_EQ(countOf("cuGraphLaunch"), replays + 2);
}

TEST_F(Replicas, FailureNamesTheReplicaAndLeavesNoResult) {
  ASSERT_EQ(open("cuda:0,cuda:1"), "ok");
  Call call = Call::ofLength(5);
  call.ids[4] = 99;
  EXPECT_THAT(outcome(call.run(context)),
              AllOf(HasSubstr("replica 1 (cuda:1, samples 3..4): "), HasSubstr("99")));
  EXPECT_EQ(ingot_result_at(context.get(), 0), nullptr);
  EXPECT_EQ(ingot_replica_result(context.get(), 0, 0), nullptr);
  EXPECT_TRUE(Call::ofLength(5).works(context));
}

TEST_F(Replicas, TakeMemoryOnEitherGpu) {
  ASSERT_EQ(open("cuda:0,cuda:1"), "ok");
  std::array<int64_t, 3> ids = {1, 2, 3};
  std::array<float, 3> bias = {4, 5, 6};
  for (int ordinal : {0, 1, 0, 1}) {
    std::byte *sum = onGpu(bytesOf(bias), 0, ordinal);
    ASSERT_EQ(bindOnGpu("ids", 3, onGpu(bytesOf(ids), 0, ordinal)), "ok");
    ASSERT_EQ(bindOnGpu("bias", 3, onGpu(bytesOf(bias), 0, 1 - ordinal)), "ok");
    ASSERT_EQ(bindOnGpu("sum", 3, sum), "ok");
    ASSERT_EQ(run(), "ok");
    EXPECT_THAT(fromGpu(sum, 3, ordinal), ElementsAre(14, 25, 36));
  }
}

TEST_F(Replicas, FollowTheWorkInTheCallersStream) {
  ASSERT_EQ(open("cuda:0,cuda:1"), "ok");
  std::array<int64_t, 2> ids = {1, 2};
  std::array<float, 2> stale = {}, bias = {4, 5};
  std::byte *input = onGpu(bytesOf(stale));
  ASSERT_EQ(bindOnGpu("ids", 2, onGpu(bytesOf(ids))), "ok");
  ASSERT_EQ(bindOnGpu("bias", 2, input), "ok");
  runtime::cuda::Gpu::Current current(gpu());
  auto stream = gpu().createStream();
  ASSERT_EQ(outcome(ingot_context_set_stream(context.get(), stream.get())), "ok");
  // The first run has work of its own in the stream, which would hide a missing wait.
  ASSERT_EQ(run(), "ok");
  gpu().check(gpu().driver.memcpyHtoDAsync(runtime::cuda::addressOf(input), bias.data(),
                                           sizeof bias, stream.get()));
  ASSERT_EQ(run(), "ok");
  EXPECT_THAT(result<float>(context, "sum"), ElementsAre(14, 25));
}

TEST(Batching, ImpossibleRolesAreDefects) {
  artifact::Manifest manifest = gpuArtifact().manifest;
  artifact::BatchRole split{Relation::Split};
  for (const artifact::BatchRole &role :
       {artifact::BatchRole{Relation::Split, 1}, artifact::BatchRole{Relation::Split, 0, {-1, 5}},
        artifact::BatchRole{.relation = Relation::Split, .offsets = {1}},
        artifact::BatchRole{.relation = Relation::Mean, .weight = 0}}) {
    manifest.batching = {.inputs = {split, split}, .outputs = {role}};
    EXPECT_EQ(findDefect(manifest), "output 'sum' has an impossible role in a batch");
  }
}

TEST(DeviceList, BindsEachKindByItself) {
  std::array<artifact::Device, 3> devices = {
      {{DeviceKind::Cuda}, {DeviceKind::Cuda}, {DeviceKind::Npu}}};
  auto ordinals = [&](const char *list) { return runtime::chooseDevices(list, devices).ordinals; };
  EXPECT_THAT(ordinals(""), ElementsAre(0, 1, 0));
  EXPECT_THAT(ordinals("npu:1,cuda:3,cuda:2"), ElementsAre(3, 2, 1));
  EXPECT_THAT(ordinals("cuda:0,cuda:1,cuda:2,cuda:3"), ElementsAre(0, 1, 0, 2, 3, 0));
  EXPECT_THAT(ordinals("cuda:0,cuda:1,npu:0,cuda:2,cuda:3,npu:1"), ElementsAre(0, 1, 0, 2, 3, 1));
  auto refusal = [&](const char *list, const char *message) {
    EXPECT_THAT([&] { ordinals(list); },
                testing::ThrowsMessage<std::exception>(HasSubstr(message)));
  };
  refusal("cuda:0,cuda:1,cuda:2", "uses 2 GPUs, but 'cuda:0,cuda:1,cuda:2' names 3");
  refusal("cuda:0,cuda:1,cuda:2,cuda:3,npu:0,npu:1,npu:2", "GPUs for 2 replicas, but NPUs for 3");
}

template <typename Element>
Element combined(Relation relation, ingot_type type, Element a, Element b) {
  ingot_tensor first{type, 0, nullptr, &a, sizeof a}, second{type, 0, nullptr, &b, sizeof b};
  std::array<runtime::Piece, 2> pieces = {{{&first, 0, 3}, {&second, 3, 1}}};
  Element whole{};
  runtime::gather({relation}, 1, pieces, reinterpret_cast<std::byte *>(&whole));
  return whole;
}

TEST(Gathering, CombinesEveryType) {
  EXPECT_EQ(combined<double>(Relation::Mean, INGOT_F64, 1, 5), 2);
  EXPECT_TRUE(std::isnan(combined<float>(Relation::Max, INGOT_F32, 1, NAN)));
  EXPECT_TRUE(std::isnan(combined<float>(Relation::Min, INGOT_F32, NAN, 1)));
  EXPECT_EQ(combined<int8_t>(Relation::Max, INGOT_I8, -1, 1), 1);
  EXPECT_EQ(combined<uint8_t>(Relation::Max, INGOT_U8, 255, 1), 255);
  EXPECT_EQ(combined<int64_t>(Relation::Min, INGOT_I64, 1, INT64_MIN), INT64_MIN);
  EXPECT_EQ(combined<int8_t>(Relation::Sum, INGOT_I8, 127, 1), -128);
  // -1 + -2, a tie, the least subnormals, and an overflow.
  EXPECT_EQ(combined<uint16_t>(Relation::Sum, INGOT_F16, 0xbc00, 0xc000), 0xc200);
  EXPECT_EQ(combined<uint16_t>(Relation::Sum, INGOT_F16, 0x6801, 0x3c00), 0x6802);
  EXPECT_EQ(combined<uint16_t>(Relation::Sum, INGOT_F16, 1, 2), 3);
  EXPECT_EQ(combined<uint16_t>(Relation::Sum, INGOT_F16, 0x7bff, 0x7bff), 0x7c00);
  EXPECT_EQ(combined<uint16_t>(Relation::Sum, INGOT_BF16, 0x3f80, 0x4000), 0x4040);
}

} // namespace
} // namespace ingot::test
