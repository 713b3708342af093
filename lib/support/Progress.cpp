// A thread paints the line, so that it stays alive through a long step that reports nothing.

#include "lib/support/Progress.h"

#include "lib/support/Printable.h"

#include <cstdlib>
#include <sys/ioctl.h>
#include <system_error>
#include <unistd.h>

namespace ingot::support {
namespace {

using namespace std::chrono_literals;

constexpr auto kDefaultDelay = 500ms;
constexpr auto kRepaintInterval = 100ms;
constexpr std::string_view kEraseLine = "\r\x1b[K";

bool canRedraw(int descriptor) {
  const char *terminal = std::getenv("TERM");
  return isatty(descriptor) && !(terminal && std::string_view(terminal) == "dumb");
}

/// A job in the background would scribble over the user's prompt.
bool isInBackground(int descriptor) {
  pid_t foreground = tcgetpgrp(descriptor);
  return foreground > 0 && foreground != getpgrp();
}

/// A line that wraps can no longer be erased.
void fitToTerminal(std::string &line, int descriptor) {
  winsize size{};
  size_t width = ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  if (line.size() < width)
    return;
  size_t end = width - 1;
  while (end > 0 && (line[end] & 0xc0) == 0x80)
    --end;
  line.resize(end);
}

bool show(int descriptor, std::string_view text) {
  return write(descriptor, text.data(), text.size()) > 0;
}

} // namespace

Progress::Progress() : Progress(STDERR_FILENO, kDefaultDelay) {}

Progress::Progress(int descriptor, std::chrono::milliseconds delay) : descriptor(descriptor) {
  if (!canRedraw(descriptor))
    return;
  try {
    painter = std::thread([this, delay] { paintUntilStopped(delay); });
  } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch): the work can go on unseen.
  }
}

Progress::~Progress() {
  {
    std::unique_lock lock = pause();
    stopping = true;
  }
  wake.notify_one();
  if (painter.joinable())
    painter.join();
}

void Progress::stage(std::string_view name, int64_t total) {
  std::lock_guard lock(mutex);
  stageName = printable(name);
  stageTotal = total;
  done.store(0, std::memory_order_relaxed);
  if (stageName.empty())
    erase();
}

std::unique_lock<std::mutex> Progress::pause() {
  std::unique_lock lock(mutex);
  erase();
  return lock;
}

void Progress::paintUntilStopped(std::chrono::milliseconds delay) {
  std::unique_lock lock(mutex);
  for (; !wake.wait_for(lock, delay, [&] { return stopping; }); delay = kRepaintInterval)
    if (!stageName.empty() && !isInBackground(descriptor))
      paint();
}

void Progress::paint() {
  std::string line = stageName;
  if (stageTotal > 0)
    line += " " + std::to_string(done.load(std::memory_order_relaxed)) + "/" +
            std::to_string(stageTotal);
  line += " (" + std::to_string((std::chrono::steady_clock::now() - start) / 1s) + " s)";
  fitToTerminal(line, descriptor);
  visible = show(descriptor, std::string(kEraseLine) + line);
}

void Progress::erase() {
  if (visible)
    show(descriptor, kEraseLine);
  visible = false;
}

} // namespace ingot::support
