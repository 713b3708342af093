// Products, pools, norms and attention, with the biases and gains that ONNX's operators hold.

#include "lib/exporters/onnx/Rules.h"
#include "passes/Rewriting.h"

namespace ingot::exporters::onnx {
using namespace ingot::graph;

/// Whether `value` broadcasts to `whole` with its elements on exactly the axes [first, last).
static bool liesAlong(Value value, Value whole, int64_t first, int64_t last) {
  return rankOf(value) <= rankOf(whole) &&
         llvm::all_of(llvm::seq(rankOf(whole)), [&](int64_t axis) {
           return extentAlong(value, axis, rankOf(whole)) ==
                  (axis >= first && axis < last ? shapeOf(whole)[axis] : 1);
         });
}

/// A value that only `Op` reads, and what it combines that with, if `fits` likes the two.
template <typename Op>
static std::pair<Value, Value> matchStep(Value value, function_ref<bool(Value, Value)> fits) {
  Value other;
  Value base = matchEitherOrder<Op>(value, [&](Value a, Value b) {
    other = b;
    bool isOwn = a.hasOneUse() && a.getType() == value.getType() && isFloat(elementOf(a));
    return isOwn && fits(a, b) ? a : Value();
  });
  return {base, base ? other : Value()};
}

//===----------------------------------------------------------------------===//
// Convolutions and pools
//===----------------------------------------------------------------------===//

static Attributes attributesOf(const Window &window) {
  Attributes attributes{{"strides", window.strides.vec()}, {"pads", window.pads.vec()}};
  if (llvm::all_of(window.extents, std::mem_fn(&Dim::isConstant))) {
    auto sizes = llvm::map_range(window.extents, std::mem_fn(&Dim::constant));
    attributes.push_back({"kernel_shape", std::vector<int64_t>(sizes.begin(), sizes.end())});
  }
  return attributes;
}

static Attributes attributesOf(ConvOp op) {
  Attributes attributes = attributesOf(Window(op));
  attributes.push_back({"dilations", op.getDilations().vec()});
  attributes.push_back({"group", int64_t(op.getGroups())});
  return attributes;
}

static Wire convolve(Emitter &e, ConvOp op, Value bias) {
  Wire x = e.widened(op.getInput()), filter = e.widened(op.getFilter());
  Wire vector = bias ? e.cast(e.reshaped(bias, shapeOf(op)[1]), x.element) : Wire();
  return e.node("Conv", {x, filter, vector}, attributesOf(op));
}

static Wire writeBiasedConv(Emitter &e, AddOp op) {
  auto [sums, bias] = matchStep<AddOp>(op, [](Value a, Value b) {
    auto conv = a.getDefiningOp<ConvOp>();
    return conv && !conv.getChannelsLast() && constantOf(b) && liesAlong(b, a, 1, 2);
  });
  return sums ? convolve(e, sums.getDefiningOp<ConvOp>(), bias) : Wire();
}

static Wire paddedInput(Emitter &e, ConvOp op, Wire x) {
  if (!Window(op).isPadded())
    return x;
  Shape amounts(2 * rankOf(op), 0);
  int64_t count = rankOf(op) - 2;
  llvm::copy(op.getPads().take_front(count), amounts.begin() + 2);
  llvm::copy(op.getPads().take_back(count), amounts.end() - count);
  return e.node("Pad", {x, e.extents(amounts), e.like(x, double(int64_t(op.getFill())))});
}

/// ONNX convolves no integers of more than 8 bits, so this sums a matrix product for each tap.
static Wire convolveByTaps(Emitter &e, ConvOp op) {
  constexpr int64_t kMaxTaps = 1024;
  Window window(op);
  Dim taps = product(window.extents), groups = int64_t(op.getGroups());
  if (!taps.isConstant() || taps.constant() > kMaxTaps)
    return {};
  ArrayRef<Dim> filterShape = shapeOf(op.getFilter()), space = window.space(shapeOf(op));
  Dim batch = shapeOf(op)[0], depth = filterShape[1];
  Dim filters = floorDiv(filterShape[0], groups);
  Wire x = paddedInput(e, op, e.widened(op.getInput())), sums;
  Wire filter = e.cast(e.reshaped(op.getFilter(), {groups, filters, depth, taps}), x.element);
  auto range = llvm::seq<int64_t>(2, rankOf(op));
  Wire axes = e.extents(Shape(range.begin(), range.end()));
  Wire steps = e.extents(Shape(window.strides));
  for (int64_t tap : llvm::seq(taps.constant())) {
    Shape starts = delinearize(tap, window.extents), ends;
    for (auto [start, dilation, stride, count] :
         llvm::zip_equal(starts, window.dilations, window.strides, space)) {
      start = start * dilation;
      ends.push_back(start + count * stride);
    }
    Wire cells = e.node("Slice", {x, e.extents(starts), e.extents(ends), axes, steps});
    cells = e.reshape(cells, window.assemble(batch, depth * groups, space),
                      {batch, groups, depth, product(space)});
    Wire weights =
        e.node("Gather", {filter, e.filled(double(tap), e.indexType())}, {{"axis", int64_t(3)}});
    Wire part = e.node("MatMul", {weights, cells});
    sums = sums ? e.node("Add", {sums, part}) : part;
  }
  return e.reshape(sums, {batch, groups, filters, product(space)}, shapeOf(op));
}

static Wire writeConv(Emitter &e, ConvOp op) {
  if (op.getChannelsLast())
    return {};
  if (isFloat(elementOf(op)))
    return convolve(e, op, nullptr);
  if (!isByteProduct(op))
    return convolveByTaps(e, op);
  Wire x = e[op.getInput()];
  Attributes attributes = attributesOf(op);
  if (op.getFill() != 0) {
    x = paddedInput(e, op, x);
    std::erase_if(attributes, [](const Attribute &each) { return each.name == "pads"; });
  }
  return e.node("ConvInteger", {x, e[op.getFilter()]}, attributes, elementOf(op));
}

/// `dilatedSince` is the opset that gave the operator its dilations.
static Wire pool(Emitter &e, Operation *op, StringRef type, Wire x, int64_t dilatedSince,
                 Attributes attributes) {
  Window window(op);
  if (window.channelsLast)
    return {};
  llvm::append_range(attributes, attributesOf(window));
  int64_t opset = 0;
  if (llvm::any_of(window.dilations, [](int64_t step) { return step != 1; })) {
    attributes.push_back({"dilations", window.dilations.vec()});
    opset = dilatedSince;
  }
  if (window.ceilMode) {
    attributes.push_back({"ceil_mode", int64_t(1)});
    // Earlier opsets count a last window that starts beyond the input.
    for (auto [axis, extent, count] : llvm::enumerate(window.space(shapeOf(op->getOperand(0))),
                                                      window.space(shapeOf(op->getResult(0))))) {
      Dim padded = extent + window.pads[axis] + window.pads[axis + window.spatialRank()];
      Dim span = (window.extents[axis] - 1) * window.dilations[axis] + 1;
      if (ceilDiv(padded - span, window.strides[axis]) + 1 != count)
        opset = 22;
    }
  }
  return e.since(opset, e.node(type, x, attributes));
}

static Wire writeMaxPool(Emitter &e, MaxPoolOp op) {
  Type element = elementOf(op);
  if (isInteger(element) && byteWidth(element) == 8)
    return {};
  if (isInteger(element) && byteWidth(element) > 1)
    element = byteWidth(element) == 2 ? e.floatType() : Float64Type::get(op.getContext());
  Wire x = e.cast(e[op.getInput()], element.isBF16() ? e.floatType() : element);
  return pool(e, op, "MaxPool", x, 10, {});
}

static Wire writeAvgPool(Emitter &e, AvgPoolOp op) {
  return pool(e, op, "AveragePool", e.widened(op.getInput()), 19,
              {{"count_include_pad", int64_t(op.getCountPadding())}});
}

//===----------------------------------------------------------------------===//
// Matrix products
//===----------------------------------------------------------------------===//

static Wire multiplyAndAdd(Emitter &e, MatMulOp op, Value addend) {
  Value transposed = matchInputOf<TransposeOp>(op.getRhs());
  Wire lhs = e.widened(op.getLhs()), rhs = e.widened(transposed ? transposed : op.getRhs());
  Attributes attributes;
  if (transposed)
    attributes.push_back({"transB", int64_t(1)});
  return e.node("Gemm", {lhs, rhs, addend ? e.widened(addend) : Wire()}, attributes);
}

static Wire writeGemm(Emitter &e, AddOp op) {
  auto [sums, bias] = matchStep<AddOp>(op, [](Value a, Value b) {
    return a.getDefiningOp<MatMulOp>() && rankOf(a) == 2 && constantOf(b);
  });
  return sums ? multiplyAndAdd(e, sums.getDefiningOp<MatMulOp>(), bias) : Wire();
}

static Wire writeMatMul(Emitter &e, MatMulOp op) {
  if (isByteProduct(op))
    return e.node("MatMulInteger", {e[op.getLhs()], e[op.getRhs()]}, {}, elementOf(op));
  if (rankOf(op) == 2 && isFloat(elementOf(op)) && matchInputOf<TransposeOp>(op.getRhs()))
    return multiplyAndAdd(e, op, nullptr);
  return e.node("MatMul", {e.widened(op.getLhs()), e.widened(op.getRhs())});
}

/// The operator Attention needs opset 23, which few tools read.
static Wire writeAttention(Emitter &e, AttentionOp op) {
  Value key = op.getKey();
  auto order = llvm::to_vector(llvm::seq(rankOf(key)));
  if (auto heads = key.getDefiningOp<TransposeOp>()) {
    key = heads.getInput();
    order.assign(heads.getOrder());
  }
  std::swap(order.end()[-1], order.end()[-2]);
  Wire scores = e.node("MatMul", {e.widened(op.getQuery()), e.transpose(e.widened(key), order)});
  if (double scale = op.getScale().convertToDouble(); scale != 1)
    scores = e.node("Mul", {scores, e.like(scores, scale)});
  if (op.getMask())
    scores = e.node("Add", {scores, e.widened(op.getMask())});
  Wire weights = e.node("Softmax", scores, {{"axis", int64_t(-1)}});
  if (op.getZeroNans())
    weights = e.where(e.test("IsNaN", weights), e.like(weights, 0), weights);
  return e.node("MatMul", {weights, e.widened(op.getValue())});
}

//===----------------------------------------------------------------------===//
// Norms
//===----------------------------------------------------------------------===//

static Wire normalize(Emitter &e, LayerNormOp op, Value gain, Value bias) {
  constexpr int64_t kMaxStoredOnes = 1 << 14;
  ArrayRef<Dim> row = shapeOf(op).drop_front(op.getAxis());
  Wire x = e.widened(op.getInput());
  auto asRow = [&](Value value) {
    return value ? e.cast(e.reshaped(value, row), x.element) : Wire();
  };
  Wire scale = asRow(gain);
  if (!scale)
    scale = provablyAtMost(product(row), kMaxStoredOnes)
                ? e.filled(1, x.element, row)
                : e.node("Expand", {e.like(x, 1), e.extents(row)});
  Attributes attributes{{"axis", int64_t(op.getAxis()) - rankOf(op)},
                        {"epsilon", float(op.getEpsilon().convertToDouble())}};
  return e.since(17, e.node("LayerNormalization", {x, scale, asRow(bias)}, attributes));
}

static Wire writeLayerNorm(Emitter &e, LayerNormOp op) {
  return normalize(e, op, nullptr, nullptr);
}

/// Whether `parameter` has a value for each place of a row of `normal`, which is a norm.
static bool fitsNorm(Value normal, Value parameter) {
  auto norm = normal.getDefiningOp<LayerNormOp>();
  return norm && liesAlong(parameter, normal, norm.getAxis(), rankOf(normal));
}

static Wire writeScaledNorm(Emitter &e, MulOp op) {
  auto [normal, gain] = matchStep<MulOp>(op, fitsNorm);
  return normal ? normalize(e, normal.getDefiningOp<LayerNormOp>(), gain, nullptr) : Wire();
}

static Wire writeAffineNorm(Emitter &e, AddOp op) {
  std::pair<Value, Value> scaled;
  auto [base, bias] = matchStep<AddOp>(op, [&](Value a, Value b) {
    scaled = matchStep<MulOp>(a, fitsNorm);
    return scaled.first && fitsNorm(scaled.first, b);
  });
  return base ? normalize(e, scaled.first.getDefiningOp<LayerNormOp>(), scaled.second, bias)
              : Wire();
}

static constexpr Rule kRules[] = {
    rule<writeBiasedConv>, rule<writeConv>,      rule<writeMaxPool>,   rule<writeAvgPool>,
    rule<writeGemm>,       rule<writeMatMul>,    rule<writeAttention>, rule<writeAffineNorm>,
    rule<writeScaledNorm>, rule<writeLayerNorm>,
};

ArrayRef<Rule> layerRules() { return kRules; }

} // namespace ingot::exporters::onnx
