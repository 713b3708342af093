// Barriers, shuffles, votes and reductions over a warp. The scheduler gathers their lanes first.

#include "tools/simulators/cuda/instructions/Lanes.h"

namespace ingot::sim {
namespace {

using enum Type;

Mask membersOf(const Warp &warp, const Instruction &inst, unsigned lane, Mask active) {
  return warp.lanesAt<uint32_t>(inst.members())[lane] & active;
}

/// Declares the member mask.
void finish(Decoder &d, Handler run, Flow flow = Flow::Members) {
  d.require("sync");
  d.source(B32);
  d.inst.flow = flow;
  d.inst.run = run;
}

void synchroniseWarp(Warp &warp, const Instruction &inst, Mask active) {
  while (active) {
    Mask group = membersOf(warp, inst, std::countr_zero(active), active);
    warp.block->shared.synchroniseLanes(warp.index, group, warp.alive);
    active &= ~group;
  }
}

/// The scheduler runs a block's barrier: see `Block::releaseBarrier`.
template <bool kAligned>
void decodeBarrier(Decoder &d) {
  if (kAligned && d.take("warp"))
    return finish(d, synchroniseWarp, Flow::WarpBarrier);
  Instruction &inst = d.inst;
  if (d.take("cta"))
    d.needs(0, 78);
  inst.flow = Flow::Barrier;
  inst.option = kAligned || d.take("aligned");
  bool reduces = d.requireOneOf({"sync", "red"});
  if (reduces) {
    inst.mode = 1 + d.requireOneOf({"popc", "and", "or"});
    d.result(d.type({inst.mode == static_cast<uint8_t>(BarrierReduction::Count) ? U32 : Pred}));
  }
  uint64_t number = d.immediate();
  if (number > 15)
    d.refuse("names barrier ", number, ", but there are only 16");
  inst.offset = number;
  if (d.operandsLeft() > reduces)
    d.refuse("has a thread count; the simulator models only barriers of the whole block");
  if (reduces)
    d.source(Pred);
}

enum ShuffleMode : uint8_t { Up, Down, Butterfly, Index };

void shuffle(Warp &warp, const Instruction &inst, Mask active) {
  const uint32_t *values = warp.lanesAt<uint32_t>(inst.operands[2]);
  Lanes<uint32_t> results;
  Mask inRange = 0;
  for (int lane = 0; lane < int{kLanes}; ++lane) {
    int b = laneOf<uint32_t>(warp, inst, 3, lane) & 31;
    uint32_t c = laneOf<uint32_t>(warp, inst, 4, lane);
    int segment = c >> 8 & 31, first = lane & segment, bound = first | (c & 31 & ~segment);
    int from = inst.mode == Up          ? lane - b
               : inst.mode == Down      ? lane + b
               : inst.mode == Butterfly ? lane ^ b
                                        : first | (b & ~segment);
    bool valid = inst.mode == Up ? from >= bound : from <= bound;
    from = valid ? from : lane;
    inRange |= valid ? kLaneBit[lane] : 0;
    // What a lane gives that does not take part is undefined.
    results[lane] = membersOf(warp, inst, lane, active) >> from & 1 ? values[from] : ~0U;
  }
  setLanes(warp, inst.operands[0], active, results);
  warp.setPredicate(inst, 1, active, inRange);
}

void decodeShuffle(Decoder &d) {
  d.inst.mode = d.requireOneOf({"up", "down", "bfly", "idx"});
  d.result(d.type({B32}));
  d.secondResult();
  for (int i = 0; i < 3; ++i)
    d.source(B32);
  finish(d, vectorised<shuffle>());
}

enum VoteMode : uint8_t { All, Any, Uniform, Ballot };

void vote(Warp &warp, const Instruction &inst, Mask active) {
  Mask votes = warp.predicate(inst, 1), holds = 0;
  forEachLane(active, [&](unsigned lane) {
    Mask members = membersOf(warp, inst, lane, active), yes = votes & members;
    if (inst.mode == Ballot)
      warp.set(inst, 0, lane, yes);
    else if (inst.mode == Any ? yes != 0 : yes == members || (inst.mode == Uniform && !yes))
      holds |= kLaneBit[lane];
  });
  if (inst.mode != Ballot)
    warp.setPredicate(inst, 0, active, holds);
}

void decodeVote(Decoder &d) {
  d.inst.mode = d.requireOneOf({"all", "any", "uni", "ballot"});
  d.result(d.type({d.inst.mode == Ballot ? B32 : Pred}));
  d.source(Pred);
  finish(d, vote);
}

void matchAny(Warp &warp, const Instruction &inst, Mask active) {
  Lanes<uint32_t> results{};
  forEachLane(active, [&](unsigned lane) {
    forEachLane(membersOf(warp, inst, lane, active), [&](unsigned other) {
      results[lane] |= Mask{warp.get(inst, 1, lane) == warp.get(inst, 1, other)} << other;
    });
  });
  setLanes(warp, inst.operands[0], active, results);
}

void decodeMatch(Decoder &d) {
  d.require("any");
  d.result(B32);
  d.source(d.type({B32, B64}));
  finish(d, matchAny);
}

enum Reduction : uint8_t { Add, Min, Max, And, Or, Xor };

void reduce(Warp &warp, const Instruction &inst, Mask active) {
  auto valueOf = [&](unsigned lane) -> int64_t {
    return extend(warp.get(inst, 1, lane), 32, isSigned(inst.type));
  };
  Lanes<uint32_t> results{};
  forEachLane(active, [&](unsigned lane) {
    int64_t a = valueOf(lane);
    forEachLane(membersOf(warp, inst, lane, active) & ~kLaneBit[lane], [&](unsigned other) {
      int64_t b = valueOf(other);
      a = std::array{a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b}[inst.mode];
    });
    results[lane] = a;
  });
  setLanes(warp, inst.operands[0], active, results);
}

void decodeRedux(Decoder &d) {
  d.needs(80, 70);
  d.inst.mode = d.requireOneOf({"add", "min", "max", "and", "or", "xor"});
  d.inst.type = d.inst.mode < And ? d.type({U32, S32}) : d.type({B32});
  d.result(B32);
  d.source(B32);
  finish(d, reduce);
}

void decodeActivemask(Decoder &d) {
  d.result(d.type({B32}));
  d.inst.run = [](Warp &warp, const Instruction &inst, Mask active) {
    forEachLane(active, [&](unsigned lane) { warp.set(inst, 0, lane, active); });
  };
}

void decodeTrap(Decoder &d) {
  d.inst.run = [](Warp &, const Instruction &, Mask active) {
    failInLane(std::countr_zero(active), CUDA_ERROR_LAUNCH_FAILED, "the kernel ran a trap");
  };
}

} // namespace

void addCollectiveOpcodes(Opcodes &opcodes) {
  opcodes.insert({
      {"activemask", decodeActivemask},
      {"bar", decodeBarrier<true>},
      {"barrier", decodeBarrier<false>},
      {"match", decodeMatch},
      {"redux", decodeRedux},
      {"shfl", decodeShuffle},
      {"trap", decodeTrap},
      {"vote", decodeVote},
  });
}

} // namespace ingot::sim
