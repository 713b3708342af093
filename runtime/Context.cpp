// Checks a call against the signature, runs the module's code, and serves its requests.

#include "runtime/Context.h"

#include "runtime/Cores.h"
#include "runtime/Error.h"

#include <algorithm>
#include <cstring>

namespace ingot::runtime {
namespace {

using artifact::Extent;
using artifact::Signature;
using artifact::Tensor;
using artifact::toString;

constexpr int64_t kUnbound = -1;
/// Far more than any plan uses. It keeps a wild number from passing for a request.
constexpr int64_t kMaxArenas = 1 << 16;

template <typename... Parts>
Error invalid(const Parts &...parts) {
  return Error(INGOT_INVALID_ARGUMENT, parts...);
}

/// The module's code broke the rules of Abi.h.
template <typename... Parts>
Error malformed(const Parts &...parts) {
  return Error(INGOT_INVALID_MODULE, "the module's code is malformed: it ", parts...);
}

void checkIndex(const char *what, int64_t index, int64_t count) {
  if (index < 0 || index >= count)
    throw malformed("refers to ", what, " ", index, " of ", count);
}

void checkDevice(int64_t device) { checkIndex("device", device, abi::kHostDevice + 1); }

bool overlap(Bytes a, Bytes b) {
  auto start = [](Bytes bytes) { return reinterpret_cast<uintptr_t>(bytes.data()); };
  return !a.empty() && !b.empty() &&
         (start(a) - start(b) < b.size() || start(b) - start(a) < a.size());
}

void checkType(const Tensor &input, ingot_type type) {
  if (type < 0 || type >= artifact::kElementTypeCount)
    throw invalid("input '", input.name, "' has the unknown type ", type);
  if (auto given = static_cast<artifact::ElementType>(type); given != input.type)
    throw invalid("input '", input.name, "' has type ", toString(given), ", but the model takes ",
                  toString(input.type));
}

void checkShape(const Tensor &input, std::span<const int64_t> shape, const Signature &signature) {
  auto mismatch = [&](const auto &...reason) {
    return invalid("input '", input.name, "' has shape ", toString(shape), ", but the model takes ",
                   toString(input.shape, signature), ": ", reason...);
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

Context::Context(std::shared_ptr<const Module> module, int threads)
    : Context(std::move(module), threads,
              threads == 1 ? 1 : std::min(usableCores(), INGOT_MAX_THREADS)) {}

Context::Context(std::shared_ptr<const Module> loaded, int threads, int cores)
    : module(std::move(loaded)), inputs(signature().inputs.size()),
      outputs(signature().outputs.size()), inputAddresses(inputs.size()),
      symbols(signature().symbols.size()), pool(threads == 0 ? cores : threads, cores) {
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index].shape.resize(signature().outputs[index].shape.size());
}

void Context::bindInput(size_t index, ingot_type type, const int64_t *shape, size_t rank,
                        Bytes data) {
  if (index >= inputs.size())
    throw invalid("there is no input ", index, ": the model has ", inputs.size());
  const Tensor &declared = signature().inputs[index];
  Input &input = inputs[index];
  input.bound = false;

  if (!shape && rank > 0)
    throw invalid("the shape of input '", declared.name, "' is null");
  std::span extents(shape, rank);
  checkType(declared, type);
  checkShape(declared, extents, signature());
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
  input.data = data.first(*size);
  inputAddresses[index] = data.data();
  input.bound = true;
}

void Context::bindOutput(size_t index, std::span<std::byte> data) {
  if (index >= outputs.size())
    throw invalid("there is no output ", index, ": the model has ", outputs.size());
  if (!data.data() && !data.empty())
    throw invalid("the memory for output '", signature().outputs[index].name, "' is null");
  outputs[index].binding = data;
}

void Context::checkAllBound() const {
  std::string missing;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor &declared = signature().inputs[index];
    if (!inputs[index].bound)
      missing +=
          concat(missing.empty() ? "" : "; ", "input '", declared.name, "' (",
                 toString(declared.type), toString(declared.shape, signature()), ") is missing");
  }
  if (!missing.empty())
    throw invalid(missing);
}

void Context::bindSymbols() {
  std::fill(symbols.begin(), symbols.end(), kUnbound);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor &declared = signature().inputs[index];
    for (size_t axis = 0; axis < declared.shape.size(); ++axis) {
      int32_t symbol = declared.shape[axis].symbol;
      if (symbol < 0)
        continue;
      int64_t value = inputs[index].shape[axis];
      if (symbols[symbol] != kUnbound && symbols[symbol] != value)
        throw invalid(signature().symbols[symbol].name, " is ", symbols[symbol], " on ",
                      firstUse(symbol, signature()), ", but ", value, " on axis ", axis,
                      " of input '", declared.name, "'; the two must be equal");
      symbols[symbol] = value;
    }
  }
}

template <auto Method, typename... Parameters>
abi::Status Context::service(abi::Context *context, Parameters... parameters) noexcept {
  auto &self = *reinterpret_cast<Context *>(context);
  try {
    (self.*Method)(parameters...);
    return 0;
  } catch (...) {
    self.failure = std::current_exception();
    return 1;
  }
}

void Context::run() {
  static constexpr abi::Services kServices = {
      .size = sizeof(abi::Services),
      .arena = service<&Context::arena>,
      .weights = service<&Context::weights>,
      .output = service<&Context::output>,
      .launch = service<&Context::launch>,
      .transfer = service<&Context::transfer>,
      .wait = service<&Context::wait>,
      .fail = service<&Context::fail>,
      .variable = service<&Context::variable>,
  };

  succeeded = false;
  checkAllBound();
  bindSymbols();
  for (Output &output : outputs)
    output.produced = false;

  ThreadPool::Run keepAwake(pool);
  abi::Arguments arguments{sizeof arguments, inputAddresses.data(), symbols.data()};
  abi::Status status =
      module->program().run(&kServices, reinterpret_cast<abi::Context *>(this), &arguments);
  if (failure)
    std::rethrow_exception(std::exchange(failure, nullptr));
  if (status != 0)
    throw malformed("failed with status ", status, " and gave no reason");
  for (size_t index = 0; index < outputs.size(); ++index)
    if (!outputs[index].produced)
      throw malformed("did not produce output '", signature().outputs[index].name, "'");
  succeeded = true;
}

const ingot_tensor *Context::result(size_t index) const {
  return succeeded && index < outputs.size() ? &outputs[index].result : nullptr;
}

/// Kernels assume that what they write aliases nothing, and would go wrong in silence.
void Context::checkNoOverlap(size_t index, Bytes memory) const {
  const std::string &name = signature().outputs[index].name;
  for (size_t other = 0; other < inputs.size(); ++other)
    if (overlap(memory, inputs[other].data))
      throw invalid("the memory of output '", name, "' overlaps input '",
                    signature().inputs[other].name, "'; copy one of them elsewhere");
  for (size_t other = 0; other < outputs.size(); ++other) {
    const ingot_tensor &result = outputs[other].result;
    if (other != index && outputs[other].produced &&
        overlap(memory, {static_cast<const std::byte *>(result.data), result.bytes}))
      throw invalid("the memory of output '", name, "' overlaps output '",
                    signature().outputs[other].name, "'");
  }
}

std::string Context::formatMessage(int64_t index, std::span<const int64_t> values) const {
  const std::vector<artifact::Message> &messages = module->manifest().messages;
  checkIndex("message", index, std::ssize(messages));
  const std::vector<std::string> &pieces = messages[index].pieces;
  std::string text;
  for (size_t piece = 0; piece < pieces.size(); ++piece) {
    if (piece > 0)
      text += piece <= values.size() ? std::to_string(values[piece - 1]) : "?";
    text += pieces[piece];
  }
  return text;
}

template <typename Memory>
static void *reserve(std::vector<Memory> &slots, int64_t device, int64_t slot, int64_t bytes) {
  checkDevice(device);
  checkIndex("arena", slot, kMaxArenas);
  if (bytes < 0)
    throw Error(INGOT_OUT_OF_MEMORY, "the inputs are too large: the size of the model's working ",
                "memory overflows");
  if (slot >= std::ssize(slots))
    slots.resize(slot + 1);
  return slots[slot].reserve(bytes);
}

void Context::arena(int64_t device, int64_t slot, int64_t bytes, void **address) {
  *address = reserve(arenas, device, slot, bytes);
}

void Context::variable(int64_t device, int64_t slot, int64_t bytes, void **address) {
  *address = reserve(variables, device, slot, bytes);
}

void Context::reset() {
  for (Variable &variable : variables)
    variable.clear();
}

void Context::weights(int64_t device, const void **address) {
  checkDevice(device);
  *address = module->weights();
}

void Context::output(int64_t index, const int64_t *shape, void **address) {
  checkIndex("output", index, std::ssize(outputs));
  const Tensor &declared = signature().outputs[index];
  Output &output = outputs[index];
  std::copy_n(shape, output.shape.size(), output.shape.begin());
  std::optional<size_t> size = byteSize(declared.type, output.shape);
  if (!size)
    throw Error(INGOT_RUN_FAILED, "these inputs give output '", declared.name,
                "' the impossible shape ", toString(output.shape));

  std::byte *memory = output.binding.data();
  if (memory && output.binding.size() < *size)
    throw invalid("output '", declared.name, "' is bound to ", output.binding.size(),
                  " bytes, but ", toString(declared.type), toString(output.shape), " takes ",
                  *size);
  // An input may point into this storage, from an earlier result, and growing would free it.
  checkNoOverlap(index, memory ? Bytes(memory, *size) : output.storage.bytes());
  if (!memory)
    memory = output.storage.reserve(*size);

  output.result = {static_cast<ingot_type>(declared.type), output.shape.size(), output.shape.data(),
                   memory, *size};
  output.produced = true;
  *address = memory;
}

void Context::launch(const abi::Launch *launch) {
  if (launch->size < static_cast<int64_t>(sizeof(abi::Launch)))
    throw malformed("describes a launch in ", launch->size, " bytes");
  checkDevice(launch->device);
  const abi::Program &program = module->program();
  checkIndex("kernel", launch->kernel, program.kernelCount);
  if (launch->tasks < 0 || launch->grain < 1 || launch->scratchBytes < 0)
    throw malformed("launches ", launch->tasks, " tasks with a grain of ", launch->grain, " and ",
                    launch->scratchBytes, " bytes of scratch");

  abi::Fault fault{};
  pool.launch(program.kernels[launch->kernel], *launch, fault);
  if (fault.message != 0)
    fail(fault.message - 1, &fault.value, 1);
}

void Context::transfer(int64_t toDevice, void *to, int64_t fromDevice, const void *from,
                       int64_t bytes) {
  checkDevice(toDevice);
  checkDevice(fromDevice);
  if (bytes < 0)
    throw malformed("transfers ", bytes, " bytes");
  if (bytes > 0)
    std::memmove(to, from, bytes);
}

/// The host's work is finished, and its faults reported, by the time that `launch` returns.
void Context::wait(int64_t device) { checkDevice(device); }

void Context::fail(int64_t message, const int64_t *values, int64_t valueCount) {
  auto count = static_cast<size_t>(std::max<int64_t>(valueCount, 0));
  throw Error(INGOT_RUN_FAILED, formatMessage(message, {values, count}));
}

} // namespace ingot::runtime
