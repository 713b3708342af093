// What torch's symbols stand for, and so what the sizes and strides that it recorded are.

#ifndef INGOT_LIB_FRONTENDS_TORCH_SYMBOLS_H
#define INGOT_LIB_FRONTENDS_TORCH_SYMBOLS_H

#include "lib/frontends/torch/Number.h"
#include "lib/frontends/torch/Program.h"

namespace ingot::frontends::torch {

/// What is learned inside a region does not hold outside it, so each region works on a copy.
class Symbols {
public:
  void bind(StringRef name, const Number &value, std::optional<int64_t> example = std::nullopt);
  bool isBound(StringRef name) const { return values.contains(name); }

  /// Nothing if the text holds a symbol that is not bound, or is not understood.
  std::optional<Number> evaluate(Site &site, graph::Builder &b, StringRef text) const;
  std::optional<Dim> dimOf(Site &site, graph::Builder &b, const Size &size) const;
  /// The size in the example that torch traced, where one from data counts as some large number.
  /// Torch settled by these numbers which tensors alias.
  int64_t exampleOf(Site &site, graph::Builder &b, const Size &size) const;

  /// Holds `value` to the type and the shape that torch recorded, and gives it with that shape.
  /// An extent that is not provably the recorded one is checked in each run; a symbol that is new
  /// is bound. Null after a reported error, which calls it `role`.
  Value conform(Site &site, graph::Builder &b, Value value, const TensorMeta &meta, StringRef role);

private:
  void solve(Site &site, graph::Builder &b, const Size &size, const Dim &extent);

  llvm::StringMap<Number> values;
  llvm::StringMap<int64_t> examples;
  /// Sizes that no Dim expresses, such as int(s ** 0.5), with an extent that was checked to be it.
  llvm::StringMap<Dim> witnesses;
};

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_SYMBOLS_H
