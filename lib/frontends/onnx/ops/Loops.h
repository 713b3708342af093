// Counted loops that stack what each round gives, as Loop, Scan and the recurrent layers do.

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPS_LOOPS_H
#define INGOT_LIB_FRONTENDS_ONNX_OPS_LOOPS_H

#include "lib/frontends/onnx/ops/Parts.h"

namespace ingot::frontends::onnx {

/// What one round gives, or the whole loop. A null Value in a list stands for a reported failure.
struct Round {
  SmallVector<Value> carried;
  /// The loop stacks these along a new first axis. Their shapes cannot change from round to round;
  /// after no round at all, an extent that only the body could have told is 0.
  SmallVector<Value> items;
  /// One bool, or null to go on until the limit.
  Value goesOn;
};

/// `counter` is an si64 of rank 0 that counts from 0. It may be called more than once.
using RoundBuilder = function_ref<FailureOr<Round>(Value counter, ValueRange carried)>;

/// Runs at most `limit` rounds, if `starts` is true. Both have rank 0, and either may be null.
FailureOr<Round> repeat(Node &node, graph::Builder &b, Value limit, Value starts,
                        ValueRange initial, RoundBuilder body);
/// Runs exactly `trips` rounds, which is then the first extent of every stack.
FailureOr<Round> repeat(Node &node, graph::Builder &b, const Dim &trips, ValueRange initial,
                        RoundBuilder body);

/// The slice of `x` at the run-time `place` along `axis`, for use in a round.
Value entryAt(graph::Builder &b, Value x, int64_t axis, Value place);
/// Fails the run unless each of the `batch` integers of `lengths` lies in [0, most]. Gives si64.
Value readSequenceLengths(Node &node, graph::Builder &b, Value lengths, const Dim &batch,
                          const Dim &most);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPS_LOOPS_H
