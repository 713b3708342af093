// Building and verifying the ops that bind symbols: data-dependent sizes, control flow and state.

#include "dialects/graph/Builder.h"
#include "dialects/graph/ShapeRules.h"

#include "mlir/IR/Verifier.h"

namespace ingot::graph {

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

LogicalResult verifySymbolScopes(Block &block, llvm::StringSet<> bound) {
  for (Operation &op : block) {
    // An `if` knows its symbols only once a branch has ended.
    auto verifyRegions = [&] {
      return llvm::all_of(op.getRegions(), [&](Region &region) {
        return succeeded(verifySymbolScopes(region.front(), bound));
      });
    };
    if (isa<IfOp>(op) && !verifyRegions())
      return failure();
    for (const Dim &symbol : getBoundSymbols(&op))
      if (!symbol.asSymbol() || !bound.insert(*symbol.asSymbol()).second)
        return op.emitOpError("binds '") << symbol.str() << "', which is not a new symbol";
    std::optional<std::string> unbound;
    forEachOwnSymbol(&op, [&](StringRef name) {
      if (!bound.contains(name))
        unbound = name.str();
    });
    if (unbound)
      return op.emitOpError("uses the symbol '") << *unbound << "' before it is bound";
    if (!isa<IfOp>(op) && !verifyRegions())
      return failure();
  }
  return success();
}

static LogicalResult verifyCondition(Operation *op, Value condition) {
  TensorType type = typeOf(condition);
  if (!isBool(type.getElementType()) || type.getNumElements() != 1)
    return emitModelError(op) << "the condition must be one bool, but is " << type.str();
  return success();
}

/// Each of the op's symbols must be exactly one extent of its results, which gives it its value.
static LogicalResult verifyBinding(Operation *op) {
  for (const Dim &symbol : getBoundSymbols(op)) {
    int64_t plain = 0, all = 0;
    for (Value result : op->getResults())
      for (const Dim &extent : shapeOf(result)) {
        plain += extent == symbol;
        all += extent.dependsOn(symbol);
      }
    if (!symbol.asSymbol() || plain != 1 || all != 1)
      return op->emitOpError("needs '")
             << symbol.str() << "' to be exactly one extent of its results";
  }
  return success();
}

static LogicalResult verifyKinds(Operation *op, StringRef role, TypeRange given, TypeRange wanted) {
  if (given.size() != wanted.size())
    return emitModelError(op) << role << " " << given.size() << " values, but " << wanted.size()
                              << " are needed";
  for (auto [i, first, second] : llvm::enumerate(given, wanted)) {
    auto a = cast<TensorType>(first), b = cast<TensorType>(second);
    if (a.isWeak() || b.isWeak() || a.getElementType() != b.getElementType() ||
        a.getRank() != b.getRank())
      return emitModelError(op) << role << " " << a.str() << " for value " << i
                                << ", which needs the element type and the rank of " << b.str();
  }
  return success();
}

/// `given` must be the op's results, apart from the extents that it binds.
static LogicalResult verifyFlow(Operation *op, StringRef role, TypeRange given) {
  if (failed(verifyKinds(op, role, given, op->getResultTypes())))
    return failure();
  for (auto [type, result] : llvm::zip(given, op->getResults()))
    for (auto [from, to] : llvm::zip(cast<TensorType>(type).getShape(), shapeOf(result)))
      if (from != to && !llvm::is_contained(getBoundSymbols(op), to))
        return emitModelError(op) << role << " " << cast<TensorType>(type).str() << " for "
                                  << typeOf(result).str();
  return success();
}

static FailureOr<OperandRange> getYielded(Region &region) {
  Block &block = region.front();
  if (block.empty() || !isa<YieldOp>(block.back()))
    return region.getParentOp()->emitOpError("needs regions that end in a yield");
  return block.back().getOperands();
}

LogicalResult BindOp::verify() {
  TensorType type = typeOf(getValues());
  if (!type.getElementType().isSignedInteger(64) ||
      type.getNumElements() != Dim(getSymbols().size()))
    return emitOpError("needs one si64 value for each symbol");
  return success();
}

LogicalResult IfOp::verifyRegions() {
  for (Region &region : (*this)->getRegions()) {
    FailureOr<OperandRange> yielded = getYielded(region);
    if (failed(yielded) || failed(verifyFlow(*this, "a branch gives", yielded->getTypes())))
      return failure();
  }
  return success(succeeded(verifyCondition(*this, getCondition())) &&
                 succeeded(verifyBinding(*this)));
}

LogicalResult WhileOp::verifyRegions() {
  FailureOr<OperandRange> yielded = getYielded(getBodyRegion());
  if (failed(yielded))
    return failure();
  if (yielded->empty() || getBodyRegion().getArgumentTypes() != getResultTypes())
    return emitOpError("needs a body that takes its results' types, and yields a condition first");
  return success(succeeded(verifyCondition(*this, getCondition())) &&
                 succeeded(verifyCondition(*this, yielded->front())) &&
                 succeeded(verifyBinding(*this)) &&
                 succeeded(verifyFlow(*this, "the loop starts with", getInitial().getTypes())) &&
                 succeeded(verifyFlow(*this, "the body gives", yielded->drop_front().getTypes())));
}

LogicalResult ReadStateOp::verify() { return verifyBinding(*this); }

LogicalResult AppendOp::verify() {
  ArrayRef<Dim> base = shapeOf(getBase()), more = shapeOf(getMore());
  Shape joined(base);
  if (!base.empty() && !more.empty())
    joined[0] = base[0] + more[0];
  if (base.empty() || more.empty() || base.drop_front() != more.drop_front() ||
      elementOf(getMore()) != elementOf(getBase()) ||
      getType() != TensorType::get(joined, elementOf(getBase())))
    return emitOpError("needs the types of a concat along the first axis");
  Operation *owner = getBase().getDefiningOp();
  bool isVariable =
      owner ? isa<ReadStateOp>(owner) : isa<WhileOp>(getBase().getParentRegion()->getParentOp());
  if (!isVariable || !getBase().hasOneUse() || getBase().getParentBlock() != (*this)->getBlock())
    return emitOpError("needs a state or a carried value of its own block, with no other use");
  return success();
}

//===----------------------------------------------------------------------===//
// Builders
//===----------------------------------------------------------------------===//

Dim Builder::freshSymbol(StringRef hint) {
  int64_t number = getContext()->getLoadedDialect<GraphDialect>()->freshSymbols++;
  return Dim::symbol((hint + "#" + Twine(number)).str());
}

FailureOr<Shape> Builder::bind(Value values, StringRef hint, const Twine &what) {
  if (!values)
    return failure();
  if (!isInteger(elementOf(values)) || !typeOf(values).isStatic())
    return emitError(location) << what << " must be integers of a static shape, but is "
                               << typeOf(values).str();
  Shape symbols;
  for (int64_t i = 0; i < typeOf(values).getNumElements().constant(); ++i)
    symbols.push_back(freshSymbol(hint));
  if (!symbols.empty())
    BindOp::create(builder, location, cast(values, si64Type(getContext())), symbols, what.str());
  return symbols;
}

/// Fills an empty region. False after a reported failure.
static bool buildRegion(OpBuilder &builder, Region &region, TypeRange arguments,
                        Builder::RegionBuilder body) {
  Location location = region.getLoc();
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(&region, {}, arguments,
                                     SmallVector<Location>(arguments.size(), location));
  SmallVector<Value> yielded = body(block->getArguments());
  if (llvm::is_contained(yielded, Value()))
    return false;
  YieldOp::create(builder, location, yielded);
  return true;
}

/// Puts a fresh symbol wherever `other` differs from `types`. Gives whether there was such a place.
static bool generalize(Builder &b, SmallVectorImpl<Type> &types, TypeRange other, Shape &symbols) {
  size_t before = symbols.size();
  for (auto [type, peer] : llvm::zip_equal(types, other)) {
    Shape shape(cast<TensorType>(type).getShape());
    for (auto [extent, alternative] : llvm::zip_equal(shape, cast<TensorType>(peer).getShape()))
      if (extent != alternative && !llvm::is_contained(symbols, extent))
        extent = symbols.emplace_back(b.freshSymbol("size"));
    type = TensorType::get(shape, cast<TensorType>(type).getElementType());
  }
  return symbols.size() > before;
}

static FailureOr<SmallVector<Value>> resultsIfValid(Operation *op, bool built) {
  if (built && succeeded(verify(op, /*verifyRecursively=*/false)))
    return SmallVector<Value>(op->getResults());
  op->erase();
  return failure();
}

FailureOr<SmallVector<Value>> Builder::branch(Value condition, RegionBuilder ifTrue,
                                              RegionBuilder ifFalse) {
  if (!condition)
    return failure();
  // The results' types are known only once both regions exist, so those are built in a draft.
  Location here = location;
  auto draft = IfOp::create(builder, here, TypeRange(), condition, ArrayRef<Dim>());
  bool built = buildRegion(builder, draft.getThenRegion(), {}, ifTrue);
  built &= buildRegion(builder, draft.getElseRegion(), {}, ifFalse);
  location = here;
  if (!built)
    return resultsIfValid(draft, false);
  auto types = llvm::to_vector(getYielded(draft.getThenRegion())->getTypes());
  auto others = llvm::to_vector(getYielded(draft.getElseRegion())->getTypes());
  if (failed(verifyKinds(draft, "a branch gives", others, types)))
    return resultsIfValid(draft, false);

  Shape symbols;
  generalize(*this, types, others, symbols);
  auto op = IfOp::create(builder, here, types, condition, symbols);
  op.getThenRegion().takeBody(draft.getThenRegion());
  op.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return resultsIfValid(op, true);
}

FailureOr<SmallVector<Value>> Builder::loop(Value condition, ValueRange initial,
                                            RegionBuilder body) {
  if (!condition || llvm::is_contained(initial, Value()))
    return failure();
  Location here = location;
  auto types = llvm::to_vector(initial.getTypes());
  // Each round but the last turns an extent into a symbol, so this ends.
  for (Shape symbols;;) {
    auto op = WhileOp::create(builder, here, types, condition, initial, symbols);
    bool built = buildRegion(builder, op.getBodyRegion(), types, body);
    location = here;
    if (!built || getYielded(op.getBodyRegion())->empty())
      return resultsIfValid(op, built);
    auto next = llvm::to_vector(getYielded(op.getBodyRegion())->drop_front().getTypes());
    if (failed(verifyKinds(op, "the body gives", next, types)))
      return resultsIfValid(op, false);
    if (!generalize(*this, types, next, symbols))
      return resultsIfValid(op, true);
    op.erase();
  }
}

} // namespace ingot::graph
