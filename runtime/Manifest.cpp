// The rules that a manifest must keep, and its parts as text.

#include "runtime/Manifest.h"

#include "lib/support/ShapeAdvice.h"
#include "runtime/Error.h"

#include <algorithm>
#include <array>
#include <set>

namespace ingot::artifact {
namespace {

using runtime::concat;
using Defect = std::optional<std::string>;

struct TypeInfo {
  const char *name;
  size_t size;
};

constexpr std::array<TypeInfo, kElementTypeCount> kTypes = {{
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
}};

Defect findTensorDefect(const std::vector<Tensor> &tensors, std::string_view role,
                        const Manifest &manifest) {
  const Signature &signature = manifest.signature;
  std::set<std::string_view> names;
  for (const Tensor &tensor : tensors) {
    if (tensor.name.find('\0') != std::string::npos)
      return concat("the name of ", role, " ", names.size(), " holds a NUL byte");
    if (!names.insert(tensor.name).second)
      return concat("two ", role, "s are named '", tensor.name, "'");
    if (static_cast<int>(tensor.type) >= kElementTypeCount)
      return concat(role, " '", tensor.name, "' has an unknown element type");
    if (tensor.device >= manifest.devices.size())
      return concat(role, " '", tensor.name, "' lies on device ", tensor.device, " of ",
                    manifest.devices.size());
    for (const Extent &extent : tensor.shape) {
      if (extent.size < -1 || (extent.size >= 0 && extent.symbol != -1))
        return concat(role, " '", tensor.name, "' has an extent that is not static or dynamic");
      if (extent.symbol < -1 || extent.symbol >= std::ssize(signature.symbols))
        return concat(role, " '", tensor.name, "' refers to symbol ", extent.symbol, " of ",
                      signature.symbols.size());
    }
  }
  return std::nullopt;
}

Defect findSymbolDefect(const Signature &signature) {
  std::vector<bool> bound(signature.symbols.size());
  for (const Tensor &input : signature.inputs)
    for (const Extent &extent : input.shape) {
      if (extent.symbol >= 0)
        bound[extent.symbol] = true;
      else if (extent.size < 0)
        return concat("input '", input.name, "' has a dynamic extent that is not a symbol");
    }
  for (size_t index = 0; index < bound.size(); ++index) {
    const Symbol &symbol = signature.symbols[index];
    if (!bound[index])
      return concat("no input gives the value of symbol '", symbol.name, "'");
    if (symbol.min < 0 || symbol.min > symbol.max)
      return concat("symbol '", symbol.name, "' has the bounds ", symbol.min, "..", symbol.max);
  }
  return std::nullopt;
}

Defect findDeviceDefect(const std::vector<Device> &devices) {
  if (devices.empty() || devices.front().kind != DeviceKind::Cpu)
    return "the first device is not the host CPU";
  for (const Device &device : devices) {
    if (static_cast<int>(device.kind) >= kDeviceKindCount)
      return "a device is of an unknown kind";
    if (!(device.share >= 0 && device.share <= 1))
      return concat("a device has a share of ", device.share, " of the work");
  }
  return std::nullopt;
}

bool fitsOutput(const BatchRole &role, const Tensor &output, const Signature &signature) {
  auto isSingleFloat = [](const Tensor &tensor) {
    return isFloat(tensor.type) &&
           std::ranges::all_of(tensor.shape, [](const Extent &e) { return e.size == 1; });
  };
  if (role.relation == Relation::Min && &output >= std::to_address(signature.results().end()))
    return isSingleFloat(output);
  if (role.relation == Relation::Mean)
    return isFloat(output.type) &&
           (role.weight == -1 || (role.weight >= 0 && role.weight < std::ssize(signature.outputs) &&
                                  isSingleFloat(signature.outputs[role.weight])));
  if (role.relation != Relation::Split)
    return static_cast<int>(role.relation) < kRelationCount;
  bool hasBlocks = role.blocks.symbol < 0 ? role.blocks.size >= 0
                                          : role.blocks.symbol < std::ssize(signature.symbols);
  bool takesOffsets =
      !isFloat(output.type) && elementSize(output.type) >= 4 &&
      role.offsetAxis < output.shape.size() &&
      (role.offsets.size() == 1 || output.shape[role.offsetAxis].size == std::ssize(role.offsets));
  return role.axis < output.shape.size() && hasBlocks && (role.offsets.empty() || takesOffsets);
}

Defect findBatchingDefect(const Batching &batching, const Signature &signature) {
  if (!batching.refusal.empty())
    return std::nullopt;
  if (batching.inputs.size() != signature.inputs.size() ||
      batching.outputs.size() != signature.outputs.size())
    return "its tensors and their roles in a batch differ in number";
  bool isAnySplit = false;
  for (size_t index = 0; index < signature.inputs.size(); ++index) {
    const BatchRole &role = batching.inputs[index];
    const Tensor &input = signature.inputs[index];
    bool isSplit = role.relation == Relation::Split && role.axis < input.shape.size() &&
                   input.shape[role.axis].symbol >= 0;
    if (!isSplit && role.relation != Relation::Same)
      return concat("input '", input.name, "' has an impossible role in a batch");
    isAnySplit |= isSplit;
  }
  for (size_t index = 0; index < signature.outputs.size(); ++index)
    if (!fitsOutput(batching.outputs[index], signature.outputs[index], signature))
      return concat("output '", signature.outputs[index].name,
                    "' has an impossible role in a batch");
  return isAnySplit ? Defect() : "no input carries its batch";
}

Defect findNpuDefect(std::span<const NpuProgram> programs, std::span<const CodeUnit> units) {
  // The NPU's addresses have at most this many bits.
  constexpr uint64_t kLargestRegion = uint64_t{1} << 40;
  if (units.size() != programs.size())
    return concat("an NPU has ", programs.size(), " programs, but code for ", units.size());
  for (size_t index = 0; index < programs.size(); ++index) {
    const NpuProgram &program = programs[index];
    if (units[index].commands.empty())
      return concat("program ", index, " of an NPU has no commands");
    if (std::max(program.scratchBytes, program.fastScratchBytes) > kLargestRegion)
      return concat("program ", index, " of an NPU needs more memory than it can address");
    for (const auto *ports : {&program.inputs, &program.outputs})
      for (const NpuPort &port : *ports)
        if (port.offset > program.scratchBytes || port.size > program.scratchBytes - port.offset)
          return concat("program ", index, " of an NPU has a tensor outside its scratch memory");
  }
  return std::nullopt;
}

template <typename Item, typename Print>
std::string bracketed(std::span<const Item> items, Print print) {
  std::string text = "[";
  for (size_t index = 0; index < items.size(); ++index)
    text += concat(index == 0 ? "" : ", ", print(items[index]));
  return text + "]";
}

} // namespace

Defect findDefect(const Manifest &manifest) {
  const Signature &signature = manifest.signature;
  if (Defect defect = findDeviceDefect(manifest.devices))
    return defect;
  if (Defect defect = findTensorDefect(signature.inputs, "input", manifest))
    return defect;
  if (Defect defect = findTensorDefect(signature.outputs, "output", manifest))
    return defect;
  if (signature.internalOutputs > signature.outputs.size())
    return concat(signature.internalOutputs, " of its ", signature.outputs.size(),
                  " outputs are internal");
  if (Defect defect = findSymbolDefect(signature))
    return defect;
  return manifest.batching ? findBatchingDefect(*manifest.batching, signature) : std::nullopt;
}

Defect findDefect(const Device &device, std::span<const CodeUnit> units) {
  if (device.kind == DeviceKind::Npu)
    return findNpuDefect(device.programs, units);
  for (size_t index = 0; index < units.size(); ++index)
    if (units[index].ptx.empty())
      return concat("unit ", index, " of a device's code has no PTX");
  for (const DeviceKernel &kernel : device.kernels) {
    if (kernel.unit >= units.size())
      return concat("kernel '", kernel.name, "' lies in unit ", kernel.unit, " of ", units.size());
    if (kernel.threads == 0)
      return concat("kernel '", kernel.name, "' has no threads");
  }
  return std::nullopt;
}

size_t elementSize(ElementType type) { return kTypes[static_cast<size_t>(type)].size; }

std::optional<size_t> byteSize(ElementType type, std::span<const int64_t> shape) {
  // An empty array's other extents must not overflow either, since strides are their products.
  auto bytes = static_cast<int64_t>(elementSize(type));
  for (int64_t extent : shape)
    if (extent < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes))
      return std::nullopt;
  return std::find(shape.begin(), shape.end(), 0) == shape.end() ? bytes : 0;
}

const char *toString(ElementType type) { return kTypes[static_cast<size_t>(type)].name; }

const char *toString(DeviceKind kind) {
  constexpr std::array<const char *, kDeviceKindCount> kNames = {"cpu", "cuda", "npu"};
  return kNames[static_cast<size_t>(kind)];
}

const char *toString(Relation relation) {
  constexpr std::array<const char *, kRelationCount> kNames = {"mixed", "same", "split", "sum",
                                                               "mean",  "max",  "min"};
  return kNames[static_cast<size_t>(relation)];
}

std::string toString(const Extent &extent, const Signature &signature) {
  if (extent.size >= 0)
    return std::to_string(extent.size);
  if (extent.symbol >= 0)
    return signature.symbols[extent.symbol].name;
  return extent.text.empty() ? "?" : extent.text;
}

std::string toString(std::span<const Extent> shape, const Signature &signature) {
  return bracketed(shape, [&](const Extent &extent) { return toString(extent, signature); });
}

std::string toString(std::span<const int64_t> shape) {
  return bracketed(shape, [](int64_t extent) { return extent; });
}

std::string adviseOn(ElementType type, std::span<const int64_t> shape, const Tensor &input) {
  std::vector<int64_t> wanted;
  wanted.reserve(input.shape.size());
  for (const Extent &extent : input.shape)
    wanted.push_back(extent.size);
  return (type == input.type
              ? ""
              : concat("; convert it, as with astype('", toString(input.type), "')")) +
         support::adviseOnShape(shape, wanted);
}

} // namespace ingot::artifact
