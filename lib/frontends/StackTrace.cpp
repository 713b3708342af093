// Parses and ranks the frames of a stack trace.

#include "lib/frontends/StackTrace.h"

#include "llvm/ADT/StringExtras.h"

#include <deque>

namespace ingot::frontends {
namespace {
struct Frame {
  StringRef file;
  unsigned line = 0;
};
} // namespace

static std::optional<Frame> parsePythonFrame(StringRef text) {
  text = text.ltrim();
  if (!text.consume_front("File \""))
    return std::nullopt;
  auto [file, rest] = text.split("\", line ");
  Frame frame{file};
  return rest.consumeInteger(10, frame.line) ? std::nullopt : std::optional(frame);
}

static std::optional<Frame> parseTorchScriptFrame(StringRef text) {
  auto [stem, rest] = text.split(".py(");
  Frame frame{text.take_front(stem.size() + 3)};
  if (text.starts_with(" ") || rest.consumeInteger(10, frame.line) || !rest.starts_with("): "))
    return std::nullopt;
  return frame;
}

/// How far a frame is from code that the user wrote.
static int distanceOf(const Frame &frame) {
  std::string path = frame.file.str();
  llvm::replace(path, '\\', '/');
  StringRef file = path;
  // Generated code has a name such as "<eval_with_key>.3".
  if (file.starts_with("<") || file.contains("-packages/torch/") || file.contains("/torch/nn/"))
    return 2;
  return file.contains("/site-packages/") || file.contains("/dist-packages/") ? 1 : 0;
}

void setSourceFromTrace(graph::Origin &origin, StringRef trace) {
  std::deque<Frame> innermostFirst;
  for (StringRef line : llvm::split(trace, '\n')) {
    if (std::optional<Frame> frame = parsePythonFrame(line))
      innermostFirst.push_front(*frame);
    else if (std::optional<Frame> scripted = parseTorchScriptFrame(line))
      innermostFirst.push_back(*scripted);
  }
  if (innermostFirst.empty())
    return;
  const Frame &best = *std::ranges::min_element(innermostFirst, {}, distanceOf);
  origin.file = best.file.str();
  origin.line = best.line;
}

} // namespace ingot::frontends
