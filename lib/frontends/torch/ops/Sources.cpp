// Operators that make tensors from numbers and shapes.

#include "lib/frontends/compose/Ranges.h"
#include "lib/frontends/torch/ops/Operands.h"

#include <numbers>

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

/// `size`, or for the `_like` forms the shape of `self`. An empty tensor holds zeros.
static Value fillWith(Node &node, Builder &b, Value fill) {
  node.dismiss({"self", "stride", "physical_layout"});
  Shape shape =
      node.has("self") && !node.has("size") ? Shape(shapeOf(node.tensor())) : node.dims("size");
  return node.requireTractable(shape, node.resultElement()) ? b.broadcast(fill, shape) : nullptr;
}

template <int value>
static Value importFilled(Node &node, Builder &b) {
  return fillWith(node, b, b.constant(value, node.resultElement()));
}

static Value importFull(Node &node, Builder &b) {
  StringRef name = node.has("value") ? "value" : "fill_value";
  return fillWith(node, b, node.single(node.operand(name, node.resultElement()), name));
}

static Value importScalarTensor(Node &node, Builder &) {
  return node.operand("s", node.resultElement());
}

/// As in torch, floats are counted in f64, and the bounds of a range of integers are cut first.
static Value importRange(Node &node, Builder &b) {
  Type element = node.resultElement();
  bool isWhole = true;
  for (StringRef name : {"start", "end", "step"})
    if (node.has(name) && node.isWhole(name))
      node.dim(name); // Binds the symbols that the recorded length is made of.
    else if (node.has(name))
      isWhole = false;
  node.dismiss({"end"});
  Shape shape = node.resultShape();
  if (shape.size() != 1)
    return node.fail("must give a vector");
  Type counted =
      isWhole || !isFloat(element) ? si64Type(b.getContext()) : Float64Type::get(b.getContext());
  Formula range = scaledBy(node, Formula::count(b, shape[0]).to(counted), "step");
  if (node.literal("start", 0) != 0)
    range = range + node.operand("start", counted);
  return range.to(element);
}

static Formula readSpacing(Node &node, Builder &b) {
  Dim steps = node.dim("steps");
  if (!node.requireTractable({steps}, node.resultElement()))
    return {b, nullptr};
  Type f64 = Float64Type::get(b.getContext());
  auto bound = [&](StringRef name) {
    Formula value = readAs(node, b, name, f64);
    return isFloat(node.resultElement()) || node.name() == "logspace" ? value
                                                                      : value.toSi64().toF64();
  };
  Formula start = bound("start");
  return spaceEvenly(start, bound("end"), steps);
}

static Value importLinSpace(Node &node, Builder &b) {
  return readSpacing(node, b).to(node.resultElement());
}

static Value importLogSpace(Node &node, Builder &b) {
  Formula exponents = readSpacing(node, b);
  return exponents.like(node.real("base", 10)).pow(exponents).to(node.resultElement());
}

static Value importEye(Node &node, Builder &b) {
  Dim rows = node.dim("n"), columns = node.dim("m", rows);
  if (!node.requireTractable({rows, columns}, node.resultElement()))
    return {};
  return Formula(b, diagonalNumbers(b, rows, columns)).equals(0).to(node.resultElement());
}

/// alpha - beta * cos(2 pi n / period). A window of one element is 1.
static Value importCosineWindow(Node &node, Builder &b) {
  Dim length = node.dim("window_length"), period = length - !node.flag("periodic", true);
  bool isHann = node.name() == "hann_window";
  double alpha = node.real("alpha", isHann ? 0.5 : 0.54),
         beta = node.real("beta", isHann ? 0.5 : 0.46);
  if (!node.requireTractable({length}, node.resultElement()))
    return {};
  Formula angle = Formula::count(b, length).toF64() * (2 * std::numbers::pi) / period;
  return (angle.apply<CosOp>() * -beta + alpha)
      .where(Formula::of(b, length) > 1, 1)
      .to(node.resultElement());
}

/// The rows and the columns of a triangle's elements.
template <bool upper>
static Value importTriangleIndices(Node &node, Builder &b) {
  Shape matrix{node.dim("row"), node.dim("col")}, shape = node.resultShape();
  if (shape.size() != 2)
    return node.fail("must give a matrix");
  if (!node.requireTractable(matrix, node.resultElement()) || node.failed())
    return {};
  Value ones = b.broadcast(b.constant(1, boolType(b)), matrix);
  Value kept = keepTriangle(b, ones, asTensor(b, node.dim("offset", 0)), upper);
  // The count is known, so a sort serves where nonzero would have to find it in each run.
  Formula order(b, b.argsort(asNumbers(b, asVector(b, kept)), 0, /*descending=*/true));
  Formula places = order.slice(0, 0, shape.back()).reshape({1, shape.back()});
  Dim width = maxOf(matrix[1], 1);
  return b.cast(b.concat(SmallVector<Value>{places / width, places % width}, 0),
                node.resultElement());
}

static constexpr Operator kOperators[] = {
    {"arange", importRange},
    {"empty empty_like empty_permuted empty_strided new_empty new_empty_strided", importFilled<0>},
    {"eye", importEye},
    {"full full_like new_full fill", importFull},
    {"hann_window hamming_window", importCosineWindow},
    {"linspace", importLinSpace},
    {"logspace", importLogSpace},
    {"ones ones_like new_ones", importFilled<1>},
    {"scalar_tensor", importScalarTensor},
    {"tril_indices", importTriangleIndices<false>},
    {"triu_indices", importTriangleIndices<true>},
    {"zeros zeros_like new_zeros zero", importFilled<0>},
};

ArrayRef<Operator> sourceOperators() { return kOperators; }

} // namespace ingot::frontends::torch
