// Writing and reading artifacts: the layout, damage of every kind, and modules for other machines.

#include "absl/strings/escaping.h"
#include "runtime/Checksum.h"
#include "runtime/CpuFeatures.h"
#include "runtime/Error.h"
#include "runtime/Reader.h"
#include "test/runtime/CudaFixtures.h"

#include <cstring>

namespace ingot::test {
namespace {

using artifact::Artifact;
using runtime::readArtifact;
using runtime::Verify;

format::Preamble preambleOf(std::span<const std::byte> bytes) {
  format::Preamble preamble;
  std::memcpy(&preamble, bytes.data(), sizeof preamble);
  return preamble;
}

/// Makes the checksum agree with a changed header, so that the checks behind it are reached.
void reseal(std::span<std::byte> bytes) {
  format::Preamble preamble = preambleOf(bytes);
  preamble.headerChecksum =
      format::headerChecksum(preamble, bytes.subspan(sizeof preamble, preamble.headerSize));
  std::memcpy(bytes.data(), &preamble, sizeof preamble);
}

std::string refusalOf(const Artifact &artifact) {
  std::vector<std::byte> bytes;
  return writeModuleToMemory(artifact, bytes).value_or("written");
}

std::string fileOutcome(const std::string &path) {
  ingot_module *module = nullptr;
  ingot_error *error = ingot_module_load_file(path.c_str(), nullptr, &module);
  ingot_module_free(module);
  return outcome(error);
}

TEST(Artifact, ReadsBackWhatWasWritten) {
  Artifact artifact = lookupArtifact();
  artifact.manifest.devices.push_back({artifact::DeviceKind::Cuda, "sm_90", "H100", {"tma"}, 0.25});
  artifact.payloads.emplace_back();
  std::vector<std::byte> bytes = pack(artifact);
  runtime::Contents contents = readArtifact(bytes, Verify::Everything);
  EXPECT_EQ(contents.manifest, artifact.manifest);
  EXPECT_TRUE(std::ranges::equal(contents.hostCode, artifact.hostCode));
}

TEST(Artifact, ReadsBackEachDevicesCodeAndWeights) {
  Artifact artifact = gpuArtifact();
  artifact.payloads[0].units.push_back({bytesOf(kPtx).first(5), bytesOf(kTable)});
  std::vector<std::byte> bytes = pack(artifact);
  runtime::Contents contents = readArtifact(bytes, Verify::Everything);
  EXPECT_EQ(contents.manifest, artifact.manifest);
  const runtime::Payload &payload = contents.payloads.at(0);
  ASSERT_EQ(payload.units.size(), 2U);
  EXPECT_TRUE(payload.units[0].cubin.empty());

  for (auto [found, written] : {std::pair(payload.units[0].ptx, bytesOf(kPtx)),
                                std::pair(payload.units[1].ptx, bytesOf(kPtx).first(5)),
                                std::pair(payload.units[1].cubin, bytesOf(kTable)),
                                std::pair(payload.weights, bytesOf(kTable))}) {
    EXPECT_TRUE(std::ranges::equal(found, written));
    std::vector<std::byte> damaged = bytes;
    damaged[found.data() - bytes.data()] ^= std::byte{1};
    EXPECT_THAT(loadOutcome(damaged, INGOT_LOAD_VERIFY_WEIGHTS), HasSubstr("checksum"));
  }
}

TEST(Artifact, DevicesMustAgreeWithTheirPayloads) {
  auto refusalAfter = [](auto change) {
    Artifact artifact = gpuArtifact();
    change(artifact, artifact.manifest.devices[kGpu].kernels[0]);
    return refusalOf(artifact);
  };
  EXPECT_THAT(refusalAfter([](auto &a, auto &) { a.payloads.clear(); }),
              HasSubstr("0 payloads for 1"));
  EXPECT_THAT(refusalAfter([](auto &a, auto &) { a.payloads[0].units[0].ptx = {}; }),
              HasSubstr("has no PTX"));
  EXPECT_THAT(refusalAfter([](auto &a, auto &) { a.manifest.signature.inputs[0].device = 2; }),
              HasSubstr("input 'ids' lies on device 2 of 2"));
  EXPECT_THAT(refusalAfter([](auto &, auto &k) { k.unit = 1; }),
              HasSubstr("'gather' lies in unit 1 of 1"));
  EXPECT_THAT(refusalAfter([](auto &, auto &k) { k.threads = 0; }),
              HasSubstr("'gather' has no threads"));
}

TEST(Artifact, ModuleFromBeforeDevicesHadCodeIsRead) {
  std::string file = absl::HexStringToBytes(
      "89494e474f540d0a0100000058020000c4020000000000006401c11a4184898c1400000010001c0004000800"
      "0c00100014001800100000006c010000f800000078000000400000003400000004000000010000000c000000"
      "08000c00040008000800000010000000040000000100000076000000010000006b0000000100000066000000"
      "010000000c000000000006000800040006000000040000000200000010000000040000000100000062000000"
      "010000006100000002000000500000001400000000000e002a00070008000c0014001c000e00000000000002"
      "00000000c00200000000000004000000000000001e5d7dd53f94b7e40000000000000e002800070008000c00"
      "14001c000e0000000000000000000000800200000000000004000000000000008eb82d1b9a9d930400000000"
      "010000001400000000000e002000070008000c00100014000e00000000000000380000002800000010000000"
      "000000000000f03f0000000001000000040000000400000061767832000000000700000067656e6572696300"
      "060000007838365f3634000000000a001000040008000c000a000000840000003c0000000400000001000000"
      "1000000000000a0018000400080010000a000000140000000100000000000000080000000000000001000000"
      "6e0000000100000004000000baffffff000000042c00000004000000010000000c0000000800140008000400"
      "08000000ffffffff0200000000000000000000000100000079000000010000001000000000000a0010000800"
      "07000c000a0000000000000b2800000004000000010000000c00000008001000080004000800000000000000"
      "ffffffffffffffff01000000780000000000000000000000636f646500000000000000000000000000000000"
      "0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
      "64617461");
  runtime::Contents contents = readArtifact(bytesOf(file), Verify::Everything);
  artifact::Manifest expected{
      .signature = {.inputs = {{"x", artifact::ElementType::F32, {{.symbol = 0}}}},
                    .outputs = {{"y", artifact::ElementType::I64, {{.size = 2}}}},
                    .symbols = {{"n", 1, 8}}},
      .devices = {{.architecture = "x86_64", .model = "generic", .features = {"avx2"}}},
      .messages = {{{"a", "b"}}},
      .fingerprint = "f",
      .metadata = {{"k", "v"}}};
  EXPECT_EQ(contents.manifest, expected);
  EXPECT_TRUE(std::ranges::equal(contents.hostCode, bytesOf(std::string_view("code"))));
  EXPECT_TRUE(std::ranges::equal(contents.weights, bytesOf(std::string_view("data"))));
  EXPECT_TRUE(contents.payloads.empty());
}

TEST(Artifact, PiecesInAnyOrderGiveTheSameBytesInMemoryAndOnDisk) {
  Artifact whole = lookupArtifact(), split = whole;
  // The table's first weight is zero, as a gap is.
  split.weights = {{16, bytesOf(kTable).subspan(16)}, {4, bytesOf(kTable).subspan(4, 12)}, {8, {}}};
  TemporaryFolder folder;
  ASSERT_EQ(writeModule(split, folder / "m"), std::nullopt);
  std::string file = readFile(folder / "m");
  EXPECT_TRUE(std::ranges::equal(bytesOf(file), pack(whole)));
}

TEST(Artifact, LargeWeightsStartOnAHugePageInModulesAndExecutables) {
  Artifact artifact = lookupArtifact();
  artifact.weightsSize = 16 * format::kHugePageSize + 1;
  TemporaryFolder folder;
  ASSERT_EQ(writeModule(artifact, folder / "module"), std::nullopt);
  ASSERT_EQ(writeExecutable(artifact, runnerPath(), folder / "exe"), std::nullopt);
  for (const char *name : {"module", "exe"}) {
    runtime::Mapping file = runtime::Mapping::ofFile((folder / name).c_str());
    runtime::Bytes weights = readArtifact(file.bytes(), Verify::Everything).weights;
    EXPECT_EQ(weights.size(), artifact.weightsSize);
    EXPECT_EQ((weights.data() - file.data()) % format::kHugePageSize, 0U);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(weights.data()) % format::kHugePageSize, 0U);
    EXPECT_EQ(fileOutcome(folder / name), "ok");
  }
}

TEST(Artifact, ModelMayHaveNoWeights) {
  Artifact artifact = lookupArtifact();
  artifact.weights.clear();
  EXPECT_EQ(loadOutcome(pack(artifact), INGOT_LOAD_VERIFY_WEIGHTS), "ok");
}

TEST(Artifact, WriterRefusesWhatTheReaderWould) {
  auto refusalAfter = [](auto change) {
    Artifact artifact = lookupArtifact();
    change(artifact, artifact.manifest.signature);
    return refusalOf(artifact);
  };
  EXPECT_THAT(refusalAfter([](auto &a, auto &) { a.weights.push_back({31, bytesOf(kTable)}); }),
              HasSubstr("offset 31 overlaps"));
  EXPECT_THAT(refusalAfter([](auto &a, auto &) { a.manifest.devices.clear(); }),
              HasSubstr("the first device is not the host CPU"));
  EXPECT_THAT(refusalAfter([](auto &, auto &s) { s.inputs[1].name = "ids"; }),
              HasSubstr("two inputs are named 'ids'"));
  EXPECT_THAT(refusalAfter([](auto &, auto &s) { s.outputs[0].shape[0].symbol = 1; }),
              HasSubstr("refers to symbol 1 of 1"));
  EXPECT_THAT(refusalAfter([](auto &, auto &s) { s.inputs[0].shape[0].symbol = -1; }),
              HasSubstr("not a symbol"));
  EXPECT_THAT(refusalAfter([](auto &, auto &s) { s.symbols.push_back({"free"}); }),
              HasSubstr("no input gives the value of symbol 'free'"));
}

TEST(Artifact, MemoryIsCopiedUnlessBorrowedAndAligned) {
  std::vector<std::byte> bytes = pack(lookupArtifact());
  runtime::Buffer buffer;
  auto seesLaterChanges = [&](size_t misalignment, uint64_t flags) {
    std::span placed(buffer.reserve(bytes.size() + 1) + misalignment, bytes.size());
    std::ranges::copy(bytes, placed.begin());
    ContextHandle context = createContext(load(placed, flags));
    EXPECT_TRUE(Call::ofLength(9).works(context));
    std::ranges::fill(placed, std::byte{0});
    return !Call::ofLength(9).works(context);
  };
  EXPECT_FALSE(seesLaterChanges(0, 0));
  EXPECT_FALSE(seesLaterChanges(1, INGOT_LOAD_BORROW_MEMORY));
  EXPECT_TRUE(seesLaterChanges(0, INGOT_LOAD_BORROW_MEMORY));
}

TEST(Artifact, EveryTruncationIsReportedAsOne) {
  std::vector<std::byte> bytes = pack(lookupArtifact());
  for (size_t size = 1; size < bytes.size(); size += size < 1024 ? 1 : 61)
    ASSERT_THAT(loadOutcome(std::vector(bytes.begin(), bytes.begin() + size)),
                StartsWith("invalid module: the module is truncated"))
        << size;
  bytes.pop_back();
  EXPECT_THAT(loadOutcome(bytes), HasSubstr("truncated"));
}

TEST(Artifact, EveryDamagedHeaderByteIsFound) {
  std::vector<std::byte> bytes = pack(lookupArtifact());
  size_t end = sizeof(format::Preamble) + preambleOf(bytes).headerSize;
  for (size_t index = 0; index < end; ++index) {
    bytes[index] ^= std::byte{1};
    ASSERT_NE(loadOutcome(bytes), "ok") << index;
    bytes[index] ^= std::byte{1};
  }
}

TEST(Artifact, HeaderWithAValidChecksumIsStillVerified) {
  const std::vector<std::byte> original = pack(gpuArtifact());
  std::vector<std::string> refusals;
  for (size_t index = 0; index < preambleOf(original).headerSize; ++index)
    for (std::byte flip : {std::byte{0x01}, std::byte{0x40}, std::byte{0xff}}) {
      std::vector<std::byte> bytes = original;
      bytes[sizeof(format::Preamble) + index] ^= flip;
      reseal(bytes);
      try {
        EXPECT_EQ(findDefect(readArtifact(bytes, Verify::Everything).manifest), std::nullopt);
      } catch (const runtime::Error &error) {
        refusals.emplace_back(error.what());
      }
    }
  for (const char *reason :
       {"not a valid flatbuffer", "refers to symbol", "lies outside it", "belongs to device",
        "has element type", "segment of kind", "belongs to unit", "lies in unit", "lies on device"})
    EXPECT_THAT(refusals, testing::Contains(HasSubstr(reason)));
}

TEST(Artifact, CodeIsAlwaysCheckedAndWeightsOnRequest) {
  std::vector<std::byte> bytes = pack(lookupArtifact());
  bytes.back() ^= std::byte{1};
  EXPECT_EQ(loadOutcome(bytes), "ok");
  EXPECT_THAT(loadOutcome(bytes, INGOT_LOAD_VERIFY_WEIGHTS), HasSubstr("weights do not match"));
  bytes[bytes.size() / 2] ^= std::byte{1};
  EXPECT_THAT(loadOutcome(bytes), HasSubstr("code does not match"));
}

TEST(Artifact, NewerVersionsAreRefusedWithTheReason) {
  std::vector<std::byte> bytes = pack(lookupArtifact());
  bytes[offsetof(format::Preamble, version)] = std::byte{7};
  EXPECT_THAT(loadOutcome(bytes), StartsWith("unsupported: the module needs a newer Ingot runtime: "
                                             "it has format version 7"));
  EXPECT_THAT(loadOutcome(pack(lookupArtifact("Future"))), HasSubstr("has ABI version 2"));
}

TEST(Artifact, ForeignFilesAreRefused) {
  TemporaryFolder folder;
  EXPECT_THAT(fileOutcome(folder / "absent"), HasSubstr("absent': No such file or directory"));
  EXPECT_THAT(fileOutcome(folder.path), HasSubstr("it is a folder"));
  EXPECT_THAT(fileOutcome(folder.write("empty", "")), HasSubstr("it is empty"));
  EXPECT_THAT(fileOutcome(runnerPath()), HasSubstr("not an Ingot module"));
  EXPECT_THAT(fileOutcome(folder.write("exe", std::string(40, 'x') + "INGOTEXE")),
              HasSubstr("trailer does not point at it"));

  Artifact artifact = lookupArtifact();
  artifact.hostCode = bytesOf(kTable);
  EXPECT_THAT(loadOutcome(pack(artifact)), HasSubstr("cannot load the module's code"));
}

TEST(Artifact, ModuleForAnotherMachineIsRefused) {
  auto outcomeAfter = [](auto change) {
    Artifact artifact = lookupArtifact();
    change(artifact.manifest.devices);
    artifact.payloads.resize(artifact.manifest.devices.size() - 1);
    return loadOutcome(pack(artifact));
  };
  EXPECT_THAT(outcomeAfter([](auto &devices) { devices[0].architecture = "riscv64"; }),
              StartsWith("unsupported: the module was compiled for riscv64"));
  EXPECT_THAT(outcomeAfter([](auto &devices) { devices[0].features = {"avx9000"}; }),
              HasSubstr("cannot test the CPU for avx9000"));
  EXPECT_THAT(outcomeAfter([](auto &devices) {
                devices.push_back({artifact::DeviceKind::Npu, "u65"});
                devices.push_back({artifact::DeviceKind::Cuda, "sm_90"});
              }),
              HasSubstr("needs a device of kind cuda (sm_90) as its device 2"));
}

TEST(CpuFeatures, RefusalNamesEveryMissingFeature) {
  runtime::Cpu cpu{"x86_64", {{"avx2", true}, {"avx512f", false}, {"avx512bw", false}}};
  artifact::Device device{.architecture = "x86_64", .model = "znver4", .features = {"avx2"}};
  EXPECT_NO_THROW(checkCompatible(device, cpu));
  device.features = {"avx2", "avx512f", "avx512bw"};
  EXPECT_THAT([&] { checkCompatible(device, cpu); },
              testing::ThrowsMessage<runtime::Error>(
                  HasSubstr("for znver4 and needs avx512f, avx512bw, which this CPU lacks")));
}

#ifdef __x86_64__
TEST(CpuFeatures, DetectionAgreesWithTheCompilersOwn) {
  std::map<std::string_view, bool> detected;
  for (auto [name, usable] : runtime::detectCpu().features)
    detected[name] = usable;
#define EXPECT_AGREES(name)                                                                        \
  EXPECT_EQ(detected.at(name), __builtin_cpu_supports(name) != 0) << (name)
  EXPECT_AGREES("sse3");
  EXPECT_AGREES("ssse3");
  EXPECT_AGREES("sse4.1");
  EXPECT_AGREES("sse4.2");
  EXPECT_AGREES("popcnt");
  EXPECT_AGREES("avx");
  EXPECT_AGREES("avx2");
  EXPECT_AGREES("fma");
  EXPECT_AGREES("bmi");
  EXPECT_AGREES("bmi2");
  EXPECT_AGREES("avx512f");
  EXPECT_AGREES("avx512cd");
  EXPECT_AGREES("avx512vl");
  EXPECT_AGREES("avx512bw");
  EXPECT_AGREES("avx512dq");
  // The built-in does not know these everywhere, but every CPU with AVX2 has them.
  for (const char *name : {"f16c", "lzcnt", "movbe"})
    EXPECT_TRUE(detected.at(name) || !detected.at("avx2")) << name;
}
#endif

} // namespace
} // namespace ingot::test
