// Exports each function that the runtime looks for.

#include "test/runtime/Spy.h"

#include "runtime/cuda/Api.h"

extern "C" {
ingot::test::Spy *ingotSpy = nullptr;
}

#define INGOT_EXPORT(name, original, suffix, ...)                                                  \
  uint64_t name(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,    \
                uint64_t, uint64_t, uint64_t) asm(#original suffix);                               \
  uint64_t name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f,            \
                uint64_t g, uint64_t h, uint64_t i, uint64_t j, uint64_t k) {                      \
    return ingotSpy->onCall(#original, {a, b, c, d, e, f, g, h, i, j, k});                         \
  }
INGOT_CUDA_FUNCTIONS(INGOT_EXPORT)
INGOT_EXPORT(report, ingotSimulatorReport, "")
