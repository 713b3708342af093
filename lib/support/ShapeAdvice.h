// Recognises the usual reasons why an array's shape is not the one that a model takes. It is all
// inline, because the runtime links no other library of the project.

#ifndef INGOT_LIB_SUPPORT_SHAPEADVICE_H
#define INGOT_LIB_SUPPORT_SHAPEADVICE_H

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ingot::support {

/// The cause and its cure, each after a semicolon, or nothing. A negative size in `wanted` is free.
inline std::string adviseOnShape(std::span<const int64_t> given, std::span<const int64_t> wanted) {
  std::vector<int64_t> shape(given.begin(), given.end());
  auto fits = [&](const std::vector<int64_t> &sizes) {
    return std::ranges::equal(sizes, wanted, [](int64_t a, int64_t b) { return b < 0 || a == b; });
  };
  std::string advice;
  if (!shape.empty() && shape.size() + 1 == wanted.size()) {
    shape.insert(shape.begin(), 1);
    advice = "; the batch axis seems to be missing, which array[None] adds";
  }
  if (fits(shape))
    return advice;
  // Below four axes, nothing suggests an image.
  if (shape.size() < 4)
    return "";

  std::vector<int64_t> first = shape, last = shape;
  std::rotate(first.begin() + 1, first.end() - 1, first.end());
  std::rotate(last.begin() + 1, last.begin() + 2, last.end());
  std::string move = "; " + std::string(advice.empty() ? "" : "then ");
  if (fits(first))
    return advice + move +
           "the channels seem to be last, and moveaxis(array, -1, 1) puts them first";
  if (fits(last))
    return advice + move +
           "the channels seem to be first, and moveaxis(array, 1, -1) puts them last";
  return "";
}

} // namespace ingot::support

#endif // INGOT_LIB_SUPPORT_SHAPEADVICE_H
