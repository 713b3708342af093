// The tables that describe CPUs.

#include "lib/targets/cpu/Machine.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>

namespace ingot::cpu {
using llvm::StringLiteral;
using llvm::StringRef;

/// The extensions that code may use, all of which the runtime knows how to test for.
static constexpr StringLiteral kX86Features[] = {
    "sse3",     "ssse3",    "sse4.1",   "sse4.2",   "popcnt",  "avx",       "avx2",
    "fma",      "f16c",     "bmi",      "bmi2",     "lzcnt",   "movbe",     "avx512f",
    "avx512cd", "avx512vl", "avx512bw", "avx512dq", "avxvnni", "avx512vnni"};
static constexpr StringLiteral kArmFeatures[] = {"neon"};

namespace {
struct VectorUnit {
  StringLiteral feature;
  int64_t bytes, registers, cacheKiB;
};
} // namespace

/// The first row whose feature is present applies. The cache is the smallest that is usual.
static constexpr VectorUnit kVectorUnits[] = {
    {"avx512f", 64, 32, 1024}, {"avx", 32, 16, 256}, {"neon", 16, 32, 512}, {"", 16, 16, 256}};

/// CPUs, by the start of their name, whose cache is larger than their vector unit suggests.
static constexpr std::pair<StringLiteral, int64_t> kCachesKiB[] = {
    {"znver", 512}, {"alderlake", 1280}, {"raptorlake", 2048}, {"sapphirerapids", 2048}};

static const llvm::Target *lookUpTarget(const llvm::Triple &triple, std::string &error) {
  static std::once_flag once;
  std::call_once(once, [] {
    for (auto initialize :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC,
          LLVMInitializeX86AsmPrinter, LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target,
          LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter})
      initialize();
  });
  return llvm::TargetRegistry::lookupTarget(triple, error);
}

static StringRef baselineOf(const llvm::Triple &triple) {
  return triple.isX86() ? "x86-64" : "generic";
}

llvm::Expected<Machine> Machine::baseline() {
  return named(baselineOf(llvm::Triple(llvm::sys::getProcessTriple())));
}

bool Machine::isNativeArchitecture() const {
  return triple.getArch() == llvm::Triple(llvm::sys::getProcessTriple()).getArch();
}

llvm::Expected<Machine> Machine::named(StringRef name, StringRef triple) {
  Machine machine;
  machine.triple = llvm::Triple(triple.empty() ? llvm::sys::getProcessTriple()
                                               : llvm::Triple::normalize(triple));
  std::string error;
  const llvm::Target *target = lookUpTarget(machine.triple, error);
  if (!target || !machine.triple.isOSLinux() || !machine.triple.isOSBinFormatELF() ||
      !llvm::is_contained({llvm::Triple::x86_64, llvm::Triple::aarch64},
                          machine.triple.getArch()) ||
      !llvm::is_contained({llvm::Triple::GNU, llvm::Triple::UnknownEnvironment},
                          machine.triple.getEnvironment()))
    return llvm::createStringError("there is no code generator for '" +
                                   (triple.empty() ? machine.triple.str() : triple.str()) +
                                   "'; use x86_64-linux-gnu or aarch64-linux-gnu");

  if (name.empty())
    name = machine.isNativeArchitecture() ? "native" : baselineOf(machine.triple);
  if (name == "native" && !machine.isNativeArchitecture())
    return llvm::createStringError("the native CPU is not one of '" + triple +
                                   "'; name the CPU to run on, or leave --cpu out");
  bool native = name == "native";
  machine.name = native ? llvm::sys::getHostCPUName() : name;
  auto describe = [&](StringRef cpu) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        target->createMCSubtargetInfo(machine.triple, cpu, ""));
  };
  if (!describe(baselineOf(machine.triple))->isCPUStringValid(machine.name))
    return llvm::createStringError("unknown CPU '" + name +
                                   "'; use native, or one of LLVM's names, such as " +
                                   (machine.triple.isX86() ? "x86-64-v3" : "neoverse-n1"));

  // A virtual machine may hide features that its CPU's name promises.
  llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  std::unique_ptr<llvm::MCSubtargetInfo> promised = describe(machine.name);
  for (StringRef feature :
       machine.triple.isX86() ? llvm::ArrayRef(kX86Features) : llvm::ArrayRef(kArmFeatures))
    if (native ? present.lookup(feature) : promised->checkFeatures("+" + feature.str()))
      machine.features.push_back(feature.str());

  const VectorUnit &unit = *llvm::find_if(kVectorUnits, [&](const VectorUnit &row) {
    return row.feature.empty() || machine.has(row.feature);
  });
  machine.vectorBytes = unit.bytes;
  machine.vectorRegisters = unit.registers;
  machine.cacheBytes = unit.cacheKiB << 10;
  for (auto [prefix, kibibytes] : kCachesKiB)
    if (StringRef(machine.name).starts_with(prefix))
      machine.cacheBytes = std::max(machine.cacheBytes, kibibytes << 10);
  return machine;
}

std::unique_ptr<llvm::TargetMachine>
Machine::createTargetMachine(llvm::CodeGenOptLevel level) const {
  std::string error;
  auto enabled = llvm::map_range(features, [](const std::string &name) { return "+" + name; });
  return std::unique_ptr<llvm::TargetMachine>(
      lookUpTarget(triple, error)
          ->createTargetMachine(triple, baselineOf(triple), llvm::join(enabled, ","),
                                llvm::TargetOptions(), llvm::Reloc::PIC_, std::nullopt, level));
}

} // namespace ingot::cpu
