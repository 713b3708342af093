// Fourier transforms, windows and mel filters, all computed in f64.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/onnx/Operators.h"

#include <numbers>

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// A scalar input that is a length of at least `least`. Nothing if it is absent, or after an error.
static std::optional<Dim> readLength(Node &node, size_t index, StringRef role, int64_t least) {
  if (!node.single(node.input(index), role))
    return std::nullopt;
  std::optional<Shape> values = node.symbolicInput(index, role, Sign::NonNegative);
  if (!values)
    return std::nullopt;
  const Dim &length = values->front();
  if (fitsExtent(length) &&
      node.checks().atMost(least, length, "'" + role + "' must be at least " + Twine(least)))
    return length;
  node.fail("'{0}' is {1}, but must be from {2} to 2^48", role, length, least);
  return std::nullopt;
}

/// cos(2 pi * quarters / (4 * period)) for integers in [0, 4 * period). The angle is reduced in
/// integers, so the result is symmetric, and exact at the multiples of a right angle.
static Formula cosine(Formula quarters, const Dim &period) {
  Formula belowRightAngle = -quarters.min(-quarters + period * 4) + period;
  return (belowRightAngle.toF64() / period * (std::numbers::pi / 2)).apply<SinOp>();
}

//===----------------------------------------------------------------------===//
// Fourier transforms. A signal is [rows, samples, parts], with one part if it is real, else two.
//===----------------------------------------------------------------------===//

/// A transform is a product with a matrix, which grows with the square of its length. So a longer
/// one than this is split where its length has factors.
constexpr int64_t kLongestUnsplit = 128;
/// Beyond this, one that cannot be split becomes a convolution of a length that can.
constexpr int64_t kLongestMatrix = 1024;

namespace {
struct Transform {
  Dim period;
  bool isInverse;
  /// What the result has of the frequencies and of the parts.
  Dim count;
  int64_t parts = 2;
};
} // namespace

// Samples beyond the period are dropped, and missing ones are zeros. Nothing is normalised.
static Formula transform(Node &node, Formula x, const Transform &t);

/// What part `from` of a number adds to each part, along the last axis, when it is turned by
/// `steps` of the period.
static Formula rotation(Formula steps, Formula from, const Transform &t) {
  Builder &b = steps.builder();
  Dim turn = maxOf(t.period, 1) * 4;
  Formula angle = steps % maxOf(t.period, 1) * (t.isInverse ? 4 : -4);
  Formula quarters = (angle + (from - Formula::count(b, t.parts) + 8) * t.period) % turn;
  return cosine(Formula::count(b, turn), t.period).gather(quarters, 0);
}

/// Turns the complex numbers of the last axis, which is `axis`.
static Formula rotate(Formula x, int64_t axis, Formula steps, const Transform &t) {
  return x.slice(axis, 0, 1) * rotation(steps, steps.like(0), t) +
         x.slice(axis, 1, 1) * rotation(steps, steps.like(1), t);
}

static Formula transformByMatrix(Node &node, Formula x, const Transform &t) {
  if (!x)
    return x;
  Builder &b = x.builder();
  Dim rows = shapeOf(x)[0], samples = minOf(shapeOf(x)[1], t.period), parts = shapeOf(x)[2];
  if (!node.requireTractable({samples, parts, t.count, t.parts}, elementOf(x)))
    return {b, nullptr};
  Formula steps = Formula::count(b, samples, 3) * Formula::count(b, t.count, 1);
  Formula matrix = rotation(steps, Formula::count(b, parts, 2), t);
  return x.fit(1, samples)
      .reshape({rows, samples * parts})
      .apply<MatMulOp>(matrix.reshape({samples * parts, t.count * t.parts}))
      .reshape({rows, t.count, t.parts});
}

/// Cooley and Tukey's step, for a period of `outer * inner`. Sample i*inner + j goes to frequency
/// k + outer*l through a transform from i to k, a turn by j*k, and a transform from j to l.
static Formula transformInTwo(Node &node, Formula x, const Transform &t, const Dim &outer,
                              const Dim &inner) {
  if (!x)
    return x;
  Builder &b = x.builder();
  auto part = inner.isConstant() ? transform : transformByMatrix;
  Dim rows = shapeOf(x)[0], parts = shapeOf(x)[2];
  Dim needed = t.count == t.period ? inner : ceilDiv(t.count, outer);
  x = x.fit(1, t.period).reshape({rows, outer, inner, parts}).transpose({0, 2, 1, 3});
  x = part(node, x.reshape({rows * inner, outer, parts}), {outer, t.isInverse, outer});
  Formula steps = Formula::count(b, inner, 2) * Formula::count(b, outer, 1);
  x = rotate(x.reshape({rows, inner, outer, 2}), 3, steps, {t.period, t.isInverse, outer});
  x = x.transpose({0, 2, 1, 3}).reshape({rows * outer, inner, 2});
  return part(node, x, {inner, t.isInverse, needed, t.parts})
      .reshape({rows, outer, needed, t.parts})
      .transpose({0, 2, 1, 3})
      .reshape({rows, needed * outer, t.parts})
      .fit(1, t.count);
}

/// Bluestein's way, for any period. As 2nk is n^2 + k^2 - (k - n)^2, the transform is a convolution
/// between two turns, and that may be made cyclic at a length of `side * side`.
static Formula transformByChirp(Node &node, Formula x, const Transform &t, const Dim &side) {
  Builder &b = x.builder();
  Dim length = side * side;
  auto cyclic = [&](Formula signal, bool isInverse) {
    return transformInTwo(node, signal, {length, isInverse, length}, side, side);
  };
  auto chirp = [&](Formula signal, Formula n, bool isInverse, int64_t parts) {
    return rotate(signal, 2, n * n, {t.period * 2, isInverse, length, parts});
  };
  Formula n = Formula::count(b, length, 1), part = Formula::count(b, 2).toF64();
  Formula one = (-part + 1).reshape({1, 1, 2});
  Formula filter = cyclic(chirp(one, n.min(-n + length), !t.isInverse, 2), false);
  Formula signal =
      chirp(x.fit(1, t.period).fit(2, 2), Formula::count(b, t.period, 1), t.isInverse, 2);
  signal = cyclic(signal, false);
  Formula turnedFilter = filter.slice(2, 1, 2, -1) * (part * 2 - 1);
  signal = signal.slice(2, 0, 1) * filter + signal.slice(2, 1, 1) * turnedFilter;
  signal = cyclic(signal, true).fit(1, t.count) / length;
  return chirp(signal, Formula::count(b, t.count, 1), t.isInverse, t.parts);
}

static Formula transformOfDynamicPeriod(Node &node, Formula x, const Transform &t) {
  Builder &b = x.builder();
  Formula period = Formula::of(b, t.period);
  auto ifShort = [&](ValueRange) { return SmallVector<Value>{transformByMatrix(node, x, t)}; };
  auto ifLong = [&](ValueRange) -> SmallVector<Value> {
    FailureOr<Shape> side =
        b.bind((period * 2).toF64().sqrt().ceil().toSi64(), "side", "the length of a transform");
    return {failed(side) ? Value() : transformByChirp(node, x, t, side->front())};
  };
  FailureOr<SmallVector<Value>> results = b.branch(period <= kLongestMatrix, ifShort, ifLong);
  return {b, failed(results) ? nullptr : results->front()};
}

static Formula transform(Node &node, Formula x, const Transform &t) {
  if (!x || !node.requireTractable({shapeOf(x)[0], t.period, 16}, elementOf(x)))
    return {x.builder(), nullptr};
  if (!t.period.isConstant())
    return transformOfDynamicPeriod(node, x, t);
  int64_t period = t.period.constant();
  for (auto factor = int64_t(std::sqrt(period)); period > kLongestUnsplit && factor > 1; --factor)
    if (period % factor == 0)
      return transformInTwo(node, x, t, period / factor, factor);
  if (period <= kLongestMatrix)
    return transformByMatrix(node, x, t);
  // A multiple of 16 can be split in its turn.
  return transformByChirp(node, x, t, roundUp(int64_t(std::sqrt(2 * period)) + 1, 16));
}

static bool requireParts(Node &node, Value x) {
  const Dim &parts = shapeOf(x).back();
  StringRef need = "the last axis must hold a real or a complex number";
  if (node.checks().atMost(1, parts, need) && node.checks().atMost(parts, 2, need))
    return true;
  node.fail("{0}, but the input is {1}", need, typeOf(x).str());
  return false;
}

static std::optional<int64_t> readSignalAxis(Node &node, int64_t rank) {
  int64_t stated = node.opset() < 20 ? node.integer("axis", 1) : -2;
  if (node.opset() >= 20 && node.input(2)) {
    std::optional<Integers> given =
        node.single(node.input(2), "axis") ? node.constantInput(2, "axis") : std::nullopt;
    if (!given)
      return std::nullopt;
    stated = given->front();
  }
  std::optional<int64_t> axis = node.axis(stated, rank);
  if (axis != rank - 1)
    return axis;
  node.fail("the last axis holds the parts of a number, and cannot be transformed");
  return std::nullopt;
}

static Value importDFT(Node &node, Builder &b) {
  Formula x(b, node.input(0));
  if (!node.requireRank(x, 2) || !requireParts(node, x))
    return {};
  std::optional<int64_t> axis = readSignalAxis(node, rankOf(x));
  if (!axis)
    return {};
  bool isInverse = node.flag("inverse"), isOneSided = node.flag("onesided");
  bool givesReals = isInverse && isOneSided;
  Dim samples = shapeOf(x)[*axis];
  Dim period =
      readLength(node, 1, "dft_length", 1).value_or(givesReals ? (samples - 1) * 2 : samples);
  if (!node.checks().atMost(1, period, "a transform cannot be empty"))
    return node.fail("the length of the transform is {0}, but must be at least 1", period);
  Dim half = floorDiv(period, 2) + 1;
  Transform t{period, isInverse, isOneSided && !isInverse ? half : period, givesReals ? 1 : 2};

  Shape rows(shapeOf(x).drop_back());
  rows.erase(rows.begin() + *axis);
  int64_t last = rankOf(x) - 2;
  Formula signal =
      x.moveAxis(*axis, last).reshape({product(rows), samples, shapeOf(x).back()}).toF64();
  if (givesReals) {
    // Each frequency also stands for its mirror image, unless it is that itself.
    Formula k = Formula::count(b, half, 1);
    signal = signal.fit(1, half) * signal.like(1).where(k.equals(0) | (k * 2).equals(period), 2);
  }
  Formula result = transform(node, signal, t);
  return (isInverse ? result / period : result)
      .to(elementOf(x))
      .reshape(joinShapes({rows, {t.count, t.parts}}))
      .moveAxis(last, *axis);
}

static Value importSTFT(Node &node, Builder &b) {
  // PyTorch's exporter leaves out the last axis of a real signal.
  Formula x = Formula(b, node.input(0)).trail(rankOf(node.input(0)) == 2);
  if (rankOf(x) != 3)
    return node.fail("the signal must have a rank of 3, but is {0}", typeOf(x).str());
  Value window = node.input(2);
  std::optional<Dim> step = readLength(node, 1, "frame_step", 1);
  if (!step || !requireParts(node, x))
    return {};
  Dim batch = shapeOf(x)[0], samples = shapeOf(x)[1];
  Dim length =
      readLength(node, 3, "frame_length", 1).value_or(window ? product(shapeOf(window)) : samples);
  StringRef need = "a frame cannot be empty, or longer than the signal";
  if (!node.checks().atMost(1, length, need) || !node.checks().atMost(length, samples, need))
    return node.fail("{0}, but they have {1} and {2} samples", need, length, samples);
  Dim count = floorDiv(samples - length, *step) + 1;
  if (!node.requireTractable({batch, count, length, 2}, elementOf(x)))
    return {};

  Formula frames =
      x.gather(Formula::count(b, count, 1) * *step + Formula::count(b, length), 1).toF64();
  if (window)
    frames = frames *
             x.like(node.vector(window, length, "window", "samples in a frame")).toF64().trail(1);
  Transform t{length, /*isInverse=*/false,
              node.flag("onesided", true) ? floorDiv(length, 2) + 1 : length};
  return transform(node, frames.reshape({batch * count, length, shapeOf(x)[2]}), t)
      .to(elementOf(x))
      .reshape({batch, count, t.count, 2});
}

//===----------------------------------------------------------------------===//
// Windows and filters
//===----------------------------------------------------------------------===//

static Value toOutputType(Node &node, Formula x) {
  int64_t code = node.integer("output_datatype", 1);
  Type element = convertDataType(x.builder().getContext(), code);
  if (!element || isBool(element))
    return node.fail("the output_datatype {0} is not supported", dataTypeName(code));
  return x.to(element);
}

/// The sum over k of weights[k] * cos(2 pi k n / period).
static Value cosineWindow(Node &node, Builder &b, ArrayRef<double> weights) {
  std::optional<Dim> size = readLength(node, 0, "size", 0);
  if (!size)
    return {};
  Dim period = maxOf(*size - !node.flag("periodic", true), 1);
  Formula n = Formula::count(b, *size), window = n.toF64().like(weights.front());
  for (auto [k, weight] : llvm::drop_begin(llvm::enumerate(weights)))
    window = window + cosine(n * double(k) % period * 4, period) * weight;
  return toOutputType(node, window);
}

static Value importHannWindow(Node &node, Builder &b) { return cosineWindow(node, b, {0.5, -0.5}); }

static Value importHammingWindow(Node &node, Builder &b) {
  return cosineWindow(node, b, {25.0 / 46, -21.0 / 46});
}

static Value importBlackmanWindow(Node &node, Builder &b) {
  return cosineWindow(node, b, {0.42, -0.5, 0.08});
}

/// Triangles between bins that are evenly spaced in log(1 + hertz / 700).
static Value importMelWeightMatrix(Node &node, Builder &b) {
  std::optional<Dim> bands = readLength(node, 0, "num_mel_bins", 0);
  std::optional<Dim> length = readLength(node, 1, "dft_length", 0);
  if (!bands || !length)
    return {};
  auto scalar = [&](size_t index, StringRef role) {
    return Formula(b, node.single(node.input(index), role)).toF64();
  };
  Formula rate = scalar(2, "sample_rate");
  Formula low = scalar(3, "lower_edge_hertz"), high = scalar(4, "upper_edge_hertz");
  Formula share = Formula::count(b, *bands + 2).toF64() / (*bands + 2);
  // In this form the first edge is exact, so it cannot fall into the bin below.
  Formula hertz = low + (low + 700) * (((high + 700) / (low + 700)).pow(share) - 1);
  Formula edges = (hertz * (*length + 1) / rate).floor();

  Formula left = edges.slice(0, 0, *bands), peak = edges.slice(0, 1, *bands);
  Formula right = edges.slice(0, 2, *bands);
  Formula bin = Formula::count(b, floorDiv(*length, 2) + 1, 1).toF64();
  Formula rising = (bin - left) / (peak - left), falling = (right - bin) / (right - peak);
  return toOutputType(node, rising.where(bin < peak, falling).max(0).unless(bin.equals(peak), 1));
}

static constexpr Operator kOperators[] = {
    {"BlackmanWindow", 17, 1, Numbers, importBlackmanWindow},
    {"DFT", 17, {1, 3}, Floats, importDFT},
    {"HammingWindow", 17, 1, Numbers, importHammingWindow},
    {"HannWindow", 17, 1, Numbers, importHannWindow},
    {"MelWeightMatrix", 17, 5, Numbers, importMelWeightMatrix},
    {"STFT", 17, {2, 4}, Floats, importSTFT},
};

ArrayRef<Operator> signalOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
