// Answers the Target interface from the CPU's cost model and generators.

#include "lib/targets/cpu/CpuTarget.h"
#include "lib/targets/cpu/Kernel.h"
#include "lib/targets/cpu/Schedule.h"

namespace ingot::cpu {
using namespace graph;

std::optional<std::string> CpuTarget::whyUnsupported(Operation *op) const {
  if (isa<ScalarOp>(op))
    return "a weak scalar has no type yet";
  auto attention = dyn_cast<AttentionOp>(op);
  if (!attention)
    return std::nullopt;
  if (mode == Mode::Reference)
    return "the reference path computes attention by its definition";
  if (elementOf(attention).isF64())
    return "tiles hold f32";
  if (!shapeOf(attention).back().isConstant())
    return "attention is tiled for values of a static width only";
  return std::nullopt;
}

int64_t CpuTarget::fastWeightBits() const {
  return chooseByteDot(machine, /*pairsAreSafe=*/true) == ByteDot::Pairs ? 7 : 8;
}

/// Two cores at 3 GHz, each with two vector units that tiles keep 70% busy.
Speeds CpuTarget::speeds(Type element) const {
  constexpr double kCycles = 2 * 3e9;
  double lanes = double(machine.vectorBytes) / double(std::max<int64_t>(byteWidth(element), 4));
  double perLane = byteWidth(element) == 1 ? 2 : 1;
  return {.multiplyAdds = kCycles * 2 * 0.7 * lanes * perLane,
          .steps = kCycles * lanes / 2,
          .bytes = 20e9,
          .launchSeconds = 0.5e-6};
}

Layout CpuTarget::chooseLayout(Operation *anchor) const {
  if (mode == Mode::Reference)
    return {};
  Layout layout = chooseTunedLayout(machine, anchor);
  if (allowsWinograd)
    considerWinograd(machine, anchor, layout);
  return layout;
}

DictionaryAttr CpuTarget::schedule(FusionOp fusion) const {
  return (mode == Mode::Tuned ? chooseTunedSchedule(machine, fusion)
                              : chooseReferenceSchedule(*fusion.getBody()))
      .toAttribute(fusion.getContext());
}

FailureOr<Entries> CpuTarget::generate(plan::KernelOp op, OpBuilder &builder) const {
  std::optional<Schedule> chosen = Schedule::fromAttribute(op.getScheduleAttr());
  if (!chosen)
    return op.emitOpError("has no schedule for the CPU");
  OpBuilder::InsertionGuard guard(builder);
  bool convertsHalves = machine.has("f16c") || machine.triple.isAArch64();
  Kernel kernel(op, *chosen, builder,
                {.convertsHalves = convertsHalves,
                 .permutedLanes = machine.has("avx2") ? machine.vectorBytes / 4 : 0});
  // In the order of `Generator`.
  static constexpr LaunchShape (*kGenerators[])(Kernel &) = {
      generateLoops,      generateRows,      generateContraction, generateAttention,
      generateSequential, generateDepthwise, generateWinograd};
  return Entries{{op.getSymName().str(), kGenerators[size_t(chosen->generator)](kernel)}};
}

} // namespace ingot::cpu
