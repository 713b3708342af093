// Host code for a module with a GPU, which a test may script.

#include "test/runtime/GpuProgram.h"

using namespace ingot;
using namespace ingot::test;

static void doubleInPlace(const int64_t *words, int64_t begin, int64_t end, void *, abi::Fault *) {
  for (int64_t task = begin; task < end; ++task)
    std::bit_cast<float *>(words[0])[task] *= 2;
}

static abi::Status run(const abi::Services *services, abi::Context *context,
                       const abi::Arguments *arguments) {
  Plan plan{services, context, arguments};
  if (Script *script = *std::bit_cast<Script *const *>(plan.weights(abi::kHostDevice)))
    script->run(plan);
  else
    plan.lookUp();
  return plan.status;
}

constexpr std::array<abi::Kernel, 1> kKernels = {doubleInPlace};

// NOLINTNEXTLINE(readability-identifier-naming): the ABI gives the name.
extern "C" const abi::Program ingot_program = {abi::kVersion, sizeof(abi::Services), run,
                                               kKernels.size(), kKernels.data()};
