// Barriers, shuffles and asynchronous copies, in the NVVM dialect.

#include "lib/targets/cuda/Warp.h"
#include "lib/targets/cuda/Gpu.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace ingot::cuda {

static Value i32(Emitter &e, int64_t value) { return e.integer(value, e.builder.getI32Type()); }

void barrier(Emitter &e) { e.create<NVVM::Barrier0Op>(); }

Value barrierAny(Emitter &e, Value condition) {
  StringAttr name = e.builder.getStringAttr("llvm.nvvm.barrier.cta.red.or.aligned.all");
  return e.create<LLVM::CallIntrinsicOp>(condition.getType(), name, Values{i32(e, 0), condition})
      .getResult(0);
}

Value allLanes(Emitter &e, Value condition) {
  return e.create<NVVM::VoteSyncOp>(condition.getType(), i32(e, -1), condition,
                                    NVVM::VoteSyncKind::all);
}

Value shuffle(Emitter &e, Shuffle kind, Value value, const Dim &which) {
  static constexpr NVVM::ShflKind kKinds[] = {NVVM::ShflKind::idx, NVVM::ShflKind::up,
                                              NVVM::ShflKind::bfly};
  Type type = value.getType(), word = e.builder.getI32Type();
  Value operand = e.create<arith::TruncIOp>(word, e.value(which));
  // The last operand is the lane at which the shuffle's direction ends.
  Value limit = i32(e, kind == Shuffle::Up ? 0 : kWarpSize - 1);
  auto move = [&](Value bits) -> Value {
    return e.create<NVVM::ShflOp>(word, i32(e, -1), bits, operand, limit, kKinds[size_t(kind)],
                                  UnitAttr());
  };
  unsigned width = type.getIntOrFloatBitWidth();
  if (width < 32)
    return e.create<arith::TruncIOp>(type, move(e.create<arith::ExtUIOp>(word, value)));
  Value words = e.create<LLVM::BitcastOp>(VectorType::get({width / 32}, word), value);
  for (int64_t i = 0; i < width / 32; ++i) {
    Value place = e.value(i), moved = move(e.create<LLVM::ExtractElementOp>(words, place));
    words = e.create<LLVM::InsertElementOp>(words, moved, place);
  }
  return e.create<LLVM::BitcastOp>(type, words);
}

void copyAsync(Emitter &e, Buffer to, Buffer from, Value isValid) {
  Value size;
  if (isValid) {
    Value whole = i32(e, kChunkBytes);
    size = e.select(isValid, whole, i32(e, 0));
  }
  e.create<NVVM::CpAsyncOp>(to.address, from.address, uint32_t(kChunkBytes),
                            NVVM::LoadCacheModifierKind::CG, size);
}

void commitCopies(Emitter &e) { e.create<NVVM::CpAsyncCommitGroupOp>(); }

void waitForCopies(Emitter &e, int64_t pending) {
  e.create<NVVM::CpAsyncWaitGroupOp>(uint32_t(pending));
}

Value fastExp2(Emitter &e, Value x) {
  StringAttr name = e.builder.getStringAttr("llvm.nvvm.ex2.approx.ftz");
  return e.create<LLVM::CallIntrinsicOp>(x.getType(), name, ValueRange(x)).getResult(0);
}

} // namespace ingot::cuda
