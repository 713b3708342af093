// Makes the layers of an f16, bf16 or f64 model f32 ones, which is what can be quantized.

#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/quantize/Layers.h"

namespace ingot {
#define GEN_PASS_DEF_WIDENLAYERS
#include "passes/Passes.h.inc"

using namespace graph;

static Value widen(graph::Builder &b, Operation *op) {
  Type element = elementOf(op->getResult(0)), real = Float32Type::get(b.getContext());
  if (!quantize::findWeights(op) || element == real)
    return {};
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value v) { return isFloat(elementOf(v)) ? b.cast(v, real) : v; });
  return b.cast(b.recreate(op, operands), element);
}

namespace {
struct WidenLayers : impl::WidenLayersBase<WidenLayers> {
  void runOnOperation() override { rewriteInOrder(getOperation(), widen); }
};
} // namespace

} // namespace ingot
