// Walks back from each output.

#include "lib/driver/quantize/Parts.h"
#include "dialects/graph/Functions.h"
#include "dialects/graph/Signature.h"
#include "lib/support/Printable.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::driver {
using namespace graph;

/// A concat of more than this is a stack of like things, such as the steps of a sequence.
constexpr size_t kMostParts = 16;
/// Bounds the work on concats of concats.
constexpr int kDeepest = 3;

namespace {
class PartFinder {
public:
  PartFinder(func::FuncOp function, ArrayRef<quantize::Layer> layers) {
    Block &body = function.front();
    for (const quantize::Layer &layer : layers)
      affected.insert(body.findAncestorOpInBlock(*layer.op));
    for (Operation &op : body) {
      if (llvm::any_of(readBy(&op), [&](Value v) { return isAffected(v); }))
        affected.insert(&op);
      for (const Dim &symbol : affected.contains(&op) ? getBoundSymbols(&op) : ArrayRef<Dim>())
        unsteady.insert(*symbol.asSymbol());
    }
  }

  void addOutput(Value output, const std::string &name) {
    quantize::Names names;
    for (SmallVector<Value> pending{output}; !pending.empty();) {
      Value value = pending.pop_back_val();
      if (!isAffected(value) || !seen.insert(value).second)
        continue;
      if (!isComparable(value))
        llvm::append_range(pending, llvm::reverse(readBy(value.getDefiningOp())));
      else
        split(value, {value == output ? name : names.take(value), value,
                      [](graph::Builder &, Value whole) { return whole; }});
    }
  }

  std::vector<Part> parts;

private:
  bool isAffected(Value value) const { return affected.contains(value.getDefiningOp()); }

  bool isComparable(Value value) const {
    bool isSteady = true;
    for (const Dim &extent : shapeOf(value))
      extent.forEachSymbol([&](StringRef symbol) { isSteady &= !unsteady.contains(symbol); });
    return isSteady && isFloat(elementOf(value));
  }

  /// `part` gives a variant's counterpart of `value`.
  void split(Value value, const Part &part, int depth = 0) {
    auto cut = part.cut;
    auto then = [&](const auto &step) {
      cut = [first = cut, step](graph::Builder &b, Value whole) {
        return step(b, first(b, whole));
      };
    };
    Operation *op = value.getDefiningOp();
    bool isDirect = true;
    for (; isa_and_nonnull<ReshapeOp, TransposeOp, CastOp>(op);
         op = op->getOperand(0).getDefiningOp()) {
      isDirect &= isa<CastOp>(op);
      if (auto transpose = dyn_cast<TransposeOp>(op))
        then([order = invertPermutationVector(transpose.getOrder())](graph::Builder &b, Value v) {
          return b.transpose(v, order);
        });
      else
        then([shape = shapeOf(op->getOperand(0))](graph::Builder &b, Value v) {
          return b.reshape(v, shape);
        });
    }
    auto concat = dyn_cast_or_null<ConcatOp>(op);
    if (!concat || concat.getInputs().size() > kMostParts || depth == kDeepest)
      return parts.push_back(part);

    int64_t axis = concat.getAxis();
    Shape starts(rankOf(concat), 0);
    for (auto [number, input] : llvm::enumerate(concat.getInputs())) {
      Dim end = starts[axis] + shapeOf(input)[axis];
      std::string place = " (part " + std::to_string(number + 1) + ")";
      if (isDirect)
        place = "[" + llvm::join(SmallVector<StringRef>(axis, ":, "), "") + starts[axis].str() +
                ":" + end.str() + "]";
      auto slice = [cut, starts, shape = shapeOf(input)](graph::Builder &b, Value whole) {
        return b.slice(cut(b, whole), starts, shape, SmallVector<int64_t>(shape.size(), 1));
      };
      if (isAffected(input))
        split(input, {part.name + support::printable(place), part.whole, slice}, depth + 1);
      starts[axis] = end;
    }
  }

  llvm::DenseSet<Operation *> affected;
  /// The symbols whose values quantization can change.
  llvm::StringSet<> unsteady;
  llvm::DenseSet<Value> seen;
};
} // namespace

std::vector<Part> findParts(func::FuncOp function, ArrayRef<quantize::Layer> layers) {
  PartFinder finder(function, layers);
  for (auto [output, port] : llvm::zip_equal(function.front().getTerminator()->getOperands(),
                                             Signature(function).outputs))
    finder.addOutput(output, support::printable(port.name));
  return std::move(finder.parts);
}

} // namespace ingot::driver
