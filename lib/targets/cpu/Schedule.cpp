// Chooses generators, tiles and blocks from a description of the CPU.

#include "lib/targets/cpu/Schedule.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Winograd.h"
#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/ScheduleForm.h"
#include "lib/targets/cpu/Tile.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace ingot::cpu {
using namespace graph;
using codegen::countInnerAxes;
using codegen::leaderOf;
using codegen::reducesInnermost;
using llvm::divideCeilSigned;

//===----------------------------------------------------------------------===//
// The attribute
//===----------------------------------------------------------------------===//

static constexpr StringLiteral kGeneratorNames[] = {
    "loops", "rows", "contraction", "attention", "sequential", "depthwise", "winograd"};
static constexpr std::pair<StringLiteral, int64_t Schedule::*> kFields[] = {
    {"lanes", &Schedule::lanes},
    {"vectors", &Schedule::vectors},
    {"inner_axes", &Schedule::innerAxes},
    {"rows", &Schedule::rows},
    {"block", &Schedule::block},
    {"prefetch", &Schedule::prefetch},
    {"dot", &Schedule::dot}};

SmallVector<int64_t> Schedule::widths(const Dim &length) const {
  SmallVector<int64_t> result{width(), lanes};
  // Each width costs a copy of the loop's body, but a static length needs only some of them.
  for (int64_t part = lanes / 2; part >= 4 && length.isConstant(); part /= 2)
    result.push_back(part);
  result.push_back(1);
  result.erase(llvm::unique(result), result.end());
  return result;
}

DictionaryAttr Schedule::toAttribute(MLIRContext *context) const {
  return codegen::ScheduleForm<Schedule>{kGeneratorNames, kFields}.write(*this, context);
}

std::optional<Schedule> Schedule::fromAttribute(DictionaryAttr attribute) {
  return codegen::ScheduleForm<Schedule>{kGeneratorNames, kFields}.read(attribute);
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

/// Each row of a tile holds a pointer in a general register.
constexpr int64_t kMaxTileRows = 8;
constexpr int64_t kMaxTileVectors = 4;
/// Below this many channels, testing a tap for padding costs about as much as computing it.
constexpr int64_t kFewChannels = 16;
/// Decoding a panel costs about as much as one or two tiles, so this many share it.
constexpr int64_t kTilesPerUnpacking = 32;
/// Any other panel serves at least this many before the next one is needed.
constexpr int64_t kFewTiles = 4;

static int64_t f32Lanes(const Machine &machine) { return machine.vectorBytes / 4; }

/// Besides its accumulators, a tile of floats holds one row of the panel and one broadcast value.
static int64_t maxTileRows(const Machine &machine, int64_t vectors,
                           std::optional<ByteDot> dot = std::nullopt) {
  int64_t working = dot ? countWorkingRegisters(*dot, vectors) : vectors + 1;
  return std::clamp<int64_t>((machine.vectorRegisters - working) / vectors, 1, kMaxTileRows);
}

/// The cycles for one step along the depth, on a core that starts two multiply-adds and two loads
/// a cycle, and finishes a multiply-add in four.
static double stepCycles(const Machine &machine, int64_t rows, int64_t columns, int64_t vectors,
                         std::optional<ByteDot> dot) {
  rows = std::max<int64_t>(rows, 1);
  int64_t tiles = divideCeilSigned(rows, maxTileRows(machine, vectors, dot));
  int64_t panels = divideCeilSigned(columns, vectors * f32Lanes(machine));
  double tileRows = double(rows) / tiles;
  double cycles = std::max({tileRows * vectors / 2, (tileRows + vectors) / 2, 4.0});
  // Panels come from a slower cache than rows do, which breaks ties in favour of taller tiles.
  return (cycles + 0.1 * vectors) * tiles * panels;
}

static int64_t chooseVectors(const Machine &machine, int64_t rows, int64_t columns,
                             std::optional<ByteDot> dot = std::nullopt) {
  return std::ranges::min(llvm::to_vector(llvm::seq_inclusive<int64_t>(1, kMaxTileVectors)), {},
                          [&](int64_t v) { return stepCycles(machine, rows, columns, v, dot); });
}

/// Shrinks tiles and blocks as far as that adds none of either.
static void fitTiles(Schedule &schedule, const Dim &rows) {
  int64_t count = rows.asConstant().value_or(0);
  if (count == 0)
    return;
  EvenTiles tiles(count, schedule.rows);
  schedule.rows = tiles.height;
  schedule.block = EvenTiles(tiles.count, schedule.block).height;
}

/// The cache lines that each turn must fetch for a block to fetch a whole panel.
static int64_t linesToPrefetch(const Schedule &schedule) {
  return divideCeilSigned(Tile::stepsPerTurn(schedule) * schedule.width(),
                          kCacheLine * schedule.block);
}

/// Whether `op` is a product whose sums are f32, or si32 from bytes.
static bool hasWordSums(Operation *op) {
  return isa_and_nonnull<MatMulOp, ConvOp>(op) &&
         (isByteProduct(op) || codegen::registerType(elementOf(op->getResult(0))).isF32());
}

static bool isTiled(Operation *op) {
  if (!hasWordSums(op))
    return false;
  // A depthwise convolution has one column in each group, so its vectors run across the groups.
  auto conv = dyn_cast<ConvOp>(op);
  return !conv || conv.getGroups() == 1 || ContractionSizes(op).columns != 1;
}

Layout chooseTunedLayout(const Machine &machine, Operation *anchor) {
  Layout layout{.channelsLast = true};
  if (!isTiled(anchor))
    return layout;
  ContractionSizes sizes(anchor);
  std::optional<ByteDot> dot;
  if (isByteProduct(anchor)) {
    // The weights have no values yet. Those that cannot be multiplied in pairs get a shorter tile.
    dot = chooseByteDot(machine, /*pairsAreSafe=*/true);
    layout.interleave = layout.depthMultiple = kBytesPerLane;
    layout.oppositeSigns = true;
  }
  int64_t vectors = chooseVectors(machine, sizes.rows.estimate(), sizes.columns.estimate(), dot);
  layout.panelWidth = vectors * f32Lanes(machine);
  if (isa<ConvOp>(anchor))
    layout.storePadding =
        sizes.depth.estimate() < kFewChannels * product(Window(anchor).extents).estimate();
  return layout;
}

static ByteDot chooseByteDot(const Machine &machine, FusionOp fusion, UnpackOp panels) {
  auto argument = dyn_cast<BlockArgument>(panels.getInput());
  auto weights =
      argument ? fusion.getInputs()[argument.getArgNumber()].getDefiningOp<ConstantOp>() : nullptr;
  SmallVector<char> storage;
  return chooseByteDot(machine, weights && elementOf(weights).isSignedInteger() &&
                                    arePairsSafe(getBytes(weights.getValue(), storage)));
}

static Schedule scheduleContraction(const Machine &machine, Operation *op, int64_t width,
                                    std::optional<ByteDot> dot = std::nullopt) {
  ContractionSizes sizes(op);
  Schedule schedule{Generator::Contraction, f32Lanes(machine), width / f32Lanes(machine)};
  schedule.rows = maxTileRows(machine, schedule.vectors, dot);
  schedule.dot = dot ? int64_t(*dot) : 0;

  // A block of rows meets every panel, so it should stay in the cache. If all the panels stay there
  // too, a short block is better still: it reads and writes memory almost in order.
  int64_t bytes = dot ? 1 : 4;
  int64_t rowBytes = bytes * std::max<int64_t>(shapeOf(op->getOperand(0)).back().estimate(), 1);
  int64_t weightBytes = bytes * (sizes.depth * sizes.columns).estimate();
  schedule.block = weightBytes > machine.cacheBytes / 2
                       ? std::max(machine.cacheBytes / 2 / rowBytes / schedule.rows, kFewTiles)
                       : kFewTiles;
  bool isDecoded = codegen::isDecoded(op->getOperand(1));
  if (isDecoded)
    schedule.block = std::max(schedule.block, kTilesPerUnpacking);
  fitTiles(schedule, sizes.rows);
  // Even weights that fit the cache were driven out by other layers since the last run. But a
  // single tile reads them in order and without pause, which needs no help.
  if (!isDecoded && weightBytes > machine.cacheBytes / 16 &&
      !provablyAtMost(sizes.rows, schedule.rows))
    schedule.prefetch = linesToPrefetch(schedule);
  return schedule;
}

static bool isDepthwise(Operation *op) {
  auto conv = dyn_cast_or_null<ConvOp>(op);
  if (!hasWordSums(conv) || !conv.getChannelsLast() || rankOf(conv) != 4)
    return false;
  // Sums of this many products of bytes are exact in f32.
  constexpr int64_t kMaxTaps = (1 << 24) / (255 * 255), kMaxStep = 16;
  Window window(conv);
  Dim groups = int64_t(conv.getGroups()), taps = product(window.extents);
  return shapeOf(conv).back() == groups && shapeOf(conv.getInput()).back() == groups &&
         taps.isConstant() && taps.constant() <= kMaxTaps &&
         std::max(std::ranges::max(window.strides), std::ranges::max(window.dilations)) <= kMaxStep;
}

static Schedule scheduleDepthwise(const Machine &machine, ConvOp op) {
  constexpr int64_t kMaxPixels = 8, kCopiedBytes = 32 << 10, kMinRows = 4;
  Schedule schedule{Generator::Depthwise,
                    std::min<int64_t>(f32Lanes(machine), llvm::bit_floor(op.getGroups()))};
  // The fewest parts of at most `limit`, and then the smallest such parts.
  auto evenly = [](const Dim &extent, int64_t limit) {
    int64_t count = extent.asConstant().value_or(0);
    return count > 0 ? EvenTiles(count, limit).height : limit;
  };
  Window window(op);
  schedule.rows = evenly(shapeOf(op)[2], kMaxPixels);
  int64_t rowBytes = (shapeOf(op.getInput())[2].estimate() + 1) * 4 * schedule.lanes;
  int64_t rows = kCopiedBytes / rowBytes / window.strides[0];
  schedule.block = evenly(shapeOf(op)[1], std::max(rows, kMinRows));
  return schedule;
}

static Schedule scheduleAttention(const Machine &machine, AttentionOp op) {
  bool fewQueries = provablyAtMost(shapeOf(op).end()[-2], f32Lanes(machine));
  Schedule schedule{Generator::Attention, f32Lanes(machine), fewQueries ? 1 : 2};
  schedule.rows = maxTileRows(machine, schedule.vectors);
  // The scores of one block take at most 12 KiB, so they stay in the first-level cache.
  schedule.block = (12 << 10) / (4 * schedule.width()) / schedule.rows * schedule.rows;
  return schedule;
}

//===----------------------------------------------------------------------===//
// Winograd
//===----------------------------------------------------------------------===//

static Dim countPatches(ArrayRef<Dim> image, int64_t size) {
  return image[0] * ceilDiv(image[1], size - 2) * ceilDiv(image[2], size - 2);
}

static bool suitsWinograd(ConvOp conv) {
  // With wider padding the image could be empty, and the kernel reads a pixel in place of padding.
  auto atMostOne = [](ArrayRef<int64_t> steps) { return std::ranges::max(steps) <= 1; };
  ArrayRef<Dim> filter = shapeOf(conv.getFilter());
  return conv.getChannelsLast() && filter.size() == 4 && filter[0] == kWinogradTaps &&
         filter[1] == kWinogradTaps && conv.getGroups() == 1 && elementOf(conv).isF32() &&
         atMostOne(conv.getStrides()) && atMostOne(conv.getDilations()) &&
         atMostOne(conv.getPads()) && foldsToConstant(conv.getFilter()) &&
         filter[2].constant() >= kFewChannels && filter[3] != 0;
}

/// Fewer multiplications cost two transforms, and larger weights that have to come from memory.
void considerWinograd(const Machine &machine, Operation *anchor, Layout &layout) {
  auto conv = dyn_cast<ConvOp>(anchor);
  if (!conv || !suitsWinograd(conv))
    return;
  // What one core gets from memory, and what both passes over one vector of a patch take.
  constexpr double kBytesPerCycle = 6, kCyclesPerPoint = 3;
  ContractionSizes sizes(conv);
  int64_t lanes = f32Lanes(machine), columns = sizes.columns.constant();
  int64_t channels = shapeOf(conv.getFilter())[2].constant();
  auto productCycles = [&](int64_t rows, int64_t points, int64_t vectors) {
    double step = std::max(stepCycles(machine, rows, columns, vectors, std::nullopt),
                           4.0 * double(columns) / kBytesPerCycle);
    return step * double(points * channels);
  };
  double best = productCycles(sizes.rows.estimate(), kWinogradTaps * kWinogradTaps,
                              layout.panelWidth / lanes);
  for (int64_t size : {4, 6}) {
    int64_t patches = countPatches(shapeOf(conv), size).estimate();
    int64_t vectors = chooseVectors(machine, patches, columns);
    double transforms = kCyclesPerPoint * double(patches * size * size) *
                        double(divideCeilSigned(channels + columns, lanes));
    double cycles = productCycles(patches, size * size, vectors) + transforms;
    if (cycles < best) {
      best = cycles;
      layout.winograd = size;
      layout.panelWidth = vectors * lanes;
    }
  }
}

static Schedule scheduleWinograd(const Machine &machine, WinogradOp op) {
  ArrayRef<Dim> filter = shapeOf(op.getFilter());
  int64_t width = shapeOf(findPanels(op.getFilter()).getInput()).back().constant();
  int64_t size = filter[0].constant();
  Schedule schedule{Generator::Winograd, f32Lanes(machine), width / f32Lanes(machine)};
  schedule.rows = maxTileRows(machine, schedule.vectors);
  // The points of a block should stay in the cache.
  int64_t tileBytes = 4 * size * size * schedule.rows * (filter[2].constant() + width);
  schedule.block = std::max(machine.cacheBytes / 2 / tileBytes, kFewTiles);
  fitTiles(schedule, countPatches(shapeOf(op), size));
  schedule.prefetch = linesToPrefetch(schedule);
  return schedule;
}

//===----------------------------------------------------------------------===//
// Loops and rows
//===----------------------------------------------------------------------===//

/// A vector that spans two inputs of a concat is put together lane by lane, so a narrower one that
/// never does is faster.
static void narrowToBorders(Schedule &schedule, Block &body) {
  constexpr int64_t kFewestLanes = 4;
  int64_t width = schedule.width();
  for (ConcatOp concat : body.getOps<ConcatOp>())
    if (int64_t(concat.getAxis()) == rankOf(concat) - 1)
      for (Value input : concat.getInputs().drop_back())
        width = std::gcd(width, shapeOf(input).back().asConstant().value_or(0));
  if (width < kFewestLanes)
    return;
  schedule.lanes = std::min(schedule.lanes, width);
  schedule.vectors = width / schedule.lanes;
}

Schedule chooseReferenceSchedule(Block &body) {
  if (isa_and_nonnull<SoftmaxOp, LayerNormOp>(findAnchor(body)))
    return {Generator::Rows};
  if (isa_and_nonnull<CumulateOp, ArgSortOp, ScatterOp>(findAnchor(body)))
    return {Generator::Sequential};
  return {.generator = Generator::Loops, .innerAxes = countInnerAxes(body)};
}

Schedule chooseTunedSchedule(const Machine &machine, FusionOp fusion) {
  Block &body = *fusion.getBody();
  Operation *anchor = findAnchor(body);
  if (auto attention = dyn_cast_or_null<AttentionOp>(anchor))
    return scheduleAttention(machine, attention);
  if (auto winograd = dyn_cast_or_null<WinogradOp>(anchor))
    return scheduleWinograd(machine, winograd);
  if (isDepthwise(anchor))
    return scheduleDepthwise(machine, cast<ConvOp>(anchor));
  if (isTiled(anchor) && codegen::isDecoded(anchor->getOperand(1))) {
    int64_t width = chooseTunedLayout(machine, anchor).panelWidth;
    if (!isByteProduct(anchor))
      return scheduleContraction(machine, anchor, width);
    return scheduleContraction(machine, anchor, width,
                               chooseByteDot(machine, codegen::isNibbles(anchor->getOperand(1))));
  }
  if (UnpackOp panels = isTiled(anchor) ? findPanels(anchor->getOperand(1)) : nullptr) {
    int64_t width = shapeOf(panels.getInput()).back().constant();
    return isByteProduct(anchor) ? scheduleContraction(machine, anchor, width / kBytesPerLane,
                                                       chooseByteDot(machine, fusion, panels))
                                 : scheduleContraction(machine, anchor, width);
  }

  Schedule schedule = chooseReferenceSchedule(body);
  if (anchor && anchor->hasTrait<Reduction>() && reducesInnermost(anchor))
    schedule = {Generator::Rows};
  schedule.lanes = machine.vectorBytes / std::max<int64_t>(byteWidth(elementOf(leaderOf(body))), 4);
  // An anchor carries a sum from step to step, and independent sums hide each other's latency.
  schedule.vectors = anchor ? 4 : 2;
  // A vector covers several whole pixels of a few channels. LLVM shuffles wide ones of three badly.
  ArrayRef<Dim> shape = shapeOf(leaderOf(body));
  if (!anchor && schedule.innerAxes == 1 && shape.size() > 1 &&
      llvm::is_contained({Dim(2), Dim(3), Dim(4)}, shape.back())) {
    schedule.innerAxes = 2;
    if (shape.back() == 3)
      std::tie(schedule.lanes, schedule.vectors) = std::pair(4, 3);
  } else if (schedule.generator == Generator::Loops) {
    narrowToBorders(schedule, body);
  }
  return schedule;
}

} // namespace ingot::cpu
