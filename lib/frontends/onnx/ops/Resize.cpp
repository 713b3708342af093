// Resize and Upsample, one axis after the other.
//
// Each axis has a table of the cells that every result reads, and of their weights. The tables are
// ordinary f64 arithmetic, so they fold where the sizes are constant and are computed in each run
// where they are not.

#include "dialects/graph/Constants.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Interpolation.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;

namespace {
/// The attributes. The defaults are the fixed behaviour before opset 11.
struct Method {
  StringRef mode, coordinates = "asymmetric", rounding = "ceil_if_shrinking";
  double cubicSlope = 0, extrapolation = 0;
  bool excludesOutside = false, antialias = false;

  bool crops() const { return coordinates == "tf_crop_and_resize"; }
};

/// How one axis changes.
struct Stretch {
  int64_t axis;
  Dim from, to;
  /// The scale is their quotient. They stay apart so that a position on a tie is exact.
  Formula numerator, denominator;
  /// The scale, if it is known to be a whole number, and else 0.
  int64_t factor = 0;
  /// Whether the model gave the scale, as an f32.
  bool isGiven = false;
  /// The ends of the region of interest, if the method crops.
  Value start = {}, end = {};
};

using Stretches = SmallVector<Stretch, 4>;
using KnownFloats = SmallVector<std::optional<float>>;
} // namespace

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

/// Below this, an f32 holds every quarter.
constexpr double kExactInSingle = 1 << 22;
constexpr int64_t kMaxFactor = INT32_MAX;

/// An f32 scale stands for a number such as 0.7, which it misses. Rounding its products and
/// quotients to f32 again makes 10 * 0.7 come out as 7, and not as just below it.
static Formula roundToSingle(Formula x) { return x.toF32().toF64().where(x < kExactInSingle, x); }
static double roundToSingle(double x) { return x < kExactInSingle ? float(x) : x; }

/// The elements of a short f32 vector, as far as they are constants. Exporters join the scales of
/// the batch and the channels to the others with a concat.
static KnownFloats findKnownFloats(Value vector, int depth = 0) {
  KnownFloats known(typeOf(vector).getNumElements().constant());
  Operation *op = vector.getDefiningOp();
  if (!op || known.empty() || !elementOf(vector).isF32() || depth > 4)
    return known;
  if (auto constant = dyn_cast<ConstantOp>(op)) {
    SmallVector<char> storage;
    const char *bytes = getBytes(constant.getValue(), storage).data();
    for (auto [index, element] : llvm::enumerate(known))
      std::memcpy(&element.emplace(), bytes + index * sizeof(float), sizeof(float));
  } else if (isa<ReshapeOp, ConcatOp>(op) && rankOf(vector) == 1 &&
             llvm::all_of(op->getOperands(), [](Value part) { return typeOf(part).isStatic(); })) {
    known.clear();
    for (Value part : op->getOperands())
      known.append(findKnownFloats(part, depth + 1));
  }
  return known;
}

/// floor(extent * scale), as an expression where there is one.
static std::optional<Dim> scaleExtent(Node &node, const Dim &extent, Formula scale,
                                      std::optional<float> known) {
  if (known && !(*known > 0 && *known <= float(kMaxFactor))) {
    node.fail("a scale is {0}, but must be positive and fit 32 bits", *known);
    return std::nullopt;
  }
  if (known && extent.isConstant())
    return int64_t(std::min(roundToSingle(double(extent.constant()) * *known), 0x1p62));
  for (int64_t divisor = 1; known && divisor <= 256; divisor *= 2)
    if (double times = *known * double(divisor); times == std::floor(times))
      return floorDiv(extent * int64_t(times), divisor);
  Formula size = roundToSingle(scale * extent).where((scale > 0) & (scale <= kMaxFactor), -1);
  FailureOr<Shape> bound =
      scale.builder().bind(size.toSi64(), "size", "the size that a scale gives");
  return succeeded(bound) ? std::optional(bound->front()) : std::nullopt;
}

static std::optional<Stretches> stretchByScales(Node &node, Builder &b, ArrayRef<int64_t> axes,
                                                Value scales) {
  scales = node.vector(scales, int64_t(axes.size()), "scales", "axes");
  if (scales && !elementOf(scales).isF32())
    scales = node.fail("'scales' must be f32, but is {0}", typeOf(scales).str());
  if (!scales)
    return std::nullopt;
  Stretches stretches;
  KnownFloats known = findKnownFloats(scales);
  for (auto [index, axis] : llvm::enumerate(axes)) {
    Dim from = shapeOf(node.input(0))[axis];
    Formula scale = Formula(b, scales).at(0, int64_t(index)).toF64();
    std::optional<Dim> to = scaleExtent(node, from, scale, known[index]);
    if (!to)
      return std::nullopt;
    auto factor = int64_t(known[index].value_or(0));
    bool isWhole = known[index] == float(factor);
    stretches.push_back({axis, from, isWhole ? from * factor : *to, scale, scale.like(1),
                         isWhole ? factor : 0, /*isGiven=*/true});
  }
  return stretches;
}

/// Gives every axis the least or the greatest of their scales.
static void keepAspectRatio(Stretches &stretches, bool least) {
  const Stretches wanted = stretches;
  for (Stretch &own : stretches) {
    for (const Stretch &other : wanted) {
      if (other.axis == own.axis)
        continue;
      // Rounding is monotonic, so the extreme scale also gives the extreme size.
      Dim size = floorDiv(other.to * own.from * 2 + other.from, maxOf(other.from, 1) * 2);
      own.to = least ? minOf(own.to, size) : maxOf(own.to, size);
      Formula ours = own.numerator * other.denominator, theirs = other.numerator * own.denominator;
      Formula stays = least ? ours <= theirs : theirs <= ours;
      own.numerator = own.numerator.where(stays, other.numerator);
      own.denominator = own.denominator.where(stays, other.denominator);
    }
    own.factor = 0;
  }
}

static std::optional<Stretches> stretchToSizes(Node &node, Builder &b, ArrayRef<int64_t> axes,
                                               StringRef policy) {
  if (!node.vector(node.input(3), int64_t(axes.size()), "sizes", "axes"))
    return std::nullopt;
  std::optional<Shape> sizes = node.symbolicInput(3, "sizes", Sign::NonNegative);
  if (!sizes)
    return std::nullopt;
  Stretches stretches;
  for (auto [axis, to] : llvm::zip(axes, *sizes)) {
    if (!fitsExtent(to) || !node.checks().atMost(0, to, "a size cannot be negative")) {
      node.fail("'sizes' is {0}, which is not a shape", toString(*sizes));
      return std::nullopt;
    }
    Dim from = shapeOf(node.input(0))[axis];
    int64_t guess = to == from ? 1 : to.estimate() / std::max<int64_t>(from.estimate(), 1);
    stretches.push_back({axis, from, to, Formula::of(b, to).toF64(), Formula::of(b, from).toF64(),
                         to == from * guess ? guess : 0});
  }
  if (policy != "stretch")
    keepAspectRatio(stretches, policy == "not_larger");
  return stretches;
}

static bool readRegion(Node &node, Builder &b, Stretches &stretches) {
  auto count = int64_t(stretches.size());
  Value given = node.input(1);
  Value region = given ? node.vector(given, 2 * count, "roi", "ends of axes")
                       : node.fail("tf_crop_and_resize needs the input 'roi'");
  if (!region)
    return false;
  KnownFloats known = findKnownFloats(region);
  for (auto [index, stretch] : llvm::enumerate(stretches)) {
    stretch.start = Formula(b, region).at(0, int64_t(index)).toF64();
    stretch.end = Formula(b, region).at(0, count + int64_t(index)).toF64();
    if (known[index] != 0 || known[count + index] != 1)
      stretch.factor = 0;
  }
  return true;
}

//===----------------------------------------------------------------------===//
// Resampling one axis
//===----------------------------------------------------------------------===//

/// Where each place of the result lies in the input.
static Formula sourcePositions(Builder &b, const Method &method, const Stretch &s) {
  Formula x = Formula::count(b, s.to).toF64();
  Formula isSingle = Formula::of(b, s.to) <= 1, length = s.numerator * s.from / s.denominator;
  auto unscale = [&](Formula place) {
    Formula source = place * s.denominator / s.numerator;
    return s.isGiven && method.mode == "nearest" ? roundToSingle(source) : source;
  };
  if (method.coordinates == "asymmetric")
    return unscale(x);
  if (method.coordinates == "align_corners")
    return (x * (s.from - 1) / (length - 1)).unless(isSingle, 0);
  if (method.crops()) {
    // Dividing last keeps the whole axis exact, and its last cell inside.
    Formula start(b, s.start), end(b, s.end);
    Formula offset = x * (s.from - 1) * (end - start) / (s.to - 1);
    return (start * (s.from - 1) + offset).unless(isSingle, (start + end) * 0.5 * (s.from - 1));
  }
  if (method.coordinates == "tf_half_pixel_for_nn")
    return unscale(x + 0.5).unless(s.numerator.equals(s.denominator), x);
  Formula centre = unscale(x + 0.5) - 0.5;
  if (method.coordinates == "pytorch_half_pixel")
    return centre.unless(isSingle, 0);
  if (method.coordinates == "half_pixel_symmetric")
    return centre + (length - s.to) / length * s.from * 0.5;
  return centre;
}

static Formula nearestCells(const Method &method, const Stretch &s, Formula position) {
  if (method.rounding == "round_prefer_floor")
    return (position - 0.5).ceil();
  if (method.rounding == "round_prefer_ceil")
    return (position + 0.5).floor();
  if (method.rounding == "floor")
    return position.floor();
  if (method.rounding == "ceil")
    return position.ceil();
  return position.ceil().where(s.numerator < s.denominator, position.floor());
}

/// Whether the result is each cell, `factor` times in a row.
static bool repeatsCells(const Method &method, int64_t factor) {
  if (factor == 0 || method.mode != "nearest" || method.crops())
    return factor == 1;
  bool rounds = method.rounding.starts_with("round");
  if (method.coordinates == "asymmetric" || method.coordinates == "tf_half_pixel_for_nn")
    return factor == 1 || (!rounds && method.rounding != "ceil");
  return factor == 1 || (rounds && method.coordinates != "align_corners");
}

static Mixing mixingOf(const Method &method, const Stretch &s) {
  bool isCubic = method.mode == "cubic";
  Mixing mixing{isCubic ? std::optional(method.cubicSlope) : std::nullopt, method.excludesOutside};
  if (method.antialias) {
    mixing.scale = s.numerator / s.denominator;
    // The scale is at least (to - 1/2) / from however the size was rounded.
    mixing.reach = ceilDiv(s.from * (isCubic ? 4 : 2), maxOf(s.to * 2 - 1, 1));
  }
  return mixing;
}

static Formula resizeAxis(Formula x, const Method &method, const Stretch &s) {
  if (repeatsCells(method, s.factor))
    return x.repeat(s.axis, s.factor);
  Formula position = sourcePositions(x.builder(), method, s);
  Formula result = method.mode == "nearest"
                       ? x.gather(nearestIndex(nearestCells(method, s, position), s.from), s.axis)
                       : interpolate(x, s.axis, position, mixingOf(method, s));
  if (!method.crops())
    return result;
  Formula inside = (position >= 0) & (roundToSingle(position) <= s.from - 1);
  Formula fill = position.like(method.extrapolation).to(elementOf(x));
  return result.where(inside.trail(rankOf(x) - s.axis - 1), fill);
}

static Value resize(Node &node, Builder &b, const Method &method, const Stretches &stretches) {
  Formula x(b, node.input(0));
  Type element = elementOf(x);
  bool mixes = method.mode != "nearest";
  if (mixes && isBool(element))
    return node.fail("mode '{0}' cannot mix bools", method.mode);
  if (mixes)
    x = x.to(mixingType(x));
  Shape shape(shapeOf(x));
  // The last axis is the dearest to resample, so it goes first, before the others have grown.
  for (const Stretch &stretch : llvm::reverse(stretches)) {
    shape[stretch.axis] = stretch.to;
    if (!x || !node.requireTractable(shape, element))
      return {};
    if (!node.checks().atMost(minOf(stretch.to, 1), stretch.from, "an empty axis cannot grow"))
      return node.fail("axis {0} is empty, and cannot grow to {1}", stretch.axis, stretch.to);
    x = resizeAxis(x, method, stretch);
  }
  return (mixes && !isFloat(element) ? x.round() : x).to(element);
}

//===----------------------------------------------------------------------===//
// The operators
//===----------------------------------------------------------------------===//

static Value importUpsample(Node &node, Builder &b) {
  Value scales = node.opset() >= 9 ? node.input(1) : nullptr;
  if (std::optional<ArrayRef<float>> listed =
          node.opset() < 9 ? node.reals("scales") : std::nullopt)
    scales = b.constant(DenseElementsAttr::get(
        RankedTensorType::get(int64_t(listed->size()), Float32Type::get(b.getContext())), *listed));
  if (!scales)
    return node.fail("needs 'scales'");
  Method method{.mode = node.choice("mode", {"nearest", "linear"})};
  std::optional<Stretches> stretches = stretchByScales(node, b, axesFrom(0, node.input(0)), scales);
  return stretches ? resize(node, b, method, *stretches) : nullptr;
}

static Method readMethod(Node &node) {
  SmallVector<StringRef> transformations{"half_pixel", "pytorch_half_pixel", "align_corners",
                                         "asymmetric", "tf_crop_and_resize"};
  if (node.opset() < 13)
    transformations.push_back("tf_half_pixel_for_nn");
  if (node.opset() >= 19)
    transformations.push_back("half_pixel_symmetric");
  return {
      .mode = node.choice("mode", {"nearest", "linear", "cubic"}),
      .coordinates = node.choice("coordinate_transformation_mode", transformations),
      .rounding =
          node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .cubicSlope = node.real("cubic_coeff_a", -0.75),
      .extrapolation = node.real("extrapolation_value", 0),
      .excludesOutside = node.flag("exclude_outside"),
      .antialias = node.opset() >= 18 && node.flag("antialias"),
  };
}

static Value importResize(Node &node, Builder &b) {
  if (node.opset() < 11)
    return importUpsample(node, b);
  Method method = readMethod(node);
  Value x = node.input(0);
  std::optional<Integers> axes = axesFrom(0, x);
  StringRef policy = "stretch";
  if (node.opset() >= 18) {
    axes = node.axes(node.integers("axes").value_or(*axes), rankOf(x));
    policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  }
  // Before opset 13 an input could not be omitted, so an empty one stands for none.
  auto isGiven = [&](size_t index) {
    return node.input(index) && typeOf(node.input(index)).getNumElements() != 0;
  };
  if (isGiven(2) == isGiven(3))
    return node.fail("needs exactly one of 'scales' and 'sizes'");
  if (!axes)
    return {};
  std::optional<Stretches> stretches = isGiven(2) ? stretchByScales(node, b, *axes, node.input(2))
                                                  : stretchToSizes(node, b, *axes, policy);
  // The region has no bearing on the other transformations.
  node.input(1);
  if (!stretches || (method.crops() && !readRegion(node, b, *stretches)))
    return {};
  return resize(node, b, method, *stretches);
}

static constexpr Operator kOperators[] = {
    {"Resize", 10, {1, 4}, Accepts::Anything, importResize},
    {"Upsample", 1, {1, 2}, Accepts::Anything, importUpsample},
};

ArrayRef<Operator> resizeOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
