// Conversions between element types, and between registers and memory.

#include "lib/targets/common/Numbers.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::codegen {
using arith::CmpFPredicate;
using arith::CmpIPredicate;
using graph::isBool;
using graph::isFloat;

static bool isNarrowFloat(Type type) { return type.isF16() || type.isBF16(); }

Type registerType(Type element) {
  if (isFloat(element))
    return isNarrowFloat(element) ? Float32Type::get(element.getContext()) : element;
  return IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth());
}

Type storageType(Type element) {
  if (isFloat(element) && !isNarrowFloat(element))
    return element;
  return IntegerType::get(element.getContext(), 8 * graph::byteWidth(element));
}

namespace {
/// Operations on the 32 bits of an f32.
struct Bits {
  Emitter &e;

  Value number(uint32_t value) const { return e.integer(int32_t(value), e.builder.getI32Type()); }
  Value of(Value real) const {
    return e.create<arith::BitcastOp>(Emitter::shapedLike(e.builder.getI32Type(), real), real);
  }
  Value asFloat(Value bits) const {
    return e.create<arith::BitcastOp>(Emitter::shapedLike(e.builder.getF32Type(), bits), bits);
  }
  Value mask(Value bits, uint32_t m) const { return e.binary<arith::AndIOp>(bits, number(m)); }
  Value merge(Value a, Value b) const { return e.binary<arith::OrIOp>(a, b); }
  Value left(Value bits, uint32_t n) const { return e.binary<arith::ShLIOp>(bits, number(n)); }
  Value right(Value bits, uint32_t n) const { return e.binary<arith::ShRUIOp>(bits, number(n)); }
  Value atLeast(Value bits, uint32_t n) const {
    return e.compare(CmpIPredicate::uge, bits, number(n));
  }
  /// Drops the low `n` bits, rounding to nearest with ties to even.
  Value roundOff(Value bits, uint32_t n) const {
    return right(e.add(e.add(bits, number((1U << (n - 1)) - 1)), mask(right(bits, n), 1)), n);
  }
};
} // namespace

constexpr uint32_t kF32Infinity = 0x7F800000, kF32Magnitude = 0x7FFFFFFF;
/// The exponent biases of f32 and f16 differ by this much, and their fractions by 13 bits.
constexpr uint32_t kRebias = (127 - 15) << 23;

static Value widenHalf(Emitter &e, Value half) {
  Bits bits{e};
  Value magnitude = bits.mask(half, 0x7FFF), shifted = bits.left(magnitude, 13);
  Value count = e.create<arith::SIToFPOp>(bits.asFloat(half).getType(), magnitude);
  Value subnormal = bits.of(e.mul(count, e.number(0x1p-24, count)));
  Value result =
      e.select(bits.atLeast(magnitude, 0x0400), e.add(shifted, bits.number(kRebias)), subnormal);
  result = e.select(bits.atLeast(magnitude, 0x7C00), bits.merge(shifted, bits.number(kF32Infinity)),
                    result);
  return bits.asFloat(bits.merge(result, bits.left(bits.mask(half, 0x8000), 16)));
}

static Value narrowToHalf(Emitter &e, Value value) {
  Bits bits{e};
  Value magnitude = bits.mask(bits.of(value), kF32Magnitude);
  // Near 0.5, an f32's last bit is worth 2^-24, as a subnormal f16's is, so the sum does the
  // rounding.
  Value half = e.number(0.5, value);
  Value subnormal = e.sub(bits.of(e.add(bits.asFloat(magnitude), half)), bits.of(half));
  Value normal = bits.roundOff(e.sub(magnitude, bits.number(kRebias)), 13);
  Value result = e.select(bits.atLeast(magnitude, kRebias + (1U << 23)), normal, subnormal);
  result = e.binary<arith::MinUIOp>(result, bits.number(0x7C00));
  result = e.select(bits.atLeast(magnitude, kF32Infinity + 1), bits.number(0x7E00), result);
  return bits.merge(result, bits.mask(bits.right(bits.of(value), 16), 0x8000));
}

static Value narrowToBfloat(Emitter &e, Value value) {
  Bits bits{e};
  return e.select(e.compare(CmpFPredicate::UNO, value, value), bits.number(0x7FC0),
                  bits.roundOff(bits.of(value), 16));
}

static bool machineConverts(const Emitter &e, Type narrow) {
  return narrow.isF16() ? e.traits.convertsHalves : e.traits.convertsBfloats;
}

Value fromStorage(Emitter &e, Value stored, Type element) {
  if (isBool(element))
    return e.compare(CmpIPredicate::ne, stored, e.number(0, stored));
  if (!isNarrowFloat(element))
    return stored;
  if (machineConverts(e, element)) {
    Value half = e.create<arith::BitcastOp>(Emitter::shapedLike(element, stored), stored);
    return e.create<arith::ExtFOp>(Emitter::shapedLike(registerType(element), stored), half);
  }
  Bits bits{e};
  Value wide =
      e.create<arith::ExtUIOp>(Emitter::shapedLike(e.builder.getI32Type(), stored), stored);
  return element.isF16() ? widenHalf(e, wide) : bits.asFloat(bits.left(wide, 16));
}

Value toStorage(Emitter &e, Value value, Type element) {
  Type type = Emitter::shapedLike(storageType(element), value);
  if (isBool(element))
    return e.create<arith::ExtUIOp>(type, value);
  if (!isNarrowFloat(element))
    return value;
  if (machineConverts(e, element))
    return e.create<arith::BitcastOp>(
        type, e.create<arith::TruncFOp>(Emitter::shapedLike(element, value), value));
  return e.create<arith::TruncIOp>(type, element.isF16() ? narrowToHalf(e, value)
                                                         : narrowToBfloat(e, value));
}

Value roundTo(Emitter &e, Value value, Type element) {
  return isNarrowFloat(element) ? fromStorage(e, toStorage(e, value, element), element) : value;
}

Value constantElement(Emitter &e, Attribute number, Type element) {
  Type type = registerType(element);
  if (auto real = dyn_cast<FloatAttr>(number))
    return e.constant(FloatAttr::get(type, real.getValue().convertToDouble()));
  return e.constant(IntegerAttr::get(type, cast<IntegerAttr>(number).getValue()));
}

Value convert(Emitter &e, Value value, Type from, Type to) {
  Type type = Emitter::shapedLike(registerType(to), value);
  if (isBool(to))
    return isFloat(from) ? e.compare(CmpFPredicate::UNE, value, e.number(0, value))
                         : e.compare(CmpIPredicate::ne, value, e.number(0, value));
  if (isFloat(from) && !isFloat(to)) {
    StringRef name = to.isSignedInteger() ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
    return e.create<LLVM::CallIntrinsicOp>(type, e.builder.getStringAttr(name), ValueRange(value))
        .getResult(0);
  }
  if (!isFloat(from) && isFloat(to))
    return roundTo(e,
                   from.isSignedInteger() ? Value(e.create<arith::SIToFPOp>(type, value))
                                          : e.create<arith::UIToFPOp>(type, value),
                   to);
  if (type == value.getType())
    return roundTo(e, value, to);
  bool narrows =
      registerType(to).getIntOrFloatBitWidth() < registerType(from).getIntOrFloatBitWidth();
  if (isFloat(to))
    return narrows ? roundTo(e, e.create<arith::TruncFOp>(type, value), to)
                   : e.create<arith::ExtFOp>(type, value);
  if (narrows)
    return e.create<arith::TruncIOp>(type, value);
  return from.isSignedInteger() ? Value(e.create<arith::ExtSIOp>(type, value))
                                : e.create<arith::ExtUIOp>(type, value);
}

} // namespace ingot::codegen
