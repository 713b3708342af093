// Symbolic integers: the extents of tensors, and the indices that kernels compute.
//
// A Dim is a polynomial over atoms, kept in one canonical form, so that equal forms mean equal
// values. An atom is a named symbol, a loop variable with a known range, or a floordiv, min or max
// of two Dims. With `s` in [0, seq) and `c` in [0, 384):
//
//   flat = s*384 + c
//   floorDiv(flat, 384)  is  s        the remainder c is provably below 384
//   mod(flat, 384)       is  c        mod(a, b) is stored as a - b*floorDiv(a, b)
//
// That is how a reshape between two ops costs nothing in a kernel.
//
// Limits: proofs are sound but incomplete, so "not provable" never means "false". Symbols and
// variables are not negative, divisors are positive, and arithmetic wraps at 64 bits.

#ifndef INGOT_DIALECTS_GRAPH_DIM_H
#define INGOT_DIALECTS_GRAPH_DIM_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ingot {
// Ingot's compiler is written in MLIR's vocabulary throughout.
using namespace mlir;

class Dim {
public:
  struct Atom;
  using AtomRef = std::shared_ptr<const Atom>;
  /// A coefficient times a sorted, non-empty product of atoms.
  struct Term {
    int64_t coefficient;
    SmallVector<AtomRef, 2> atoms;
  };

  Dim(int64_t value = 0) : offset(value) {}
  static Dim symbol(StringRef name);
  /// The variable numbered `id`. It lies in [0, extent), or anywhere from zero up without one.
  static Dim variable(int64_t id, std::optional<Dim> extent);
  static Dim of(const AtomRef &atom);

  bool isConstant() const { return !variableTerms; }
  std::optional<int64_t> asConstant() const {
    return isConstant() ? std::optional(offset) : std::nullopt;
  }
  /// The name, if this is exactly one symbol.
  std::optional<StringRef> asSymbol() const;
  /// The term without atoms, which is the whole value of a constant.
  int64_t constant() const { return offset; }
  ArrayRef<Term> terms() const {
    return variableTerms ? ArrayRef(*variableTerms) : ArrayRef<Term>();
  }

  bool isProvablyNonNegative() const;
  bool dependsOn(const Dim &leaf) const;
  /// How much this grows with each step of `leaf`, or nothing where it is not linear in it.
  std::optional<Dim> strideOf(const Dim &leaf) const;
  /// Replaces each symbol or variable for which `replacement` has a value, and simplifies.
  Dim substitute(function_ref<std::optional<Dim>(const Atom &)> replacement) const;
  Dim substitute(const Dim &leaf, const Dim &value) const;
  void forEachSymbol(function_ref<void(StringRef)> visit) const;
  /// The value with every symbol at a typical size: for cost models, never for correctness.
  int64_t estimate() const;

  std::string str() const;

  friend Dim operator+(const Dim &a, const Dim &b);
  friend Dim operator*(const Dim &a, const Dim &b);
  friend Dim operator-(const Dim &a, const Dim &b) { return a + b * -1; }
  friend bool operator==(const Dim &a, const Dim &b) { return std::is_eq(compareForms(a, b)); }
  /// An arbitrary but fixed order of forms. It says nothing about values.
  friend std::strong_ordering compareForms(const Dim &a, const Dim &b);
  friend llvm::hash_code hash_value(const Dim &dim); // NOLINT(readability-identifier-naming)

  static Dim fromTerms(std::vector<Term> terms, int64_t constant);

private:
  int64_t offset;
  std::shared_ptr<const std::vector<Term>> variableTerms;
};

struct Dim::Atom {
  enum class Kind : uint8_t { Symbol, Variable, FloorDiv, Min, Max };
  Kind kind;
  std::string name;          ///< Of a symbol.
  int64_t id = 0;            ///< Of a variable.
  std::optional<Dim> extent; ///< Of a variable.
  Dim lhs, rhs;              ///< Of the others.

  bool isLeaf() const { return kind == Kind::Symbol || kind == Kind::Variable; }
};

/// Lets a Dim be the key of a map.
struct DimOrder {
  bool operator()(const Dim &a, const Dim &b) const { return std::is_lt(compareForms(a, b)); }
};

Dim floorDiv(const Dim &a, const Dim &b);
Dim ceilDiv(const Dim &a, const Dim &b);
Dim mod(const Dim &a, const Dim &b);
Dim minOf(const Dim &a, const Dim &b);
Dim maxOf(const Dim &a, const Dim &b);
inline Dim roundUp(const Dim &a, int64_t multiple) { return ceilDiv(a, multiple) * multiple; }
inline bool provablyAtMost(const Dim &a, const Dim &b) { return (b - a).isProvablyNonNegative(); }
inline bool provablyLess(const Dim &a, const Dim &b) { return provablyAtMost(a + 1, b); }
raw_ostream &operator<<(raw_ostream &os, const Dim &dim);

using Shape = SmallVector<Dim, 4>;

Dim product(ArrayRef<Dim> dims);
/// The row-major position of `index` in a tensor of `shape`, and the reverse.
Dim linearize(ArrayRef<Dim> index, ArrayRef<Dim> shape);
Shape delinearize(const Dim &position, ArrayRef<Dim> shape);
/// "[batch, 2*seq, 64]"
std::string toString(ArrayRef<Dim> dims);

} // namespace ingot

#endif // INGOT_DIALECTS_GRAPH_DIM_H
