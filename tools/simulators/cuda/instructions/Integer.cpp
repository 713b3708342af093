// Integer arithmetic, which wraps around unless it says .sat.

#include "tools/simulators/cuda/instructions/Lanes.h"

namespace ingot::sim {
namespace {

using enum Type;
using Wide = __int128;

/// Twice as wide as `T`, with the same signedness.
template <typename T>
using Doubled = std::conditional_t<
    sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, Wide, unsigned __int128>,
    std::conditional_t<sizeof(T) == 4, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>,
                       std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>>>;

template <typename T>
Lane<T> highProduct(T a, T b) {
  return Doubled<T>{a} * b >> 8 * sizeof(T);
}

Type integerType(Decoder &d) { return d.type({U16, U32, U64, S16, S32, S64}); }
int32_t clampToS32(int64_t value) { return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX); }

/// Decodes .s16x2 and .u16x2, which apply `Op` to both halves.
template <typename Op>
bool takePairs(Decoder &d, Op) {
  std::optional<unsigned> sign = d.takeOneOf({"u16x2", "s16x2"});
  if (!sign)
    return false;
  d.needs(90, 80);
  d.inst.mode = *sign;
  laneByLane(d, [](uint32_t a, uint32_t b, const Instruction &inst) -> uint32_t {
    auto half = [&](unsigned shift) -> uint32_t {
      int32_t x = extend(a >> shift, 16, inst.mode), y = extend(b >> shift, 16, inst.mode);
      return static_cast<uint32_t>(Op()(x, y)) << 16 >> (16 - shift);
    };
    return half(0) | half(16);
  });
  return true;
}

// The carry chain: add.cc, addc, sub.cc, subc, mad.cc and madc.

enum CarryOp : uint8_t { Add, Subtract, AddLowProduct, AddHighProduct };
enum CarryFlag : uint8_t { ReadsCarry = 1, WritesCarry = 2 };

void runWithCarry(Warp &warp, const Instruction &inst, Mask active) {
  unsigned bits = bitsOf(inst.type);
  forEachLane(active, [&](unsigned lane) {
    unsigned __int128 a = warp.get(inst, 1, lane), b = warp.get(inst, 2, lane);
    if (inst.mode >= AddLowProduct) {
      auto widen = [&](uint64_t x) -> unsigned __int128 {
        return isSigned(inst.type) ? Wide{static_cast<int64_t>(extend(x, bits, true))} : Wide{x};
      };
      a = extend(widen(a) * widen(b) >> (inst.mode == AddHighProduct ? bits : 0), bits, false);
      b = warp.get(inst, 3, lane);
    }
    b += (inst.option & ReadsCarry) && (warp.carry >> lane & 1);
    unsigned __int128 sum = inst.mode == Subtract ? a - b : a + b;
    warp.set(inst, 0, lane, sum);
    if (inst.option & WritesCarry)
      warp.carry = (warp.carry & ~kLaneBit[lane]) | Mask(sum >> bits & 1) << lane;
  });
}

void decodeWithCarry(Decoder &d, CarryOp op, unsigned flags) {
  bool product = op == AddLowProduct;
  d.inst.mode = op + (product ? d.requireOneOf({"lo", "hi"}) : 0);
  d.inst.option = flags | (d.take("cc") ? WritesCarry : 0);
  d.inst.type = d.type({U32, S32, U64, S64});
  d.result(d.inst.type);
  for (int i = 0; i < 2 + product; ++i)
    d.source(d.inst.type);
  d.inst.run = runWithCarry;
}

template <typename Op>
void decodeAddOrSubtract(Decoder &d) {
  constexpr bool kAdds = std::is_same_v<Op, std::plus<>>;
  if (d.take("cc"))
    return decodeWithCarry(d, kAdds ? Add : Subtract, WritesCarry);
  if (kAdds && takePairs(d, Op()))
    return;
  if (d.take("sat")) {
    d.type({S32});
    return laneByLane(d, [](int32_t a, int32_t b) { return clampToS32(Op()(int64_t{a}, b)); });
  }
  withBits(integerType(d),
           [&]<typename T>(T) { lanewise(d, [](T a, T b) -> T { return Op()(a, b); }); });
}

/// mad is mul with an addend.
template <bool kAddend>
void decodeMultiply(Decoder &d) {
  if (kAddend && d.take("cc"))
    return decodeWithCarry(d, AddLowProduct, WritesCarry);
  auto finish = [&]<typename T, typename Result, typename Product>(T, Result, Product) {
    using Bits = std::make_unsigned_t<Result>;
    if constexpr (kAddend)
      lanewise(d, [](T a, T b, Bits c) -> Bits { return Lane<Bits>(Product()(a, b)) + c; });
    else
      lanewise(d, [](T a, T b) -> Bits { return Product()(a, b); });
  };
  unsigned part = d.requireOneOf({"lo", "hi", "wide"});
  Type type = part == 2 ? d.type({U16, U32, S16, S32}) : integerType(d);
  if (part == 0)
    return withBits(type, [&]<typename T>(T zero) {
      finish(zero, zero, [](T a, T b) { return Lane<T>{a} * b; });
    });
  withInteger(type, [&]<typename T>(T zero) {
    if (part == 1)
      finish(zero, zero, [](T a, T b) { return highProduct(a, b); });
    else if constexpr (sizeof(T) < 8)
      finish(zero, Doubled<T>{}, [](T a, T b) { return Doubled<T>{a} * b; });
  });
}

template <bool kAddend>
void decodeMultiply24(Decoder &d) {
  d.inst.mode = d.requireOneOf({"lo", "hi"});
  d.inst.type = d.type({U32, S32});
  static constexpr auto kProduct = [](uint32_t a, uint32_t b, const Instruction &inst) -> uint32_t {
    bool sign = isSigned(inst.type);
    return extend(a, 24, sign) * extend(b, 24, sign) >> 16 * inst.mode;
  };
  if (kAddend)
    laneByLane(d, [](uint32_t a, uint32_t b, uint32_t c, const Instruction &inst) -> uint32_t {
      return kProduct(a, b, inst) + c;
    });
  else
    laneByLane(d, kProduct);
}

/// The result of a division by zero is unspecified.
template <bool kRemainder>
void decodeDivide(Decoder &d) {
  withInteger(integerType(d), [&]<typename T>(T) {
    laneByLane(d, [](T a, T b) -> T {
      if (b == 0)
        return -1;
      if (std::is_signed_v<T> && b == T(-1))
        return kRemainder ? 0 : -Lane<T>(a);
      return kRemainder ? a % b : a / b;
    });
  });
}

template <bool kMaximum>
void decodeExtreme(Decoder &d) {
  static constexpr auto kPick = [](auto a, auto b) { return (a > b) == kMaximum ? a : b; };
  if (d.take("relu")) {
    d.needs(90, 80);
    d.type({S32});
    return lanewise(d, [](int32_t a, int32_t b) { return std::max(kPick(a, b), 0); });
  }
  if (!takePairs(d, kPick))
    withInteger(integerType(d),
                [&]<typename T>(T) { lanewise(d, [](T a, T b) -> T { return kPick(a, b); }); });
}

template <bool kAbsolute>
void decodeNegate(Decoder &d) {
  withBits(d.type({S16, S32, S64}), [&]<typename T>(T) {
    lanewise(d, [](T a) -> T { return !kAbsolute || std::make_signed_t<T>(a) < 0 ? -a : a; });
  });
}

void decodeSad(Decoder &d) {
  withInteger(integerType(d), [&]<typename T>(T) {
    laneByLane(d, [](T a, T b, T c) -> T {
      return Lane<T>(std::max(a, b)) - Lane<T>(std::min(a, b)) + Lane<T>(c);
    });
  });
}

void decodeDp4a(Decoder &d) {
  d.inst.type = d.type({U32, S32});
  d.inst.sourceType = d.type({U32, S32});
  lanewise(d, [](uint32_t a, uint32_t b, uint32_t c, const Instruction &inst) -> uint32_t {
    uint32_t signA = isSigned(inst.type) << 7, signB = isSigned(inst.sourceType) << 7;
    for (unsigned shift = 0; shift < 32; shift += 8)
      c += (((a >> shift & 0xff) ^ signA) - signA) * (((b >> shift & 0xff) ^ signB) - signB);
    return c;
  });
}

} // namespace

void addIntegerOpcodes(Opcodes &opcodes) {
  opcodes.insert({
      {"abs", decodeNegate<true>},
      {"add", decodeAddOrSubtract<std::plus<>>},
      {"addc", [](Decoder &d) { decodeWithCarry(d, Add, ReadsCarry); }},
      {"div", decodeDivide<false>},
      {"dp4a", decodeDp4a},
      {"mad", decodeMultiply<true>},
      {"mad24", decodeMultiply24<true>},
      {"madc", [](Decoder &d) { decodeWithCarry(d, AddLowProduct, ReadsCarry); }},
      {"max", decodeExtreme<true>},
      {"min", decodeExtreme<false>},
      {"mul", decodeMultiply<false>},
      {"mul24", decodeMultiply24<false>},
      {"neg", decodeNegate<false>},
      {"rem", decodeDivide<true>},
      {"sad", decodeSad},
      {"sub", decodeAddOrSubtract<std::minus<>>},
      {"subc", [](Decoder &d) { decodeWithCarry(d, Subtract, ReadsCarry); }},
  });
}

} // namespace ingot::sim
