// The names of a program's inputs and outputs, and the Python containers that nest around them.

#ifndef INGOT_LIB_FRONTENDS_TORCH_STRUCTURE_H
#define INGOT_LIB_FRONTENDS_TORCH_STRUCTURE_H

#include "lib/frontends/torch/Program.h"

namespace ingot::frontends::torch {

class Structure {
public:
  struct Leaf {
    /// Its path: "x", "batch.ids", "1.logits".
    std::string name;
    const Argument *argument;
  };

  explicit Structure(const Program &program);

  /// The input that a guard's path starts with, as {"L", "batch", "ids", ...} does; null if none.
  /// What names it is dropped from `path`.
  const Leaf *findInput(ArrayRef<StringRef> &path) const;
  /// Notes that the model writes to `input`, and gives the name of the output for its new value.
  std::string addMutation(const Leaf &input);
  /// The value of `graph.structure`. Each of the `frozen` inputs stands there as None.
  std::string toJson(const llvm::StringSet<> &frozen) const;

  /// In the order of the graph, with those that are neither tensors nor numbers.
  std::vector<Leaf> inputs, outputs;

private:
  const Tree *findParameter(ArrayRef<StringRef> &path) const;

  const Program &program;
  /// Each of args and of kwargs, with its name.
  std::vector<std::pair<std::string, const Tree *>> parameters;
  llvm::DenseMap<const Tree *, size_t> positions;
  llvm::StringSet<> outputNames;
  llvm::json::Array mutations;
};

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_STRUCTURE_H
