// A group's integers are multiplied unscaled, and its scale is applied once to their sum. They
// become floats with no conversion: near 1.5 * 2^23 an f32's last bit is worth 1, so an integer is
// added to that number's bits, and one subtraction takes both it and the zero point away.

#include "lib/targets/cpu/ScaledRow.h"
#include "lib/targets/common/Numbers.h"

namespace ingot::cpu {
using namespace graph;

/// Neighbouring steps go to sums of their own, which hide each other's latency.
constexpr int64_t kSteps = 4;
constexpr float kCarrier = 0x1.8p23F;

DequantizeOp findScaledGroups(Value matrix) {
  auto reshape = matrix.getDefiningOp<ReshapeOp>();
  auto op = (reshape ? reshape.getInput() : matrix).getDefiningOp<DequantizeOp>();
  if (!op || rankOf(matrix) != 2 || rankOf(op) < 2 || rankOf(op) > 3 ||
      shapeOf(op.getInput()) != shapeOf(op) || shapeOf(op).back() != shapeOf(matrix).back())
    return nullptr;
  // Only nibbles are decoded to 32 bits, so the integers are small.
  bool isSmall = byteWidth(elementOf(op.getInput())) < 4 || codegen::isDecoded(op.getInput());
  auto isShared = [](Value v) { return rankOf(v) < 2 || shapeOf(v).end()[-2] == 1; };
  bool suits = isSmall && isShared(op.getScale()) && isShared(op.getZero()) &&
               mod(shapeOf(op).end()[-2], kSteps) == 0;
  return suits ? op : nullptr;
}

Values multiplyScaledRow(Kernel &kernel, DequantizeOp weights, Buffer row, const Dim &firstColumn) {
  Emitter &e = kernel.e;
  int64_t lanes = kernel.schedule.lanes, vectors = kernel.schedule.vectors;
  Type word = signedType(weights.getContext(), 32);
  Dim length = shapeOf(weights).end()[-2], groups = product(shapeOf(weights).drop_back(2));
  Value zero = e.splat(e.constant(e.builder.getF32FloatAttr(0)), lanes);

  return e.loop(groups, Values(vectors, zero), [&](const Dim &group, Values totals) {
    auto read = [&](Value tensor, const Dim &step, int64_t vector) {
      Shape index{group, step, firstColumn + vector * lanes + e.lane(lanes)};
      return kernel.elements.at(tensor, codegen::broadcastIndex(index, shapeOf(tensor)));
    };
    auto carried = [&](Value tensor, const Dim &step, int64_t vector) -> Value {
      Value integer = codegen::convert(e, read(tensor, step, vector), elementOf(tensor), word);
      integer = e.add(integer, e.number(std::bit_cast<int32_t>(kCarrier), integer));
      return e.create<arith::BitcastOp>(Emitter::shapedLike(e.builder.getF32Type(), integer),
                                        integer);
    };
    auto centres = llvm::map_to_vector(llvm::seq(vectors),
                                       [&](int64_t v) { return carried(weights.getZero(), 0, v); });
    Values sums =
        e.loop(floorDiv(length, kSteps), Values(kSteps * vectors, zero),
               [&](const Dim &turn, Values running) {
                 for (auto [i, sum] : llvm::enumerate(running)) {
                   auto [offset, v] = std::div(int64_t(i), vectors);
                   Dim step = turn * kSteps + offset;
                   Value weight = e.sub(carried(weights.getInput(), step, v), centres[v]);
                   sum = e.fma(e.loadRepeated(row, group * length + step, lanes), weight, sum);
                 }
                 return running;
               });
    for (auto [v, total] : llvm::enumerate(totals)) {
      Value sum = sums[v];
      for (int64_t offset = 1; offset < kSteps; ++offset)
        sum = e.add(sum, sums[offset * vectors + v]);
      total = e.fma(sum, read(weights.getScale(), 0, int64_t(v)), total);
    }
    return totals;
  });
}

} // namespace ingot::cpu
