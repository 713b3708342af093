// Attention of one query at a time, as in decoding, where a query in each lane would waste the
// rest.

#ifndef INGOT_LIB_TARGETS_CPU_LONEQUERY_H
#define INGOT_LIB_TARGETS_CPU_LONEQUERY_H

#include "lib/targets/cpu/Kernel.h"

namespace ingot::cpu {

class LoneQuery {
public:
  /// Whether the kernel's keys and values lie in memory as rows of a few whole vectors.
  static bool suits(Kernel &kernel);

  /// Sets its scratch memory aside.
  explicit LoneQuery(Kernel &kernel);
  /// Computes and finishes one row of the result, at `index` of its batch axes.
  void attend(ArrayRef<Dim> index, const Dim &row);

private:
  void computeScores(const Dim &row);
  Value exponentiate(const Dim &row);
  void finish(const Dim &row, Value sum);
  Value read(Value matrix, const Dim &row, const Dim &column);
  Value number(double value) { return e.constant(e.builder.getF32FloatAttr(float(value))); }
  Dim vectorAt(const Dim &number) { return number * lanes + e.lane(lanes); }

  Kernel &kernel;
  Emitter &e;
  graph::AttentionOp op;
  int64_t lanes;
  Dim keyCount;
  Buffer scores, outputs;
  Shape batch;
};

Shape indexInBatch(ArrayRef<Dim> batch, const Dim &row, const Dim &column);
/// An element of one of attention's operands, whose batch axes broadcast.
Value readInBatch(Kernel &kernel, Value matrix, ArrayRef<Dim> batch, const Dim &row,
                  const Dim &column);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_LONEQUERY_H
