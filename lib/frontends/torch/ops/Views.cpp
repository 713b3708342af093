// Views that keep all elements: reshapes, permutations, broadcasts, and the copies and conversions
// that torch leaves out where it can.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"
#include "lib/frontends/torch/Operators.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

/// Reshapes `x` to `shape`, of which one extent may be -1.
static Value reshapeTo(Node &node, Builder &b, Value x, Shape shape) {
  Dim *open = llvm::find(shape, Dim(-1));
  if (open != shape.end())
    *open = 1;
  if (llvm::any_of(shape, [](const Dim &extent) { return provablyLess(extent, 0); }))
    return node.fail("the shape has a negative extent, or more than one of -1");
  if (!node.requireTractable(shape, elementOf(x)))
    return {};
  // The reshape checks the number of elements, so torch's own form of the extent can be trusted.
  if (open != shape.end())
    *open = node.recordedExtent(0, open - shape.begin())
                .value_or(floorDiv(typeOf(x).getNumElements(), product(shape)));
  return node.requireTractable(shape, elementOf(x)) ? b.reshape(x, shape) : Value();
}

static Value importReshape(Node &node, Builder &b) {
  node.dismiss({"stride"});
  if (node.has("other"))
    return b.reshape(node.tensor(), shapeOf(node.tensor("other")));
  return reshapeTo(node, b, node.tensor(), node.dims(node.has("size") ? "size" : "shape"));
}

static Value importFlatten(Node &node, Builder &b) {
  Value x = b.expandToRank(node.tensor(), 1);
  std::optional<int64_t> first = node.axis("start_dim", x, 0), last = node.axis("end_dim", x, -1);
  if (!first || !last || *first > *last)
    return node.fail("'start_dim' cannot come after 'end_dim'");
  return joinAxes(b, x, *first, *last);
}

static Value importUnflatten(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = node.axis(node.integer("dim"), rankOf(x));
  if (!axis)
    return {};
  return reshapeTo(node, b, x,
                   joinShapes({shapeOf(x).take_front(*axis), node.dims("sizes"),
                               shapeOf(x).drop_front(*axis + 1)}));
}

static Value importSqueeze(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<Integers> axes = node.has("dim") ? node.axes("dim", x) : axesFrom(0, x);
  if (!axes || node.failed())
    return {};
  // The rank is the one that was traced, so an axis stays if it was dynamic, whatever --dim says.
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x)))
    if (!llvm::is_contained(*axes, int64_t(axis)) || !node.wasTracedAsOne("self", axis))
      shape.push_back(extent);
  return b.reshape(x, shape);
}

static Value importUnsqueeze(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = node.axis(node.integer("dim"), rankOf(x) + 1);
  return axis ? withUnitAxis(b, x, *axis) : Value();
}

template <int64_t Rank>
static Value importAtLeast(Node &node, Builder &b) {
  SmallVector<Value> values = node.tensors(node.has("tensors") ? "tensors" : "self");
  for (Value &x : values) {
    x = b.expandToRank(x, std::min<int64_t>(Rank, 2));
    x = Formula(b, x).trail(std::max<int64_t>(Rank - rankOf(x), 0));
  }
  return node.setResults(values);
}

//===----------------------------------------------------------------------===//
// Permutations
//===----------------------------------------------------------------------===//

static Value swapAxes(Node &node, Builder &b, Value x, int64_t first, int64_t second) {
  int64_t rank = std::max<int64_t>(rankOf(x), 1);
  std::optional<int64_t> one = node.axis(first, rank), other = node.axis(second, rank);
  if (!one || !other)
    return {};
  Integers order = axesFrom(0, x);
  if (one != other)
    std::swap(order[*one], order[*other]);
  return b.transpose(x, order);
}

static Value importTranspose(Node &node, Builder &b) {
  bool isNumpys = node.has("axis0");
  return swapAxes(node, b, node.tensor(), node.integer(isNumpys ? "axis0" : "dim0"),
                  node.integer(isNumpys ? "axis1" : "dim1"));
}

static Value importPermute(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<Integers> order = node.axes("dims", x);
  return order ? b.transpose(x, *order) : Value();
}

static Value importReverseAxes(Node &node, Builder &b) {
  Value x = node.tensor();
  return b.transpose(x, llvm::to_vector(llvm::reverse(axesFrom(0, x))));
}

static Value importMoveAxes(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<Integers> from = node.axes("source", x), to = node.axes("destination", x);
  if (!from || !to || from->size() != to->size())
    return node.fail("'source' and 'destination' must be equally long");
  Integers order(rankOf(x), -1);
  for (auto [source, destination] : llvm::zip_equal(*from, *to))
    order[destination] = source;
  for (int64_t axis : axesFrom(0, x))
    if (!llvm::is_contained(*from, axis))
      *llvm::find(order, -1) = axis;
  return b.transpose(x, order);
}

//===----------------------------------------------------------------------===//
// Broadcasts
//===----------------------------------------------------------------------===//

static Value importExpand(Node &node, Builder &b) {
  node.dismiss({"implicit"});
  Value x = node.tensor();
  Shape shape = node.has("other") ? Shape(shapeOf(node.tensor("other"))) : node.dims("size");
  for (auto [extent, own] : llvm::zip(llvm::reverse(shape), llvm::reverse(shapeOf(x))))
    if (extent == -1)
      extent = own;
  return node.requireTractable(shape, elementOf(x)) ? b.broadcast(x, shape) : Value();
}

static Value importBroadcastTensors(Node &node, Builder &b) {
  SmallVector<Value> values = node.tensors("tensors");
  for (auto [index, x] : llvm::enumerate(values))
    x = b.broadcast(x, node.resultShape(index));
  return node.setResults(values);
}

static Value importMeshgrid(Node &node, Builder &b) {
  SmallVector<Value> values = node.tensors("tensors");
  values = meshGrid(node, b, values, node.choice("indexing", {"ij", "xy"}) == "xy");
  return values.empty() ? nullptr : node.setResults(values);
}

//===----------------------------------------------------------------------===//
// Copies and conversions
//===----------------------------------------------------------------------===//

static Value importSame(Node &node, Builder &) { return node.tensor(); }

static Value importDropout(Node &node, Builder &b) {
  // An unsaid `train` of native_dropout means true.
  bool drops = node.real("p") != 0;
  if (node.flag("train", true) && drops)
    return node.failInTraining();
  Value x = node.tensor(node.has("self") ? "self" : "input");
  node.setResult(1, b.broadcast(b.constant(1, IntegerType::get(b.getContext(), 1)), shapeOf(x)));
  return x;
}

static Value importConvert(Node &node, Builder &b) {
  node.dismiss({"other", "copy"});
  return b.cast(node.tensor(), node.resultElement());
}

static Value importCopy(Node &node, Builder &b) {
  Value x = node.tensor();
  return b.broadcast(node.operand("src", elementOf(x)), shapeOf(x));
}

static Value importReinterpret(Node &node, Builder &b) {
  Value x = node.tensor();
  Type element = node.resultElement();
  if (element == elementOf(x))
    return x;
  if (element.getIntOrFloatBitWidth() != elementOf(x).getIntOrFloatBitWidth())
    return node.fail("viewing {0} as {1}, which has another width, is not supported",
                     elementName(elementOf(x)), elementName(element));
  return b.createWithType<BitcastOp>(graph::TensorType::get({}, element), x);
}

ArrayRef<Operator> viewOperators() {
  constexpr Aliasing kView = Aliasing::View, kUnlessCopied = Aliasing::UnlessCopied;
  static constexpr Operator kOperators[] = {
      {"view view_as _unsafe_view _reshape_alias", importReshape, kView},
      {"reshape reshape_as", importReshape, kUnlessCopied},
      {"flatten.using_ints ravel", importFlatten, kUnlessCopied},
      {"unflatten.int", importUnflatten, kView},
      {"squeeze", importSqueeze, kView},
      {"unsqueeze", importUnsqueeze, kView},
      {"atleast_1d", importAtLeast<1>, kView},
      {"atleast_2d", importAtLeast<2>, kView},
      {"atleast_3d", importAtLeast<3>, kView},

      {"transpose swapaxes swapdims", importTranspose, kView},
      {"permute", importPermute, kView},
      {"t numpy_T matrix_H", importReverseAxes, kView},
      {"mT mH adjoint", [](Node &node, Builder &b) { return b.transposeMatrix(node.tensor()); },
       kView},
      {"movedim moveaxis", importMoveAxes, kView},

      {"expand expand_as broadcast_to", importExpand, kView},
      {"broadcast_tensors", importBroadcastTensors, kView},
      {"meshgrid", importMeshgrid, kView},

      {"alias detach lift_fresh positive real conj _conj resolve_conj resolve_neg", importSame,
       kView},
      {"contiguous", importSame, kUnlessCopied},
      {"clone", importSame},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", importDropout, kView},
      {"native_dropout", importDropout},
      {"to type_as", importConvert, kUnlessCopied},
      {"_to_copy", importConvert},
      {"copy", importCopy},
      {"view.dtype", importReinterpret, kView},
  };
  return kOperators;
}

} // namespace ingot::frontends::torch
