// From scf, vector, math and arith to machine code.

#include "lib/targets/cpu/NativeCode.h"
#include "lib/targets/common/Emitter.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"

namespace ingot::cpu {

/// The loops arrive tiled, unrolled and vectorised, so LLVM only has to tidy their index
/// arithmetic. Its usual pipeline takes several times as long, and adds nothing but more unrolling.
constexpr StringLiteral kOptimizations =
    "function(early-cse,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,"
    "loop-mssa(loop-rotate,licm),loop(indvars,loop-unroll-full),early-cse,"
    "instcombine<no-verify-fixpoint>,reassociate,loop-mssa(licm),simplifycfg)";

void registerCodeGeneration(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registry.addExtension(
      +[](MLIRContext *context, graph::GraphDialect *) { codegen::loadEmitterDialects(*context); });
}

/// LLVM has no accurate intrinsic for `Op`, so each lane calls libm's function of the same name.
template <typename Op>
static LogicalResult callLibm(Op op, PatternRewriter &rewriter) {
  Type scalar = getElementTypeOrSelf(op.getType());
  std::string name = (op->getName().stripDialect() + (scalar.isF32() ? "f" : "")).str();
  FailureOr<LLVM::LLVMFuncOp> function = LLVM::lookupOrCreateFn(
      rewriter, op->template getParentOfType<ModuleOp>(), name, scalar, scalar);
  if (failed(function))
    return failure();
  codegen::Emitter e(rewriter, op.getLoc());
  auto call = [&](Value x) { return e.create<LLVM::CallOp>(*function, x).getResult(); };
  if (op.getType() == scalar) {
    rewriter.replaceOp(op, call(op.getOperand()));
    return success();
  }
  auto lanes = llvm::map_to_vector(llvm::seq(codegen::Emitter::widthOf(op)), [&](int64_t lane) {
    return call(e.create<vector::ExtractOp>(op.getOperand(), lane));
  });
  rewriter.replaceOpWithNewOp<vector::FromElementsOp>(op, op.getType(), lanes);
  return success();
}

/// Without a fused instruction, an exact fma would be a call; the polynomials do not need one.
static LogicalResult relaxFma(math::FmaOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<LLVM::FMulAddOp>(op, op.getA(), op.getB(), op.getC());
  return success();
}

static LogicalResult lowerToLlvmDialect(ModuleOp module) {
  MLIRContext *context = module.getContext();
  // MLIR's other approximations lose too much on large or subnormal arguments, and f64 has none:
  // those go to libm.
  RewritePatternSet approximations(context);
  populateMathPolynomialApproximationPatterns(approximations, [](StringRef name) {
    return name == "math.exp" || name == "math.erf" || name == "math.tanh";
  });
  walkAndApplyPatterns(module, std::move(approximations));
  RewritePatternSet expansions(context);
  expansions.add(relaxFma)
      .add(callLibm<math::ErfOp>)
      .add(callLibm<math::ExpM1Op>)
      .add(callLibm<math::Log1pOp>);
  expansions.add(callLibm<math::AsinhOp>).add(callLibm<math::AcoshOp>).add(callLibm<math::AtanhOp>);
  arith::populateCeilFloorDivExpandOpsPatterns(expansions);
  walkAndApplyPatterns(module, std::move(expansions));

  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  return applyFullConversion(module, target, std::move(patterns));
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kOptimizations));
  passes.run(module, modules);
}

FailureOr<std::string> emitNativeCode(ModuleOp module, const Machine &machine,
                                      llvm::CodeGenOptLevel level, CodeForm form) {
  if (failed(verify(module)) || failed(lowerToLlvmDialect(module)))
    return failure();
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> code = translateModuleToLLVMIR(module, context, "ingot");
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
    optimize(*code, *target);

  SmallString<0> result;
  llvm::raw_svector_ostream stream(result);
  llvm::legacy::PassManager passes;
  auto file = form == CodeForm::Object ? llvm::CodeGenFileType::ObjectFile
                                       : llvm::CodeGenFileType::AssemblyFile;
  if (form == CodeForm::LlvmIr)
    stream << *code;
  else if (target->addPassesToEmitFile(passes, stream, nullptr, file))
    return module.emitError("LLVM cannot write code for ") << machine.triple.str();
  passes.run(*code);
  return std::string(result);
}

} // namespace ingot::cpu
