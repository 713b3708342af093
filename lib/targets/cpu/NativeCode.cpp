// From scf, vector, math and arith to machine code.

#include "lib/targets/cpu/NativeCode.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace ingot::cpu {

/// The loops arrive tiled, unrolled and vectorised, so LLVM only has to tidy their index
/// arithmetic. Its usual pipeline takes several times as long, and adds nothing but more unrolling.
constexpr StringLiteral kOptimizations =
    "function(early-cse,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,"
    "loop-mssa(loop-rotate,licm),loop(indvars,loop-unroll-full),early-cse,"
    "instcombine<no-verify-fixpoint>,reassociate,loop-mssa(licm),simplifycfg)";

/// LLVM has no accurate intrinsic for these, so they call libm's function of the same name.
static std::string libmName(Operation *op) {
  return isa<math::ErfOp, math::ExpM1Op, math::Log1pOp, math::AsinhOp, math::AcoshOp,
             math::AtanhOp>(op)
             ? op->getName().stripDialect().str()
             : "";
}

FailureOr<std::string> emitNativeCode(ModuleOp module, const Machine &machine,
                                      llvm::CodeGenOptLevel level, codegen::CodeForm form) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code =
      codegen::translateToLlvm(module, context, {.approximates = true, .functionFor = libmName});
  if (!code)
    return failure();

  std::unique_ptr<llvm::TargetMachine> target = machine.createTargetMachine(level);
  code->setTargetTriple(machine.triple);
  code->setDataLayout(target->createDataLayout());
  for (llvm::Function &function : *code) {
    function.addFnAttr("tune-cpu", machine.name);
    function.addFnAttr("prefer-vector-width", std::to_string(8 * machine.vectorBytes));
    function.setDoesNotThrow();
  }
  if (level != llvm::CodeGenOptLevel::None)
    codegen::optimize(*code, *target, kOptimizations);
  return codegen::writeCode(*code, *target, form, module.getLoc());
}

} // namespace ingot::cpu
