// NumPy's .npz format: a zip archive with one .npy file for each array.

#ifndef INGOT_TOOLS_INGOT_RUN_NPZ_H
#define INGOT_TOOLS_INGOT_RUN_NPZ_H

#include "tools/ingot-run/Array.h"

#include <map>

namespace ingot::cli {

using Arrays = std::map<std::string, Array>;

/// Reads stored and deflated entries, with or without zip64.
absl::StatusOr<Arrays> readNpz(const std::string &path);

/// Keeps the arrays' order, and gives the same bytes for the same arrays. A failure leaves an
/// earlier file untouched.
absl::Status writeNpz(const std::string &path, std::span<const NamedView> arrays);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_NPZ_H
