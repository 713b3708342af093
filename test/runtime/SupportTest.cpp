// lib/support: atomic files, the progress line and printable names.

#include "lib/support/AtomicFile.h"
#include "lib/support/Printable.h"
#include "lib/support/Progress.h"
#include "runtime/Memory.h"
#include "test/runtime/Fixtures.h"

#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <sys/resource.h>
#include <sys/stat.h>

namespace ingot::test {
namespace {

namespace fs = std::filesystem;
using namespace std::literals;
using runtime::Descriptor;
using support::printable;
using support::writeFileAtomically;

/// With O_TMPFILE and without.
class Atomic : public testing::TestWithParam<bool> {
protected:
  bool start(support::AtomicFile &file, bool executable = false) {
    return !file.open(path, {executable, GetParam()}) && !file.write(bytesOf("new"sv));
  }
  void expectUntouched() {
    EXPECT_EQ(readFile(path), "old");
    EXPECT_THAT(folder.list(), ElementsAre("out"));
  }

  TemporaryFolder folder;
  std::string path = folder.write("out", "old");
};
INSTANTIATE_TEST_SUITE_P(Tmpfile, Atomic, testing::Bool());

TEST_P(Atomic, ReplacesTheFileOnlyOnCommit) {
  support::AtomicFile file;
  ASSERT_TRUE(start(file));
  ASSERT_EQ(file.seek(1), std::nullopt);
  ASSERT_EQ(file.write(bytesOf("o"sv)), std::nullopt);
  expectUntouched();
  ASSERT_EQ(file.commit(), std::nullopt);
  EXPECT_EQ(readFile(path), "now");
  EXPECT_THAT(folder.list(), ElementsAre("out"));
}

TEST_P(Atomic, InterruptLeavesNothingBehind) {
  int status = inChild([&] {
    support::AtomicFile file;
    std::signal(SIGINT, SIG_DFL);
    return start(file) && raise(SIGINT) == 0;
  });
  EXPECT_TRUE(WIFSIGNALED(status));
  expectUntouched();
}

TEST_P(Atomic, FailedWriteCannotBeCommitted) {
  EXPECT_EQ(inChild([&] {
              std::signal(SIGXFSZ, SIG_IGN);
              rlimit limit{4, 4};
              setrlimit(RLIMIT_FSIZE, &limit);
              support::AtomicFile file;
              return start(file) && file.write(bytesOf("too much"sv)) &&
                     file.commit() == "cannot write '" + path + "': File too large";
            }),
            0);
  expectUntouched();
}

TEST_P(Atomic, FailedRenameLeavesNoTemporary) {
  support::AtomicFile file;
  ASSERT_TRUE(start(file));
  fs::remove(path);
  fs::create_directory(path);
  EXPECT_THAT(file.commit().value_or(""), HasSubstr("Is a directory"));
  EXPECT_THAT(folder.list(), ElementsAre("out"));
}

TEST_P(Atomic, ModeFollowsTheUmask) {
  mode_t previous = umask(027);
  for (auto [executable, mode] : {std::pair(false, 0640), std::pair(true, 0750)}) {
    support::AtomicFile file;
    EXPECT_TRUE(start(file, executable) && !file.commit());
    EXPECT_EQ(static_cast<int>(fs::status(path).permissions()), mode);
  }
  umask(previous);
}

TEST(AtomicTarget, LinkIsWrittenThrough) {
  TemporaryFolder folder;
  fs::create_symlink("real", folder / "link");
  ASSERT_EQ(writeFileAtomically(folder / "link", "new"), std::nullopt);
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(readFile(folder / "real"), "new");
}

TEST(AtomicTarget, PipeIsWrittenToAndNotReplaced) {
  TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  Descriptor reader(open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK));
  ASSERT_EQ(writeFileAtomically(folder / "pipe", "new"), std::nullopt);
  std::array<char, 8> received{};
  EXPECT_EQ(read(reader.get(), received.data(), received.size()), 3);
  EXPECT_STREQ(received.data(), "new");
  EXPECT_TRUE(fs::is_fifo(folder / "pipe"));
}

TEST(AtomicTarget, RedirectedDescriptorKeepsAppending) {
  TemporaryFolder folder;
  Descriptor log(open(folder.write("log", "old ").c_str(), O_WRONLY | O_APPEND));
  ASSERT_EQ(writeFileAtomically("/dev/fd/" + std::to_string(log.get()), "new"), std::nullopt);
  EXPECT_EQ(readFile(folder / "log"), "old new");
}

TEST(AtomicTarget, ImpossibleTargetsGiveTheReason) {
  TemporaryFolder folder;
  fs::create_symlink("loop", folder / "loop");
  auto reason = [](const std::string &path) { return writeFileAtomically(path, "x").value_or(""); };
  EXPECT_THAT(reason(folder / "absent/out"), HasSubstr("absent/out': No such file or directory"));
  EXPECT_THAT(reason(folder.path), HasSubstr("Is a directory"));
  EXPECT_THAT(reason(folder / "loop"), HasSubstr("symbolic links"));
}

TEST(Printable, KeepsText) { EXPECT_EQ(printable("/enc.0/é 中 😀 a\\b"), "/enc.0/é 中 😀 a\\b"); }

TEST(Printable, EscapesControlsAndBrokenUtf8) {
  EXPECT_EQ(printable("\x1b[2J\n\0\x7f"sv), R"(\x1b[2J\x0a\x00\x7f)");
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  EXPECT_EQ(printable("\u009b \u202e"), R"(\u009b \u202e)");
  EXPECT_EQ(printable("\xff \xc0\x80 \xed\xa0\x80 \xe4\xb8"),
            R"(\xff \xc0\x80 \xed\xa0\x80 \xe4\xb8)");
}

class ProgressLine : public testing::Test {
protected:
  void SetUp() override {
    setenv("TERM", "xterm", 1);
    ASSERT_TRUE(screen && unlockpt(screen.get()) == 0);
    terminal = Descriptor(open(ptsname(screen.get()), O_WRONLY | O_NOCTTY));
  }

  std::string readUntil(std::string_view ending) {
    std::string text;
    for (char next; !text.ends_with(ending) && read(screen.get(), &next, 1) == 1;)
      text += next;
    return text;
  }

  /// All that was written and not yet read.
  std::string readRest() {
    EXPECT_EQ(write(terminal.get(), "$", 1), 1);
    return readUntil("$");
  }

  Descriptor screen{posix_openpt(O_RDWR | O_NOCTTY)};
  Descriptor terminal;
};

TEST_F(ProgressLine, ShowsTheStageAndErasesItself) {
  {
    support::Progress progress(terminal.get(), 0ms);
    progress.stage("kernel\a", 40);
    progress.advance(12);
    EXPECT_THAT(readUntil("12/40"), testing::EndsWith("\r\x1b[Kkernel\\x07 12/40"));
  }
  EXPECT_THAT(readRest(), testing::EndsWith(" s)\r\x1b[K$"));
}

TEST_F(ProgressLine, ShortWorkShowsNothing) {
  support::Progress(terminal.get(), 1h).stage("quick");
  EXPECT_EQ(readRest(), "$");
}

TEST_F(ProgressLine, FileGetsNothing) {
  TemporaryFolder folder;
  Descriptor log(open(folder.write("log", "").c_str(), O_WRONLY));
  support::Progress toFile(log.get(), 0ms), toTerminal(terminal.get(), 0ms);
  toFile.stage("work");
  toTerminal.stage("work");
  for (int repaint = 0; repaint < 2; ++repaint)
    readUntil("work");
  EXPECT_EQ(readFile(folder / "log"), "");
}

} // namespace
} // namespace ingot::test
