// The walk over ops, the check of each fact against its shape, and control flow.

#include "passes/batch/Analysis.h"
#include "dialects/graph/Locations.h"

namespace ingot::batch {
using namespace graph;

std::string describe(Operation *op) {
  Origin origin = Origin::of(op->getLoc());
  std::string name = op->getName().stripDialect().str(), place = origin.str();
  return place.empty() ? name : name + (origin.scope().empty() ? " at " : " in ") + place;
}

static Fact mixedBy(StringRef reason) { return {.relation = Relation::Mixed, .reason = reason}; }

Fact Analysis::mixed(Operation *op, const Twine &what) {
  return mixedBy(texts.save(describe(op) + " " + what));
}

Analysis::Analysis(Block &body, Sizes sizes, const Dim &batch) : known(std::move(sizes)) {
  known.setBatch(batch);
  for (Value input : body.getArguments())
    facts[input] = splitByShape(input);
  visit(body);
}

/// For a value whose layout is free, because it is an input or is the same all along.
Fact Analysis::splitByShape(Value value) const {
  Shape shape = known.shapeOf(value);
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (std::optional<Dim> symbol = known.splitSymbolOf(extent))
      return {Relation::Split, int64_t(axis), *symbol, 1, floorDiv(extent, *symbol)};
  return {};
}

/// Rules leave it to this that no extent but the split one depends on the share.
Fact Analysis::checked(Fact fact, Value value, Operation *op) {
  if (fact.is(Relation::Mixed))
    return fact;
  Shape shape = known.shapeOf(value);
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    bool isSplit = fact.is(Relation::Split) && int64_t(axis) == fact.axis;
    if (isSplit ? extent == fact.outer * fact.symbol * fact.inner : known.isFixed(extent))
      continue;
    if (StringRef reason = known.whyUnknown(extent); !reason.empty())
      return mixedBy(reason);
    return mixed(op, "gives the shape " + toString(shapeOf(value)) +
                         ", which does not divide into samples");
  }
  return fact;
}

void Analysis::visit(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (isa<TensorOp, AppendOp>(op)) {
      Fact fact = checked(infer(&op), op.getResult(0), &op);
      facts[op.getResult(0)] = std::move(fact);
    } else if (auto bind = dyn_cast<BindOp>(op)) {
      visit(bind);
    } else if (auto branch = dyn_cast<IfOp>(op)) {
      visit(branch);
    } else if (auto loop = dyn_cast<WhileOp>(op)) {
      visit(loop);
    } else if (!isa<CheckOp>(op)) {
      giveUp(&op, mixed(&op, "is not known to keep samples apart").reason);
    }
  }
}

bool Analysis::hasFixedAttributes(Operation *op) const {
  auto isFixed = [&](const Dim &dim) { return known.isFixed(known.canonical(dim)); };
  return llvm::all_of(op->getAttrs(), [&](NamedAttribute attribute) {
    auto dims = dyn_cast<DimsAttr>(attribute.getValue());
    return !dims || llvm::all_of(dims.getValue(), isFixed);
  });
}

void Analysis::noteCompanions(Operation *op) {
  auto index = dyn_cast<IndexOp>(op);
  auto gather = dyn_cast<GatherOp>(op);
  if (!index && !gather)
    return;
  const Numbers &indices = of(op->getOperands().back()).numbers;
  Dim extent =
      known.canonical(index ? index.getExtent()[0] : shapeOf(gather.getInput())[gather.getAxis()]);
  extent.forEachSymbol([&](StringRef name) {
    Dim symbol = Dim::symbol(name);
    if (known.isOfInput(name) && known.isFixed(extent) &&
        indices.staysWithin(extent.substitute(symbol, known.batch())))
      indexedByBatch.push_back(symbol);
  });
}

Fact Analysis::infer(Operation *op) {
  noteCompanions(op);
  if (auto slice = dyn_cast<SliceOp>(op))
    if (std::optional<Fact> places = ofPlacesOfTrue(slice))
      return *places;
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return &of(x); });
  std::optional<Numbers> numbers = inferNumbers(
      op, llvm::map_to_vector(operands, [](const Fact *fact) { return &fact->numbers; }), known);
  auto find = [&](auto predicate) {
    const auto *found = llvm::find_if(operands, predicate);
    return found == operands.end() ? nullptr : *found;
  };
  auto having = [&](Relation relation) {
    return find([&](const Fact *fact) { return fact->is(relation); });
  };

  // Coordinates are remainders by a shape that holds the batch's size. Their rule has seen to that.
  bool isCoordinates =
      isa<RemOp>(op) && numbers && operands[0]->is(Relation::Split) &&
      isa_and_nonnull<ExtentsOp>(op->getOperand(1).getDefiningOp()) &&
      llvm::all_of(numbers->entries, [](const Entry &entry) { return entry.most.has_value(); });
  // A shape holds the batch's size, but a part of it may not.
  std::optional<Shape> values =
      numbers && having(Relation::Mixed) ? numbers->exact() : std::nullopt;
  Fact fact;
  if (values) {
    fact = ofExtents(op, *values);
  } else if (isCoordinates) {
    fact = *operands[0];
    fact.axis += rankOf(op->getResult(0)) - rankOf(op->getOperand(0));
  } else if (const Fact *inherited = having(Relation::Mixed)) {
    return mixedBy(inherited->reason);
  } else if (const Fact *reduced = find(std::mem_fn(&Fact::isReduced))) {
    std::optional<Fact> result;
    if (!having(Relation::Split) && hasFixedAttributes(op))
      result = inferReduced(op, operands);
    if (!result)
      return mixed(op, reduced->isSize
                           ? "uses the size of the batch as a number"
                           : "uses what " + describe(reduced->origin) + " takes over the batch");
    fact = *result;
  } else {
    fact = inferLayout(op);
  }

  if (!numbers && !fact.is(Relation::Mixed))
    return mixed(op, isa<IndexOp>(op) ? "picks samples from anywhere in the batch"
                                      : "uses a sample's position in the batch as a number");
  fact.numbers = numbers.value_or(Numbers());
  return fact;
}

//===----------------------------------------------------------------------===//
// Ops that bind symbols
//===----------------------------------------------------------------------===//

void Analysis::giveUp(Operation *op, StringRef reason) {
  for (const Dim &symbol : getBoundSymbols(op))
    known.setUnknown(symbol, reason);
  for (Value result : op->getResults())
    facts[result] = mixedBy(reason);
}

StringRef Analysis::whyNotSame(Value value, Operation *op, StringRef role) {
  const Fact &fact = of(value);
  if (fact.is(Relation::Same) || fact.is(Relation::Mixed))
    return fact.reason;
  return mixed(op, "has " + role + " that depends on the whole batch").reason;
}

/// A count of selected elements is split, as the batch is.
void Analysis::visit(BindOp op) {
  Value count = op.getValues();
  if (!of(count).is(Relation::Sum) || op.getSymbols().size() != 1) {
    if (StringRef reason = whyNotSame(count, op, "a size"); !reason.empty())
      giveUp(op, reason);
    return;
  }
  while (auto reshape = count.getDefiningOp<ReshapeOp>())
    count = reshape.getInput();
  const Dim &symbol = op.getSymbols().front();
  if (auto [first, isNew] = symbolOfCount.try_emplace(count, symbol); !isNew)
    return known.setEqual(symbol, first->second);
  known.setSplit(symbol);
  countOfSymbol[*symbol.asSymbol()] = count;
}

/// What holds of a value on the other side of a region's edge, where its numbers and any weight
/// of its own have no meaning.
Fact Analysis::crossing(Value value, Operation *op) {
  Fact fact = of(value);
  if (fact.is(Relation::Mixed))
    return mixedBy(fact.reason);
  if (fact.numbers.isShifted())
    return mixed(op, "carries positions in the batch");
  if (fact.is(Relation::Mean) && fact.symbol != known.batch())
    return mixed(op, "carries a weighted mean over the batch");
  fact.numbers = {};
  if (fact.is(Relation::Sum))
    fact.symbol = 0;
  return fact;
}

/// The symbols of `op` in the shape of `bound` stay fixed only where `given` has a fixed extent.
/// Gives whether any has ceased to be.
bool Analysis::bindExtents(Operation *op, Value bound, Value given, StringRef reason) {
  bool hasChanged = false;
  for (auto [symbol, extent] : llvm::zip_equal(shapeOf(bound), known.shapeOf(given)))
    if (!known.isFixed(extent) && known.isFixed(symbol) &&
        llvm::is_contained(getBoundSymbols(op), symbol)) {
      known.setUnknown(symbol, reason);
      hasChanged = true;
    }
  return hasChanged;
}

void Analysis::visit(IfOp op) {
  if (StringRef reason = whyNotSame(op.getCondition(), op, "a condition"); !reason.empty())
    return giveUp(op, reason);
  Fact differing = mixed(op, "has branches that treat the batch differently");
  for (Region &region : op->getRegions()) {
    visit(region.front());
    for (auto [result, given] :
         llvm::zip_equal(op.getResults(), region.front().back().getOperands()))
      bindExtents(op, result, given, differing.reason);
  }
  for (OpResult result : op.getResults()) {
    auto from = [&](Region &region) {
      return crossing(region.front().back().getOperand(result.getResultNumber()), op);
    };
    Fact first = from(op.getThenRegion()), second = from(op.getElseRegion());
    Fact fact = first.is(Relation::Mixed) || first.isLike(second) ? first
                : second.is(Relation::Mixed)                      ? second
                                                                  : differing;
    facts[result] = checked(std::move(fact), result, op);
  }
}

/// Assumes that each carried value keeps the fact of its first, and gives up on all of them if a
/// round breaks that. Looking for a weaker assumption would visit nested loops many times.
void Analysis::visit(WhileOp op) {
  if (StringRef reason = whyNotSame(op.getCondition(), op, "a condition"); !reason.empty())
    return giveUp(op, reason);
  Block &body = op.getBodyRegion().front();
  StringRef changing = mixed(op, "changes how a carried value relates to the batch").reason;
  for (auto [carried, first] : llvm::zip_equal(body.getArguments(), op.getInitial()))
    bindExtents(op, carried, first, changing);
  for (auto [carried, first] : llvm::zip_equal(body.getArguments(), op.getInitial())) {
    Fact fact = checked(crossing(first, op), carried, op);
    facts[carried] = std::move(fact);
  }

  visit(body);
  OperandRange yielded = body.back().getOperands();
  if (StringRef reason = whyNotSame(yielded.front(), op, "a condition"); !reason.empty())
    return giveUp(op, reason);
  for (auto [carried, next] : llvm::zip_equal(body.getArguments(), yielded.drop_front())) {
    Fact after = crossing(next, op);
    if (bindExtents(op, carried, next, changing) ||
        !(of(carried).is(Relation::Mixed) || after.isLike(of(carried))))
      return giveUp(op, after.is(Relation::Mixed) ? after.reason : changing);
  }
  for (auto [result, carried] : llvm::zip_equal(op.getResults(), body.getArguments())) {
    Fact fact = checked(of(carried), result, op);
    facts[result] = std::move(fact);
  }
}

} // namespace ingot::batch
