// Turns what ops need of their shapes, and cannot prove, into run-time checks.

#include "dialects/graph/ShapeRules.h"
#include "passes/Passes.h"

namespace ingot {
#define GEN_PASS_DEF_CHECKSHAPES
#include "passes/Passes.h.inc"

using namespace graph;

namespace {
struct CheckShapes : impl::CheckShapesBase<CheckShapes> {
  void runOnOperation() override {
    llvm::DenseSet<std::pair<Attribute, unsigned>> checked;
    getOperation().walk([&](Operation *op) {
      if (auto check = dyn_cast<CheckOp>(op))
        checked.insert({check.getSidesAttr(), check.getAtMost()});
      if (!isa<TensorOp>(op))
        return;
      ShapeRules rules(op);
      cast<TensorOp>(op).inferShape(rules);
      OpBuilder builder(op);
      for (const ShapeRules::Requirement &need : rules.undecided()) {
        auto sides = DimsAttr::get(&getContext(), Shape{need.lhs, need.rhs});
        if (checked.insert({sides, need.atMost}).second)
          CheckOp::create(builder, op->getLoc(), sides.getValue(), need.atMost,
                          (op->getName().stripDialect() + ": " + need.what).str());
      }
    });
  }
};
} // namespace

} // namespace ingot
