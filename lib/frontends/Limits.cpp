// Counts the axes, bytes and terms of a shape.

#include "lib/frontends/Limits.h"

#include "llvm/Support/FormatVariadic.h"

namespace ingot::frontends {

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
  if (terms > kMaxShapeTerms || !llvm::all_of(shape, isTractable))
    return "has a shape that is too involved to follow; fix the inputs' extents with --dim";
  if (bytes > double(kMaxExtent))
    return "is too large, with the shape " + toString(shape) + "; the limit is 2^48 bytes";
  return std::nullopt;
}

std::optional<std::string> findStoredExcess(ArrayRef<int64_t> extents, Type element) {
  Shape shape(extents.begin(), extents.end());
  if (llvm::any_of(extents, [](int64_t extent) { return extent < 0; }))
    return "has a negative extent in its shape, " + toString(shape);
  return findExcess(shape, element);
}

} // namespace ingot::frontends
