// Makes cases of parts of a model.
//
// An excerpt has some of the model's values as its results, and the ops that those need. Where an
// op is cut, its result becomes an input, which holds what the reference path computed there. From
//
//   a = conv(x, w);  b = relu(a);  c = pool(b)
//
// the excerpt for `b` with the convolution cut is `b = relu(a)`. Weights, and all else that depends
// on no input, stay as they are. Branches and loops are taken whole.

#ifndef INGOT_TOOLS_INGOT_VERIFY_EXCERPTS_H
#define INGOT_TOOLS_INGOT_VERIFY_EXCERPTS_H

#include "tools/ingot/verify/Lab.h"

#include "llvm/ADT/SetVector.h"

namespace ingot::cli::verify {

using Cuts = DenseSet<Operation *>;

class Excerpts {
public:
  Excerpts(const Lab &lab, const Case &model);

  /// The results of its own copy of the model, which is what the methods speak of.
  OperandRange results() const { return function.getBody().front().back().getOperands(); }
  Block &body() { return function.front(); }

  /// The ops that `values` need and that could be cut, in order.
  SmallVector<Operation *> stepsTo(ArrayRef<Value> values, const Cuts &cuts = {}) const;
  /// What `op` reads, also from within its regions, but for constants.
  SmallVector<Value> variablesOf(Operation *op) const;
  absl::StatusOr<Case> make(ArrayRef<Value> values, const Cuts &cuts = {});
  /// Runs the reference path once for those of `values` that are not known yet.
  absl::Status fetch(ArrayRef<Value> values);

  /// What the inputs of excerpts hold.
  DenseMap<Value, Data> known;

private:
  struct Needs {
    /// In order.
    SmallVector<Operation *> ops;
    llvm::SetVector<Value> inputs;
    /// Those that none of `ops` binds.
    llvm::SetVector<StringRef> symbols;
  };
  Needs findNeeds(ArrayRef<Value> values, const Cuts &cuts, bool followsState) const;
  absl::Status addInputs(const Needs &needs, Case &excerpt, func::FuncOp into, IRMapping &copies);

  const Lab &lab;
  OwningOpRef<ModuleOp> module;
  mutable func::FuncOp function;
  /// The ops that depend on no input.
  DenseSet<Operation *> fixed;
  llvm::StringMap<Operation *> binders, writers;
  /// The symbols that ops bind, each as a tensor, and those that inputs do.
  llvm::StringMap<Value> sizes;
  llvm::StringMap<int64_t> inputSizes;
};

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_EXCERPTS_H
