// The option parser and its help.

#include "tools/ingot-run/CommandLine.h"
#include "test/runtime/Fixtures.h"

namespace ingot::test {
namespace {

struct Compile {
  Compile() {
    line.positional("MODEL", "The model", model);
    line.option("-o, --output", "OUT", "Where to write", output).required();
    line.option("--dim", "NAME=N", "Fix a symbol", dims);
    line.choice("--emit", {"module", "exe", "shared", "static"}, "What to write", emit);
    line.integer("--jobs", "Threads", 1, 8, jobs);
    line.flag("-O0", "Use the reference path", reference);
  }

  std::string model, output, emit = "module";
  std::vector<std::string> dims;
  int64_t jobs = 0;
  bool reference = false;
  cli::CommandLine line{"tool compile", "Compiles."};
};

std::string complaint(const std::vector<std::string> &words) {
  testing::internal::CaptureStderr();
  std::optional<int> status = Compile().line.parse(words);
  std::string text = testing::internal::GetCapturedStderr();
  EXPECT_EQ(status, cli::kExitUsage);
  return text;
}

TEST(CommandLine, TakesEverySpelling) {
  Compile command;
  std::vector<std::string> words = {"--dim",      "a=1",    "-O0", "--dim=b=2", "-o",    "-",
                                    "--emit=exe", "--jobs", "8",   "--",        "--help"};
  ASSERT_EQ(command.line.parse(words), std::nullopt);
  EXPECT_EQ(command.model, "--help");
  EXPECT_EQ(command.output, "-");
  EXPECT_EQ(command.emit, "exe");
  EXPECT_THAT(command.dims, ElementsAre("a=1", "b=2"));
  EXPECT_EQ(command.jobs, 8);
  EXPECT_TRUE(command.reference);
}

TEST(CommandLine, SaysWhatIsWrong) {
  EXPECT_EQ(complaint({}), "tool compile: error: MODEL is missing\n"
                           "tool compile: error: -o OUT is missing\n"
                           "note: 'tool compile --help' lists the options\n");
  EXPECT_THAT(complaint({"a", "b"}), HasSubstr("unexpected argument 'b'"));
  EXPECT_THAT(complaint({"--fast=1"}), HasSubstr("unknown option '--fast'"));
  EXPECT_THAT(complaint({"-o"}), HasSubstr("-o needs a value"));
  EXPECT_THAT(complaint({"-o", "--jobs=1"}), HasSubstr("-o needs a value"));
  EXPECT_THAT(complaint({"-o", "a", "--output", "b"}), HasSubstr("--output is given twice"));
  EXPECT_THAT(complaint({"-O0=1"}), HasSubstr("-O0 takes no value"));
  EXPECT_THAT(complaint({"--emit", "elf"}), HasSubstr("--emit: 'elf' is not one of module, exe"));
  for (const char *jobs : {"0", "9", "-1", "2x"})
    EXPECT_THAT(complaint({"--jobs", jobs}), HasSubstr("not a whole number from 1 to 8"));
}

TEST(CommandLine, HelpIsAligned) {
  EXPECT_EQ(Compile().line.help(), R"(usage: tool compile MODEL -o OUT [options]

Compiles.

  MODEL                     The model
  -o, --output OUT          Where to write
  --dim NAME=N              Fix a symbol
  --emit module|exe|shared|static
                            What to write
  --jobs N                  Threads
  -O0                       Use the reference path
  -h, --help                Show this help
)");
}

} // namespace
} // namespace ingot::test
