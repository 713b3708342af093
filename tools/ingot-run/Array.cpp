// Allocates arrays whose shapes come from files and command lines, and so may be absurd.

#include "tools/ingot-run/Array.h"

#include "runtime/Error.h"

#include <algorithm>

namespace ingot::cli {

absl::StatusOr<Array> Array::allocate(ElementType type, std::vector<int64_t> shape) {
  std::optional<size_t> size = byteSize(type, shape);
  if (!size)
    return failure("the size of ", typeAndShape(type, shape), " overflows");
  Array array;
  try {
    array.data = {array.storage.reserve(*size), *size};
  } catch (const runtime::Error &error) {
    return failure(error.what(), " for ", typeAndShape(type, shape));
  }
  array.type = type;
  array.shape = std::move(shape);
  return array;
}

absl::StatusOr<Array> Array::copy(const ArrayView &array) {
  absl::StatusOr<Array> copy = allocate(array.type, {array.shape.begin(), array.shape.end()});
  if (copy.ok())
    std::ranges::copy(array.bytes, copy->bytes().begin());
  return copy;
}

std::string typeAndShape(ElementType type, std::span<const int64_t> shape) {
  return toString(type) + artifact::toString(shape);
}

} // namespace ingot::cli
