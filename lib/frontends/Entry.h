// The module that an importer fills, and its one function.

#ifndef INGOT_LIB_FRONTENDS_ENTRY_H
#define INGOT_LIB_FRONTENDS_ENTRY_H

#include "lib/frontends/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::frontends {

class Entry {
public:
  /// Makes a module with the rules that `promotion` names, and moves `builder` into its @main.
  Entry(OpBuilder &builder, Location location, StringRef promotion);

  /// A value for each of `inputs`: an argument, a constant if it is frozen, or null if `signature`
  /// has reported an error about it.
  SmallVector<Value> addInputs(ArrayRef<DeclaredInput> inputs, const Signature &signature);
  /// Ends the function. A repeated name gets a suffix, as callers tell outputs apart by name.
  void addOutputs(ValueRange values, ArrayRef<std::string> names);

  OwningOpRef<ModuleOp> module;
  func::FuncOp main;

private:
  OpBuilder &builder;
  Location location;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_ENTRY_H
