// The quantized operators of ONNX Runtime's own domain, as its quantizers write them.

#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/compose/Products.h"
#include "lib/frontends/onnx/ops/Quantized.h"
#include "lib/frontends/onnx/ops/Sliding.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

//===----------------------------------------------------------------------===//
// Float operators between a dequantize and a quantize
//===----------------------------------------------------------------------===//

/// Input `index` in f32. Its scale and its zero point follow it.
static Formula readReal(Node &node, Builder &b, size_t index, StringRef name) {
  Value given = node.input(index) ? node.input(index) : node.fail("needs the input '{0}'", name);
  return QuantizedOperand{{b, given}, name, std::nullopt}.real(node, index + 1);
}

template <Value (*compose)(Node &, Builder &, Formula)>
static Value importUnaryQLinear(Node &node, Builder &b) {
  Formula x = readReal(node, b, 0, "x");
  return x ? quantizeResult(node, {b, compose(node, b, x)}, 3, elementOf(node.input(0))) : x;
}

template <typename Op>
static Value importBinaryQLinear(Node &node, Builder &b) {
  Formula lhs = readReal(node, b, 0, "a"), rhs = readReal(node, b, 3, "b");
  return quantizeResult(node, lhs.apply<Op>(rhs), 6, elementOf(node.input(0)));
}

static Value composeSigmoid(Node &, Builder &, Formula x) { return x.apply<SigmoidOp>(); }

static Value composeLeakyRelu(Node &node, Builder &b, Formula x) {
  return whereNegative(b, x, x * node.real("alpha", 0.01F));
}

static Value composeSoftmax(Node &node, Builder &, Formula x) {
  std::optional<int64_t> axis = node.axis(node.integer("axis", -1), rankOf(x));
  if (!axis || !node.require("opset"))
    return {};
  // Before opset 13, a row spans `axis` and all later axes.
  Shape rows(shapeOf(x));
  if (node.integer("opset", 0) < 13)
    rows = joinShapes({shapeOf(x).take_front(*axis), product(shapeOf(x).drop_front(*axis))});
  return x.reshape(rows).apply<SoftmaxOp>(*axis).reshape(shapeOf(x));
}

static bool requireChannelsFirst(Node &node) {
  if (node.flag("channels_last"))
    node.fail("'channels_last' is not supported; compile the quantizer's own output, and not a "
              "model that ONNX Runtime has optimized for its kernels");
  return !node.flag("channels_last");
}

static Value composeAveragePool(Node &node, Builder &, Formula x) {
  if (!requireChannelsFirst(node))
    return {};
  return averagePool(node, x, {.hasDilations = false, .hasCeilMode = true});
}

static Value composeGlobalAveragePool(Node &node, Builder &, Formula x) {
  if (!requireChannelsFirst(node) || !node.requireRank(x, 3))
    return {};
  return x.reduce<ReduceMeanOp>(axesFrom(2, x));
}

static Value importQLinearConcat(Node &node, Builder &b) {
  size_t count = node.allInputs().size();
  if ((count - 2) % 3 != 0)
    return node.fail("has {0} inputs, but takes 2, and then 3 for each tensor", count);
  node.require("axis");
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(node.input(2)));
  SmallVector<Value> parts;
  for (size_t index = 2; index < count; index += 3)
    parts.push_back(readReal(node, b, index, "x"));
  return quantizeResult(node, {b, axis ? b.concat(parts, *axis) : nullptr}, 0);
}

static Value importQLinearWhere(Node &node, Builder &b) {
  Formula ifTrue = readReal(node, b, 1, "x"), ifFalse = readReal(node, b, 4, "y");
  return quantizeResult(node, ifTrue.where(node.input(0), ifFalse), 7);
}

static Value importQGemm(Node &node, Builder &b) {
  Value a = ofRank(node, node.input(0), 2, "A"), w = ofRank(node, node.input(3), 2, "B");
  bool transposesA = node.flag("transA"), transposesB = node.flag("transB");
  QuantizedOperand lhs{{b, a}, "a", std::nullopt}, rhs{{b, w}, "b", transposesB ? 1 : 0};
  Value left = lhs.real(node, 1), right = rhs.real(node, 4);
  left = transposesA ? b.transposeMatrix(left) : left;
  right = transposesB ? b.transposeMatrix(right) : right;
  Formula y(b, b.create<MatMulOp>(left, right));
  if (Value bias = y ? node.input(6) : nullptr) {
    if (!elementOf(bias).isSignedInteger(32))
      return node.fail("'C' must be si32, but is {0}", typeOf(bias).str());
    Formula counts = y.like(node.broadcastable(bias, shapeOf(y), "C")).toF32();
    Formula steps = rhs.scale(node, 4);
    steps = steps.reshape({product(shapeOf(steps))}) * lhs.scale(node, 1);
    y = y + counts * steps;
  }
  if (double alpha = node.real("alpha", 1); alpha != 1)
    y = y * alpha;
  return node.input(7) || node.input(8) ? quantizeResult(node, y, 7) : y;
}

//===----------------------------------------------------------------------===//
// Integer products that give floats
//===----------------------------------------------------------------------===//

/// Adds input `index`, if it is there, which has a value for each column.
static Formula addColumnBias(Node &node, Formula y, size_t index) {
  Value bias = y ? node.input(index) : nullptr;
  if (!bias)
    return y;
  return y + y.like(node.vector(bias, shapeOf(y).back(), "bias", "columns")).to(elementOf(y));
}

/// `lhs` times input 1, whose scale and zero point are at those inputs. The bias follows them.
static Value multiplyToFloat(Node &node, Formula lhs, Formula lhsScale, size_t scale, size_t zero) {
  Builder &b = lhs.builder();
  QuantizedOperand rhs = QuantizedOperand::right(node, b, node.input(1));
  Formula sums = lhs.apply<MatMulOp>(rhs.centred(node, node.input(zero))).toF32();
  Formula y = addColumnBias(node, sums * (lhsScale * rhs.scale(node, scale)), zero + 1);
  return dropVectorAxes(b, y.to(elementOf(node.input(scale))), node.input(0), node.input(1));
}

static Value importMatMulIntegerToFloat(Node &node, Builder &b) {
  QuantizedOperand lhs = QuantizedOperand::left(node, b, node.input(0));
  Formula centred = lhs.centred(node, node.input(4));
  return multiplyToFloat(node, centred, lhs.scale(node, 2), 3, 5);
}

static Value importDynamicQuantizeMatMul(Node &node, Builder &b) {
  Formula x = Formula(b, asLeftMatrix(node, b, node.input(0))).toF32();
  if (!x)
    return {};
  Grid grid = fitGrid(x);
  QuantizedOperand lhs{grid.quantize(x), "a", std::nullopt};
  return multiplyToFloat(node, lhs.centred(node, grid.zero), grid.scale, 2, 3);
}

//===----------------------------------------------------------------------===//
// Weights in blocks
//===----------------------------------------------------------------------===//

/// The attribute `bits`, or 0 after an error.
static int64_t readBits(Node &node) {
  int64_t bits = node.integer("bits", 4);
  if (bits == 2 || bits == 4 || bits == 8)
    return bits;
  node.fail("'bits' is {0}, but must be 2, 4 or 8", bits);
  return 0;
}

/// An attribute that is a size, or 0 after an error.
static int64_t readSize(Node &node, StringRef name, int64_t fallback = 0) {
  int64_t size = fallback || node.require(name) ? node.integer(name, fallback) : 0;
  if (size >= 1 && size <= INT32_MAX)
    return size;
  node.fail("'{0}' is {1}, but must be at least 1 and fit 32 bits", name, size);
  return 0;
}

/// Gives each field of `bits` in the last axis a byte of its own. The lowest comes first.
static Formula unpackFields(Formula bytes, int64_t bits) {
  if (!bytes || bits == 8)
    return bytes;
  Shape shape(shapeOf(bytes));
  shape.back() = shape.back() * (8 / bits);
  Formula shifts = (Formula::count(bytes.builder(), 8 / bits) * Dim(bits)).to(elementOf(bytes));
  return (bytes.trail(1).apply<ShrOp>(shifts) & double((1 << bits) - 1)).reshape(shape);
}

/// Input `index` as a matrix. Older writers leave it flat.
static Formula readRows(Node &node, Builder &b, size_t index, int64_t rows, int64_t columns,
                        StringRef role) {
  Value given = node.input(index);
  if (typeOf(given).getNumElements() != rows * columns)
    return {b, node.fail("'{0}' is {1}, but 'K', 'N', 'bits' and 'block_size' need {2} rows of {3}",
                         role, typeOf(given).str(), rows, columns)};
  return {b, b.reshape(given, {rows, columns})};
}

static Value importMatMulNBits(Node &node, Builder &b) {
  int64_t depth = readSize(node, "K"), columns = readSize(node, "N");
  int64_t block = readSize(node, "block_size"), bits = readBits(node);
  if (!depth || !columns || !block || !bits)
    return {};
  // It only permits less precision.
  node.dismiss("accuracy_level");
  if (node.integer("weight_prepacked", 0) != 0 || node.input(4))
    return node.fail("'{0}' is not supported; quantize the model again without it",
                     node.input(4) ? "g_idx" : "weight_prepacked");
  if (block * bits % 8 != 0)
    return node.fail("a block of {0} values of {1} bits does not fill its bytes", block, bits);
  Value zeros = node.input(3);
  bool hasRealZeros = zeros && isFloat(elementOf(zeros));
  for (Value packed : {node.input(1), hasRealZeros ? Value() : zeros})
    if (packed && !elementOf(packed).isUnsignedInteger(8))
      return node.fail("packed values must be ui8, but are {0}", typeOf(packed).str());

  int64_t blocks = llvm::divideCeilSigned(depth, block);
  // The file has a row for each column of the matrix.
  auto readPacked = [&](size_t index, int64_t count, StringRef role) {
    Formula rows = readRows(node, b, index, columns, llvm::divideCeilSigned(count * bits, 8), role);
    return unpackFields(rows, bits).fit(1, count).moveAxis(0, 1);
  };
  auto readReals = [&](size_t index, StringRef role) {
    return readRows(node, b, index, columns, blocks, role).moveAxis(0, 1).toF32();
  };
  Formula integers = readPacked(1, blocks * block, "B");
  Grid grid{readReals(2, "scales"), integers.like(double(1 << (bits - 1))), block, 0};
  if (zeros && !hasRealZeros)
    grid.zero = readPacked(3, blocks, "zero_points");
  Formula weights = grid.dequantize(integers);
  if (hasRealZeros) {
    Formula middle = grid.zero.toF32(),
            offsets = (middle - readReals(3, "zero_points")) * grid.scale;
    weights = weights + offsets.repeat(0, block);
  }
  Value x = node.input(0);
  Formula y(b, multiplyMatrices(node, b, x, weights.fit(0, depth).to(elementOf(x))));
  return addColumnBias(node, y, 5);
}

static Value importGatherBlockQuantized(Node &node, Builder &b) {
  Formula table(b, node.input(0)), scales(b, node.input(2)), zeros(b, node.input(3));
  std::optional<int64_t> gathered = node.axis(node.integer("gather_axis", 0), rankOf(table));
  std::optional<int64_t> axis = node.axis(node.integer("quantize_axis", 1), rankOf(table));
  int64_t block = readSize(node, "block_size", 128), bits = readBits(node);
  if (!gathered || !axis || !block || !bits || !requireQuantized(node, table, zeros, 1))
    return {};
  if (!isFloat(elementOf(scales)))
    return node.fail("'scales' must be floats, but is {0}", typeOf(scales).str());
  bool holdsFields = !packedBitsOf(Value(table));
  if (holdsFields && !elementOf(table).isUnsignedInteger())
    return node.fail("'data' must be int4, uint4 or uint8, but is {0}", typeOf(table).str());
  if (holdsFields)
    table = unpackFields(table, bits);
  if (!table)
    return {};

  Grid grid{perBlock(node, scales, table, *axis, block, "scales"),
            table.like(holdsFields ? double(1 << (bits - 1)) : 0.0), block, *axis};
  if (zeros && grid.scale) {
    int64_t last = rankOf(table) - 1;
    const Dim &needed = shapeOf(grid.scale)[last];
    // A row of them may end in the middle of a byte.
    if (holdsFields && rankOf(zeros) == rankOf(table) &&
        shapeOf(zeros)[last] == ceilDiv(needed, 8 / bits))
      zeros = unpackFields(zeros, bits).fit(last, needed);
    else if (holdsFields)
      return node.fail("'zero_points' is {0}, but must pack {1} values of {2} bits",
                       typeOf(zeros).str(), toString(shapeOf(grid.scale)), bits);
    grid.zero = perBlock(node, zeros, table, *axis, block, "zero_points");
  }
  return grid.dequantize(table).gather(node.input(1), *gathered).to(elementOf(scales));
}

// clang-format off
static constexpr Operator kOperators[] = {
    {"com.microsoft.DynamicQuantizeMatMul", 1, {3, 5}, Floats, importDynamicQuantizeMatMul},
    {"com.microsoft.GatherBlockQuantized", 1, {3, 4}, Packed, importGatherBlockQuantized},
    {"com.microsoft.MatMulIntegerToFloat", 1, {4, 7}, Numbers, importMatMulIntegerToFloat},
    {"com.microsoft.MatMulNBits", 1, {3, 6}, Floats, importMatMulNBits},
    {"com.microsoft.QGemm", 1, {6, 9}, Numbers, importQGemm},
    {"com.microsoft.QLinearAdd", 1, {2, 8}, Numbers, importBinaryQLinear<AddOp>},
    {"com.microsoft.QLinearAveragePool", 1, {2, 5}, Numbers,
     importUnaryQLinear<composeAveragePool>},
    {"com.microsoft.QLinearConcat", 1, {5, kAnyNumber}, Floats, importQLinearConcat},
    {"com.microsoft.QLinearGlobalAveragePool", 1, 5, Numbers,
     importUnaryQLinear<composeGlobalAveragePool>},
    {"com.microsoft.QLinearLeakyRelu", 1, {2, 5}, Numbers, importUnaryQLinear<composeLeakyRelu>},
    {"com.microsoft.QLinearMul", 1, {2, 8}, Numbers, importBinaryQLinear<MulOp>},
    {"com.microsoft.QLinearSigmoid", 1, {2, 5}, Numbers, importUnaryQLinear<composeSigmoid>},
    {"com.microsoft.QLinearSoftmax", 1, {2, 5}, Numbers, importUnaryQLinear<composeSoftmax>},
    {"com.microsoft.QLinearWhere", 1, 9, Bools, importQLinearWhere},
};
// clang-format on

ArrayRef<Operator> contribQuantizedOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
