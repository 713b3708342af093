// QuantizeLinear and DequantizeLinear. The graph's parameters broadcast in any way, while ONNX's
// serve a tensor, one axis, or blocks along one.

#include "lib/exporters/onnx/Rules.h"
#include "passes/Rewriting.h"

namespace ingot::exporters::onnx {
using namespace ingot::graph;

/// The one that brought blocks, and integers of 4 and of 16 bits.
constexpr int64_t kBlockedOpset = 21;

namespace {
/// How a conversion is put to ONNX.
struct Layout {
  /// Of the tensor, which has the elements of the op's result.
  Shape shape;
  /// What the parameters are broadcast to, and the shape that they are then given.
  Shape spread, parameters;
  Attributes attributes;
  bool isBlocked = false;
};
} // namespace

/// Whether the scale or the zero point of `op` has more than one value along `axis` of its result.
static bool varies(Operation *op, int64_t axis) {
  return llvm::any_of(op->getOperands().drop_front(), [&](Value parameter) {
    return extentAlong(parameter, axis, rankOf(op->getResult(0))) != 1;
  });
}

/// Joins the axes along which the parameters vary into one.
static Layout alongOneAxis(Operation *op) {
  ArrayRef<Dim> shape = shapeOf(op->getResult(0));
  auto axes = llvm::filter_to_vector(llvm::seq<int64_t>(shape.size()),
                                     [&](int64_t axis) { return varies(op, axis); });
  Layout layout{.shape = Shape(shape)};
  if (axes.empty())
    return layout;
  int64_t first = axes.front(), count = axes.back() + 1 - first;
  layout.spread.assign(shape.slice(first, count));
  layout.parameters = {product(layout.spread)};
  layout.spread.resize(shape.size() - first, 1);
  layout.spread.insert(layout.spread.begin(), first, 1);
  layout.shape.erase(layout.shape.begin() + first + 1, layout.shape.begin() + first + count);
  layout.shape[first] = layout.parameters.front();
  layout.attributes = {{"axis", first}};
  return layout;
}

/// For an op whose result is `[..., blocks, block, ...]`, and is then reshaped to `joined`.
static std::optional<Layout> inBlocks(Operation *op, ArrayRef<Dim> joined) {
  ArrayRef<Dim> shape = shapeOf(op->getResult(0));
  for (int64_t axis = 0; axis + 1 < std::ssize(shape); ++axis) {
    const Dim &block = shape[axis + 1];
    Layout layout{.shape = Shape(shape), .spread = Shape(shape), .isBlocked = true};
    layout.shape.erase(layout.shape.begin() + axis + 1);
    layout.parameters = layout.shape;
    layout.shape[axis] = shape[axis] * block;
    if (ArrayRef(layout.shape) != joined || !block.isConstant() || block.constant() < 2 ||
        !varies(op, axis) || varies(op, axis + 1))
      continue;
    layout.spread[axis + 1] = 1;
    layout.attributes = {{"axis", axis}, {"block_size", block.constant()}};
    return layout;
  }
  return std::nullopt;
}

static Wire convert(Emitter &e, StringRef type, Operation *op, const Layout &layout, Wire x,
                    Wire zero = {}) {
  Value scale = op->getOperand(1), given = op->getOperand(2);
  zero = zero ? zero : e.expanded(given, layout.spread, layout.parameters);
  // Blocks have many zero points, and without any the type tells that they are 0.
  if (layout.isBlocked && isa<DequantizeOp>(op) && getUniformValue(given) == 0.0)
    zero = {};
  Wire result = e.node(type, {x, e.expanded(scale, layout.spread, layout.parameters), zero},
                       layout.attributes, elementOf(op->getResult(0)));
  return e.since(layout.isBlocked || byteWidth(elementOf(given)) == 2 ? kBlockedOpset : 0, result);
}

static Wire inputOf(Emitter &e, Operation *op, const Layout &layout) {
  return e.expanded(op->getOperand(0), shapeOf(op->getResult(0)), layout.shape);
}

/// Whether `value` comes from a ReLU or the like, through ops that keep its sign.
static bool isNonNegative(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    bool hasBound = isa<MaxOp, MinOp>(op) && getUniformValue(op->getOperand(1)) >= 0.0;
    if (isa<SigmoidOp, SoftmaxOp>(op) || (isa<MaxOp>(op) && hasBound))
      return true;
    if (!hasBound && !op->hasTrait<View>() && !isa<MaxPoolOp, AvgPoolOp, ReduceMeanOp>(op))
      return false;
    value = op->getOperand(0);
  }
  return false;
}

/// ONNX saturates only to a whole type. Tools look for a QuantizeLinear right before a
/// DequantizeLinear, so a narrower range is clamped in floats where it can be.
static Wire quantize(Emitter &e, QuantizeOp op, const Layout &layout) {
  Wire x = inputOf(e, op, layout);
  IntegerRange range = op.getRange();
  if (range == IntegerRange::of(elementOf(op)))
    return convert(e, "QuantizeLinear", op, layout, x);
  std::optional<double> scale = getUniformValue(op.getScale()),
                        zero = getUniformValue(op.getZero());
  if (scale > 0.0 && zero) {
    auto real = [&](int64_t integer) { return e.like(x, (double(integer) - *zero) * *scale); };
    if (range.most != IntegerRange::of(elementOf(op)).most || double(range.least) > *zero ||
        !isNonNegative(op.getInput()))
      x = e.node("Clip", {x, real(range.least), real(range.most)});
    return convert(e, "QuantizeLinear", op, layout, x);
  }
  Wire wide = e.cast(convert(e, "QuantizeLinear", op, layout, x), workingType(elementOf(op)));
  return e.node("Clip",
                {wide, e.like(wide, double(range.least)), e.like(wide, double(range.most))});
}

static bool fitsNibbles(Value value) {
  ElementsAttr elements = constantOf(value);
  if (!elements || byteWidth(elementOf(value)) != 1)
    return false;
  SmallVector<char> storage;
  int bias = elementOf(value).isSignedInteger() ? 8 : 0;
  return llvm::all_of(getBytes(elements, storage), [&](char c) { return uint8_t(c + bias) < 16; });
}

/// The zero points as a constant in the layout's shape, if they are one.
static ElementsAttr storedZeros(Value zero, const Layout &layout) {
  auto dense = dyn_cast_or_null<DenseElementsAttr>(constantOf(zero));
  if (!dense || !dense.isSplat())
    return product(shapeOf(zero)) == product(layout.parameters) ? constantOf(zero) : nullptr;
  return dense.resizeSplat(
      RankedTensorType::get(product(layout.parameters).constant(), elementOf(zero)));
}

static Wire dequantize(Emitter &e, DequantizeOp op, const Layout &layout) {
  // Fewer weights than this may fit 4 bits by chance, and that would raise the opset for nothing.
  constexpr int64_t kLeastPacked = 32;
  Value x = op.getInput();
  bool packs = shapeOf(x) == shapeOf(op) && fitsNibbles(x) && fitsNibbles(op.getZero()) &&
               product(shapeOf(x)).constant() >= kLeastPacked;
  SmallVector<char> storage;
  packs = packs && !llvm::all_equal(getBytes(constantOf(x), storage));
  ElementsAttr zeros = packs ? storedZeros(op.getZero(), layout) : nullptr;
  if (!zeros)
    return convert(e, "DequantizeLinear", op, layout, inputOf(e, op, layout));
  Wire weights = e.constant(constantOf(x), layout.shape, /*asNibbles=*/true);
  Wire zero = e.constant(zeros, layout.parameters, /*asNibbles=*/true);
  return e.since(kBlockedOpset, convert(e, "DequantizeLinear", op, layout, weights, zero));
}

static Wire writeQuantize(Emitter &e, QuantizeOp op) {
  Layout layout = alongOneAxis(op);
  return e.reshape(quantize(e, op, layout), layout.shape, shapeOf(op));
}

static Wire writeDequantize(Emitter &e, DequantizeOp op) {
  if (byteWidth(elementOf(op.getInput())) == 4) {
    // DequantizeLinear has no zero point for these.
    Type word = signedType(op.getContext(), 32);
    Wire steps = e.node("Sub", {e.cast(e[op.getInput()], word), e.cast(e[op.getZero()], word)});
    return e.node("Mul", {e.cast(steps, e.floatType()), e[op.getScale()]});
  }
  Layout layout = alongOneAxis(op);
  return e.reshape(dequantize(e, op, layout), layout.shape, shapeOf(op));
}

static Wire writeBlocks(Emitter &e, ReshapeOp op) {
  auto source = op.getInput().getDefiningOp<DequantizeOp>();
  if (!source || byteWidth(elementOf(source.getInput())) == 4)
    return {};
  std::optional<Layout> layout = inBlocks(source, shapeOf(op));
  return layout ? dequantize(e, source, *layout) : Wire();
}

static constexpr Rule kRules[] = {rule<writeQuantize>, rule<writeDequantize>, rule<writeBlocks>};

ArrayRef<Rule> quantizationRules() { return kRules; }

} // namespace ingot::exporters::onnx
