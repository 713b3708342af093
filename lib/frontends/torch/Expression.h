// Evaluates the expressions in which torch records sizes, ranges and guards. Python's grammar
// covers all three of their notations:
//
//   FloorDiv(Add(Symbol('s0', integer=True), Integer(-3)), Integer(2))     a size
//   2*s0 + 1                                                               what a range bounds
//   (L['x'].size()[0] % 2) == 0                                            a guard

#ifndef INGOT_LIB_FRONTENDS_TORCH_EXPRESSION_H
#define INGOT_LIB_FRONTENDS_TORCH_EXPRESSION_H

#include "lib/frontends/torch/Number.h"

namespace ingot::frontends::torch {

/// Gives the value of a symbol, as {"s0"}, or of a part of the arguments, as {"L", "x", "size()",
/// "0"}; nothing if it has none.
using Resolver = function_ref<std::optional<Number>(ArrayRef<StringRef> path)>;

/// Nothing if the text is not understood, or if `resolve` gives nothing. Reports neither.
std::optional<Number> evaluate(Site &site, graph::Builder &b, StringRef text, Resolver resolve);

/// The names of the symbols in a size.
SmallVector<StringRef> findSymbols(StringRef size);
/// The name, if the size is just one symbol.
std::optional<StringRef> asSymbol(StringRef size);

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_EXPRESSION_H
