// Python's numbers: how they are read from tensors, computed with, and asserted.

#include "lib/frontends/compose/Parts.h"
#include "lib/frontends/torch/GraphImporter.h"
#include "lib/frontends/torch/Operators.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

static Value importItem(Node &node, Builder &b) {
  Number number = Number::ofTensor(b, b.reshape(node.tensor(), {}));
  if (node.name() == "is_nonzero")
    number = *apply(node, b, "ne", {number, Number()});
  return node.setNumber(number);
}

static Value importSize(Node &node, Builder &) {
  Value x = node.tensor();
  std::optional<int64_t> axis = node.axis(node.integer("dim"), rankOf(x));
  return axis ? node.setNumber(shapeOf(x)[*axis]) : Value();
}

/// Nothing here has a layout, so the answer is what torch had.
static Value importLayout(Node &node, Builder &b) {
  Value x = node.tensor();
  const TensorMeta *meta = node.failed() ? nullptr : node.graphs().metaOf(*node.argument("self"));
  const Size *size = meta ? &meta->offset : nullptr;
  if (meta && node.name() == "sym_stride") {
    std::optional<int64_t> axis = node.axis(node.integer("dim"), rankOf(x));
    size = axis && size_t(*axis) < meta->strides.size() ? &meta->strides[*axis] : nullptr;
  }
  std::optional<Dim> value =
      size ? node.graphs().context().symbols.dimOf(node, b, *size) : std::nullopt;
  return value ? node.setNumber(*value) : node.fail("the tensor's layout is not known");
}

static Value importFunction(Node &node, Builder &b) {
  StringRef name = node.name().trim('_');
  name.consume_front("sym_");
  SmallVector<Number> operands;
  for (StringRef argument : node.argumentNames())
    operands.push_back(node.number(argument));
  if (llvm::is_contained({"floordiv", "mod", "truediv"}, name) && operands.size() == 2 &&
      !require(node, b, *apply(node, b, "ne", {operands[1], Number()}), "a divisor cannot be zero"))
    return node.fail("divides by zero");
  std::optional<Number> result = apply(node, b, name == "int" ? "trunc" : name, operands);
  return result ? node.setNumber(*result) : node.fail("is not defined for these numbers");
}

static Value assertThat(Node &node, Builder &b, const Number &condition, const Twine &what) {
  if (!node.failed() && !require(node, b, condition, what))
    node.fail("an assertion of the model cannot hold: {0}", what.str());
  return {};
}

static Value importAssert(Node &node, Builder &b) {
  return assertThat(node, b, node.number("self"),
                    node.text("assert_msg", "an assertion of the model failed"));
}

static Value importConstrain(Node &node, Builder &b) {
  Number size = node.number("size");
  if (node.name().ends_with("for_size") && !node.has("min"))
    assertThat(node, b, *apply(node, b, "ge", {size, Number()}), "a size cannot be negative");
  for (auto [limit, relation] : {std::pair("min", "ge"), std::pair("max", "le")})
    if (node.has(limit))
      assertThat(node, b, *apply(node, b, relation, {size, node.number(limit)}),
                 "a number must lie in the range that the model gives it");
  return {};
}

static Value importAssertMetadata(Node &node, Builder &) {
  // Each tensor has been held to its recorded type and shape, which satisfied this in the export.
  node.dismiss({"a", "size", "stride"});
  return {};
}

ArrayRef<Operator> scalarOperators() {
  static constexpr Operator kOperators[] = {
      {"item _local_scalar_dense is_nonzero", importItem},
      {"sym_size.int size.int", importSize},
      {"sym_numel numel",
       [](Node &node, Builder &) {
         return node.setNumber(typeOf(node.tensor()).getNumElements());
       }},
      {"sym_stride.int sym_storage_offset", importLayout},
      {"operator::add operator::sub operator::mul operator::truediv operator::floordiv "
       "operator::mod operator::pow operator::neg operator::pos operator::abs operator::eq "
       "operator::ne operator::lt operator::le operator::gt operator::ge operator::and_ "
       "operator::or_ operator::xor operator::not_ operator::lshift operator::rshift",
       importFunction},
      {"math::trunc math::floor math::ceil math::sqrt math::exp math::log math::sin math::cos "
       "math::tan math::asin math::acos math::atan math::sinh math::cosh math::tanh math::pow "
       "builtins::round",
       importFunction},
      {"torch::sym_not torch::sym_int torch::sym_float torch::sym_ite torch::sym_max "
       "torch::sym_min torch::sym_sqrt torch::_sym_sqrt",
       importFunction},
      {"_assert_scalar _assert_async", importAssert},
      {"sym_constrain_range sym_constrain_range_for_size", importConstrain},
      {"_assert_tensor_metadata", importAssertMetadata},
  };
  return kOperators;
}

} // namespace ingot::frontends::torch
