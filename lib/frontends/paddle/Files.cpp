// Tells Paddle's files by their content, and finds the program in a model's folder.

#include "lib/frontends/paddle/Files.h"
#include "lib/frontends/MappedFile.h"
#include "lib/frontends/paddle/Importer.h"
#include "lib/support/Contents.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot::frontends::paddle {
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

Format formatOf(StringRef bytes) {
  StringRef start = bytes.take_front(256);
  // Paddle writes this key first, but an editor may put it after the program.
  if (support::startOfText(start).starts_with('{') &&
      (start.contains("\"program\"") ? bytes : start).contains("\"base_code\""))
    return Format::Pir;
  // The first block and its length, then its own index, which is 0, and that of its parent.
  if (!start.consume_front("\n"))
    return Format::None;
  start = start.drop_while([](char c) { return uint8_t(c) >= 0x80; }).substr(1);
  return start.starts_with(StringRef("\x08\0\x10", 3)) ? Format::Legacy : Format::None;
}

static Format formatOfFile(StringRef name) {
  if (!fs::is_regular_file(name))
    return Format::None;
  auto file = llvm::expectedToOptional(MappedFile::open(name));
  return file ? formatOf((*file)->bytes()) : Format::None;
}

static bool isNamedAsProgram(StringRef name) {
  bool hasParameters = name.ends_with(".json") && fs::exists(name.drop_back(5) + ".pdiparams");
  return hasParameters || name.ends_with(".pdmodel") || path::filename(name) == "__model__";
}

bool isProgram(StringRef bytes) { return formatOf(bytes) != Format::None; }

std::optional<StringRef> explainUnreadable(StringRef name, StringRef bytes) {
  if (name.ends_with(".pdiparams"))
    return "the file holds only parameters; give the .json or .pdmodel file beside it, or its "
           "folder";
  // An ONNX model begins with its version, which is field 1, and a small number.
  bool mayBeOnnx = bytes.size() > 1 && bytes[0] == 8 && uint8_t(bytes[1]) < 32;
  if (isNamedAsProgram(name) && !mayBeOnnx)
    return "the file is not a Paddle program: it is encrypted or damaged; if it is encrypted, "
           "decrypt it first";
  return std::nullopt;
}

FailureOr<std::string> findProgram(MLIRContext &context, StringRef given) {
  if (!fs::exists(given))
    for (StringRef suffix : {".json", ".pdmodel"})
      if (std::string name = (given + suffix).str();
          formatOfFile(name) != Format::None || (isNamedAsProgram(name) && fs::exists(name)))
        return name;
  if (!fs::is_directory(given))
    return given.str();

  // Where a model is there in both formats, the newer one is taken.
  std::map<std::string, std::string> byStem;
  std::error_code error;
  for (fs::directory_iterator entry(given, error), end; !error && entry != end;
       entry.increment(error)) {
    StringRef name = entry->path();
    std::string stem = path::stem(name).str();
    if (Format format = formatOfFile(name); format == Format::Pir)
      byStem[stem] = name;
    else if (format == Format::Legacy || isNamedAsProgram(name))
      byStem.try_emplace(stem, name);
  }
  if (byStem.size() == 1)
    return byStem.begin()->second;
  InFlightDiagnostic refusal = emitError(FileLineColLoc::get(&context, given, 0, 0));
  if (byStem.empty())
    return refusal << "cannot read the model: it is a directory, and holds no Paddle program "
                      "(a .json or .pdmodel file)";
  auto names =
      llvm::map_range(byStem, [](const auto &each) { return path::filename(each.second); });
  return refusal << "the folder holds several Paddle programs; name one of "
                 << llvm::join(names, ", ");
}

} // namespace ingot::frontends::paddle
