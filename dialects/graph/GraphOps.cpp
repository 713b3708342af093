// The generated op classes, and queries over ops.

#include "dialects/graph/GraphOps.h"
#include "dialects/graph/ShapeRules.h"
#include "dialects/graph/Syntax.h"

#include "llvm/ADT/TypeSwitch.h"

#include "dialects/graph/GraphInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.cpp.inc"

namespace ingot::graph {

bool isByteProduct(Operation *op) {
  return isa<MatMulOp, ConvOp>(op) && elementOf(op->getResult(0)).isSignedInteger(32) &&
         llvm::all_of(op->getOperands(), [](Value v) { return elementOf(v).isInteger(8); });
}

Operation *findAnchor(Block &body) {
  for (Operation &op : body)
    if (op.hasTrait<Anchor>())
      return &op;
  return nullptr;
}

SmallVector<int64_t> getRowAxes(Operation *op) {
  if (auto norm = dyn_cast<LayerNormOp>(op))
    return llvm::to_vector(llvm::seq<int64_t>(norm.getAxis(), rankOf(norm)));
  if (op->hasTrait<Reduction>())
    return llvm::to_vector(op->getAttrOfType<DenseI64ArrayAttr>("axes").asArrayRef());
  return {op->getAttrOfType<IntegerAttr>("axis").getInt()};
}

bool mayFault(Operation *op) {
  return isa<GatherOp, IndexOp, ScatterOp>(op) ||
         (isa<DivOp, RemOp>(op) && isInteger(elementOf(op->getResult(0))));
}

void forEachOwnSymbol(Operation *op, function_ref<void(StringRef)> visit) {
  auto visitDims = [&](ArrayRef<Dim> dims) {
    for (const Dim &dim : dims)
      dim.forEachSymbol(visit);
  };
  auto visitType = [&](Type type) {
    // A buffer of the plan wraps a tensor type.
    type.walk([&](TensorType tensor) { visitDims(tensor.getShape()); });
  };
  llvm::for_each(op->getOperandTypes(), visitType);
  llvm::for_each(op->getResultTypes(), visitType);
  for (StringAttr name : op->getName().getAttributeNames())
    if (auto dims = op->getAttrOfType<DimsAttr>(name))
      visitDims(dims.getValue());
}

void forEachSymbol(Operation *op, function_ref<void(StringRef)> visit) {
  op->walk([&](Operation *nested) { forEachOwnSymbol(nested, visit); });
}

ArrayRef<Dim> getBoundSymbols(Operation *op) {
  auto symbols = dyn_cast_or_null<DimsAttr>(op->getInherentAttr("symbols").value_or(nullptr));
  return symbols ? symbols.getValue() : ArrayRef<Dim>();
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
