// ingot-run and standalone executables, run as a user would run them.

#include "tools/ingot-run/Commands.h"
#include "test/runtime/CudaFixtures.h"
#include "tools/ingot-run/Inputs.h"
#include "tools/ingot-run/Json.h"
#include "tools/ingot-run/Npy.h"
#include "tools/ingot-run/Summary.h"

#include <csignal>
#include <filesystem>

namespace ingot::test {
namespace {

using cli::ElementType;
using cli::Json;

constexpr const char *kSummary = "sum: float32[3]\n"
                                 "  values:  10.5 -80 70\n"
                                 "  largest: [2] 70, [0] 10.5, [1] -80\n"
                                 "positive: int64[2]\n"
                                 "  values:  0 2\n";

class Commands : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(writeModule(lookupArtifact(), folder / "m.ingot"), std::nullopt);
    std::filesystem::create_symlink(runnerPath(), folder / "ingot-run");
    std::array<int64_t, 1> shape = {3};
    std::array<int64_t, 3> ids = {1, 2, 7}, wild = {1, 99, 7};
    std::array<float, 3> bias = {0.5, -100, 0};
    std::array<cli::NamedView, 2> inputs = {{{"ids", {ElementType::I64, shape, bytesOf(ids)}},
                                             {"bias", {ElementType::F32, shape, bytesOf(bias)}}}};
    ASSERT_TRUE(cli::writeNpz(folder / "in.npz", inputs).ok());
    saveNpy("ids.npy", inputs[0].array);
    saveNpy("bias.npy", inputs[1].array);
    saveNpy("wild.npy", {ElementType::I64, shape, bytesOf(wild)});
  }

  void saveNpy(const std::string &name, const cli::ArrayView &array) {
    folder.write(name, cli::npyHeader(array).append(
                           reinterpret_cast<const char *>(array.bytes.data()), array.bytes.size()));
  }

  /// Gives the exit status, and keeps what was printed.
  int shell(const std::string &command) {
    std::string line = "cd '" + folder.path + "' && (" + command + ") >stdout 2>stderr";
    int status = std::system(line.c_str()); // NOLINT(bugprone-command-processor)
    out = readFile(folder / "stdout");
    err = readFile(folder / "stderr");
    return WEXITSTATUS(status);
  }

  TemporaryFolder folder;
  std::string out, err;
};

TEST_F(Commands, ProfilesAModuleWithoutSitesByKernelNumber) {
  ASSERT_EQ(shell("./ingot-run run m.ingot --inputs in.npz --profile trace.json"), 0) << err;
  EXPECT_THAT(out, testing::StartsWith(kSummary));
  EXPECT_THAT(out, HasSubstr("cpu     kernel 1  kernel 1\n"));
  EXPECT_THAT(err, HasSubstr("note: an earlier Ingot compiled this module"));
  Json rows = Json::parse(readFile(folder / "trace.json"))["otherData"]["rows"];
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0]["name"], "kernel 0");
  EXPECT_EQ(rows[0]["multiply_adds"], nullptr);
}

TEST_F(Commands, RunPrintsASummary) {
  EXPECT_EQ(shell("./ingot-run run m.ingot --input ids=ids.npy --input=bias=bias.npy"), 0) << err;
  EXPECT_EQ(out, kSummary);
  EXPECT_EQ(err, "");
}

TEST_F(Commands, RunWritesTheSameArchiveToAFileAndToAPipe) {
  ASSERT_EQ(shell("./ingot-run run m.ingot --inputs in.npz --threads 2 --output out.npz"), 0);
  absl::StatusOr<cli::Arrays> arrays = cli::readNpz(folder / "out.npz");
  ASSERT_TRUE(arrays.ok());
  EXPECT_EQ(cli::summarize({"sum", arrays->at("sum").view()}) +
                cli::summarize({"positive", arrays->at("positive").view()}),
            kSummary);
  ASSERT_EQ(shell("./ingot-run run m.ingot --inputs in.npz --output /dev/fd/1 | cat"), 0);
  EXPECT_EQ(out, readFile(folder / "out.npz"));
}

TEST_F(Commands, RunReportsEveryBadInputAtOnce) {
  EXPECT_EQ(shell("./ingot-run run m.ingot --input id=ids.npy --input bias=ids.npy"), 1);
  EXPECT_EQ(err, "m.ingot: error: the model has no input named 'id'; it has 'ids', 'bias'\n"
                 "m.ingot: error: input 'ids' (int64[length]) is missing; give it with "
                 "--input ids=FILE.npy or in --inputs IN.npz\n"
                 "m.ingot: error: input 'bias' has type int64, but the model takes float32; "
                 "convert it, as with astype('float32')\n");
  EXPECT_EQ(out, "");
}

TEST_F(Commands, FailedRunLeavesTheEarlierOutput) {
  folder.write("out.npz", "earlier");
  EXPECT_EQ(shell("./ingot-run run m.ingot --inputs in.npz --input ids=wild.npy -o out.npz"), 1);
  EXPECT_EQ(err, "m.ingot: error: index 99 is outside the table\n");
  EXPECT_EQ(readFile(folder / "out.npz"), "earlier");
}

TEST_F(Commands, ExitStatusTellsUsageFromFailure) {
  for (const char *words : {"", "fly", "run", "run m.ingot --threads 0", "run m.ingot --input x",
                            "bench m.ingot --dim length", "inspect m.ingot --runs 3"})
    EXPECT_EQ(shell(std::string("./ingot-run ") + words), 2) << words;
  for (const char *words : {"run absent", "inspect in.npz", "bench m.ingot --inputs absent.npz",
                            "bench m.ingot --dim width=3", "bench m.ingot --dim length=1000001",
                            "bench m.ingot --inputs in.npz --dim length=4"})
    EXPECT_EQ(shell(std::string("./ingot-run ") + words), 1) << words;
}

TEST_F(Commands, UnwritableStdoutIsAFailureAndNoSignal) {
  std::array<int, 2> ends;
  ASSERT_EQ(pipe(ends.data()), 0);
  close(ends[0]);
  int status = inChild([&] {
    std::signal(SIGPIPE, SIG_DFL);
    dup2(ends[1], STDOUT_FILENO);
    return execl(runnerPath().c_str(), "ingot-run", "--help", nullptr) == 0;
  });
  close(ends[1]);
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 1) << status;

  EXPECT_EQ(shell("./ingot-run inspect m.ingot >/dev/full"), 1);
  EXPECT_THAT(err, HasSubstr("No space left on device"));
}

TEST_F(Commands, BenchSizesRandomInputsFromWhatItIsGiven) {
  for (auto [words, length] : {std::pair("", 1), std::pair("--dim bias:0=40", 40),
                               std::pair("--input bias=bias.npy", 3)}) {
    ASSERT_EQ(shell(std::string("./ingot-run bench m.ingot --json --runs 7 --threads 2 ") + words),
              0)
        << err;
    Json json = Json::parse(out);
    EXPECT_EQ(json["dims"]["length"], length);
    EXPECT_EQ(json["inputs"][0]["shape"], Json::array({length}));
    EXPECT_EQ(json["runs"], 7);
    EXPECT_EQ(json["threads"], 2);
    EXPECT_LE(json.at("min_ms"), json.at("median_ms"));
    EXPECT_LE(json.at("median_ms"), json.at("p99_ms"));
  }
}

TEST(RandomInputs, DefaultSizesKeepWithinBoundsAndIntegersAreIndices) {
  artifact::Signature signature{
      .inputs = {{"ids", ElementType::I16, {{.symbol = 0}, {.symbol = 1}}}},
      .symbols = {{"batch", 2}, {"seq", 1, 64}}};
  cli::Arrays arrays;
  EXPECT_EQ(*cli::addRandomInputs(signature, {}, 1, arrays),
            (cli::Dims{{"batch", 2}, {"seq", 64}}));
  const auto *ids = reinterpret_cast<const int16_t *>(arrays.at("ids").bytes().data());
  EXPECT_THAT(std::set(ids, ids + 2 * 64), ElementsAre(0, 1));
}

TEST_F(Commands, InspectPrintsTheSignatureAndThePlacement) {
  ASSERT_EQ(shell("./ingot-run inspect m.ingot --json"), 0);
  Json json = Json::parse(out);
  EXPECT_EQ(json["inputs"][0].dump(), R"({"name":"ids","dtype":"int64","shape":["length"]})");
  EXPECT_EQ(json["fingerprint"], "0123abcd");
  EXPECT_EQ(json["placement"].dump(), R"({"cpu":1.0})");
  ASSERT_EQ(shell("./ingot-run inspect m.ingot"), 0);
  EXPECT_THAT(out, HasSubstr("outputs:\n  sum       float32[length]\n  positive  int64[count]\n"));
}

TEST_F(Commands, InspectCopesWithHostileNamesAndOtherMachines) {
  artifact::Artifact artifact = lookupArtifact();
  artifact.manifest.signature.inputs[0].name = "a\"\x1b[2J\xff";
  artifact.manifest.devices[0].architecture = "riscv64";
  ASSERT_EQ(writeModule(artifact, folder / "m.ingot"), std::nullopt);
  ASSERT_EQ(shell("./ingot-run inspect m.ingot --json"), 0);
  EXPECT_EQ(Json::parse(out)["inputs"][0]["name"], "a\"\x1b[2J\ufffd");
  ASSERT_EQ(shell("./ingot-run inspect m.ingot"), 0);
  EXPECT_THAT(out, HasSubstr(R"(a"\x1b[2J\xff)"));
}

TEST_F(Commands, InspectChecksTheWeights) {
  std::string bytes = readFile(folder / "m.ingot");
  bytes.back() ^= 1;
  EXPECT_TRUE(cli::isArtifact(folder.write("m.ingot", bytes)));
  EXPECT_EQ(shell("./ingot-run inspect m.ingot"), 1);
  EXPECT_THAT(err, HasSubstr("weights do not match"));
}

TEST_F(Commands, StandaloneExecutableIsItsModel) {
  ASSERT_EQ(writeExecutable(lookupArtifact(), runnerPath(), folder / "model"), std::nullopt);
  EXPECT_TRUE(cli::isArtifact(folder / "model"));
  EXPECT_FALSE(cli::isArtifact(runnerPath()));
  for (const char *command : {"./model", "./model run", "./ingot-run run model"}) {
    EXPECT_EQ(shell(std::string(command) + " --inputs in.npz"), 0) << err;
    EXPECT_EQ(out, kSummary);
  }
  EXPECT_EQ(shell("./model --help"), 0);
  EXPECT_THAT(out, HasSubstr("inputs:\n  ids   int64[length]\n"));
  EXPECT_EQ(shell("./model bench --runs 1"), 0);
  EXPECT_THAT(out, HasSubstr("dim      length=1\n"));
  EXPECT_EQ(shell("./model inspect"), 0);
  EXPECT_THAT(out, HasSubstr("fingerprint: 0123abcd"));
  EXPECT_EQ(shell("./model"), 1);
  EXPECT_THAT(err, testing::StartsWith("model: error: input 'ids'"));
}

class GpuCommands : public Commands {
protected:
  void SetUp() override {
    Commands::SetUp();
    ASSERT_EQ(writeModule(gpuArtifact(), folder / "m.ingot"), std::nullopt);
  }

  const std::string sum{kSummary, std::string_view(kSummary).find("positive")};
};

TEST_F(GpuCommands, RunSaysThatItWasSimulated) {
  EXPECT_EQ(shell("./ingot-run run m.ingot --inputs in.npz --simulate --devices cuda:1"), 0);
  EXPECT_EQ(out, sum);
  EXPECT_EQ(err, "note: cuda:1 was simulated\n");
}

TEST_F(GpuCommands, RunWithoutADriverOrWithWrongDevicesFails) {
  EXPECT_EQ(shell("./ingot-run run m.ingot --inputs in.npz --cuda-library ./libcuda.so.1"), 1);
  EXPECT_THAT(err, StartsWith("m.ingot: error: the module needs an NVIDIA GPU"));
  EXPECT_EQ(out, "");
  EXPECT_EQ(shell("./ingot-run run m.ingot --simulate --devices cuda:0,cuda:1"), 1);
  EXPECT_THAT(err, HasSubstr("cannot run replicas on cuda:0,cuda:1"));
  EXPECT_EQ(shell("./ingot-run run m.ingot --devices gpu"), 2);
  EXPECT_THAT(err, HasSubstr("'gpu' is not a GPU"));
}

TEST_F(GpuCommands, ExecutableFindsTheSimulatorNearItOrByName) {
  folder.write("bin/model", "");
  ASSERT_EQ(writeExecutable(gpuArtifact(), runnerPath(), folder / "bin/model"), std::nullopt);
  std::string command = "bin/model --inputs in.npz --simulate";
  EXPECT_EQ(shell("env -u INGOT_CUDA_SIMULATOR " + command), 1);
  EXPECT_THAT(err,
              AllOf(HasSubstr("cannot find the simulator"), HasSubstr("INGOT_CUDA_SIMULATOR")));
  EXPECT_EQ(shell("INGOT_CUDA_SIMULATOR='" + buildPath(kSimulator) + "' " + command), 0) << err;
  EXPECT_EQ(out, sum);
  std::filesystem::create_symlink(buildPath(kSimulator), folder / "bin/libingot-cuda-simulator.so");
  EXPECT_EQ(shell("env -u INGOT_CUDA_SIMULATOR " + command), 0) << err;
  EXPECT_EQ(out, sum);
}

TEST_F(GpuCommands, BenchSaysThatItWasSimulatedAndWhereItsArraysWere) {
  ASSERT_EQ(shell("./ingot-run bench m.ingot --simulate --runs 3"), 0) << err;
  EXPECT_THAT(out, testing::ContainsRegex("device   cuda:0: .*, simulated"));
  ASSERT_EQ(shell("./ingot-run bench m.ingot --simulate --runs 3 --json --on-device --no-graphs "
                  "--devices cuda:1"),
            0)
      << err;
  Json json = Json::parse(out);
  EXPECT_EQ(json["simulated"], true);
  EXPECT_EQ(json["on_device"], true);
  EXPECT_EQ(json["devices"][1]["name"], "cuda:1");

  ASSERT_EQ(writeModule(lookupArtifact(), folder / "m.ingot"), std::nullopt);
  EXPECT_EQ(shell("./ingot-run bench m.ingot --on-device"), 1);
  EXPECT_THAT(err, HasSubstr("--on-device needs a GPU"));
}

TEST_F(GpuCommands, InspectShowsTheCodeAndEveryFallback) {
  artifact::Artifact artifact = gpuArtifact();
  artifact.manifest.metadata = {{"fallback", "sort: too long"}, {"fallback", "top_k: too wide"}};
  ASSERT_EQ(writeModule(artifact, folder / "m.ingot"), std::nullopt);
  ASSERT_EQ(shell("./ingot-run inspect m.ingot"), 0) << err;
  EXPECT_THAT(out, HasSubstr("  cuda  sm_80, 100% of the multiply-adds\n"
                             "        4 kernels as PTX 8.0 (CUDA 12.0 or later), with no cubin\n"
                             "fallbacks:\n  sort: too long\n  top_k: too wide\n"));

  artifact.payloads[0].units[0].cubin = bytesOf(kTable);
  ASSERT_EQ(writeModule(artifact, folder / "m.ingot"), std::nullopt);
  ASSERT_EQ(shell("./ingot-run inspect m.ingot --json"), 0) << err;
  Json json = Json::parse(out);
  EXPECT_EQ(json["placement"].dump(), R"({"cpu":0.0,"cuda":1.0})");
  EXPECT_EQ(json["inputs"][0]["device"], "cuda");
  EXPECT_THAT(json["devices"][1].dump(),
              HasSubstr(R"("kernels":4,"ptx_version":"8.0","cubin":true)"));
  EXPECT_EQ(json["fallbacks"].dump(), R"(["sort: too long","top_k: too wide"])");
}

TEST_F(Commands, RunnerNeedsOnlyTheSystemsLibraries) {
  ASSERT_EQ(shell("LD_TRACE_LOADED_OBJECTS=1 ./ingot-run"), 0);
  ASSERT_THAT(out, HasSubstr("libc.so"));
  std::istringstream lines(out);
  for (std::string line; std::getline(lines, line);)
    EXPECT_THAT(
        line, testing::ContainsRegex(R"(linux-vdso|ld-linux|lib(c|m|stdc\+\+|gcc_s|resolv)\.so)"));
}

} // namespace
} // namespace ingot::test
