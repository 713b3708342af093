// Finds the fact of every value of a function, in one visit of each op.

#ifndef INGOT_PASSES_BATCH_ANALYSIS_H
#define INGOT_PASSES_BATCH_ANALYSIS_H

#include "passes/batch/Facts.h"

#include "llvm/Support/Allocator.h"
#include "llvm/Support/StringSaver.h"

namespace ingot::batch {

class Analysis {
public:
  /// `batch` is a symbol of the arguments of `body`, which keeps no state.
  Analysis(Block &body, Sizes sizes, const Dim &batch);

  const Fact &of(Value value) const { return facts.find(value)->second; }
  const Sizes &sizes() const { return known; }
  /// Symbols of inputs that are indexed by position in the batch, as in mask[arange(batch)], but
  /// that no check makes equal to it.
  ArrayRef<Dim> companions() const { return indexedByBatch; }
  /// Gathers along the batch whose facts hold only in runs where no index is negative.
  ArrayRef<graph::GatherOp> unproved() const { return guardedGathers; }

private:
  /// The axis of the result that an operand's axis becomes, or -1 if the op works along it.
  using AxisMap = function_ref<int64_t(size_t operand, int64_t axis)>;

  // Analysis.cpp
  Fact mixed(Operation *op, const Twine &what);
  Fact splitByShape(Value value) const;
  Fact checked(Fact fact, Value value, Operation *op);
  void visit(Block &block);
  Fact infer(Operation *op);
  void noteCompanions(Operation *op);
  bool hasFixedAttributes(Operation *op) const;
  void visit(graph::BindOp op);
  void visit(graph::IfOp op);
  void visit(graph::WhileOp op);
  Fact crossing(Value value, Operation *op);
  StringRef whyNotSame(Value value, Operation *op, StringRef role);
  bool bindExtents(Operation *op, Value bound, Value given, StringRef reason);
  void giveUp(Operation *op, StringRef reason);

  // Layouts.cpp
  Fact inferLayout(Operation *op);
  Fact aligned(Operation *op, AxisMap target);
  Fact ofExtents(Operation *op, ArrayRef<Dim> extents);
  Fact ofReshape(graph::ReshapeOp op);
  Fact ofSlice(graph::SliceOp op);
  std::optional<Fact> ofPlacesOfTrue(graph::SliceOp op);
  Fact ofConcat(Operation *op, int64_t axis);
  Fact ofGather(graph::GatherOp op);
  Fact ofScatter(graph::ScatterOp op);
  Fact ofReduction(Operation *op);
  Fact ofMatMul(graph::MatMulOp op);

  Sizes known;
  Shape indexedByBatch;
  SmallVector<graph::GatherOp> guardedGathers;
  DenseMap<Value, Fact> facts;
  /// The split symbol that each sum was first bound to, and the reverse.
  DenseMap<Value, Dim> symbolOfCount;
  llvm::StringMap<Value> countOfSymbol;
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver texts{memory};
};

/// "softmax in node /attention/Softmax"
std::string describe(Operation *op);

} // namespace ingot::batch

#endif // INGOT_PASSES_BATCH_ANALYSIS_H
