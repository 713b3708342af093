// Repeats the steps of a view, and undoes them.

#include "lib/frontends/torch/Aliases.h"
#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends::torch {
using namespace graph;

std::optional<Steps> traceView(Value view, Value base) {
  Steps steps;
  for (; view != base; view = steps.back()->getOperand(0)) {
    Operation *op = view ? view.getDefiningOp() : nullptr;
    if (!isa_and_present<ReshapeOp, TransposeOp, SliceOp, BroadcastOp, GatherOp, BitcastOp>(op))
      return std::nullopt;
    steps.push_back(op);
  }
  std::ranges::reverse(steps);
  return steps;
}

Value repeatSteps(graph::Builder &b, Value base, ArrayRef<Operation *> steps) {
  for (Operation *step : steps) {
    SmallVector<Value> operands(step->getOperands());
    operands[0] = base;
    base = b.recreate(step, operands);
  }
  return base;
}

/// `whole`, with `part` at every `step`th place of `axis` from `start` on.
static Value insertAlong(graph::Builder &b, Value whole, Value part, int64_t axis, const Dim &start,
                         int64_t step) {
  if (!whole || !part)
    return {};
  Dim extent = shapeOf(whole)[axis], count = shapeOf(part)[axis];
  if (count == 0)
    return whole;
  if (step == 1 || count == 1) {
    SmallVector<Value> pieces;
    if (start != 0)
      pieces.push_back(partOfAxis(b, whole, axis, 0, start));
    pieces.push_back(part);
    if (Dim end = start + count; end != extent)
      pieces.push_back(partOfAxis(b, whole, axis, end, extent - end));
    return pieces.size() == 1 ? part : b.concat(pieces, axis);
  }
  Formula spread = Formula(b, part).repeat(axis, step);
  Shape before(rankOf(whole), 0), after = before;
  before[axis] = start;
  after[axis] = extent - start - count * step;
  Formula place = Formula::count(b, extent, rankOf(whole) - axis - 1) - start;
  return Formula(b, b.pad(spread, spread.like(0.0), before, after))
      .where((place >= 0.0) & (place < count * step) & (place % Dim(step)).equals(0.0), whole);
}

/// Undoes `slice` along `axis` and all later axes.
static Value insertSlice(graph::Builder &b, Value whole, SliceOp slice, Value part, int64_t axis) {
  if (!whole || axis == rankOf(whole))
    return part;
  Dim start = slice.getStarts()[axis], count = shapeOf(slice)[axis];
  if (start == 0 && count == shapeOf(whole)[axis])
    return insertSlice(b, whole, slice, part, axis + 1);
  int64_t step = slice.getSteps()[axis];
  Value band = Formula(b, whole).slice(axis, start, count, step);
  return insertAlong(b, whole, insertSlice(b, band, slice, part, axis + 1), axis, start, step);
}

/// Serves any steps: applied to each element's position, they tell where the update goes.
static Value scatterThrough(graph::Builder &b, Value base, ArrayRef<Operation *> steps,
                            Value update) {
  Value positions = b.reshape(b.iota(typeOf(base).getNumElements()), shapeOf(base));
  positions = repeatSteps(b, positions, llvm::filter_to_vector(steps, [](Operation *step) {
                            return !isa<BitcastOp>(step);
                          }));
  if (update && elementOf(update) != elementOf(base))
    update = b.createWithType<BitcastOp>(typeOf(base), update);
  return b.reshape(b.create<ScatterOp>(asVector(b, base), asVector(b, update),
                                       asVector(b, positions), StringRef("replace")),
                   shapeOf(base));
}

static bool hasInverse(Operation *step) {
  if (auto slice = dyn_cast<SliceOp>(step))
    return llvm::all_of(slice.getSteps(), [](int64_t stride) { return stride > 0; });
  if (isa<BroadcastOp>(step))
    return typeOf(step->getResult(0)).getNumElements() ==
           typeOf(step->getOperand(0)).getNumElements();
  return !isa<GatherOp>(step);
}

Value writeThrough(graph::Builder &b, Value base, ArrayRef<Operation *> steps, Value update) {
  size_t simple = llvm::find_if_not(steps, hasInverse) - steps.begin();
  SmallVector<Value> inputs{base};
  for (Operation *step : steps.take_front(simple))
    inputs.push_back(repeatSteps(b, inputs.back(), step));
  if (!inputs.back())
    return {};
  if (simple < steps.size())
    update = scatterThrough(b, inputs.back(), steps.drop_front(simple), update);

  for (size_t index : llvm::reverse(llvm::seq(simple))) {
    Value input = inputs[index];
    if (auto slice = dyn_cast<SliceOp>(steps[index])) {
      update = insertSlice(b, input, slice, update, 0);
    } else if (auto transpose = dyn_cast<TransposeOp>(steps[index])) {
      Integers order(rankOf(input));
      for (auto [to, from] : llvm::enumerate(transpose.getOrder()))
        order[from] = to;
      update = b.transpose(update, order);
    } else if (isa<BitcastOp>(steps[index])) {
      update = b.createWithType<BitcastOp>(typeOf(input), update);
    } else {
      update = b.reshape(update, shapeOf(input));
    }
  }
  return update;
}

Value Tensor::read(graph::Builder &b) {
  if (base != shared->contents) {
    base = shared->contents;
    // These steps were valid on a value of the same type.
    value = repeatSteps(b, base, steps);
  }
  return value;
}

bool Tensor::write(graph::Builder &b, Value update) {
  Value contents = writeThrough(b, shared->contents, steps, update);
  if (!contents)
    return false;
  shared->contents = contents;
  shared->isWritten = true;
  // Where steps repeat an element, the view need not equal what was written to it.
  if (llvm::all_of(steps, hasInverse)) {
    base = contents;
    value = update;
  }
  return true;
}

std::shared_ptr<Tensor> Tensor::aliasAs(Value view) const {
  auto alias = std::make_shared<Tensor>(*this);
  std::optional<Steps> more = traceView(view, value);
  if (!more) {
    alias->steps.clear();
    more = traceView(view, shared->contents);
  }
  if (!more)
    return nullptr;
  llvm::append_range(alias->steps, *more);
  alias->value = view;
  return alias;
}

} // namespace ingot::frontends::torch
