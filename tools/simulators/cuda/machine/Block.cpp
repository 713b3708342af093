// Schedules the warps of a block, and the diverged lanes of a warp.
//
// A warp runs until all of its lanes have exited or wait. As on the hardware, diverged lanes are
// independent of each other, and only the .sync instructions oblige them to meet.

#include "tools/simulators/cuda/machine/Block.h"

#include <cstring>

namespace ingot::sim {
namespace {

unsigned warpsOf(const Launch &launch) { return (volume(launch.block) + kLanes - 1) / kLanes; }
unsigned firstLane(Mask lanes) { return std::countr_zero(lanes); }

Dim3 coordinates(uint64_t number, Dim3 extents) {
  return {static_cast<uint32_t>(number % extents[0]),
          static_cast<uint32_t>(number / extents[0] % extents[1]),
          static_cast<uint32_t>(number / extents[0] / extents[1])};
}

std::string format(Dim3 position) {
  return concat("(", position[0], ", ", position[1], ", ", position[2], ")");
}

/// Sets lanes aside. If they join others, all of them look at their instruction again.
void park(Warp &warp, const Instruction *next, Mask lanes, bool waiting = false) {
  if (!lanes)
    return;
  auto same = std::ranges::find(warp.paths, next, &Path::next);
  if (same == warp.paths.end())
    warp.paths.push_back({next, lanes, waiting});
  else
    *same = {next, same->lanes | lanes};
}

/// Lanes at different bar.warp.sync instructions meet too. Lets them go on if all are there.
bool meetAcrossPaths(Warp &warp, const Instruction *inst, Mask lanes) {
  Mask wanted = warp.lanesAt<uint32_t>(inst->members())[firstLane(lanes)] & warp.alive;
  Mask missing = wanted & ~lanes;
  for (const Path &path : warp.paths)
    if (path.waiting && path.next->flow == Flow::WarpBarrier)
      missing &= ~path.lanes;
  if (missing)
    return false;
  warp.block->shared.synchroniseLanes(warp.index, wanted, warp.alive);
  std::vector<Path> paths = {{inst, lanes}};
  paths.insert(paths.end(), warp.paths.begin(), warp.paths.end());
  warp.paths.clear();
  for (const Path &path : paths) {
    park(warp, path.next + 1, path.lanes & wanted);
    park(warp, path.next, path.lanes & ~wanted, path.waiting);
  }
  return true;
}

} // namespace

Block::Block(const Launch &launch, uint8_t launchMark)
    : launch(launch), launchMark(launchMark),
      shared(launch.kernel->staticSharedBytes + launch.dynamicSharedBytes, warpsOf(launch)),
      registers(size_t{warpsOf(launch)} * launch.kernel->registerBytes / sizeof(CacheLine)),
      local(size_t{warpsOf(launch)} * kLanes * launch.kernel->localBytes, 0xff) {
  const Kernel &kernel = *launch.kernel;
  // What was never written reads as NaN.
  std::memset(registers.data(), 0xff, registers.size() * sizeof(CacheLine));
  for (size_t i = 0; i < warpsOf(launch); ++i) {
    Warp &warp = warps.emplace_back(
        Warp{this, static_cast<unsigned>(i),
             reinterpret_cast<uint8_t *>(registers.data()) + i * kernel.registerBytes,
             local.data() + i * kLanes * kernel.localBytes});
    for (const Value &constant : kernel.constants) {
      if (constant.bits == 1)
        warp.predicateAt(constant.offset) = constant.content ? kAllLanes : 0;
      else if (constant.bits == 64)
        std::fill_n(warp.lanesAt<uint64_t>(constant.offset), kLanes, constant.content);
      else
        std::fill_n(warp.lanesAt<uint32_t>(constant.offset), kLanes, constant.content);
    }
    setSpecials(warp, /*blockIndex=*/false);
  }
}

uint32_t Block::special(Special which, unsigned thread) const {
  Mask self = Mask{1} << thread % kLanes;
  size_t axis = static_cast<size_t>(which) % 3;
  switch (which) {
  case Special::LaneId:
    return thread % kLanes;
  case Special::WarpId:
    return thread / kLanes;
  case Special::LanesEq:
    return self;
  case Special::LanesLt:
    return self - 1;
  case Special::LanesLe:
    return self | (self - 1);
  case Special::LanesGt:
    return ~(self | (self - 1));
  case Special::LanesGe:
    return ~(self - 1);
  case Special::DynamicSharedBytes:
    return launch.dynamicSharedBytes;
  default:
    return which <= Special::TidZ     ? coordinates(thread, launch.block)[axis]
           : which <= Special::NtidZ  ? launch.block[axis]
           : which <= Special::CtaidZ ? index[axis]
                                      : launch.grid[axis];
  }
}

/// Sets either the special registers that change from block to block, or the others.
void Block::setSpecials(Warp &warp, bool blockIndex) const {
  for (const Value &value : launch.kernel->specials) {
    auto which = static_cast<Special>(value.content);
    uint32_t *lanes = warp.lanesAt<uint32_t>(value.offset);
    if (blockIndex != (which >= Special::CtaidX && which <= Special::CtaidZ))
      continue;
    if (blockIndex)
      std::fill_n(lanes, kLanes, special(which, 0));
    else
      for (unsigned lane = 0; lane < kLanes; ++lane)
        lanes[lane] = special(which, warp.index * kLanes + lane);
  }
}

void Block::run(uint64_t number) {
  index = coordinates(number, launch.grid);
  branches = 0;
  shared.reset();
  for (Warp &warp : warps) {
    uint64_t threads = volume(launch.block) - warp.index * kLanes;
    warp.alive = threads < kLanes ? (Mask{1} << threads) - 1 : kAllLanes;
    warp.paths.assign(1, {launch.kernel->code.data(), warp.alive});
    warp.copies.clear();
    warp.latestWork = {};
    setSpecials(warp, /*blockIndex=*/true);
  }
  do
    for (Warp &warp : warps)
      runWarp(warp);
  while (releaseBarrier());
}

void Block::runWarp(Warp &warp) {
  auto order = [](const Path &path) { return std::pair(path.waiting, path.next->rank); };
  while (!warp.paths.empty()) {
    auto first = std::ranges::min_element(warp.paths, {}, order);
    if (first->waiting)
      return;
    Path path = *first;
    warp.paths.erase(first);
    const Instruction *work = nullptr;
    try {
      runPath(warp, path.next, work, path.lanes);
    } catch (const Failure &failure) {
      failAt(warp, *path.next, failure);
    }
    if (work)
      forEachLane(path.lanes, [&](unsigned lane) { warp.latestWork[lane] = work; });
  }
}

/// Runs until the lanes exit, wait or split, or until others may have to go first.
void Block::runPath(Warp &warp, const Instruction *&current, const Instruction *&work, Mask lanes) {
  for (const Instruction *inst = current;; ++inst) {
    current = inst;
    Mask active = lanes & (warp.predicateAt(inst->guard) ^ inst->guardFlip);
    if (inst->flow == Flow::Plain) [[likely]] {
      ++counters.of(*inst)[Instructions];
      work = inst;
      if (active)
        inst->run(warp, *inst, active);
      continue;
    }
    switch (inst->flow) {
    case Flow::Join:
      if (!warp.paths.empty())
        return park(warp, inst + 1, lanes);
      break;
    case Flow::Branch: {
      ++counters.of(*inst)[Instructions];
      if (++branches > launch.maxBranches)
        failInLane(firstLane(lanes), CUDA_ERROR_LAUNCH_TIMEOUT, "the block is still running after ",
                   launch.maxBranches, " branches; raise INGOT_SIM_WATCHDOG if it should be");
      const Instruction *target = &launch.kernel->code[inst->target];
      if (!warp.paths.empty() || (active && active != lanes)) {
        park(warp, target, active);
        return park(warp, inst + 1, lanes & ~active);
      }
      inst = active ? target : inst; // Steps over the label.
      break;
    }
    case Flow::Exit:
      ++counters.of(*inst)[Instructions];
      warp.alive &= ~active;
      for (Path &path : warp.paths) // Nothing waits for a lane that has exited.
        path.waiting = false;
      return park(warp, inst + 1, lanes & ~active);
    default:
      if (active == lanes && meet(warp, inst, lanes))
        break;
      if (active != lanes) {
        park(warp, inst, active);
        park(warp, inst + 1, lanes & ~active);
      }
      return;
    }
  }
}

/// Runs a synchronising instruction if all that it waits for are there. Otherwise parks the lanes.
bool Block::meet(Warp &warp, const Instruction *inst, Mask lanes) {
  Mask ready = 0;
  if (inst->flow == Flow::WholeWarp) {
    if (warp.alive != kAllLanes)
      failInLane(firstLane(lanes), CUDA_ERROR_ILLEGAL_INSTRUCTION,
                 "the instruction needs all 32 lanes, but only ", Hex{warp.alive}, " are running");
    ready = lanes == kAllLanes ? lanes : 0;
  } else if (inst->flow != Flow::Barrier) {
    const uint32_t *members = warp.lanesAt<uint32_t>(inst->members());
    forEachLane(lanes, [&](unsigned lane) {
      if (!(members[lane] >> lane & 1))
        failInLane(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "lane ", lane,
                   " is not in its own member mask ", Hex{members[lane]});
      ready |= Mask{!(members[lane] & warp.alive & ~lanes)} << lane;
    });
  }
  if (ready) {
    ++counters.of(*inst)[Instructions];
    inst->run(warp, *inst, ready);
    if (ready == lanes)
      return true;
    park(warp, inst + 1, ready);
    park(warp, inst, lanes & ~ready);
  } else if (inst->flow != Flow::WarpBarrier || !meetAcrossPaths(warp, inst, lanes)) {
    park(warp, inst, lanes, /*waiting=*/true);
  }
  return false;
}

/// Nothing can run, so everything that is left must wait at one barrier.
void Block::checkBarrier() const {
  const Instruction *first = nullptr;
  unsigned firstThread = 0;
  for (const Warp &warp : warps) {
    for (const Path &path : warp.paths) {
      const Instruction &inst = *path.next;
      auto stop = [&](const auto &...parts) {
        failAt(warp, inst, {CUDA_ERROR_LAUNCH_FAILED, concat(parts...), firstLane(path.lanes)});
      };
      if (inst.flow != Flow::Barrier) {
        const Path &other = &path == &warp.paths[0] ? warp.paths.back() : warp.paths[0];
        stop("deadlock: lanes ", Hex{path.lanes}, " wait here for others of their warp, but lanes ",
             Hex{other.lanes}, " wait at line ", other.next->line);
      }
      if (!first) {
        first = &inst;
        firstThread = warp.index * kLanes + firstLane(path.lanes);
      }
      // `option` says that the barrier is aligned, `offset` is its number.
      if (first != &inst && (first->option || inst.option || first->offset != inst.offset ||
                             first->mode != inst.mode))
        stop("barrier divergence: it waits at this barrier, but thread ", firstThread,
             " at the one of line ", first->line);
    }
  }
  if (first && first->option)
    checkExitedThreads(*first, firstThread);
}

/// A thread may exit before an aligned barrier, but not go round it to the code that follows.
void Block::checkExitedThreads(const Instruction &barrier, unsigned waiter) const {
  std::vector<bool> follows;
  for (const Warp &warp : warps) {
    forEachLane(~warp.alive, [&](unsigned lane) {
      const Instruction *work = warp.latestWork[lane], *start = launch.kernel->code.data();
      if (!work || work->rank < barrier.rank)
        return;
      if (follows.empty())
        follows = reachableFrom(launch.kernel->code, &barrier - start);
      if (follows[work - start])
        failAt(warp, barrier,
               {CUDA_ERROR_LAUNCH_FAILED,
                concat("barrier divergence: it went round this barrier to line ", work->line,
                       ", but thread ", waiter, " waits here"),
                lane});
    });
  }
}

/// False once all threads have exited.
bool Block::releaseBarrier() {
  checkBarrier();
  auto reduction = [](const Path &path) { return static_cast<BarrierReduction>(path.next->mode); };
  unsigned threads = 0, votes = 0;
  for (const Warp &warp : warps) {
    for (const Path &path : warp.paths) {
      threads += std::popcount(path.lanes);
      if (reduction(path) != BarrierReduction::None)
        votes += std::popcount(path.lanes & warp.predicate(*path.next, 1));
    }
  }
  for (Warp &warp : warps) {
    for (Path &path : warp.paths) {
      const Instruction &inst = *path.next;
      ++counters.of(inst)[Instructions];
      if (reduction(path) == BarrierReduction::Count)
        forEachLane(path.lanes, [&](unsigned lane) { warp.set(inst, 0, lane, votes); });
      else if (reduction(path) != BarrierReduction::None)
        warp.setPredicate(inst, 0, path.lanes,
                          -Mask{votes >= (reduction(path) == BarrierReduction::And ? threads : 1)});
      path = {path.next + 1, path.lanes};
    }
  }
  shared.synchroniseBlock();
  return threads > 0;
}

void Block::failAt(const Warp &warp, const Instruction &inst, const Failure &failure) const {
  fail(failure.code, "kernel ", launch.kernel->name, ", PTX line ", inst.line, ", block ",
       format(index), ", thread ",
       format(coordinates(warp.index * kLanes + failure.lane, launch.block)), ": ", failure.text);
}

} // namespace ingot::sim
