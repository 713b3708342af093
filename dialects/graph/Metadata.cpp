// Keeps it as a dictionary of strings on the module.

#include "dialects/graph/Metadata.h"

#include "mlir/IR/Builders.h"

#include <map>

namespace ingot::graph {
using namespace mlir;

constexpr StringLiteral kMetadataAttr = "graph.metadata";

Metadata getMetadata(ModuleOp module) {
  Metadata entries;
  if (auto dictionary = module->getAttrOfType<DictionaryAttr>(kMetadataAttr))
    for (NamedAttribute entry : dictionary)
      if (auto text = dyn_cast<StringAttr>(entry.getValue()))
        entries.emplace_back(entry.getName().str(), text.str());
  return entries;
}

void setMetadata(ModuleOp module, const Metadata &entries) {
  std::map<std::string, std::string> merged(entries.rbegin(), entries.rend());
  Metadata earlier = getMetadata(module);
  merged.insert(earlier.begin(), earlier.end());
  merged.erase("");
  mlir::Builder builder(module.getContext());
  SmallVector<NamedAttribute> attributes;
  for (const auto &[key, text] : merged)
    attributes.push_back(builder.getNamedAttr(key, builder.getStringAttr(text)));
  if (!attributes.empty())
    module->setAttr(kMetadataAttr, builder.getDictionaryAttr(attributes));
}

} // namespace ingot::graph
