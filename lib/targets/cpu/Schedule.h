// The CPU's schedules, and the cost model that chooses them.

#ifndef INGOT_LIB_TARGETS_CPU_SCHEDULE_H
#define INGOT_LIB_TARGETS_CPU_SCHEDULE_H

#include "lib/targets/Target.h"
#include "lib/targets/common/Geometry.h"
#include "lib/targets/cpu/ByteDot.h"

namespace ingot::cpu {
using codegen::ContractionSizes;
using codegen::findPanels;

enum class Generator : uint8_t {
  Loops,
  Rows,
  Contraction,
  Attention,
  Sequential,
  Depthwise,
  Winograd
};

/// A field that a generator does not use is zero. Winograd uses those of a contraction.
struct Schedule {
  Generator generator = Generator::Loops;
  /// The elements in one vector register; 1 gives scalar code.
  int64_t lanes = 1;
  /// The registers that are worked on side by side.
  int64_t vectors = 1;
  /// Loops: how many of the last axes form the vectorised loop.
  int64_t innerAxes = 0;
  /// Contraction and attention: the most rows in a register tile. Depthwise: its pixels.
  int64_t rows = 0;
  /// Contraction: the tiles that use one panel in turn. Attention: the keys between two rescalings.
  /// Depthwise: the output rows of a task.
  int64_t block = 0;
  /// Contraction: the cache lines of the next panel that each turn of a tile's loop fetches.
  int64_t prefetch = 0;
  /// Contraction of bytes: a `ByteDot`.
  int64_t dot = 0;

  int64_t width() const { return lanes * vectors; }
  /// The vector widths that cover a loop of `length` and its tail, widest first.
  SmallVector<int64_t> widths(const Dim &length) const;

  DictionaryAttr toAttribute(MLIRContext *context) const;
  static std::optional<Schedule> fromAttribute(DictionaryAttr attribute);
};

Layout chooseTunedLayout(const Machine &machine, Operation *anchor);
/// Changes the tuned `layout` to that of `graph.winograd` where that is possible and faster.
void considerWinograd(const Machine &machine, Operation *anchor, Layout &layout);
Schedule chooseTunedSchedule(const Machine &machine, graph::FusionOp fusion);
Schedule chooseReferenceSchedule(Block &body);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_SCHEDULE_H
