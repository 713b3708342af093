// The layers of a model: the ops that have weights to quantize.

#ifndef INGOT_PASSES_QUANTIZE_LAYERS_H
#define INGOT_PASSES_QUANTIZE_LAYERS_H

#include "dialects/graph/Builder.h"
#include "lib/quantize/Weights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::quantize {

/// The operand that holds the weights of a convolution, of a product with one matrix, or of a large
/// table of embeddings, if they are constant floats. Otherwise null.
OpOperand *findWeights(Operation *op);

struct Layer {
  bool isTable() const { return isa<graph::GatherOp>(op); }
  /// The activations, or a table's indices.
  OpOperand &input() const { return op->getOpOperand(isTable()); }
  /// With the bias added.
  Value result() const { return (biasAdd ? biasAdd : op)->getResult(0); }
  /// Of the input and of the result.
  int64_t channelAxis(int64_t rank) const;
  /// Whether it lies in a branch or a loop, where its activations cannot be observed.
  bool isNested() const { return !isa<func::FuncOp>(op->getParentOp()); }
  /// For typical sizes.
  double countMultiplyAdds() const;
  /// What keeping it in float costs, in multiply-adds.
  double cost() const;

  Matrix readWeights() const;
  /// One for each row, or none.
  std::vector<float> readBias() const;
  /// For each tap, the share of the places at which it reads the input and not its padding.
  std::vector<double> findTapShares() const;

  /// The weights in their own shape, as a `graph.dequantize` of constants.
  Value buildWeights(graph::Builder &b, const QuantizedMatrix &rounded) const;
  /// One number for each row, shaped to broadcast to the weights or to the result.
  Value alongRows(graph::Builder &b, ArrayRef<float> values) const;
  Value alongResult(graph::Builder &b, ArrayRef<float> values) const;
  /// One number for each of the input's channels, shaped to broadcast to the weights.
  Value alongInputs(graph::Builder &b, ArrayRef<float> values) const;

  Operation *op = nullptr;
  /// A constant.
  Value weights;
  /// The sum with one constant for each channel, if that is the op's only user.
  Operation *biasAdd = nullptr;
  MatrixShape shape;
  /// The node's name, made unique.
  std::string name;
  bool sharesWeights = false;
};

/// The f32 layers, in order. Those with no weights, or with one that is not finite, are left out.
SmallVector<Layer, 0> findLayers(func::FuncOp function);

/// For a product that has constant weights and still is no layer, the reason. Otherwise empty.
StringRef explainSkip(Operation *op);

/// Gives values names that are fit to print, and that differ from each other.
class Names {
public:
  std::string take(Value value);

private:
  llvm::StringMap<int64_t> counts;
};

/// An f32 constant of `rank`, whose `values` lie along `axis`.
Value buildAlongAxis(graph::Builder &b, ArrayRef<float> values, int64_t axis, int64_t rank);
/// Of the integers that hold `format`.
Type storageOf(MLIRContext *context, const Format &format);

} // namespace ingot::quantize

#endif // INGOT_PASSES_QUANTIZE_LAYERS_H
