// Logic, shifts, bit fields and permutations.

#include "tools/simulators/cuda/instructions/Lanes.h"

namespace ingot::sim {
namespace {

using enum Type;

uint64_t lowBits(uint64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

template <typename Op>
void decodeLogic(Decoder &d) {
  Type type = d.type({Pred, B16, B32, B64});
  if (type != Pred)
    return withBits(type,
                    [&]<typename T>(T) { lanewise(d, [](T a, T b) -> T { return Op()(a, b); }); });
  d.result(Pred);
  d.source(Pred);
  d.source(Pred);
  d.inst.run = [](Warp &warp, const Instruction &inst, Mask active) {
    warp.setPredicate(inst, 0, active, Op()(warp.predicate(inst, 1), warp.predicate(inst, 2)));
  };
}

void decodeNot(Decoder &d) {
  Type type = d.type({Pred, B16, B32, B64});
  if (type != Pred)
    return withBits(type, [&]<typename T>(T) { lanewise(d, [](T a) -> T { return ~a; }); });
  d.result(Pred);
  d.source(Pred);
  d.inst.run = [](Warp &warp, const Instruction &inst, Mask active) {
    warp.setPredicate(inst, 0, active, ~warp.predicate(inst, 1));
  };
}

void decodeLop3(Decoder &d) {
  d.type({B32});
  lanewise(d, [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; ++row)
      result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
  });
}

// A count past the width shifts everything out.

void decodeShl(Decoder &d) {
  withBits(d.type({B16, B32, B64}), [&]<typename T>(T) {
    lanewise(d, [](T a, uint32_t n) -> T { return n < 8 * sizeof(T) ? Lane<T>{a} << n : 0; });
  });
}

void decodeShr(Decoder &d) {
  withInteger(d.type({B16, B32, B64, U16, U32, U64, S16, S32, S64}), [&]<typename T>(T) {
    lanewise(d, [](T a, uint32_t n) -> T {
      constexpr uint32_t kLast = 8 * sizeof(T) - 1;
      return std::is_signed_v<T> || n <= kLast ? a >> std::min(n, kLast) : 0;
    });
  });
}

void decodeShf(Decoder &d) {
  d.inst.mode = d.requireOneOf({"r", "l"});
  d.inst.option = d.requireOneOf({"wrap", "clamp"});
  d.type({B32});
  lanewise(d, [](uint32_t low, uint32_t high, uint32_t n, const Instruction &inst) -> uint32_t {
    n = inst.option ? std::min(n, 32U) : n & 31;
    return (uint64_t{high} << 32 | low) >> (inst.mode ? 32 - n : n);
  });
}

void decodePrmt(Decoder &d) {
  d.type({B32});
  lanewise(d, [](uint32_t a, uint32_t b, uint32_t selectors) {
    uint32_t result = 0;
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) {
      uint32_t selector = selectors >> 4 * i;
      uint32_t byte = (selector & 4 ? b : a) >> 8 * (selector & 3);
      result |= ((selector & 8 ? -(byte >> 7 & 1) : byte) & 0xff) << 8 * i;
    }
    return result;
  });
}

void decodeBfe(Decoder &d) {
  withInteger(d.type({U32, U64, S32, S64}), [&]<typename T>(T) {
    if constexpr (sizeof(T) >= 4)
      lanewise(d, [](T a, uint32_t start, uint32_t length) -> T {
        constexpr uint32_t kBits = 8 * sizeof(T);
        start &= 0xff;
        length &= 0xff;
        if (length == 0 || (start >= kBits && !std::is_signed_v<T>))
          return 0;
        uint32_t above = kBits - std::min(start + length, kBits);
        return T(Lane<T>(a) << above) >> std::min(above + start, kBits - 1);
      });
  });
}

void decodeBfi(Decoder &d) {
  withBits(d.type({B32, B64}), [&]<typename T>(T) {
    laneByLane(d, [](T field, T base, uint32_t start, uint32_t length) -> T {
      start &= 0xff;
      if (start >= 8 * sizeof(T))
        return base;
      uint64_t mask = lowBits(length & 0xff) << start;
      return (base & ~mask) | (uint64_t{field} << start & mask);
    });
  });
}

void decodeBfind(Decoder &d) {
  d.inst.mode = d.take("shiftamt");
  withInteger(d.type({U32, U64, S32, S64}), [&]<typename T>(T) {
    laneByLane(d, [](T a, const Instruction &inst) -> uint32_t {
      uint32_t width = std::bit_width(Lane<T>(std::cmp_less(a, 0) ? ~a : a));
      return inst.mode && width ? 8 * sizeof(T) - width : width - 1;
    });
  });
}

void decodeBmsk(Decoder &d) {
  d.needs(70, 76);
  d.inst.option = d.requireOneOf({"wrap", "clamp"});
  d.type({B32});
  laneByLane(d, [](uint32_t start, uint32_t length, const Instruction &inst) -> uint32_t {
    return inst.option ? lowBits(length) << std::min(start, 32U)
                       : lowBits(length & 31) << (start & 31);
  });
}

void decodeSzext(Decoder &d) {
  d.needs(70, 76);
  d.inst.option = d.requireOneOf({"wrap", "clamp"});
  d.inst.type = d.type({U32, S32});
  laneByLane(d, [](uint32_t a, uint32_t bits, const Instruction &inst) -> uint32_t {
    bits = inst.option ? std::min(bits, 32U) : bits & 31;
    return bits ? extend(a, bits, isSigned(inst.type)) : 0;
  });
}

void decodeBrev(Decoder &d) {
  withBits(d.type({B32, B64}), [&]<typename T>(T) {
    laneByLane(d, [](T a) -> T {
      T reversed = 0;
      for (size_t bit = 0; bit < 8 * sizeof(T); ++bit)
        reversed = T(reversed << 1 | (a >> bit & 1));
      return reversed;
    });
  });
}

template <bool kLeadingZeros>
void decodeCount(Decoder &d) {
  withBits(d.type({B32, B64}), [&]<typename T>(T) {
    laneByLane(
        d, [](T a) -> uint32_t { return kLeadingZeros ? std::countl_zero(a) : std::popcount(a); });
  });
}

} // namespace

void addBitOpcodes(Opcodes &opcodes) {
  opcodes.insert({
      {"and", decodeLogic<std::bit_and<>>},
      {"bfe", decodeBfe},
      {"bfi", decodeBfi},
      {"bfind", decodeBfind},
      {"bmsk", decodeBmsk},
      {"brev", decodeBrev},
      {"clz", decodeCount<true>},
      {"lop3", decodeLop3},
      {"not", decodeNot},
      {"or", decodeLogic<std::bit_or<>>},
      {"popc", decodeCount<false>},
      {"prmt", decodePrmt},
      {"shf", decodeShf},
      {"shl", decodeShl},
      {"shr", decodeShr},
      {"szext", decodeSzext},
      {"xor", decodeLogic<std::bit_xor<>>},
  });
}

} // namespace ingot::sim
