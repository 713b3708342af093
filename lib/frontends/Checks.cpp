// Decides needs, or defers them to run time.

#include "lib/frontends/Checks.h"
#include "lib/frontends/Limits.h"

namespace ingot::frontends {

bool isFromData(const Dim &dim) {
  // Builder::freshSymbol puts this mark in each name, and no input's symbol can hold it.
  bool found = false;
  dim.forEachSymbol([&](StringRef name) { found |= name.contains('#'); });
  return found;
}

Dim isLess(const Dim &a, const Dim &b) {
  // Models compare extents with INT64_MAX, whose difference from anything could wrap.
  if (!fitsExtent(a) || !fitsExtent(b))
    return a.constant() < b.constant();
  return minOf(maxOf(b - a, 0), 1);
}

Dim isEqual(const Dim &a, const Dim &b) { return 1 - isLess(a, b) - isLess(b, a); }

Dim lesserOf(const Dim &a, const Dim &b) {
  Dim less = isLess(a, b);
  return less.isConstant() ? (less == 1 ? a : b) : minOf(a, b);
}

Dim greaterOf(const Dim &a, const Dim &b) {
  Dim less = isLess(a, b);
  return less.isConstant() ? (less == 1 ? b : a) : maxOf(a, b);
}

bool Checks::equal(const Dim &a, const Dim &b, const Twine &what) {
  if (isLess(a, b) == 1 || isLess(b, a) == 1)
    return false;
  if (a != b)
    graph::CheckOp::create(builder, location, ArrayRef<Dim>{a, b}, /*at_most=*/false, what.str());
  return true;
}

bool Checks::atMost(const Dim &a, const Dim &b, const Twine &what) {
  Dim exceeds = isLess(b, a);
  if (!exceeds.isConstant())
    graph::CheckOp::create(builder, location, ArrayRef<Dim>{a, b}, /*at_most=*/true, what.str());
  return exceeds != 1;
}

bool Checks::assumeAtMost(const Dim &a, const Dim &b) {
  if (Dim exceeds = isLess(b, a); exceeds.isConstant())
    return exceeds == 0;
  if (!assumesOfData && isFromData(b - a))
    return false;
  // Symbols range from zero, so putting s + 1 for each s describes the inputs that are not empty.
  Dim slack = (b - a).substitute([](const Dim::Atom &leaf) { return Dim::symbol(leaf.name) + 1; });
  return slack.isProvablyNonNegative() && atMost(a, b, "a dynamic axis cannot be empty here");
}

/// The lesser and the greater of two values, where their order can be relied on.
static std::optional<std::pair<Dim, Dim>> order(Checks &checks, const Dim &a, const Dim &b) {
  // A proof of either order is better than an assumption of the other.
  if (isLess(a, b) != 0 && checks.assumeAtMost(a, b))
    return {{a, b}};
  if (checks.assumeAtMost(b, a))
    return {{b, a}};
  return std::nullopt;
}

Dim Checks::min(const Dim &a, const Dim &b) {
  auto ordered = order(*this, a, b);
  return ordered ? ordered->first : minOf(a, b);
}

Dim Checks::max(const Dim &a, const Dim &b) {
  auto ordered = order(*this, a, b);
  return ordered ? ordered->second : maxOf(a, b);
}

} // namespace ingot::frontends
