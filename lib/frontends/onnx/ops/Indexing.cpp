// Operators that pick parts of tensors, or put them together.

#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// Exporters write an open end of a slice as this, as INT32_MAX or as INT64_MAX.
constexpr int64_t kOpenEnd = 1'000'000'000;

/// Counts a negative `bound` from the end of `extent`, and clamps it to [least, most].
static Dim resolveBound(Checks &checks, const Dim &bound, const Dim &extent, const Dim &least,
                        const Dim &most) {
  if (bound.isConstant() && (bound.constant() >= kOpenEnd || bound.constant() <= -kOpenEnd)) {
    bool isPositive = bound.constant() > 0;
    int64_t reach = isPositive ? bound.constant() : -(bound.constant() + 1);
    if (checks.atMost(extent, reach, "an axis cannot outgrow the open end of its slice"))
      return isPositive ? most : checks.min(least, most);
  }
  Dim place = bound;
  if (isLess(bound, 0) == 1 || !checks.assumeAtMost(0, bound))
    place = bound + extent * (checks.assumeAtMost(bound, -1) ? 1 : isLess(bound, 0));
  // Nothing need be assumed of x[::-1], which starts at `most` even on an empty axis.
  return place == most ? most : checks.min(checks.max(place, least), most);
}

/// The start, the end and the step of a slice along one axis, as rank-0 si64 tensors.
using Stride = std::array<Value, 3>;

/// Slices one axis by numbers that only a run can tell. They may be as large as INT64_MAX, so they
/// are clamped before they become symbols.
static Value sliceAtRunTime(Node &node, Builder &b, Value x, int64_t axis, const Stride &stride) {
  auto [start, end, step] = stride;
  Value zero = asTensor(b, 0), extent = asTensor(b, shapeOf(x)[axis]);
  if (!requireTrue(node, b, b.create<NotOp>(b.create<EqOp>(step, zero)), "a step cannot be zero"))
    return {};
  step = clampTo(b, step, asTensor(b, -kMaxExtent), asTensor(b, kMaxExtent));
  Value goesBack = b.create<LtOp>(step, zero), least = b.create<NegOp>(asSi64(b, goesBack));
  auto resolve = [&](Value bound, Value floor) {
    Value place = b.create<SelectOp>(b.create<LtOp>(bound, zero), b.add(bound, extent), bound);
    return clampTo(b, place, floor, b.add(extent, least));
  };
  Value first = resolve(start, zero), span = b.sub(resolve(end, least), first);
  span = b.create<MaxOp>(b.create<SelectOp>(goesBack, b.create<NegOp>(span), span), zero);
  Value pace = b.create<AbsOp>(step);
  Value count = b.div(b.add(span, b.sub(pace, asTensor(b, 1))), pace);

  Value both = b.concat({asVector(b, b.create<MaxOp>(first, zero)), asVector(b, count)}, 0);
  std::optional<Shape> part = node.symbolic(both, "slice", Sign::NonNegative);
  std::optional<Shape> fixed = node.known(step);
  if (!part)
    return {};
  if (!fixed || !fixed->front().isConstant())
    return b.create<GatherOp>(x, b.add(first, b.mul(b.iota(part->back()), step)), axis);
  Shape firsts(rankOf(x), 0), counts(shapeOf(x));
  Integers steps(rankOf(x), 1);
  firsts[axis] = part->front();
  counts[axis] = part->back();
  steps[axis] = fixed->front().constant();
  return b.slice(x, firsts, counts, steps);
}

/// One of a slice's lists as an si64 vector, whether it is an attribute or an input.
static Value readSliceList(Node &node, Builder &b, StringRef name, size_t index) {
  if (node.opset() < 10) {
    std::optional<Shape> values = node.symbolicList(name, 10, index);
    return values ? b.extents(*values, {Dim(values->size())}) : nullptr;
  }
  Value list = ofIntegers(node, b, node.input(index), name);
  if (list && rankOf(list) > 1)
    return node.fail("'{0}' must be a vector, but is {1}", name, typeOf(list).str());
  return asVector(b, list);
}

static Value importSlice(Node &node, Builder &b) {
  Value x = node.input(0);
  Value starts = readSliceList(node, b, "starts", 1), ends = readSliceList(node, b, "ends", 2);
  if (!starts || !ends)
    return node.fail("needs 'starts' and 'ends', as {0}",
                     node.opset() < 10 ? "attributes" : "inputs");
  const Dim &length = shapeOf(starts)[0];
  std::optional<Integers> axes = node.constantList("axes", 10, 3);
  if (!axes && !length.isConstant())
    return node.fail("without 'axes', the length of 'starts' must be constant, but is {0}", length);
  if (!axes)
    axes = llvm::to_vector(llvm::seq(std::min(length.constant(), rankOf(x) + 1)));
  Value strides = node.opset() >= 10 ? readSliceList(node, b, "steps", 4) : nullptr;
  if (!strides)
    strides = b.broadcast(asTensor(b, 1), length);
  axes = node.axes(*axes, rankOf(x));
  if (!axes)
    return {};
  Checks &checks = node.checks();
  for (Value list : {starts, ends, strides})
    if (!checks.equal(shapeOf(list)[0], axes->size(), "a slice's lists must have one length"))
      return node.fail(
          "has {0} starts, {1} ends, {2} axes and {3} steps, but needs as many of each", length,
          shapeOf(ends)[0], axes->size(), shapeOf(strides)[0]);

  Shape firsts(rankOf(x), 0), counts(shapeOf(x));
  Integers steps(rankOf(x), 1);
  SmallVector<std::pair<int64_t, Stride>> deferred;
  auto evaluate = [&](Value list) {
    SmallVector<std::optional<Dim>> elements = node.evaluator().evaluate(list).elements;
    elements.resize(axes->size());
    return elements;
  };
  for (auto [index, axis, start, end, stride] :
       llvm::enumerate(*axes, evaluate(starts), evaluate(ends), evaluate(strides))) {
    if (!start || !end || !stride || !stride->isConstant()) {
      deferred.push_back({axis,
                          {atPlace(b, starts, 0, index), atPlace(b, ends, 0, index),
                           atPlace(b, strides, 0, index)}});
      continue;
    }
    if (*stride == 0)
      return node.fail("a step cannot be zero");
    const Dim &extent = shapeOf(x)[axis];
    int64_t step = std::clamp(stride->constant(), -kMaxExtent, kMaxExtent);
    Dim most = step > 0 ? extent : extent - 1;
    // A slice of one element is there to be broadcast, for which its extent must be the constant 1.
    bool isSingle = start->isConstant() && end->isConstant() && step == 1 &&
                    (*start == -1 ? end->constant() >= kOpenEnd : *end - *start == 1);
    Checks clamps = isSingle ? checks.assumingOfData() : checks;
    Dim first = resolveBound(clamps, *start, extent, 0, most);
    Dim stop = resolveBound(clamps, *end, extent, step > 0 ? 0 : -1, most);
    firsts[axis] = first;
    counts[axis] = ceilDiv(clamps.max(step > 0 ? stop - first : first - stop, 0), std::abs(step));
    steps[axis] = counts[axis] == 0 || counts[axis] == 1 ? 1 : step;
  }
  x = b.slice(x, firsts, counts, steps);
  for (const auto &[axis, stride] : deferred)
    x = x ? sliceAtRunTime(node, b, x, axis, stride) : x;
  return x;
}

/// The extent of each output.
static Shape readSplitSizes(Node &node, const Dim &extent) {
  int64_t parts = node.outputCount();
  if (std::optional<Shape> sizes = node.symbolicList("split", 13, 1, Sign::NonNegative)) {
    if (node.has("num_outputs"))
      node.fail("cannot have both 'split' and 'num_outputs'");
    return *sizes;
  }
  Shape sizes(parts, ceilDiv(extent, parts));
  if (node.opset() < 18)
    return sizes;
  if (node.require("num_outputs") && node.integer("num_outputs", parts) != parts)
    node.fail("'num_outputs' is {0}, but the node has {1}", node.integer("num_outputs", 0), parts);
  sizes.back() = extent - sizes.back() * (parts - 1);
  return sizes;
}

static Value importSplit(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(x));
  if (!axis)
    return {};
  const Dim &extent = shapeOf(x)[*axis];
  Shape sizes = readSplitSizes(node, extent), firsts{0};
  if (!llvm::all_of(sizes, fitsExtent))
    return node.fail("'split' is {0}, which is too large", toString(sizes));
  for (const Dim &size : sizes)
    firsts.push_back(firsts.back() + size);
  if (sizes.size() != node.outputCount() ||
      llvm::any_of(sizes, [](const Dim &size) { return isLess(size, 0) == 1; }) ||
      !node.checks().equal(firsts.back(), extent, "the parts of a split must add up to its axis"))
    return node.fail("cannot split an extent of {0} into {1} outputs of sizes {2}", extent,
                     node.outputCount(), toString(sizes));
  Value first = partOfAxis(b, x, *axis, 0, sizes[0]);
  for (size_t index = 1; index < sizes.size(); ++index)
    node.setOutput(index, partOfAxis(b, x, *axis, firsts[index], sizes[index]));
  return first;
}

static Value importConcat(Node &node, Builder &b) {
  node.require("axis");
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(node.input(0)));
  return axis ? b.concat(node.allInputs(), *axis) : nullptr;
}

static Value importGather(Node &node, Builder &b) {
  Value x = node.input(0), indices = node.input(1);
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(x));
  if (!axis)
    return {};
  // One constant index makes a view, which its readers need no copy for.
  bool isScalar = rankOf(indices) == 0 && elementOf(indices).isSignedInteger();
  std::optional<Shape> picked = isScalar ? node.known(indices) : std::nullopt;
  if (picked && picked->front().isConstant() && fitsExtent(picked->front())) {
    int64_t index = picked->front().constant();
    const Dim &extent = shapeOf(x)[*axis];
    if (node.checks().atMost(index < 0 ? -index : index + 1, extent, "an index is out of range"))
      return atPlace(b, x, *axis, index < 0 ? extent + index : index);
  }
  return b.create<GatherOp>(x, indices, *axis);
}

static Value importGatherElements(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(x));
  return axis ? take(b, asVector(b, x), elementPositions(node, b, x, node.input(1), *axis))
              : nullptr;
}

static Value importGatherND(Node &node, Builder &b) {
  Value x = node.input(0), indices = node.input(1);
  if (!node.requireRank(indices, 1, "'indices'"))
    return {};
  int64_t batchRank = node.opset() >= 12 ? node.integer("batch_dims", 0) : 0;
  int64_t depth = shapeOf(indices).back().asConstant().value_or(0);
  ArrayRef<Dim> input = shapeOf(x), tuples = shapeOf(indices).drop_back();
  auto mismatch = [&] {
    return node.fail("the indices are {0}, which does not fit the input, {1}, with {2} batch axes",
                     typeOf(indices).str(), typeOf(x).str(), batchRank);
  };
  if (batchRank < 0 || batchRank > std::ssize(tuples) || depth < 1 || batchRank + depth > rankOf(x))
    return mismatch();

  Value position;
  for (int64_t axis = 0; axis < batchRank + depth; ++axis) {
    Value index;
    if (axis >= batchRank) {
      index = b.index(atPlace(b, indices, tuples.size(), axis - batchRank), input[axis]);
    } else if (node.checks().equal(tuples[axis], input[axis], "the batch axes must be equal")) {
      index = alongAxis(b, b.iota(tuples[axis]), axis, tuples.size());
    } else {
      return mismatch();
    }
    position = axis == 0 ? index : extendPosition(b, position, index, input[axis]);
  }
  Shape rows{product(input.take_front(batchRank + depth))};
  llvm::append_range(rows, input.drop_front(batchRank + depth));
  return b.create<GatherOp>(b.reshape(x, rows), position, 0);
}

static Value importOneHot(Node &node, Builder &b) {
  Value indices = node.input(0), values = node.input(2);
  std::optional<int64_t> axis = node.axis(node.integer("axis", -1), rankOf(indices) + 1);
  std::optional<Shape> depth =
      node.symbolic(asSi64(b, node.single(node.input(1), "depth")), "depth", Sign::NonNegative);
  if (!axis || !depth)
    return {};
  if (typeOf(values).getNumElements() != 2)
    return node.fail("'values' must hold an off and an on value, but is {0}", typeOf(values).str());
  values = b.reshape(values, {2});
  Value off = atPlace(b, values, 0, 0), on = atPlace(b, values, 0, 1);
  if (isFloat(elementOf(indices)))
    indices = asSi64(b, indices);
  return b.create<OneHotOp>(indices, on, off, *axis, *depth, /*wrap_negative=*/node.opset() >= 11);
}

static Value importTrilu(Node &node, Builder &b) {
  Value x = node.input(0);
  if (!node.requireRank(x, 2))
    return {};
  Value k = node.input(1) ? node.single(node.input(1), "k") : b.weakInt(0);
  return keepTriangle(b, x, k, node.flag("upper", true));
}

static Value importReverseSequence(Node &node, Builder &b) {
  Value x = node.input(0), lengths = ofIntegers(node, b, node.input(1), "sequence_lens");
  int64_t batchAxis = node.flag("batch_axis", true), timeAxis = node.flag("time_axis");
  if (batchAxis == timeAxis)
    return node.fail("'batch_axis' and 'time_axis' cannot both be {0}", timeAxis);
  if (!node.requireRank(x, 2))
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  lengths = node.vector(lengths, shape[batchAxis], "sequence_lens", "sequences");
  Value fits = b.create<AndOp>(b.create<LeOp>(asTensor(b, 0), lengths),
                               b.create<LeOp>(lengths, asTensor(b, shape[timeAxis])));
  if (!requireTrue(node, b, fits, "each of 'sequence_lens' must fit the time axis"))
    return {};
  Value time = alongAxis(b, b.iota(shape[timeAxis]), timeAxis, 2);
  Value last = alongAxis(b, b.sub(lengths, asTensor(b, 1)), batchAxis, 2);
  Value source = b.create<SelectOp>(b.create<LeOp>(time, last), b.sub(last, time), time);
  Shape rows{shape[0] * shape[1]};
  llvm::append_range(rows, shape.drop_front(2));
  return b.create<GatherOp>(b.reshape(x, rows),
                            positionsAlong(b, shape.take_front(2), source, timeAxis), 0);
}

static constexpr Operator kOperators[] = {
    {"Concat", 1, {1, kAnyNumber}, Anything, importConcat},
    {"Gather", 1, 2, Anything, importGather},
    {"GatherElements", 11, 2, Anything, importGatherElements},
    {"GatherND", 11, 2, Anything, importGatherND},
    {"OneHot", 9, 3, Numbers, importOneHot},
    {"ReverseSequence", 10, 2, Anything, importReverseSequence},
    {"Slice", 1, {1, 5}, Anything, importSlice},
    {"Split", 1, {1, 2}, Anything, importSplit, {1, kAnyNumber}},
    {"Trilu", 14, {1, 2}, Anything, importTrilu},
};

ArrayRef<Operator> indexingOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
