// Runs LLD in this process, and checks what the result imports.

#include "lib/driver/Linker.h"
#include "lib/support/AtomicFile.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

namespace ingot::driver {
using llvm::Expected;
using llvm::StringRef;

/// libm's functions are listed without the suffix of their f32 forms.
static constexpr llvm::StringLiteral kLibc[] = {"memcpy", "memmove", "memset"};
static constexpr llvm::StringLiteral kLibm[] = {
    "acos",  "acosh", "asin",      "asinh", "atan",   "atanh", "ceil", "cos",   "cosh",
    "erf",   "exp",   "exp10",     "exp2",  "expm1",  "floor", "fmod", "ldexp", "log",
    "log1p", "pow",   "roundeven", "sin",   "sincos", "sinh",  "sqrt", "tan",   "tanh"};

static Expected<std::string> runLld(llvm::ArrayRef<std::string> inputs,
                                    std::vector<std::string> arguments) {
  llvm::SmallString<128> folder;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("ingot-link", folder))
    return llvm::createStringError("no temporary folder can be made (see TMPDIR): " +
                                   error.message());
  llvm::scope_exit cleanUp([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  for (auto [number, input] : llvm::enumerate(inputs)) {
    arguments.push_back((folder + "/" + llvm::Twine(number)).str());
    if (support::Failure error = support::writeFileAtomically(arguments.back(), input))
      return llvm::createStringError(*error);
  }
  std::string outputPath = (folder + "/model.so").str();
  std::vector<const char *> words{"ld.lld", "-shared", "--threads=1", "-o", outputPath.c_str()};
  for (const std::string &argument : arguments)
    words.push_back(argument.c_str());

  // LLD keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  if (lld::lldMain(words, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return llvm::createStringError(StringRef(errors).trim());
  auto linked = llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(outputPath));
  if (!linked)
    return linked.takeError();
  return (*linked)->getBuffer().str();
}

/// Whether `library` needs libm.
static Expected<bool> checkImports(StringRef library) {
  auto file = llvm::object::ObjectFile::createELFObjectFile({library, "model"});
  if (!file)
    return file.takeError();
  bool needsLibm = false;
  for (auto symbol :
       llvm::cast<llvm::object::ELFObjectFileBase>(**file).getDynamicSymbolIterators()) {
    if (!(llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined))
      continue;
    StringRef name = llvm::cantFail(symbol.getName());
    if (llvm::is_contained(kLibm, name) ||
        (name.ends_with("f") && llvm::is_contained(kLibm, name.drop_back())))
      needsLibm = true;
    else if (!llvm::is_contained(kLibc, name))
      return llvm::createStringError("the generated code calls '" + name +
                                     "', which not every machine has");
  }
  return needsLibm;
}

Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects) {
  std::vector<std::string> options{"-z", "now", "-z", "noexecstack", "-Bsymbolic"};
  Expected<std::string> library = runLld(objects, options);
  if (!library)
    return library;
  Expected<bool> needsLibm = checkImports(*library);
  if (!needsLibm)
    return needsLibm.takeError();
  if (!*needsLibm)
    return library;

  // The process that loads the model may not have libm in scope. Linking against any library of
  // that name records the need, and the build machine's own is not wanted.
  Expected<std::string> standIn =
      runLld(objects, {"-soname", "libm.so.6", "--gc-sections", "--strip-all"});
  if (!standIn)
    return standIn;
  std::vector<std::string> inputs = objects;
  inputs.push_back(std::move(*standIn));
  return runLld(inputs, options);
}

} // namespace ingot::driver
