// Loads, stores, atomics, fences, asynchronous copies and conversions between address spaces.

#include "tools/simulators/cuda/instructions/Formats.h"
#include "tools/simulators/cuda/instructions/Request.h"

namespace ingot::sim {
namespace {

using enum Type;

void doNothing(Warp &, const Instruction &, Mask) {}
void fence(Warp &, const Instruction &, Mask) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

/// Every access is seen by all threads at once, so these change nothing.
void takeOrderingAndCaching(Decoder &d) {
  d.takeOneOf({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel"});
  d.takeOneOf({"cta", "gpu", "sys"});
  d.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  if (d.takeOneOf({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
                   "L1::no_allocate"}))
    d.needs(70, 74);
  if (d.takeOneOf({"L2::64B", "L2::128B", "L2::256B"}))
    d.needs(75, 74);
}

// Loads and stores. `T` is the type of an element in memory, and `mode` is the `Use`.

template <typename T>
void load(Warp &warp, const Instruction &inst, Mask active) {
  Request request(warp, inst, inst.space, inst.count, active, inst.count * sizeof(T),
                  static_cast<Use>(inst.mode));
  request.resolve();
  for (unsigned i = 0; i < inst.count; ++i) {
    auto fill = [&]<typename Register>(Register *lanes) {
      auto move = [&](unsigned lane) {
        T value;
        std::memcpy(&value, request.places[lane] + i * sizeof(T), sizeof(T));
        lanes[lane] = static_cast<Register>(value); // NOLINT(bugprone-signed-char-misuse)
      };
      if (active != kAllLanes)
        return forEachLane(active, move);
#pragma unroll 8
      for (unsigned lane = 0; lane < kLanes; ++lane)
        move(lane);
    };
    if (inst.wide >> i & 1)
      fill(warp.lanesAt<uint64_t>(inst.operands[i]));
    else
      fill(warp.lanesAt<uint32_t>(inst.operands[i]));
  }
}

template <typename T>
void store(Warp &warp, const Instruction &inst, Mask active) {
  std::array<T, kLanes * 32 / sizeof(T)> values;
  for (unsigned i = 0; i < inst.count; ++i)
    for (unsigned lane = 0; lane < kLanes; ++lane)
      values[lane * inst.count + i] = warp.get(inst, 1 + i, lane);
  Request(warp, inst, inst.space, 0, active, inst.count * sizeof(T), Use::Store)
      .resolve(reinterpret_cast<const uint8_t *>(values.data()));
}

void takeAccessModifiers(Decoder &d) {
  Instruction &inst = d.inst;
  inst.space = d.takeSpace().value_or(Space::Generic);
  takeOrderingAndCaching(d);
  std::optional<unsigned> vector = d.takeOneOf({"v2", "v4", "v8"});
  inst.count = vector ? 2 << *vector : 1;
  inst.type = d.type({B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64});
  unsigned bits = inst.count * bitsOf(inst.type);
  if (bits == 256 && (inst.space == Space::Global || inst.space == Space::Generic))
    d.needs(100, 88);
  else if (bits > 128 || inst.count == 8)
    d.refuse("has a vector that is too long for its type and state space");
}

/// A parameter at a constant address is the same for all lanes, so only one of them loads it.
void loadParameter(Warp &warp, const Instruction &inst, Mask active) {
  unsigned first = std::countr_zero(active);
  inst.inner(warp, inst, kLaneBit[first]);
  for (unsigned i = 0; i < inst.count; ++i) {
    auto spread = [&]<typename T>(T value) {
      Lanes<T> values;
      values.fill(value);
      setLanes(warp, inst.operands[i], active, values);
    };
    uint64_t value = warp.get(inst, i, first);
    inst.wide >> i & 1 ? spread(value) : spread(static_cast<uint32_t>(value));
  }
}

void decodeLoad(Decoder &d) {
  Instruction &inst = d.inst;
  takeAccessModifiers(d);
  bool nonCoherent = inst.space == Space::Global && d.take("nc");
  inst.mode = static_cast<uint8_t>(nonCoherent ? Use::NonCoherentLoad : Use::Load);
  d.results(inst.type, inst.count, Decoder::OrWider);
  bool uniform = d.peek().kind == Operand::Symbol;
  d.address();
  if (bitsOf(inst.type) == 8)
    inst.run = isSigned(inst.type) ? load<int8_t> : load<uint8_t>;
  else
    withInteger(inst.type, [&]<typename T>(T) { inst.run = load<T>; });
  if (uniform && inst.space == Space::Param)
    inst.inner = std::exchange(inst.run, vectorised<loadParameter>());
}

void decodeStore(Decoder &d) {
  Instruction &inst = d.inst;
  takeAccessModifiers(d);
  d.address();
  if (inst.space == Space::Const || inst.space == Space::Param)
    d.refuse("writes to memory that is read-only");
  d.sources(inst.type, inst.count, Decoder::OrWider);
  if (bitsOf(inst.type) == 8)
    inst.run = store<uint8_t>;
  else
    withBits(inst.type, [&]<typename T>(T) { inst.run = store<T>; });
}

void decodePrefetch(Decoder &d) {
  d.inst.space = d.takeSpace().value_or(Space::Generic);
  d.requireOneOf({"L1", "L2"});
  d.address();
  d.inst.run = doNothing;
}

// Atomics. `mode` is the operation, and `option` the index of the address, which red has first.

enum AtomicOp : uint8_t { And, Or, Xor, Exchange, CompareAndSwap, Add, Inc, Dec, Min, Max };

uint64_t addFloats(Type type, uint64_t a, uint64_t b, bool flush) {
  if (type == F16x2 || type == BF16x2) {
    type = type == F16x2 ? F16 : BF16;
    return addFloats(type, a, b, false) | addFloats(type, a >> 16, b >> 16, false) << 16;
  }
  if (type != F32)
    return roundTo(type, Rounding::Nearest, toDouble(type, a) + toDouble(type, b));
  auto single = [&](uint32_t bits) { return flushIf(flush, std::bit_cast<float>(bits)); };
  return std::bit_cast<uint32_t>(canonical(flushIf(flush, single(a) + single(b))));
}

uint64_t update(const Instruction &inst, uint64_t old, uint64_t b, uint64_t c, bool global) {
  // Flipping the sign bit orders signed numbers as unsigned ones.
  uint64_t sign = uint64_t{isSigned(inst.type)} << (bitsOf(inst.type) - 1);
  switch (inst.mode) {
  case And:
    return old & b;
  case Or:
    return old | b;
  case Xor:
    return old ^ b;
  case Exchange:
    return b;
  case CompareAndSwap:
    return old == b ? c : old;
  case Add:
    return isFloat(inst.type) ? addFloats(inst.type, old, b, global) : old + b;
  case Inc:
    return old >= b ? 0 : old + 1;
  case Dec:
    return old == 0 || old > b ? b : old - 1;
  default:
    return ((old ^ sign) < (b ^ sign)) == (inst.mode == Min) ? old : b;
  }
}

template <typename T>
void atomic(Warp &warp, const Instruction &inst, Mask active) {
  Request request(warp, inst, inst.space, inst.option, active, sizeof(T), Use::Atomic);
  request.resolve();
  forEachLane(active, [&](unsigned lane) {
    std::atomic_ref<T> place(*reinterpret_cast<T *>(request.places[lane]));
    T b = warp.get(inst, inst.option + 1, lane), c = warp.get(inst, inst.operandCount - 1, lane);
    T old = place.load();
    while (!place.compare_exchange_weak(
        old, update(inst, old, b, c, isDeviceAddress(request.addresses[lane])))) {
    }
    if (inst.option)
      warp.set(inst, 0, lane, old);
  });
}

template <bool kReturns>
void decodeAtomic(Decoder &d) {
  Instruction &inst = d.inst;
  inst.space = d.takeSpace().value_or(Space::Generic);
  takeOrderingAndCaching(d);
  inst.mode =
      d.requireOneOf({"and", "or", "xor", "exch", "cas", "add", "inc", "dec", "min", "max"});
  inst.type = inst.mode == CompareAndSwap ? d.type({B16, B32, B64})
              : inst.mode < Add           ? d.type({B32, B64})
              : inst.mode == Add ? d.type({U32, S32, U64, F16, F16x2, BF16, BF16x2, F32, F64})
              : inst.mode < Min  ? d.type({U32})
                                 : d.type({U32, S32, U64, S64});
  if (inst.type >= F16 && inst.type <= BF16x2)
    d.require("noftz");
  if (inst.type == BF16 || inst.type == BF16x2)
    d.needs(90, 78);
  inst.option = kReturns;
  if (kReturns)
    d.result(inst.type);
  d.address();
  d.source(inst.type);
  if (inst.mode == CompareAndSwap)
    d.source(inst.type);
  withBits(inst.type, [&]<typename T>(T) { inst.run = atomic<T>; });
}

void decodeMembar(Decoder &d) {
  d.requireOneOf({"cta", "gl", "sys"});
  d.inst.run = fence;
}

void decodeFence(Decoder &d) {
  d.takeOneOf({"sc", "acq_rel", "acquire", "release"});
  d.requireOneOf({"cta", "gpu", "sys"});
  d.inst.run = fence;
}

// cp.async. `count` is the size, and `option` says that the third operand is ignore-src.

void beginCopy(Warp &warp, const Instruction &inst, Mask active) {
  Lanes<uint32_t> lengths;
  Mask reading = 0;
  forEachLane(active, [&](unsigned lane) {
    lengths[lane] = !inst.option                        ? laneOf<uint32_t>(warp, inst, 2, lane)
                    : laneOf<bool>(warp, inst, 2, lane) ? 0
                                                        : inst.count;
    if (lengths[lane] > inst.count)
      failInLane(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "cp.async of ", inst.count,
                 " bytes has a source size of ", lengths[lane]);
    reading |= Mask{lengths[lane] != 0} << lane;
  });
  Request source(warp, inst, Space::Global, 1, reading, inst.count, Use::Load);
  source.resolveGlobal(lengths);
  Request destination(warp, inst, Space::Shared, 0, active, inst.count, Use::Store);
  destination.prepareShared();

  AsyncCopy &copy = warp.copies.emplace_back(AsyncCopy{active, inst.count});
  copy.groups = warp.committedGroups;
  forEachLane(active, [&](unsigned lane) {
    copy.addresses[lane] = destination.addresses[lane];
    warp.block->shared.beginCopy(copy.addresses[lane], inst.count, {warp.index, lane, inst.line});
    if (lengths[lane])
      copyBytes(copy.data[lane].data(), source.places[lane], lengths[lane]);
  });
}

void commitGroup(Warp &warp, const Instruction &, Mask active) {
  forEachLane(active, [&](unsigned lane) { ++warp.committedGroups[lane]; });
}

/// Lands the copies of all committed groups but the latest `offset`.
void waitForGroups(Warp &warp, const Instruction &inst, Mask active) {
  for (AsyncCopy &copy : warp.copies) {
    forEachLane(copy.lanes & active, [&](unsigned lane) {
      if (warp.committedGroups[lane] - copy.groups[lane] <= inst.offset)
        return;
      warp.block->shared.finishCopy(copy.addresses[lane], copy.bytes, copy.data[lane].data());
      copy.lanes &= ~kLaneBit[lane];
    });
  }
  std::erase_if(warp.copies, [](const AsyncCopy &copy) { return !copy.lanes; });
}

void waitForAll(Warp &warp, const Instruction &inst, Mask active) {
  commitGroup(warp, inst, active);
  waitForGroups(warp, inst, active);
}

void decodeCopy(Decoder &d) {
  Instruction &inst = d.inst;
  d.require("async");
  d.needs(80, 70);
  if (std::optional<unsigned> kind = d.takeOneOf({"commit_group", "wait_group", "wait_all"})) {
    inst.run = std::array{commitGroup, waitForGroups, waitForAll}[*kind];
    inst.offset = inst.run == waitForGroups ? static_cast<uint32_t>(d.immediate()) : 0;
    return;
  }
  bool bypassesL1 = d.requireOneOf({"ca", "cg"});
  if (d.takeSpace() != Space::Shared || d.takeSpace() != Space::Global)
    d.refuse("must copy to .shared from .global");
  if (d.takeOneOf({"L2::64B", "L2::128B", "L2::256B"}))
    d.needs(80, 74);
  inst.space = Space::Shared;
  d.address();
  int64_t offset = inst.offset;
  inst.space = Space::Global;
  d.address();
  inst.sourceOffset = std::exchange(inst.offset, offset);

  uint64_t bytes = d.immediate();
  if (bytes != 16 && (bypassesL1 || (bytes != 4 && bytes != 8)))
    d.refuse("cannot copy ", bytes, " bytes");
  inst.count = bytes;
  inst.option = d.operandsLeft() && d.nextIsPredicate();
  if (inst.option)
    d.needs(80, 75);
  if (d.operandsLeft())
    d.source(inst.option ? Pred : U32);
  else
    d.constant(U32, bytes);
  inst.role = Role::AsyncCopy;
  inst.run = beginCopy;
}

// Generic addresses. `offset` is where the space's window begins.

void takeWindow(Decoder &d) {
  std::optional<Space> space = d.takeSpace();
  if (!space)
    d.refuse("lacks a state space");
  d.inst.space = *space;
  uint64_t window = space == Space::Shared  ? kSharedWindow
                    : space == Space::Local ? kLocalWindow
                    : space == Space::Param ? kParamWindow
                                            : 0;
  d.inst.offset = window << kWindowShift;
}

void decodeCvta(Decoder &d) {
  takeWindow(d);
  if (d.take("to"))
    d.inst.offset = -d.inst.offset;
  d.type({U64});
  lanewise(d, [](uint64_t a, const Instruction &inst) -> uint64_t { return a + inst.offset; });
}

void decodeIsspacep(Decoder &d) {
  takeWindow(d);
  if (d.inst.space == Space::Const)
    d.refuse("is not modelled: constant memory has no window of its own");
  d.result(Pred);
  d.source(U64);
  d.inst.run = [](Warp &warp, const Instruction &inst, Mask active) {
    Mask inside = 0;
    forEachLane(active, [&](unsigned lane) {
      uint64_t window = warp.get(inst, 1, lane) >> kWindowShift;
      bool global = window < kSharedWindow || window > kParamWindow;
      inside |= Mask{(global ? 0 : window << kWindowShift) == uint64_t(inst.offset)} << lane;
    });
    warp.setPredicate(inst, 0, active, inside);
  };
}

} // namespace

void addAccessOpcodes(Opcodes &opcodes) {
  opcodes.insert({
      {"atom", decodeAtomic<true>},
      {"cp", decodeCopy},
      {"cvta", decodeCvta},
      {"fence", decodeFence},
      {"isspacep", decodeIsspacep},
      {"ld", decodeLoad},
      {"ldu", decodeLoad},
      {"membar", decodeMembar},
      {"prefetch", decodePrefetch},
      {"red", decodeAtomic<false>},
      {"st", decodeStore},
  });
}

} // namespace ingot::sim
