// Chooses and emits the instructions that multiply bytes.

#include "lib/targets/cpu/ByteDot.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace ingot::cpu {
using codegen::Emitter;

ByteDot chooseByteDot(const Machine &machine, bool pairsAreSafe) {
  bool isWide = machine.vectorBytes == 64;
  if (machine.has(isWide ? "avx512vnni" : "avxvnni"))
    return ByteDot::Quads;
  if (!machine.has(isWide ? "avx512bw" : "avx2"))
    return ByteDot::Portable;
  return pairsAreSafe ? ByteDot::Pairs : ByteDot::Words;
}

bool arePairsSafe(ArrayRef<char> weights) {
  // 255 * 128 still fits, and weights of different signs cannot reach even that.
  bool saturates = false;
  for (size_t i = 0; i + 1 < weights.size(); i += 2)
    saturates |= std::abs(int8_t(weights[i]) + int8_t(weights[i + 1])) > 128;
  return !saturates;
}

int64_t countWorkingRegisters(ByteDot dot, int64_t vectors) {
  // A row of the panel and a broadcast value; for the others also a product and a constant.
  if (dot == ByteDot::Quads)
    return vectors + 1;
  return dot == ByteDot::Pairs ? vectors + 3 : 2 * vectors + 4;
}

/// The same bits, in lanes of `bits` each.
static Value inLanesOf(Emitter &e, Value vector, unsigned bits) {
  int64_t total = Emitter::widthOf(vector) * getElementTypeOrSelf(vector).getIntOrFloatBitWidth();
  return e.create<LLVM::BitcastOp>(VectorType::get({total / bits}, e.builder.getIntegerType(bits)),
                                   vector);
}

static Value call(Emitter &e, StringRef name, Type result, ValueRange operands) {
  return e
      .create<LLVM::CallIntrinsicOp>(result, e.builder.getStringAttr("llvm.x86." + name), operands)
      .getResult(0);
}

/// Multiplies signed 16-bit lanes, and adds neighbouring products in 32 bits.
static Value multiplyWords(Emitter &e, ByteDot dot, Value a, Value b) {
  int64_t lanes = Emitter::widthOf(a) / 2;
  Type word = e.builder.getI32Type();
  if (dot != ByteDot::Portable)
    return call(e, lanes == 16 ? "avx512.pmaddw.d.512" : "avx2.pmadd.wd",
                VectorType::get({lanes}, word), {a, b});
  Value wide = e.create<arith::ExtSIOp>(Emitter::shapedLike(word, a), a);
  Value products = e.mul(wide, e.create<arith::ExtSIOp>(wide.getType(), b));
  auto everyOther = [&](int64_t first) -> Value {
    return e.create<vector::ShuffleOp>(
        products, products,
        llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) { return 2 * i + first; }));
  };
  Value even = everyOther(0);
  return e.add(even, everyOther(1));
}

Value addByteProducts(Emitter &e, ByteDot dot, Value sums, Value unsignedBytes, Value signedBytes) {
  bool isWide = Emitter::widthOf(sums) == 16;
  unsigned bits = dot >= ByteDot::Pairs ? 8 : 16;
  Value u = inLanesOf(e, unsignedBytes, bits), s = inLanesOf(e, signedBytes, bits);
  if (dot == ByteDot::Quads)
    return call(e, isWide ? "avx512.vpdpbusd.512" : "avx512.vpdpbusd.256", sums.getType(),
                {sums, u, s});
  if (dot == ByteDot::Pairs) {
    int64_t lanes = 2 * Emitter::widthOf(sums);
    Value pairs = call(e, isWide ? "avx512.pmaddubs.w.512" : "avx2.pmadd.ub.sw",
                       VectorType::get({lanes}, e.builder.getI16Type()), {u, s});
    return e.add(sums, multiplyWords(e, dot, pairs, e.splat(e.number(1, pairs), lanes)));
  }
  // Shifts part the even bytes from the odd ones. LLVM shares them between the sums of a tile.
  Value eight = e.number(8, u);
  Value evenU = e.binary<arith::AndIOp>(u, e.number(255, u));
  Value evenS = e.binary<arith::ShRSIOp>(e.binary<arith::ShLIOp>(s, eight), eight);
  Value oddU = e.binary<arith::ShRUIOp>(u, eight), oddS = e.binary<arith::ShRSIOp>(s, eight);
  sums = e.add(sums, multiplyWords(e, dot, evenU, evenS));
  return e.add(sums, multiplyWords(e, dot, oddU, oddS));
}

} // namespace ingot::cpu
