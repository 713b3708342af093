// Python's bools, ints and floats, and its arithmetic on them.
//
// A number is kept in the most exact form that serves. With `s` an extent of an input:
//
//   s // 2 + 1,  s > 4      a Dim; a bool is 0 or 1
//   s * 1.5                 the fraction 3*s over 2, so that int(s * 1.5) is a Dim again
//   0.1                     a double
//   x.item(),  s ** 0.5     a tensor of rank 0, which the run computes
//
// Limits: ints have 64 bits, and a float that is divided by zero gives infinity, not an error.

#ifndef INGOT_LIB_FRONTENDS_TORCH_NUMBER_H
#define INGOT_LIB_FRONTENDS_TORCH_NUMBER_H

#include "dialects/graph/Builder.h"

namespace ingot::frontends {
class Site;
} // namespace ingot::frontends

namespace ingot::frontends::torch {

class Number {
public:
  enum class Kind : uint8_t { Bool, Int, Float };
  struct Fraction {
    Dim numerator;
    int64_t denominator;
  };

  Number(const Dim &value = 0, Kind kind = Kind::Int) : type(kind), exact({value, 1}) {}
  static Number ofDouble(double value);
  static Number ofFraction(const Fraction &value);
  /// The one element of a tensor.
  static Number ofTensor(graph::Builder &b, Value tensor);

  Kind kind() const { return type; }
  /// i1, si64 or f64.
  static Type elementFor(Kind kind, MLIRContext *context);

  /// The value of a bool or an int, unless it takes a tensor to compute it.
  std::optional<Dim> asDim() const;
  std::optional<double> asConstant() const;
  std::optional<Fraction> asFraction() const { return exact; }
  /// A tensor of rank 0.
  Value toTensor(graph::Builder &b) const;
  /// The same number, as a Dim if the evaluator has come to know it.
  Number refined(Site &site) const;

private:
  Kind type;
  std::optional<Fraction> exact;
  std::optional<double> real;
  Value computed;
};

/// Applies a function of Python's `operator` or `math`, or one of `max`, `min`, `round`, `float`
/// and `ite`. Nothing if there is no such function of these operands.
std::optional<Number> apply(Site &site, graph::Builder &b, StringRef name,
                            ArrayRef<Number> operands);

/// Fails each run in which `condition` is false. Gives false if that is every run.
[[nodiscard]] bool require(Site &site, graph::Builder &b, const Number &condition,
                           const Twine &what);

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_NUMBER_H
