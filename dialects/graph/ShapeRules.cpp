// Decides, defers or refuses what ops need of their shapes.

#include "dialects/graph/ShapeRules.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::graph {

InFlightDiagnostic emitModelError(Operation *op) {
  return emitError(op->getLoc()) << op->getName().stripDialect() << ": ";
}

bool ShapeRules::require(bool condition, const Twine &message) {
  if (!condition && !hasFailed) {
    hasFailed = true;
    InFlightDiagnostic error = emitModelError(op) << message;
    auto types = llvm::map_range(op->getOperands(), [](Value v) { return typeOf(v).str(); });
    if (!types.empty())
      error << " (operands: " << llvm::join(types, ", ") << ")";
  }
  return !hasFailed;
}

bool ShapeRules::requireAxis(int64_t axis, int64_t rank) {
  return require(axis >= 0 && axis < rank,
                 "axis " + Twine(axis) + " is out of range for rank " + Twine(rank));
}

bool ShapeRules::requireSingleValue(Value value, StringRef name) {
  Dim count = typeOf(value).getNumElements();
  return require(count == 1,
                 "'" + name + "' has " + count.str() + " elements, but must be a single value");
}

Dim ShapeRules::equal(const Dim &a, const Dim &b, const Twine &what) {
  if (a == b)
    return a;
  if (provablyLess(a, b) || provablyLess(b, a))
    require(false, what + " must be equal, but are " + a.str() + " and " + b.str());
  else
    requirements.push_back({a, b, false, (what + " must be equal").str()});
  return b.isConstant() || (b.asSymbol() && !a.isConstant() && !a.asSymbol()) ? b : a;
}

void ShapeRules::atMost(const Dim &a, const Dim &b, const Twine &what) {
  if (provablyAtMost(a, b))
    return;
  if (provablyLess(b, a))
    require(false, what + ", but " + a.str() + " exceeds " + b.str());
  else
    requirements.push_back({a, b, true, what.str()});
}

Shape ShapeRules::broadcast(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  Shape result(a.size() >= b.size() ? a : b);
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim &x = a[a.size() - back], &y = b[b.size() - back];
    size_t axis = result.size() - back;
    if (x == 1 || y == 1)
      result[axis] = x == 1 ? y : x;
    else
      result[axis] = equal(x, y, "the sizes on axis " + Twine(axis));
  }
  return result;
}

void ShapeRules::broadcastTo(ArrayRef<Dim> from, ArrayRef<Dim> to) {
  if (!require(from.size() <= to.size(), "cannot broadcast to the lower rank of " + toString(to)))
    return;
  for (size_t axis = to.size() - from.size(), i = 0; axis < to.size(); ++axis, ++i)
    if (from[i] != 1)
      equal(from[i], to[axis], "the sizes on axis " + Twine(axis));
}

Shape ShapeRules::broadcastOperands() {
  Shape result;
  for (Value operand : op->getOperands())
    result = broadcast(result, shapeOf(operand));
  return result;
}

Shape ShapeRules::reduce(Value input, ArrayRef<int64_t> axes) {
  Shape result(shapeOf(input));
  require(std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end(),
          "the axes must be ascending and distinct");
  for (int64_t axis : axes)
    if (requireAxis(axis, result.size()))
      result[axis] = 1;
  return result;
}

} // namespace ingot::graph
