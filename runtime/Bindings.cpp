// Checks what the caller binds against the signature.

#include "runtime/Bindings.h"

#include "runtime/Error.h"

#include <algorithm>

namespace ingot::runtime {
namespace {

using artifact::Extent;
using artifact::Signature;
using artifact::Tensor;
using artifact::toString;

constexpr int64_t kUnbound = -1;

template <typename... Parts>
Error invalid(const Parts &...parts) {
  return Error(INGOT_INVALID_ARGUMENT, parts...);
}

void checkType(const Tensor &input, ingot_type type, std::span<const int64_t> shape) {
  if (type < 0 || type >= artifact::kElementTypeCount)
    throw invalid("input '", input.name, "' has the unknown type ", type);
  if (auto given = static_cast<artifact::ElementType>(type); given != input.type)
    throw invalid("input '", input.name, "' has type ", toString(given), ", but the model takes ",
                  toString(input.type), adviseOn(given, shape, input));
}

void checkShape(const Tensor &input, std::span<const int64_t> shape, const Signature &signature) {
  auto mismatch = [&](const auto &...reason) {
    return invalid("input '", input.name, "' has shape ", toString(shape), ", but the model takes ",
                   toString(input.shape, signature), ": ", reason...,
                   adviseOn(input.type, shape, input));
  };
  if (shape.size() != input.shape.size())
    throw mismatch("the rank is ", shape.size(), " and must be ", input.shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Extent &extent = input.shape[axis];
    if (extent.symbol < 0) {
      if (shape[axis] != extent.size)
        throw mismatch("axis ", axis, " is ", shape[axis], " and must be ", extent.size);
      continue;
    }
    const artifact::Symbol &symbol = signature.symbols[extent.symbol];
    if (shape[axis] < symbol.min)
      throw mismatch(symbol.name, " is ", shape[axis], " and must be at least ", symbol.min);
    if (shape[axis] > symbol.max)
      throw mismatch(symbol.name, " is ", shape[axis], " and must be at most ", symbol.max);
  }
}

/// Where `symbol` first appears, as "axis 1 of input 'ids'".
std::string firstUse(int32_t symbol, const Signature &signature) {
  for (const Tensor &input : signature.inputs)
    for (size_t axis = 0; axis < input.shape.size(); ++axis)
      if (input.shape[axis].symbol == symbol)
        return concat("axis ", axis, " of input '", input.name, "'");
  return {};
}

} // namespace

Bindings::Bindings(const Signature &signature, const Devices &devices)
    : signature(signature), devices(devices), inputs(signature.inputs.size()),
      outputs(signature.outputs.size()), symbolValues(signature.symbols.size()) {
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index].shape.resize(signature.outputs[index].shape.size());
}

Region Bindings::locate(Bytes data, Space space, const Region &previous, const char *role,
                        const std::string &name) const {
  // Inputs are only read, so one type serves them and outputs.
  Region region{abi::kHostDevice, const_cast<std::byte *>(data.data()), data.size()};
  bool isKnown = space == Space::Host && previous.device == abi::kHostDevice &&
                 previous.data == region.data && previous.size > 0;
  if (data.empty() || isKnown)
    return region;
  try {
    region.device = devices.locate(data, space);
  } catch (const Error &error) {
    throw Error(error.code, "cannot bind ", role, " '", name, "': ", error.what());
  }
  return region;
}

void Bindings::bindInput(size_t index, ingot_type type, const int64_t *shape, size_t rank,
                         Bytes data, Space space) {
  if (index >= inputs.size())
    throw invalid("there is no input ", index, ": the model has ", inputs.size());
  const Tensor &declared = signature.inputs[index];
  Input &input = inputs[index];
  input.bound = false;

  if (!shape && rank > 0)
    throw invalid("the shape of input '", declared.name, "' is null");
  std::span extents(shape, rank);
  checkType(declared, type, extents);
  checkShape(declared, extents, signature);
  std::optional<size_t> size = byteSize(declared.type, extents);
  if (!size)
    throw invalid("input '", declared.name, "' has shape ", toString(extents),
                  ", whose size in bytes overflows");
  if (data.size() < *size)
    throw invalid("input '", declared.name, "' has ", data.size(), " bytes, but ",
                  toString(declared.type), toString(extents), " takes ", *size);
  if (!data.data() && *size > 0)
    throw invalid("the data of input '", declared.name, "' is null");

  input.shape.assign(extents.begin(), extents.end());
  input.binding = locate(data.first(*size), space, input.binding, "input", declared.name);
  input.bound = true;
}

void Bindings::bindOutput(size_t index, std::span<std::byte> data, Space space) {
  if (size_t count = signature.results().size(); index >= count)
    throw invalid("there is no output ", index, ": the model has ", count);
  const std::string &name = signature.outputs[index].name;
  if (!data.data() && !data.empty())
    throw invalid("the memory for output '", name, "' is null");
  outputs[index].binding = locate(data, space, outputs[index].binding, "output", name);
}

void Bindings::checkAllBound() const {
  std::string missing;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor &declared = signature.inputs[index];
    if (!inputs[index].bound)
      missing +=
          concat(missing.empty() ? "" : "; ", "input '", declared.name, "' (",
                 toString(declared.type), toString(declared.shape, signature), ") is missing");
  }
  if (!missing.empty())
    throw invalid(missing);
}

void Bindings::bindSymbols() {
  std::fill(symbolValues.begin(), symbolValues.end(), kUnbound);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor &declared = signature.inputs[index];
    for (size_t axis = 0; axis < declared.shape.size(); ++axis) {
      int32_t symbol = declared.shape[axis].symbol;
      if (symbol < 0)
        continue;
      int64_t value = inputs[index].shape[axis];
      if (symbolValues[symbol] != kUnbound && symbolValues[symbol] != value)
        throw invalid(signature.symbols[symbol].name, " is ", symbolValues[symbol], " on ",
                      firstUse(symbol, signature), ", but ", value, " on axis ", axis,
                      " of input '", declared.name, "'; the two must be equal");
      symbolValues[symbol] = value;
    }
  }
}

void Bindings::beginRun() {
  succeeded = false;
  checkAllBound();
  bindSymbols();
  for (Output &output : outputs) {
    output.produced = false;
    output.allocated = {};
  }
}

bool Bindings::liesOnDevice() const {
  auto isRemote = [](const auto &tensor) { return tensor.binding.device != abi::kHostDevice; };
  return std::ranges::any_of(inputs, isRemote) || std::ranges::any_of(outputs, isRemote);
}

/// Kernels assume that what they write aliases nothing, and would go wrong in silence.
void Bindings::checkNoOverlap(size_t index, Bytes memory) const {
  const std::string &name = signature.outputs[index].name;
  for (size_t other = 0; other < inputs.size(); ++other)
    if (overlap(memory, inputs[other].binding.bytes()))
      throw invalid("the memory of output '", name, "' overlaps input '",
                    signature.inputs[other].name, "'; copy one of them elsewhere");
  for (size_t other = 0; other < outputs.size(); ++other) {
    const ingot_tensor &result = outputs[other].result;
    if (other != index && outputs[other].produced &&
        overlap(memory, {static_cast<const std::byte *>(result.data), result.bytes}))
      throw invalid("the memory of output '", name, "' overlaps output '",
                    signature.outputs[other].name, "'");
  }
}

Region Bindings::produce(size_t index, const int64_t *shape) {
  const Tensor &declared = signature.outputs[index];
  Output &output = outputs[index];
  std::copy_n(shape, output.shape.size(), output.shape.begin());
  std::optional<size_t> size = byteSize(declared.type, output.shape);
  if (!size)
    throw Error(INGOT_RUN_FAILED, "these inputs give output '", declared.name,
                "' the impossible shape ", toString(output.shape));

  ingot_tensor result{static_cast<ingot_type>(declared.type), output.shape.size(),
                      output.shape.data(), nullptr, *size};
  bool isAllocated =
      allocator.allocate && !output.binding.data && *size > 0 && index < signature.results().size();
  Region place = isAllocated ? allocate(index, result) : output.binding;
  if (place.data && place.size < *size)
    throw invalid("output '", declared.name, "' is bound to ", place.size, " bytes, but ",
                  toString(declared.type), toString(output.shape), " takes ", *size);
  // An input may point into this storage, from an earlier result, and growing would free it.
  checkNoOverlap(index, place.data ? Bytes(place.data, *size) : output.storage.bytes());
  if (!place.data)
    place.data = output.storage.reserve(*size);

  result.data = place.data;
  result.on_device = place.device != abi::kHostDevice;
  output.result = result;
  output.produced = true;
  return {place.device, place.data, *size};
}

Region Bindings::allocate(size_t index, const ingot_tensor &tensor) {
  Region &allocated = outputs[index].allocated;
  // A run that is being recorded produces each output twice.
  if (allocated.data)
    return allocated;
  const std::string &name = signature.outputs[index].name;
  int onDevice = 0;
  void *memory = allocator.allocate(allocator.user, index, &tensor, &onDevice);
  if (!memory)
    throw Error(INGOT_OUT_OF_MEMORY, "out of memory: cannot allocate ", tensor.bytes,
                " bytes for output '", name, "'");
  allocated = locate({static_cast<std::byte *>(memory), tensor.bytes},
                     onDevice ? Space::Device : Space::Host, {}, "output", name);
  return allocated;
}

void Bindings::checkAllProduced() const {
  for (size_t index = 0; index < outputs.size(); ++index)
    if (!outputs[index].produced)
      throw malformed("did not produce output '", signature.outputs[index].name, "'");
}

const ingot_tensor *Bindings::result(size_t index) const {
  return succeeded && index < outputs.size() && outputs[index].produced ? &outputs[index].result
                                                                        : nullptr;
}

} // namespace ingot::runtime
