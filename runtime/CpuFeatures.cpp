// Asks the CPU for its features. The compilers' built-in test is not enough: which names it knows
// depends on the libgcc of the machine that links the runtime.

#include "runtime/CpuFeatures.h"

#include "runtime/Error.h"

#include <algorithm>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#else
#error "the runtime supports x86-64 and AArch64"
#endif

namespace ingot::runtime {

#if defined(__x86_64__)
namespace {

struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

/// All zeros for a leaf that the CPU does not have.
Leaf cpuid(unsigned leaf, unsigned subleaf = 0) {
  Leaf result;
  __get_cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
  return result;
}

/// The register files that the operating system saves on a context switch.
unsigned savedState() {
  unsigned low, high;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

bool has(unsigned word, unsigned bits) { return (word & bits) == bits; }

} // namespace

Cpu detectCpu() {
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xe6;
  Leaf basic = cpuid(1), structured = cpuid(7), extended = cpuid(0x80000001);
  Leaf structured1 = structured.eax >= 1 ? cpuid(7, 1) : Leaf();
  unsigned state = has(basic.ecx, bit_OSXSAVE) ? savedState() : 0;
  bool ymm = has(state, kYmmState), zmm = has(state, kZmmState);
  return {"x86_64",
          {
              {"sse", has(basic.edx, bit_SSE)},
              {"sse2", has(basic.edx, bit_SSE2)},
              {"sse3", has(basic.ecx, bit_SSE3)},
              {"ssse3", has(basic.ecx, bit_SSSE3)},
              {"sse4.1", has(basic.ecx, bit_SSE4_1)},
              {"sse4.2", has(basic.ecx, bit_SSE4_2)},
              {"cx16", has(basic.ecx, bit_CMPXCHG16B)},
              {"popcnt", has(basic.ecx, bit_POPCNT)},
              {"movbe", has(basic.ecx, bit_MOVBE)},
              {"lzcnt", has(extended.ecx, bit_LZCNT)},
              {"bmi", has(structured.ebx, bit_BMI)},
              {"bmi2", has(structured.ebx, bit_BMI2)},
              {"avx", ymm && has(basic.ecx, bit_AVX)},
              {"fma", ymm && has(basic.ecx, bit_FMA)},
              {"f16c", ymm && has(basic.ecx, bit_F16C)},
              {"avx2", ymm && has(structured.ebx, bit_AVX2)},
              {"avxvnni", ymm && has(structured1.eax, bit_AVXVNNI)},
              {"avx512f", zmm && has(structured.ebx, bit_AVX512F)},
              {"avx512cd", zmm && has(structured.ebx, bit_AVX512CD)},
              {"avx512vl", zmm && has(structured.ebx, bit_AVX512VL)},
              {"avx512bw", zmm && has(structured.ebx, bit_AVX512BW)},
              {"avx512dq", zmm && has(structured.ebx, bit_AVX512DQ)},
              {"avx512vnni", zmm && has(structured.ecx, bit_AVX512VNNI)},
              {"avx512bf16", zmm && has(structured1.eax, bit_AVX512BF16)},
              {"avx512fp16", zmm && has(structured.edx, bit_AVX512FP16)},
          }};
}
#else
Cpu detectCpu() {
  // The kernel reports only what it supports too.
  auto has = [](unsigned long type, unsigned long bits) {
    return (getauxval(type) & bits) == bits;
  };
  return {"aarch64",
          {
              {"fp-armv8", has(AT_HWCAP, HWCAP_FP)},
              {"neon", has(AT_HWCAP, HWCAP_ASIMD)},
              {"lse", has(AT_HWCAP, HWCAP_ATOMICS)},
              {"fullfp16", has(AT_HWCAP, HWCAP_FPHP | HWCAP_ASIMDHP)},
              {"dotprod", has(AT_HWCAP, HWCAP_ASIMDDP)},
              {"i8mm", has(AT_HWCAP2, HWCAP2_I8MM)},
              {"bf16", has(AT_HWCAP2, HWCAP2_BF16)},
          }};
}
#endif

std::string findObstacle(const artifact::Device &device, const Cpu &cpu) {
  if (device.architecture != cpu.architecture)
    return concat("the module was compiled for ", device.architecture, ", but this machine is ",
                  cpu.architecture);

  std::string missing, unknown;
  auto note = [](std::string &list, const std::string &name) {
    list += concat(list.empty() ? "" : ", ", name);
  };
  for (const std::string &name : device.features) {
    auto feature = std::find_if(cpu.features.begin(), cpu.features.end(),
                                [&](const CpuFeature &known) { return known.name == name; });
    if (feature == cpu.features.end())
      note(unknown, name);
    else if (!feature->usable)
      note(missing, name);
  }
  if (!missing.empty())
    return concat("the module was compiled for ", device.model, " and needs ", missing,
                  ", which this CPU lacks; compile the model again with --cpu for this one");
  if (!unknown.empty())
    return concat("the module needs a newer Ingot runtime: this one cannot test ", "the CPU for ",
                  unknown);
  return {};
}

void checkCompatible(const artifact::Device &device, const Cpu &cpu) {
  if (std::string obstacle = findObstacle(device, cpu); !obstacle.empty())
    throw Error(INGOT_UNSUPPORTED, obstacle);
}

} // namespace ingot::runtime
