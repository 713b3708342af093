// NumPy's .npy format, versions 1 to 3.
//
// Big-endian and Fortran-ordered arrays are converted. NumPy has no bfloat16: ml_dtypes saves it as
// two opaque bytes, '<V2', and so that is how it is read and written here.

#ifndef INGOT_TOOLS_INGOT_RUN_NPY_H
#define INGOT_TOOLS_INGOT_RUN_NPY_H

#include "tools/ingot-run/Array.h"

#include <functional>

namespace ingot::cli {

/// Fills the span from a stream and gives the number of bytes, which is less only at the end.
using ReadBytes = std::function<absl::StatusOr<size_t>(std::span<std::byte>)>;

struct NpyHeader {
  ElementType type = ElementType::F32;
  bool bigEndian = false;
  bool fortranOrder = false;
  std::vector<int64_t> shape;
};

/// Reads a stream that holds exactly one array, piece by piece.
class NpyReader {
public:
  static absl::StatusOr<NpyReader> open(ReadBytes source);

  ElementType type() const { return header.type; }
  const std::vector<int64_t> &shape() const { return header.shape; }
  /// The next elements in row-major order, as an array of `piece`. They must exist.
  absl::StatusOr<Array> read(std::vector<int64_t> piece);

private:
  absl::Status fill(Array &array);

  ReadBytes source;
  NpyHeader header;
  /// In bytes.
  size_t position = 0, size = 0;
  /// An array in Fortran order has to be read at once.
  Array whole;
};

absl::StatusOr<Array> readNpyFile(const std::string &path);

/// All that precedes the array's bytes in a .npy file.
std::string npyHeader(const ArrayView &array);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_NPY_H
