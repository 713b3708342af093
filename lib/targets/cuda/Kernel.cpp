// A CUDA kernel's side of the ABI: its parameters, its grid, its memory, and sums across blocks.

#include "lib/targets/cuda/Kernel.h"
#include "lib/targets/common/KernelWords.h"
#include "runtime/Abi.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace ingot::cuda {
using arith::CmpIPredicate;

namespace {
/// The parameters that `abi::CudaShared` describes.
enum Parameter : uint8_t { Common, Scratch, Words, FirstInput };
} // namespace

constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;
constexpr StringLiteral kSharedSymbol = "shared";
/// One row of all the banks, which is what a swizzle permutes.
constexpr int64_t kSharedAlignment = 128;
constexpr codegen::Traits kTraits{.convertsHalves = true,
                                  .convertsBfloats = true,
                                  .narrowsIndices = true,
                                  .avoidsBranches = true,
                                  .alignment = abi::kCudaAlignment};

static LLVM::LLVMFuncOp defineKernel(OpBuilder &builder, plan::KernelOp op, StringRef name,
                                     int64_t threads) {
  size_t inputs = op.getBody()->getNumArguments();
  SmallVector<Type> parameters(FirstInput + inputs + 1,
                               LLVM::LLVMPointerType::get(op.getContext(), kGlobalSpace));
  parameters[Words] = builder.getI64Type();
  parameters.append(plan::getKernelSymbols(op).size(), builder.getI64Type());
  auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(op.getContext()), parameters);
  auto function = LLVM::LLVMFuncOp::create(builder, op.getLoc(), name, type);
  // What a kernel reads, nothing writes while it runs. So its loads can be issued early, and can go
  // through the read-only cache.
  for (size_t i = FirstInput; i < FirstInput + inputs; ++i)
    for (StringRef promise :
         {LLVM::LLVMDialect::getNoAliasAttrName(), LLVM::LLVMDialect::getReadonlyAttrName()})
      function.setArgAttr(i, promise, builder.getUnitAttr());
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  function->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                    builder.getDenseI32ArrayAttr({int32_t(threads)}));
  // Without this, ptxas may spill to fit more blocks on a multiprocessor.
  function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), builder.getI32IntegerAttr(1));
  function.setConvergent(true);
  builder.setInsertionPointToEnd(function.addEntryBlock(builder));
  builder.setInsertionPoint(LLVM::ReturnOp::create(builder, op.getLoc(), ValueRange()));
  return function;
}

Kernel::Kernel(plan::KernelOp op, StringRef name, const Schedule &schedule, OpBuilder &builder)
    : schedule(schedule), anchor(graph::findAnchor(*op.getBody())),
      e(builder, op.getLoc(), kTraits), shape{.threads = schedule.threads},
      function(defineKernel(builder, op, name, schedule.threads)), elements(readArguments(op)),
      thread(e.variable(e.create<NVVM::ThreadIdXOp>(builder.getI32Type()), schedule.threads)),
      warp(e.pin(floorDiv(thread, kWarpSize), schedule.threads / kWarpSize)),
      lane(e.pin(mod(thread, kWarpSize), kWarpSize)) {}

codegen::Elements Kernel::readArguments(plan::KernelOp op) {
  auto word = [&](int64_t i, bool) { return function.getArgument(Words + i); };
  static_assert(offsetof(abi::CudaShared, fault) == 0);
  return codegen::readKernelWords(e, op, word, function.getArgument(Common));
}

Shape Kernel::blockIn(ArrayRef<Dim> grid) {
  shape.tasks = product(grid);
  if (shape.tasks == 1)
    return Shape(grid.size(), 0);
  return e.pinAxes(e.variable(e.create<NVVM::BlockIdXOp>(e.builder.getI32Type()), shape.tasks),
                   grid);
}

void Kernel::forEachThread(ArrayRef<Dim> grid, function_ref<void(Shape)> body) {
  Dim count = product(grid);
  Dim number = blockIn(ceilDiv(count, schedule.threads))[0] * schedule.threads + thread;
  e.when(e.isInside(number, count), [&] { body(e.pinAxes(e.pin(number, count), grid)); });
}

Buffer Kernel::shared(Type element, int64_t count) {
  auto module = function->getParentOfType<ModuleOp>();
  auto global = module.lookupSymbol<LLVM::GlobalOp>(kSharedSymbol);
  if (!global) {
    auto top = OpBuilder::atBlockBegin(module.getBody());
    global =
        LLVM::GlobalOp::create(top, module.getLoc(), LLVM::LLVMArrayType::get(top.getI8Type(), 0),
                               /*isConstant=*/false, LLVM::Linkage::External, kSharedSymbol,
                               Attribute(), kSharedAlignment, kSharedSpace);
  }
  Buffer all{e.create<LLVM::AddressOfOp>(global), e.builder.getI8Type(), kChunkBytes};
  Buffer own = e.advance(all, sharedInUse);
  sharedInUse += llvm::alignTo(count * graph::byteWidth(element), kSharedAlignment);
  shape.sharedBytes = std::max(shape.sharedBytes, sharedInUse);
  return {own.address, element, kChunkBytes};
}

Buffer Kernel::scratch(Type element, const Dim &count) {
  Buffer own =
      e.advance({function.getArgument(Scratch), e.builder.getI8Type()}, shape.scratchBytes);
  shape.scratchBytes = shape.scratchBytes + roundUp(count * graph::byteWidth(element), kChunkBytes);
  return {own.address, element, kChunkBytes};
}

/// The barriers extend one thread's fences to its whole block. The counter wraps to zero.
Value Kernel::arrivesLast(const Part &part) {
  Type i32 = e.builder.getI32Type();
  barrier(e);
  auto count = [&] {
    Buffer counter = e.advance({function.getArgument(Common), i32},
                               offsetof(abi::CudaShared, counters) / 4 + part.sum);
    Value last = e.create<arith::TruncIOp>(i32, e.value(part.splits - 1));
    e.create<NVVM::MembarOp>(NVVM::MemScopeKind::GPU);
    Value earlier = e.create<LLVM::AtomicRMWOp>(LLVM::AtomicBinOp::uinc_wrap, counter.address, last,
                                                LLVM::AtomicOrdering::monotonic, "device");
    e.create<NVVM::MembarOp>(NVVM::MemScopeKind::GPU);
    return Values{e.compare(CmpIPredicate::eq, earlier, last)};
  };
  auto abstain = [&] { return Values{e.constant(e.builder.getBoolAttr(false))}; };
  return barrierAny(e, e.choose(e.isInside(thread, Dim(1)), count, abstain)[0]);
}

Kernel::Part Kernel::partOf(const Dim &sums, const Dim &splits) {
  Shape block = blockIn({sums, splits});
  return {block[0], sums, block[1], splits};
}

void Kernel::mergeParts(const Part &part, const Values &values, Merge merge,
                        function_ref<void(const Values &)> then) {
  if (part.splits == 1)
    return then(values);
  // Each vector of a thread's values lies beside those of the neighbouring threads.
  int64_t width = lanesDividing(int64_t(values.size()), 4), vectors = values.size() / width;
  int64_t blockSize = values.size() * schedule.threads;
  Dim stored = minOf(part.splits - 1, 1) * part.sums * part.splits;
  Buffer parts = scratch(values[0].getType(), stored * blockSize);
  auto place = [&](const Dim &split, int64_t vector) {
    return (part.sum * part.splits + split) * blockSize +
           (vector * schedule.threads + thread) * width + e.lane(width);
  };
  auto load = [&](const Dim &split) {
    Values loaded;
    for (int64_t i = 0; i < vectors; ++i)
      llvm::append_range(loaded, e.lanesOf(e.load(parts, place(split, i))));
    return loaded;
  };
  auto total = [&] {
    return e.loop(part.splits - 1, load(0), [&](const Dim &earlier, const Values &running) {
      return merge(running, load(earlier + 1));
    });
  };
  auto deliver = [&] {
    e.when(part.counts, [&] {
      for (int64_t i = 0; i < vectors; ++i)
        e.store(parts, place(part.split, i), e.vectorOf(ArrayRef(values).slice(i * width, width)));
    });
    Value isLast = arrivesLast(part);
    Values merged = e.choose(e.both(isLast, part.counts), total, [&] { return values; });
    merged.push_back(isLast);
    return merged;
  };
  auto keep = [&] {
    Values own = values;
    own.push_back(e.constant(e.builder.getBoolAttr(true)));
    return own;
  };
  Values merged = e.choose(e.isInside(Dim(1), part.splits), deliver, keep);
  Value isLast = merged.pop_back_val();
  e.when(isLast, [&] { then(merged); });
}

} // namespace ingot::cuda
