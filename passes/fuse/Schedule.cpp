// Asks the target how to compute each fusion, and records the answer where tests can see it.

#include "dialects/graph/Devices.h"
#include "dialects/graph/ShapeRules.h"
#include "passes/Passes.h"

namespace ingot {
#define GEN_PASS_DEF_SCHEDULE
#include "passes/Passes.h.inc"

namespace {
struct Schedule : impl::ScheduleBase<Schedule> {
  explicit Schedule(Targets targets) : targets(targets) {}

  LogicalResult schedule(graph::FusionOp fusion) const {
    auto device = size_t(placeOf(fusion));
    if (device >= targets.size())
      return fusion.emitOpError("is placed on a device that has no target");
    bool supported = true;
    for (Operation &op : fusion.getBody()->without_terminator())
      if (std::optional<std::string> reason = targets[device].whyUnsupported(&op)) {
        graph::emitModelError(&op) << "the target has no kernel: " << *reason;
        supported = false;
      }
    if (supported)
      fusion.setScheduleAttr(targets[device].schedule(fusion));
    return success(supported);
  }

  void runOnOperation() override {
    getOperation().walk([&](graph::FusionOp fusion) {
      if (failed(schedule(fusion)))
        signalPassFailure();
    });
  }

  Targets targets;
};
} // namespace

std::unique_ptr<Pass> createSchedule(Targets targets) {
  return std::make_unique<Schedule>(targets);
}

} // namespace ingot
