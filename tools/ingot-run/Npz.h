// NumPy's .npz format: a zip archive with one .npy file for each array.

#ifndef INGOT_TOOLS_INGOT_RUN_NPZ_H
#define INGOT_TOOLS_INGOT_RUN_NPZ_H

#include "tools/ingot-run/Npy.h"

#include <map>

namespace ingot::cli {

using Arrays = std::map<std::string, Array>;

/// Reads stored and deflated entries, with or without zip64.
class NpzReader {
public:
  /// Reads only the arrays' headers.
  absl::Status open(const std::string &path);
  /// Gives the pages that have been read back to the system.
  void releaseMemory() const;

  std::map<std::string, NpyReader> arrays;

private:
  absl::Status openEntries();

  runtime::Mapping file;
};

/// What numpy.savez calls the first array that it is given without a name.
inline constexpr const char *kUnnamedArray = "arr_0";

/// For a message about an input that `arrays` lack: a clause that follows a semicolon, or nothing.
template <typename Value>
const char *adviseOnNames(const std::map<std::string, Value> &arrays) {
  return arrays.contains(kUnnamedArray)
             ? "; the arrays have no names, so give them some, as in numpy.savez(file, NAME=array)"
             : "";
}

absl::StatusOr<Arrays> readNpz(const std::string &path);

/// Keeps the arrays' order, and gives the same bytes for the same arrays. A failure leaves an
/// earlier file untouched.
absl::Status writeNpz(const std::string &path, std::span<const NamedView> arrays);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_NPZ_H
