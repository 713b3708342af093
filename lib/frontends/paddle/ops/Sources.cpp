// Operators that make tensors from numbers and shapes.

#include "lib/frontends/compose/Ranges.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

static Type f32(Builder &b) { return Float32Type::get(b.getContext()); }

static bool requireShape(Node &node, ArrayRef<Dim> shape, Type element) {
  if (llvm::any_of(shape, [](const Dim &extent) { return isLess(extent, 0) == 1; }))
    node.fail("the shape {0} has a negative extent", toString(shape));
  return !node.failed() && node.requireTractable(shape, element);
}

static Value fill(Node &node, Builder &b, ArrayRef<Dim> shape, Type fallback) {
  Type element = node.element(fallback);
  // `empty` has no value, and may hold anything.
  Value value = node.scalar("value", element, 0);
  return requireShape(node, shape, element) ? b.broadcast(value, shape) : nullptr;
}

/// A variable that a loop or a branch assigns first starts from one number that nothing reads. The
/// file records the type that it will have, and it gets that here.
static Value asPlaceholder(Node &node, Builder &b, Value value) {
  std::optional<std::vector<int64_t>> dims = node.recorded().dims;
  if (!value || !dims || rankOf(value) > 1 || typeOf(value).getNumElements() != 1)
    return value;
  Type element = node.recordedElement(elementOf(value));
  if (std::ssize(*dims) == rankOf(value) && element == elementOf(value))
    return value;
  Shape shape =
      llvm::map_to_vector<4>(*dims, [](int64_t extent) { return Dim(extent < 0 ? 1 : extent); });
  return requireShape(node, shape, element)
             ? b.broadcast(b.cast(b.reshape(value, {}), element), shape)
             : nullptr;
}

static Value importFull(Node &node, Builder &b) {
  return asPlaceholder(node, b, fill(node, b, node.dims("shape", Sign::NonNegative), f32(b)));
}

static Value importFullLike(Node &node, Builder &b) {
  Value x = node.tensor("x");
  return fill(node, b, shapeOf(x), elementOf(x));
}

static Value importFullWithBatch(Node &node, Builder &b) {
  Value x = node.tensor("input");
  Shape shape = node.dims("shape");
  std::optional<int64_t> from = node.axis(node.integer("input_dim_idx", 0), rankOf(x));
  std::optional<int64_t> to = node.axis(node.integer("output_dim_idx", 0), std::ssize(shape));
  if (!from || !to)
    return {};
  shape[*to] = shapeOf(x)[*from];
  return fill(node, b, shape, f32(b));
}

static Value listed(Node &node, Builder &b, StringRef name) {
  Type element = node.element(f32(b));
  return node.has(name) ? node.numbers(name, element) : zerosOf(b, {0}, element);
}

static Value importIntegers(Node &node, Builder &b) { return listed(node, b, "value"); }

static Value importValues(Node &node, Builder &b) {
  node.dismiss({"output"});
  Value values = listed(node, b, "values");
  Shape shape = node.dims("shape");
  return values && requireShape(node, shape, elementOf(values))
             ? asPlaceholder(node, b, b.reshape(values, shape))
             : nullptr;
}

static Value importRange(Node &node, Builder &b) {
  Type element = node.element(elementOf(node.tensor("start")));
  Value start = node.scalar("start", element), end = node.scalar("end", element);
  return countRange(node, b, start, end, node.scalar("step", element));
}

static Value importLinspace(Node &node, Builder &b) {
  Type element = node.element(f32(b));
  Shape count = node.dims("number", Sign::NonNegative);
  if (count.size() != 1 || !requireShape(node, count, element))
    return node.fail("'number' must be one integer");
  Formula start = Formula(b, node.scalar("start", element)).toF64();
  Formula stop = Formula(b, node.scalar("stop", element)).toF64();
  return spaceEvenly(start, stop, count[0]).to(element);
}

static Value importEye(Node &node, Builder &b) {
  Type element = node.element(f32(b));
  Shape shape = node.dims("num_rows", Sign::NonNegative), columns = node.dims("num_columns");
  if (shape.size() != 1 || columns.size() != 1)
    return node.fail("needs one number of rows and one of columns");
  shape.push_back(columns[0] == -1 ? shape[0] : columns[0]);
  if (!requireShape(node, shape, element))
    return {};
  return Formula(b, diagonalNumbers(b, shape[0], shape[1])).equals(0).to(element);
}

static Value importShape(Node &node, Builder &b) {
  Value x = node.tensor("x");
  return b.cast(b.extents(shapeOf(x), {rankOf(x)}),
                signedType(b.getContext(), node.op.type == "shape64" ? 64 : 32));
}

static Value importCount(Node &node, Builder &b) {
  return asTensor(b, typeOf(node.tensor("x")).getNumElements());
}

static constexpr Operator kOperators[] = {
    {"arange", "start end step", importRange},
    {"assign_value", "output?", importValues},
    {"empty full", "shape?", importFull},
    {"empty_like full_like", "x value?", importFullLike},
    {"eye", "num_rows? num_columns?", importEye},
    {"full_batch_size_like", "input", importFullWithBatch},
    {"full_int_array", "", importIntegers},
    {"full_with_tensor", "value shape*", importFull},
    {"linspace", "start stop number", importLinspace},
    {"numel", "x", importCount},
    {"shape shape64", "x", importShape},
};

ArrayRef<Operator> sourceOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
