// Makes an instruction from a function of one lane. The function's signature gives the operands:
//
//   lanewise(d, [](int32_t a, int32_t b, bool pick) -> int32_t { return pick ? a : b; });
//
// A `bool` is a predicate, and a last parameter `const Instruction &` gives the modifiers. The
// function runs for inactive lanes too, so that the loop vectorises: it must accept any value.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_INSTRUCTIONS_LANES_H
#define INGOT_TOOLS_SIMULATORS_CUDA_INSTRUCTIONS_LANES_H

#include "tools/simulators/cuda/machine/Block.h"
#include "tools/simulators/cuda/ptx/Decoder.h"

#include <cstring>
#include <type_traits>
#include <utility>

namespace ingot::sim {

#ifdef __x86_64__
template <Handler Body>
[[gnu::target("avx2,fma,bmi,bmi2,popcnt"),
  gnu::flatten]] void withAvx2(Warp &warp, const Instruction &inst, Mask active) {
  Body(warp, inst, active);
}
#endif

/// The best build of a handler that this host can run.
template <Handler Body>
Handler vectorised() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2"))
    return withAvx2<Body>;
#endif
  return Body;
}

/// A table, since a vector unit may have no shift by a count for each element.
inline constexpr auto kLaneBit = [] {
  std::array<Mask, kLanes> bits{};
  for (unsigned lane = 0; lane < kLanes; ++lane)
    bits[lane] = Mask{1} << lane;
  return bits;
}();

template <typename T>
using Lane = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
template <typename T>
using Lanes = std::array<T, kLanes>;

template <typename T>
constexpr Type typeOf() {
  if (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? Type::F32 : Type::F64;
  if (std::is_same_v<T, bool>)
    return Type::Pred;
  return sizeof(T) == 2 ? Type::B16 : sizeof(T) == 4 ? Type::B32 : Type::B64;
}

template <typename To, typename From>
[[gnu::always_inline]] inline To reinterpretLane(From value) {
  if constexpr (std::is_floating_point_v<To> || std::is_floating_point_v<From>)
    return std::bit_cast<To>(value);
  else
    return static_cast<To>(value);
}

template <typename T>
[[gnu::always_inline]] inline decltype(auto) laneOf(const Warp &warp, const Instruction &inst,
                                                    unsigned operand, unsigned lane) {
  if constexpr (std::is_reference_v<T>)
    return inst;
  else if constexpr (std::is_same_v<T, bool>)
    return (warp.predicate(inst, operand) & kLaneBit[lane]) != 0;
  else
    return reinterpretLane<T>(warp.lanesAt<Lane<T>>(inst.operands[operand])[lane]);
}

template <typename T>
[[gnu::always_inline]] inline void setLanes(const Warp &warp, uint32_t offset, Mask active,
                                            const Lanes<T> &values) {
  T *to = warp.lanesAt<T>(offset);
  if (active == kAllLanes)
    std::memcpy(to, values.data(), sizeof values);
  else
    for (unsigned lane = 0; lane < kLanes; ++lane)
      to[lane] ^= (to[lane] ^ values[lane]) & -T{(active & kLaneBit[lane]) != 0};
}

template <typename Function, typename Signature = decltype(&Function::operator())>
struct LaneMap;

template <typename Function, typename Result, typename... Sources>
struct LaneMap<Function, Result (Function::*)(Sources...) const> {
  static void declare(Decoder &d) {
    d.result(typeOf<Result>());
    ((std::is_reference_v<Sources> ? void() : d.source(typeOf<Sources>())), ...);
  }

  template <size_t... Index>
  [[gnu::always_inline]] static Result apply(const Warp &warp, const Instruction &inst,
                                             unsigned lane, std::index_sequence<Index...>) {
    [[clang::always_inline]] return Function()(laneOf<Sources>(warp, inst, Index + 1, lane)...);
  }

  static void run(Warp &warp, const Instruction &inst, Mask active) {
    alignas(64) Lanes<Lane<Result>> results;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      results[lane] = reinterpretLane<Lane<Result>>(
          apply(warp, inst, lane, std::index_sequence_for<Sources...>()));
    setLanes(warp, inst.operands[0], active, results);
  }

  static void runActive(Warp &warp, const Instruction &inst, Mask active) {
    for (; active; active &= active - 1) {
      unsigned lane = std::countr_zero(active);
      warp.lanesAt<Lane<Result>>(inst.operands[0])[lane] = reinterpretLane<Lane<Result>>(
          apply(warp, inst, lane, std::index_sequence_for<Sources...>()));
    }
  }
};

/// Sets only the handler, for a decoder that has declared the operands itself.
template <typename Function>
void runLanewise(Decoder &d, Function) {
  d.inst.run = vectorised<LaneMap<Function>::run>();
}

template <typename Function>
void lanewise(Decoder &d, Function function) {
  LaneMap<Function>::declare(d);
  runLanewise(d, function);
}

/// Like `lanewise`, for what is rare or would not vectorise. Runs only the active lanes.
template <typename Function>
void laneByLane(Decoder &d, Function) {
  LaneMap<Function>::declare(d);
  d.inst.run = LaneMap<Function>::runActive;
}

/// Calls `visit` with a zero of the unsigned C++ type that is as wide as `type`.
template <typename Visit>
void withBits(Type type, Visit visit) {
  if (bitsOf(type) == 64)
    visit(uint64_t{});
  else if (bitsOf(type) == 32)
    visit(uint32_t{});
  else
    visit(uint16_t{});
}

/// Likewise, but signed if `type` is.
template <typename Visit>
void withInteger(Type type, Visit visit) {
  withBits(type, [&]<typename T>(T zero) {
    if (isSigned(type))
      visit(std::make_signed_t<T>{});
    else
      visit(zero);
  });
}

/// Widens the low `bits` bits.
inline uint64_t extend(uint64_t value, unsigned bits, bool sign) {
  unsigned spare = 64 - bits;
  return sign ? static_cast<int64_t>(value << spare) >> spare : value << spare >> spare;
}

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_INSTRUCTIONS_LANES_H
