// Dense, row-major arrays, as the commands pass them between files and a model.

#ifndef INGOT_TOOLS_INGOT_RUN_ARRAY_H
#define INGOT_TOOLS_INGOT_RUN_ARRAY_H

#include "runtime/Manifest.h"
#include "runtime/Memory.h"
#include "tools/ingot-run/Status.h"

namespace ingot::cli {

using artifact::ElementType;

struct ArrayView {
  ElementType type;
  std::span<const int64_t> shape;
  std::span<const std::byte> bytes;
};

struct NamedView {
  std::string name;
  ArrayView array;
};

class Array {
public:
  /// The contents are undefined.
  static absl::StatusOr<Array> allocate(ElementType type, std::vector<int64_t> shape);
  static absl::StatusOr<Array> copy(const ArrayView &array);

  std::span<std::byte> bytes() { return data; }
  ArrayView view() const { return {type, shape, data}; }

private:
  ElementType type = ElementType::F32;
  std::vector<int64_t> shape;
  runtime::Buffer storage;
  std::span<std::byte> data;
};

/// "float32[1, 3]".
std::string typeAndShape(ElementType type, std::span<const int64_t> shape);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_ARRAY_H
