// The CPU's schedules, and the cost model that chooses them.

#ifndef INGOT_LIB_TARGETS_CPU_SCHEDULE_H
#define INGOT_LIB_TARGETS_CPU_SCHEDULE_H

#include "lib/targets/Target.h"
#include "lib/targets/cpu/Machine.h"

namespace ingot::cpu {

enum class Generator : uint8_t { Loops, Rows, Contraction, Attention, Sequential };

/// A field that a generator does not use is zero.
struct Schedule {
  Generator generator = Generator::Loops;
  /// The elements in one vector register; 1 gives scalar code.
  int64_t lanes = 1;
  /// The registers that are worked on side by side.
  int64_t vectors = 1;
  /// Loops: how many of the last axes form the vectorised loop.
  int64_t innerAxes = 0;
  /// Contraction and attention: the most rows in a register tile.
  int64_t rows = 0;
  /// Contraction: the tiles that use one panel in turn. Attention: the keys between two rescalings.
  int64_t block = 0;
  /// Contraction: 1 to fetch the next panel into the cache while this one is in use.
  int64_t prefetch = 0;

  int64_t width() const { return lanes * vectors; }
  /// The vector widths that cover a loop and its tail, widest first.
  SmallVector<int64_t, 3> widths() const;

  DictionaryAttr toAttribute(MLIRContext *context) const;
  static std::optional<Schedule> fromAttribute(DictionaryAttr attribute);
};

/// A matmul or a channels-last convolution as `batch` products of [rows, depth] and [depth,
/// columns].
struct ContractionSizes {
  explicit ContractionSizes(Operation *op);

  Shape batch;
  /// The result's axes that make up the rows.
  Shape rowAxes;
  Dim rows, depth, columns;
};

/// The op that marks `operand` as packed in panels, or null.
graph::UnpackOp findPanels(Value operand);

Layout chooseTunedLayout(const Machine &machine, Operation *anchor);
Schedule chooseTunedSchedule(const Machine &machine, Block &body);
Schedule chooseReferenceSchedule(Block &body);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_SCHEDULE_H
