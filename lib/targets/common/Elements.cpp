// What the ops that move data, and the anchors, compute for one element.

#include "lib/targets/common/Elements.h"
#include "dialects/graph/Lookup.h"
#include "lib/targets/common/Elementwise.h"
#include "lib/targets/common/Geometry.h"
#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/Permutes.h"
#include "lib/targets/common/Reductions.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingot::codegen {
using namespace graph;
using arith::CmpIPredicate;

std::pair<std::string, std::string> describeFault(Operation *op) {
  std::string name = op->getName().stripDialect().str();
  if (isa<DivOp, RemOp>(op))
    return {name + ": integer division by ", ""};
  Dim extent =
      TypeSwitch<Operation *, Dim>(op)
          .Case([](GatherOp gather) { return shapeOf(gather.getInput())[gather.getAxis()]; })
          .Case([](IndexOp index) { return index.getExtent()[0]; })
          .Default([](Operation *scatter) { return shapeOf(scatter->getOperand(0))[0]; });
  return {isa<IndexOp>(op) ? "index " : name + ": index ",
          " is out of range for an axis of size " + extent.str()};
}

/// The same element's index in another shape. Runs of axes that hold equally many elements in both
/// are converted apart, as divisions by the dynamic extents of the others would rarely cancel.
static Shape reshapeIndex(ArrayRef<Dim> index, ArrayRef<Dim> from, ArrayRef<Dim> to) {
  for (size_t own = 1; own < from.size(); ++own) {
    Dim elements = product(from.take_front(own)), others = 1;
    for (size_t other = 1; other < to.size(); ++other) {
      others = others * to[other - 1];
      if (others != elements)
        continue;
      Dim position = linearize(index.take_front(own), from.take_front(own));
      Shape result = delinearize(position, to.take_front(other));
      result.append(
          reshapeIndex(index.drop_front(own), from.drop_front(own), to.drop_front(other)));
      return result;
    }
  }
  return delinearize(linearize(index, from), to);
}

Shape broadcastIndex(ArrayRef<Dim> index, ArrayRef<Dim> shape) {
  Shape result(index.take_back(shape.size()));
  for (auto [i, extent] : llvm::zip_equal(result, shape))
    if (extent == 1)
      i = 0;
  return result;
}

/// The index that element `index` of a view reads.
static Shape viewedIndex(Operation *view, ArrayRef<Dim> index) {
  ArrayRef<Dim> source = shapeOf(view->getOperand(0));
  Shape place(index);
  return TypeSwitch<Operation *, Shape>(view)
      .Case([&](ReshapeOp op) { return reshapeIndex(index, shapeOf(op), source); })
      .Case([&](TransposeOp op) {
        return Shape(applyPermutation(index, invertPermutationVector(op.getOrder())));
      })
      .Case([&](BroadcastOp) { return broadcastIndex(index, source); })
      .Case([&](SliceOp op) {
        for (auto [i, start, step] : llvm::zip_equal(place, op.getStarts(), op.getSteps()))
          i = start + i * step;
        return place;
      })
      .Case([&](UnpackOp op) {
        place.back() = mod(index.back(), source.back());
        place.insert(place.begin() + op.getAxis(), floorDiv(index.back(), source.back()));
        return place;
      })
      .DefaultUnreachable("every view has an index map");
}

/// Where element `index` of `operand` goes, in a user that takes its elements one to one.
static Shape forwardIndex(Value operand, Operation *user, ArrayRef<Dim> index) {
  ArrayRef<Dim> result = shapeOf(user->getResult(0));
  if (auto transpose = dyn_cast<TransposeOp>(user))
    return Shape(applyPermutation(index, transpose.getOrder()));
  if (isa<ReshapeOp>(user))
    return reshapeIndex(index, shapeOf(operand), result);
  Shape place(result.size() - index.size(), 0);
  llvm::append_range(place, index);
  return place;
}

Elements::Elements(Emitter &e, Block &body, ArrayRef<Value> inputs, Value output,
                   FaultHandler onFault)
    : e(e), body(body), inputs(inputs), output(output), onFault(std::move(onFault)),
      leading(leaderOf(body)) {
  // LLVM cannot move a load out of a loop that stores.
  for (Value input : body.getArguments())
    if (typeOf(input).getNumElements() == 1)
      single(input);
}

Buffer Elements::memoryBehind(Value tensor) const {
  while (Operation *view = tensor.getDefiningOp())
    tensor = view->getOperand(0);
  return {inputs[cast<BlockArgument>(tensor).getArgNumber()], elementOf(tensor),
          e.traits.alignment};
}

std::optional<Buffer> Elements::locate(Value tensor, ArrayRef<Dim> index) {
  if (Operation *op = tensor.getDefiningOp())
    return op->hasTrait<View>() ? locate(op->getOperand(0), viewedIndex(op, index)) : std::nullopt;
  Dim position = linearize(index, shapeOf(tensor));
  int64_t width = e.widthOf(position);
  if (width == 1 || position.strideOf(e.lane(width)) != Dim(1))
    return std::nullopt;
  return e.advance(memoryBehind(tensor), e.atLane(position, 0)[0]);
}

Buffer Elements::outputMemory() const {
  return {output, elementOf(body.getTerminator()->getOperand(0)), e.traits.alignment};
}

void Elements::finish(ArrayRef<Dim> index, Value element) {
  Value value = leading, result = body.getTerminator()->getOperand(0);
  Shape place(index);
  while (value != result) {
    Operation *user = *value.user_begin();
    place = forwardIndex(value, user, place);
    value = user->getResult(0);
  }
  provided = element;
  e.store(outputMemory(), linearize(place, shapeOf(result)), at(result, place));
  provided = nullptr;
}

Value Elements::at(Value tensor, ArrayRef<Dim> index) {
  if (provided && tensor == leading)
    return provided;
  for (const auto &[place, element] : known.lookup(tensor))
    if (ArrayRef(place) == index && e.isVisible(element))
      return element;
  Operation *op = tensor.getDefiningOp();
  Value element =
      op ? compute(op, index) : e.load(memoryBehind(tensor), linearize(index, shapeOf(tensor)));
  known[tensor].emplace_back(index, element);
  return element;
}

Value Elements::single(Value tensor) { return at(tensor, Shape(rankOf(tensor), 0)); }

/// The way out for an op whose lanes would take different branches.
Value Elements::perLane(Value tensor, ArrayRef<Dim> index) {
  return e.perLane(index, registerType(elementOf(tensor)),
                   [&](const Shape &scalar) { return at(tensor, scalar); });
}

/// Reports the largest of the values in the lanes that fail.
void Elements::faultIf(Operation *op, Value condition, Value value) {
  auto acrossLanes = [&](vector::CombiningKind kind, Value lanes) {
    return Emitter::widthOf(lanes) == 1 ? lanes : e.create<vector::ReductionOp>(kind, lanes);
  };
  int64_t ordinal = std::count_if(body.begin(), op->getIterator(),
                                  [](Operation &earlier) { return mayFault(&earlier); });
  e.when(acrossLanes(vector::CombiningKind::OR, condition), [&] {
    Value failing = e.select(condition, value, e.value(INT64_MIN));
    onFault(ordinal, acrossLanes(vector::CombiningKind::MAXSI, failing));
  });
}

Value Elements::compute(Operation *op, ArrayRef<Dim> index) {
  if (op->hasTrait<View>())
    return at(op->getOperand(0), viewedIndex(op, index));
  if (auto checked = dyn_cast<IndexOp>(op))
    return checkedIndex(op, checked.getInput(), index, checked.getExtent()[0]);
  auto operandsOf = [&](Operation *user) {
    return llvm::map_to_vector(user->getOperands(),
                               [&](Value v) { return at(v, broadcastIndex(index, shapeOf(v))); });
  };
  if (auto pair = isa<DequantizeOp>(op) ? op->getOperand(0).getDefiningOp<QuantizeOp>() : nullptr;
      pair && pair.getZero() == op->getOperand(2)) {
    Value steps = defineSteps(e, pair, operandsOf(pair));
    return e.mul(steps, at(op->getOperand(1), broadcastIndex(index, shapeOf(op->getOperand(1)))));
  }
  if (op->hasTrait<Elementwise>())
    return defineElementwise(e, op, operandsOf(op),
                             [&](Value bad) { faultIf(op, bad, e.value(0)); });
  if (op->hasTrait<Reduction>())
    return reduce(op, index);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](ConstantOp constant) {
        return constantElement(
            e, cast<DenseElementsAttr>(constant.getValue()).getSplatValue<Attribute>(),
            elementOf(constant));
      })
      .Case([&](IotaOp) { return e.value(index[0]); })
      .Case([&](ExtentsOp typed) { return extents(typed, index); })
      .Case([&](ConcatOp typed) { return concat(typed, index); })
      .Case([&](PadOp typed) { return pad(typed, index); })
      .Case([&](GatherOp typed) { return gather(typed, index); })
      .Case([&](OneHotOp typed) { return oneHot(typed, index); })
      .Case([&](MatMulOp typed) { return matmul(typed, index); })
      .Case([&](ConvOp typed) { return conv(typed, index); })
      .Case<MaxPoolOp, AvgPoolOp>([&](Operation *typed) { return pool(typed, index); })
      .DefaultUnreachable("the other anchors have generators of their own");
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

Value Elements::extents(ExtentsOp op, ArrayRef<Dim> index) {
  Value position = e.value(linearize(index, shapeOf(op))), result = e.value(0);
  for (auto [i, extent] : llvm::enumerate(op.getValues()))
    result = e.select(e.compare(CmpIPredicate::eq, position, e.value(i)), e.value(extent), result);
  return result;
}

/// Looks for the element in `inputs`, the first of which begins at `start`. The search halves them,
/// so that neither its time nor the depth of its code grows with each input.
Value Elements::concat(ValueRange inputs, ArrayRef<Dim> index, int64_t axis, const Dim &start) {
  if (inputs.size() == 1) {
    Shape place(index);
    place[axis] = place[axis] - start;
    return at(inputs[0], place);
  }
  ValueRange low = inputs.take_front(inputs.size() / 2), high = inputs.drop_front(low.size());
  Dim middle = start;
  for (Value input : low)
    middle = middle + shapeOf(input)[axis];
  return e.choose(
      e.isInside(e.atLane(index[axis], 0), middle),
      [&] { return Values{concat(low, index, axis, start)}; },
      [&] { return Values{concat(high, index, axis, middle)}; })[0];
}

Value Elements::concat(ConcatOp op, ArrayRef<Dim> index) {
  int64_t axis = op.getAxis(), width = e.widthOf(index[axis]);
  auto whole = [&] { return Values{concat(op.getInputs(), index, axis, 0)}; };
  if (width == 1)
    return whole()[0];
  if (index[axis].strideOf(e.lane(width)) != Dim(1))
    return perLane(op, index);
  // A vector is read whole unless a border between two inputs lies after its first lane.
  Dim first = e.atLane(index[axis], 0)[0], border = 0;
  Value unbroken;
  for (Value input : op.getInputs().drop_back()) {
    border = border + shapeOf(input)[axis];
    if (mod(border - first, width) != 0)
      unbroken = e.both(
          unbroken, e.compare(CmpIPredicate::uge, e.value(border - first - 1), e.value(width - 1)));
  }
  return e.choose(unbroken, whole, [&] { return Values{perLane(op, index)}; })[0];
}

Value Elements::pad(PadOp op, ArrayRef<Dim> index) {
  // On each padded axis, the lanes lie from `lows` to `highs`.
  Shape place, lows, highs, limits, reaches;
  SmallVector<bool> isKept(e.widthOf(index), true);
  for (auto [i, before, after, extent] :
       llvm::zip_equal(index, op.getBefore(), op.getAfter(), shapeOf(op.getInput()))) {
    Dim &own = place.emplace_back(i - before);
    if (before == 0 && after == 0)
      continue;
    std::optional<SmallVector<int64_t>> offsets = e.laneOffsets(own);
    if (!offsets)
      return perLane(op, index);
    Dim first = e.atLane(own, 0)[0];
    if (offsets->size() > 1 && first.isConstant() && extent.asConstant() > 0) {
      // Lanes that are known to lie outside read the nearest element, and drop it.
      for (auto [kept, offset] : llvm::zip_equal(isKept, *offsets))
        kept &= uint64_t(first.constant() + offset) < uint64_t(extent.constant());
      own = minOf(maxOf(own, 0), extent - 1);
      continue;
    }
    auto [least, most] = std::ranges::minmax(*offsets);
    lows.push_back(first + least);
    highs.push_back(first + most);
    limits.push_back(extent);
    reaches.push_back(extent + most - least);
  }
  auto inside = [&] {
    Value element = at(op.getInput(), place);
    if (!llvm::is_contained(isKept, false))
      return Values{element};
    auto type = VectorType::get({int64_t(isKept.size())}, e.builder.getI1Type());
    Value mask = e.constant(DenseElementsAttr::get(type, ArrayRef(isKept)));
    return Values{e.select(mask, element, single(op.getFill()))};
  };
  auto outside = [&] { return Values{single(op.getFill())}; };
  if (lows == highs)
    return e.choose(e.isInside(lows, limits), inside, outside)[0];
  Value whole = e.isInside(lows, limits);
  return e.choose(e.both(whole, e.isInside(highs, limits)), inside, [&] {
    return e.choose(
        e.isInside(highs, reaches), [&] { return Values{perLane(op, index)}; }, outside);
  })[0];
}

/// An index of any integer type as an i64. One too large for that stays out of every range.
static Value toIndex(Emitter &e, Value value, Type element) {
  if (element.isUnsignedInteger(64))
    return e.binary<arith::MinUIOp>(value, e.value(INT64_MAX));
  return convert(e, value, element, si64Type(element.getContext()));
}

static Value countFromEnd(Emitter &e, Value index, Value extent) {
  return e.select(e.compare(CmpIPredicate::slt, index, e.value(0)), e.add(index, extent), index);
}

Value Elements::checkedIndex(Operation *op, Value indices, ArrayRef<Dim> index, const Dim &extent) {
  Value stored = at(indices, index), given = toIndex(e, stored, elementOf(indices));
  Value wrapped = countFromEnd(e, given, e.value(extent));
  Value bad = e.compare(CmpIPredicate::uge, wrapped, e.value(extent));
  // An importer casts indices to ui64 to refuse negative ones, which the message should show.
  faultIf(op, bad, elementOf(indices).isUnsignedInteger(64) ? stored : given);
  return e.select(bad, e.value(0), wrapped);
}

Value Elements::gather(GatherOp op, ArrayRef<Dim> index) {
  int64_t axis = op.getAxis(), rank = rankOf(op.getIndices());
  ArrayRef<Dim> which = index.slice(axis, rank);
  if (isByteLookup(op)) {
    Value bytes = at(op.getIndices(), which);
    if (e.traits.permutedLanes && Emitter::widthOf(bytes) >= 4 && isa<BlockArgument>(op.getInput()))
      return lookUpInRegisters(e, memoryBehind(op.getInput()), bytes);
    auto lookUp = [&](Value byte) {
      Value position = toIndex(e, byte, elementOf(op.getIndices()));
      return at(op.getInput(), e.variable(position, 256));
    };
    return e.vectorOf(llvm::map_to_vector(e.lanesOf(bytes), lookUp));
  }
  if (e.widthOf(which) > 1)
    return perLane(op, index);
  Dim extent = shapeOf(op.getInput())[axis];
  Shape place(index.take_front(axis));
  place.push_back(e.variable(checkedIndex(op, op.getIndices(), which, extent), extent));
  llvm::append_range(place, index.drop_front(axis + rank));
  return at(op.getInput(), place);
}

Value Elements::oneHot(OneHotOp op, ArrayRef<Dim> index) {
  Shape place(index);
  place.erase(place.begin() + op.getAxis());
  Value hot = toIndex(e, at(op.getIndices(), place), elementOf(op.getIndices()));
  if (op.getWrapNegative())
    hot = countFromEnd(e, hot, e.value(op.getDepth()[0]));
  Value isHot = e.compare(CmpIPredicate::eq, hot, e.value(index[op.getAxis()]));
  Value on = single(op.getOn());
  return e.select(isHot, on, single(op.getOff()));
}

//===----------------------------------------------------------------------===//
// Anchors
//===----------------------------------------------------------------------===//

Value Elements::reduce(Operation *op, ArrayRef<Dim> index) {
  Value input = op->getOperand(0);
  SmallVector<int64_t> axes = getRowAxes(op);
  Shape row = extentsOn(shapeOf(input), axes);
  Combiner combiner = Combiner::of(op);
  Values total =
      e.nest(row, {combiner.identity(e, e.widthOf(index))}, [&](const Shape &i, Values sum) {
        return Values{combiner.combine(e, sum[0], at(input, indexInRow(index, axes, i)))};
      });
  return finishReduction(e, op, total[0], e.value(product(row)));
}

Value Elements::widen(Operation *product, Value operand, Value element) {
  return isByteProduct(product)
             ? convert(e, element, elementOf(operand), elementOf(product->getResult(0)))
             : element;
}

Value Elements::matmul(MatMulOp op, ArrayRef<Dim> index) {
  auto operand = [&](Value matrix, const Dim &row, const Dim &column) {
    Shape place = broadcastIndex(index.drop_back(2), shapeOf(matrix).drop_back(2));
    place.append({row, column});
    return widen(op, matrix, at(matrix, place));
  };
  Value zero = Combiner::of(op).identity(e, e.widthOf(index));
  Values total = e.loop(shapeOf(op.getLhs()).back(), {zero}, [&](const Dim &k, Values sum) {
    Value lhs = operand(op.getLhs(), index.end()[-2], k);
    return Values{e.fma(lhs, operand(op.getRhs(), k, index.back()), sum[0])};
  });
  return roundTo(e, total[0], elementOf(op));
}

Value Elements::conv(ConvOp op, ArrayRef<Dim> index) {
  Window window(op);
  if (e.widthOf(window.space(index)) > 1)
    return perLane(op, index);
  ArrayRef<Dim> input = shapeOf(op.getInput());
  int64_t axis = window.channelAxis(), groups = op.getGroups();
  Dim channels = floorDiv(input[axis], groups), filter = index[axis];
  Dim group = groups == 1 ? 0 : floorDiv(filter, floorDiv(shapeOf(op)[axis], groups));

  auto operand = [&](Value tensor, ArrayRef<Dim> place) {
    return widen(op, tensor, at(tensor, place));
  };
  auto addTap = [&](const Shape &tap, const Shape &source, Values total, Value fill = {}) {
    return e.loop(channels, std::move(total), [&](const Dim &channel, Values sum) {
      Shape weight = tap;
      if (window.channelsLast)
        weight.append({channel, filter});
      else
        weight.insert(weight.begin(), {filter, channel});
      Shape pixel = window.assemble(index[0], group * channels + channel, source);
      Value x = fill ? fill : operand(op.getInput(), pixel);
      return Values{e.fma(x, operand(op.getFilter(), weight), sum[0])};
    });
  };
  Value zero = Combiner::of(op).identity(e, e.widthOf(index));
  Values total = e.nest(window.extents, {zero}, [&](const Shape &tap, Values sum) {
    Shape source = window.source(window.space(index), tap);
    Value inside = window.isPadded() ? e.isInside(source, window.space(input)) : Value();
    auto addPadding = [&] {
      auto fill = int64_t(op.getFill());
      return fill ? addTap(tap, source, sum, e.number(double(fill), zero)) : sum;
    };
    return e.choose(inside, [&] { return addTap(tap, source, sum); }, addPadding);
  });
  return roundTo(e, total[0], elementOf(op));
}

Value Elements::atOrFill(Value image, const Window &window, ArrayRef<Dim> index,
                         ArrayRef<Dim> source, Value fill) {
  ArrayRef<Dim> space = window.space(shapeOf(image));
  Shape nearest;
  for (auto [i, extent] : llvm::zip_equal(source, space))
    nearest.push_back(minOf(maxOf(i, 0), extent - 1));
  Value x = at(image, window.assemble(index[0], index[window.channelAxis()], nearest));
  return e.select(e.isInside(source, space), x, fill);
}

Value Elements::pool(Operation *op, ArrayRef<Dim> index) {
  Window window(op);
  if (e.widthOf(window.space(index)) > 1)
    return perLane(op->getResult(0), index);
  Value input = op->getOperand(0);
  ArrayRef<Dim> space = window.space(shapeOf(input));
  Combiner combiner = Combiner::of(op);
  bool countsPadding = isa<AvgPoolOp>(op) && cast<AvgPoolOp>(op).getCountPadding();

  Values start{combiner.identity(e, e.widthOf(index)), e.value(0)};
  Values total = e.nest(window.extents, start, [&](const Shape &tap, Values state) {
    Shape source = window.source(window.space(index), tap), shifted = source, padded(space);
    for (int64_t i = 0; countsPadding && i < window.spatialRank(); ++i) {
      shifted[i] = shifted[i] + window.pads[i];
      padded[i] = padded[i] + window.pads[i] + window.pads[window.spatialRank() + i];
    }
    Value count = e.add(state[1], e.select(e.isInside(shifted, padded), e.value(1), e.value(0)));
    auto visit = [&] {
      Value x = e.traits.avoidsBranches
                    ? atOrFill(input, window, index, source, combiner.identity(e))
                    : at(input, window.assemble(index[0], index[window.channelAxis()], source));
      return Values{combiner.combine(e, state[0], x)};
    };
    Value canLoad =
        e.traits.avoidsBranches ? e.isInside(Dim(0), product(space)) : e.isInside(source, space);
    return Values{e.choose(canLoad, visit, [&] { return Values{state[0]}; })[0], count};
  });
  return finishReduction(e, op, total[0], total[1]);
}

} // namespace ingot::codegen
