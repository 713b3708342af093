// Cross-layer equalisation, after Nagel et al. For positive factors `s`, one for each channel,
//
//   conv(relu(conv(x, a) + b), c)   is   conv(relu(conv(x, a/s) + b/s), c*s)
//
// and `s` is chosen so that each channel has the same range in both filters, which lets one scale
// serve a whole filter. A clamp at other than 0, as in ReLU6, gets a bound for each channel.

#include "dialects/graph/Constants.h"
#include "lib/quantize/Smoothing.h"
#include "passes/Passes.h"
#include "passes/quantize/Sites.h"

namespace ingot {
#define GEN_PASS_DEF_EQUALIZELAYERS
#include "passes/Passes.h.inc"

using namespace graph;
using namespace quantize;

namespace {
/// The way from one layer's result to the only op that it reaches.
struct Link {
  Operation *next = nullptr;
  /// The bias and the bounds on the way, which scale with the channels.
  SmallVector<OpOperand *> constants;
};
} // namespace

static Link follow(const Layer &layer) {
  Link link;
  for (Value value = layer.op->getResult(0); value.hasOneUse();) {
    OpOperand &use = *value.use_begin();
    Operation *op = use.getOwner();
    if (op == layer.biasAdd || matchClamp(op)) {
      OpOperand &other = op->getOpOperand(1 - use.getOperandNumber());
      if (getUniformValue(other.get()) != 0.0)
        link.constants.push_back(&other);
    } else if (!isa<MaxPoolOp, AvgPoolOp>(op) ||
               Window(op).channelAxis() != layer.channelAxis(rankOf(value))) {
      link.next = op;
      break;
    }
    value = op->getResult(0);
  }
  return link;
}

static void equalize(ArrayRef<const Layer *> chain) {
  std::vector<Matrix> weights;
  std::vector<std::vector<float>> biases;
  for (const Layer *layer : chain) {
    weights.push_back(layer->readWeights());
    biases.push_back(layer->readBias());
  }
  for (auto [first, second, factors] :
       llvm::zip(chain, chain.drop_front(), equalizeChain(weights, biases))) {
    OpBuilder insertion(first->op);
    graph::Builder b(insertion, first->op->getLoc());
    SmallVector<OpOperand *> constants = follow(*first).constants;
    first->op->setOperand(1, b.div(first->op->getOperand(1), first->alongRows(b, factors)));
    for (OpOperand *constant : constants) {
      insertion.setInsertionPoint(constant->getOwner());
      constant->set(b.div(constant->get(), first->alongResult(b, factors)));
    }
    insertion.setInsertionPoint(second->op);
    second->op->setOperand(1, b.mul(second->op->getOperand(1), second->alongInputs(b, factors)));
  }
}

namespace {
struct EqualizeLayers : impl::EqualizeLayersBase<EqualizeLayers> {
  void runOnOperation() override {
    SmallVector<Layer, 0> layers = findLayers(getOperation());
    llvm::erase_if(layers, [](const Layer &l) { return l.isTable() || l.sharesWeights; });
    DenseMap<Operation *, const Layer *> unvisited;
    for (const Layer &layer : layers)
      unvisited[layer.op] = &layer;
    for (const Layer &start : layers) {
      SmallVector<const Layer *> chain;
      for (const Layer *layer = unvisited.lookup(start.op); layer;) {
        chain.push_back(layer);
        unvisited.erase(layer->op);
        const Layer *next = unvisited.lookup(follow(*layer).next);
        int64_t rank = rankOf(layer->result());
        layer = next && next->channelAxis(rank) == layer->channelAxis(rank) ? next : nullptr;
      }
      if (chain.size() > 1)
        equalize(chain);
    }
  }
};
} // namespace

} // namespace ingot
