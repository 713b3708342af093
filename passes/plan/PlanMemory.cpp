// Places temporary buffers in one arena for each device, reusing the memory of dead ones.

#include "passes/Passes.h"

#include <map>

namespace ingot {
#define GEN_PASS_DEF_PLANMEMORY
#include "passes/Passes.h.inc"

using namespace plan;

/// A cache line, so that vectors do not straddle two and threads do not share one.
constexpr int64_t kBufferAlignment = 64;

namespace {
/// Exact offsets for static sizes: the best fit among the holes, or else the arena's end.
class StaticSpace {
public:
  int64_t take(int64_t size) {
    auto best = holes.end();
    for (auto hole = holes.begin(); hole != holes.end(); ++hole)
      if (hole->second >= size && (best == holes.end() || hole->second < best->second))
        best = hole;
    // A hole at the very end can grow.
    if (best == holes.end() && !holes.empty() && endOf(std::prev(holes.end())) == end)
      best = std::prev(holes.end());
    int64_t offset = best == holes.end() ? end : best->first;
    if (best != holes.end()) {
      if (best->second > size)
        holes[offset + size] = best->second - size;
      holes.erase(best);
    }
    end = std::max(end, offset + size);
    return offset;
  }

  void release(int64_t offset, int64_t size) {
    auto hole = holes.emplace(offset, size).first;
    if (hole != holes.begin() && endOf(std::prev(hole)) == offset)
      hole = absorbNext(std::prev(hole));
    if (std::next(hole) != holes.end() && std::next(hole)->first == endOf(hole))
      absorbNext(hole);
  }

  int64_t end = 0;

private:
  using Hole = std::map<int64_t, int64_t>::iterator;
  static int64_t endOf(Hole hole) { return hole->first + hole->second; }
  Hole absorbNext(Hole hole) {
    hole->second += std::next(hole)->second;
    holes.erase(std::next(hole));
    return hole;
  }

  std::map<int64_t, int64_t> holes; ///< From offset to size.
};

/// Slots for symbolic sizes. Each is as large as the largest buffer that it ever holds.
class SymbolicSpace {
public:
  int64_t take(const Dim &size) {
    auto waste = [&](int64_t slot) {
      return std::pair(!provablyAtMost(size, sizes[slot]),
                       std::abs(sizes[slot].estimate() - size.estimate()));
    };
    auto best = std::ranges::min_element(unused, {}, waste);
    if (best == unused.end()) {
      sizes.push_back(size);
      return sizes.size() - 1;
    }
    int64_t slot = *best;
    unused.erase(best);
    sizes[slot] = maxOf(sizes[slot], size);
    return slot;
  }

  void release(int64_t slot) { unused.push_back(slot); }

  Shape sizes;

private:
  SmallVector<int64_t> unused;
};
} // namespace

static Dim alignedSize(BufferOp buffer) {
  Dim size = tensorOf(buffer).getByteSize();
  return size == 0 ? kBufferAlignment : roundUp(size, kBufferAlignment);
}

static void planDevice(ProgramOp program, int64_t device, ArrayRef<BufferOp> buffers) {
  DenseMap<Operation *, SmallVector<BufferOp, 2>> born, dead;
  for (BufferOp buffer : buffers) {
    auto users = llvm::to_vector(buffer->getUsers());
    if (users.empty())
      users.push_back(buffer);
    auto [first, last] = std::ranges::minmax(users, std::mem_fn(&Operation::isBeforeInBlock));
    born[first].push_back(buffer);
    dead[last].push_back(buffer);
  }

  // An op's output is placed before its inputs are released, so the two never overlap.
  StaticSpace fixed;
  SymbolicSpace symbolic;
  DenseMap<Operation *, int64_t> places;
  for (Operation &op : *program.getBody()) {
    for (BufferOp buffer : born.lookup(&op)) {
      Dim size = alignedSize(buffer);
      places[buffer] = size.isConstant() ? fixed.take(size.constant()) : symbolic.take(size);
    }
    for (BufferOp buffer : dead.lookup(&op)) {
      if (Dim size = alignedSize(buffer); size.isConstant())
        fixed.release(places[buffer], size.constant());
      else
        symbolic.release(places[buffer]);
    }
  }

  Shape slotOffsets{fixed.end};
  for (const Dim &size : symbolic.sizes)
    slotOffsets.push_back(slotOffsets.back() + size);
  OpBuilder builder(buffers.front());
  auto bytes = graph::TensorType::get({slotOffsets.back()}, builder.getIntegerType(8, false));
  Value arena = ArenaOp::create(builder, program.getLoc(), BufferType::get(bytes, device));
  for (BufferOp buffer : buffers) {
    int64_t place = places[buffer];
    Dim offset = alignedSize(buffer).isConstant() ? place : slotOffsets[place];
    builder.setInsertionPoint(buffer);
    buffer->replaceAllUsesWith(
        ViewOp::create(builder, buffer.getLoc(), buffer.getType(), arena, ArrayRef(offset)));
    buffer.erase();
  }
}

namespace {
struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    for (ProgramOp program : getOperation().getOps<ProgramOp>()) {
      std::map<int64_t, SmallVector<BufferOp>> byDevice;
      for (BufferOp buffer : program.getOps<BufferOp>())
        byDevice[deviceOf(buffer)].push_back(buffer);
      for (const auto &[device, buffers] : byDevice)
        planDevice(program, device, buffers);
    }
  }
};
} // namespace

} // namespace ingot
