// Finds layers, and converts between their weights and matrices.

#include "passes/quantize/Layers.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Locations.h"
#include "dialects/graph/Signature.h"
#include "dialects/graph/Work.h"
#include "lib/support/Printable.h"
#include "passes/Rewriting.h"

namespace ingot::quantize {
using namespace graph;

/// A smaller table is not worth its rounding.
constexpr int64_t kMinTableElements = 1 << 16;

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

template <typename Number>
static Value buildConstant(graph::Builder &b, const Number *values, ArrayRef<Dim> shape,
                           Type element) {
  auto type = graph::TensorType::get(shape, element);
  return b.constant(copyElements(
      type, {reinterpret_cast<const char *>(values), size_t(type.getByteSize().constant())}));
}

Value buildAlongAxis(graph::Builder &b, ArrayRef<float> values, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = int64_t(values.size());
  return buildConstant(b, values.data(), shape, Float32Type::get(b.getContext()));
}

Type storageOf(MLIRContext *context, const Format &format) {
  return (format.isSigned ? signedType : unsignedType)(context, format.bits <= 8 ? 8 : 16);
}

namespace {
/// The elements of an f32 constant, which may be unaligned.
class Floats {
public:
  explicit Floats(ConstantOp constant) : bytes(getBytes(constant.getValue(), storage)) {}
  int64_t size() const { return bytes.size() / sizeof(float); }
  float operator[](int64_t i) const {
    float value = 0;
    std::memcpy(&value, &bytes[i * sizeof value], sizeof value);
    return value;
  }
  bool areFinite() const {
    return llvm::all_of(llvm::seq(size()), [&](int64_t i) { return std::isfinite((*this)[i]); });
  }

private:
  SmallVector<char> storage;
  ArrayRef<char> bytes;
};
} // namespace

//===----------------------------------------------------------------------===//
// Weights as matrices
//===----------------------------------------------------------------------===//

/// Whether the weights are `[taps..., channels, rows]`, and not `[rows, channels, taps...]`.
static bool hasRowsLast(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  return conv ? conv.getChannelsLast() : isa<MatMulOp>(op);
}

static int64_t rowAxisOf(const Layer &layer) {
  return hasRowsLast(layer.op) ? rankOf(layer.weights) - 1 : 0;
}

static int64_t inputAxisOf(const Layer &layer) {
  return hasRowsLast(layer.op) ? rankOf(layer.weights) - 2 : 1;
}

/// Gives `visit` each element's position in a matrix of `shape`, and in the weights of `op`.
template <typename Visit>
static void forEachWeight(Operation *op, const MatrixShape &shape, Visit visit) {
  constexpr int64_t kRowsAtOnce = 16;
  int64_t columns = shape.columns();
  if (!hasRowsLast(op)) {
    for (int64_t row = 0, position = 0; row < shape.rows; ++row)
      for (int64_t tap = 0; tap < shape.taps; ++tap)
        for (int64_t c = 0; c < shape.channels; ++c)
          visit(position++, row * columns + c * shape.taps + tap);
    return;
  }
  for (int64_t first = 0; first < shape.rows; first += kRowsAtOnce)
    for (int64_t column = 0; column < columns; ++column)
      for (int64_t row = first; row < std::min(first + kRowsAtOnce, shape.rows); ++row)
        visit(row * columns + column, column * shape.rows + row);
}

Matrix Layer::readWeights() const {
  Floats stored(weights.getDefiningOp<ConstantOp>());
  Matrix matrix{shape, std::vector<float>(stored.size())};
  forEachWeight(op, shape, [&](int64_t to, int64_t from) { matrix.values[to] = stored[from]; });
  return matrix;
}

Value Layer::buildWeights(graph::Builder &b, const QuantizedMatrix &rounded) const {
  std::vector<uint8_t> codes(rounded.codes.size());
  forEachWeight(op, shape, [&](int64_t from, int64_t to) { codes[to] = rounded.codes[from]; });

  Shape stored(shapeOf(weights)), parameters;
  MatrixShape grids{.rows = int64_t(rounded.grids.size()), .channels = 1};
  if (rounded.span < shape.columns()) {
    int64_t axis = inputAxisOf(*this);
    grids = {shape.rows, shape.taps, shape.channels / rounded.span};
    stored[axis] = grids.channels;
    parameters = stored;
    stored.insert(stored.begin() + axis + 1, rounded.span);
    parameters.insert(parameters.begin() + axis + 1, 1);
  } else if (grids.rows > 1) {
    parameters.assign(stored.size(), 1);
    parameters[rowAxisOf(*this)] = shape.rows;
  }
  std::vector<float> scales(rounded.grids.size());
  std::vector<uint8_t> zeros(scales.size());
  forEachWeight(op, grids, [&](int64_t from, int64_t to) {
    scales[to] = rounded.grids[from].scale;
    zeros[to] = uint8_t(rounded.grids[from].zero);
  });

  Type element = storageOf(b.getContext(), rounded.format);
  Value integers = buildConstant(b, codes.data(), stored, element);
  Value scale = buildConstant(b, scales.data(), parameters, elementOf(weights));
  Value zero =
      buildConstant(b, zeros.data(), llvm::all_equal(zeros) ? Shape() : parameters, element);
  return b.reshape(b.dequantize(integers, scale, zero), shapeOf(weights));
}

Value Layer::alongRows(graph::Builder &b, ArrayRef<float> values) const {
  return buildAlongAxis(b, values, rowAxisOf(*this), rankOf(weights));
}

Value Layer::alongResult(graph::Builder &b, ArrayRef<float> values) const {
  // The axes before the channels are left to broadcasting.
  int64_t rank = rankOf(op->getResult(0));
  return buildAlongAxis(b, values, 0, rank - channelAxis(rank));
}

Value Layer::alongInputs(graph::Builder &b, ArrayRef<float> values) const {
  if (shape.groups == 1)
    return buildAlongAxis(b, values, inputAxisOf(*this), rankOf(weights));
  std::vector<float> spread(shape.rows * shape.channels);
  forEachWeight(op, {shape.rows, 1, shape.channels}, [&](int64_t from, int64_t to) {
    spread[to] = values[shape.firstChannel(from / shape.channels) + from % shape.channels];
  });
  Shape extents(rankOf(weights), 1);
  extents[rowAxisOf(*this)] = shape.rows;
  extents[inputAxisOf(*this)] = shape.channels;
  return buildConstant(b, spread.data(), extents, elementOf(weights));
}

//===----------------------------------------------------------------------===//
// Other facts about a layer
//===----------------------------------------------------------------------===//

int64_t Layer::channelAxis(int64_t rank) const {
  return isa<ConvOp>(op) ? Window(op).channelAxis() : rank - 1;
}

double Layer::countMultiplyAdds() const { return graph::countMultiplyAdds(op); }

double Layer::cost() const {
  // Reading a weight from memory takes about as long as this many multiply-adds. A table's rows are
  // rarely read, and only take up room.
  constexpr double kPerWeight = 16;
  return (isTable() ? 1 : kPerWeight) * double(shape.rows) * shape.columns() + countMultiplyAdds();
}

static ConstantOp biasOf(Operation *sum, Operation *product) {
  return sum->getOperand(sum->getOperand(0) == product->getResult(0)).getDefiningOp<ConstantOp>();
}

std::vector<float> Layer::readBias() const {
  if (!biasAdd)
    return {};
  Floats stored(biasOf(biasAdd, op));
  std::vector<float> bias(shape.rows);
  for (auto [row, value] : llvm::enumerate(bias))
    value = stored[row % stored.size()];
  return bias;
}

std::vector<double> Layer::findTapShares() const {
  std::vector<double> shares(shape.taps, 1);
  if (!isa<ConvOp>(op))
    return shares;
  Window window(op);
  for (auto [number, share] : llvm::enumerate(shares))
    for (auto [axis, tap] : llvm::enumerate(delinearize(int64_t(number), window.extents))) {
      int64_t places = window.space(shapeOf(op->getResult(0)))[axis].estimate();
      int64_t extent = window.space(shapeOf(input().get()))[axis].estimate();
      int64_t start = tap.constant() * window.dilations[axis] - window.pads[axis];
      auto countBelow = [&](int64_t limit) {
        return std::clamp<int64_t>(llvm::divideCeilSigned(limit - start, window.strides[axis]), 0,
                                   std::max<int64_t>(places, 0));
      };
      share *= double(countBelow(extent) - countBelow(0)) / std::max<int64_t>(places, 1);
    }
  return shares;
}

//===----------------------------------------------------------------------===//
// Finding them
//===----------------------------------------------------------------------===//

std::string Names::take(Value value) {
  std::string name;
  if (Operation *op = value.getDefiningOp()) {
    auto state = dyn_cast<ReadStateOp>(op);
    name = state ? state.getName() : Origin::of(op->getLoc()).node;
    if (name.empty())
      name = op->getName().stripDialect();
  } else if (auto function = dyn_cast<func::FuncOp>(value.getParentRegion()->getParentOp())) {
    name = Signature(function).inputs[cast<BlockArgument>(value).getArgNumber()].name;
  }
  std::string base = name = support::printable(name);
  while (!counts.try_emplace(name, 1).second)
    name = base + "#" + std::to_string(++counts[base]);
  return name;
}

OpOperand *findWeights(Operation *op) {
  if (!isa<ConvOp, MatMulOp, GatherOp>(op))
    return nullptr;
  auto gather = dyn_cast<GatherOp>(op);
  OpOperand &operand = op->getOpOperand(gather ? 0 : 1);
  graph::TensorType type = typeOf(operand.get());
  if (!operand.get().getDefiningOp<ConstantOp>() || !isFloat(type.getElementType()) ||
      (!isa<ConvOp>(op) && type.getRank() != 2))
    return nullptr;
  int64_t count = type.getNumElements().constant();
  return (gather ? gather.getAxis() == 0 && count >= kMinTableElements : count > 0) ? &operand
                                                                                    : nullptr;
}

StringRef explainSkip(Operation *op) {
  if (OpOperand *weights = findWeights(op))
    return Floats(weights->get().getDefiningOp<ConstantOp>()).areFinite()
               ? ""
               : "a weight is infinite or NaN";
  auto holdsWeights = [](Value v) {
    return v.getDefiningOp<ConstantOp>() && isFloat(elementOf(v)) &&
           typeOf(v).getNumElements() != 0;
  };
  if (!isa<MatMulOp>(op))
    return "";
  if (holdsWeights(op->getOperand(0)))
    return "its weights are the first operand";
  return holdsWeights(op->getOperand(1)) ? "its weights are a batch of matrices" : "";
}

static Operation *findBiasAdd(const Layer &layer) {
  Value result = layer.op->getResult(0);
  auto sum = result.hasOneUse() ? dyn_cast<AddOp>(*result.user_begin()) : nullptr;
  if (!sum || layer.isTable() || sum.getType() != result.getType() ||
      sum->getBlock() != layer.op->getBlock())
    return nullptr;
  ConstantOp bias = biasOf(sum, layer.op);
  if (!bias || !Floats(bias).areFinite())
    return nullptr;
  int64_t axis = layer.channelAxis(rankOf(result)) - (rankOf(result) - rankOf(bias));
  return typeOf(bias).getNumElements() == (axis < 0 ? Dim(1) : shapeOf(bias)[axis]) ? sum : nullptr;
}

SmallVector<Layer, 0> findLayers(func::FuncOp function) {
  SmallVector<Layer, 0> layers;
  Names names;
  function.walk([&](Operation *op) {
    OpOperand *operand = findWeights(op);
    auto weights = operand ? operand->get().getDefiningOp<ConstantOp>() : nullptr;
    if (!weights || !elementOf(weights).isF32() || !Floats(weights).areFinite())
      return;
    Layer &layer = layers.emplace_back(Layer{.op = op,
                                             .weights = weights,
                                             .name = names.take(op->getResult(0)),
                                             .sharesWeights = !weights->hasOneUse()});
    layer.shape.rows = shapeOf(weights)[rowAxisOf(layer)].constant();
    layer.shape.channels = shapeOf(weights)[inputAxisOf(layer)].constant();
    if (auto conv = dyn_cast<ConvOp>(op)) {
      layer.shape.taps = product(Window(conv).extents).constant();
      layer.shape.groups = conv.getGroups();
    }
    layer.biasAdd = findBiasAdd(layer);
  });
  return layers;
}

} // namespace ingot::quantize
