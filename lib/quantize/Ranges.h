// What calibration found, and the JSON file that holds it. docs/quantization.md describes the file.

#ifndef INGOT_LIB_QUANTIZE_RANGES_H
#define INGOT_LIB_QUANTIZE_RANGES_H

#include "lib/quantize/Scheme.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/Error.h"

#include <map>
#include <optional>
#include <vector>

namespace ingot::quantize {

struct TensorRange {
  /// Of the tensor with its channels divided by `smoothing`. As those factors are at most 1, it
  /// also covers the tensor without them.
  Range range;
  /// For each channel, or empty. The means are those before smoothing.
  std::vector<float> smoothing, means;
  /// What each smoothed channel loses on average on a grid of `step`. They hold for no other grid.
  std::vector<float> offsets;
  float step = 0;
};

struct Ranges {
  static llvm::Expected<Ranges> read(const std::string &path);
  std::string str() const;

  const TensorRange *find(const std::string &name) const {
    const auto found = tensors.find(name);
    return found == tensors.end() ? nullptr : &found->second;
  }

  /// The hash of the weights that they were measured with, and whether those were equalised.
  std::string weightsHash;
  bool equalized = false;
  /// Which tensors were observed, if the file says.
  std::optional<Coverage> coverage;
  /// In the model's order.
  llvm::MapVector<std::string, TensorRange, std::map<std::string, unsigned>,
                  std::vector<std::pair<std::string, TensorRange>>>
      tensors;
};

} // namespace ingot::quantize

#endif // INGOT_LIB_QUANTIZE_RANGES_H
