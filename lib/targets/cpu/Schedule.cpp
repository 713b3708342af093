// Chooses generators, tiles and blocks from a description of the CPU.

#include "lib/targets/cpu/Schedule.h"
#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/ScheduleForm.h"

#include "llvm/Support/MathExtras.h"

namespace ingot::cpu {
using namespace graph;
using codegen::countInnerAxes;
using codegen::leaderOf;
using codegen::reducesInnermost;
using llvm::divideCeilSigned;

//===----------------------------------------------------------------------===//
// The attribute
//===----------------------------------------------------------------------===//

static constexpr StringLiteral kGeneratorNames[] = {"loops", "rows", "contraction", "attention",
                                                    "sequential"};
static constexpr std::pair<StringLiteral, int64_t Schedule::*> kFields[] = {
    {"lanes", &Schedule::lanes},          {"vectors", &Schedule::vectors},
    {"inner_axes", &Schedule::innerAxes}, {"rows", &Schedule::rows},
    {"block", &Schedule::block},          {"prefetch", &Schedule::prefetch}};

SmallVector<int64_t, 3> Schedule::widths() const {
  SmallVector<int64_t, 3> result{width(), lanes, 1};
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

static int64_t f32Lanes(const Machine &machine) { return machine.vectorBytes / 4; }

/// Besides its accumulators, a tile holds one row of the panel and one broadcast value.
static int64_t maxTileRows(const Machine &machine, int64_t vectors) {
  return std::min((machine.vectorRegisters - vectors - 1) / vectors, kMaxTileRows);
}

/// The cycles for one step along the depth, on a core that starts two multiply-adds and two loads
/// a cycle, and finishes a multiply-add in four.
static double stepCycles(const Machine &machine, const ContractionSizes &sizes, int64_t vectors) {
  int64_t rows = std::max<int64_t>(sizes.rows.estimate(), 1);
  int64_t tiles = divideCeilSigned(rows, maxTileRows(machine, vectors));
  int64_t panels = divideCeilSigned(sizes.columns.estimate(), vectors * f32Lanes(machine));
  double tileRows = double(rows) / tiles;
  double cycles = std::max({tileRows * vectors / 2, (tileRows + vectors) / 2, 4.0});
  // Panels come from a slower cache than rows do, which breaks ties in favour of taller tiles.
  return (cycles + 0.1 * vectors) * tiles * panels;
}

static bool isTiled(Operation *op) {
  if (!isa<MatMulOp, ConvOp>(op) || !codegen::registerType(elementOf(op->getResult(0))).isF32())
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
  int64_t vectors =
      std::ranges::min(llvm::to_vector(llvm::seq_inclusive<int64_t>(1, kMaxTileVectors)), {},
                       [&](int64_t v) { return stepCycles(machine, sizes, v); });
  layout.panelWidth = vectors * f32Lanes(machine);
  if (isa<ConvOp>(anchor))
    layout.storePadding =
        sizes.depth.estimate() < kFewChannels * product(Window(anchor).extents).estimate();
  return layout;
}

static Schedule scheduleContraction(const Machine &machine, Operation *op, int64_t width) {
  ContractionSizes sizes(op);
  Schedule schedule{Generator::Contraction, f32Lanes(machine), width / f32Lanes(machine)};
  schedule.rows = maxTileRows(machine, schedule.vectors);
  std::optional<int64_t> tiles;
  if (std::optional<int64_t> rows = sizes.rows.asConstant(); rows > 0) {
    tiles = divideCeilSigned(*rows, schedule.rows);
    schedule.rows = divideCeilSigned(*rows, *tiles);
  }

  // A block of rows meets every panel, so it should stay in the cache. If all the panels stay there
  // too, a short block is better still: it reads and writes memory almost in order.
  int64_t rowBytes = 4 * std::max<int64_t>(shapeOf(op->getOperand(0)).back().estimate(), 1);
  int64_t weightBytes = 4 * (sizes.depth * sizes.columns).estimate();
  schedule.prefetch = weightBytes > machine.cacheBytes / 2;
  schedule.block = schedule.prefetch
                       ? std::max<int64_t>(machine.cacheBytes / 2 / rowBytes / schedule.rows, 4)
                       : 4;
  if (tiles)
    schedule.block = divideCeilSigned(*tiles, divideCeilSigned(*tiles, schedule.block));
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
// Loops and rows
//===----------------------------------------------------------------------===//

Schedule chooseReferenceSchedule(Block &body) {
  if (isa_and_nonnull<SoftmaxOp, LayerNormOp>(findAnchor(body)))
    return {Generator::Rows};
  if (isa_and_nonnull<CumulateOp, ArgSortOp, ScatterOp>(findAnchor(body)))
    return {Generator::Sequential};
  return {.generator = Generator::Loops, .innerAxes = countInnerAxes(body)};
}

Schedule chooseTunedSchedule(const Machine &machine, Block &body) {
  Operation *anchor = findAnchor(body);
  if (auto attention = dyn_cast_or_null<AttentionOp>(anchor))
    return scheduleAttention(machine, attention);
  if (UnpackOp panels = anchor && isTiled(anchor) ? findPanels(anchor->getOperand(1)) : nullptr)
    return scheduleContraction(machine, anchor, shapeOf(panels.getInput()).back().constant());

  Schedule schedule = chooseReferenceSchedule(body);
  if (anchor && anchor->hasTrait<Reduction>() && reducesInnermost(anchor))
    schedule = {Generator::Rows};
  schedule.lanes = machine.vectorBytes / std::max<int64_t>(byteWidth(elementOf(leaderOf(body))), 4);
  // An anchor carries a sum from step to step, and independent sums hide each other's latency.
  schedule.vectors = anchor ? 4 : 2;
  return schedule;
}

} // namespace ingot::cpu
