// The cost model of a GEMM. It tries every tile and every split of the depth.
//
// Large tiles load the least for each product, and small ones and splits fill the chip. Its rates
// come from NVIDIA's published figures and from published latencies; none was fitted to a timing.

#include "lib/targets/cuda/Schedule.h"

namespace ingot::cuda {
using namespace graph;

namespace {
struct Tile {
  int64_t rows, columns, warpRows, warps;
};

/// The sizes of one call.
struct Problem {
  double batch, rows, columns, depthBytes;
};
} // namespace

static constexpr Tile kTensorTiles[] = {{128, 256, 64, 8}, {128, 128, 64, 4}, {128, 64, 64, 4},
                                        {64, 128, 32, 4},  {64, 64, 32, 4},   {128, 32, 32, 4},
                                        {64, 32, 16, 4},   {32, 64, 16, 4},   {32, 32, 16, 4},
                                        {16, 64, 16, 4},   {64, 16, 16, 4},   {16, 32, 16, 2}};
/// Plain multiply-adds hold whole rows and columns in registers, which leaves room for fewer sums.
static constexpr Tile kFloatTiles[] = {
    {128, 128, 64, 8}, {128, 64, 64, 4}, {64, 64, 32, 4}, {128, 32, 32, 4}, {64, 32, 32, 4},
    {32, 64, 32, 4},   {32, 32, 16, 4},  {16, 64, 16, 4}, {64, 16, 16, 4},  {16, 32, 16, 2}};
static constexpr int64_t kSplits[] = {1, 2, 3, 4, 6, 8, 12, 16};
/// Merging holds two sets of sums, and a thread has 255 registers.
constexpr int64_t kMaxMergedSums = 64;

// For each multiprocessor, in cycles and in bytes a cycle.
constexpr double kLoadLatency = 700, kStepOverhead = 100, kMergeLatency = 2000;
constexpr double kSharedBandwidth = 128;
/// The cache gives one of them the first, but all of them at once only the second.
constexpr double kPortBandwidth = 56, kCacheBandwidth = 28;

static double countTiles(const Schedule &s, const Problem &p) {
  return p.batch * std::ceil(p.rows / s.rows) * std::ceil(p.columns / s.columns);
}

static double estimateCycles(const Gpu &gpu, const Schedule &s, const Problem &p,
                             bool usesTensorCores) {
  // The bytes of depth multiplied in a cycle. For tensor cores, that is the same in every type.
  double rate = usesTensorCores ? 2.0 * gpu.halfProducts : 4.0 * gpu.floatProducts;
  double tiles = countTiles(s, p);
  double splits = s.splitsFor(int64_t(std::min(tiles, 1e15))).constant();
  double blocks = std::ceil(tiles * splits / gpu.multiprocessors);
  double stageBytes = s.chunks * kChunkBytes, area = s.rows * s.columns;
  double warps = double(s.threads) / kWarpSize;
  double steps = std::ceil(std::ceil(p.depthBytes / stageBytes) / splits);

  double bandwidth = std::clamp(kCacheBandwidth * gpu.multiprocessors / (tiles * splits),
                                kCacheBandwidth, kPortBandwidth);
  double sharedBytes = s.stages * (s.rows + s.columns) * stageBytes;
  double registers = s.threads * (64 + 1.5 * area / s.threads);
  double resident = std::clamp(
      std::floor(std::min(gpu.sharedKiB * 1024 / sharedBytes, 65536 / registers)), 1.0, blocks);

  // A multiprocessor has four schedulers, and one warp alone keeps its own busy only in part.
  double busy = std::min(1.0, 0.2 * warps * resident);
  double products = area * stageBytes / rate / busy;
  double loads = (std::min<double>(s.rows, p.rows) + std::min<double>(s.columns, p.columns)) *
                 stageBytes / bandwidth;
  double fragments = warps * (s.warpRows + s.warpColumns()) * stageBytes / kSharedBandwidth *
                     (usesTensorCores ? 1 : 4);
  // These overlap, but not perfectly.
  double step = std::max({products, loads, fragments}) + 0.15 * (products + loads + fragments);
  double waves = std::ceil(blocks / resident);
  double loop = steps * std::max(blocks * step + waves * kStepOverhead,
                                 waves * kLoadLatency / std::max(double(s.stages - 1), 1.0));
  double ends = waves * 2 * kLoadLatency + blocks * area * 4 / bandwidth;
  double merge = splits > 1 ? kMergeLatency + (blocks + splits) * area * 4 / bandwidth : 0;
  return loop + ends + merge;
}

/// The calls that a schedule should be good for: the only one, or rows that double each time.
static SmallVector<Problem> listProblems(Operation *op) {
  constexpr double kManyRows = 1 << 14;
  codegen::ContractionSizes sizes(op);
  auto typical = [](const Dim &dim) { return std::max(double(dim.estimate()), 1.0); };
  auto least = [&](const Dim &dim) {
    return typical(dim.substitute([](const Dim::Atom &) { return Dim(1); }));
  };
  SmallVector<Problem> problems{{least(product(sizes.batch)), least(sizes.rows),
                                 typical(sizes.columns),
                                 typical(sizes.depth * byteWidth(elementOf(op->getOperand(0))))}};
  while (!sizes.rows.isConstant() &&
         problems.back().rows < std::max(kManyRows, 16 * problems.front().rows))
    problems.emplace_back(Problem(problems.back())).rows *= 2;
  return problems;
}

/// The chunks of a stage that holds all the depth, or 0 if that is too deep. Rows that start in the
/// middle of a sector are worth a deeper stage, because a warp then reads them as one unbroken run.
static int64_t chunksOfWholeDepth(Operation *op) {
  Dim bytes = codegen::ContractionSizes(op).depth * byteWidth(elementOf(op->getOperand(0)));
  int64_t limit = mod(bytes, kSectorBytes) == 0 ? 8 : 32;
  if (!bytes.isConstant() || bytes.constant() > limit * kChunkBytes)
    return 0;
  return roundUp(bytes, kSectorBytes).constant() / kChunkBytes;
}

static Schedules listCandidates(const Gpu &gpu, const Problem &smallest, int64_t wholeDepth,
                                ArrayRef<Tile> tiles) {
  Schedules candidates;
  for (const Tile &tile : tiles) {
    Schedule s{.generator = Generator::Gemm,
               .threads = tile.warps * kWarpSize,
               .rows = tile.rows,
               .columns = tile.columns,
               .warpRows = tile.warpRows};
    if (wholeDepth) {
      s.chunks = wholeDepth;
      s.stages = 1;
      if ((s.rows + s.columns) * s.chunks * kChunkBytes <= kMaxSharedBytes)
        candidates.push_back(s);
      continue;
    }
    // A stage as deep as a cache line, unless that takes too much memory.
    s.chunks = tile.rows + tile.columns > 192 ? 4 : 8;
    double steps = std::ceil(smallest.depthBytes / double(s.chunks * kChunkBytes));
    int64_t room = kMaxSharedBytes / ((s.rows + s.columns) * s.chunks * kChunkBytes);
    for (int64_t splits : kSplits) {
      double blocks = countTiles(s, smallest) * splits;
      if (splits > 1) {
        if (2.0 * splits > steps || blocks > 4.0 * gpu.multiprocessors ||
            s.rows * s.columns > kMaxMergedSums * s.threads)
          break;
        s.splits = splits;
        s.blocks = std::max(int64_t(blocks), gpu.multiprocessors);
      }
      // More stages hide more latency, and leave room for fewer blocks.
      for (int64_t stages : {4, 8}) {
        s.stages = int64_t(std::min<double>(std::min(stages, room), std::ceil(steps / splits) + 1));
        candidates.push_back(s);
      }
    }
  }
  return candidates;
}

/// Gives each problem a candidate, so that the product of their times is least. Each change from
/// one candidate to another costs code, and must halve that product.
Schedules chooseTiles(const Gpu &gpu, Operation *op, bool allowsTf32) {
  Type element = elementOf(op->getOperand(0));
  bool tf32 = allowsTf32 && element.isF32(), usesTensorCores = tf32 || !element.isF32();
  SmallVector<Problem> problems = listProblems(op);
  Schedules candidates =
      listCandidates(gpu, problems.front(), chunksOfWholeDepth(op),
                     usesTensorCores ? ArrayRef(kTensorTiles) : ArrayRef(kFloatTiles));
  // For each candidate, the best way through the problems so far that ends with it.
  struct Way {
    double cost = 1;
    Schedules schedules;
  };
  auto ways = llvm::map_to_vector<0>(candidates, [](const Schedule &s) { return Way{1, {s}}; });
  for (const Problem &problem : problems) {
    Way best = std::ranges::min(ways, {}, &Way::cost);
    for (auto [way, candidate] : llvm::zip_equal(ways, candidates)) {
      if (way.cost > 2 * best.cost) {
        way = {2 * best.cost, best.schedules};
        way.schedules.emplace_back(candidate).fromRows = int64_t(problem.rows / 2) + 1;
      }
      way.cost *= estimateCycles(gpu, candidate, problem, usesTensorCores) / best.cost;
    }
  }
  Schedules chosen = std::ranges::min(ways, {}, &Way::cost).schedules;
  for (Schedule &schedule : chosen)
    schedule.tf32 = tf32;
  return chosen;
}

} // namespace ingot::cuda
