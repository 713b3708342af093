// The table of NPUs.

#include "lib/targets/npu/Npu.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::npu {

namespace {
/// It comes in each power of two from `least` to `most` multiply-adds in a cycle.
struct Family {
  StringLiteral name;
  int least, most;
  StringLiteral systemConfig, memoryMode;
};
} // namespace

static constexpr Family kFamilies[] = {
    {"ethos-u55", 32, 256, "Ethos_U55_High_End_Embedded", "Shared_Sram"},
    {"ethos-u65", 256, 512, "Ethos_U65_High_End", "Dedicated_Sram_384KB"},
    {"ethos-u85", 128, 2048, "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"},
};

llvm::Expected<Npu> Npu::named(StringRef name) {
  SmallVector<std::string> known;
  for (const Family &family : kFamilies)
    for (int size = family.least; size <= family.most; size *= 2)
      if (known.emplace_back((family.name + "-" + Twine(size)).str()) == name)
        return Npu{name.str(), family.name, family.systemConfig, family.memoryMode,
                   family.memoryMode == "Shared_Sram"};
  return llvm::createStringError("unknown NPU '" + name + "'; use one of " +
                                 llvm::join(known, ", "));
}

} // namespace ingot::npu
