// Reads a signature from a function's types and attributes.

#include "dialects/graph/Signature.h"

#include "llvm/ADT/StringSet.h"

namespace ingot::graph {

Signature::Signature(FunctionOpInterface function) {
  auto port = [](StringAttr name, const Twine &fallback, Type type) {
    return Port{name ? name.str() : fallback.str(), cast<TensorType>(type)};
  };
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
    inputs.push_back(
        port(function.getArgAttrOfType<StringAttr>(i, kNameAttr), "input" + Twine(i), type));
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    outputs.push_back(
        port(function.getResultAttrOfType<StringAttr>(i, kNameAttr), "output" + Twine(i), type));

  auto bounds = function->getAttrOfType<DictionaryAttr>(kBoundsAttr);
  llvm::StringSet<> seen;
  for (const Port &input : inputs)
    for (const Dim &extent : input.type.getShape()) {
      std::optional<StringRef> name = extent.asSymbol();
      if (!name || !seen.insert(*name).second)
        continue;
      auto range = bounds ? bounds.getAs<DenseI64ArrayAttr>(*name) : nullptr;
      symbols.push_back(range && range.size() == 2 ? Symbol{name->str(), range[0], range[1]}
                                                   : Symbol{name->str()});
    }
}

} // namespace ingot::graph
