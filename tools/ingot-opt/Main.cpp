// The `ingot-opt` program: runs any of Ingot's passes on text.

#include "lib/driver/NativeEvaluator.h"
#include "lib/driver/Pipeline.h"
#include "lib/targets/cpu/CpuTarget.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"

using namespace ingot;

/// Registering a pass creates one, so there is a target before the options have chosen it.
static std::optional<cpu::CpuTarget> target;
namespace {
/// LLD resets every option of the process when it links, the list of passes included.
struct OptionKeepingEvaluator : driver::NativeEvaluator {
  FailureOr<SmallVector<ElementsAttr>> evaluate(ArrayRef<Operation *> ops,
                                                ArrayRef<Value> results) const override {
    auto values = NativeEvaluator::evaluate(ops, results);
    llvm::cl::ResetAllOptionOccurrences();
    llvm::cl::ParseCommandLineOptions(words.size(), words.data());
    return values;
  }

  ArrayRef<char *> words;
} evaluator;
} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  llvm::ExitOnError orExit("ingot-opt: error: ");
  llvm::cl::opt<std::string> cpuName("cpu", llvm::cl::desc("The CPU that passes ask about"),
                                     llvm::cl::init("native"));
  llvm::cl::opt<bool> reference("O0", llvm::cl::desc("Ask the reference path instead"));

  evaluator.words = ArrayRef(argv, argc);
  target.emplace(orExit(cpu::Machine::baseline()), cpu::CpuTarget::Mode::Tuned);
  registerPasses([] { return PassEnvironment{*target, evaluator}; });
  registerCanonicalizerPass();
  registerCSEPass();
  DialectRegistry registry;
  driver::registerDialects(registry);
  auto [input, output] = registerAndParseCLIOptions(argc, argv, "Ingot's pass driver\n", registry);
  target.emplace(orExit(cpu::Machine::named(cpuName)),
                 reference ? cpu::CpuTarget::Mode::Reference : cpu::CpuTarget::Mode::Tuned);
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}
