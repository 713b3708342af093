// Converts the attributes of passes/batch to the manifest's roles.

#include "lib/driver/Batching.h"
#include "dialects/graph/Functions.h"
#include "passes/batch/Facts.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::driver {

static int64_t integerOr(DictionaryAttr fields, StringRef name, int64_t otherwise) {
  auto number = fields.getAs<IntegerAttr>(name);
  return number ? number.getInt() : otherwise;
}

static std::string textOf(DictionaryAttr fields, StringRef name) {
  auto text = fields.getAs<StringAttr>(name);
  return text ? text.str() : "";
}

/// A weight has no fields, and is never gathered.
static artifact::BatchRole toRole(DictionaryAttr fields, const artifact::Signature &signature) {
  artifact::BatchRole role;
  if (!fields)
    return role;
  for (int number = 0; number < artifact::kRelationCount; ++number)
    if (textOf(fields, "relation") == toString(artifact::Relation(number)))
      role.relation = artifact::Relation(number);
  role.axis = integerOr(fields, "axis", 0);
  role.offsetAxis = integerOr(fields, "offset_axis", 0);
  role.weight = int32_t(integerOr(fields, "weight", -1));
  role.reason = textOf(fields, "reason");
  if (auto offsets = fields.getAs<DenseI64ArrayAttr>("offsets"))
    role.offsets = offsets.asArrayRef().vec();
  if (auto dims = fields.getAs<graph::DimsAttr>("blocks")) {
    const Dim &blocks = dims.getValue().front();
    role.blocks.size = blocks.asConstant().value_or(-1);
    for (auto [number, symbol] : llvm::enumerate(signature.symbols))
      if (blocks.asSymbol() == symbol.name)
        role.blocks.symbol = int32_t(number);
  }
  return role;
}

void addBatching(ModuleOp module, artifact::Manifest &manifest) {
  func::FuncOp function = graph::functionOf(module);
  auto summary = function->getAttrOfType<DictionaryAttr>(batch::kSummaryAttr);
  artifact::Batching &batching = manifest.batching.emplace();
  batching.refusal = textOf(summary, "refusal");
  if (!batching.refusal.empty())
    return;
  batching.leastShare = integerOr(summary, "least_share", 1);
  artifact::Signature &signature = manifest.signature;
  signature.internalOutputs = integerOr(summary, "internal_results", 0);
  for (unsigned index = 0; index < function.getNumArguments(); ++index)
    batching.inputs.push_back(
        toRole(function.getArgAttrOfType<DictionaryAttr>(index, batch::kRoleAttr), signature));
  for (unsigned index = 0; index < function.getNumResults(); ++index)
    batching.outputs.push_back(
        toRole(function.getResultAttrOfType<DictionaryAttr>(index, batch::kRoleAttr), signature));
}

} // namespace ingot::driver
