// The table is read as vectors of 32-bit words. An index's bits pick, from the lowest up, the byte
// in its word, the word in its vector, and the vector.

#include "lib/targets/common/Permutes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::codegen {
using arith::CmpIPredicate;

Value lookUpInRegisters(Emitter &e, Buffer table, Value bytes) {
  int64_t lanes = e.traits.permutedLanes, width = Emitter::widthOf(bytes);
  Type word = e.builder.getI32Type();
  auto type = VectorType::get({lanes}, word);
  StringAttr permute = e.builder.getStringAttr(lanes == 16 ? "llvm.x86.avx512.permvar.si.512"
                                                           : "llvm.x86.avx2.permd");
  Value all = e.create<arith::ExtUIOp>(Emitter::shapedLike(word, bytes), bytes);
  Values parts;
  for (int64_t first = 0; first < width; first += lanes) {
    Value index = e.join({all}, llvm::map_to_vector(llvm::seq(first, first + lanes),
                                                    [&](int64_t i) { return i % width; }));
    Value place = e.binary<arith::ShRUIOp>(index, e.number(2, index));
    Values found;
    for (int64_t i = 0; i < 256; i += 4 * lanes) {
      Value words = e.create<LLVM::LoadOp>(type, e.advance(table, i).address, 1);
      found.push_back(
          e.create<LLVM::CallIntrinsicOp>(type, permute, ValueRange{words, place}).getResult(0));
    }
    for (int64_t bit = llvm::Log2_64(4 * lanes); bit < 8; ++bit) {
      Value moved = e.binary<arith::ShLIOp>(index, e.number(double(31 - bit), index));
      Value isSet = e.compare(CmpIPredicate::slt, moved, e.number(0, index));
      for (size_t i = 0; i < found.size(); i += 2)
        found[i / 2] = e.select(isSet, found[i + 1], found[i]);
      found.truncate(found.size() / 2);
    }
    Value shift = e.binary<arith::AndIOp>(e.mul(index, e.number(8, index)), e.number(24, index));
    parts.push_back(e.binary<arith::ShRUIOp>(found[0], shift));
  }
  return e.create<arith::TruncIOp>(bytes.getType(),
                                   e.join(parts, llvm::to_vector(llvm::seq(width))));
}

} // namespace ingot::codegen
