// Moves the ops that only pick or rearrange elements from after a dequantize to before it.

#include "passes/quantize/Dequantized.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Views.h"
#include "passes/Rewriting.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot {
using namespace graph;

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

template <typename Number>
static std::optional<std::pair<double, double>> findExtremes(ArrayRef<char> bytes) {
  Number least = std::numeric_limits<Number>::max(), most = std::numeric_limits<Number>::lowest();
  for (size_t i = 0; i < bytes.size(); i += sizeof(Number)) {
    Number number;
    std::memcpy(&number, &bytes[i], sizeof(Number));
    if (std::isnan(number))
      return std::nullopt;
    least = std::min(least, number);
    most = std::max(most, number);
  }
  return bytes.empty() ? std::nullopt : std::optional(std::pair<double, double>(least, most));
}

std::optional<std::pair<double, double>> getExtremes(Value value) {
  if (std::optional<double> uniform = getUniformValue(value); uniform && !std::isnan(*uniform))
    return std::pair(*uniform, *uniform);
  ConstantOp constant = constantBehindViews(value);
  if (!constant)
    return std::nullopt;
  SmallVector<char> storage;
  ArrayRef<char> bytes = getBytes(constant.getValue(), storage);
  Type element = elementOf(value);
  if (element.isInteger(8))
    return element.isSignedInteger() ? findExtremes<int8_t>(bytes) : findExtremes<uint8_t>(bytes);
  return element.isF32() ? findExtremes<float>(bytes) : std::nullopt;
}

bool isPositiveConstant(Value value) {
  std::optional<std::pair<double, double>> extremes = getExtremes(value);
  return extremes && extremes->first >= std::numeric_limits<float>::min() &&
         std::isfinite(extremes->second);
}

Value flipSign(Builder &b, Value bytes) {
  bool isSigned = elementOf(bytes).isSignedInteger();
  Type other = (isSigned ? unsignedType : signedType)(b.getContext(), 8);
  if (std::optional<double> uniform = getUniformValue(bytes); uniform && rankOf(bytes) == 0)
    return b.constant(*uniform + (isSigned ? 128 : -128), other);
  return b.cast(b.create<XorOp>(bytes, b.constant(isSigned ? -128 : 128, elementOf(bytes))), other);
}

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

static bool isSingle(Value parameter) { return typeOf(parameter).getNumElements() == 1; }

/// The integers `steps`, with `change` applied to each parameter of `old` that has several values.
static Dequantized withSteps(Builder &b, const Dequantized &old, Value steps,
                             function_ref<Value(Value)> change) {
  auto follow = [&](Value parameter) {
    return isSingle(parameter) ? b.reshape(parameter, {})
                               : change(b.expandToRank(parameter, rankOf(old.steps)));
  };
  Value scale = follow(old.scale);
  return {steps, scale, follow(old.zero)};
}

/// Calls `visit` with the bounds of each run of axes that holds equally many elements in `from` and
/// in `to`.
static void forEachRun(ArrayRef<Dim> from, ArrayRef<Dim> to,
                       function_ref<void(size_t, size_t, size_t, size_t)> visit) {
  size_t fromStart = 0, toStart = 0;
  for (size_t i = 1; i < from.size(); ++i)
    for (size_t j = toStart + 1; j < to.size(); ++j)
      if (product(from.take_front(i)) == product(to.take_front(j))) {
        visit(std::exchange(fromStart, i), i, std::exchange(toStart, j), j);
        break;
      }
  visit(fromStart, from.size(), toStart, to.size());
}

/// The shape of a parameter once its tensor is reshaped. In each run of axes that the reshape
/// mixes, it must have one value, or one for each element.
static std::optional<Shape> followReshape(Value parameter, ArrayRef<Dim> from, ArrayRef<Dim> to) {
  Shape result(to);
  bool follows = true;
  forEachRun(from, to, [&](size_t begin, size_t end, size_t newBegin, size_t newEnd) {
    Dim count = 1;
    for (size_t axis = begin; axis < end; ++axis)
      count = count * extentAlong(parameter, axis, from.size());
    if (count == 1)
      std::fill(result.begin() + newBegin, result.begin() + newEnd, 1);
    else
      follows &= count == product(from.slice(begin, end - begin));
  });
  return follows ? std::optional(result) : std::nullopt;
}

std::optional<Dequantized> Dequantized::match(Value value) {
  auto op = value ? value.getDefiningOp<DequantizeOp>() : nullptr;
  if (!op || byteWidth(elementOf(op.getInput())) > 2 || shapeOf(op.getInput()) != shapeOf(op))
    return std::nullopt;
  return Dequantized{op.getInput(), op.getScale(), op.getZero()};
}

bool Dequantized::variesAlong(int64_t axis) const {
  return extentAlong(scale, axis, rankOf(steps)) != 1 ||
         extentAlong(zero, axis, rankOf(steps)) != 1;
}

bool Dequantized::isPerTensor() const { return isSingle(scale) && isSingle(zero); }

Dequantized Dequantized::transpose(Builder &b, ArrayRef<int64_t> order) const {
  return withSteps(b, *this, b.transpose(steps, order),
                   [&](Value parameter) { return b.transpose(parameter, order); });
}

std::optional<Dequantized> Dequantized::reshape(Builder &b, ArrayRef<Dim> shape) const {
  auto follow = [&](Value parameter) { return followReshape(parameter, shapeOf(steps), shape); };
  if (!follow(scale) || !follow(zero))
    return std::nullopt;
  return withSteps(b, *this, b.reshape(steps, shape),
                   [&](Value parameter) { return b.reshape(parameter, *follow(parameter)); });
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// For each axis of `merged`, the axes of `split` that it is made of. Empty unless the reshape from
/// the one to the other only merges axes.
static SmallVector<SmallVector<int64_t>> findMergedAxes(ArrayRef<Dim> split, ArrayRef<Dim> merged) {
  SmallVector<SmallVector<int64_t>> parts(merged.size());
  size_t next = 0;
  for (auto [axis, extent] : llvm::enumerate(merged)) {
    Dim covered = 1;
    for (; next < split.size() && (covered != extent || axis + 1 == merged.size()); ++next) {
      covered = covered * split[next];
      parts[axis].push_back(next);
    }
    if (covered != extent)
      return {};
  }
  return parts;
}

static Dequantized gather(Builder &b, const Dequantized &table, Value indices, int64_t axis) {
  return withSteps(b, table, b.create<GatherOp>(table.steps, indices, axis), [&](Value parameter) {
    if (shapeOf(parameter)[axis] != 1)
      return b.create<GatherOp>(parameter, indices, axis);
    return reshapeAxes(b, parameter, axis, 1, Shape(rankOf(indices), 1));
  });
}

/// `op` reads blocks through the reshape that merges them, which then moves to after `op`.
static Value moveBeforeBlocks(Builder &b, Operation *op, const Dequantized &blocks) {
  ArrayRef<Dim> result = shapeOf(op->getResult(0));
  if (isa<ReshapeOp>(op))
    return b.reshape(blocks.reshape(b, result).value_or(blocks).build(b), result);
  auto parts = findMergedAxes(shapeOf(blocks.steps), shapeOf(op->getOperand(0)));
  if (parts.empty())
    return {};
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    SmallVector<int64_t> order;
    for (int64_t axis : transpose.getOrder())
      llvm::append_range(order, parts[axis]);
    return b.reshape(blocks.transpose(b, order).build(b), result);
  }
  auto picks = dyn_cast<GatherOp>(op);
  if (!picks || parts[picks.getAxis()].size() != 1)
    return {};
  return b.reshape(gather(b, blocks, picks.getIndices(), parts[picks.getAxis()][0]).build(b),
                   result);
}

static Value moveSlice(Builder &b, SliceOp op, const Dequantized &input) {
  auto slice = [&](Value parameter) {
    Shape starts(op.getStarts()), counts(shapeOf(op));
    for (auto [start, count, extent] : llvm::zip_equal(starts, counts, shapeOf(parameter)))
      if (extent == 1)
        std::tie(start, count) = std::pair(0, 1);
    return b.slice(parameter, starts, counts, op.getSteps());
  };
  return withSteps(b, input, b.recreate(op, input.steps), slice).build(b);
}

static bool isSameNumber(Value a, Value b) {
  return a == b || (getUniformValue(a) && getUniformValue(a) == getUniformValue(b));
}

static Value moveConcat(Builder &b, ConcatOp op, const Dequantized &first) {
  SmallVector<Value> parts;
  for (Value input : op.getInputs()) {
    std::optional<Dequantized> part = Dequantized::match(input);
    if (!part || !part->isPerTensor() || elementOf(part->steps) != elementOf(first.steps) ||
        !isSameNumber(part->scale, first.scale) || !isSameNumber(part->zero, first.zero))
      return {};
    parts.push_back(part->steps);
  }
  return b.dequantize(b.concat(parts, op.getAxis()), first.scale, first.zero);
}

/// A window that lies wholly in padding gives minus infinity, which no integer stands for.
static bool alwaysMeetsInput(const Window &window) {
  for (auto [i, pad] : llvm::enumerate(window.pads)) {
    size_t axis = i % window.spatialRank();
    if (pad > 0 && (window.dilations[axis] > 1 || !provablyLess(pad, window.extents[axis])))
      return false;
  }
  return true;
}

Value moveBeforeDequantize(Builder &b, Operation *op) {
  if (!isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, GatherOp, ConcatOp, PadOp, MaxPoolOp>(op))
    return {};
  Value operand = op->getOperand(0);
  if (std::optional<Dequantized> blocks = Dequantized::match(matchInputOf<ReshapeOp>(operand)))
    return moveBeforeBlocks(b, op, *blocks);
  std::optional<Dequantized> input = Dequantized::match(operand);
  if (!input)
    return {};
  auto over = [&](ValueRange operands) {
    return b.dequantize(b.recreate(op, operands), input->scale, input->zero);
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](ReshapeOp reshape) {
        std::optional<Dequantized> moved = input->reshape(b, shapeOf(reshape));
        return moved ? moved->build(b) : Value();
      })
      .Case(
          [&](TransposeOp transpose) { return input->transpose(b, transpose.getOrder()).build(b); })
      .Case([&](BroadcastOp) { return over(input->steps); })
      .Case([&](SliceOp slice) { return moveSlice(b, slice, *input); })
      .Case([&](GatherOp picks) {
        return gather(b, *input, picks.getIndices(), picks.getAxis()).build(b);
      })
      .Case([&](ConcatOp concat) { return moveConcat(b, concat, *input); })
      .Case([&](PadOp pad) {
        bool moves = input->isPerTensor() && getUniformValue(pad.getFill()) == 0.0;
        return moves ? over({input->steps, input->zero}) : Value();
      })
      .Default([&](Operation *pool) {
        bool moves = input->isPerTensor() && isPositiveConstant(input->scale) &&
                     alwaysMeetsInput(Window(pool));
        return moves ? over(input->steps) : Value();
      });
}

} // namespace ingot
