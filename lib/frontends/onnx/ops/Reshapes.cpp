// Operators that rearrange or repeat all of a tensor's elements.

#include "lib/frontends/compose/Reshapes.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

static Value importReshape(Node &node, Builder &b) {
  bool zeroCopies = !(node.opset() >= 14 && node.flag("allowzero"));
  return reshapeAs(node, b, node.input(0), node.input(1), zeroCopies);
}

static Value importFlatten(Node &node, Builder &b) {
  Value x = node.input(0);
  int64_t stated = node.integer("axis", 1);
  std::optional<int64_t> axis = stated == rankOf(x) ? stated : node.axis(stated, rankOf(x));
  if (!axis)
    return {};
  return b.reshape(x,
                   {product(shapeOf(x).take_front(*axis)), product(shapeOf(x).drop_front(*axis))});
}

static Value importSqueeze(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Integers> stated = node.constantList("axes", 13, 1);
  if (!stated || (stated->empty() && node.opset() < 13)) {
    if (!typeOf(x).isStatic())
      return node.fail("without 'axes', the result's rank depends on the dynamic extents of {0}; "
                       "fix them with {1}",
                       typeOf(x).str(), node.optionToFix(shapeOf(x)));
    return b.reshape(x, llvm::filter_to_vector(shapeOf(x), [](const Dim &d) { return d != 1; }));
  }
  return squeeze(node, b, x, *stated);
}

static Value importUnsqueeze(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Integers> stated = node.constantList("axes", 13, 1);
  if (!stated)
    return node.fail("needs 'axes', as an {0}", node.opset() < 13 ? "attribute" : "input");
  return unsqueeze(node, b, x, *stated);
}

static Value importTranspose(Node &node, Builder &b) {
  Value x = node.input(0);
  Integers reversed = llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(rankOf(x))));
  return b.transpose(x, node.integers("perm").value_or(reversed));
}

static Value importExpand(Node &node, Builder &b) {
  std::optional<Shape> shape = node.symbolicInput(1, "shape", Sign::NonNegative);
  return shape ? expand(node, b, node.input(0), *shape) : nullptr;
}

static Value importTile(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Shape> repeats = node.symbolicInput(1, "repeats", Sign::NonNegative);
  if (!repeats)
    return {};
  if (repeats->size() != shapeOf(x).size())
    return node.fail("'repeats' is {0}, but the input is {1}", toString(*repeats), typeOf(x).str());
  return tile(node, b, x, *repeats);
}

static Value importDepthToSpace(Node &node, Builder &b) {
  node.require("blocksize");
  bool blocksFirst = node.opset() < 11 || node.choice("mode", {"DCR", "CRD"}) == "DCR";
  return depthToSpace(node, b, node.input(0), node.integer("blocksize", 1), blocksFirst);
}

static Value importSpaceToDepth(Node &node, Builder &b) {
  node.require("blocksize");
  return spaceToDepth(node, b, node.input(0), node.integer("blocksize", 1), /*blocksFirst=*/true);
}

static constexpr Operator kOperators[] = {
    {"DepthToSpace", 1, 1, Anything, importDepthToSpace},
    {"Expand", 8, 2, Anything, importExpand},
    {"Flatten", 1, 1, Anything, importFlatten},
    {"Reshape", 5, 2, Anything, importReshape},
    {"SpaceToDepth", 1, 1, Anything, importSpaceToDepth},
    {"Squeeze", 1, {1, 2}, Anything, importSqueeze},
    {"Tile", 6, 2, Anything, importTile},
    {"Transpose", 1, 1, Anything, importTranspose},
    {"Unsqueeze", 1, {1, 2}, Anything, importUnsqueeze},
};

ArrayRef<Operator> reshapeOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
