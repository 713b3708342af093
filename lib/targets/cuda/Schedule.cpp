// Chooses layouts and generators, and the shapes of all blocks but those of a GEMM.

#include "lib/targets/cuda/Schedule.h"
#include "lib/targets/common/ScheduleForm.h"
#include "runtime/Abi.h"

namespace ingot::cuda {
using namespace graph;
using codegen::ContractionSizes;
using codegen::leaderOf;

/// Enough for the scheduler to be cheap, and few enough to spread small tensors over the chip.
constexpr int64_t kUsualThreads = 128;
/// More lanes than this cost registers and code, and gain nothing.
constexpr int64_t kMaxLanes = 8;

//===----------------------------------------------------------------------===//
// The attribute
//===----------------------------------------------------------------------===//

static constexpr StringLiteral kGeneratorNames[] = {"elements",  "rows", "gemm", "depthwise",
                                                    "attention", "scan", "sort", "scatter"};
static constexpr std::pair<StringLiteral, int64_t Schedule::*> kFields[] = {
    {"threads", &Schedule::threads}, {"lanes", &Schedule::lanes},
    {"along", &Schedule::along},     {"rows", &Schedule::rows},
    {"columns", &Schedule::columns}, {"warp_rows", &Schedule::warpRows},
    {"chunks", &Schedule::chunks},   {"stages", &Schedule::stages},
    {"tf32", &Schedule::tf32},       {"splits", &Schedule::splits},
    {"blocks", &Schedule::blocks},   {"from_rows", &Schedule::fromRows}};
static constexpr codegen::ScheduleForm<Schedule> kForm{kGeneratorNames, kFields};
static constexpr StringLiteral kLarger = "larger";

DictionaryAttr writeSchedules(ArrayRef<Schedule> schedules, MLIRContext *context) {
  NamedAttrList fields(kForm.write(schedules.front(), context));
  if (schedules.size() > 1)
    fields.append(kLarger, writeSchedules(schedules.drop_front(), context));
  return fields.getDictionary(context);
}

Schedules readSchedules(DictionaryAttr attribute) {
  Schedules schedules;
  while (std::optional<Schedule> next = kForm.read(attribute)) {
    schedules.push_back(*next);
    attribute = attribute.getAs<DictionaryAttr>(kLarger);
  }
  return schedules;
}

Dim Schedule::splitsFor(const Dim &sums) const {
  if (splits <= 1)
    return 1;
  // Each sum that is split has a counter, and there are at most half as many as blocks.
  int64_t limit = std::min(blocks, 2 * abi::CudaShared::kCounters);
  return maxOf(minOf(floorDiv(limit, maxOf(sums, 1)), splits), 1);
}

int64_t lanesDividing(const Dim &extent, int64_t limit) {
  int64_t lanes = limit;
  while (mod(extent, lanes) != 0)
    lanes /= 2;
  return lanes;
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

static bool isGemm(Operation *op) {
  if (!isa_and_nonnull<MatMulOp, ConvOp>(op))
    return false;
  Type operand = elementOf(op->getOperand(0)), result = elementOf(op->getResult(0));
  if (isFloat(operand) ? operand.isF64() : byteWidth(operand) != 1 || byteWidth(result) != 4)
    return false;
  // Many products that are far smaller than any tile are better off with a thread for each element.
  ContractionSizes sizes(op);
  if (product(sizes.batch) == 1)
    return true;
  return isa<ConvOp>(op) ? !provablyLess(sizes.columns, 4)
                         : !provablyAtMost(sizes.rows * sizes.columns * sizes.depth, 512);
}

Layout chooseLayout(Operation *anchor) {
  Layout layout{.channelsLast = true};
  if (!isGemm(anchor))
    return layout;
  layout.panelWidth = 1;
  int64_t bytes = byteWidth(elementOf(anchor->getOperand(0)));
  Dim run = shapeOf(anchor->getOperand(0)).back();
  if (auto conv = dyn_cast<ConvOp>(anchor)) {
    Window window(conv);
    run = floorDiv(shapeOf(conv.getInput())[window.channelAxis()], conv.getGroups());
    layout.foldStrides = conv.getGroups() == 1 && provablyLess(run * bytes, kSectorBytes) &&
                         llvm::all_of(window.dilations, [](int64_t d) { return d == 1; });
  }
  // Whole chunks are a must. What is copied anyway is padded to whole sectors.
  bool isCopied = layout.foldStrides || mod(run * bytes, kChunkBytes) != 0;
  layout.depthMultiple = (isCopied ? kSectorBytes : kChunkBytes) / bytes;
  return layout;
}

//===----------------------------------------------------------------------===//
// Schedules
//===----------------------------------------------------------------------===//

/// As many elements as make one chunk of the widest tensor that is as large as the output.
static int64_t chunkLanes(Block &body) {
  Value output = body.getTerminator()->getOperand(0);
  int64_t bytes = byteWidth(elementOf(output));
  for (Value input : body.getArguments())
    if (provablyAtMost(typeOf(output).getNumElements(), typeOf(input).getNumElements()))
      bytes = std::max(bytes, byteWidth(elementOf(input)));
  return std::min(kChunkBytes / bytes, kMaxLanes);
}

static int64_t powerOfTwoIn(int64_t wanted, int64_t least, int64_t most) {
  return std::clamp<int64_t>(llvm::PowerOf2Ceil(std::clamp(wanted, least, most)), least, most);
}

static Schedule scheduleElements(Block &body) {
  ArrayRef<Dim> inner = shapeOf(leaderOf(body)).take_back(codegen::countInnerAxes(body));
  // A flat kernel has one row, so a ragged end costs it no alignment.
  int64_t lanes = chunkLanes(body);
  return {Generator::Elements, kUsualThreads,
          codegen::isFlat(body) ? lanes : lanesDividing(product(inner), lanes)};
}

/// The elements in each of an anchor's rows, and the rows, for typical sizes.
static std::pair<int64_t, int64_t> estimateRows(Operation *op) {
  SmallVector<int64_t> axes = getRowAxes(op);
  Dim length = 1, rows = 1;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(op->getOperand(0)))) {
    Dim &count = llvm::is_contained(axes, int64_t(axis)) ? length : rows;
    count = count * extent;
  }
  return {std::max<int64_t>(length.estimate(), 1), std::max<int64_t>(rows.estimate(), 1)};
}

static Schedule scheduleRows(const Gpu &gpu, Block &body, Operation *op) {
  auto [length, rows] = estimateRows(op);
  Schedule schedule{.generator = Generator::Rows, .lanes = 1};
  bool isInnermost = codegen::reducesInnermost(op);
  if (isInnermost) {
    auto extents = llvm::reverse(shapeOf(op->getOperand(0)));
    Dim innermost = *llvm::find_if(extents, [](const Dim &extent) { return extent != 1; });
    schedule.lanes = lanesDividing(innermost, chunkLanes(body));
  }
  int64_t vectors = llvm::divideCeil(length, schedule.lanes);
  // Few rows get a thread for each vector. Many keep the chip busy with longer work for each.
  int64_t resident = gpu.multiprocessors * kMaxThreads;
  int64_t wanted = std::max(std::min(vectors, resident / rows), vectors / 8);
  // Across memory, the threads of neighbouring rows must at least fill a sector together.
  int64_t across = isInnermost ? 1 : kSectorBytes / byteWidth(elementOf(op->getOperand(0)));
  int64_t least = isInnermost ? powerOfTwoIn(vectors, 1, 8) : 1;
  schedule.along = powerOfTwoIn(wanted, least, kMaxThreads / 2 / across);
  schedule.threads = std::max(schedule.along * across, kUsualThreads);
  // Merging parts costs about as much as this many turns of a thread.
  constexpr int64_t kMinTurns = 16;
  if (op->hasTrait<Reduction>() && vectors >= 2 * kMinTurns * schedule.along) {
    schedule.splits = std::min<int64_t>(vectors / (kMinTurns * schedule.along), 64);
    schedule.blocks = 2 * gpu.multiprocessors;
  }
  return schedule;
}

static bool isDepthwise(Operation *op) {
  auto conv = dyn_cast_or_null<ConvOp>(op);
  if (!conv || !conv.getChannelsLast() || !(isFloat(elementOf(conv)) || isByteProduct(conv)))
    return false;
  Dim groups = int64_t(conv.getGroups());
  return shapeOf(conv).back() == groups && shapeOf(conv.getInput()).back() == groups &&
         Window(conv).extents.back().asConstant().value_or(INT64_MAX) <= 16;
}

static Schedule scheduleDepthwise(const Gpu &gpu, Block &body, Operation *op) {
  Schedule schedule{Generator::Depthwise, kUsualThreads,
                    lanesDividing(shapeOf(op->getResult(0)).back(), chunkLanes(body))};
  // Neighbouring pixels share their loads, but only a large image has threads to spare for that.
  int64_t threads = typeOf(op->getResult(0)).getNumElements().estimate() / schedule.lanes;
  schedule.columns = powerOfTwoIn(threads / (gpu.multiprocessors * kMaxThreads), 1, 4);
  // A small one is done when its slowest thread is.
  for (; schedule.lanes > 2 && threads < gpu.multiprocessors * kUsualThreads; threads *= 2)
    schedule.lanes /= 2;
  return schedule;
}

std::optional<std::string> whyNotFlash(AttentionOp op) {
  if (elementOf(op).isF64())
    return "tiles hold f32";
  // The tiles of queries, keys and values must fit in shared memory.
  int64_t widest = 512 / byteWidth(elementOf(op));
  for (const Dim &extent : {shapeOf(op.getKey()).back(), shapeOf(op).back()})
    if (!extent.isConstant() || extent.constant() < 1 || extent.constant() > widest)
      return "attention is tiled for heads of a static size up to " + std::to_string(widest);
  return std::nullopt;
}

static Schedule scheduleAttention(const Gpu &gpu, AttentionOp op) {
  int64_t widest = std::max(shapeOf(op.getKey()).back().constant(), shapeOf(op).back().constant());
  bool isLight = byteWidth(elementOf(op)) == 2 && widest <= 128;
  return {.generator = Generator::Attention,
          .threads = kUsualThreads,
          .rows = 16 * kUsualThreads / kWarpSize,
          .columns = isLight ? 64 : 32,
          .splits = 16,
          .blocks = gpu.multiprocessors};
}

static Schedule scheduleOther(const Gpu &gpu, Block &body, Operation *anchor) {
  if (isDepthwise(anchor))
    return scheduleDepthwise(gpu, body, anchor);
  if (auto attention = dyn_cast_or_null<AttentionOp>(anchor))
    return scheduleAttention(gpu, attention);
  if (isa_and_nonnull<CumulateOp>(anchor))
    return {.generator = Generator::Scan,
            .threads = kUsualThreads,
            .along = codegen::reducesInnermost(anchor) ? kWarpSize : 1};
  if (isa_and_nonnull<ArgSortOp>(anchor))
    return {Generator::Sort, powerOfTwoIn(estimateRows(anchor).first, kWarpSize, kMaxThreads)};
  if (isa_and_nonnull<ScatterOp>(anchor))
    return {Generator::Scatter, kUsualThreads};
  if (anchor && (anchor->hasTrait<Reduction>() || isa<SoftmaxOp, LayerNormOp>(anchor)))
    return scheduleRows(gpu, body, anchor);
  return scheduleElements(body);
}

Schedules chooseSchedules(const Gpu &gpu, Block &body, bool allowsTf32) {
  Operation *anchor = findAnchor(body);
  if (!isGemm(anchor) ||
      !(codegen::findPanels(anchor->getOperand(1)) || codegen::isDecoded(anchor->getOperand(1))))
    return {scheduleOther(gpu, body, anchor)};
  Schedules schedules = chooseTiles(gpu, anchor, allowsTf32);
  int64_t bytes = byteWidth(elementOf(body.getTerminator()->getOperand(0)));
  for (Schedule &schedule : schedules)
    schedule.lanes =
        lanesDividing(ContractionSizes(anchor).columns, std::min(kChunkBytes / bytes, kMaxLanes));
  return schedules;
}

} // namespace ingot::cuda
