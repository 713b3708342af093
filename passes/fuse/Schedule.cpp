// Asks the target how to compute each fusion, and records the answer where tests can see it.

#include "dialects/graph/ShapeRules.h"
#include "passes/Passes.h"

namespace ingot {
#define GEN_PASS_DEF_SCHEDULE
#include "passes/Passes.h.inc"

namespace {
struct Schedule : impl::ScheduleBase<Schedule> {
  explicit Schedule(const Target &target) : target(target) {}

  void runOnOperation() override {
    bool supported = true;
    getOperation().walk([&](graph::TensorOp op) {
      if (std::optional<std::string> reason = target.whyUnsupported(op)) {
        graph::emitModelError(op) << "the target has no kernel: " << *reason;
        supported = false;
      }
    });
    if (!supported)
      return signalPassFailure();
    getOperation().walk(
        [&](graph::FusionOp fusion) { fusion.setScheduleAttr(target.schedule(fusion)); });
  }

  const Target &target;
};
} // namespace

std::unique_ptr<Pass> createSchedule(const Target &target) {
  return std::make_unique<Schedule>(target);
}

} // namespace ingot
