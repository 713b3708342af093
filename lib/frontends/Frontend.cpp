// Tells a file's format by its content, and hands it to that format's importer.

#include "lib/frontends/Frontend.h"
#include "dialects/graph/GraphOps.h"
#include "lib/frontends/MappedFile.h"
#include "lib/frontends/TextImporter.h"
#include "lib/frontends/mindspore/Importer.h"
#include "lib/frontends/onnx/Importer.h"
#include "lib/frontends/paddle/Importer.h"
#include "lib/frontends/torch/Importer.h"
#include "lib/support/Contents.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::frontends {
namespace {
/// A kind of file that users mistake for a model, known by the bytes at an offset.
struct ForeignFormat {
  size_t offset;
  StringLiteral magic;
  StringLiteral description;
};
} // namespace

constexpr StringLiteral kPickle =
    "a pickled checkpoint, which holds weights but no graph; give it to --weights";

static constexpr ForeignFormat kForeignFormats[] = {
    {0, "\x89INGOT", "a module that is already compiled; use it with 'ingot run'"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {0, "\177ELF", "a program or a library"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert it to ONNX"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "GGUF", "a GGUF checkpoint, which holds weights but no graph"},
    {0, "ML\xefR", "MLIR bytecode; print it as text with ingot-opt"},
    // The upper bytes of a flatbuffer's root offset, and its identifier.
    {1, StringLiteral::withInnerNUL("\0\0\0TFL3"), "a TensorFlow Lite model; convert it to ONNX"},
    {1, StringLiteral::withInnerNUL("\0\0\0ORTM"),
     "in ONNX Runtime's own format; use the .onnx file that it was made from"},
    // The upper half of the header's length, and the start of the header.
    {4, StringLiteral::withInnerNUL("\0\0\0\0{\""),
     "a safetensors checkpoint, which holds weights but no graph; give it to --weights"},
    {0, "\x80\x02", kPickle},
    {0, "\x80\x03", kPickle},
    {0, "\x80\x04", kPickle},
};

static bool isGraphText(StringRef bytes) {
  StringRef text = StringRef(support::withoutBom(bytes)).ltrim();
  auto begins = [&](StringRef word) { return text.starts_with(word); };
  return support::startsAsText(bytes) &&
         llvm::any_of(ArrayRef<StringRef>{"//", "#loc", "!", "module", "func.", "\"builtin."},
                      begins);
}

/// What a file that is no model seems to be, worded to follow "it seems to be".
static std::optional<StringRef> describeForeign(StringRef bytes) {
  for (const ForeignFormat &format : kForeignFormats)
    if (bytes.substr(format.offset).starts_with(format.magic))
      return format.description;
  if (std::optional<std::string_view> description = support::describeUnreadableText(bytes))
    return *description;
  if (!support::startsAsText(bytes))
    return std::nullopt;
  return "text, but not graph IR";
}

OwningOpRef<ModuleOp> importModel(MLIRContext &context, StringRef given,
                                  const InputOptions &options) {
  context.loadDialect<graph::GraphDialect, func::FuncDialect>();
  FailureOr<std::string> found = paddle::findProgram(context, given);
  if (failed(found))
    return nullptr;
  StringRef path = *found;
  auto location = FileLineColLoc::get(&context, path, 0, 0);
  llvm::Expected<std::shared_ptr<MappedFile>> file = MappedFile::open(path);
  if (!file) {
    emitError(location) << "cannot read the model: " << llvm::toString(file.takeError());
    return nullptr;
  }
  StringRef bytes = (*file)->bytes();
  if (bytes.empty()) {
    emitError(location) << "the file is empty";
    return nullptr;
  }
  auto refuseWeights = [&](StringRef reason) {
    emitError(location) << "--weights cannot be used with " << reason;
    return nullptr;
  };
  bool hasWeights = !options.weights.path.empty();
  if (isGraphText(bytes) && hasWeights)
    return refuseWeights("graph text, whose constants are not named parameters");
  if (isGraphText(bytes))
    return importText(location, support::withoutBom(bytes), options);
  if (bytes.starts_with("PK\x03\x04"))
    return torch::importTorch(location, *file, options);
  if (mindspore::isMindIR(bytes))
    return mindspore::importMindSpore(location, *file, options);
  if (paddle::isProgram(bytes))
    return paddle::importPaddle(location, bytes, options);
  if (std::optional<StringRef> description = describeForeign(bytes)) {
    emitError(location) << "the file is not a model: it seems to be " << *description;
    return nullptr;
  }
  if (std::optional<StringRef> reason = paddle::explainUnreadable(path, bytes)) {
    emitError(location) << *reason;
    return nullptr;
  }
  if (hasWeights)
    return refuseWeights("an ONNX model: exporters fold batch norms into weights that keep their "
                         "old names, so a substitution would be silently wrong; load the "
                         "checkpoint before the export, or compile the framework's own format");
  // Protocol buffers have no magic number, so only reading the file can tell.
  return onnx::importOnnx(location, *file, options);
}

} // namespace ingot::frontends
