// Where each op puts the batch, when its operands are split or the same in all replicas.

#include "dialects/graph/Constants.h"
#include "passes/batch/Analysis.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingot::batch {
using namespace graph;

constexpr StringLiteral kAlongBatch = "works along the batch";

static bool isSplitAlong(const Fact &fact, int64_t axis) {
  return fact.is(Relation::Split) && fact.axis == axis;
}

static int64_t sameAxis(size_t, int64_t axis) { return axis; }

Fact Analysis::aligned(Operation *op, AxisMap target) {
  std::optional<Fact> split;
  for (auto [index, operand] : llvm::enumerate(op->getOperands())) {
    if (!of(operand).is(Relation::Split))
      continue;
    Fact fact = of(operand);
    fact.axis = target(index, fact.axis);
    if (fact.axis < 0)
      return mixed(op, kAlongBatch);
    if (split && !split->isLike(fact))
      return mixed(op, "pairs samples with other samples");
    split = std::move(fact);
  }
  for (auto [index, operand] : llvm::enumerate(op->getOperands()))
    for (auto [axis, extent] : llvm::enumerate(shapeOf(operand)))
      if (split && of(operand).is(Relation::Same) && extent != 1 &&
          target(index, int64_t(axis)) == split->axis)
        return mixed(op, "treats each place in the batch differently");
  return split.value_or(Fact());
}

/// The size of a batch is the sum of those of its shares.
Fact Analysis::ofExtents(Operation *op, ArrayRef<Dim> extents) {
  Shape values =
      llvm::map_to_vector<4>(extents, [&](const Dim &value) { return known.canonical(value); });
  if (llvm::all_of(values, [&](const Dim &value) { return known.isFixed(value); }))
    return {};
  if (llvm::all_of(values, [&](const Dim &value) { return known.splitSymbolOf(value); }))
    return {.relation = Relation::Sum,
            .symbol = values.size() == 1 ? *known.splitSymbolOf(values[0]) : 0,
            .origin = op,
            .isSize = true};
  for (const Dim &value : values)
    if (StringRef reason = known.whyUnknown(value); !reason.empty())
      return {.relation = Relation::Mixed, .reason = reason};
  return mixed(op, "uses the size of the batch as a number");
}

/// The samples stay apart if as many elements come before and after each as did.
Fact Analysis::ofReshape(ReshapeOp op) {
  const Fact &input = of(op.getInput());
  Fact fact = splitByShape(op);
  if (!input.is(Relation::Split) || !fact.is(Relation::Split))
    return input.is(Relation::Split) ? mixed(op, "regroups the samples") : input;
  Shape from = known.shapeOf(op.getInput()), to = known.shapeOf(op);
  std::optional<Dim> outer =
      exactQuotient(product(ArrayRef(from).take_front(input.axis)) * input.outer,
                    product(ArrayRef(to).take_front(fact.axis)));
  std::optional<Dim> inner =
      exactQuotient(product(ArrayRef(from).drop_front(input.axis + 1)) * input.inner,
                    product(ArrayRef(to).drop_front(fact.axis + 1)));
  if (!outer || !inner || fact.symbol != input.symbol)
    return mixed(op, "regroups the samples");
  fact.outer = *outer;
  fact.inner = *inner;
  return fact;
}

/// Along the batch, only whole blocks can be taken, as after a concat of two batches.
Fact Analysis::ofSlice(SliceOp op) {
  Fact fact = of(op.getInput());
  for (auto [axis, given] : llvm::enumerate(op.getStarts())) {
    Dim start = known.canonical(given);
    if (!isSplitAlong(fact, int64_t(axis))) {
      if (!known.isFixed(start))
        return mixed(op, "starts at a place that depends on the batch");
      continue;
    }
    Dim block = fact.symbol * fact.inner;
    std::optional<Dim> skipped = exactQuotient(start, block);
    std::optional<Dim> taken = exactQuotient(known.shapeOf(op)[axis], block);
    if (op.getSteps()[axis] != 1 || !skipped || !taken || !known.isFixed(*skipped) ||
        !known.isFixed(*taken))
      return mixed(op, kAlongBatch);
    fact.outer = *taken;
  }
  return fact;
}

/// Recognizes what importers make of nonzero and x[mask], whose steps each run along the batch:
///
///   slots = scatter(any, iota, select(mask, cumulate(mask), 0))
///   slots[1 : 1 + sum(mask)]
std::optional<Fact> Analysis::ofPlacesOfTrue(SliceOp op) {
  auto scatter = op.getInput().getDefiningOp<ScatterOp>();
  if (!scatter || scatter.getCombine() != "replace" || rankOf(op) != 1 || op.getStarts()[0] != 1 ||
      op.getSteps()[0] != 1 || !scatter.getUpdates().getDefiningOp<IotaOp>())
    return std::nullopt;
  Dim count = known.shapeOf(op)[0];
  Value total = countOfSymbol.lookup(count.asSymbol().value_or(""));
  auto sum = total ? total.getDefiningOp<ReduceSumOp>() : nullptr;
  auto select = scatter.getIndices().getDefiningOp<SelectOp>();
  auto ranks = select ? select.getIfTrue().getDefiningOp<CumulateOp>() : nullptr;
  if (!sum || !ranks || ranks.getProduct() || getUniformValue(select.getIfFalse()) != 0.0)
    return std::nullopt;
  Value mask = select.getCondition();
  auto countsMask = [&](Value value) {
    auto cast = value.getDefiningOp<CastOp>();
    return cast && cast.getInput() == mask && elementOf(cast).isInteger(64);
  };
  if (!countsMask(sum.getInput()) || !countsMask(ranks.getInput()) || !isSplitAlong(of(mask), 0) ||
      of(mask).outer != 1)
    return std::nullopt;
  Dim length = known.shapeOf(mask)[0];
  return Fact{
      .relation = Relation::Split, .symbol = count, .numbers = {-1, {{length, 0, length - 1}}}};
}

Fact Analysis::ofConcat(Operation *op, int64_t axis) {
  if (llvm::none_of(op->getOperands(), [&](Value x) { return isSplitAlong(of(x), axis); }))
    return aligned(op, sameAxis);
  Fact fact = of(op->getOperand(0));
  fact.outer = 0;
  for (Value operand : op->getOperands()) {
    const Fact &part = of(operand);
    if (!isSplitAlong(part, axis) || part.symbol != fact.symbol || part.inner != fact.inner)
      return mixed(op, kAlongBatch);
    fact.outer = fact.outer + part.outer;
  }
  return fact;
}

/// Along the batch, each index must name a place in its own sample, as in x[arange(batch), last].
Fact Analysis::ofGather(GatherOp op) {
  auto axis = int64_t(op.getAxis());
  const Fact &table = of(op.getInput()), &indices = of(op.getIndices());
  if (isSplitAlong(table, axis)) {
    Dim extent = table.symbol * table.inner;
    bool isProved = indices.numbers.staysWithin(extent);
    // Some exporters add unchecked data to each sample's position, which only a run can vouch for.
    bool isGuarded = !isProved && isa<FunctionOpInterface>(op->getParentOp()) &&
                     llvm::all_of(indices.numbers.entries, [&](const Entry &entry) {
                       return entry.shift == extent && !entry.most;
                     });
    if (table.outer != 1 || !(isProved || isGuarded))
      return mixed(op, "picks samples from anywhere in the batch");
    if (isGuarded)
      guardedGathers.push_back(op);
    Fact fact = indices;
    fact.axis += axis;
    return fact;
  }
  if (indices.numbers.isShifted())
    return mixed(op, "treats each place in the batch differently");
  return aligned(op, [&](size_t operand, int64_t own) -> int64_t {
    if (operand == 1)
      return axis + own;
    return own < axis ? own : own == axis ? -1 : own + rankOf(op.getIndices()) - 1;
  });
}

Fact Analysis::ofScatter(ScatterOp op) {
  const Fact &target = of(op.getInput()), &indices = of(op.getIndices());
  if (indices.is(Relation::Same))
    return aligned(op, [](size_t, int64_t axis) { return axis == 0 ? -1 : axis; });
  if (indices.isLike(of(op.getUpdates()))) {
    if (isSplitAlong(target, 0) && target.outer == 1 &&
        indices.numbers.staysWithin(target.symbol * target.inner))
      return target;
    // A histogram.
    if (target.is(Relation::Same) && !indices.numbers.isShifted() && op.getCombine() == "add" &&
        getUniformValue(op.getInput()) == 0.0)
      return {.relation = Relation::Sum, .origin = op};
  }
  return mixed(op, "writes samples to anywhere in the batch");
}

/// Also for the ops that keep their shape, but work along rows.
Fact Analysis::ofReduction(Operation *op) {
  const Fact &input = of(op->getOperand(0));
  if (!input.is(Relation::Split) || !llvm::is_contained(getRowAxes(op), input.axis))
    return input;
  if (isa<ReduceMeanOp>(op))
    return {.relation = Relation::Mean, .symbol = input.symbol, .origin = op};
  if (isa<ReduceSumOp>(op))
    return {.relation = Relation::Sum, .origin = op};
  if (isa<ReduceMaxOp, ReduceMinOp>(op))
    return {.relation = isa<ReduceMaxOp>(op) ? Relation::Max : Relation::Min, .origin = op};
  return mixed(op, kAlongBatch);
}

/// How many axes broadcasting puts before those of an operand.
static int64_t addedAxes(Operation *op, size_t operand) {
  return rankOf(op->getResult(0)) - rankOf(op->getOperand(operand));
}

Fact Analysis::ofMatMul(MatMulOp op) {
  auto depthAxis = [&](size_t operand) {
    return rankOf(op->getOperand(operand)) - 1 - int64_t(operand);
  };
  Fact lhs = of(op.getLhs());
  if (isSplitAlong(lhs, depthAxis(0))) {
    lhs.axis = depthAxis(1);
    if (lhs.isLike(of(op.getRhs())))
      return {.relation = Relation::Sum, .origin = op};
  }
  return aligned(op, [&](size_t operand, int64_t axis) {
    return axis == depthAxis(operand) ? -1 : axis + addedAxes(op, operand);
  });
}

Fact Analysis::inferLayout(Operation *op) {
  // These have rules of their own for their attributes.
  if (!isa<ExtentsOp, IndexOp, SliceOp>(op) && !hasFixedAttributes(op))
    return mixed(op, "uses the size of the batch as a number");

  auto broadcasting = [&](size_t operand, int64_t axis) { return axis + addedAxes(op, operand); };
  if (op->hasTrait<Elementwise>())
    return aligned(op, broadcasting);
  if (op->hasTrait<Reduction>() || isa<SoftmaxOp, LayerNormOp, CumulateOp, ArgSortOp>(op))
    return ofReduction(op);
  return llvm::TypeSwitch<Operation *, Fact>(op)
      .Case([&](ExtentsOp extents) { return ofExtents(op, extents.getValues()); })
      .Case([&](IotaOp iota) { return splitByShape(iota); })
      .Case([&](ReshapeOp reshape) { return ofReshape(reshape); })
      .Case([&](SliceOp slice) { return ofSlice(slice); })
      .Case([&](ConcatOp concat) { return ofConcat(op, int64_t(concat.getAxis())); })
      .Case([&](AppendOp) { return ofConcat(op, 0); })
      .Case([&](GatherOp gather) { return ofGather(gather); })
      .Case([&](ScatterOp scatter) { return ofScatter(scatter); })
      .Case([&](MatMulOp product) { return ofMatMul(product); })
      .Case([&](BroadcastOp broadcast) {
        if (!of(broadcast.getInput()).is(Relation::Same))
          return aligned(op, broadcasting);
        Fact fact = splitByShape(broadcast);
        int64_t own = fact.axis - addedAxes(op, 0);
        bool repeats =
            fact.is(Relation::Same) || own < 0 || shapeOf(broadcast.getInput())[own] == 1;
        return repeats ? fact : mixed(op, "treats each place in the batch differently");
      })
      .Case([&](TransposeOp transpose) {
        return aligned(op, [order = transpose.getOrder()](size_t, int64_t axis) {
          return llvm::find(order, axis) - order.begin();
        });
      })
      .Case([&](PadOp pad) {
        return aligned(op, [&](size_t operand, int64_t axis) {
          return operand == 0 && pad.getBefore()[axis] == 0 && pad.getAfter()[axis] == 0 ? axis
                                                                                         : -1;
        });
      })
      .Case([&](OneHotOp hot) {
        return aligned(op, [&](size_t operand, int64_t axis) {
          return operand == 0 ? axis + (axis >= int64_t(hot.getAxis())) : -1;
        });
      })
      .Case<ConvOp, MaxPoolOp, AvgPoolOp>([&](Operation *) {
        return aligned(
            op, [](size_t operand, int64_t axis) { return operand == 0 && axis == 0 ? 0 : -1; });
      })
      .Case([&](AttentionOp) {
        // Only the query and the mask have an axis of queries, and it is their last but one.
        return aligned(op, [&](size_t operand, int64_t axis) {
          int64_t mixing = operand == 1 || operand == 2 ? 2 : 1;
          return axis < rankOf(op->getOperand(operand)) - mixing ? broadcasting(operand, axis) : -1;
        });
      })
      .Default([&](Operation *) { return aligned(op, [](size_t, int64_t) { return -1; }); });
}

} // namespace ingot::batch
