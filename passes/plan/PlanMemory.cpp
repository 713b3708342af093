// Places temporary buffers in arenas, reusing the memory of dead ones.
//
// An arena is sized before its first use, so buffers share one if they lie on one device, in one
// block, and have sizes that become known at the same op. Most models need a single arena.

#include "passes/Passes.h"
#include "passes/plan/Binders.h"

#include "llvm/ADT/MapVector.h"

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

static void planArena(Block &block, int64_t device, ArrayRef<BufferOp> buffers) {
  struct Event {
    Operation *op;
    bool releases;
    BufferOp buffer;
  };
  SmallVector<Event> events;
  for (BufferOp buffer : buffers) {
    // A use inside a loop or a branch lasts for all of it.
    auto users = llvm::map_to_vector(
        buffer->getUsers(), [&](Operation *user) { return block.findAncestorOpInBlock(*user); });
    if (users.empty())
      users.push_back(buffer);
    auto [first, last] = std::ranges::minmax(users, std::mem_fn(&Operation::isBeforeInBlock));
    events.append({{first, false, buffer}, {last, true, buffer}});
  }
  // An op's output is placed before its inputs are released, so the two never overlap.
  llvm::sort(events, [](const Event &a, const Event &b) {
    if (a.op != b.op)
      return a.op->isBeforeInBlock(b.op);
    return a.releases != b.releases ? b.releases : a.buffer->isBeforeInBlock(b.buffer);
  });

  StaticSpace fixed;
  SymbolicSpace symbolic;
  DenseMap<Operation *, int64_t> places;
  for (auto [op, releases, buffer] : events) {
    Dim size = alignedSize(buffer);
    if (!releases)
      places[buffer] = size.isConstant() ? fixed.take(size.constant()) : symbolic.take(size);
    else if (size.isConstant())
      fixed.release(places[buffer], size.constant());
    else
      symbolic.release(places[buffer]);
  }

  Shape slotOffsets{fixed.end};
  for (const Dim &size : symbolic.sizes)
    slotOffsets.push_back(slotOffsets.back() + size);
  OpBuilder builder(buffers.front());
  auto bytes = graph::TensorType::get({slotOffsets.back()}, builder.getIntegerType(8, false));
  Value arena =
      ArenaOp::create(builder, block.getParentOp()->getLoc(), BufferType::get(bytes, device));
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
    getOperation().walk([](Block *block) {
      Binders binders(*block);
      llvm::MapVector<std::pair<int64_t, Operation *>, SmallVector<BufferOp>> arenas;
      for (BufferOp buffer : block->getOps<BufferOp>())
        arenas[{deviceOf(buffer), binders.lastFor(buffer)}].push_back(buffer);
      for (const auto &[key, buffers] : arenas)
        planArena(*block, key.first, buffers);
    });
  }
};
} // namespace

} // namespace ingot
