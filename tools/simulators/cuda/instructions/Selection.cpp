// Moves, comparisons and selections.

#include "tools/simulators/cuda/instructions/Formats.h"
#include "tools/simulators/cuda/instructions/Lanes.h"

namespace ingot::sim {
namespace {

using enum Type;

template <typename Whole, typename Part, unsigned kCount>
void pack(Warp &warp, const Instruction &inst, Mask active) {
  Lanes<Lane<Whole>> whole{};
  for (unsigned i = 0; i < kCount; ++i)
    for (unsigned lane = 0; lane < kLanes; ++lane)
      whole[lane] |= Lane<Whole>{laneOf<Part>(warp, inst, 1 + i, lane)} << i * 8 * sizeof(Part);
  setLanes(warp, inst.operands[0], active, whole);
}

template <typename Whole, typename Part, unsigned kCount>
void unpack(Warp &warp, const Instruction &inst, Mask active) {
  for (unsigned i = 0; i < kCount; ++i) {
    Lanes<uint32_t> part;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      part[lane] = laneOf<Whole>(warp, inst, kCount, lane) >> i * 8 * sizeof(Part);
    setLanes(warp, inst.operands[i], active, part);
  }
}

template <typename Whole, typename Part>
void decodeParts(Decoder &d, Type whole, Type part) {
  constexpr unsigned kCount = sizeof(Whole) / sizeof(Part);
  if (d.peek().vectorLength > 1) {
    d.results(part, kCount);
    d.source(whole);
    d.inst.run = vectorised<unpack<Whole, Part, kCount>>();
  } else {
    d.result(whole);
    d.sources(part, kCount);
    d.inst.run = vectorised<pack<Whole, Part, kCount>>();
  }
}

void decodeMov(Decoder &d) {
  Type type = d.type({Pred, B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64});
  unsigned parts = std::max(d.peek().vectorLength, d.peek(1).vectorLength);
  if (parts == 2 && type == B16)
    return decodeParts<uint16_t, uint8_t>(d, B16, B8);
  if (parts > 1 && type == B32)
    return parts == 2 ? decodeParts<uint32_t, uint16_t>(d, B32, B16)
                      : decodeParts<uint32_t, uint8_t>(d, B32, B8);
  if (parts > 1 && type == B64)
    return parts == 2 ? decodeParts<uint64_t, uint32_t>(d, B64, B32)
                      : decodeParts<uint64_t, uint16_t>(d, B64, B16);
  d.result(type);
  d.source(type);
  if (type == Pred)
    d.inst.run = [](Warp &warp, const Instruction &inst, Mask active) {
      warp.setPredicate(inst, 0, active, warp.predicate(inst, 1));
    };
  else
    withBits(type, [&]<typename T>(T) { runLanewise(d, [](T a) { return a; }); });
}

void decodeSelp(Decoder &d) {
  Type type = d.type({B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64});
  d.result(type);
  d.source(type);
  d.source(type);
  d.source(Pred);
  withBits(type, [&]<typename T>(T) {
    runLanewise(d, [](T a, T b, bool first) { return first ? a : b; });
  });
}

// A comparison is the set of relations for which it holds, kept in `mode`.
enum Relation : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
// How it is combined with a predicate, kept in `option`.
enum Combination : uint8_t { And, Or, Xor };

/// `Read` gives the number in a lane, or in its upper half.
template <typename T, typename Read>
[[gnu::always_inline]] inline Mask compare(const Warp &warp, const Instruction &inst,
                                           unsigned operand, bool upper) {
  Mask holds = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    auto a = Read()(laneOf<T>(warp, inst, operand, lane), inst, upper);
    auto b = Read()(laneOf<T>(warp, inst, operand + 1, lane), inst, upper);
    unsigned relation = a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered;
    holds |= relation & inst.mode ? kLaneBit[lane] : 0;
  }
  return holds;
}

Mask combine(const Instruction &inst, Mask holds, Mask other) {
  return inst.option == And ? holds & other : inst.option == Or ? holds | other : holds ^ other;
}

template <typename T, typename Read>
void setPredicates(Warp &warp, const Instruction &inst, Mask active) {
  Mask first = compare<T, Read>(warp, inst, 2, false), second = ~first;
  if (std::is_same_v<T, uint32_t> && inst.count == 2)
    second = compare<T, Read>(warp, inst, 2, true);
  Mask other = warp.predicate(inst, 4);
  warp.setPredicate(inst, 0, active, combine(inst, first, other));
  warp.setPredicate(inst, 1, active, combine(inst, second, other));
}

uint8_t takeRelations(Decoder &d, Type type) {
  if (!isFloat(type) && !isSigned(type))
    if (std::optional<unsigned> index = d.takeOneOf({"lo", "ls", "hi", "hs"}))
      return std::array<uint8_t, 4>{Less, Less | Equal, Greater, Greater | Equal}[*index];
  if (isFloat(type))
    if (auto index = d.takeOneOf({"num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"}))
      return (Less | Equal | Greater) + *index;
  if (type <= B64)
    return d.requireOneOf({"eq", "ne"}) ? Less | Greater : Equal;
  return Less + d.requireOneOf({"lt", "eq", "le", "gt", "ne", "ge"});
}

/// Declares the sources, which follow two predicates.
void decodeComparison(Decoder &d) {
  Type type = d.inst.type =
      d.type({B16, B32, B64, U16, U32, U64, S16, S32, S64, F16, F16x2, BF16, BF16x2, F32, F64});
  d.inst.mode = takeRelations(d, type);
  std::optional<unsigned> combination = d.takeOneOf({"and", "or", "xor"});
  d.inst.option = combination.value_or(And);
  d.inst.ftz = (type == F32 || type == F16 || type == F16x2) && d.take("ftz");
  d.inst.count = type == F16x2 || type == BF16x2 ? 2 : 1;
  d.source(type);
  d.source(type);
  if (combination)
    d.source(Pred);
  else
    d.constant(Pred, 1);

  auto use = [&]<typename T, typename Read>(T, Read) {
    d.inst.run = vectorised<setPredicates<T, Read>>();
  };
  if (type == BF16 || type == BF16x2) {
    d.needs(90, 78);
    use(uint32_t{},
        [](uint32_t x, const Instruction &, bool upper) { return fromBf16(x >> 16 * upper); });
  } else if (type == F16 || type == F16x2) {
    use(uint32_t{}, [](uint32_t x, const Instruction &inst, bool upper) {
      x >>= 16 * upper;
      return inst.ftz && !(x & 0x7c00) ? 0.F : fromF16(x);
    });
  } else if (type == F32) {
    use(float{}, [](float x, const Instruction &inst, bool) { return flushIf(inst.ftz, x); });
  } else if (type == F64) {
    use(double{}, [](double x, const Instruction &, bool) { return x; });
  } else {
    withInteger(type, [&]<typename T>(T zero) {
      use(zero, [](T x, const Instruction &, bool) { return x; });
    });
  }
}

void decodeSetp(Decoder &d) {
  d.result(Pred);
  d.secondResult();
  decodeComparison(d);
}

/// Runs as setp into two spare predicates, and then spreads the first into the real result.
void decodeSet(Decoder &d) {
  d.inst.sourceType = d.type({U32, S32, F32});
  d.result(d.inst.sourceType);
  uint32_t result = d.inst.operands[0];
  d.inst.operandCount = 0;
  d.secondResult();
  d.secondResult();
  decodeComparison(d);
  d.inst.written |= 1 << d.inst.operandCount;
  d.inst.operands[d.inst.operandCount++] = result;
  d.inst.inner = d.inst.run;
  d.inst.run = [](Warp &warp, const Instruction &inst, Mask active) {
    inst.inner(warp, inst, active);
    uint32_t truth = inst.sourceType == F32 ? std::bit_cast<uint32_t>(1.F) : ~0U;
    Mask low = warp.predicate(inst, 0), high = inst.count == 2 ? warp.predicate(inst, 1) : low;
    forEachLane(active, [&](unsigned lane) {
      warp.set(inst, 5, lane,
               truth & ((low >> lane & 1) * 0xffffU | (high >> lane & 1) * 0xffff0000U));
    });
  };
}

} // namespace

void addSelectionOpcodes(Opcodes &opcodes) {
  opcodes.insert(
      {{"mov", decodeMov}, {"selp", decodeSelp}, {"set", decodeSet}, {"setp", decodeSetp}});
}

} // namespace ingot::sim
