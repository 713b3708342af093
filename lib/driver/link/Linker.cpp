// Links generated code, and checks what the result imports.

#include "lib/driver/link/Linker.h"
#include "lib/driver/link/Lld.h"

#include "llvm/Object/ELFObjectFile.h"

namespace ingot::driver {
using llvm::Expected;
using llvm::StringRef;

/// libm's functions are listed without the suffix of their f32 forms.
static constexpr llvm::StringLiteral kLibc[] = {"memcpy", "memmove", "memset"};
static constexpr llvm::StringLiteral kLibm[] = {
    "acos",  "acosh", "asin",      "asinh", "atan",   "atanh", "ceil", "cos",   "cosh",
    "erf",   "exp",   "exp10",     "exp2",  "expm1",  "floor", "fmod", "ldexp", "log",
    "log1p", "pow",   "roundeven", "sin",   "sincos", "sinh",  "sqrt", "tan",   "tanh"};

std::vector<std::string> libcImports() { return {std::begin(kLibc), std::end(kLibc)}; }

std::vector<std::string> libmImports() {
  std::vector<std::string> names;
  for (StringRef name : kLibm)
    names.insert(names.end(), {name.str(), name.str() + "f"});
  return names;
}

/// Whether `library` needs libm.
static Expected<bool> checkImports(StringRef library) {
  auto file = llvm::object::ObjectFile::createELFObjectFile({library, "model"});
  if (!file)
    return file.takeError();
  std::vector<std::string> libm = libmImports();
  bool needsLibm = false;
  for (auto symbol :
       llvm::cast<llvm::object::ELFObjectFileBase>(**file).getDynamicSymbolIterators()) {
    if (!(llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined))
      continue;
    StringRef name = llvm::cantFail(symbol.getName());
    if (llvm::is_contained(libm, name))
      needsLibm = true;
    else if (!llvm::is_contained(kLibc, name))
      return llvm::createStringError("the generated code calls '" + name +
                                     "', which not every machine has");
  }
  return needsLibm;
}

Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects) {
  std::vector<std::string> options{"-shared", "-z", "now", "-z", "noexecstack", "-Bsymbolic"};
  std::vector<StringRef> inputs(objects.begin(), objects.end());
  Expected<std::string> library = runLld(inputs, options);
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
      runLld(inputs, {"-shared", "-soname", "libm.so.6", "--gc-sections", "--strip-all"});
  if (!standIn)
    return standIn;
  inputs.emplace_back(*standIn);
  return runLld(inputs, options);
}

} // namespace ingot::driver
