// Registers the passes for tools that name them on a command line.

#include "passes/Passes.h"

namespace ingot {
namespace {
/// What the constructors in Passes.td call.
PassEnvironment (*environment)();

#define GEN_PASS_REGISTRATION
#include "passes/Passes.h.inc"
} // namespace

void registerPasses(PassEnvironment (*source)()) {
  environment = source;
  registerIngotPasses();
}

} // namespace ingot
