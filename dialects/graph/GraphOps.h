// The graph dialect: a model as pure operations on tensors with symbolic shapes.

#ifndef INGOT_DIALECTS_GRAPH_GRAPHOPS_H
#define INGOT_DIALECTS_GRAPH_GRAPHOPS_H

#include "dialects/graph/GraphTypes.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/StringSet.h"

namespace ingot::graph {

class ShapeRules;

// GraphBase.td says what each of these means.
template <typename Op>
class Elementwise : public OpTrait::TraitBase<Op, Elementwise> {};
template <typename Op>
class View : public OpTrait::TraitBase<Op, View> {};
template <typename Op>
class Anchor : public OpTrait::TraitBase<Op, Anchor> {};
template <typename Op>
class Reduction : public OpTrait::TraitBase<Op, Reduction> {};
template <typename Op>
class OnFloats : public OpTrait::TraitBase<Op, OnFloats> {};
template <typename Op>
class OnNumbers : public OpTrait::TraitBase<Op, OnNumbers> {};
template <typename Op>
class OnBits : public OpTrait::TraitBase<Op, OnBits> {};
template <typename Op>
class YieldsBool : public OpTrait::TraitBase<Op, YieldsBool> {};

/// Whether a matmul or a convolution multiplies 8-bit integers into si32 sums.
bool isByteProduct(Operation *op);

LogicalResult verifyTensorOp(Operation *op);
/// Checks the body of a fusion or a kernel against the types that it takes and gives.
LogicalResult verifyKernelBody(Operation *owner, Block &body, TypeRange inputs, TypeRange results,
                               bool allowsManyAnchors = false);

} // namespace ingot::graph

#include "dialects/graph/GraphInterfaces.h.inc"

#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.h.inc"

namespace ingot::graph {

/// On a function's arguments and results: the model's name for that input or output.
inline constexpr StringLiteral kNameAttr = "graph.name";
/// On a function: a dictionary from symbols to their least and greatest values.
inline constexpr StringLiteral kBoundsAttr = "graph.bounds";
/// On a module: whose promotion rules apply. Without it, no conversion is implicit.
inline constexpr StringLiteral kPromotionAttr = "graph.promotion";
/// On a module: a hash of the model that it was imported from.
inline constexpr StringLiteral kFingerprintAttr = "graph.fingerprint";

/// The anchor in the body of a fusion or a kernel, if there is one.
Operation *findAnchor(Block &body);
/// The axes that a reduction, a softmax, a norm, a running sum or a sort runs along.
SmallVector<int64_t> getRowAxes(Operation *op);
/// Whether some data makes `op` fail the run.
bool mayFault(Operation *op);
/// Visits each symbol in the types and attributes of `op` and of the ops nested in it.
void forEachSymbol(Operation *op, function_ref<void(StringRef)> visit);
/// The same without the nested ops.
void forEachOwnSymbol(Operation *op, function_ref<void(StringRef)> visit);
/// The symbols that `op` binds for the rest of its block, in this dialect or in the plan.
ArrayRef<Dim> getBoundSymbols(Operation *op);
/// Checks that each symbol in `block` is among `bound`, or is bound once, before it is used.
LogicalResult verifySymbolScopes(Block &block, llvm::StringSet<> bound);

/// The geometry that convolutions and pools share.
struct Window {
  explicit Window(Operation *op);

  int64_t spatialRank() const { return strides.size(); }
  int64_t channelAxis() const { return channelsLast ? spatialRank() + 1 : 1; }
  /// The spatial part of an input's or a result's shape or index.
  ArrayRef<Dim> space(ArrayRef<Dim> dims) const {
    return dims.slice(channelsLast ? 1 : 2, spatialRank());
  }
  /// Puts a shape or an index together in this layout.
  Shape assemble(const Dim &batch, const Dim &channel, ArrayRef<Dim> space) const;
  /// The place in the input that `tap` of the window at `position` reads; it may lie in padding.
  Shape source(ArrayRef<Dim> position, ArrayRef<Dim> tap) const;
  bool isPadded() const {
    return llvm::any_of(pads, [](int64_t pad) { return pad != 0; });
  }

  Shape extents;
  ArrayRef<int64_t> strides, dilations, pads;
  bool channelsLast = false, ceilMode = false;
};

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_GRAPHOPS_H
