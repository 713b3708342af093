// The C API: bindings, results, errors, several modules, threads and fork.

#include "test/runtime/Fixtures.h"

#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <sys/mman.h>
#include <thread>

extern "C" ingot_error *lookUpFromC(const char *path, float sum[2]);

namespace ingot::test {
namespace {

class Api : public testing::Test {
protected:
  std::string bind(const char *name, ingot_type type, std::vector<int64_t> shape,
                   size_t bytes = 64) {
    return outcome(ingot_bind_input(context.get(), name, type, shape.data(), shape.size(),
                                    zeros.data(), bytes));
  }

  void useSignature(std::vector<artifact::Extent> idsShape, artifact::Symbol symbol) {
    artifact::Artifact artifact = lookupArtifact();
    artifact.manifest.signature.inputs[0].shape = std::move(idsShape);
    artifact.manifest.signature.symbols[0] = std::move(symbol);
    context = createContext(load(pack(artifact)));
  }

  std::array<int64_t, 8> zeros{};
  ModuleHandle module = load(pack(lookupArtifact()));
  ContextHandle context = createContext(module);
};

std::ptrdiff_t countEntries(const char *folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_F(Api, WorksFromC) {
  TemporaryFolder folder;
  ASSERT_EQ(writeModule(lookupArtifact(), folder / "m.ingot"), std::nullopt);
  std::array<float, 2> sum{};
  EXPECT_EQ(outcome(lookUpFromC((folder / "m.ingot").c_str(), sum.data())), "ok");
  EXPECT_THAT(sum, ElementsAre(30.5, -30));
}

TEST_F(Api, SharedLibraryExportsTheCFunctionsAndNotTheirInnards) {
  void *library = dlopen(buildPath("lib/libingot_runtime.so").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  EXPECT_NE(dlsym(library, "ingot_run"), nullptr);
  EXPECT_EQ(dlsym(library, "_ZN5ingot7runtime7Context3runEv"), nullptr);
  dlclose(library);
}

TEST_F(Api, ProfileListsTheLaunchesOfTheLastRun) {
  size_t count = 1;
  ASSERT_TRUE(Call::ofLength(3).works(context));
  ingot_profile(context.get(), 0, &count);
  EXPECT_EQ(count, 0U);

  ingot_context_options options{sizeof options, 1, INGOT_CONTEXT_PROFILE};
  ingot_context *profiled = nullptr;
  ASSERT_EQ(outcome(ingot_context_create(module.get(), &options, &profiled)), "ok");
  context = {profiled, ingot_context_free};
  ASSERT_TRUE(Call::ofLength(3).works(context));
  size_t first = 0;
  int64_t earlier = ingot_profile(profiled, 0, &first)->end_ns;
  ASSERT_TRUE(Call::ofLength(3).works(context));
  const ingot_launch *launches = ingot_profile(profiled, 0, &count);
  ASSERT_EQ(count, first);
  for (const ingot_launch &launch : std::span(launches, count)) {
    EXPECT_EQ(launch.device, 0);
    EXPECT_GE(launch.start_ns, earlier);
    EXPECT_GE(earlier = launch.end_ns, launch.start_ns);
  }
  ingot_profile(profiled, 1, &count);
  EXPECT_EQ(count, 0U);
}

TEST_F(Api, DescribesTheModule) {
  ASSERT_EQ(ingot_module_input_count(module.get()), 2U);
  const ingot_tensor_info *ids = ingot_module_input(module.get(), 0);
  EXPECT_STREQ(ids->name, "ids");
  EXPECT_STREQ(ingot_type_name(ids->type), "int64");
  ASSERT_EQ(ids->rank, 1U);
  EXPECT_EQ(ids->shape[0], INGOT_DYNAMIC);
  EXPECT_STREQ(ids->extents[0], "length");
  EXPECT_EQ(ingot_module_symbol(module.get(), ids->symbols[0])->max, 1'000'000);
  EXPECT_STREQ(ingot_module_output(module.get(), 1)->extents[0], "count");
  EXPECT_EQ(ingot_module_output(module.get(), 2), nullptr);
  EXPECT_STREQ(ingot_module_fingerprint(module.get()), "0123abcd");
  EXPECT_STREQ(ingot_module_metadata_key(module.get(), 0), "source");
  EXPECT_STREQ(ingot_module_metadata(module.get(), "source"), "lookup.onnx");
  EXPECT_EQ(ingot_module_metadata(module.get(), "absent"), nullptr);
}

TEST_F(Api, UnboundOutputHasItsActualShape) {
  EXPECT_EQ(ingot_result(context.get(), "positive"), nullptr);
  ASSERT_EQ(outcome(Call{{1, 1, 1}, {0, -20, 0}}.run(context)), "ok");
  EXPECT_EQ(ingot_result_at(context.get(), 1)->shape[0], 2);
  EXPECT_THAT(result<int64_t>(context, "positive"), ElementsAre(0, 2));
}

TEST_F(Api, AllocatorPlacesTheOutputsThatAreNotBound) {
  std::vector<int64_t> positive;
  ingot_allocator allocate = [](void *user, size_t index, const ingot_tensor *output, int *) {
    auto &memory = *static_cast<std::vector<int64_t> *>(user);
    EXPECT_EQ(index, 1u);
    memory.resize(output->shape[0]);
    return static_cast<void *>(memory.data());
  };
  ingot_context_set_allocator(context.get(), allocate, &positive);
  ASSERT_EQ(outcome(ingot_bind_output(context.get(), "sum", zeros.data(), 64)), "ok");
  ASSERT_EQ(outcome(Call{{1, 1, 1}, {0, -20, 0}}.run(context)), "ok");
  EXPECT_THAT(positive, ElementsAre(0, 2));
  EXPECT_EQ(ingot_result(context.get(), "positive")->data, positive.data());
}

TEST_F(Api, AllocatorThatRefusesFailsTheRunUntilItIsRemoved) {
  ingot_allocator refuse = [](void *, size_t, const ingot_tensor *, int *) -> void * { return {}; };
  ingot_context_set_allocator(context.get(), refuse, nullptr);
  EXPECT_THAT(outcome(Call::ofLength(2).run(context)),
              HasSubstr("cannot allocate 8 bytes for output 'sum'"));
  ingot_context_set_allocator(context.get(), nullptr, nullptr);
  EXPECT_TRUE(Call::ofLength(2).works(context));
}

TEST_F(Api, RunsEmptySmallAndHugeSizesInOneContext) {
  for (int64_t length : {0, 1, 700'000, 5, 1'000'000, 0})
    EXPECT_TRUE(Call::ofLength(length).works(context)) << length;
}

TEST_F(Api, WritesToUnalignedMemoryAndNoFurther) {
  std::array<char, 10> memory;
  memory.fill('x');
  ASSERT_EQ(outcome(ingot_bind_output(context.get(), "sum", &memory[1], 8)), "ok");
  EXPECT_TRUE(Call::ofLength(2).works(context));
  EXPECT_EQ(ingot_result(context.get(), "sum")->data, &memory[1]);
  EXPECT_EQ(memory.front(), 'x');
  EXPECT_EQ(memory.back(), 'x');
}

TEST_F(Api, RefusesAShortOutputUntilItIsUnbound) {
  ASSERT_EQ(outcome(ingot_bind_output_at(context.get(), 0, zeros.data(), 8)), "ok");
  EXPECT_EQ(outcome(Call::ofLength(3).run(context)),
            "invalid argument: output 'sum' is bound to 8 bytes, but float32[3] takes 12");
  ASSERT_EQ(outcome(ingot_bind_output_at(context.get(), 0, nullptr, 0)), "ok");
  EXPECT_TRUE(Call::ofLength(3).works(context));
}

TEST_F(Api, RefusesAnOutputThatOverlapsAnInputOrAnOutput) {
  Call call{{1, 2}, {0, 0}};
  ASSERT_EQ(outcome(ingot_bind_output(context.get(), "sum", call.bias.data(), 8)), "ok");
  EXPECT_THAT(outcome(call.run(context)), HasSubstr("output 'sum' overlaps input 'bias'"));
  for (const char *name : {"sum", "positive"})
    ASSERT_EQ(outcome(ingot_bind_output(context.get(), name, zeros.data(), 64)), "ok");
  EXPECT_THAT(outcome(call.run(context)), HasSubstr("output 'positive' overlaps output 'sum'"));
}

TEST_F(Api, RefusesItsOwnResultAsAnInput) {
  Call call = Call::ofLength(2);
  ASSERT_TRUE(call.works(context));
  const ingot_tensor *sum = ingot_result(context.get(), "sum");
  ASSERT_EQ(outcome(ingot_bind_input_at(context.get(), 1, sum->type, sum->shape, sum->rank,
                                        sum->data, sum->bytes)),
            "ok");
  EXPECT_THAT(outcome(ingot_run(context.get())), HasSubstr("overlaps input 'bias'"));
}

TEST_F(Api, NamesWhatIsWrongWithAnInput) {
  EXPECT_EQ(bind("id", INGOT_I64, {2}),
            "invalid argument: the model has no input named 'id'; it has 'ids', 'bias'");
  EXPECT_THAT(bind("ids", INGOT_I32, {2}),
              HasSubstr("input 'ids' has type int32, but the model takes int64"));
  EXPECT_THAT(bind("ids", 99, {2}), HasSubstr("unknown type 99"));
  EXPECT_THAT(bind("ids", INGOT_I64, {2, 2}),
              HasSubstr("has shape [2, 2], but the model takes [length]: the rank is 2"));
  EXPECT_THAT(bind("ids", INGOT_I64, {-1}), HasSubstr("length is -1 and must be at least 0"));
  EXPECT_THAT(bind("ids", INGOT_I64, {2}, 15), HasSubstr("has 15 bytes, but int64[2] takes 16"));
}

TEST_F(Api, ChecksStaticExtentsAndBounds) {
  useSignature({{.size = 2}, {.symbol = 0}}, {"length", 2, 4});
  EXPECT_THAT(bind("ids", INGOT_I64, {3, 2}), HasSubstr("axis 0 is 3 and must be 2"));
  EXPECT_THAT(bind("ids", INGOT_I64, {2, 1}), HasSubstr("length is 1 and must be at least 2"));
  EXPECT_THAT(bind("ids", INGOT_I64, {2, 5}), HasSubstr("length is 5 and must be at most 4"));
  EXPECT_EQ(bind("ids", INGOT_I64, {2, 4}), "ok");
}

TEST_F(Api, RefusesASizeThatOverflows) {
  useSignature({{.symbol = 0}}, {"length"});
  EXPECT_THAT(bind("ids", INGOT_I64, {int64_t{1} << 61}), HasSubstr("size in bytes overflows"));
}

TEST_F(Api, ListsMissingInputs) {
  EXPECT_EQ(outcome(ingot_run(context.get())),
            "invalid argument: input 'ids' (int64[length]) is missing; "
            "input 'bias' (float32[length]) is missing");
}

TEST_F(Api, FailedBindingLeavesNoStaleInput) {
  Call call = Call::ofLength(2);
  ASSERT_TRUE(call.works(context));
  ASSERT_NE(bind("ids", INGOT_F32, {2}), "ok");
  EXPECT_THAT(outcome(ingot_run(context.get())), HasSubstr("'ids' (int64[length]) is missing"));
}

TEST_F(Api, SymbolMustAgreeAcrossInputs) {
  EXPECT_THAT(outcome(Call{{1, 2}, {0, 0, 0}}.run(context)),
              HasSubstr("length is 2 on axis 0 of input 'ids', but 3 on axis 0 of input 'bias'"));
}

TEST_F(Api, ReportsFaultsAndChecksAndRunsAgain) {
  context = createContext(module, 3);
  Call call = Call::ofLength(1000);
  ASSERT_TRUE(call.works(context));
  call.ids[900] = -77;
  EXPECT_EQ(outcome(call.run(context)), "run failed: index -77 is outside the table");
  EXPECT_EQ(ingot_result(context.get(), "sum"), nullptr);
  EXPECT_EQ(outcome(Call::ofLength(13).run(context)), "run failed: a length of 13 is unlucky");
  EXPECT_TRUE(Call::ofLength(1000).works(context));
}

TEST_F(Api, RefusesCodeThatDisagreesWithItsManifest) {
  artifact::Artifact artifact = lookupArtifact();
  artifact.manifest.messages.clear();
  artifact.manifest.signature.outputs.push_back({"extra"});
  context = createContext(load(pack(artifact)));
  EXPECT_THAT(outcome(Call::ofLength(13).run(context)), HasSubstr("refers to message 1 of 0"));
  EXPECT_THAT(outcome(Call::ofLength(2).run(context)), HasSubstr("not produce output 'extra'"));
}

TEST_F(Api, NullPointersAreErrors) {
  int64_t length = 2;
  ingot_module *loaded = module.get();
  EXPECT_THAT(outcome(ingot_module_load_file(nullptr, nullptr, &loaded)), HasSubstr("is null"));
  EXPECT_EQ(loaded, nullptr);
  for (ingot_error *error :
       {ingot_run(nullptr), ingot_context_create(module.get(), nullptr, nullptr),
        ingot_bind_output(context.get(), nullptr, zeros.data(), 8),
        ingot_bind_output(context.get(), "sum", nullptr, 8),
        ingot_bind_input_at(context.get(), 0, INGOT_I64, nullptr, 1, zeros.data(), 16),
        ingot_bind_input_at(context.get(), 0, INGOT_I64, &length, 1, nullptr, 16)})
    EXPECT_THAT(outcome(error), HasSubstr("is null"));
}

TEST_F(Api, AcceptsNewerOptionsOnlyAtTheirDefaults) {
  struct {
    ingot_context_options known;
    size_t future;
  } options = {{sizeof options, 3}, 0};
  ingot_context *created = nullptr;
  ASSERT_EQ(outcome(ingot_context_create(module.get(), &options.known, &created)), "ok");
  EXPECT_EQ(ingot_context_threads(created), 3U);
  ingot_context_free(created);

  options.future = 1;
  EXPECT_THAT(outcome(ingot_context_create(module.get(), &options.known, &created)),
              HasSubstr("needs a newer Ingot runtime"));
  options.known.size = 0;
  EXPECT_THAT(outcome(ingot_context_create(module.get(), &options.known, &created)),
              HasSubstr("the options' size is 0"));
}

TEST_F(Api, ContextOutlivesItsModule) {
  module.reset();
  EXPECT_TRUE(Call::ofLength(20).works(context));
}

TEST_F(Api, RepeatedRunAllocatesNothing) {
  context = createContext(module, 3);
  Call large = Call::ofLength(400'000), small = Call::ofLength(50);
  int64_t before = allocationCount();
  ASSERT_EQ(large.run(context), nullptr);
  ASSERT_GT(allocationCount(), before);

  before = allocationCount();
  for (const Call *call : {&large, &small, &large})
    ASSERT_EQ(call->run(context), nullptr);
  EXPECT_EQ(allocationCount(), before);
}

TEST_F(Api, EachModuleRunsItsOwnCodeAndLeaksNoDescriptor) {
  std::ptrdiff_t descriptors = countEntries("/proc/self/fd");
  for (int round = 0; round < 3; ++round) {
    ContextHandle first = createContext(load(pack(lookupArtifact("Lookup"))));
    ContextHandle second = createContext(load(pack(lookupArtifact("Doubled"))));
    EXPECT_TRUE(Call::ofLength(9).works(first, 1));
    first.reset();
    first = createContext(load(pack(lookupArtifact("Doubled"))));
    EXPECT_TRUE(Call::ofLength(9).works(first, 2));
    EXPECT_TRUE(Call::ofLength(9).works(second, 2));
  }
  EXPECT_EQ(countEntries("/proc/self/fd"), descriptors);
}

TEST_F(Api, CodeThatCannotBeUnloadedDoesNotShadowTheNext) {
  std::ptrdiff_t descriptors = countEntries("/proc/self/fd");
  EXPECT_TRUE(Call::ofLength(9).works(createContext(load(pack(lookupArtifact("Resident")))), 3));
  EXPECT_EQ(countEntries("/proc/self/fd"), descriptors + 1);
  EXPECT_TRUE(Call::ofLength(9).works(createContext(load(pack(lookupArtifact("Doubled")))), 2));
}

TEST_F(Api, LibraryWhoseDescriptorOthersClosedDoesNotShadowAModule) {
  std::span<const std::byte> image = lookupArtifact("Doubled").hostCode;
  int file = memfd_create("other", 0);
  ASSERT_EQ(write(file, image.data(), image.size()), std::ssize(image));
  std::string path = std::filesystem::canonical("/proc/self") / "fd" / std::to_string(file);
  void *other = dlopen(path.c_str(), RTLD_NOW);
  ASSERT_NE(other, nullptr);
  close(file);
  EXPECT_TRUE(Call::ofLength(9).works(createContext(load(pack(lookupArtifact()))), 1));
  dlclose(other);
}

TEST_F(Api, ThreadsShareAModule) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int index = 0; index < 4; ++index)
    threads.emplace_back([&, index] {
      ContextHandle own = createContext(module, 2);
      Call call = Call::ofLength(500 + index);
      for (int round = 0; round < 50; ++round)
        EXPECT_TRUE(call.works(own));
    });
}

TEST_F(Api, ForkedChildRebuildsThePool) {
#if __has_feature(thread_sanitizer)
  GTEST_SKIP() << "ThreadSanitizer cannot start threads in the child of a threaded process";
#endif
  context = createContext(module, 3);
  Call call = Call::ofLength(1000);
  ASSERT_TRUE(call.works(context));
  EXPECT_EQ(inChild([&] {
              bool rebuilt = call.works(context) && countEntries("/proc/self/task") == 3;
              context.reset();
              return rebuilt;
            }),
            0);
  EXPECT_TRUE(call.works(context));
}

TEST_F(Api, ForkedChildFreesAContextThatItNeverRan) {
  context = createContext(module, 3);
  EXPECT_EQ(inChild([&] {
              context.reset();
              module.reset();
              return Call::ofLength(9).works(createContext(load(pack(lookupArtifact("Doubled")))),
                                             2);
            }),
            0);
}

} // namespace
} // namespace ingot::test
