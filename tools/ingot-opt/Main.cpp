// The `ingot-opt` program: runs any of Ingot's passes on text.

#include "lib/driver/Backends.h"
#include "lib/driver/NativeEvaluator.h"
#include "lib/driver/Pipeline.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"

using namespace ingot;

/// Registering a pass creates one, so there are targets before the options have chosen them.
static std::optional<driver::Backends> backends;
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
  llvm::cl::opt<std::string> targetName("target", llvm::cl::desc("The preferred device"),
                                        llvm::cl::init("cpu"));
  llvm::cl::opt<std::string> gpuName("cuda-arch", llvm::cl::desc("The GPU that passes ask about"),
                                     llvm::cl::init("sm_80"));
  llvm::cl::opt<std::string> toolkit("cuda-toolkit", llvm::cl::desc("A folder, or none"));
  llvm::cl::opt<std::string> vela("vela", llvm::cl::desc("The NPU's compiler, or none"),
                                  llvm::cl::init("none"));
  llvm::cl::list<std::string> others("device", llvm::cl::desc("Another device, such as cuda:1"));
  llvm::cl::opt<bool> reference("O0", llvm::cl::desc("Ask the reference path instead"));

  evaluator.words = ArrayRef(argv, argc);
  backends = orExit(driver::Backends::choose({}, /*optimize=*/true));
  registerPasses([] { return PassEnvironment{backends->all(), evaluator}; });
  registerCanonicalizerPass();
  registerCSEPass();
  DialectRegistry registry;
  driver::registerDialects(registry);
  auto [input, output] = registerAndParseCLIOptions(argc, argv, "Ingot's pass driver\n", registry);
  std::vector<std::string> pins;
  for (const std::string &device : others)
    pins.push_back("*=" + device);
  backends = orExit(driver::Backends::choose({.target = targetName,
                                              .cpu = cpuName,
                                              .cudaArch = gpuName,
                                              .cudaToolkit = toolkit,
                                              .vela = vela,
                                              .pins = pins},
                                             !reference));
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}
