// Decodes the elements of constants where they lie.

#include "dialects/graph/Literal.h"
#include "dialects/graph/Constants.h"

#include <cmath>
#include <cstring>

namespace ingot::graph {

std::optional<Literal> Literal::of(Value value) {
  Literal literal;
  literal.type = typeOf(value);
  Type element = elementOf(value);
  if (!literal.type.isStatic() || !(element.isF32() || isInteger(element)))
    return std::nullopt;
  literal.count = literal.type.getNumElements().constant();
  literal.splat = getUniformValue(value);
  if (literal.splat)
    return literal;
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant || literal.count == 0)
    return std::nullopt;
  // Only splats and bools need storage.
  SmallVector<char, 0> unused;
  literal.bytes = getBytes(constant.getValue(), unused);
  return literal;
}

template <typename T>
static double load(ArrayRef<char> bytes, int64_t position) {
  T number;
  std::memcpy(&number, bytes.data() + position * sizeof(T), sizeof(T));
  return double(number);
}

double Literal::operator[](int64_t position) const {
  if (splat)
    return *splat;
  auto integer = dyn_cast<IntegerType>(type.getElementType());
  if (!integer)
    return load<float>(bytes, position);
  bool isSigned = integer.isSigned();
  switch (integer.getWidth()) {
  case 8:
    return (isSigned ? load<int8_t> : load<uint8_t>)(bytes, position);
  case 16:
    return (isSigned ? load<int16_t> : load<uint16_t>)(bytes, position);
  case 32:
    return (isSigned ? load<int32_t> : load<uint32_t>)(bytes, position);
  default:
    return (isSigned ? load<int64_t> : load<uint64_t>)(bytes, position);
  }
}

std::pair<double, double> Literal::bounds() const {
  double least = (*this)[0], most = least;
  for (int64_t i = 1; !splat && i < count; ++i) {
    double number = (*this)[i];
    if (std::isnan(number))
      return {number, number};
    least = std::min(least, number);
    most = std::max(most, number);
  }
  return {least, most};
}

std::optional<double> Literal::uniform() const {
  auto [least, most] = bounds();
  return least == most ? std::optional(least) : std::nullopt;
}

std::optional<std::vector<double>> Literal::along(int64_t axisFromEnd, int64_t extent) const {
  if (std::optional<double> number = uniform())
    return std::vector<double>(extent, *number);
  ArrayRef<Dim> shape = type.getShape();
  if (count != extent || axisFromEnd >= type.getRank() || shape.end()[-1 - axisFromEnd] != extent)
    return std::nullopt;
  std::vector<double> numbers(extent);
  for (int64_t i = 0; i < extent; ++i)
    numbers[i] = (*this)[i];
  return numbers;
}

std::optional<double> readUniform(Value value) {
  std::optional<Literal> literal = Literal::of(value);
  return literal ? literal->uniform() : getUniformValue(value);
}

} // namespace ingot::graph
