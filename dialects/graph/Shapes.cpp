// The shape rule of each op that is neither elementwise nor a reduction.

#include "dialects/graph/Constants.h"
#include "dialects/graph/GraphOps.h"
#include "dialects/graph/ShapeRules.h"

namespace ingot::graph {

static Shape ownShape(Operation *op) { return Shape(shapeOf(op->getResult(0))); }

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

Shape ConstantOp::inferShape(ShapeRules &rules) {
  ShapedType stored = getValue().getShapedType();
  rules.require(isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(getValue()),
                "the value must be a dense or a dense_resource attribute");
  rules.require(stored.getElementType() == getType().getElementType(),
                "the value's element type differs from the result's");
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(getValue()))
    rules.require(Dim(resource.getData().size()) == getType().getByteSize(),
                  "the resource has " + Twine(resource.getData().size()) + " bytes, but " +
                      getType().str() + " needs " + getType().getByteSize().str());
  return Shape(stored.getShape());
}

Shape ScalarOp::inferShape(ShapeRules &rules) {
  rules.require(getType() == weakTypeOf(getValue()),
                "the result must be the weak type " + weakTypeOf(getValue()).str());
  return {};
}

Shape ExtentsOp::inferShape(ShapeRules &rules) {
  rules.require(getType().getElementType().isSignedInteger(64), "the result must be si64");
  rules.require(getType().getNumElements() == Dim(getValues().size()),
                "the result must have one element for each value");
  return ownShape(*this);
}

Shape IotaOp::inferShape(ShapeRules &rules) {
  if (rules.require(getType().getRank() == 1 && getType().getElementType().isSignedInteger(64),
                    "the result must be an si64 vector"))
    rules.atMost(0, getType().getShape()[0], "the length cannot be negative");
  return ownShape(*this);
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

static Shape requestedShape(Operation *op, ShapeRules &rules) {
  for (const Dim &extent : shapeOf(op->getResult(0)))
    rules.atMost(0, extent, "an extent cannot be negative");
  return ownShape(op);
}

Shape ReshapeOp::inferShape(ShapeRules &rules) {
  rules.equal(typeOf(getInput()).getNumElements(), getType().getNumElements(),
              "the element counts of the input and of " + toString(getType().getShape()));
  return requestedShape(*this, rules);
}

Shape TransposeOp::inferShape(ShapeRules &rules) {
  ArrayRef<Dim> input = shapeOf(getInput());
  auto axes = llvm::to_vector(llvm::seq<int64_t>(input.size()));
  if (!rules.require(std::ranges::is_permutation(getOrder(), axes),
                     toString(Shape(getOrder())) + " is not an order of the input's axes"))
    return {};
  return llvm::map_to_vector<4>(getOrder(), [&](int64_t axis) { return input[axis]; });
}

Shape BroadcastOp::inferShape(ShapeRules &rules) {
  rules.broadcastTo(shapeOf(getInput()), getType().getShape());
  return requestedShape(*this, rules);
}

Shape SliceOp::inferShape(ShapeRules &rules) {
  ArrayRef<Dim> input = shapeOf(getInput()), result = getType().getShape();
  if (!rules.require(
          llvm::all_equal({input.size(), result.size(), getStarts().size(), getSteps().size()}),
          "the starts, the steps and the result must have the input's rank"))
    return {};
  for (auto [extent, count, start, step] : llvm::zip(input, result, getStarts(), getSteps())) {
    if (!rules.require(step != 0, "a step cannot be zero"))
      break;
    // The factor is zero for an empty slice, which may start anywhere.
    Dim used = minOf(count, 1), last = start + (count - 1) * step;
    Dim low = step > 0 ? start : last, high = step > 0 ? last : start;
    if (!provablyAtMost(0, low))
      rules.atMost(0, used * low, "the slice must start inside the input");
    if (!provablyLess(high, extent))
      rules.atMost(used * (high + 1), extent, "the slice must end inside the input");
  }
  return requestedShape(*this, rules);
}

Shape UnpackOp::inferShape(ShapeRules &rules) {
  Shape result(shapeOf(getInput()));
  if (!rules.requireAxis(getAxis(), rankOf(getInput()) - 1) ||
      !rules.require(getType().getRank() > 0, "the result needs an axis of columns") ||
      !rules.require(result.back().asConstant() > 0, "the panel width must be a positive constant"))
    return {};
  Dim columns = getType().getShape().back();
  rules.equal(result[getAxis()], ceilDiv(columns, result.back()), "the panels held and needed");
  result.erase(result.begin() + getAxis());
  result.back() = columns;
  return result;
}

Shape ConcatOp::inferShape(ShapeRules &rules) {
  if (!rules.require(!getInputs().empty(), "there must be at least one input") ||
      !rules.requireAxis(getAxis(), rankOf(getInputs()[0])))
    return {};
  Shape result(shapeOf(getInputs()[0]));
  for (Value input : getInputs().drop_front()) {
    if (!rules.require(shapeOf(input).size() == result.size(), "the ranks must be equal"))
      return {};
    for (auto [axis, extent] : llvm::enumerate(shapeOf(input)))
      result[axis] = axis == getAxis()
                         ? result[axis] + extent
                         : rules.equal(result[axis], extent, "the sizes on axis " + Twine(axis));
  }
  return result;
}

Shape PadOp::inferShape(ShapeRules &rules) {
  Shape result(shapeOf(getInput()));
  if (!rules.requireSingleValue(getFill(), "fill") ||
      !rules.require(llvm::all_equal({result.size(), getBefore().size(), getAfter().size()}),
                     "there must be one amount before and one after each axis"))
    return {};
  for (auto [extent, before, after] : llvm::zip(result, getBefore(), getAfter())) {
    extent = before + extent + after;
    rules.atMost(0, extent, "an extent cannot be negative");
  }
  return result;
}

Shape GatherOp::inferShape(ShapeRules &rules) {
  Shape result(shapeOf(getInput()));
  if (!rules.requireAxis(getAxis(), result.size()) ||
      !rules.require(isInteger(elementOf(getIndices())), "the indices must be integers"))
    return {};
  ArrayRef<Dim> indices = shapeOf(getIndices());
  // A kernel reads slice 0 in place of a bad index, so there must be one.
  rules.atMost(minOf(product(indices), 1), result[getAxis()],
               "an empty axis has nothing to gather");
  result.insert(result.erase(result.begin() + getAxis()), indices.begin(), indices.end());
  return result;
}

Shape OneHotOp::inferShape(ShapeRules &rules) {
  Shape result(shapeOf(getIndices()));
  if (!rules.requireSingleValue(getOn(), "on") || !rules.requireSingleValue(getOff(), "off") ||
      !rules.requireAxis(getAxis(), result.size() + 1) ||
      !rules.require(isInteger(elementOf(getIndices())), "the indices must be integers") ||
      !rules.require(getDepth().size() == 1, "the depth must be one number"))
    return {};
  rules.atMost(0, getDepth()[0], "the depth cannot be negative");
  result.insert(result.begin() + getAxis(), getDepth()[0]);
  return result;
}

//===----------------------------------------------------------------------===//
// Anchors
//===----------------------------------------------------------------------===//

static Shape alongAxis(ShapeRules &rules, Value input, int64_t axis) {
  rules.requireAxis(axis, rankOf(input));
  return Shape(shapeOf(input));
}

Shape SoftmaxOp::inferShape(ShapeRules &rules) { return alongAxis(rules, getInput(), getAxis()); }
Shape LayerNormOp::inferShape(ShapeRules &rules) { return alongAxis(rules, getInput(), getAxis()); }
Shape CumulateOp::inferShape(ShapeRules &rules) { return alongAxis(rules, getInput(), getAxis()); }

Shape ArgSortOp::inferShape(ShapeRules &rules) {
  rules.require(getType().getElementType().isSignedInteger(64), "the result must be si64");
  return alongAxis(rules, getInput(), getAxis());
}

Shape ScatterOp::inferShape(ShapeRules &rules) {
  ArrayRef<Dim> input = shapeOf(getInput()), updates = shapeOf(getUpdates());
  StringRef combiners[] = {"replace", "add", "mul", "max", "min"};
  if (!rules.require(llvm::is_contained(combiners, getCombine()),
                     "'" + getCombine() + "' is not replace, add, mul, max or min") ||
      !rules.require(getCombine() == "replace" || !isBool(elementOf(getInput())),
                     "bools can only be replaced") ||
      !rules.require(isInteger(elementOf(getIndices())) && rankOf(getIndices()) == 1,
                     "the indices must be a vector of integers") ||
      !rules.require(!input.empty() && input.size() == updates.size(),
                     "the input and the updates must have one rank, of at least 1"))
    return {};
  rules.equal(shapeOf(getIndices())[0], updates[0], "the numbers of indices and of updates");
  rules.atMost(minOf(updates[0], 1), input[0], "an empty axis has nothing to update");
  for (size_t axis = 1; axis < input.size(); ++axis)
    rules.equal(input[axis], updates[axis], "the sizes on axis " + Twine(axis));
  return Shape(input);
}

static bool requireMatrices(ShapeRules &rules, ValueRange operands) {
  return rules.require(llvm::all_of(operands, [](Value v) { return rankOf(v) >= 2; }),
                       "the operands must have at least two axes");
}

Shape MatMulOp::inferShape(ShapeRules &rules) {
  if (!requireMatrices(rules, getOperands()))
    return {};
  ArrayRef<Dim> lhs = shapeOf(getLhs()), rhs = shapeOf(getRhs());
  rules.equal(lhs.back(), rhs.end()[-2], "the inner sizes");
  Shape result = rules.broadcast(lhs.drop_back(2), rhs.drop_back(2));
  result.append({lhs.end()[-2], rhs.back()});
  return result;
}

Shape AttentionOp::inferShape(ShapeRules &rules) {
  if (!requireMatrices(rules, getOperands().take_front(3)))
    return {};
  ArrayRef<Dim> query = shapeOf(getQuery()), key = shapeOf(getKey()), value = shapeOf(getValue());
  rules.equal(query.back(), key.back(), "the depths of query and key");
  Dim keys = rules.equal(key.end()[-2], value.end()[-2], "the lengths of key and value");
  Shape result = rules.broadcast(query.drop_back(2), key.drop_back(2));
  result = rules.broadcast(result, value.drop_back(2));
  result.append({query.end()[-2], keys});
  if (getMask())
    rules.broadcastTo(shapeOf(getMask()), result);
  result.back() = value.back();
  return result;
}

/// The shape that sliding `op`'s window over its input gives, with the input's channels.
static Shape slideWindow(Operation *op, ShapeRules &rules) {
  Window window(op);
  ArrayRef<Dim> input = shapeOf(op->getOperand(0));
  size_t rank = window.spatialRank();
  auto within = [](ArrayRef<int64_t> values, int64_t least) {
    return llvm::all_of(values, [&](int64_t v) { return v >= least && v <= INT32_MAX; });
  };
  if (!rules.require(rank > 0 && input.size() == rank + 2 && window.extents.size() == rank &&
                         window.dilations.size() == rank && window.pads.size() == 2 * rank,
                     "the window, strides, dilations and pads must match the spatial axes") ||
      !rules.require(within(window.strides, 1) && within(window.dilations, 1),
                     "strides and dilations must be positive, and fit 32 bits") ||
      !rules.require(within(window.pads, 0), "pads cannot be negative, and must fit 32 bits"))
    return {};

  Shape space;
  for (auto [i, extent] : llvm::enumerate(window.space(input))) {
    int64_t stride = window.strides[i], before = window.pads[i], after = window.pads[rank + i];
    Dim span = (window.extents[i] - 1) * window.dilations[i] + 1;
    Dim padded = extent + before + after + (window.ceilMode ? stride - 1 : 0);
    rules.atMost(1, window.extents[i], "the window cannot be empty");
    rules.atMost(span, padded, "the window must fit the padded input");
    Dim count = floorDiv(padded - span, stride) + 1;
    space.push_back(window.ceilMode ? minOf(count, ceilDiv(extent + before, stride)) : count);
  }
  return window.assemble(input[0], input[window.channelAxis()], space);
}

Shape MaxPoolOp::inferShape(ShapeRules &rules) { return slideWindow(*this, rules); }
Shape AvgPoolOp::inferShape(ShapeRules &rules) { return slideWindow(*this, rules); }

Shape ConvOp::inferShape(ShapeRules &rules) {
  ArrayRef<Dim> filter = shapeOf(getFilter());
  int64_t groups = getGroups();
  if (!rules.require(filter.size() > 2, "the filter must have at least three axes") ||
      !rules.require(groups > 0, "there must be at least one group"))
    return {};
  Shape result = slideWindow(*this, rules);
  if (rules.failed())
    return {};
  Dim outputs = getChannelsLast() ? filter.back() : filter[0];
  Dim inputs = getChannelsLast() ? filter.end()[-2] : filter[1];
  Dim &channels = result[Window(*this).channelAxis()];
  rules.equal(channels, inputs * groups, "the channels of the input and of the filter's groups");
  rules.equal(floorDiv(outputs, groups) * groups, outputs, "the filters in groups and in all");
  channels = outputs;
  return result;
}

Shape WinogradOp::inferShape(ShapeRules &rules) {
  ArrayRef<Dim> filter = shapeOf(getFilter());
  Shape result(shapeOf(getInput()));
  if (!rules.require(result.size() == 4 && filter.size() == 4 && getPads().size() == 4,
                     "the input and the filter must have four axes, and there must be four pads") ||
      !rules.require(filter[0] == filter[1] && (filter[0] == 4 || filter[0] == 6),
                     "the filter must be 4 by 4, or 6 by 6"))
    return {};
  for (int64_t axis : {0, 1})
    result[1 + axis] = result[1 + axis] + getPads()[axis] + getPads()[2 + axis] - 2;
  rules.equal(result[3], filter[2], "the channels of the input and of the filter");
  result[3] = filter[3];
  return result;
}

} // namespace ingot::graph
