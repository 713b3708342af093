// Finds the program and the weights among an archive's entries.

#include "lib/frontends/torch/Archive.h"
#include "dialects/graph/Constants.h"
#include "lib/frontends/Hashes.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/Problem.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot::frontends::torch {
using namespace graph;

constexpr StringLiteral kHowToSave = "torch.export.save(torch.export.export(model, inputs), path)";

//===----------------------------------------------------------------------===//
// The program
//===----------------------------------------------------------------------===//

static std::string describeOlder(StringRef release) {
  return llvm::formatv("the archive was saved by torch {0}, which pickles the weights; export the "
                       "model again with torch 2.9 or later: {1}",
                       release, kHowToSave);
}

support::Failure Archive::describeOtherKind() const {
  if (zip.contains("serialized_exported_program.json"))
    return describeOlder("2.7 or earlier");
  if (!zip.entriesIn("data/aotinductor/").empty() || !zip.entriesIn("data/executorch/").empty())
    return "the archive holds only code that was compiled already, by AOTInductor or ExecuTorch, "
           "and no graph; save the graph with " +
           kHowToSave.str();
  if (zip.contains("constants.pkl"))
    return "the file is a TorchScript module; save the model that it was made from with " +
           kHowToSave.str();
  if (zip.contains("data.pkl"))
    return "the file is a checkpoint from torch.save, which holds weights but no graph; save its "
           "model with " +
           kHowToSave.str() + ", and compile that with --weights and this file";
  return "the file is a zip archive, but holds no exported PyTorch program; save one with " +
         kHowToSave.str();
}

support::Failure Archive::read(Program &program) {
  if (support::Failure failure = zip.readDirectory())
    return failure;
  SmallVector<StringRef> models = zip.entriesIn("models/", ".json");
  if (models.empty() || !zip.contains("archive_format"))
    return describeOtherKind();
  if (models.size() > 1)
    return llvm::formatv("the archive holds {0} programs ({1}); save the one to compile alone, "
                         "with torch.export.save",
                         models.size(), llvm::join(models, ", "));
  if (!zip.contains(("data/weights/" + models[0] + "_weights_config.json").str()) &&
      !zip.entriesIn("data/weights/", ".pt").empty())
    return describeOlder("2.8");

  auto with = [&](const Twine &name, function_ref<support::Failure(StringRef)> use) {
    llvm::Expected<StringRef> text = zip.contents(name.str());
    return text ? use(*text) : llvm::toString(text.takeError());
  };
  support::Failure failure = with("byteorder", [](StringRef order) -> support::Failure {
    if (order == "little")
      return std::nullopt;
    return "the archive was saved on a big-endian machine, which is not supported";
  });
  if (!failure)
    failure = with("models/" + models[0] + ".json",
                   [&](StringRef text) { return readProgram(text, program); });
  for (StringRef kind : {"weights", "constants"}) {
    std::string folder = ("data/" + kind + "/").str();
    if (!failure)
      failure = with(folder + models[0] + "_" + kind + "_config.json",
                     [&](StringRef text) { return readWeights(text, folder, program); });
  }
  for (auto &[name, weight] : program.weights)
    weight.isEmpty = findSpan(weight.meta).value_or(std::pair(0, 0)).second > 0 &&
                     (weight.meta.device == "meta" || zip.isEmpty(weight.entry));
  return failure;
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

static bool isSound(const Size &size) {
  return size.expression.empty() && size.example >= 0 && size.example <= kMaxExtent;
}

std::optional<std::pair<int64_t, int64_t>> findSpan(const TensorMeta &meta) {
  if (!meta.isStrided || !isSound(meta.offset) || !llvm::all_of(meta.sizes, isSound) ||
      !llvm::all_of(meta.strides, isSound))
    return std::nullopt;
  if (llvm::any_of(meta.sizes, [](const Size &size) { return size.example == 0; }))
    return {{0, 0}};
  std::optional<int64_t> end = *meta.offset.example + 1;
  for (auto [size, stride] : llvm::zip_equal(meta.sizes, meta.strides))
    end = end ? llvm::checkedMulAdd(*size.example - 1, *stride.example, *end) : end;
  if (!end || *end > kMaxExtent)
    return std::nullopt;
  return {{*meta.offset.example, *end}};
}

namespace {
struct Axis {
  int64_t index, size, stride;
};
} // namespace

static char *copyStrided(const char *from, char *to, ArrayRef<Axis> axes, int64_t width) {
  if (axes.empty())
    return std::copy_n(from, width, to);
  for (int64_t i = 0; i < axes.front().size; ++i)
    to = copyStrided(from + i * axes.front().stride * width, to, axes.drop_front(), width);
  return to;
}

static bool isDense(ArrayRef<Axis> axes) {
  int64_t count = 1;
  for (const Axis &axis : llvm::reverse(axes))
    if (axis.size != 1 && axis.stride != std::exchange(count, count * axis.size))
      return false;
  return true;
}

llvm::Expected<Value> Archive::load(graph::Builder &b, const StoredTensor &weight, StringRef name) {
  const TensorMeta &meta = weight.meta;
  if (weight.isPickled)
    return problem("is pickled, as a tensor subclass is; make it a plain tensor before the export");
  Type element = convertDtype(b.getContext(), meta.dtype);
  if (!element)
    return problem("has the dtype {0}, which is not supported", dtypeName(meta.dtype));
  if (!meta.isStrided)
    return problem("is sparse; convert it with to_dense() before the export");
  std::optional<std::pair<int64_t, int64_t>> span = findSpan(meta);
  if (!span)
    return problem("has sizes or strides that no tensor can have");
  Shape shape = llvm::map_to_vector<4>(meta.sizes, [](Size size) { return Dim(*size.example); });
  if (std::optional<std::string> excess = findExcess(shape, element))
    return problem("{0}", *excess);
  if (weight.isEmpty)
    return problem("has no values, as in a model that was built on the meta device; name a "
                   "checkpoint with --weights, or load one before the export");

  llvm::Expected<StringRef> storage = zip.contents(weight.entry);
  if (!storage)
    return problem("cannot be read: {0}", llvm::toString(storage.takeError()));
  int64_t width = byteWidth(element);
  if (size_t(span->second * width) > storage->size())
    return problem("needs {0} bytes of the entry '{1}', which has {2}", span->second * width,
                   weight.entry, storage->size());
  StringRef bytes = storage->slice(span->first * width, span->second * width);

  // What is stored has its axes in the order of their strides, and nothing that repeats.
  SmallVector<Axis> axes;
  for (auto [index, size, stride] : llvm::enumerate(shape, meta.strides))
    axes.push_back({int64_t(index), stride.example == 0 && !bytes.empty() ? 1 : size.constant(),
                    *stride.example});
  if (!bytes.empty() && !isDense(axes))
    std::ranges::sort(axes, {},
                      [](const Axis &axis) { return std::pair(-axis.stride, axis.index); });
  Shape stored;
  SmallVector<int64_t> order(axes.size());
  for (const Axis &axis : axes) {
    order[axis.index] = stored.size();
    stored.push_back(axis.size);
  }

  auto type = graph::TensorType::get(stored, element);
  int64_t count = type.getNumElements().constant();
  if (count > span->second && expanded.insert(&weight).second)
    expandedBytes += count * width;
  if (expanded.contains(&weight) && expandedBytes > kMaxFoldedBytes)
    return problem("repeats its elements in overlapping windows, past the limit of {0} MiB for all "
                   "such weights; make it contiguous",
                   kMaxFoldedBytes >> 20);
  AsmResourceBlob blob = file->share(bytes);
  if (!bytes.empty() && !isDense(axes)) {
    AsmResourceBlob copy = HeapAsmResourceBlob::allocate(count * width, 8);
    copyStrided(bytes.begin(), copy.getMutableData().data(), axes, width);
    std::swap(blob, copy);
  }
  Value constant = b.constant(makeElements(type, std::move(blob), name));
  if (constant)
    constant.getDefiningOp()->setAttr(kWeightAttr, UnitAttr::get(b.getContext()));
  return b.broadcast(b.transpose(constant, order), shape);
}

} // namespace ingot::frontends::torch
