// Creates TOSA ops, in forms that Vela 5.2 compiles rightly, and has upstream check them.

#include "lib/targets/npu/Tosa.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

namespace ingot::npu {

constexpr auto kNanMode = tosa::NanPropagationMode::PROPAGATE;

static Operation *behindReshape(Value x) {
  auto reshape = x.getDefiningOp<tosa::ReshapeOp>();
  return (reshape ? reshape.getInput1() : x).getDefiningOp();
}

template <typename Op, typename... Arguments>
Value TosaBuilder::create(ArrayRef<int64_t> sizes, Type element, Arguments &&...arguments) {
  return Op::create(builder, location, RankedTensorType::get(sizes, element),
                    std::forward<Arguments>(arguments)...);
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

Value TosaBuilder::constant(ArrayRef<int8_t> numbers, ArrayRef<int64_t> sizes) {
  auto type = RankedTensorType::get(sizes, builder.getI8Type());
  return tosa::ConstOp::create(builder, location, type, DenseElementsAttr::get(type, numbers));
}

Value TosaBuilder::constant(ArrayRef<int32_t> numbers, ArrayRef<int64_t> sizes) {
  auto type = RankedTensorType::get(sizes, builder.getI32Type());
  return tosa::ConstOp::create(builder, location, type, DenseElementsAttr::get(type, numbers));
}

Value TosaBuilder::single(int64_t number, Type element) {
  return element.isInteger(8) ? constant(std::array{int8_t(number)}, 1)
                              : constant(std::array{int32_t(number)}, 1);
}

Value TosaBuilder::shape(ArrayRef<int64_t> sizes) {
  return tosa::ConstShapeOp::create(builder, location,
                                    tosa::shapeType::get(builder.getContext(), int(sizes.size())),
                                    builder.getIndexTensorAttr(sizes));
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

Value TosaBuilder::reshape(Value x, ArrayRef<int64_t> sizes) {
  if (sizesOf(x) == sizes)
    return x;
  // Only the last of several in a row is of use.
  if (auto earlier = x.getDefiningOp<tosa::ReshapeOp>())
    return reshape(earlier.getInput1(), sizes);
  return create<tosa::ReshapeOp>(sizes, getElementTypeOrSelf(x), x, shape(sizes));
}

/// Axes of extent 1 are dropped, and those that stay side by side are joined.
Value TosaBuilder::transpose(Value x, ArrayRef<int64_t> order) {
  ArrayRef<int64_t> sizes = sizesOf(x);
  auto moved = llvm::filter_to_vector(order, [&](int64_t axis) { return sizes[axis] > 1; });
  auto kept = llvm::to_vector(moved);
  llvm::sort(kept);
  Sizes joined, places(sizes.size(), -1);
  for (auto [i, axis] : llvm::enumerate(kept)) {
    const int64_t *place = llvm::find(moved, axis);
    if (i > 0 && place != moved.begin() && place[-1] == kept[i - 1]) {
      joined.back() *= sizes[axis];
    } else {
      places[axis] = int64_t(joined.size());
      joined.push_back(sizes[axis]);
    }
  }
  auto simple = llvm::filter_to_vector(applyPermutation(places, order),
                                       [](int64_t place) { return place >= 0; });
  Sizes result(applyPermutation(sizes, order));
  // Vela merges two transposes without regard to a reshape between them.
  if (simple.size() > 1 && isa_and_nonnull<tosa::TransposeOp>(behindReshape(x)))
    x = isolate(x);
  if (simple.size() > 1)
    x = create<tosa::TransposeOp>(applyPermutation(joined, simple), getElementTypeOrSelf(x),
                                  reshape(x, joined), llvm::to_vector_of<int32_t>(simple));
  return reshape(x, result);
}

Value TosaBuilder::slice(Value x, ArrayRef<int64_t> starts, ArrayRef<int64_t> sizes) {
  if (sizesOf(x) == sizes)
    return x;
  Value first = shape(starts);
  return create<tosa::SliceOp>(sizes, getElementTypeOrSelf(x), x, first, shape(sizes));
}

Value TosaBuilder::slice(Value x, int64_t axis, int64_t start, int64_t count) {
  Sizes sizes(sizesOf(x)), starts(sizes.size(), 0);
  starts[axis] = start;
  sizes[axis] = count;
  return slice(x, starts, sizes);
}

/// MLIR 22 takes no pad of more than three axes at level 8K, because it counts the amounts.
Value TosaBuilder::extend(Value x, int64_t first, ArrayRef<int64_t> amounts, int64_t fill) {
  if (llvm::all_of(amounts, [](int64_t amount) { return amount == 0; }))
    return x;
  size_t count = amounts.size() / 2;
  Sizes sizes(sizesOf(x)), view(sizesOf(x).slice(first, count)), margins(amounts);
  if (int64_t outer = llvm::product_of(sizesOf(x).take_front(first)); outer > 1) {
    view.insert(view.begin(), outer);
    margins.insert(margins.begin(), 2, 0);
  }
  if (first + count < sizes.size()) {
    view.push_back(llvm::product_of(sizesOf(x).drop_front(first + count)));
    margins.append(2, 0);
  }
  if (view.size() > 3) {
    Value partly = extend(x, first + 1, amounts.drop_front(2), fill);
    return extend(partly, first, amounts.take_front(2), fill);
  }
  x = reshape(x, view);
  for (auto [i, amount] : llvm::enumerate(margins))
    view[i / 2] += amount;
  for (auto [i, amount] : llvm::enumerate(amounts))
    sizes[first + i / 2] += amount;
  Type element = getElementTypeOrSelf(x);
  Value listed = shape(margins);
  return reshape(create<tosa::PadOp>(view, element, x, listed, single(fill, element)), sizes);
}

Value TosaBuilder::pad(Value x, ArrayRef<int64_t> before, ArrayRef<int64_t> after, int64_t fill) {
  Sizes amounts, starts, sizes;
  for (auto [size, first, last] : llvm::zip_equal(sizesOf(x), before, after)) {
    amounts.append({std::max<int64_t>(first, 0), std::max<int64_t>(last, 0)});
    starts.push_back(std::max<int64_t>(-first, 0));
    sizes.push_back(size + first + last);
  }
  return slice(extend(x, 0, amounts, fill), starts, sizes);
}

Value TosaBuilder::concat(ArrayRef<Value> parts, int64_t axis) {
  // The longest list of tensors at TOSA's level 8K.
  constexpr size_t kMaxParts = 64;
  if (parts.size() == 1)
    return parts[0];
  if (parts.size() > kMaxParts) {
    size_t half = parts.size() / 2;
    return concat({concat(parts.take_front(half), axis), concat(parts.drop_front(half), axis)},
                  axis);
  }
  Sizes sizes(sizesOf(parts[0]));
  for (Value part : parts.drop_front())
    sizes[axis] += sizesOf(part)[axis];
  return create<tosa::ConcatOp>(sizes, getElementTypeOrSelf(parts[0]), parts, uint32_t(axis));
}

Value TosaBuilder::tile(Value x, int64_t axis, int64_t times) {
  Sizes sizes(sizesOf(x)), multiples(sizes.size(), 1);
  sizes[axis] *= times;
  multiples[axis] = times;
  return create<tosa::TileOp>(sizes, getElementTypeOrSelf(x), x, shape(multiples));
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Sizes TosaBuilder::alignRanks(Value &lhs, Value &rhs) {
  Sizes result(std::max(sizesOf(lhs).size(), sizesOf(rhs).size()), 1);
  for (Value *side : {&lhs, &rhs}) {
    Sizes sizes(result.size() - sizesOf(*side).size(), 1);
    llvm::append_range(sizes, sizesOf(*side));
    *side = reshape(*side, sizes);
    for (auto [size, own] : llvm::zip_equal(result, sizes))
      size = std::max(size, own);
  }
  return result;
}

Value TosaBuilder::binary(Binary kind, Value lhs, Value rhs) {
  Sizes sizes = alignRanks(lhs, rhs);
  Type element = getElementTypeOrSelf(lhs);
  switch (kind) {
  case Binary::Add:
    return create<tosa::AddOp>(sizes, element, lhs, rhs);
  case Binary::Sub:
    return create<tosa::SubOp>(sizes, element, lhs, rhs);
  case Binary::Max:
    return create<tosa::MaximumOp>(sizes, element, lhs, rhs, kNanMode);
  case Binary::Min:
    return create<tosa::MinimumOp>(sizes, element, lhs, rhs, kNanMode);
  }
  llvm_unreachable("all kinds are covered");
}

Value TosaBuilder::mul(Value lhs, Value rhs, int64_t shift) {
  Sizes sizes = alignRanks(lhs, rhs);
  return create<tosa::MulOp>(sizes, builder.getI32Type(), lhs, rhs,
                             single(shift, builder.getI8Type()));
}

Value TosaBuilder::rescale(Value x, const Scaling &scaling, unsigned bits) {
  Type element = builder.getIntegerType(bits);
  auto count = int64_t(scaling.multipliers.size());
  Value multipliers = constant(scaling.multipliers, count),
        shifts = constant(scaling.shifts, count);
  Value inputZero = single(scaling.inputZero, getElementTypeOrSelf(x));
  return create<tosa::RescaleOp>(sizesOf(x), element, x, multipliers, shifts, inputZero,
                                 single(scaling.outputZero, element), /*scale32=*/true,
                                 tosa::RoundingMode::SINGLE_ROUND, /*per_channel=*/count > 1,
                                 /*input_unsigned=*/false, /*output_unsigned=*/false);
}

Value TosaBuilder::clamp(Value x, graph::IntegerRange range) {
  if (range.contains({INT8_MIN, INT8_MAX}))
    return x;
  return create<tosa::ClampOp>(sizesOf(x), builder.getI8Type(), x,
                               builder.getI8IntegerAttr(int8_t(range.least)),
                               builder.getI8IntegerAttr(int8_t(range.most)), kNanMode);
}

Value TosaBuilder::table(Value x, ArrayRef<int8_t> entries) {
  // Vela would join the two, and on a small U55 leave no room for the table.
  if (isa_and_nonnull<tosa::TransposeOp>(behindReshape(x)))
    x = isolate(x);
  return create<tosa::TableOp>(sizesOf(x), builder.getI8Type(), x,
                               constant(entries, int64_t(entries.size())));
}

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

static Sizes slide(Value x, const Sliding &sliding) {
  Sizes sizes(sizesOf(x));
  for (size_t axis : {0, 1}) {
    int64_t room = sizes[1 + axis] + sliding.pads[2 * axis] + sliding.pads[2 * axis + 1] -
                   (sliding.taps[axis] - 1) * sliding.dilations[axis] - 1;
    sizes[1 + axis] = room / sliding.strides[axis] + 1;
  }
  return sizes;
}

Value TosaBuilder::isolate(Value x) {
  Sizes sizes(sizesOf(x)), image(4, 1);
  for (auto [i, size] : llvm::enumerate(llvm::reverse(sizes)))
    image[3 - std::min<size_t>(i, 2)] *= size;
  return reshape(maxPool(reshape(x, image), {}), sizes);
}

/// Vela takes a batch apart without regard to a slice that it has merged into the window.
static bool isSlicedBatch(Value x) {
  return sizesOf(x)[0] > 1 && isa_and_nonnull<tosa::SliceOp>(behindReshape(x));
}

/// Vela makes this a convolution's own padding, even if that stands for another zero point.
static bool isPaddedWithZeros(Value x) {
  auto pad = dyn_cast_or_null<tosa::PadOp>(behindReshape(x));
  return pad && matchPattern(pad.getPadConst(), m_Zero());
}

Value TosaBuilder::conv(Value x, int64_t zero, Value filter, int64_t filterZero, Value bias,
                        const Sliding &sliding, bool isDepthwise) {
  if (isSlicedBatch(x) || isPaddedWithZeros(x))
    x = isolate(x);
  Sizes sizes = slide(x, sliding);
  sizes.back() = sizesOf(bias)[0];
  Type word = builder.getI32Type();
  Value zeros[] = {single(zero, builder.getI8Type()), single(filterZero, builder.getI8Type())};
  ArrayRef<int64_t> pads = sliding.pads, strides = sliding.strides, dilations = sliding.dilations;
  if (isDepthwise)
    return create<tosa::DepthwiseConv2DOp>(sizes, word, x, filter, bias, zeros[0], zeros[1], pads,
                                           strides, dilations, word, /*local_bound=*/false);
  return create<tosa::Conv2DOp>(sizes, word, x, filter, bias, zeros[0], zeros[1], pads, strides,
                                dilations, word, /*local_bound=*/false);
}

Value TosaBuilder::maxPool(Value x, const Sliding &sliding) {
  if (isSlicedBatch(x))
    x = isolate(x);
  ArrayRef<int64_t> taps = sliding.taps, strides = sliding.strides, pads = sliding.pads;
  return create<tosa::MaxPool2dOp>(slide(x, sliding), builder.getI8Type(), x, taps, strides, pads,
                                   kNanMode);
}

//===----------------------------------------------------------------------===//
// Validation
//===----------------------------------------------------------------------===//

void registerCodeGeneration(DialectRegistry &registry) { registry.insert<tosa::TosaDialect>(); }

std::optional<std::string> findTosaDefect(ModuleOp module) {
  std::optional<std::string> defect;
  ScopedDiagnosticHandler handler(module.getContext(), [&](Diagnostic &diagnostic) {
    if (!defect && diagnostic.getSeverity() == DiagnosticSeverity::Error)
      defect = diagnostic.str();
  });
  PassManager passes(module.getContext());
  passes.addPass(tosa::createTosaAttachTarget({.profiles = {"pro_int"}}));
  passes.addPass(tosa::createTosaValidation({.strictOpSpecAlignment = true}));
  if (succeeded(verify(module)) && succeeded(passes.run(module)))
    return std::nullopt;
  return defect.value_or("");
}

} // namespace ingot::npu
