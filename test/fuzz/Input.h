// What a fuzz target is, and how one string of bytes stands for several files.
//
// An input is parts with kSeparator between them. A part is a name, a newline and its contents. The
// name "model.pt2:top/byteorder" stands for an entry of a zip archive, which is packed anew for
// each run, so that a mutation of the entry gets past the checksum.

#ifndef INGOT_TEST_FUZZ_INPUT_H
#define INGOT_TEST_FUZZ_INPUT_H

#include <string>
#include <string_view>
#include <vector>

namespace ingot::fuzz {

inline constexpr std::string_view kSeparator = "\n\xff--part\n";

struct Part {
  std::string name, contents;
};
using Parts = std::vector<Part>;

/// Never empty.
Parts split(std::string_view input);
std::string join(const Parts &parts);

/// The parts as files in a temporary folder, for as long as this lives.
class Files {
public:
  explicit Files(const Parts &parts);
  Files(const Files &) = delete;
  Files &operator=(const Files &) = delete;
  ~Files();

  static const std::string &folder();

  /// In the parts' order.
  std::vector<std::string> paths;
};

/// Ends the program with a finding, unless `holds`.
void require(bool holds, std::string_view promise);

/// Each target defines this. It gives the reader's refusal, or nothing if the input was read.
std::string read(const Parts &parts);

} // namespace ingot::fuzz

#endif // INGOT_TEST_FUZZ_INPUT_H
