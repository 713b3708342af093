// Reads the numbers of a constant.

#ifndef INGOT_DIALECTS_GRAPH_LITERAL_H
#define INGOT_DIALECTS_GRAPH_LITERAL_H

#include "dialects/graph/GraphOps.h"

namespace ingot::graph {

class Literal {
public:
  /// Takes a constant of f32 or of integers, or any view of a uniform one. Its shape is static.
  static std::optional<Literal> of(Value value);

  /// By row-major position.
  double operator[](int64_t position) const;
  int64_t size() const { return count; }
  /// The least and the greatest element, or NaN for both if there is one.
  std::pair<double, double> bounds() const;
  /// The number that all elements are, if they are all one.
  std::optional<double> uniform() const;
  /// The value for each of the `extent` places along an axis, which is counted back from the last,
  /// if the constant varies along no other.
  std::optional<std::vector<double>> along(int64_t axisFromEnd, int64_t extent) const;

private:
  TensorType type;
  int64_t count = 0;
  std::optional<double> splat;
  ArrayRef<char> bytes;
};

/// `Literal::uniform`, for any value.
std::optional<double> readUniform(Value value);

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_LITERAL_H
