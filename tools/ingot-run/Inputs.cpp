// Reads inputs from files, matches them to a signature, and makes up those that a benchmark lacks.

#include "tools/ingot-run/Inputs.h"

#include "absl/strings/str_join.h"
#include "runtime/DeviceList.h"
#include "runtime/Error.h"
#include "tools/ingot-run/Npy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

namespace ingot::cli {
namespace {

using artifact::Extent;
using artifact::Signature;
using artifact::Symbol;
using artifact::Tensor;

template <typename Named>
std::string listNames(const std::vector<Named> &items) {
  auto quote = [](std::string *text, const Named &item) {
    absl::StrAppend(text, "'", item.name, "'");
  };
  return items.empty() ? "none" : absl::StrJoin(items, ", ", quote);
}

/// The bits of a random element. Integers are 0 or 1, which is valid as an index and as a mask.
/// Floats lie within (-1, 1), and never so near zero as to be slow.
uint64_t randomElement(ElementType type, std::mt19937 &random) {
  auto bits = static_cast<uint32_t>(random());
  float value = (static_cast<float>(bits >> 22) - 511.5F) / 512;
  auto single = std::bit_cast<uint32_t>(value);
  switch (type) {
  case ElementType::F16: // The value is a normal half, so only the exponent's bias changes.
    return (single >> 16 & 0x8000) | (((single & 0x7fffffff) >> 13) - ((127 - 15) << 10));
  case ElementType::BF16:
    return single >> 16;
  case ElementType::F32:
    return single;
  case ElementType::F64:
    return std::bit_cast<uint64_t>(double{value});
  default:
    return bits & 1;
  }
}

/// One sample for each replica, of a usual size: an image of 224 pixels, a sequence of 128 tokens.
int64_t usualSize(size_t axis, size_t rank, int64_t replicas) {
  return axis == 0 ? replicas : rank == 4 ? 224 : 128;
}

using Sizes = std::vector<std::optional<int64_t>>;

/// The symbol that `name` means: its own name, or INPUT:AXIS. -1 if there is none.
int findSymbol(const Signature &signature, const std::string &name) {
  for (const Tensor &input : signature.inputs)
    for (size_t axis = 0; axis < input.shape.size(); ++axis)
      if (int symbol = input.shape[axis].symbol;
          symbol >= 0 &&
          (signature.symbols[symbol].name == name || absl::StrCat(input.name, ":", axis) == name))
        return symbol;
  return -1;
}

absl::Status applyRequest(const Signature &signature, const std::string &name, int64_t size,
                          Sizes &sizes) {
  std::string option = absl::StrCat("--dim ", name, "=", size, ": ");
  int index = findSymbol(signature, name);
  if (index < 0)
    return failure(option, "the model has no such symbol; it has ", listNames(signature.symbols));
  const Symbol &symbol = signature.symbols[index];
  if (size < symbol.min)
    return failure(option, symbol.name, " must be at least ", symbol.min);
  if (size > symbol.max)
    return failure(option, symbol.name, " must be at most ", symbol.max);
  if (sizes[index].value_or(size) != size)
    return failure(option, symbol.name, " is already ", *sizes[index]);
  sizes[index] = size;
  return absl::OkStatus();
}

absl::StatusOr<Sizes> chooseSizes(const Signature &signature, const Dims &requested,
                                  int64_t replicas, const Arrays &arrays) {
  Sizes sizes(signature.symbols.size());
  auto fillOpenSizes = [&](const Tensor &input, auto sizeOfAxis) {
    for (size_t axis = 0; axis < input.shape.size(); ++axis)
      if (int index = input.shape[axis].symbol; index >= 0 && !sizes[index]) {
        const Symbol &symbol = signature.symbols[index];
        sizes[index] = std::clamp(sizeOfAxis(axis), symbol.min, symbol.max);
      }
  };

  for (const Tensor &input : signature.inputs)
    if (auto given = arrays.find(input.name); given != arrays.end())
      fillOpenSizes(input, [&](size_t axis) { return given->second.view().shape[axis]; });
  absl::Status status;
  for (const auto &[name, size] : requested)
    accumulate(status, applyRequest(signature, name, size, sizes));
  INGOT_RETURN_IF_ERROR(status);
  for (const Tensor &input : signature.inputs)
    fillOpenSizes(input,
                  [&](size_t axis) { return usualSize(axis, input.shape.size(), replicas); });
  return sizes;
}

} // namespace

void RunOptions::addTo(CommandLine &line) {
  auto addFile = [this](const std::string &word) {
    size_t equals = word.find('=');
    if (equals == std::string::npos || equals + 1 == word.size())
      return failure("'", word, "' is not of the form NAME=FILE.npy");
    if (!files.emplace(word.substr(0, equals), word.substr(equals + 1)).second)
      return failure("input '", word.substr(0, equals), "' is given twice");
    return absl::OkStatus();
  };
  line.option("--inputs", "IN.npz", "Take the inputs from these arrays, by name", archive);
  line.option("--input", "NAME=FILE.npy", "Take one input from a file; may be repeated", addFile)
      .repeated();
  line.integer("--threads", "Threads to use; by default, one for each usable core", 1,
               INGOT_MAX_THREADS, machine.threads);
  auto setDevices = [this](const std::string &list) {
    try {
      runtime::parseDeviceList(list);
    } catch (const runtime::Error &error) {
      return failure(error.what());
    }
    machine.devices = list;
    return absl::OkStatus();
  };
  line.option("--devices", "LIST",
              "The devices to use, such as cuda:1; cuda:0,cuda:1 splits the batch between replicas",
              setDevices);
  line.flag("--per-replica", "Give results that cannot be combined once for each replica",
            machine.perReplica);
  line.flag("--simulate", "Run the code for a GPU or an NPU in its simulator", machine.simulate);
  line.option("--cuda-library", "FILE", "Load this in place of libcuda.so.1, or of the simulator",
              machine.cudaLibrary);
}

absl::StatusOr<Arrays> readInputs(const RunOptions &options) {
  absl::StatusOr<Arrays> arrays = options.archive.empty() ? Arrays() : readNpz(options.archive);
  absl::Status status = arrays.status();
  for (const auto &[name, path] : options.files) {
    absl::StatusOr<Array> array = readNpyFile(path);
    accumulate(status, array.status());
    if (status.ok())
      arrays->insert_or_assign(name, *std::move(array));
  }
  INGOT_RETURN_IF_ERROR(status);
  return arrays;
}

absl::Status bindInputs(Model &model, Arrays &arrays, Absent absent) {
  const Signature &signature = model.signature();
  if (signature.inputs.size() == 1 && arrays.size() == 1 && arrays.contains(kUnnamedArray)) {
    auto only = arrays.extract(arrays.begin());
    only.key() = signature.inputs[0].name;
    arrays.insert(std::move(only));
  }
  absl::Status status;
  for (const auto &[name, array] : arrays)
    if (std::none_of(signature.inputs.begin(), signature.inputs.end(),
                     [&](const Tensor &input) { return input.name == name; }))
      accumulate(status, failure("the model has no input named '", name, "'; it has ",
                                 listNames(signature.inputs),
                                 name == kUnnamedArray ? adviseOnNames(arrays) : ""));

  for (size_t index = 0; index < signature.inputs.size(); ++index) {
    const Tensor &input = signature.inputs[index];
    if (auto given = arrays.find(input.name); given != arrays.end())
      accumulate(status, model.bindInput(index, given->second.view()));
    else if (absent == Absent::Refuse)
      accumulate(status, failure("input '", input.name, "' (", toString(input.type),
                                 toString(input.shape, signature), ") is missing; give it with ",
                                 "--input ", input.name, "=FILE.npy or in --inputs IN.npz"));
  }
  return status;
}

absl::StatusOr<Dims> addRandomInputs(const Signature &signature, const Dims &requested,
                                     int64_t replicas, Arrays &arrays) {
  absl::StatusOr<Sizes> sizes = chooseSizes(signature, requested, replicas, arrays);
  INGOT_RETURN_IF_ERROR(sizes.status());

  std::mt19937 random; // NOLINT(bugprone-random-generator-seed): benchmarks should repeat.
  for (const Tensor &input : signature.inputs) {
    if (arrays.contains(input.name))
      continue;
    std::vector<int64_t> shape;
    shape.reserve(input.shape.size());
    for (const Extent &extent : input.shape)
      shape.push_back(extent.symbol >= 0 ? *(*sizes)[extent.symbol] : extent.size);
    absl::StatusOr<Array> array = Array::allocate(input.type, shape);
    if (!array.ok())
      return failure("input '", input.name, "': ", array.status().message());

    size_t size = elementSize(input.type);
    for (size_t offset = 0; offset < array->bytes().size(); offset += size) {
      uint64_t element = randomElement(input.type, random);
      std::memcpy(&array->bytes()[offset], &element, size);
    }
    arrays.emplace(input.name, *std::move(array));
  }

  Dims chosen;
  for (size_t index = 0; index < sizes->size(); ++index)
    chosen[signature.symbols[index].name] = *(*sizes)[index];
  return chosen;
}

} // namespace ingot::cli
