// Measures shapes against the limits.

#include "lib/frontends/Limits.h"

#include "llvm/Support/FormatVariadic.h"

namespace ingot::frontends {

constexpr size_t kMaxRank = 32;
/// The most atoms in one extent, nested ones included.
constexpr int kMaxAtoms = 256;
/// The most terms that the product of a shape's extents may expand to.
constexpr double kMaxTerms = 4096;

static bool fitsBudget(const Dim &dim, int &atoms) {
  for (const Dim::Term &term : dim.terms()) {
    atoms -= term.atoms.size();
    if (atoms < 0 || !fitsExtent(term.coefficient))
      return false;
    for (const Dim::AtomRef &atom : term.atoms)
      if (!fitsBudget(atom->lhs, atoms) || !fitsBudget(atom->rhs, atoms))
        return false;
  }
  return fitsExtent(dim.constant());
}

bool isTractable(const Dim &dim) {
  int atoms = kMaxAtoms;
  return dim.isConstant() || fitsBudget(dim, atoms);
}

std::optional<std::string> findExcess(ArrayRef<Dim> shape, Type element) {
  if (shape.size() > kMaxRank)
    return llvm::formatv("has {0} axes, but at most {1} are supported", shape.size(), kMaxRank);
  double bytes = graph::byteWidth(element), terms = 1;
  for (const Dim &extent : shape) {
    bytes *= std::max<int64_t>(extent.asConstant().value_or(1), 1);
    terms *= std::max<size_t>(extent.terms().size() + (extent.constant() != 0), 1);
  }
  if (terms > kMaxTerms || !llvm::all_of(shape, isTractable))
    return "has a shape that is too involved to follow; fix the inputs' extents with --dim";
  if (bytes > double(kMaxExtent))
    return "is too large, with the shape " + toString(shape);
  return std::nullopt;
}

} // namespace ingot::frontends
