// Converts signatures, weights and machines to what the artifact writer takes.

#include "lib/driver/Package.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "dialects/graph/Functions.h"
#include "dialects/graph/Metadata.h"
#include "dialects/graph/Signature.h"
#include "lib/driver/Sites.h"
#include "lib/frontends/Frontend.h"
#include "lib/frontends/Hashes.h"
#include "passes/place/Costs.h"
#include "runtime/Checksum.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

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
  func::FuncOp function = graph::functionOf(module);
  graph::Signature signature(function);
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
  for (StringRef name :
       {frontends::kGraphHashAttr, frontends::kWeightsHashAttr, frontends::kStructureAttr})
    if (auto value = module->getAttrOfType<StringAttr>(name))
      manifest.metadata.push_back({name.split('.').second.str(), value.str()});
  for (const auto &[key, value] : graph::getMetadata(module))
    manifest.metadata.push_back({std::string(artifact::kModelKeyPrefix) + key, value});
  if (auto fallbacks = function->getAttrOfType<ArrayAttr>(kFallbacksAttr))
    for (StringRef line : fallbacks.getAsValueRange<StringAttr>())
      manifest.metadata.push_back({"fallback", line.str()});
  return manifest;
}

artifact::Device describeHost(const cpu::Machine &machine) {
  return {.architecture = llvm::Triple::getArchTypeName(machine.triple.getArch()).str(),
          .model = machine.name,
          .features = machine.features};
}

/// A model with no products at all is divided by its launches.
static void divideWork(ModuleOp module, std::vector<artifact::Device> &devices) {
  SmallVector<double> launches(devices.size());
  module.walk([&](plan::LaunchOp launch) { ++launches[launch.getDevice()]; });
  auto products = module->getAttrOfType<DenseF64ArrayAttr>(kProductsAttr);
  bool hasProducts = products && size_t(products.size()) >= devices.size() &&
                     llvm::sum_of(products.asArrayRef()) > 0;
  ArrayRef<double> work = hasProducts ? products.asArrayRef() : launches;
  double total = llvm::sum_of(work);
  for (auto [number, device] : llvm::enumerate(devices))
    device.share = total > 0 ? work[number] / total : number == 0;
}

static void placePorts(ModuleOp module, artifact::Signature &signature) {
  plan::ProgramOp program = *module.getOps<plan::ProgramOp>().begin();
  for (auto [input, op] : llvm::zip_equal(signature.inputs, program.getOps<plan::InputOp>()))
    input.device = plan::deviceOf(op);
  for (plan::OutputOp op : program.getOps<plan::OutputOp>())
    signature.outputs[op.getIndex()].device = plan::deviceOf(op);
}

static std::span<const std::byte> bytesOf(ArrayRef<char> bytes) {
  return std::as_bytes(std::span(bytes.data(), bytes.size()));
}

uint64_t Package::addWeights(const Code &code, int64_t device,
                             std::vector<artifact::WeightPiece> &pieces) {
  auto weights = code.data.weights.find(device);
  if (weights == code.data.weights.end())
    return 0;
  for (const cpu::HostData::Weight &weight : weights->second.pieces)
    pieces.push_back(
        {uint64_t(weight.offset), bytesOf(graph::getBytes(weight.value, storage.emplace_back()))});
  return weights->second.bytes;
}

void Package::addGpu(const Code &code, const GpuCode &own, const cuda::Gpu &gpu) {
  artifact::Device device{
      .kind = artifact::DeviceKind::Cuda, .architecture = gpu.name.str(), .model = gpu.name.str()};
  for (auto [number, kernel] : llvm::enumerate(own.kernels))
    for (const auto &[name, shape] : kernel.entries)
      device.kernels.push_back({name, uint32_t(number % own.units.size()), uint32_t(shape.threads),
                                uint32_t(shape.sharedBytes)});
  artifact.manifest.devices.push_back(std::move(device));
  artifact::DevicePayload &payload = artifact.payloads.emplace_back();
  for (const GpuUnit &unit : own.units)
    payload.units.push_back(
        {std::as_bytes(std::span(unit.text)), std::as_bytes(std::span(unit.cubin))});
  payload.weightsSize = addWeights(code, int64_t(artifact.payloads.size()), payload.weights);
}

void Package::addNpu(const Code &code, const npu::Npu &npu) {
  artifact::Device device{
      .kind = artifact::DeviceKind::Npu, .architecture = npu.family.str(), .model = npu.name};
  artifact::DevicePayload &payload = artifact.payloads.emplace_back();
  for (const npu::Program *program : code.npuPrograms) {
    device.programs.push_back(program->layout);
    payload.units.push_back({.commands = std::as_bytes(std::span(program->commands)),
                             .constants = std::as_bytes(std::span(program->constants))});
  }
  artifact.manifest.devices.push_back(std::move(device));
}

/// A cubin is left out, since it holds the kernels of its PTX.
static std::string hashCode(const artifact::Artifact &artifact) {
  format::Checksum sum;
  sum.add(artifact.hostCode);
  for (const artifact::DevicePayload &payload : artifact.payloads)
    for (const artifact::CodeUnit &unit : payload.units) {
      sum.add(unit.ptx);
      sum.add(unit.commands);
    }
  return llvm::utohexstr(sum.value(), /*LowerCase=*/true, /*Width=*/16);
}

Package::Package(artifact::Manifest model, ModuleOp module, const Code &code,
                 const Backends &backends) {
  artifact.manifest = std::move(model);
  artifact.manifest.devices.push_back(describeHost(backends.host().machine));
  for (const std::vector<std::string> &pieces : code.data.messages)
    artifact.manifest.messages.push_back({pieces});
  artifact.hostCode = std::as_bytes(std::span(code.bytes));
  artifact.weightsSize = addWeights(code, 0, artifact.weights);
  for (const GpuCode &gpu : code.gpus)
    addGpu(code, gpu, backends.gpu()->gpu);
  if (!code.npuPrograms.empty())
    addNpu(code, backends.npu()->npu);
  placePorts(module, artifact.manifest.signature);
  divideWork(module, artifact.manifest.devices);
  for (const LaunchSite &site : findSites(module))
    artifact.manifest.sites.push_back(site.toArtifact());
  artifact.manifest.metadata.push_back({"code_hash", hashCode(artifact)});
}

} // namespace ingot::driver
