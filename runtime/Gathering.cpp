// Concatenates pieces, or reduces them in 64 bits and rounds once.

#include "runtime/Gathering.h"

#include "runtime/Error.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

namespace ingot::runtime {
namespace {

using artifact::BatchRole;
using artifact::Relation;

// Elements need no alignment, and are little-endian like the artifact.
uint64_t loadBits(const void *data, size_t index, size_t width) {
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const std::byte *>(data) + index * width, width);
  return bits;
}

void storeBits(std::byte *data, size_t index, size_t width, uint64_t bits) {
  std::memcpy(data + index * width, &bits, width);
}

// A half is a float with a shorter mantissa and an exponent that is 112 less. The C++ library's
// conversions are missing from some systems.
constexpr float kHalfScale = 0x1p112F;

float fromHalf(uint32_t bits) {
  uint32_t magnitude = (bits & 0x7fff) << 13;
  float value = (bits & 0x7c00) == 0x7c00 ? std::bit_cast<float>(magnitude | 0x7f800000)
                                          : std::bit_cast<float>(magnitude) * kHalfScale;
  return bits & 0x8000 ? -value : value;
}

/// Drops the `count` lowest bits, with ties to even.
uint32_t roundOff(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

uint32_t toHalf(float value) {
  uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  uint32_t magnitude = roundOff(std::bit_cast<uint32_t>(std::fabs(value) / kHalfScale), 13);
  return sign | (std::isnan(value) ? 0x7e00 : std::min<uint32_t>(magnitude, 0x7c00));
}

uint64_t floatBits(ingot_type type, double value) {
  auto single = static_cast<float>(value);
  if (type == INGOT_F64)
    return std::bit_cast<uint64_t>(value);
  if (type == INGOT_F16)
    return toHalf(single);
  if (type == INGOT_BF16)
    return std::isnan(single) ? 0x7fc0 : roundOff(std::bit_cast<uint32_t>(single), 16);
  return std::bit_cast<uint32_t>(single);
}

double reduceFloats(Relation relation, std::span<const Piece> pieces, size_t index) {
  if (relation == Relation::Max || relation == Relation::Min) {
    double best = loadFloat(*pieces.front().tensor, index);
    for (const Piece &piece : pieces)
      if (double value = loadFloat(*piece.tensor, index);
          std::isnan(value) || (relation == Relation::Max ? value > best : value < best))
        best = value;
    return best;
  }
  double sum = 0, weights = 0;
  for (const Piece &piece : pieces) {
    // The mean of nothing is NaN, and adds nothing.
    double weight = relation == Relation::Mean ? piece.weight : 1;
    sum += weight == 0 ? 0 : weight * loadFloat(*piece.tensor, index);
    weights += weight;
  }
  return relation == Relation::Mean ? sum / weights : sum;
}

uint64_t reduceIntegers(Relation relation, std::span<const Piece> pieces, size_t index) {
  const ingot_tensor &first = *pieces.front().tensor;
  size_t width = ingot_type_size(first.type);
  // With its sign flipped, a signed integer orders as an unsigned one.
  uint64_t sign = first.type >= INGOT_I8 && first.type <= INGOT_I64 ? 1ULL << (8 * width - 1) : 0;
  uint64_t result = loadBits(first.data, index, width);
  for (const Piece &piece : pieces.subspan(1)) {
    uint64_t value = loadBits(piece.tensor->data, index, width);
    if (relation == Relation::Sum)
      result += value;
    else if (((value ^ sign) > (result ^ sign)) == (relation == Relation::Max))
      result = value;
  }
  return result;
}

size_t product(const int64_t *first, const int64_t *last) {
  return std::accumulate(first, last, size_t{1}, std::multiplies());
}

/// Turns positions in a share into positions in the batch, in `count` elements from `first` on.
void addOffsets(const BatchRole &role, const Piece &piece, size_t first, size_t count,
                std::byte *copy) {
  const ingot_tensor &tensor = *piece.tensor;
  size_t width = ingot_type_size(tensor.type);
  size_t stride = product(tensor.shape + role.offsetAxis + 1, tensor.shape + tensor.rank);
  for (size_t index = 0; index < count; ++index) {
    uint64_t offset = role.offsets[(first + index) / stride % role.offsets.size()];
    storeBits(copy, index, width, loadBits(copy, index, width) + offset * piece.firstSample);
  }
}

void concatenate(const BatchRole &role, int64_t blocks, std::span<const Piece> pieces,
                 std::byte *whole) {
  const ingot_tensor &first = *pieces.front().tensor;
  size_t rows = product(first.shape, first.shape + role.axis) * blocks;
  size_t width = ingot_type_size(first.type);
  for (size_t row = 0; row < rows; ++row)
    for (const Piece &piece : pieces) {
      size_t bytes = piece.tensor->bytes / rows;
      std::memcpy(whole, static_cast<const std::byte *>(piece.tensor->data) + row * bytes, bytes);
      if (!role.offsets.empty())
        addOffsets(role, piece, row * bytes / width, bytes / width, whole);
      whole += bytes;
    }
}

} // namespace

double loadFloat(const ingot_tensor &tensor, size_t index) {
  uint64_t bits = loadBits(tensor.data, index, ingot_type_size(tensor.type));
  auto narrow = static_cast<uint32_t>(bits);
  if (tensor.type == INGOT_F64)
    return std::bit_cast<double>(bits);
  if (tensor.type == INGOT_F16)
    return fromHalf(narrow);
  return std::bit_cast<float>(tensor.type == INGOT_BF16 ? narrow << 16 : narrow);
}

double readSingle(const ingot_tensor &tensor) {
  if (tensor.bytes == 0)
    throw malformed("gives an empty internal output");
  return loadFloat(tensor, 0);
}

void gatherShape(const BatchRole &role, int64_t blocks, std::span<const Piece> pieces,
                 std::span<int64_t> shape) {
  std::copy_n(pieces.front().tensor->shape, shape.size(), shape.begin());
  for (const Piece &piece : pieces)
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t extent = piece.tensor->shape[axis];
      bool isSplit = role.relation == Relation::Split && axis == role.axis;
      if (isSplit ? extent != 0 && (blocks == 0 || extent % blocks != 0) : extent != shape[axis])
        throw malformed("gives its replicas results whose shapes do not fit together");
      if (isSplit && &piece != &pieces.front())
        shape[axis] += extent;
    }
}

void gather(const BatchRole &role, int64_t blocks, std::span<const Piece> pieces,
            std::byte *whole) {
  const ingot_tensor &first = *pieces.front().tensor;
  if (pieces.size() == 1 || role.relation == Relation::Same) {
    std::memcpy(whole, first.data, first.bytes);
    return;
  }
  if (role.relation == Relation::Split)
    return concatenate(role, blocks, pieces, whole);
  size_t width = ingot_type_size(first.type);
  bool isFloat = artifact::isFloat(static_cast<artifact::ElementType>(first.type));
  for (size_t index = 0; index < first.bytes / width; ++index)
    storeBits(whole, index, width,
              isFloat ? floatBits(first.type, reduceFloats(role.relation, pieces, index))
                      : reduceIntegers(role.relation, pieces, index));
}

} // namespace ingot::runtime
