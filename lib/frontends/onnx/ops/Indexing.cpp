// Operators that pick parts of tensors, or put them together.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Slices.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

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
  return sliceAlong(node, b, x, *axes, starts, ends, strides, BeforeAxis::FirstElement);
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
  Shape sizes = readSplitSizes(node, shapeOf(x)[*axis]);
  SmallVector<Value> parts = splitInto(node, b, x, *axis, sizes, node.outputCount());
  for (auto [index, part] : llvm::enumerate(parts))
    node.setOutput(index, part);
  return parts.empty() ? nullptr : parts.front();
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
  int64_t batchRank = node.opset() >= 12 ? node.integer("batch_dims", 0) : 0;
  return gatherTuples(node, b, node.input(0), node.input(1), batchRank);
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
