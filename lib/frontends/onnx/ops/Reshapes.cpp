// Operators that rearrange or repeat all of a tensor's elements.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// The elements of Reshape's 'shape'. Those that only a run can tell are bound after their 0 or -1
/// is resolved. One that cannot be resolved stays negative, and so fails the run.
static std::optional<Shape> readNewShape(Node &node, Builder &b, bool zeroCopies) {
  Value x = node.input(0), shape = node.input(1);
  Evaluation given = node.evaluator().evaluate(shape);
  if (!given.obstacle || given.elements.empty() || rankOf(shape) > 1 ||
      !isInteger(elementOf(shape)))
    return node.symbolicInput(1, "shape");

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
      node.symbolic(b.create<GatherOp>(shape, b.extents(places, {Dim(places.size())}), 0), "shape",
                    Sign::NonNegative);
  if (!bound)
    return std::nullopt;
  for (auto [place, extent] : llvm::zip_equal(places, *bound))
    result[place.constant()] = extent;
  return result;
}

/// Only a constant 0 or -1 has a special meaning here: a symbolic extent is taken at its value.
static Value importReshape(Node &node, Builder &b) {
  Value x = node.input(0);
  bool zeroCopies = !(node.opset() >= 14 && node.flag("allowzero"));
  std::optional<Shape> requested = readNewShape(node, b, zeroCopies);
  if (!requested)
    return {};

  Shape shape = *requested;
  Dim *inferred = nullptr;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 0 && zeroCopies) {
      if (axis >= shapeOf(x).size())
        return node.fail("the shape {0} copies axis {1}, which {2} does not have",
                         toString(*requested), axis, typeOf(x).str());
      extent = shapeOf(x)[axis];
    } else if (extent == -1 && !inferred) {
      extent = 1;
      inferred = &extent;
    } else if (extent.isConstant() && extent.constant() < 0) {
      return node.fail("the shape {0} can have only one negative extent, which must be -1",
                       toString(*requested));
    }
  }
  if (!node.requireTractable(shape, elementOf(x)))
    return {};
  if (inferred) {
    Dim count = typeOf(x).getNumElements(), others = product(shape);
    Dim rest = mod(count, others);
    if (others == 0 || (rest.isConstant() && rest != 0))
      return node.fail("no extent for the -1 in {0} fits {1}", toString(*requested),
                       typeOf(x).str());
    *inferred = floorDiv(count, others);
  }
  return b.reshape(x, shape);
}

static Value importFlatten(Node &node, Builder &b) {
  Value x = node.input(0);
  int64_t stated = node.integer("axis", 1);
  std::optional<int64_t> axis = stated == rankOf(x) ? stated : node.axis(stated, rankOf(x));
  if (!axis)
    return {};
  return b.reshape(x,
                   {product(shapeOf(x).take_front(*axis)), product(shapeOf(x).drop_front(*axis))});
}

static Value importSqueeze(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Integers> stated = node.constantList("axes", 13, 1);
  if (!stated || (stated->empty() && node.opset() < 13)) {
    if (!typeOf(x).isStatic())
      return node.fail("without 'axes', the result's rank depends on the dynamic extents of {0}; "
                       "fix them with {1}",
                       typeOf(x).str(), node.optionToFix(shapeOf(x)));
    return b.reshape(x, llvm::filter_to_vector(shapeOf(x), [](const Dim &d) { return d != 1; }));
  }
  std::optional<Integers> axes = node.axes(*stated, rankOf(x));
  if (!axes)
    return {};
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x))) {
    if (!llvm::is_contained(*axes, int64_t(axis)))
      shape.push_back(extent);
    else if (!node.checks().equal(extent, 1, "a squeezed axis must have an extent of 1"))
      return node.fail("axis {0} of {1} must have an extent of 1", axis, typeOf(x).str());
  }
  return b.reshape(x, shape);
}

static Value importUnsqueeze(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Integers> stated = node.constantList("axes", 13, 1);
  if (!stated)
    return node.fail("needs 'axes', as an {0}", node.opset() < 13 ? "attribute" : "input");
  std::optional<Integers> axes = node.axes(*stated, rankOf(x) + stated->size());
  if (!axes)
    return {};
  llvm::sort(*axes);
  Shape shape(shapeOf(x));
  for (int64_t axis : *axes)
    shape.insert(shape.begin() + axis, 1);
  return b.reshape(x, shape);
}

static Value importTranspose(Node &node, Builder &b) {
  Value x = node.input(0);
  Integers reversed = llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(rankOf(x))));
  return b.transpose(x, node.integers("perm").value_or(reversed));
}

/// Checks that an extent is 1 or `other`.
static bool isOneOr(Node &node, const Dim &extent, const Dim &other) {
  auto distance = [&](const Dim &to) { return maxOf(extent - to, to - extent); };
  return node.checks().atMost(minOf(distance(1), distance(other)), 0,
                              "an extent must be 1 or agree with 'shape'");
}

/// `wanted`, or `own` where that is 1, as one symbol.
static Dim broadcastAtRunTime(Builder &b, const Dim &own, const Dim &wanted) {
  Value extent = asTensor(b, wanted);
  extent = b.create<SelectOp>(b.create<EqOp>(extent, asTensor(b, 1)), asTensor(b, own), extent);
  FailureOr<Shape> bound = b.bind(extent, "shape", "'shape'");
  return succeeded(bound) ? bound->front() : wanted;
}

/// The input and the requested shape broadcast against each other. Two extents that both follow
/// from the inputs' shapes are taken to be equal, as in any elementwise op.
static Value importExpand(Node &node, Builder &b) {
  std::optional<Shape> shape = node.symbolicInput(1, "shape", Sign::NonNegative);
  if (!shape || !node.requireTractable(*shape, elementOf(node.input(0))))
    return {};
  Value x = b.expandToRank(node.input(0), shape->size());
  shape->insert(shape->begin(), rankOf(x) - shape->size(), 1);
  for (auto [axis, extent] : llvm::enumerate(*shape)) {
    Dim own = shapeOf(x)[axis];
    if (extent == 1 || extent == own) {
      extent = own;
    } else if (own.isConstant()) {
      if (own != 1 && !extent.isConstant() && isOneOr(node, extent, own))
        extent = own;
    } else if (extent.isConstant() || isFromData(extent)) {
      if (!extent.isConstant())
        extent = broadcastAtRunTime(b, own, extent);
      if (isOneOr(node, own, extent))
        x = b.create<GatherOp>(x, b.create<MinOp>(b.iota(extent), asTensor(b, own - 1)), axis);
      if (!x)
        return {};
    }
  }
  return node.requireTractable(*shape, elementOf(x)) ? b.broadcast(x, *shape) : nullptr;
}

static Value importTile(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Shape> repeats = node.symbolicInput(1, "repeats", Sign::NonNegative);
  if (!repeats)
    return {};
  if (repeats->size() != shapeOf(x).size())
    return node.fail("'repeats' is {0}, but the input is {1}", toString(*repeats), typeOf(x).str());
  return tile(node, b, x, *repeats);
}

static std::optional<int64_t> readBlockSize(Node &node) {
  node.require("blocksize");
  int64_t size = node.integer("blocksize", 1);
  if (rankOf(node.input(0)) != 4)
    node.fail("the input must have rank 4, but is {0}", typeOf(node.input(0)).str());
  else if (size < 1 || size > INT32_MAX)
    node.fail("'blocksize' must be positive and fit 32 bits, but is {0}", size);
  else
    return size;
  return std::nullopt;
}

static Value importDepthToSpace(Node &node, Builder &b) {
  std::optional<int64_t> block = readBlockSize(node);
  if (!block)
    return {};
  Value x = node.input(0);
  ArrayRef<Dim> in = shapeOf(x);
  if (!node.checks().equal(mod(in[1], *block * *block), 0, "the channels must fill whole blocks"))
    return node.fail("{0} channels do not fill blocks of {1} by {1}", in[1], *block);
  Dim depth = floorDiv(in[1], *block * *block);
  if (node.opset() < 11 || node.choice("mode", {"DCR", "CRD"}) == "DCR")
    x = b.transpose(b.reshape(x, {in[0], *block, *block, depth, in[2], in[3]}), {0, 3, 4, 1, 5, 2});
  else
    x = b.transpose(b.reshape(x, {in[0], depth, *block, *block, in[2], in[3]}), {0, 1, 4, 2, 5, 3});
  return b.reshape(x, {in[0], depth, in[2] * *block, in[3] * *block});
}

static Value importSpaceToDepth(Node &node, Builder &b) {
  std::optional<int64_t> block = readBlockSize(node);
  if (!block)
    return {};
  Value x = node.input(0);
  ArrayRef<Dim> in = shapeOf(x);
  for (const Dim &extent : in.drop_front(2))
    if (!node.checks().equal(mod(extent, *block), 0, "the image must divide into blocks"))
      return node.fail("{0} does not divide into blocks of {1} by {1}", typeOf(x).str(), *block);
  Dim rows = floorDiv(in[2], *block), columns = floorDiv(in[3], *block);
  x = b.transpose(b.reshape(x, {in[0], in[1], rows, *block, columns, *block}), {0, 3, 5, 1, 2, 4});
  return b.reshape(x, {in[0], in[1] * *block * *block, rows, columns});
}

static constexpr Operator kOperators[] = {
    {"DepthToSpace", 1, 1, Anything, importDepthToSpace},
    {"Expand", 8, 2, Anything, importExpand},
    {"Flatten", 1, 1, Anything, importFlatten},
    {"Reshape", 5, 2, Anything, importReshape},
    {"SpaceToDepth", 1, 1, Anything, importSpaceToDepth},
    {"Squeeze", 1, {1, 2}, Anything, importSqueeze},
    {"Tile", 6, 2, Anything, importTile},
    {"Transpose", 1, 1, Anything, importTranspose},
    {"Unsqueeze", 1, {1, 2}, Anything, importUnsqueeze},
};

ArrayRef<Operator> reshapeOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
