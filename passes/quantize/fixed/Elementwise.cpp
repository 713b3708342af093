// Folds the layers that work element by element.
//
// Any function of one activation has only 256 arguments, so it becomes a table, as does a change
// of grid. The entries are the model's own ops over those arguments, and constant folding computes
// them.

#include "dialects/graph/Constants.h"
#include "passes/Rewriting.h"
#include "passes/quantize/fixed/Arithmetic.h"

#include "mlir/IR/IRMapping.h"

#include <cmath>

namespace ingot::fixed {
using namespace graph;
using graph::Builder;

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

namespace {
/// The ops that lead from one quantized tensor, and from single numbers, to a value.
class Function {
public:
  bool trace(Value value) {
    // Bounds the recursion.
    constexpr size_t kMaxOps = 256;
    Operation *op = value.getDefiningOp();
    if (ops.contains(op) || matchNumber(value))
      return true;
    if (!op || !op->hasTrait<Elementwise>() || mayFault(op) || ++visited > kMaxOps)
      return false;
    if (auto dequantize = dyn_cast<DequantizeOp>(op)) {
      if (!Grid::of(op) || (source && source != dequantize.getInput()))
        return false;
      source = dequantize.getInput();
    } else if (!llvm::all_of(op->getOperands(), [&](Value operand) { return trace(operand); })) {
      return false;
    }
    return ops.insert(op);
  }

  /// The value for each si8 argument, in the order of their bits.
  Value tabulate(Builder &b, Value value) const {
    auto arguments = llvm::map_to_vector(llvm::seq(256), [](int i) { return double(int8_t(i)); });
    // Bytes would stay quantized, as weights do.
    Value words = makeConstant(b, arguments, Dim(256), wordType(b));
    IRMapping entries;
    auto entriesOf = [&](Value operand) {
      Value known = entries.lookupOrNull(operand);
      return known ? known : b.constant(*matchNumber(operand), elementOf(operand));
    };
    for (Operation *op : ops)
      entries.map(op->getResult(0),
                  isa<DequantizeOp>(op)
                      ? Grid::of(op)->dequantize(b, words)
                      : b.recreate(op, llvm::map_to_vector(op->getOperands(), entriesOf)));
    return entries.lookup(value);
  }

  Value source;

private:
  llvm::SetVector<Operation *> ops;
  size_t visited = 0;
};
} // namespace

static Value foldTable(Builder &b, Value real, const Grid &grid) {
  Function function;
  if (!function.trace(real) || !function.source)
    return {};
  Value table = grid.quantize(b, function.tabulate(b, real));
  Value bits = b.cast(toSigned(b, function.source), unsignedType(b.getContext(), 8));
  return b.create<GatherOp>(table, bits, uint64_t(0));
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

namespace {
/// `number` times an f32 constant, which may be absent, and whose magnitude is at most `bound`.
struct Coefficient {
  Coefficient times(double factor) const { return {number * factor, tensor, bound}; }
  Coefficient times(Builder &b, Value factor, double most) const {
    return {number, tensor ? b.mul(tensor, factor) : factor, bound * most};
  }
  double largest() const { return std::abs(number) * bound; }

  /// As an si32 count of `unit`.
  Value inUnits(Builder &b, double unit) const {
    if (!tensor)
      return b.constant(std::nearbyint(number / unit), wordType(b));
    Value scaled = b.mul(tensor, b.constant(number / unit, elementOf(tensor)));
    return b.cast(b.create<RoundOp>(scaled), wordType(b));
  }

  double number = 1;
  Value tensor;
  double bound = 1;
};

/// A sum of constants, and of centred activations times constants.
struct Sum {
  bool collect(Builder &b, Value real, const Coefficient &factor, int depth = 0);

  SmallVector<std::pair<Activation, Coefficient>> terms;
  SmallVector<Coefficient> offsets;

private:
  bool collectGathered(Builder &b, GatherOp op, const Coefficient &factor, int depth);
};
} // namespace

/// `factor` times, or divided by, `value`, if that is a constant.
static std::optional<Coefficient> scaleBy(Builder &b, const Coefficient &factor, Value value,
                                          bool divides = false) {
  if (std::optional<double> number = matchNumber(value))
    return factor.times(divides ? 1 / *number : *number);
  std::optional<Literal> literal = Literal::of(value);
  if (!literal)
    return std::nullopt;
  auto [least, most] = literal->bounds();
  if (!divides)
    return factor.times(b, value, std::max(std::abs(least), std::abs(most)));
  if (!(least > 0))
    return std::nullopt;
  return factor.times(b, b.div(b.constant(1, elementOf(value)), value), 1 / least);
}

bool Sum::collect(Builder &b, Value real, const Coefficient &factor, int depth) {
  constexpr int kMaxDepth = 10;
  if (std::optional<Coefficient> offset = scaleBy(b, factor, real)) {
    offsets.push_back(*offset);
    return true;
  }
  if (std::optional<Activation> x = matchActivation(b, real)) {
    terms.emplace_back(*x, factor.times(x->grid.scale));
    return true;
  }
  Operation *op = real.getDefiningOp();
  if (!op || depth == kMaxDepth)
    return false;
  auto operand = [&](int side, const Coefficient &next) {
    return collect(b, op->getOperand(side), next, depth + 1);
  };
  if (isa<AddOp, SubOp>(op))
    return operand(0, factor) && operand(1, factor.times(isa<SubOp>(op) ? -1 : 1));
  if (isa<NegOp>(op))
    return operand(0, factor.times(-1));
  // A linear resize is made of these two, besides sums and products.
  if (auto gather = dyn_cast<GatherOp>(op))
    return collectGathered(b, gather, factor, depth);
  if (auto select = dyn_cast<SelectOp>(op);
      select && matchNumber(select.getIfTrue()) == 0.0 && foldsToConstant(select.getCondition()))
    return operand(
        2, factor.times(b, b.cast(b.create<NotOp>(select.getCondition()), elementOf(real)), 1));
  for (int side = 1; isa<MulOp, DivOp>(op) && side >= (isa<MulOp>(op) ? 0 : 1); --side)
    if (std::optional<Coefficient> next = scaleBy(b, factor, op->getOperand(side), isa<DivOp>(op)))
      return operand(1 - side, *next);
  return false;
}

/// Gathers each term of a sum instead, if their coefficients are the same all along the axis.
bool Sum::collectGathered(Builder &b, GatherOp op, const Coefficient &factor, int depth) {
  Sum inner;
  if (rankOf(op.getIndices()) != 1 || !foldsToConstant(op.getIndices()) ||
      !inner.collect(b, op.getInput(), {}, depth + 1) || !inner.offsets.empty())
    return false;
  for (auto [x, own] : inner.terms) {
    Value tensor = b.expandToRank(own.tensor, rankOf(op));
    if (shapeOf(x.bytes) != shapeOf(op.getInput()) ||
        (tensor && shapeOf(tensor)[op.getAxis()] != 1))
      return false;
    x.bytes = b.recreate(op, {x.bytes, op.getIndices()});
    terms.emplace_back(x, (tensor ? factor.times(b, tensor, own.bound) : factor).times(own.number));
  }
  return true;
}

/// TOSA's sum of two tensors: the one with the larger steps is shifted left, and the other is
/// rescaled to match. The second may be subtracted.
static Value foldPair(Builder &b, const Sum &sum, const Grid &grid) {
  constexpr double kHeadroom = 1 << 19;
  double first = sum.terms[0].second.number, second = sum.terms[1].second.number;
  bool isAlike = first == std::abs(second);
  double unit = isAlike ? first : std::max(first, std::abs(second)) / kHeadroom;
  auto sides = llvm::map_to_vector(sum.terms, [&](const auto &term) {
    Value steps = centre(b, term.first);
    return isAlike ? steps : rescale(b, steps, term.second.largest() / unit);
  });
  return requantize(b, second < 0 ? b.sub(sides[0], sides[1]) : b.add(sides[0], sides[1]), grid,
                    unit);
}

static Value foldSum(Builder &b, Value real, const Grid &grid) {
  Sum sum;
  if (!sum.collect(b, real, {}) || sum.terms.empty())
    return {};
  double largest = 0;
  for (const auto &[x, factor] : sum.terms)
    largest += 255 * factor.largest();
  for (const Coefficient &offset : sum.offsets)
    largest += offset.largest();
  if (!std::isnormal(largest))
    return {};
  auto isPlain = [](const auto &term) { return !term.second.tensor && term.second.number != 0; };
  if (sum.offsets.empty() && sum.terms.size() == 2 && llvm::all_of(sum.terms, isPlain) &&
      sum.terms[0].second.number > 0)
    return foldPair(b, sum, grid);

  // The smallest unit in which no partial sum can overflow. A mask of huge values leaves too few
  // bits for the rest.
  double unit = largest / 0x1p30;
  if (255 * unit * double(sum.terms.size()) > grid.scale / 8)
    return {};
  Value total;
  auto accumulate = [&](Value part) { total = total ? b.add(total, part) : part; };
  for (const auto &[x, factor] : sum.terms) {
    Value steps = centre(b, x);
    accumulate(b.mul(steps, factor.inUnits(b, unit)));
  }
  for (const Coefficient &offset : sum.offsets)
    accumulate(offset.inUnits(b, unit));
  return requantize(b, total, grid, unit);
}

//===----------------------------------------------------------------------===//
// The rest
//===----------------------------------------------------------------------===//

static Value foldMul(Builder &b, Value real, const Grid &grid) {
  auto [base, factor] = matchScaled(real);
  auto op = base.getDefiningOp<MulOp>();
  if (!op || factor <= 0)
    return {};
  std::optional<Activation> x = matchActivation(b, op.getLhs()),
                            y = matchActivation(b, op.getRhs());
  if (!x || !y)
    return {};
  Value lhs = centre(b, *x), rhs = centre(b, *y);
  return requantize(b, b.mul(lhs, rhs), grid, x->grid.scale * y->grid.scale * factor);
}

Value foldElementwise(Builder &b, Value real, const Grid &grid) {
  if (std::optional<Activation> x = matchActivation(b, real); x && x->grid.hasSteps(grid))
    return clampSteps(b, x->bytes, grid.range);
  b.setLocation(real.getLoc());
  // Single numbers have lost their shapes.
  for (auto fold : {foldTable, foldMul, foldSum})
    if (Value bytes = fold(b, real, grid))
      return b.broadcast(bytes, shapeOf(real));
  return {};
}

} // namespace ingot::fixed
