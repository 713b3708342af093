// A kernel as the interpreter runs it: calls inlined, each instruction decoded to a handler, and
// each operand an offset into a warp's register file.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_PTX_PROGRAM_H
#define INGOT_TOOLS_SIMULATORS_CUDA_PTX_PROGRAM_H

#include "tools/simulators/cuda/Architecture.h"

#include <bit>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::sim {

/// A set of a warp's lanes.
using Mask = uint32_t;
inline constexpr unsigned kLanes = 32;
inline constexpr Mask kAllLanes = ~Mask{0};

template <typename Visit>
[[gnu::always_inline]] inline void forEachLane(Mask lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1)
    visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

using Addresses = std::array<uint64_t, kLanes>;

// clang-format off
enum class Type : uint8_t {
  Pred, B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64,
  F16, F16x2, BF16, BF16x2, TF32, F32, F32x2, F64
};
inline constexpr auto kTypeNames = std::to_array<std::string_view>({
  "pred", "b8", "b16", "b32", "b64", "u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64",
  "f16", "f16x2", "bf16", "bf16x2", "tf32", "f32", "f32x2", "f64"});
inline constexpr auto kTypeBits = std::to_array<uint8_t>({
  1, 8, 16, 32, 64, 8, 16, 32, 64, 8, 16, 32, 64,
  16, 32, 16, 32, 32, 32, 64, 64});
// clang-format on

constexpr unsigned bitsOf(Type type) { return kTypeBits[static_cast<size_t>(type)]; }
constexpr bool isSigned(Type type) { return type >= Type::S8 && type <= Type::S64; }
constexpr bool isFloat(Type type) { return type >= Type::F16; }
inline std::optional<Type> findType(std::string_view name) {
  const auto *found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end())
    return std::nullopt;
  return static_cast<Type>(found - kTypeNames.begin());
}

/// `Param` holds a kernel's parameters. Those of a device function are in local memory.
enum class Space : uint8_t { Generic, Global, Const, Shared, Local, Param };
/// The first address of shared memory. It is not zero, so that a null pointer is out of bounds.
inline constexpr uint32_t kSharedBase = 1024;

enum class Rounding : uint8_t { Nearest, Zero, Down, Up, NearestAway };

/// What the scheduler does about an instruction.
enum class Flow : uint8_t {
  Plain,
  Join, ///< A label, where diverged lanes may meet again.
  Branch,
  Exit,
  Barrier,     ///< Waits for the block.
  WarpBarrier, ///< Waits for the lanes in `members`, which may be at other such barriers.
  Members,     ///< Waits for the lanes in `members` to reach this instruction.
  WholeWarp,   ///< Waits for all 32 lanes to reach this instruction.
};

/// What the counters and the search for main loops tell apart.
enum class Role : uint8_t { Other, Fma, Mma, AsyncCopy };

enum class BarrierReduction : uint8_t { None, Count, And, Or };

struct Warp;
struct Instruction;
/// Must read all of its sources before it writes a result, since they may be the same register.
using Handler = void (*)(Warp &warp, const Instruction &inst, Mask active);

struct Instruction {
  Handler run = nullptr;
  uint32_t guard = 0; ///< A predicate; the one at offset 0 is always true.
  Mask guardFlip = 0;
  Flow flow = Flow::Plain;
  Role role = Role::Other;
  bool inMainLoop = false;
  uint8_t operandCount = 0;
  /// In the order of the text, with vectors flattened.
  std::array<uint32_t, 14> operands{};
  /// Each of these has a bit for each operand.
  uint16_t written = 0, wide = 0, negated = 0;

  Type type = Type::B32, sourceType = Type::B32;
  Space space = Space::Generic;
  Rounding rounding = Rounding::Nearest;
  bool ftz = false, saturate = false, relu = false;
  uint8_t count = 0;        ///< Of a vector's elements.
  uint8_t mode = 0;         ///< Means what the handler says.
  uint8_t option = 0;       ///< Likewise.
  int64_t offset = 0;       ///< Added to an address.
  int64_t sourceOffset = 0; ///< Added to the second address of cp.async.
  Handler inner = nullptr;

  uint32_t line = 0;
  uint32_t target = 0; ///< Of a branch.
  uint32_t rank = 0;   ///< Of diverged lanes, those at the lowest rank run first.

  /// The member mask is the last operand of every instruction that has one.
  uint32_t members() const { return operands[operandCount - 1]; }
};

// clang-format off
enum class Special : uint8_t {
  TidX, TidY, TidZ, NtidX, NtidY, NtidZ, CtaidX, CtaidY, CtaidZ, NctaidX, NctaidY, NctaidZ,
  LaneId, WarpId, LanesEq, LanesLt, LanesLe, LanesGt, LanesGe, DynamicSharedBytes
};
inline constexpr auto kSpecialNames = std::to_array<std::string_view>({
  "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y", "%ntid.z",
  "%ctaid.x", "%ctaid.y", "%ctaid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z",
  "%laneid", "%warpid", "%lanemask_eq", "%lanemask_lt", "%lanemask_le", "%lanemask_gt",
  "%lanemask_ge", "%dynamic_smem_size"});
// clang-format on

/// Something in the register file. A predicate is one `Mask`; anything else is an array of 32
/// lanes of 32 or 64 bits, of which a narrower value uses the low ones.
struct Value {
  enum Kind : uint8_t {
    Register,
    Constant,
    DynamicShared, ///< A constant that lacks the address of the dynamic shared memory.
    SpecialRegister,
  };
  Kind kind;
  uint8_t bits;
  uint64_t content = 0; ///< The constant, or a `Special`.
  uint32_t offset = 0;
};

struct Parameter {
  uint32_t offset, bytes;
};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<Value> constants, specials;
  uint32_t registerBytes = 0;

  std::vector<Parameter> parameters;
  uint32_t parameterBytes = 0;
  uint32_t staticSharedBytes = 0; ///< With the padding that aligns the dynamic part.
  uint32_t localBytes = 0;
  uint64_t maxThreads = kMaxThreads;
  std::optional<Dim3> requiredBlock;
};

/// Sets `rank` and `inMainLoop`.
void analyseFlow(std::vector<Instruction> &code);

/// Which instructions can run after this one.
std::vector<bool> reachableFrom(const std::vector<Instruction> &code, size_t start);

/// Lays out the register file, and turns operands from indices into `values` to offsets.
void assignRegisters(Kernel &kernel, std::vector<Value> &values);

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_PTX_PROGRAM_H
