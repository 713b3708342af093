// Turns what ops need of their shapes, and cannot prove, into run-time checks.

#include "dialects/graph/ShapeRules.h"
#include "passes/Passes.h"

namespace ingot {
#define GEN_PASS_DEF_CHECKSHAPES
#include "passes/Passes.h.inc"

using namespace graph;

/// `checked` holds what is known at the start of `block`. What a region checks holds only in it.
static void addChecks(Block &block, llvm::DenseSet<std::pair<Attribute, unsigned>> checked) {
  for (Operation &op : block) {
    for (Region &region : op.getRegions())
      addChecks(region.front(), checked);
    if (auto check = dyn_cast<CheckOp>(op))
      checked.insert({check.getSidesAttr(), check.getAtMost()});
    if (!isa<TensorOp>(op))
      continue;
    ShapeRules rules(&op);
    cast<TensorOp>(op).inferShape(rules);
    OpBuilder builder(&op);
    for (const ShapeRules::Requirement &need : rules.undecided()) {
      auto sides = DimsAttr::get(op.getContext(), Shape{need.lhs, need.rhs});
      if (checked.insert({sides, need.atMost}).second)
        CheckOp::create(builder, op.getLoc(), sides.getValue(), need.atMost,
                        (op.getName().stripDialect() + ": " + need.what).str());
    }
  }
}

namespace {
struct CheckShapes : impl::CheckShapesBase<CheckShapes> {
  void runOnOperation() override {
    for (Block &block : getOperation())
      addChecks(block, {});
  }
};
} // namespace

} // namespace ingot
