// The C++ header over the C API.

#include "ingot/runtime.hpp"
#include "test/runtime/Fixtures.h"

namespace ingot::test {
namespace {

static_assert(typeOf<bool>() == INGOT_BOOL && typeOf<int8_t>() == INGOT_I8 &&
              typeOf<int64_t>() == INGOT_I64 && typeOf<uint16_t>() == INGOT_U16 &&
              typeOf<uint32_t>() == INGOT_U32 && typeOf<double>() == INGOT_F64);

template <typename Range>
constexpr bool kCanBind =
    requires(Context &context) { context.bindInput("x", std::declval<Range>(), {1}); };
static_assert(kCanBind<std::vector<float> &> && !kCanBind<std::vector<float>>);

auto refuses(ingot_code code, const char *text) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::code, code),
                                               testing::Property(&Error::what, HasSubstr(text))));
}

Module lookup() {
  artifact::Artifact artifact = lookupArtifact();
  artifact.manifest.metadata.push_back({"model.labels", "a\nb"});
  std::vector<std::byte> bytes = pack(artifact);
  return Module::fromMemory(bytes.data(), bytes.size());
}

TEST(CppApi, AContextOutlivesItsModuleAndMoves) {
  Context first(lookup(), 1);
  Context context = std::move(first);
  std::vector<int64_t> ids{3, 1};
  std::array<float, 2> bias{0.5, -40}, sum{};
  context.bindInput("ids", ids, {2});
  context.bindInput("bias", bias, {2});
  context.run();
  EXPECT_THAT(context.result<float>("sum").shape(), ElementsAre(2));
  EXPECT_EQ(context.result<float>("sum")[0], 30.5);
  context.bindOutput("sum", sum);
  context.run();
  EXPECT_THAT(sum, ElementsAre(30.5, -30));
}

TEST(CppApi, DescribesTheModel) {
  Module module = lookup();
  EXPECT_STREQ(module.inputs().at(1).name, "bias");
  EXPECT_STREQ(module.outputs().at(0).name, "sum");
  EXPECT_EQ(module.metadata("model.labels"), "a\nb");
  EXPECT_EQ(module.metadata("labels"), std::nullopt);
}

TEST(CppApi, ThrowsWithTheCodeAndTheMessage) {
  EXPECT_THAT([] { Module missing("/none.ingot"); }, refuses(INGOT_SYSTEM_ERROR, "/none.ingot"));
  Context context(lookup(), 1);
  std::vector<int64_t> ids{3};
  std::vector<float> bias{0};
  EXPECT_THAT([&] { context.bindInput("ids", bias, {1}); },
              refuses(INGOT_INVALID_ARGUMENT, "has type float32"));
  EXPECT_THAT([&] { context.result<float>("sum"); }, refuses(INGOT_INVALID_ARGUMENT, "no run"));
  context.bindInput("ids", ids, {1});
  context.bindInput("bias", bias, {1});
  context.run();
  EXPECT_THAT([&] { context.result<double>("sum"); },
              refuses(INGOT_INVALID_ARGUMENT, "has type float32, not float64"));
}

} // namespace
} // namespace ingot::test
