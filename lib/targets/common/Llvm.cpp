// From scf, vector, math and arith to LLVM, and from there to text or machine code.

#include "lib/targets/common/Llvm.h"
#include "lib/targets/common/Approximations.h"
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

namespace ingot::codegen {

void registerCodeGeneration(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registry.addExtension(
      +[](MLIRContext *context, graph::GraphDialect *) { loadEmitterDialects(*context); });
}

static LogicalResult callForEachLane(Operation *op, std::string name) {
  Value result = op->getResult(0);
  Type scalar = getElementTypeOrSelf(result);
  IRRewriter rewriter(op);
  FailureOr<LLVM::LLVMFuncOp> function = LLVM::lookupOrCreateFn(
      rewriter, op->getParentOfType<ModuleOp>(), std::move(name) + (scalar.isF32() ? "f" : ""),
      SmallVector<Type>(op->getNumOperands(), scalar), scalar);
  if (failed(function))
    return failure();
  Emitter e(rewriter, op->getLoc());
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value v) { return e.lanesOf(v); });
  auto lanes = llvm::map_to_vector(llvm::seq(Emitter::widthOf(result)), [&](int64_t lane) {
    auto own = llvm::map_to_vector(operands, [&](const Values &all) { return all[lane]; });
    return e.create<LLVM::CallOp>(*function, own).getResult();
  });
  rewriter.replaceOp(op, e.vectorOf(lanes));
  return success();
}

static LogicalResult expandMath(ModuleOp module, MathLibrary library) {
  RewritePatternSet approximations(module.getContext());
  populateApproximations(approximations);
  if (library.approximates)
    walkAndApplyPatterns(module, std::move(approximations));
  RewritePatternSet expansions(module.getContext());
  arith::populateCeilFloorDivExpandOpsPatterns(expansions);
  walkAndApplyPatterns(module, std::move(expansions));

  WalkResult calls = module.walk([&](Operation *op) -> WalkResult {
    std::string name = library.functionFor(op);
    return name.empty() ? success() : callForEachLane(op, std::move(name));
  });
  return failure(calls.wasInterrupted());
}

static LogicalResult lowerToLlvmDialect(ModuleOp module) {
  LLVMTypeConverter types(module.getContext());
  RewritePatternSet patterns(module.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*module.getContext());
  target.addLegalOp<ModuleOp>();
  target.addLegalDialect("nvvm");
  return applyFullConversion(module, target, std::move(patterns));
}

std::unique_ptr<llvm::Module> translateToLlvm(ModuleOp module, llvm::LLVMContext &context,
                                              MathLibrary library) {
  if (failed(verify(module)) || failed(expandMath(module, library)) ||
      failed(lowerToLlvmDialect(module)))
    return nullptr;
  context.setDiscardValueNames(true);
  return translateModuleToLLVMIR(module, context, "ingot");
}

void optimize(llvm::Module &module, llvm::TargetMachine &machine, StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = tuning.LoopInterleaving = tuning.SLPVectorization = false;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

FailureOr<std::string> writeCode(llvm::Module &module, llvm::TargetMachine &machine, CodeForm form,
                                 Location location) {
  SmallString<0> result;
  llvm::raw_svector_ostream stream(result);
  llvm::legacy::PassManager passes;
  auto file = form == CodeForm::Object ? llvm::CodeGenFileType::ObjectFile
                                       : llvm::CodeGenFileType::AssemblyFile;
  if (form == CodeForm::LlvmIr)
    stream << module;
  else if (machine.addPassesToEmitFile(passes, stream, nullptr, file))
    return emitError(location, "LLVM cannot write code for ") << machine.getTargetTriple().str();
  passes.run(module);
  return std::string(result);
}

} // namespace ingot::codegen
