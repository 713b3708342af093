// Imports the operators of a program and of their bodies, and keeps the names that connect them.
//
// A value that could not be imported is known but null, and an operator that reads one is passed
// over. So one run reports every independent error, and none that only follows from another.

#ifndef INGOT_LIB_FRONTENDS_PADDLE_BODYIMPORTER_H
#define INGOT_LIB_FRONTENDS_PADDLE_BODYIMPORTER_H

#include "lib/frontends/Budget.h"
#include "lib/frontends/paddle/Operators.h"

#include "llvm/ADT/StringSet.h"

#include <deque>

namespace ingot::frontends::paddle {

class BodyImporter {
public:
  BodyImporter(FileLineColLoc file, OpBuilder &builder, const Program &program);

  void define(StringRef name, Value value) { scopes.back()[name] = {value}; }
  /// `value` is null if nothing reads it, or if it holds nothing.
  void defineParameter(const Port &port, ElementsAttr value);
  /// Gives the values of `outputs`.
  FailureOr<SmallVector<Value>> importMain(ArrayRef<std::string> outputs);

  /// The names from outside to which the bodies of `op` give new values.
  std::vector<std::string> findAssigned(const Op &op);
  /// Imports `body` at the builder's insertion point. `arguments` are its own, followed by any
  /// values for `assigned`. Gives what it yields, followed by the last values of `assigned`.
  FailureOr<SmallVector<Value>> importBody(const Body &body, ArrayRef<Value> arguments,
                                           ArrayRef<std::string> assigned, Location where);
  /// Each must be one tensor.
  FailureOr<SmallVector<Value>> lookUpTensors(ArrayRef<std::string> names, Location where);

  const Program &program;
  OpBuilder &builder;
  ShapeEvaluator evaluator;
  /// Whether the shapes that the file records still hold. Its element types always do.
  /// Paddle 2 records wrong extents for some operators, even where none is dynamic.
  bool trustsRanks = true, trustsExtents;

private:
  /// A tensor, or a list of them.
  using Item = SmallVector<Value, 1>;

  const Item *find(StringRef name) const;
  /// Appends the tensors of `name`. False if there are none to be had.
  bool lookUp(StringRef name, Location where, SmallVectorImpl<Value> &values);
  void assign(StringRef name, Item item, Location where);
  void importOp(const Op &op);
  /// False past a limit.
  bool importOps(const Body &body);
  InFlightDiagnostic error(Location where) {
    hasFailed = true;
    return emitError(where);
  }

  FileLineColLoc file;
  Budget budget;
  std::deque<llvm::StringMap<Item>> scopes{1};
  /// The names of parameters by those of their values, and the values that have been read.
  llvm::StringMap<std::string> parameters;
  llvm::StringSet<> read;
  bool hasFailed = false;
};

} // namespace ingot::frontends::paddle

#endif // INGOT_LIB_FRONTENDS_PADDLE_BODYIMPORTER_H
