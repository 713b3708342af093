// Builds a graph.if, or only the branch that is always taken.

#include "lib/frontends/compose/Branches.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

Value readCondition(Site &site, Builder &b, Value condition, StringRef role) {
  if (condition && !isBool(elementOf(condition)))
    return site.fail("'{0}' must be a bool, but is {1}", role, typeOf(condition).str());
  if (condition && !typeOf(condition).isStatic() &&
      site.checks().equal(typeOf(condition).getNumElements(), 1, "'" + role + "' must be one bool"))
    return b.reshape(condition, {});
  return site.single(condition, role);
}

std::optional<bool> decide(Site &site, Value condition) {
  std::optional<Shape> known = site.known(condition);
  if (!known || !known->front().isConstant())
    return std::nullopt;
  return known->front() != 0;
}

static bool branchesAgree(Site &site, ValueRange first, ValueRange second, Value condition) {
  for (auto [index, a, b] : llvm::enumerate(first, second)) {
    if (elementOf(a) == elementOf(b) && rankOf(a) == rankOf(b))
      continue;
    std::optional<Shape> test = site.known(condition);
    site.fail("the branches give {0} and {1} for output {2}, but must agree in element type and "
              "rank unless the condition is known when compiling{3}",
              typeOf(a).str(), typeOf(b).str(), index,
              test ? "; fix the extents that it tests with " + site.optionToFix(*test) : "");
    return false;
  }
  return true;
}

FailureOr<SmallVector<Value>> choose(Site &site, Builder &b, Value condition,
                                     BranchBuilder branch) {
  if (!condition)
    return failure();
  if (std::optional<bool> taken = decide(site, condition))
    return branch(*taken);

  // A null Value is how a region fails.
  auto build = [&](bool holds) {
    ShapeEvaluator::Scope region(site.evaluator());
    return branch(holds).value_or(SmallVector<Value>(1));
  };
  SmallVector<Value> first;
  return b.branch(
      condition, [&](ValueRange) { return first = build(true); },
      [&](ValueRange) {
        SmallVector<Value> second = build(false);
        if (llvm::is_contained(first, Value()) || llvm::is_contained(second, Value()))
          return SmallVector<Value>(1);
        // The builder reports different numbers of values.
        bool agree = first.size() != second.size() || branchesAgree(site, first, second, condition);
        return agree ? second : SmallVector<Value>(1);
      });
}

} // namespace ingot::frontends
