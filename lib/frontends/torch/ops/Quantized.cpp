// The fake-quantize operators of quantization-aware training, and the quantized_decomposed ones of
// PT2E. They keep their scales and their ranges. What graph.quantize cannot hold, such as integers
// of 32 bits or a zero point with a fraction, is computed in floats.

#include "dialects/graph/Views.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Quantization.h"
#include "lib/frontends/torch/Number.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

//===----------------------------------------------------------------------===//
// Grids
//===----------------------------------------------------------------------===//

/// Whether graph.quantize can have `zero` as a zero point of type `element`. Integers that only a
/// run can tell are taken to fit, as torch demands.
static bool fitsType(Value zero, Type element) {
  if (!zero || !isInteger(element) || byteWidth(element) > 2)
    return false;
  ConstantOp constant = constantBehindViews(zero);
  Type stored = elementOf(zero);
  if (!constant)
    return !isFloat(stored);

  IntegerRange range = IntegerRange::of(element);
  SmallVector<char> storage;
  ArrayRef<char> bytes = getBytes(constant.getValue(), storage);
  for (; !bytes.empty(); bytes = bytes.drop_front(byteWidth(stored))) {
    APInt bits(8 * byteWidth(stored), 0);
    llvm::LoadIntFromMemory(bits, reinterpret_cast<const uint8_t *>(bytes.data()),
                            byteWidth(stored));
    auto real = dyn_cast<FloatType>(stored);
    double value = real ? APFloat(real.getFloatSemantics(), bits).convertToDouble()
                        : bits.roundToDouble(stored.isSignedInteger());
    if (value != std::trunc(value) || value < double(range.least) || value > double(range.most))
      return false;
  }
  return true;
}

static IntegerRange readRange(Node &node) {
  IntegerRange range{node.integer("quant_min"), node.integer("quant_max")};
  if (range.least > range.most)
    node.fail("'quant_min' is {0}, which is above 'quant_max', {1}", range.least, range.most);
  if (!fitsExtent(range.least) || !fitsExtent(range.most))
    node.fail("the range from {0} to {1} is too wide", range.least, range.most);
  return node.failed() ? IntegerRange() : range;
}

/// The integers as floats of type `real`. Zero points that are floats are added before rounding.
static Formula roundAndClamp(const Grid &grid, Value x, IntegerRange range, Type real) {
  return grid.apply(x, [&](Formula reals, Formula scale, Formula zero) {
    Formula wide = reals.to(real), steps = wide / scale.to(real), centre = zero.to(real);
    steps = isFloat(elementOf(zero)) ? (steps + centre).round() : steps.round() + centre;
    return steps.clamp(double(range.least), double(range.most));
  });
}

static Formula shiftAndScale(const Grid &grid, Value integers, Type real) {
  return grid.apply(integers, [&](Formula steps, Formula scale, Formula zero) {
    Formula wide = steps.to(real), centred = wide - zero.to(real);
    return centred * scale.to(real);
  });
}

static Grid withType(Grid grid, Type element) {
  grid.zero = grid.zero.to(element);
  return grid;
}

/// Reads the scale and the zero point of `x`, under either of their spellings.
using GridReader = Grid (*)(Node &, Formula x);

static Formula readScale(Node &node, Builder &b) {
  return readAs(node, b, node.has("scales") ? "scales" : "scale", Float32Type::get(b.getContext()));
}

/// Null if there is none.
static Formula readZero(Node &node, Builder &b) {
  StringRef name = node.has("zero_points") ? "zero_points" : "zero_point";
  if (node.isTensor(name) || !node.has(name))
    return {b, node.optionalTensor(name)};
  return {b, node.number(name).toTensor(b)};
}

/// `arrange` checks a parameter, which the second argument names, and makes it broadcast.
static Grid readGrid(Node &node, Builder &b, function_ref<Value(Formula, StringRef)> arrange) {
  Formula scale(b, arrange(readScale(node, b), "scale")), zero = readZero(node, b);
  return {scale, zero ? zero.like(arrange(zero, "zero_point")) : Formula::of(b, 0)};
}

static Grid perTensor(Node &node, Formula x) {
  return readGrid(node, x.builder(),
                  [&](Formula parameter, StringRef role) { return node.single(parameter, role); });
}

static Value alongChannels(Node &node, Formula parameter, Value x, StringRef axisName,
                           StringRef role) {
  std::optional<int64_t> axis = node.axis(axisName, x);
  if (!axis || !node.requireRank(x, 1))
    return {};
  return alongAxis(parameter.builder(), node.vector(parameter, shapeOf(x)[*axis], role, "channels"),
                   *axis, rankOf(x));
}

static Grid perChannel(Node &node, Formula x) {
  return readGrid(node, x.builder(), [&](Formula parameter, StringRef role) {
    return alongChannels(node, parameter, x, "axis", role);
  });
}

static Grid perToken(Node &node, Formula x) {
  return readGrid(node, x.builder(), [&](Formula parameter, StringRef role) {
    return node.broadcastable(parameter, shapeOf(x), role);
  });
}

/// The groups lie along the rows of a matrix.
static Grid perGroup(Node &node, Formula x) {
  int64_t size = node.integer("group_size", 128);
  if (node.requireRank(x, 2, 2) && (size < 1 || size > INT32_MAX))
    node.fail("'group_size' is {0}, but must be at least 1 and fit 32 bits", size);
  if (node.failed())
    return {x.like(Value()), x.like(Value())};
  Shape groups{shapeOf(x)[0], ceilDiv(shapeOf(x)[1], size)};
  Grid grid = readGrid(node, x.builder(), [&](Formula parameter, StringRef role) {
    Formula flat = parameter.like(asVector(x.builder(), parameter));
    return flat.like(node.vector(flat, product(groups), role, "groups")).reshape(groups);
  });
  grid.block = size;
  grid.axis = 1;
  return grid;
}

//===----------------------------------------------------------------------===//
// Fake quantization
//===----------------------------------------------------------------------===//

/// Result 1, where there is one, says which elements were not clamped.
static Value fakeQuantize(Node &node, Formula x, const Grid &grid) {
  MLIRContext *context = x.builder().getContext();
  IntegerRange range = readRange(node);
  Type real = widened(elementOf(x));
  if (!isFloat(real))
    return node.fail("works on floats, but its input is {0}", typeOf(x).str());
  if (node.isUsed(1)) {
    Formula steps = roundAndClamp(grid, x, {range.least - 1, range.most + 1}, real);
    node.setResult(1, (steps >= double(range.least)) & (steps <= double(range.most)));
  }
  for (unsigned bits : {8, 16})
    for (Type element : {unsignedType(context, bits), signedType(context, bits)})
      if (real.isF32() && IntegerRange::of(element).contains(range) &&
          fitsType(grid.zero, element)) {
        Grid typed = withType(grid, element);
        return typed.dequantize(typed.quantize(x, range)).to(elementOf(x));
      }
  return shiftAndScale(grid, roundAndClamp(grid, x, range, real), real).to(elementOf(x));
}

/// A tensor that switches something on or off. Nothing after an error.
static std::optional<bool> readSwitch(Node &node, StringRef name) {
  std::optional<Shape> known = node.known(node.tensor(name));
  if (known && known->size() == 1 && known->front().isConstant())
    return known->front() != 0;
  node.fail("'{0}' must be a single value that is known at compile time; make it a buffer that "
            "the model does not write to",
            name);
  return std::nullopt;
}

/// For an operator that is switched off.
static Value passThrough(Node &node, Formula x) {
  node.dismiss({"scale", "zero_point", "quant_min", "quant_max"});
  if (node.isUsed(1))
    node.setResult(1, x.like(1).to(boolType(x.builder())).broadcast(shapeOf(x)));
  return x;
}

template <GridReader read>
static Value importFakeQuantize(Node &node, Builder &b) {
  Formula x(b, node.tensor(node.has("input") ? "input" : "self"));
  if (node.has("fake_quant_enabled") && readSwitch(node, "fake_quant_enabled") != true)
    return passThrough(node, x);
  return fakeQuantize(node, x, read(node, x));
}

/// Training moves the zero points freely, and the operator brings them back to the grid.
template <GridReader read>
static Value importLearnable(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  node.dismiss({"grad_factor"});
  Grid grid = read(node, x);
  IntegerRange range = readRange(node);
  grid.zero = grid.zero.toF64().round().clamp(double(range.least), double(range.most)).toSi64();
  return fakeQuantize(node, x, grid);
}

/// The grid that torch's fused observer derives from a range, which it does anew in every call.
static Grid gridOfObserver(Formula low, Formula high, IntegerRange range, bool isSymmetric) {
  constexpr float kLeastScale = 6.1e-5F;
  auto least = double(range.least), most = double(range.most);
  low = low.toF32().min(0);
  high = high.toF32().max(0);
  Formula isCentred = (low < 0) & (high > 0);
  if (isSymmetric) {
    double above = std::floor((most - least) / 2);
    Formula step = (-low / (above + 1)).max(high / above).toF64();
    low = low.unless(isCentred, (step * -(above + 1)).toF32());
    high = high.unless(isCentred, (step * above).toF32());
  }
  Formula exact = (high.toF64() - low.toF64()) / (most - least);
  // A scale that f32 cannot invert is replaced.
  exact = exact.unless(exact <= 0x1p-128, 0.1);
  Formula zero = (-low.toF64() / exact + least).clamp(least, most);
  if (isSymmetric)
    zero = zero.unless(isCentred, (least + most) / 2);
  return {exact.toF32().max(kLeastScale), zero.round().toSi64()};
}

static Value importFusedObserver(Node &node, Builder &b) {
  Formula x(b, node.tensor()), low(b, node.tensor("running_min"));
  Formula high(b, node.tensor("running_max"));
  if (readSwitch(node, "observer_on") != false)
    return node.fail("the observer is still on, as it stays after eval(), so each call would move "
                     "the scales; call model.apply(torch.ao.quantization.disable_observer) before "
                     "the export, or give the module itself to ingot.compile");
  // The functional form gives its buffers back.
  constexpr StringLiteral kBuffers[] = {"running_min", "running_max", "scale", "zero_point"};
  for (auto [index, name] : llvm::enumerate(kBuffers))
    node.setResult(index + 2, node.tensor(name));
  node.dismiss({"averaging_const", "ch_axis"});
  bool isPerRow = node.flag("per_row_fake_quant"), isSymmetric = node.flag("symmetric_quant");
  if (readSwitch(node, "fake_quant_on") != true)
    return passThrough(node, x);
  if (typeOf(low).getNumElements() == 0 || std::isinf(getUniformValue(low).value_or(0)))
    return node.fail("the observer has seen no data; run the model on some before the export");

  auto arrange = [&](Formula bound, StringRef role) {
    return x.like(isPerRow ? alongChannels(node, bound, x, "ch_axis", role)
                           : node.single(bound, role));
  };
  low = arrange(low, "running_min");
  high = arrange(high, "running_max");
  return fakeQuantize(node, x, gridOfObserver(low, high, readRange(node), isSymmetric));
}

//===----------------------------------------------------------------------===//
// PT2E
//===----------------------------------------------------------------------===//

template <GridReader read>
static Value importQuantize(Node &node, Builder &b) {
  Formula x(b, node.tensor("input"));
  Type element = node.resultElement();
  Grid grid = read(node, x);
  IntegerRange range = readRange(node);
  if (fitsType(grid.zero, element))
    return withType(grid, element).quantize(x, range);
  return roundAndClamp(grid, x, range, Float32Type::get(b.getContext())).to(element);
}

template <GridReader read>
static Value importDequantize(Node &node, Builder &b) {
  Formula x(b, node.tensor("input"));
  node.dismiss({"quant_min", "quant_max", "out_dtype", "output_dtype"});
  Grid grid = read(node, x);
  Formula reals = fitsType(grid.zero, elementOf(x))
                      ? withType(grid, elementOf(x)).dequantize(x)
                      : shiftAndScale(grid, x, Float32Type::get(b.getContext()));
  return reals.to(node.resultElement());
}

static Value giveGrid(Node &node, Formula scale, Formula zero) {
  return node.setResults({scale.to(node.resultElement(0)).reshape(node.resultShape(0)),
                          zero.to(node.resultElement(1)).reshape(node.resultShape(1))});
}

template <bool isSymmetric>
static Value importChooseForTensor(Node &node, Builder &b) {
  Formula x = Formula(b, node.tensor("input")).toF32();
  IntegerRange range = readRange(node);
  auto least = double(range.least), most = double(range.most);
  Formula low = x.reduceAll<ReduceMinOp>().min(0), high = x.reduceAll<ReduceMaxOp>().max(0);
  Formula span = isSymmetric ? high.max(-low) * 2 : high - low;
  Formula scale = (span / (most - least)).max(node.real("eps"));
  Type element = node.element();
  Formula zero = isSymmetric ? x.like(element && element.isUnsignedInteger(8) ? 128.0 : 0.0)
                             : (-(low / scale).round() + least).clamp(least, most);
  return giveGrid(node, scale, zero);
}

template <bool isSymmetric>
static Value importChooseForTokens(Node &node, Builder &b) {
  Formula x = Formula(b, node.tensor("input")).toF32();
  if (!node.requireRank(x, 1))
    return {};
  int64_t last = rankOf(x) - 1;
  if (isSymmetric) {
    Formula scale = x.abs().reduce<ReduceMaxOp>(last).max(1e-5) / 127;
    return giveGrid(node, scale, Formula::of(b, 0).broadcast(shapeOf(scale)));
  }
  Formula low = x.reduce<ReduceMinOp>(last).min(0), high = x.reduce<ReduceMaxOp>(last).max(0);
  Formula scale = ((high - low) / 255).max(std::numeric_limits<float>::epsilon());
  low = low / scale;
  high = high / scale;
  Formula zero = (-low - 128).where((low - 128) + (high + 127) > 0, -high + 127);
  return giveGrid(node, scale, zero.clamp(-128, 127).round());
}

static Value importConvert(Node &node, Builder &b) {
  return b.cast(node.tensor("input"), node.resultElement());
}

// clang-format off
static constexpr Operator kOperators[] = {
    {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask "
     "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams", importFakeQuantize<perTensor>},
    {"fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask "
     "quantized_decomposed::fake_quant_per_channel", importFakeQuantize<perChannel>},
    {"_fake_quantize_learnable_per_tensor_affine", importLearnable<perTensor>},
    {"_fake_quantize_learnable_per_channel_affine", importLearnable<perChannel>},
    {"fused_moving_avg_obs_fake_quant _fused_moving_avg_obs_fq_helper "
     "_fused_moving_avg_obs_fq_helper_functional", importFusedObserver},
    {"quantized_decomposed::quantize_per_tensor", importQuantize<perTensor>},
    {"quantized_decomposed::quantize_per_channel", importQuantize<perChannel>},
    {"quantized_decomposed::quantize_per_token", importQuantize<perToken>},
    {"quantized_decomposed::quantize_per_channel_group", importQuantize<perGroup>},
    {"quantized_decomposed::dequantize_per_tensor", importDequantize<perTensor>},
    {"quantized_decomposed::dequantize_per_channel", importDequantize<perChannel>},
    {"quantized_decomposed::dequantize_per_token", importDequantize<perToken>},
    {"quantized_decomposed::dequantize_per_channel_group", importDequantize<perGroup>},
    {"quantized_decomposed::choose_qparams", importChooseForTensor<false>},
    {"quantized_decomposed::choose_qparams_symmetric", importChooseForTensor<true>},
    {"quantized_decomposed::choose_qparams_per_token", importChooseForTokens<true>},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric", importChooseForTokens<false>},
    {"quantized_decomposed::convert_element_type", importConvert},
};
// clang-format on

ArrayRef<Operator> quantizedOperators() { return kOperators; }

} // namespace ingot::frontends::torch
