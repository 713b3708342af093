// Finds a kernel's natural loops, to order its code for the scheduler and to mark its main loops.
//
// Of a diverged warp, the lanes at the lowest rank run first. Ranks follow a topological order in
// which each loop is contiguous, so lanes that skip a branch or leave a loop early wait where the
// others will arrive, wherever the compiler happened to put those blocks in the text.

#include "tools/simulators/cuda/ptx/Program.h"

#include <span>

namespace ingot::sim {
namespace {

struct BasicBlock {
  std::span<Instruction> code;
  std::vector<size_t> successors, predecessors;
  size_t position = 0; ///< In reverse post-order.
  /// The positions of the headers of the loops around it, outermost first, and then its own.
  std::vector<size_t> key;
};

bool leaves(const Instruction &inst) {
  return inst.flow == Flow::Branch || inst.flow == Flow::Exit;
}
/// The guard that is always true is 0 both as a value and as an offset.
bool fallsThrough(const Instruction &inst) { return !leaves(inst) || inst.guard; }

std::vector<BasicBlock> splitIntoBlocks(std::vector<Instruction> &code) {
  std::vector<BasicBlock> blocks;
  std::vector<size_t> blockAt(code.size());
  for (size_t begin = 0, end = 1; end <= code.size(); ++end) {
    if (end < code.size() && code[end].flow != Flow::Join && !leaves(code[end - 1]))
      continue;
    blockAt[begin] = blocks.size();
    blocks.push_back({std::span(code).subspan(begin, end - begin)});
    begin = end;
  }
  for (size_t i = 0; i < blocks.size(); ++i) {
    const Instruction &last = blocks[i].code.back();
    if (last.flow == Flow::Branch)
      blocks[i].successors.push_back(blockAt[last.target]);
    if (fallsThrough(last))
      blocks[i].successors.push_back(i + 1);
  }
  return blocks;
}

/// The reachable blocks in reverse post-order. Sets their positions and predecessors.
std::vector<size_t> orderBlocks(std::vector<BasicBlock> &blocks) {
  std::vector<size_t> order;
  std::vector<bool> seen(blocks.size());
  std::vector<std::pair<size_t, size_t>> stack = {{0, 0}};
  seen[0] = true;
  while (!stack.empty()) {
    auto &[block, visited] = stack.back();
    if (visited == blocks[block].successors.size()) {
      order.push_back(block);
      stack.pop_back();
      continue;
    }
    size_t successor = blocks[block].successors[visited++];
    blocks[successor].predecessors.push_back(block);
    if (!seen[successor]) {
      seen[successor] = true;
      stack.emplace_back(successor, 0);
    }
  }
  std::ranges::reverse(order);
  for (size_t i = 0; i < order.size(); ++i)
    blocks[order[i]].position = i;
  return order;
}

/// Empty unless `header` heads a loop that has no other entrance.
std::vector<size_t> naturalLoop(const std::vector<BasicBlock> &blocks, size_t header) {
  std::vector<size_t> pending;
  for (size_t predecessor : blocks[header].predecessors)
    if (blocks[predecessor].position >= blocks[header].position)
      pending.push_back(predecessor);
  if (pending.empty())
    return {};
  std::vector<size_t> loop = {header};
  std::vector<bool> inside(blocks.size());
  inside[header] = true;
  while (!pending.empty()) {
    size_t block = pending.back();
    pending.pop_back();
    if (inside[block])
      continue;
    if (blocks[block].position < blocks[header].position)
      return {};
    inside[block] = true;
    loop.push_back(block);
    pending.insert(pending.end(), blocks[block].predecessors.begin(),
                   blocks[block].predecessors.end());
  }
  return loop;
}

bool isMainLoop(const std::vector<BasicBlock> &blocks, const std::vector<size_t> &loop) {
  auto holds = [&](Role role) {
    return std::ranges::any_of(loop, [&](size_t block) {
      return std::ranges::count(blocks[block].code, role, &Instruction::role) > 0;
    });
  };
  return holds(Role::Mma) || (holds(Role::AsyncCopy) && holds(Role::Fma));
}

} // namespace

void analyseFlow(std::vector<Instruction> &code) {
  std::vector<BasicBlock> blocks = splitIntoBlocks(code);
  std::vector<size_t> order = orderBlocks(blocks);
  for (size_t header : order) {
    std::vector<size_t> loop = naturalLoop(blocks, header);
    bool main = isMainLoop(blocks, loop);
    for (size_t block : loop) {
      blocks[block].key.push_back(blocks[header].position);
      for (Instruction &inst : blocks[block].code)
        inst.inMainLoop |= main;
    }
    blocks[header].key.push_back(blocks[header].position);
  }
  std::ranges::sort(order, [&](size_t a, size_t b) { return blocks[a].key < blocks[b].key; });
  uint32_t rank = 0;
  for (size_t block : order)
    for (Instruction &inst : blocks[block].code)
      inst.rank = rank++;
}

std::vector<bool> reachableFrom(const std::vector<Instruction> &code, size_t start) {
  std::vector<bool> reached(code.size());
  for (std::vector pending = {start}; !pending.empty();) {
    size_t next = pending.back();
    pending.pop_back();
    if (reached[next])
      continue;
    reached[next] = true;
    if (code[next].flow == Flow::Branch)
      pending.push_back(code[next].target);
    if (fallsThrough(code[next]))
      pending.push_back(next + 1);
  }
  return reached;
}

} // namespace ingot::sim
