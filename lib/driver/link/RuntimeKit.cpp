// Finds the runtime's files, and reads its interface off its shared library.

#include "lib/driver/link/RuntimeKit.h"
#include "lib/driver/link/Linker.h"
#include "lib/driver/link/Lld.h"

#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <map>

namespace ingot::driver {
using llvm::Expected;
using llvm::StringRef;

Expected<RuntimeKit> RuntimeKit::find(const llvm::Triple &triple, bool isNative) {
  using llvm::sys::path::parent_path;
  std::string compiler = llvm::sys::fs::getMainExecutable(nullptr, nullptr);
  std::string architecture = llvm::Triple::getArchTypeName(triple.getArch()).str();
  RuntimeKit kit{triple, parent_path(parent_path(compiler)).str()};
  if (!isNative)
    kit.prefix += "/lib/ingot/" + architecture;
  // The two programs also work as a pair, in a folder of any name.
  kit.runner = (isNative ? parent_path(compiler).str() : kit.prefix + "/bin") + "/ingot-run";
  if (!llvm::sys::fs::exists(kit.runner))
    return llvm::createStringError("this installation has no runtime for " + architecture +
                                   ", since '" + kit.runner + "' is missing; install one in '" +
                                   kit.prefix + "', or compile a module");
  return kit;
}

static Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return llvm::createFileError(path, file.getError());
  return std::move(*file);
}

Expected<std::unique_ptr<llvm::MemoryBuffer>> RuntimeKit::archive() const {
  return readFile(prefix + "/lib/libIngotRuntime.a");
}

/// By the library's name and then the symbol's. An empty version is none.
using Imports = std::map<std::string, std::map<std::string, std::string>>;

static llvm::Error readSymbols(const llvm::object::ELF64LEObjectFile &library,
                               std::vector<std::string> &exports, Imports &imports) {
  std::map<unsigned, std::pair<std::string, std::string>> needs;
  llvm::ArrayRef<uint16_t> versions;
  const llvm::object::ELF64LEFile &elf = library.getELFFile();
  for (const auto &section : llvm::cantFail(elf.sections())) {
    std::vector<llvm::object::VerNeed> files;
    if (section.sh_type == llvm::ELF::SHT_GNU_verneed)
      if (llvm::Error error = elf.getVersionDependencies(section).moveInto(files))
        return error;
    for (const llvm::object::VerNeed &file : files)
      // LLVM gives a name together with the rest of its string table.
      for (const llvm::object::VernAux &version : file.AuxV)
        needs[version.Other] = {file.File, version.Name.substr(0, version.Name.find('\0'))};
    if (section.sh_type == llvm::ELF::SHT_GNU_versym)
      if (llvm::Error error = elf.getSectionContentsAsArray<uint16_t>(section).moveInto(versions))
        return error;
  }
  // The iteration leaves out the table's first entry.
  for (auto [index, symbol] : llvm::enumerate(library.getDynamicSymbolIterators())) {
    StringRef name;
    if (llvm::Error error = symbol.getName().moveInto(name))
      return error;
    if (auto need = needs.find(index + 1 < versions.size() ? versions[index + 1] : 0);
        need != needs.end())
      imports[need->second.first][name.str()] = need->second.second;
    else if (name.starts_with("ingot_"))
      exports.push_back(name.str());
  }
  return llvm::Error::success();
}

static Expected<std::string> makeStandIn(const std::string &library,
                                         const Imports::mapped_type &symbols, bool isX86) {
  std::string script;
  std::map<std::string, std::string> byVersion;
  for (const auto &[name, version] : symbols) {
    script += name + " = 1;\n";
    if (!version.empty())
      byVersion[version] += name + "; ";
  }
  for (const auto &[version, names] : byVersion)
    script += (llvm::Twine("VERSION { ") + version + " { " + names + "}; }\n").str();
  return runLld({script},
                {"-shared", "-m", isX86 ? "elf_x86_64" : "aarch64linux", "-soname", library});
}

Expected<RuntimeKit::Interface> RuntimeKit::interface() const {
  std::string path = prefix + "/lib/libingot_runtime.so.1";
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  auto library = llvm::object::ELF64LEObjectFile::create(**file);
  Interface interface;
  Imports imports;
  if (llvm::Error error =
          library ? readSymbols(*library, interface.exports, imports) : library.takeError())
    return llvm::createFileError(path, std::move(error));
  llvm::sort(interface.exports);

  for (const std::string &name : libcImports())
    imports["libc.so.6"].try_emplace(name);
  for (const std::string &name : libmImports())
    imports["libm.so.6"].try_emplace(name);
  for (const auto &[name, symbols] : imports)
    if (llvm::Error error =
            makeStandIn(name, symbols, triple.isX86()).moveInto(interface.standIns.emplace_back()))
      return error;
  return interface;
}

} // namespace ingot::driver
