// The target for calibration ranges. What is read must also be written, and read again.

#include "lib/quantize/Ranges.h"
#include "test/fuzz/Input.h"

std::string ingot::fuzz::read(const Parts &parts) {
  auto readText = [](const std::string &text) {
    return quantize::Ranges::read(Files({{"ranges.json", text}}).paths.front());
  };
  llvm::Expected<quantize::Ranges> ranges = readText(parts.front().contents);
  if (!ranges)
    return llvm::toString(ranges.takeError());
  std::string refusal = llvm::toString(readText(ranges->str()).takeError());
  require(refusal.empty(), "ranges that were written can be read: " + refusal);
  return "";
}
