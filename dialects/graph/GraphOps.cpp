// The generated op classes, and queries over ops.

#include "dialects/graph/GraphOps.h"
#include "dialects/graph/ShapeRules.h"
#include "dialects/graph/Syntax.h"

#include "llvm/ADT/TypeSwitch.h"

#include "dialects/graph/GraphInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.cpp.inc"

namespace ingot::graph {

Operation *findAnchor(Block &body) {
  for (Operation &op : body)
    if (op.hasTrait<Anchor>())
      return &op;
  return nullptr;
}

SmallVector<int64_t> getRowAxes(Operation *op) {
  if (auto softmax = dyn_cast<SoftmaxOp>(op))
    return {int64_t(softmax.getAxis())};
  if (auto norm = dyn_cast<LayerNormOp>(op))
    return llvm::to_vector(llvm::seq<int64_t>(norm.getAxis(), rankOf(norm)));
  return llvm::to_vector(op->getAttrOfType<DenseI64ArrayAttr>("axes").asArrayRef());
}

bool mayFault(Operation *op) {
  return isa<GatherOp>(op) || (isa<DivOp, RemOp>(op) && isInteger(elementOf(op->getResult(0))));
}

void forEachSymbol(Operation *root, function_ref<void(StringRef)> visit) {
  auto visitDims = [&](ArrayRef<Dim> dims) {
    for (const Dim &dim : dims)
      dim.forEachSymbol(visit);
  };
  AttrTypeWalker walker;
  walker.addWalk([&](TensorType type) { visitDims(type.getShape()); });
  walker.addWalk([&](DimsAttr dims) { visitDims(dims.getValue()); });
  root->walk([&](Operation *op) {
    for (Type type : op->getOperandTypes())
      walker.walk(type);
    for (Type type : op->getResultTypes())
      walker.walk(type);
    walker.walk(op->getAttrDictionary());
  });
}

Window::Window(Operation *op) {
  auto readCommon = [&](auto typed) {
    strides = typed.getStrides();
    dilations = typed.getDilations();
    pads = typed.getPads();
    channelsLast = typed.getChannelsLast();
  };
  TypeSwitch<Operation *>(op)
      .Case([&](ConvOp conv) {
        readCommon(conv);
        ArrayRef<Dim> filter = shapeOf(conv.getFilter());
        extents = Shape(channelsLast ? filter.drop_back(2) : filter.drop_front(2));
      })
      .Case<MaxPoolOp, AvgPoolOp>([&](auto pool) {
        readCommon(pool);
        extents = Shape(pool.getWindow());
        ceilMode = pool.getCeilMode();
      });
}

Shape Window::assemble(const Dim &batch, const Dim &channel, ArrayRef<Dim> space) const {
  Shape dims{batch};
  llvm::append_range(dims, space);
  dims.insert(dims.begin() + channelAxis(), channel);
  return dims;
}

Shape Window::source(ArrayRef<Dim> position, ArrayRef<Dim> tap) const {
  Shape place;
  for (int64_t i = 0; i < spatialRank(); ++i)
    place.push_back(position[i] * strides[i] + tap[i] * dilations[i] - pads[i]);
  return place;
}

} // namespace ingot::graph
