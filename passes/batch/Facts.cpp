// Extents that depend on the share, and what may be done to a reduction over the batch.

#include "passes/batch/Facts.h"
#include "dialects/graph/Constants.h"

namespace ingot::batch {
using namespace graph;

std::optional<Dim> exactQuotient(const Dim &a, const Dim &b) {
  Dim quotient = floorDiv(a, b);
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

Sizes::Sizes(Block &body) {
  // A symbol that an op binds may be checked against an input's, but is not split along with it.
  for (Value input : body.getArguments())
    for (const Dim &extent : graph::shapeOf(input))
      extent.forEachSymbol([&](StringRef name) { ofInputs.insert(name); });

  for (CheckOp check : body.getOps<CheckOp>()) {
    Dim difference = resolve(check.getSides()[0] - check.getSides()[1]);
    ArrayRef<Dim::Term> terms = difference.terms();
    auto isInputSymbol = [&](const Dim::Term &term) {
      return term.atoms.size() == 1 && ofInputs.contains(term.atoms[0]->name);
    };
    if (!check.getAtMost() && difference.constant() == 0 && terms.size() == 2 &&
        llvm::all_of(terms, isInputSymbol) && Dim(terms[0].coefficient) + terms[1].coefficient == 0)
      setEqual(Dim::of(terms[1].atoms[0]), Dim::of(terms[0].atoms[0]));
  }
}

void Sizes::setEqual(const Dim &symbol, const Dim &other) {
  Dim from = resolve(symbol), to = resolve(other);
  if (from != to)
    aliases[*from.asSymbol()] = to;
}

void Sizes::setBatch(const Dim &symbol) {
  batchSymbol = resolve(symbol);
  setSplit(batchSymbol);
}

Dim Sizes::resolve(const Dim &extent) const {
  if (aliases.empty() || extent.isConstant())
    return extent;
  return extent.substitute([&](const Dim::Atom &atom) -> std::optional<Dim> {
    auto alias = aliases.find(atom.name);
    return alias == aliases.end() ? std::nullopt : std::optional(resolve(alias->second));
  });
}

Dim Sizes::canonical(const Dim &extent) const {
  Dim resolved = resolve(extent);
  auto isPlain = [](const Dim::Term &term) {
    return llvm::all_of(term.atoms, [](const Dim::AtomRef &atom) { return atom->isLeaf(); });
  };
  if (llvm::all_of(resolved.terms(), isPlain))
    return resolved;
  // A share is never empty, which settles max(batch, 1) and the like.
  return resolved.substitute(batchSymbol, batchSymbol + 1).substitute(batchSymbol, batchSymbol - 1);
}

Shape Sizes::shapeOf(Value value) const {
  return llvm::map_to_vector<4>(graph::shapeOf(value), [&](const Dim &d) { return canonical(d); });
}

bool Sizes::isFixed(const Dim &extent) const {
  bool fixed = true;
  extent.forEachSymbol([&](StringRef name) { fixed &= !varying.contains(name); });
  return fixed;
}

StringRef Sizes::whyUnknown(const Dim &extent) const {
  StringRef reason;
  extent.forEachSymbol(
      [&](StringRef name) { reason = reason.empty() ? varying.lookup(name) : reason; });
  return reason;
}

std::optional<Dim> Sizes::splitSymbolOf(const Dim &extent) const {
  std::optional<Dim> symbol;
  extent.forEachSymbol([&](StringRef name) {
    if (varying.contains(name))
      symbol = Dim::symbol(name);
  });
  if (!symbol || !whyUnknown(extent).empty())
    return std::nullopt;
  std::optional<Dim> factor = exactQuotient(extent, *symbol);
  return factor && isFixed(*factor) ? symbol : std::nullopt;
}

//===----------------------------------------------------------------------===//
// Reduced values
//===----------------------------------------------------------------------===//

bool Fact::isLike(const Fact &other) const {
  if (relation != other.relation)
    return false;
  if (is(Relation::Split))
    return axis == other.axis && symbol == other.symbol && outer == other.outer &&
           inner == other.inner;
  return !is(Relation::Mean) || (symbol == other.symbol && weight == other.weight);
}

/// A narrow integer's sum may have wrapped, which widening would show.
static bool keepsSums(CastOp cast) {
  Type from = elementOf(cast.getInput()), to = elementOf(cast);
  if (isFloat(from))
    return isFloat(to);
  return !isBool(to) &&
         (byteWidth(from) >= 4 || (isInteger(to) && byteWidth(to) <= byteWidth(from)));
}

static bool keepsOrder(CastOp cast, const Numbers &numbers) {
  Type from = elementOf(cast.getInput()), to = elementOf(cast);
  if (isBool(to))
    return from.isUnsignedInteger() ||
           llvm::all_of(numbers.entries, std::mem_fn(&Entry::isNatural));
  return isFloat(to) || isBool(from) ||
         (isInteger(from) && byteWidth(to) > byteWidth(from) &&
          (to.isSignedInteger() || from.isUnsignedInteger()));
}

/// Whether `op` of sums is the sum of `op`, and likewise for means.
static bool isLinear(Operation *op, ArrayRef<const Fact *> operands, Relation relation) {
  size_t reduced = llvm::count_if(operands, std::mem_fn(&Fact::isReduced));
  if (isa<AddOp, SubOp>(op))
    // Each replica would add its own copy of a constant to a sum.
    return reduced == 2 || relation == Relation::Mean ||
           getUniformValue(op->getOperand(operands[0]->isReduced())) == 0.0;
  if (isa<MulOp>(op))
    return reduced == 1;
  if (isa<MatMulOp>(op))
    return reduced == 1 && !isByteProduct(op);
  if (isa<DivOp>(op))
    return !operands[1]->isReduced() && isFloat(elementOf(op->getResult(0)));
  if (auto cast = dyn_cast<CastOp>(op))
    return keepsSums(cast);
  return isa<NegOp, ReduceSumOp, ReduceMeanOp>(op);
}

/// The sum of some values over the sum of others, as a masked loss is, weighs each replica by its
/// divisor.
static Fact asMean(DivOp quotient, const Fact &divisor) {
  return {.relation = Relation::Mean,
          .symbol = divisor.symbol,
          .weight = divisor.symbol == 0 ? quotient.getRhs() : Value(),
          .origin = quotient};
}

std::optional<Fact> inferReduced(Operation *op, ArrayRef<const Fact *> operands) {
  const Fact &first = **llvm::find_if(operands, std::mem_fn(&Fact::isReduced));
  auto isLikeFirst = [&](const Fact *fact) { return fact->isLike(first); };
  if (!llvm::all_of(operands, [&](const Fact *f) { return !f->isReduced() || isLikeFirst(f); }))
    return std::nullopt;
  Fact result = first;
  if (result.is(Relation::Sum) && !isa<CastOp, ReshapeOp>(op))
    result.symbol = 0;
  auto resultIf = [&](bool holds) { return holds ? std::optional(result) : std::nullopt; };

  if (op->hasTrait<View>())
    return result;
  if (isa<GatherOp>(op))
    return resultIf(!operands[1]->isReduced());
  if (isa<ConcatOp>(op))
    return resultIf(llvm::all_of(operands, isLikeFirst));

  Type element = elementOf(op->getResult(0));
  if (auto quotient = dyn_cast<DivOp>(op);
      quotient && first.is(Relation::Sum) && llvm::all_of(operands, isLikeFirst) &&
      isFloat(element) && typeOf(quotient.getRhs()).getNumElements() == 1)
    return asMean(quotient, *operands[1]);
  if (first.is(Relation::Sum) || first.is(Relation::Mean))
    return resultIf(isLinear(op, operands, first.relation));

  bool isMax = first.is(Relation::Max);
  if (isa<NotOp>(op) || (isa<NegOp>(op) && isFloat(element))) {
    result.relation = isMax ? Relation::Min : Relation::Max;
    return result;
  }
  if (auto cast = dyn_cast<CastOp>(op))
    return resultIf(keepsOrder(cast, first.numbers));
  return resultIf(isMax ? isa<MaxOp, ReduceMaxOp>(op) : isa<MinOp, ReduceMinOp>(op));
}

} // namespace ingot::batch
