// The definitions of the ops that combine a row: reductions, softmax, layer norm, attention's
// weights and sorts. They say what is combined, and leave the order and the width of the loops to a
// generator.

#ifndef INGOT_LIB_TARGETS_COMMON_REDUCTIONS_H
#define INGOT_LIB_TARGETS_COMMON_REDUCTIONS_H

#include "dialects/graph/GraphOps.h"
#include "lib/targets/common/Emitter.h"

#include <functional>

namespace ingot::codegen {

/// An associative way to combine registers of `element`.
struct Combiner {
  enum Kind : uint8_t { Sum, Product, Max, Min };
  Kind kind;
  Type element;
  /// Lets a maximum of floats pass over NaN, which takes fewer instructions.
  bool dropsNans = false;

  /// The combiner of a reduction, a pool, a running total, or a scatter that does not replace.
  static Combiner of(Operation *op);

  Value identity(Emitter &e, int64_t width = 1) const;
  Value combine(Emitter &e, Value a, Value b) const;
  /// Combines the lanes of a vector whose width is a power of two.
  Value acrossLanes(Emitter &e, Value vector) const;
};

/// The result of a reduction or a pool that combined `count` elements, an i64, into `total`.
Value finishReduction(Emitter &e, Operation *op, Value total, Value count);

using ElementMap = std::function<Value(Value)>;

/// One row of a softmax's or a norm's input, which its generator stores or reads again.
class Row {
public:
  virtual ~Row() = default;
  virtual Dim length() const = 0;
  /// Combines what `map` makes of each element, which replaces that element if `keep` is set.
  /// Such a map stays valid for as long as the row.
  virtual Value reduce(Combiner combiner, const ElementMap &map, bool keep) = 0;
};

/// Takes the statistics of `row`, and gives what turns its elements into those of the result.
ElementMap normalizeRow(Emitter &e, Operation *op, Row &row);

/// What attention subtracts from a query's scores. While every key so far is masked, the weights
/// must be 0 and not exp(-inf + inf).
Value shiftFor(Emitter &e, Value maximum);
/// What multiplies attention's values, given a `weight` that is not yet divided by its query's sum.
/// A query whose weights count as 0 still meets each value, and so shows one that is not finite.
Value countedWeight(Emitter &e, graph::AttentionOp op, Value weight);
/// What multiplies the weighted values of a query whose weights add up to `sum`.
Value inverseOfWeights(Emitter &e, graph::AttentionOp op, Value sum);

/// How often a merge sort doubles its runs until one holds `length` elements.
Dim countMergePasses(Emitter &e, const Dim &length);

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_REDUCTIONS_H
