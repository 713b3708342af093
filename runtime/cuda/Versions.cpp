// The rules are those of the PTX ISA's release notes, and of its `.target` directive.

#include "runtime/cuda/Versions.h"

#include "runtime/Error.h"

#include <algorithm>
#include <charconv>

namespace ingot::runtime::cuda {
namespace {

bool consume(std::string_view &text, std::string_view prefix) {
  bool matches = text.starts_with(prefix);
  text.remove_prefix(matches ? prefix.size() : 0);
  return matches;
}

bool consume(std::string_view &text, int &number) {
  constexpr int kLargest = 9999;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc() && number >= 0 && number <= kLargest;
}

void skipSpaceAndComments(std::string_view &text) {
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    std::string_view closing = consume(text, "//") ? "\n" : consume(text, "/*") ? "*/" : "";
    if (closing.empty())
      return;
    text.remove_prefix(std::min(text.find(closing), text.size()));
    consume(text, closing);
  }
}

} // namespace

std::string toString(Version version) { return concat(version.major, ".", version.minor); }

std::string cudaVersionText(int driverVersion) {
  return toString({driverVersion / 1000, driverVersion % 1000 / 10});
}

std::optional<Version> ptxVersion(Bytes ptx) {
  std::string_view text(reinterpret_cast<const char *>(ptx.data()), ptx.size());
  skipSpaceAndComments(text);
  if (!consume(text, ".version"))
    return std::nullopt;
  skipSpaceAndComments(text);
  Version version;
  if (consume(text, version.major) && consume(text, ".") && consume(text, version.minor))
    return version;
  return std::nullopt;
}

int driverFor(Version ptx) {
  // PTX 7.x came with CUDA 11.x, and so on, except that CUDA 12.6 brought no version of its own.
  int skipped = ptx.major == 8 && ptx.minor >= 6 ? 1 : 0;
  return 1000 * (ptx.major + 4) + 10 * (ptx.minor + skipped);
}

bool runsOn(std::string_view architecture, Version capability) {
  int number = 0;
  if (!consume(architecture, "sm_") || !consume(architecture, number))
    return false;
  Version needed{number / 10, number % 10};
  if (architecture == "a")
    return capability == needed;
  if (architecture == "f")
    return capability.major == needed.major && capability >= needed;
  return architecture.empty() && capability >= needed;
}

} // namespace ingot::runtime::cuda
