// Counted loops that stack what each round gives, as scans and recurrent layers do.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_LOOPS_H
#define INGOT_LIB_FRONTENDS_COMPOSE_LOOPS_H

#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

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
FailureOr<Round> repeat(Site &site, graph::Builder &b, Value limit, Value starts,
                        ValueRange initial, RoundBuilder body);
/// Runs exactly `trips` rounds, which is then the first extent of every stack.
FailureOr<Round> repeat(Site &site, graph::Builder &b, const Dim &trips, ValueRange initial,
                        RoundBuilder body);

/// The slice of `x` at the run-time `place` along `axis`, for use in a round.
Value entryAt(graph::Builder &b, Value x, int64_t axis, Value place);
/// Fails the run unless each of the `batch` integers of `lengths` lies in [0, most]. Gives si64.
Value readSequenceLengths(Site &site, graph::Builder &b, Value lengths, const Dim &batch,
                          const Dim &most);

/// Gives the next state, whose first tensor is the output, from one step's projected input.
using Step = std::function<SmallVector<Value>(Value projected, ValueRange state)>;

/// Runs `step` over `projected`, which is [steps, batch, gates*hidden]. `lengths` is null or a
/// column. Beyond its entry there, a sample keeps its state and gives zeros, so a reverse pass
/// starts at its own end.
FailureOr<Round> unroll(Site &site, graph::Builder &b, Value projected, Value lengths,
                        bool isReverse, ValueRange initial, const Step &step);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_LOOPS_H
