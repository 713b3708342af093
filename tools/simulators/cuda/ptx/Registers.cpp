// Lays out a warp's register file. Compilers give nearly every result a register of its own, which
// for an unrolled loop would not fit the host's cache, so values that live within one basic block
// share their places.

#include "tools/simulators/cuda/ptx/Program.h"

namespace ingot::sim {
namespace {

constexpr uint32_t kLaneArrayBytes = kLanes * sizeof(uint32_t);

struct Lifetime {
  bool seen = false, temporary = false, placed = false;
  size_t block = 0, lastUse = 0;
};

/// Visits the values that an instruction reads, and then those that it writes.
template <typename Visit>
void forEachValue(Instruction &inst, Visit visit) {
  visit(inst.guard, false);
  for (bool written : {false, true})
    for (unsigned i = 0; i < inst.operandCount; ++i)
      if ((inst.written >> i & 1) == written)
        visit(inst.operands[i], written);
}

std::vector<Lifetime> findLifetimes(std::vector<Instruction> &code, size_t valueCount) {
  std::vector<Lifetime> lifetimes(valueCount);
  size_t block = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    forEachValue(code[i], [&](uint32_t value, bool written) {
      Lifetime &lifetime = lifetimes[value];
      // Lanes that a guard leaves out keep the value of an earlier round.
      if (!lifetime.seen)
        lifetime = {.seen = true, .temporary = written && !code[i].guard, .block = block};
      lifetime.temporary &= lifetime.block == block;
      lifetime.lastUse = i;
    });
    block += code[i].flow == Flow::Join || code[i].flow == Flow::Branch;
  }
  return lifetimes;
}

/// A place is reused only by values of its own width: diverged lanes may be in different basic
/// blocks at once, and must not overlap.
class Places {
public:
  uint32_t take(const Value &value, bool temporary) {
    std::vector<uint32_t> &pool = poolOf(value);
    if (temporary && !pool.empty()) {
      uint32_t offset = pool.back();
      pool.pop_back();
      return offset;
    }
    if (value.bits > 1)
      return grow(value.bits == 64 ? 2 : 1);
    if (nextPredicate % kLaneArrayBytes == 0)
      nextPredicate = grow(1);
    return (nextPredicate += sizeof(Mask)) - sizeof(Mask);
  }
  void release(const Value &value) { poolOf(value).push_back(value.offset); }
  uint32_t bytes() const { return end; }

private:
  std::vector<uint32_t> &poolOf(const Value &value) {
    return pools[(value.bits > 1) + (value.bits > 32)];
  }
  uint32_t grow(uint32_t arrays) {
    return (end += arrays * kLaneArrayBytes) - arrays * kLaneArrayBytes;
  }

  std::array<std::vector<uint32_t>, 3> pools;
  uint32_t end = 0, nextPredicate = 0;
};

} // namespace

void assignRegisters(Kernel &kernel, std::vector<Value> &values) {
  std::vector<Lifetime> lifetimes = findLifetimes(kernel.code, values.size());
  Places places;
  auto place = [&](uint32_t index, bool) {
    Value &value = values[index];
    if (lifetimes[index].placed)
      return;
    lifetimes[index].placed = true;
    value.offset = places.take(value, lifetimes[index].temporary);
    if (value.kind != Value::Register)
      (value.kind == Value::Constant ? kernel.constants : kernel.specials).push_back(value);
  };
  place(0, false); // The guard that is always true.
  for (size_t i = 0; i < kernel.code.size(); ++i) {
    forEachValue(kernel.code[i], place);
    forEachValue(kernel.code[i], [&](uint32_t &operand, bool) {
      Lifetime &lifetime = lifetimes[operand];
      if (lifetime.temporary && lifetime.lastUse == i) {
        lifetime.temporary = false;
        places.release(values[operand]);
      }
      operand = values[operand].offset;
    });
  }
  kernel.registerBytes = places.bytes();
}

} // namespace ingot::sim
