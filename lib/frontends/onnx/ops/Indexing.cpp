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
  return checks.min(checks.max(place, least), most);
}

static Value importSlice(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Shape> starts = node.symbolicList("starts", 10, 1);
  std::optional<Shape> ends = node.symbolicList("ends", 10, 2);
  if (!starts || !ends)
    return node.fail("needs 'starts' and 'ends', as {0}",
                     node.opset() < 10 ? "attributes" : "inputs");
  size_t count = starts->size();
  std::optional<Integers> axes = node.axes(
      node.constantList("axes", 10, 3).value_or(llvm::to_vector(llvm::seq<int64_t>(count))),
      rankOf(x));
  Integers strides(count, 1);
  if (node.opset() >= 10)
    strides = node.constantInput(4, "steps").value_or(strides);
  if (!axes)
    return {};
  if (!llvm::all_equal({count, ends->size(), axes->size(), strides.size()}))
    return node.fail("has {0} starts, {1} ends, {2} axes and {3} steps, but needs as many of each",
                     count, ends->size(), axes->size(), strides.size());

  Checks &checks = node.checks();
  Shape firsts(rankOf(x), 0), counts(shapeOf(x));
  Integers steps(rankOf(x), 1);
  for (auto [axis, start, end, stride] : llvm::zip_equal(*axes, *starts, *ends, strides)) {
    if (stride == 0)
      return node.fail("a step cannot be zero");
    const Dim &extent = shapeOf(x)[axis];
    int64_t step = std::clamp(stride, -kMaxExtent, kMaxExtent);
    Dim most = step > 0 ? extent : extent - 1;
    Dim first = resolveBound(checks, start, extent, 0, most);
    Dim stop = resolveBound(checks, end, extent, step > 0 ? 0 : -1, most);
    firsts[axis] = first;
    counts[axis] = ceilDiv(checks.max(step > 0 ? stop - first : first - stop, 0), std::abs(step));
    steps[axis] = counts[axis] == 0 || counts[axis] == 1 ? 1 : step;
  }
  return b.slice(x, firsts, counts, steps);
}

static Value sliceAxis(Builder &b, Value x, int64_t axis, const Dim &first, const Dim &count) {
  if (!x)
    return {};
  Shape firsts(rankOf(x), 0), counts(shapeOf(x));
  firsts[axis] = first;
  counts[axis] = count;
  return b.slice(x, firsts, counts, Integers(rankOf(x), 1));
}

/// The extent of each output.
static Shape readSplitSizes(Node &node, const Dim &extent) {
  int64_t parts = node.outputCount();
  if (std::optional<Shape> sizes = node.symbolicList("split", 13, 1)) {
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
  for (const Dim &size : sizes)
    firsts.push_back(firsts.back() + size);
  if (sizes.size() != node.outputCount() ||
      llvm::any_of(sizes, [](const Dim &size) { return isLess(size, 0) == 1; }) ||
      !node.checks().equal(firsts.back(), extent, "the parts of a split must add up to its axis"))
    return node.fail("cannot split an extent of {0} into {1} outputs of sizes {2}", extent,
                     node.outputCount(), toString(sizes));
  Value first = sliceAxis(b, x, *axis, 0, sizes[0]);
  for (size_t index = 1; index < sizes.size(); ++index)
    node.setOutput(index, sliceAxis(b, x, *axis, firsts[index], sizes[index]));
  return first;
}

static Value importConcat(Node &node, Builder &b) {
  node.require("axis");
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(node.input(0)));
  return axis ? b.concat(node.allInputs(), *axis) : nullptr;
}

static Value importPad(Node &node, Builder &b) {
  Value x = node.input(0);
  node.choice("mode", {"constant"});
  std::optional<Shape> pads = node.symbolicList("pads", 11, 1);
  if (!pads)
    return node.fail("needs 'pads', as an {0}", node.opset() < 11 ? "attribute" : "input");
  std::optional<Integers> axes = axesFrom(0, x);
  if (node.opset() >= 18)
    axes = node.axes(node.constantInput(3, "axes").value_or(*axes), rankOf(x));
  if (!axes)
    return {};
  if (pads->size() != 2 * axes->size())
    return node.fail("'pads' is {0}, but {1} axes need {2} values", toString(*pads), axes->size(),
                     2 * axes->size());
  if (!llvm::all_of(*pads, fitsExtent))
    return node.fail("'pads' is {0}, which is too large", toString(*pads));

  Shape before(rankOf(x), 0), after = before;
  for (auto [index, axis] : llvm::enumerate(*axes)) {
    before[axis] = (*pads)[index];
    after[axis] = (*pads)[axes->size() + index];
  }
  Value fill = node.opset() < 11 ? b.weakFloat(node.real("value", 0)) : node.input(2);
  return b.pad(x, fill ? node.single(fill, "constant_value") : b.constant(0, elementOf(x)), before,
               after);
}

static Value importGather(Node &node, Builder &b) {
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(node.input(0)));
  return axis ? b.create<GatherOp>(node.input(0), node.input(1), *axis) : nullptr;
}

/// Indices along an axis of `extent`, counted from its start. One that is out of range fails the
/// run here: once combined into a flat position, it would pick from a neighbouring row.
static Value checkedIndices(Builder &b, Value indices, const Dim &extent) {
  return b.create<GatherOp>(b.iota(extent), indices, 0);
}

/// Extends a row-major position by one more axis.
static Value appendAxis(Builder &b, Value position, Value index, const Dim &extent) {
  return b.add(b.mul(position, b.extents({extent}, {})), index);
}

static Value importGatherElements(Node &node, Builder &b) {
  Value x = node.input(0), indices = node.input(1);
  int64_t rank = rankOf(x);
  std::optional<int64_t> picked = node.axis(node.integer("axis", 0), rank);
  if (!picked)
    return {};
  auto mismatch = [&] {
    return node.fail("the indices are {0}, which does not fit the input, {1}",
                     typeOf(indices).str(), typeOf(x).str());
  };
  if (rankOf(indices) != rank)
    return mismatch();
  Value position;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Dim &extent = shapeOf(x)[axis], &count = shapeOf(indices)[axis];
    if (axis != picked && !node.checks().atMost(count, extent, "the indices must fit the input"))
      return mismatch();
    Value index = axis == picked ? checkedIndices(b, indices, extent)
                                 : alongAxis(b, b.iota(count), axis, rank);
    position = axis == 0 ? index : appendAxis(b, position, index, extent);
  }
  return b.create<GatherOp>(b.reshape(x, {typeOf(x).getNumElements()}), position, 0);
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
      Value column = sliceAxis(b, indices, tuples.size(), axis - batchRank, 1);
      index = checkedIndices(b, b.reshape(column, tuples), input[axis]);
    } else if (node.checks().equal(tuples[axis], input[axis], "the batch axes must be equal")) {
      index = alongAxis(b, b.iota(tuples[axis]), axis, tuples.size());
    } else {
      return mismatch();
    }
    position = axis == 0 ? index : appendAxis(b, position, index, input[axis]);
  }
  Shape rows{product(input.take_front(batchRank + depth))};
  llvm::append_range(rows, input.drop_front(batchRank + depth));
  return b.create<GatherOp>(b.reshape(x, rows), position, 0);
}

static Value importOneHot(Node &node, Builder &b) {
  Value indices = node.input(0), values = node.input(2);
  std::optional<int64_t> axis = node.axis(node.integer("axis", -1), rankOf(indices) + 1);
  if (!axis || !node.single(node.input(1), "depth"))
    return {};
  std::optional<Shape> depth = node.symbolicInput(1, "depth");
  if (!depth)
    return {};
  if (typeOf(values).getNumElements() != 2)
    return node.fail("'values' must hold an off and an on value, but is {0}", typeOf(values).str());
  values = b.reshape(values, {2});
  Value off = b.reshape(sliceAxis(b, values, 0, 0, 1), {});
  Value on = b.reshape(sliceAxis(b, values, 0, 1, 1), {});
  if (isFloat(elementOf(indices)))
    indices = b.cast(indices, si64Type(b.getContext()));
  return b.create<OneHotOp>(indices, on, off, *axis, *depth, /*wrap_negative=*/node.opset() >= 11);
}

static Value importTrilu(Node &node, Builder &b) {
  Value x = node.input(0);
  if (!node.requireRank(x, 2))
    return {};
  ArrayRef<Dim> matrix = shapeOf(x).take_back(2);
  Value diagonal = b.sub(b.iota(matrix[1]), alongAxis(b, b.iota(matrix[0]), 0, 2));
  Value k = node.input(1) ? node.single(node.input(1), "k") : b.weakInt(0);
  Value kept = node.flag("upper", true) ? b.create<LeOp>(k, diagonal) : b.create<LeOp>(diagonal, k);
  return b.create<SelectOp>(kept, x, b.constant(0, elementOf(x)));
}

static constexpr Operator kOperators[] = {
    {"Concat", 1, {1, kAnyNumber}, Anything, importConcat},
    {"Gather", 1, 2, Anything, importGather},
    {"GatherElements", 11, 2, Anything, importGatherElements},
    {"GatherND", 11, 2, Anything, importGatherND},
    {"OneHot", 9, 3, Numbers, importOneHot},
    {"Pad", 1, {1, 4}, Anything, importPad},
    {"Slice", 1, {1, 5}, Anything, importSlice},
    {"Split", 1, {1, 2}, Anything, importSplit, {1, kAnyNumber}},
    {"Trilu", 14, {1, 2}, Anything, importTrilu},
};

ArrayRef<Operator> indexingOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
