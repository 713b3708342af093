// Links kernels with NVIDIA's math library, optimises them, and writes their PTX.

#include "lib/targets/cuda/Ptx.h"
#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

namespace ingot::cuda {
using namespace graph;

void registerCodeGeneration(DialectRegistry &registry) { registerNVVMDialectTranslation(registry); }

bool needsLibdevice(Operation *op) {
  Type element = elementOf(op->getResult(0));
  if (isa<CosOp, SinOp, LogOp, MathOp, PowOp, RemOp>(op))
    return isFloat(element);
  // These have polynomials in f32.
  return element.isF64() && isa<ErfOp, ExpOp, GeluOp, GeluTanhOp, SigmoidOp, SoftmaxOp, TanhOp>(op);
}

static std::string libdeviceName(Operation *op) {
  if (isa<arith::RemFOp, math::PowFOp>(op))
    return isa<math::PowFOp>(op) ? "__nv_pow" : "__nv_fmod";
  bool isInstruction = isa<math::AbsFOp, math::CeilOp, math::CountLeadingZerosOp, math::FloorOp,
                           math::RoundEvenOp, math::SqrtOp>(op);
  if (isInstruction || !isa_and_nonnull<math::MathDialect>(op->getDialect()))
    return "";
  return ("__nv_" + op->getName().stripDialect()).str();
}

static std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Gpu &gpu) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, gpu.name, "+ptx" + std::to_string(gpu.ptxVersion),
                                llvm::TargetOptions(), std::nullopt));
}

/// Takes only the functions that are called, and leaves them free to be inlined and dropped.
static LogicalResult linkLibdevice(llvm::Module &code, const std::string &path, Location location) {
  if (llvm::none_of(code, [](llvm::Function &f) { return f.getName().starts_with("__nv_"); }))
    return success();
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(path, problem, code.getContext());
  if (!library)
    return emitError(location, "cannot read '") << path << "': " << problem.getMessage();
  library->setTargetTriple(code.getTargetTriple());
  library->setDataLayout(code.getDataLayout());
  auto hide = [](llvm::Module &linked, const llvm::StringSet<> &names) {
    for (StringRef name : names.keys())
      linked.getNamedValue(name)->setLinkage(llvm::GlobalValue::InternalLinkage);
  };
  if (llvm::Linker::linkModules(code, std::move(library), llvm::Linker::LinkOnlyNeeded, hide))
    return emitError(location, "cannot link '") << path << "'";
  for (const llvm::Function &function : code)
    if (function.isDeclaration() && function.getName().starts_with("__nv_"))
      return emitError(location, "'") << path << "' lacks the function " << function.getName();
  return success();
}

/// The back end joins loads that share an aligned chunk, and reads the rest of that chunk too, even
/// past the end of a tensor. The generators have chosen their widths already.
static void keepLoadsNarrow(llvm::Module &code) {
  for (llvm::Function &function : code)
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (auto *load = dyn_cast<llvm::LoadInst>(&instruction);
          load && load->getPointerAddressSpace() == unsigned(NVVM::NVVMMemorySpace::Global))
        load->setAlignment(llvm::commonAlignment(
            load->getAlign(), code.getDataLayout().getTypeStoreSize(load->getType())));
}

FailureOr<std::string> emitPtx(ModuleOp module, const Gpu &gpu, const Toolkit &toolkit,
                               codegen::CodeForm form) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code = codegen::translateToLlvm(
      module, context, {.approximates = toolkit.libdevice.empty(), .functionFor = libdeviceName});
  if (!code)
    return failure();
  std::unique_ptr<llvm::TargetMachine> machine = createTargetMachine(gpu);
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());
  if (failed(linkLibdevice(*code, toolkit.libdevice, module.getLoc())))
    return failure();
  codegen::optimize(*code, *machine, "default<O2>");
  keepLoadsNarrow(*code);
  return codegen::writeCode(*code, *machine, form, module.getLoc());
}

} // namespace ingot::cuda
