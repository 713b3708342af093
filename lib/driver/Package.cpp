// Converts signatures, weights and machines to what the artifact writer takes.

#include "lib/driver/Package.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::driver {
using artifact::ElementType;

ElementType toArtifactType(Type element) {
  if (graph::isBool(element))
    return ElementType::Bool;
  if (graph::isInteger(element)) {
    ElementType narrowest = element.isSignedInteger() ? ElementType::I8 : ElementType::U8;
    return ElementType(unsigned(narrowest) + llvm::Log2_64(graph::byteWidth(element)));
  }
  if (graph::byteWidth(element) == 2)
    return element.isF16() ? ElementType::F16 : ElementType::BF16;
  return element.isF32() ? ElementType::F32 : ElementType::F64;
}

artifact::Manifest describeModel(ModuleOp module) {
  graph::Signature signature(*module.getOps<func::FuncOp>().begin());
  artifact::Manifest manifest;
  llvm::StringMap<int32_t> symbolNumbers;
  for (const graph::Signature::Symbol &symbol : signature.symbols) {
    symbolNumbers[symbol.name] = manifest.signature.symbols.size();
    manifest.signature.symbols.push_back({symbol.name, symbol.min, symbol.max});
  }
  auto describeExtent = [&](const Dim &extent) -> artifact::Extent {
    if (extent.isConstant())
      return {.size = extent.constant()};
    if (auto known = symbolNumbers.find(extent.asSymbol().value_or(""));
        known != symbolNumbers.end())
      return {.symbol = known->second};
    return {.text = extent.str()};
  };
  auto describePorts = [&](ArrayRef<graph::Signature::Port> ports) {
    std::vector<artifact::Tensor> tensors;
    for (const graph::Signature::Port &port : ports) {
      tensors.push_back({port.name, toArtifactType(port.type.getElementType())});
      llvm::append_range(tensors.back().shape,
                         llvm::map_range(port.type.getShape(), describeExtent));
    }
    return tensors;
  };
  manifest.signature.inputs = describePorts(signature.inputs);
  manifest.signature.outputs = describePorts(signature.outputs);
  if (auto fingerprint = module->getAttrOfType<StringAttr>(graph::kFingerprintAttr))
    manifest.fingerprint = fingerprint.str();
  return manifest;
}

Package::Package(artifact::Manifest model, const Code &code, const cpu::Machine &machine) {
  artifact.manifest = std::move(model);
  artifact.manifest.devices.push_back(
      {.architecture = llvm::Triple::getArchTypeName(machine.triple.getArch()).str(),
       .model = machine.name,
       .features = machine.features});
  for (const std::vector<std::string> &pieces : code.data.messages)
    artifact.manifest.messages.push_back({pieces});
  artifact.hostCode = std::as_bytes(std::span(code.bytes));
  artifact.weightsSize = code.data.weightBytes;
  for (const cpu::HostData::Weight &weight : code.data.weights) {
    ArrayRef<char> bytes = graph::getBytes(weight.value, storage.emplace_back());
    artifact.weights.push_back(
        {uint64_t(weight.offset), std::as_bytes(std::span(bytes.data(), bytes.size()))});
  }
}

} // namespace ingot::driver
