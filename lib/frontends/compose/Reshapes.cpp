// Resolves requested shapes, and composes rearrangements from views.

#include "lib/frontends/compose/Reshapes.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

/// The elements of a new shape. Those that only a run can tell are bound after their 0 or -1
/// is resolved. One that cannot be resolved stays negative, and so fails the run.
static std::optional<Shape> readNewShape(Site &site, Builder &b, Value x, Value shape,
                                         bool zeroCopies) {
  Evaluation given = site.evaluator().evaluate(shape);
  if (!given.obstacle || given.elements.empty() || rankOf(shape) > 1 ||
      !isInteger(elementOf(shape)))
    return site.symbolic(shape, "shape");

  Value zero = asTensor(b, 0), one = asTensor(b, 1), minusOne = asTensor(b, -1);
  shape = asSi64(b, asVector(b, shape));
  Value isOpen = b.create<EqOp>(shape, minusOne);
  if (zeroCopies) {
    Shape copied(shapeOf(x));
    copied.resize(given.elements.size(), -1);
    shape =
        b.create<SelectOp>(b.create<EqOp>(shape, zero), b.extents(copied, shapeOf(shape)), shape);
  }
  Integers all{0};
  Value others = b.create<ReduceProdOp>(b.create<SelectOp>(isOpen, one, shape), all);
  Value isDecided =
      b.create<AndOp>(b.create<EqOp>(b.create<ReduceSumOp>(asSi64(b, isOpen), all), one),
                      b.create<LtOp>(zero, others));
  Value rest = b.div(asTensor(b, typeOf(x).getNumElements()), b.create<MaxOp>(others, one));
  shape = b.create<SelectOp>(b.create<AndOp>(isOpen, isDecided), rest, shape);

  // A constant -1 is resolved here too, because the others' product may be zero.
  Shape places, result;
  for (auto [place, extent] : llvm::enumerate(given.elements)) {
    result.push_back(extent.value_or(-1));
    if (result.back() == -1)
      places.push_back(place);
  }
  std::optional<Shape> bound =
      site.symbolic(b.create<GatherOp>(shape, b.extents(places, {Dim(places.size())}), 0), "shape",
                    Sign::NonNegative);
  if (!bound)
    return std::nullopt;
  for (auto [place, extent] : llvm::zip_equal(places, *bound))
    result[place.constant()] = extent;
  return result;
}

Value reshapeAs(Site &site, Builder &b, Value x, Value wanted, bool zeroCopies) {
  std::optional<Shape> requested =
      x && wanted ? readNewShape(site, b, x, wanted, zeroCopies) : std::nullopt;
  if (!requested)
    return {};

  Shape shape = *requested;
  Dim *inferred = nullptr;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 0 && zeroCopies) {
      if (axis >= shapeOf(x).size())
        return site.fail("the shape {0} copies axis {1}, which {2} does not have",
                         toString(*requested), axis, typeOf(x).str());
      extent = shapeOf(x)[axis];
    } else if (extent == -1 && !inferred) {
      extent = 1;
      inferred = &extent;
    } else if (extent.isConstant() && extent.constant() < 0) {
      return site.fail("the shape {0} can have only one negative extent, which must be -1",
                       toString(*requested));
    }
  }
  if (!site.requireTractable(shape, elementOf(x)))
    return {};
  if (inferred) {
    Dim count = typeOf(x).getNumElements(), others = product(shape);
    Dim rest = mod(count, others);
    if (others == 0 || (rest.isConstant() && rest != 0))
      return site.fail("no extent for the -1 in {0} fits {1}", toString(*requested),
                       typeOf(x).str());
    *inferred = floorDiv(count, others);
  }
  return b.reshape(x, shape);
}

Value squeeze(Site &site, Builder &b, Value x, ArrayRef<int64_t> stated) {
  std::optional<Integers> axes = x ? site.axes(stated, rankOf(x)) : std::nullopt;
  if (!axes)
    return {};
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x))) {
    if (!llvm::is_contained(*axes, int64_t(axis)))
      shape.push_back(extent);
    else if (!site.checks().equal(extent, 1, "a squeezed axis must have an extent of 1"))
      return site.fail("axis {0} of {1} must have an extent of 1", axis, typeOf(x).str());
  }
  return b.reshape(x, shape);
}

Value unsqueeze(Site &site, Builder &b, Value x, ArrayRef<int64_t> stated) {
  std::optional<Integers> axes = x ? site.axes(stated, rankOf(x) + stated.size()) : std::nullopt;
  if (!axes)
    return {};
  llvm::sort(*axes);
  Shape shape(shapeOf(x));
  for (int64_t axis : *axes)
    shape.insert(shape.begin() + axis, 1);
  return b.reshape(x, shape);
}

/// Checks that an extent is 1 or `other`.
static bool isOneOr(Site &site, const Dim &extent, const Dim &other) {
  auto distance = [&](const Dim &to) { return maxOf(extent - to, to - extent); };
  return site.checks().atMost(minOf(distance(1), distance(other)), 0,
                              "an extent must be 1 or agree with 'shape'");
}

/// `wanted`, or `own` where that is 1, as one symbol.
static Dim broadcastAtRunTime(Builder &b, const Dim &own, const Dim &wanted) {
  Value extent = asTensor(b, wanted);
  extent = b.create<SelectOp>(b.create<EqOp>(extent, asTensor(b, 1)), asTensor(b, own), extent);
  FailureOr<Shape> bound = b.bind(extent, "shape", "'shape'");
  return succeeded(bound) ? bound->front() : wanted;
}

Value expand(Site &site, Builder &b, Value x, Shape shape) {
  if (!x || !site.requireTractable(shape, elementOf(x)))
    return {};
  x = b.expandToRank(x, shape.size());
  shape.insert(shape.begin(), rankOf(x) - shape.size(), 1);
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    Dim own = shapeOf(x)[axis];
    if (extent == 1 || extent == own) {
      extent = own;
    } else if (own.isConstant()) {
      if (own != 1 && !extent.isConstant() && isOneOr(site, extent, own))
        extent = own;
    } else if (extent.isConstant() || isFromData(extent)) {
      if (!extent.isConstant())
        extent = broadcastAtRunTime(b, own, extent);
      if (isOneOr(site, own, extent))
        x = b.create<GatherOp>(x, b.create<MinOp>(b.iota(extent), asTensor(b, own - 1)), axis);
      if (!x)
        return {};
    }
  }
  return site.requireTractable(shape, elementOf(x)) ? b.broadcast(x, shape) : nullptr;
}

static bool requireBlocks(Site &site, Value x, int64_t block) {
  if (x && rankOf(x) != 4)
    site.fail("the input must have rank 4, but is {0}", typeOf(x).str());
  else if (block < 1 || block > INT32_MAX)
    site.fail("'blocksize' must be positive and fit 32 bits, but is {0}", block);
  else
    return bool(x);
  return false;
}

Value depthToSpace(Site &site, Builder &b, Value x, int64_t block, bool blocksFirst) {
  if (!requireBlocks(site, x, block))
    return {};
  ArrayRef<Dim> in = shapeOf(x);
  if (!site.checks().equal(mod(in[1], block * block), 0, "the channels must fill whole blocks"))
    return site.fail("{0} channels do not fill blocks of {1} by {1}", in[1], block);
  Dim depth = floorDiv(in[1], block * block);
  if (blocksFirst)
    x = b.transpose(b.reshape(x, {in[0], block, block, depth, in[2], in[3]}), {0, 3, 4, 1, 5, 2});
  else
    x = b.transpose(b.reshape(x, {in[0], depth, block, block, in[2], in[3]}), {0, 1, 4, 2, 5, 3});
  return b.reshape(x, {in[0], depth, in[2] * block, in[3] * block});
}

Value spaceToDepth(Site &site, Builder &b, Value x, int64_t block, bool blocksFirst) {
  if (!requireBlocks(site, x, block))
    return {};
  ArrayRef<Dim> in = shapeOf(x);
  for (const Dim &extent : in.drop_front(2))
    if (!site.checks().equal(mod(extent, block), 0, "the image must divide into blocks"))
      return site.fail("{0} does not divide into blocks of {1} by {1}", typeOf(x).str(), block);
  Dim rows = floorDiv(in[2], block), columns = floorDiv(in[3], block);
  x = b.reshape(x, {in[0], in[1], rows, block, columns, block});
  x = b.transpose(x, blocksFirst ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4});
  return b.reshape(x, {in[0], in[1] * block * block, rows, columns});
}

} // namespace ingot::frontends
