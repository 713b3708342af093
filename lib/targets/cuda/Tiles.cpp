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
/// A dynamic shape is weighed at each of these values of its symbols.
static constexpr int64_t kSymbolValues[] = {1, 8, 64};

// For each multiprocessor, in cycles and in bytes a cycle.
constexpr double kLoadLatency = 600, kBarrierCycles = 60, kMergeLatency = 2000;
constexpr double kCacheBandwidth = 28, kSharedBandwidth = 128;

static Problem sizesAt(const codegen::ContractionSizes &sizes, int64_t bytes, int64_t symbol) {
  auto evaluate = [&](const Dim &dim) {
    Dim value = dim.substitute([&](const Dim::Atom &) { return Dim(symbol); });
    return double(std::max<int64_t>(value.constant(), 1));
  };
  return {evaluate(product(sizes.batch)), evaluate(sizes.rows), evaluate(sizes.columns),
          evaluate(sizes.depth * bytes)};
}

/// `rate` is the bytes of depth that a multiprocessor multiplies in a cycle, for one sum.
static double estimateCycles(const Gpu &gpu, const Schedule &s, const Problem &p, double rate,
                             bool usesTensorCores) {
  double tiles = p.batch * std::ceil(p.rows / s.rows) * std::ceil(p.columns / s.columns);
  double splits = s.splitsFor(int64_t(std::min(tiles, 1e15))).constant();
  double blocks = std::ceil(tiles * splits / gpu.multiprocessors);
  double stageBytes = s.chunks * kChunkBytes, area = s.rows * s.columns;
  double warps = double(s.threads) / kWarpSize;
  double steps = std::ceil(std::ceil(p.depthBytes / stageBytes) / splits);

  double sharedBytes = s.stages * (s.rows + s.columns) * stageBytes;
  double registers = s.threads * (64 + 1.5 * area / s.threads);
  double resident = std::clamp(
      std::floor(std::min(gpu.sharedKiB * 1024 / sharedBytes, 65536 / registers)), 1.0, blocks);

  // A multiprocessor has four schedulers, and one warp alone keeps its own busy only in part.
  double busy = std::min(1.0, 0.2 * warps * resident);
  double products = area * stageBytes / rate / busy;
  double loads = (std::min<double>(s.rows, p.rows) + std::min<double>(s.columns, p.columns)) *
                 stageBytes / kCacheBandwidth;
  double fragments = warps * (s.warpRows + s.warpColumns()) * stageBytes / kSharedBandwidth *
                     (usesTensorCores ? 1 : 4);
  // These overlap, but not perfectly.
  double step = std::max({products, loads, fragments}) + 0.15 * (products + loads + fragments);
  double waves = std::ceil(blocks / resident);
  double loop = steps * std::max(blocks * step + waves * kBarrierCycles,
                                 waves * kLoadLatency / double(s.stages - 1));
  double ends = waves * 2 * kLoadLatency + blocks * area * 4 / kCacheBandwidth;
  double merge = splits > 1 ? kMergeLatency + (blocks + splits) * area * 4 / kCacheBandwidth : 0;
  return loop + ends + merge;
}

Schedule chooseTiles(const Gpu &gpu, Operation *op, bool allowsTf32) {
  codegen::ContractionSizes sizes(op);
  Type element = elementOf(op->getOperand(0));
  int64_t bytes = byteWidth(element);
  bool tf32 = allowsTf32 && element.isF32(), usesTensorCores = tf32 || !element.isF32();
  // Tensor cores take equally many bytes in a cycle, whatever the type.
  double rate = usesTensorCores ? 2.0 * gpu.halfProducts : 4.0 * gpu.floatProducts;
  auto problems =
      llvm::map_to_vector(kSymbolValues, [&](int64_t v) { return sizesAt(sizes, bytes, v); });
  const Problem &smallest = problems.front();
  auto deepest = int64_t(problems.back().depthBytes);

  Schedule best;
  double lowest = HUGE_VAL;
  for (const Tile &tile : usesTensorCores ? ArrayRef(kTensorTiles) : ArrayRef(kFloatTiles)) {
    Schedule s{.generator = Generator::Gemm,
               .threads = tile.warps * kWarpSize,
               .rows = tile.rows,
               .columns = tile.columns,
               .warpRows = tile.warpRows,
               .tf32 = tf32};
    // A stage as deep as a cache line, unless that takes too much memory or outruns the depth.
    s.chunks = tile.rows + tile.columns > 192 || deepest <= 4 * kChunkBytes ? 4 : 8;
    int64_t steps = llvm::divideCeilSigned(deepest, s.chunks * kChunkBytes);
    double tiles = smallest.batch * std::ceil(smallest.rows / s.rows) *
                   std::ceil(smallest.columns / s.columns);
    for (int64_t splits : kSplits) {
      if (splits > 1 && (2 * splits > steps || tiles * splits > 4.0 * gpu.multiprocessors))
        break;
      s.splits = splits > 1 ? splits : 0;
      s.blocks = splits > 1 ? std::max(int64_t(tiles) * splits, gpu.multiprocessors) : 0;
      s.stages = std::min<int64_t>(steps + 1, 4);
      double cost = 0;
      for (const Problem &problem : problems)
        cost += std::log(estimateCycles(gpu, s, problem, rate, usesTensorCores));
      if (cost < lowest)
        std::tie(best, lowest) = std::pair(s, cost);
    }
  }
  return best;
}

} // namespace ingot::cuda
