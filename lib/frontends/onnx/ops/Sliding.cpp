// Reads the attributes of sliding windows.

#include "lib/frontends/onnx/ops/Sliding.h"

namespace ingot::frontends::onnx {
using namespace graph;

StringRef readAutoPad(Node &node) {
  return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

std::optional<Integers> readPerAxis(Node &node, StringRef name, size_t count, int64_t least) {
  Integers values = node.integers(name).value_or(Integers(count, least));
  std::string text = toString(Shape(values.begin(), values.end()));
  if (values.size() != count)
    node.fail("'{0}' is {1}, but the input's spatial axes need {2} values", name, text, count);
  else if (llvm::any_of(values, [&](int64_t value) { return value < least || value > INT32_MAX; }))
    node.fail("'{0}' is {1}, but each must be at least {2} and fit 32 bits", name, text, least);
  else
    return values;
  return std::nullopt;
}

std::optional<Sliding> readSliding(Node &node, ArrayRef<Dim> space, ArrayRef<Dim> window,
                                   SlidingAttributes attributes) {
  size_t rank = window.size();
  std::optional<Integers> strides = readPerAxis(node, "strides", rank, 1);
  std::optional<Integers> dilations =
      attributes.hasDilations ? readPerAxis(node, "dilations", rank, 1) : Integers(rank, 1);
  std::optional<Integers> pads = readPerAxis(node, "pads", 2 * rank, 0);
  if (!strides || !dilations || !pads)
    return std::nullopt;

  StringRef mode = attributes.hasAutoPad ? readAutoPad(node) : "NOTSET";
  if (mode != "NOTSET" && *pads != Integers(2 * rank, 0)) {
    node.fail("cannot have both 'pads' and auto_pad '{0}'", mode);
    return std::nullopt;
  }
  Sliding sliding{.space = Shape(space),
                  .window = Shape(window),
                  .strides = *strides,
                  .dilations = *dilations,
                  .before = Shape(ArrayRef(*pads).take_front(rank)),
                  .after = Shape(ArrayRef(*pads).take_back(rank)),
                  .ceilMode = attributes.hasCeilMode && node.flag("ceil_mode")};
  if (mode.starts_with("SAME"))
    sliding.padToSame(mode == "SAME_UPPER");
  return sliding;
}

std::optional<Sliding> readFilterSliding(Node &node, Value filter, SlidingAttributes attributes) {
  Value x = node.input(0);
  if (!filter || !node.requireRank(x, 3))
    return std::nullopt;
  if (rankOf(filter) != rankOf(x)) {
    node.fail("the input is {0} and the filter {1}, but their ranks must be equal", typeOf(x).str(),
              typeOf(filter).str());
    return std::nullopt;
  }
  ArrayRef<Dim> window = shapeOf(filter).drop_front(2);
  auto agree = [&](int64_t size, const Dim &extent) {
    return node.checks().equal(size, extent, "the filter must match 'kernel_shape'");
  };
  std::optional<Integers> stated = node.integers("kernel_shape");
  if (stated && !std::ranges::equal(*stated, window, agree)) {
    node.fail("'kernel_shape' is {0}, but the filter is {1}",
              toString(Shape(stated->begin(), stated->end())), typeOf(filter).str());
    return std::nullopt;
  }
  return readSliding(node, shapeOf(x).drop_front(2), window, attributes);
}

std::optional<Sliding> readPoolSliding(Node &node, SlidingAttributes attributes) {
  Value x = node.input(0);
  if (!node.requireRank(x, 3) || !node.require("kernel_shape"))
    return std::nullopt;
  std::optional<Integers> window = readPerAxis(node, "kernel_shape", rankOf(x) - 2, 1);
  if (!window)
    return std::nullopt;
  return readSliding(node, shapeOf(x).drop_front(2), Shape(ArrayRef(*window)), attributes);
}

Formula convolve(Node &node, Formula x, Value filter) {
  std::optional<Sliding> sliding = readFilterSliding(node, filter, {});
  if (!sliding)
    return {x.builder(), nullptr};
  return convolve(x, filter, *sliding, node.integer("group", 1));
}

Value averagePool(Node &node, Formula x, SlidingAttributes attributes) {
  std::optional<Sliding> sliding = readPoolSliding(node, attributes);
  if (!sliding)
    return {};
  return averageWindows(x, *sliding, node.flag("count_include_pad"));
}

} // namespace ingot::frontends::onnx
