// Packs weights with ordinary ops. Constant folding computes all that stands before a
// `graph.unpack` and nothing after it, so what follows is left for the kernel that reads the
// weight:
//
//   dequantize((unpack(bytes[K/2, N]) >> [0, 4]) & 15, scale, zero + 8)

#include "passes/fuse/PackWeights.h"
#include "dialects/graph/Constants.h"
#include "passes/quantize/Dequantized.h"

namespace ingot {
using namespace graph;

Value resizeAxes(Builder &b, Value value, int64_t first, ArrayRef<Dim> extents,
                 ArrayRef<int64_t> margins, int64_t fill) {
  Shape none(rankOf(value), 0), before = none, after = none;
  llvm::copy(margins, before.begin() + first);
  for (auto [axis, extent] : llvm::zip(llvm::seq(first, rankOf(value)), extents))
    after[axis] = extent - before[axis] - shapeOf(value)[axis];
  if (before == none && after == none)
    return value;
  return b.pad(value, b.constant(double(fill), elementOf(value)), before, after);
}

Value packColumns(Builder &b, Value matrix, int64_t outerRank, int64_t width, int64_t interleave) {
  if (!width)
    return matrix;
  int64_t last = rankOf(matrix) - 1;
  if (interleave > 1) {
    Dim steps = floorDiv(shapeOf(matrix)[last - 1], interleave);
    Value split = b.transposeMatrix(reshapeAxes(b, matrix, last - 1, 1, {steps, interleave}));
    Value merged = reshapeAxes(b, split, last, 2, shapeOf(matrix).back() * interleave);
    merged = packColumns(b, merged, outerRank, width * interleave);
    return b.reshape(b.transposeMatrix(b.reshape(merged, shapeOf(split))), shapeOf(matrix));
  }
  Value packed;
  if (width == 1) {
    // The transpose comes first, to cancel one that gave the matrix: that then needs no copy.
    packed = b.transpose(matrix, moveAxis(last + 1, last, outerRank));
    packed = reshapeAxes(b, packed, last + 1, 0, Dim(1));
  } else {
    Dim panels = ceilDiv(shapeOf(matrix).back(), width);
    packed = reshapeAxes(b, resizeAxes(b, matrix, last, panels * width), last, 1, {panels, width});
    packed = b.transpose(packed, moveAxis(last + 2, last, outerRank));
  }
  return b.createWithType<UnpackOp>(typeOf(matrix), packed, outerRank);
}

//===----------------------------------------------------------------------===//
// Nibbles
//===----------------------------------------------------------------------===//

std::optional<int64_t> findNibbleOffset(Value bytes) {
  int64_t offset = elementOf(bytes).isSignedInteger() ? 8 : 0;
  auto extremes = elementOf(bytes).isInteger(8) ? getExtremes(bytes) : std::nullopt;
  bool fits = extremes && extremes->first >= double(-offset) && extremes->second < 16.0 - offset;
  return fits ? std::optional(offset) : std::nullopt;
}

/// `[outer, 2, inner]` as ui8 `[outer, 1, inner]`, with the first of each two in the low bits.
static Value joinNibbles(Builder &b, Value pairs, int64_t offset) {
  Type byte = unsignedType(b.getContext(), 8);
  auto half = [&](int64_t which) {
    Value part =
        b.slice(pairs, {0, which, 0}, {shapeOf(pairs)[0], 1, shapeOf(pairs)[2]}, {1, 1, 1});
    return b.add(b.cast(part, byte), b.constant(double(offset), byte));
  };
  Value low = half(0);
  return b.create<OrOp>(low, b.create<ShlOp>(half(1), b.constant(4, byte)));
}

/// The reverse, as si32 and without the offset, for `[outer..., 1, inner]`.
static Value splitNibbles(Builder &b, Value bytes) {
  Type word = signedType(b.getContext(), 32);
  Value shifts = b.cast(b.extents({0, 4}, {2, 1}), word);
  Value shifted = b.create<ShrOp>(b.cast(bytes, word), shifts);
  return b.create<AndOp>(shifted, b.constant(15, word));
}

Value packNibbles(Builder &b, Value bytes, int64_t offset, int64_t width) {
  Dim columns = shapeOf(bytes).back(), rows = product(shapeOf(bytes).drop_back());
  Dim pairs = ceilDiv(rows, 2);
  Value steps = resizeAxes(b, b.reshape(bytes, {rows, columns}), 0, pairs * 2);
  steps = joinNibbles(b, b.reshape(steps, {pairs, 2, columns}), offset);
  steps = b.reshape(splitNibbles(b, packColumns(b, steps, 0, width)), {pairs * 2, columns});
  return b.reshape(b.slice(steps, {0, 0}, {rows, columns}, {1, 1}), shapeOf(bytes));
}

//===----------------------------------------------------------------------===//
// Quantized weights
//===----------------------------------------------------------------------===//

bool isQuantizedWeight(Value value) {
  Operation *op = value.getDefiningOp();
  while (op && (op->hasTrait<View>() || isa<CastOp>(op)))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_nonnull<DequantizeOp>(op) && !isFoldable(op) &&
         llvm::all_of(op->getOperands(), foldsToConstant);
}

/// `value` in f32, as a dequantize or a reshape of one. Null if it cannot be had in that form.
static Value moveViewsBeforeDequantize(Builder &b, Value value) {
  Operation *op = value.getDefiningOp();
  if (isa<DequantizeOp>(op))
    return value;
  if (isa<CastOp>(op) && elementOf(op->getOperand(0)).isF32())
    return moveViewsBeforeDequantize(b, op->getOperand(0));
  if (!isa<ReshapeOp, TransposeOp>(op))
    return {};
  Value view = b.recreate(op, moveViewsBeforeDequantize(b, op->getOperand(0)));
  Value moved = view ? moveBeforeDequantize(b, view.getDefiningOp()) : Value();
  return moved || isa<TransposeOp>(op) ? moved : view;
}

Value packQuantizedWeight(Builder &b, Value value, int64_t width) {
  Value moved = moveViewsBeforeDequantize(b, value), blocks = matchInputOf<ReshapeOp>(moved);
  std::optional<Dequantized> w = Dequantized::match(blocks ? blocks : moved);
  Dim columns = shapeOf(value).back();
  if (!w || rankOf(w->steps) == 0 || shapeOf(w->steps).back() != columns || columns == 0)
    return value;
  width = width ? width : columns.constant();
  if (std::optional<int64_t> offset = findNibbleOffset(w->steps)) {
    w->steps = packNibbles(b, w->steps, *offset, width);
    // A zero point for each block stays a byte too.
    if (rankOf(w->zero) > 1 && shapeOf(w->zero).back() == columns)
      w->zero = packColumns(b, w->zero, 0, width);
    w->zero = b.cast(w->zero, elementOf(w->steps));
    w->zero = b.add(w->zero, b.constant(double(*offset), elementOf(w->steps)));
  } else {
    Value matrix = b.reshape(w->steps, {product(shapeOf(w->steps).drop_back()), columns});
    w->steps = b.reshape(packColumns(b, matrix, 0, width), shapeOf(w->steps));
  }
  return b.cast(b.reshape(w->build(b), shapeOf(value)), elementOf(value));
}

Value packQuantizedTable(Builder &b, GatherOp op) {
  ArrayRef<Dim> shape = shapeOf(op.getInput());
  Dim length = product(shape.drop_front()), half = floorDiv(length, 2);
  if (op.getAxis() != 0 || half * 2 != length || !foldsToConstant(op.getInput()) ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<DequantizeOp>))
    return {};
  std::optional<int64_t> offset = findNibbleOffset(op.getInput());
  if (!offset)
    return {};
  Value table = joinNibbles(b, b.reshape(op.getInput(), {shape[0], 2, half}), *offset);
  Value rows = splitNibbles(b, b.recreate(op, {table, op.getIndices()}));
  return b.cast(b.sub(rows, b.constant(double(*offset), elementOf(rows))), elementOf(op));
}

} // namespace ingot
