// Links partially, hides and renames symbols, and then archives or links the one object.

#include "lib/driver/link/Library.h"
#include "lib/driver/artifact/LibraryHeader.h"
#include "lib/driver/link/Lld.h"
#include "runtime/Abi.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/Binary.h"
#include "llvm/Support/Path.h"

#include <map>

namespace ingot::driver {
using llvm::Expected;
using llvm::StringRef;

/// Links `inputs` into one object with what `exports` need of archives. Those get their new names,
/// and every other symbol becomes local.
static Expected<std::string> seal(llvm::ArrayRef<StringRef> inputs,
                                  const std::map<std::string, std::string> &exports) {
  // A group that the program's own C++ also has would be dropped, with the local symbols in it.
  // With -r, --gc-sections would drop the tables by which the runtime catches its exceptions.
  std::vector<std::string> arguments{"-r", "--force-group-allocation"};
  llvm::objcopy::ConfigManager config;
  for (const auto &[name, renamed] : exports) {
    arguments.push_back("--undefined=" + name);
    llvm::cantFail(config.Common.SymbolsToKeepGlobal.addMatcher(
        llvm::objcopy::NameOrPattern::create(name, llvm::objcopy::MatchStyle::Literal, {})));
    config.Common.SymbolsToRename[name] = renamed;
  }
  Expected<std::string> linked = runLld(inputs, arguments);
  if (!linked)
    return linked;
  auto object = llvm::object::createBinary({*linked, "object"});
  if (!object)
    return object.takeError();
  std::string sealed;
  llvm::raw_string_ostream stream(sealed);
  if (llvm::Error error = llvm::objcopy::executeObjcopyOnBinary(config, **object, stream))
    return error;
  return sealed;
}

static std::string programSymbol(size_t variant) {
  return abi::kProgramSymbol + std::to_string(variant);
}

/// An object with the module, an `abi::Linked` of it, and the function `loader` that loads that.
static Expected<std::string> embed(std::vector<std::byte> bytes, size_t variants,
                                   const std::string &loader, const cpu::Machine &machine) {
  llvm::LLVMContext context;
  llvm::Module module("model", context);
  std::unique_ptr<llvm::TargetMachine> target =
      machine.createTargetMachine(llvm::CodeGenOptLevel::Less);
  module.setTargetTriple(machine.triple);
  module.setDataLayout(target->createDataLayout());
  llvm::IRBuilder<> b(context);
  auto constant = [&](llvm::Constant *value, StringRef name) {
    module.insertGlobalVariable(new llvm::GlobalVariable(
        value->getType(), /*isConstant=*/true, llvm::GlobalValue::InternalLinkage, value, name));
    return module.getNamedGlobal(name);
  };

  llvm::Constant *size = b.getInt64(bytes.size());
  llvm::GlobalVariable *data = constant(
      llvm::ConstantDataArray::getRaw({reinterpret_cast<const char *>(bytes.data()), bytes.size()},
                                      bytes.size(), b.getInt8Ty()),
      "module");
  data->setAlignment(llvm::Align(abi::kAlignment));
  bytes = std::vector<std::byte>();
  llvm::SmallVector<llvm::Constant *> programs;
  for (size_t variant = 0; variant < variants; ++variant)
    programs.push_back(module.getOrInsertGlobal(programSymbol(variant), b.getInt8Ty()));
  llvm::Constant *table = constant(llvm::ConstantStruct::getAnon(programs), "programs");
  llvm::Constant *linked = constant(llvm::ConstantStruct::getAnon({data, size, table}), "linked");

  llvm::Type *pointer = b.getPtrTy();
  auto *function = llvm::cast<llvm::Function>(
      module.getOrInsertFunction(loader, pointer, pointer, pointer).getCallee());
  function->setDoesNotThrow();
  b.SetInsertPoint(llvm::BasicBlock::Create(context, "", function));
  llvm::CallInst *call = b.CreateCall(
      module.getOrInsertFunction(abi::kLoadLinkedSymbol, pointer, pointer, pointer, pointer),
      {linked, function->getArg(0), function->getArg(1)});
  call->setTailCall();
  b.CreateRet(call);

  std::string object;
  {
    llvm::raw_string_ostream text(object);
    llvm::buffer_ostream stream(text);
    llvm::legacy::PassManager passes;
    if (target->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile))
      return llvm::createStringError("LLVM cannot write code for " + machine.triple.str());
    passes.run(module);
  }
  return object;
}

static Expected<std::string> makeObject(const Library &library, std::vector<std::byte> module,
                                        const RuntimeKit &kit, llvm::ArrayRef<std::string> api,
                                        const cpu::Machine &machine) {
  constexpr StringRef kPrefix = "ingot", kLoader = "ingot_load";
  // The variants' kernels have the same names.
  std::vector<std::string> objects;
  for (auto [variant, code] : llvm::enumerate(library.code))
    if (llvm::Error error = seal(llvm::to_vector_of<StringRef>(code),
                                 {{abi::kProgramSymbol, programSymbol(variant)}})
                                .moveInto(objects.emplace_back()))
      return error;
  if (llvm::Error error = embed(std::move(module), library.code.size(), kLoader.str(), machine)
                              .moveInto(objects.emplace_back()))
    return error;
  Expected<std::unique_ptr<llvm::MemoryBuffer>> runtime = kit.archive();
  if (!runtime)
    return runtime.takeError();

  std::map<std::string, std::string> exports{{kLoader.str(), library.name + "_load"}};
  for (const std::string &function : api)
    exports[function] = library.name + function.substr(kPrefix.size());
  auto inputs = llvm::to_vector_of<StringRef>(objects);
  inputs.push_back((*runtime)->getBuffer());
  return seal(inputs, exports);
}

static Expected<std::string> archive(StringRef object, const std::string &name) {
  std::string member = name + ".o", bytes;
  llvm::NewArchiveMember only(llvm::MemoryBufferRef(object, member));
  llvm::raw_string_ostream stream(bytes);
  if (llvm::Error error = llvm::writeArchiveToStream(
          stream, only, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
          /*Deterministic=*/true, /*Thin=*/false))
    return error;
  return bytes;
}

static Expected<std::string> link(const Library &library, std::vector<std::byte> module,
                                  const RuntimeKit &kit, const cpu::Machine &machine) {
  Expected<RuntimeKit::Interface> interface = kit.interface();
  if (!interface)
    return interface.takeError();
  Expected<std::string> object =
      makeObject(library, std::move(module), kit, interface->exports, machine);
  if (!object)
    return object;
  if (library.isStatic)
    return archive(*object, library.name);
  llvm::SmallVector<StringRef> inputs{*object};
  llvm::append_range(inputs, interface->standIns);
  return runLld(inputs, {"-shared", "-soname", llvm::sys::path::filename(library.path).str(),
                         "--eh-frame-hdr", "--build-id", "--gc-sections", "--icf=all", "-Bsymbolic",
                         "-zdefs", "-znow", "-znoexecstack"});
}

support::Failure writeLibrary(const Library &library, const artifact::Bundle &bundle,
                              const RuntimeKit &kit, const cpu::Machine &machine) {
  support::OutputFiles files;
  std::vector<std::byte> module;
  if (support::Failure problem = writeLinkedModule(bundle, module, files))
    return problem;
  Expected<std::string> bytes = link(library, std::move(module), kit, machine);
  if (!bytes)
    return "cannot link: " + llvm::toString(bytes.takeError());
  support::Failure problem = files.add(library.path, *bytes, {.executable = !library.isStatic});
  if (!problem)
    problem = files.add(artifact::headerPathOf(library.path, library.name),
                        generateLibraryHeader(bundle, library.name, library.isStatic));
  return problem ? problem : files.commit();
}

} // namespace ingot::driver
