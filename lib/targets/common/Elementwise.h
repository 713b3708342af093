// The definitions of the elementwise ops, for a scalar or a vector, on every target.

#ifndef INGOT_LIB_TARGETS_COMMON_ELEMENTWISE_H
#define INGOT_LIB_TARGETS_COMMON_ELEMENTWISE_H

#include "dialects/graph/GraphOps.h"
#include "lib/targets/common/Emitter.h"

namespace ingot::codegen {

/// One element of `op`'s result from its operands' elements. No input is undefined behaviour:
/// `fault` is given the lanes, if any, for which the run has to fail.
Value defineElementwise(Emitter &e, Operation *op, ArrayRef<Value> operands,
                        function_ref<void(Value)> fault);

/// What a dequantize with the same zero point makes of `op`'s result, before its scale.
Value defineSteps(Emitter &e, graph::QuantizeOp op, ArrayRef<Value> operands);

/// The definitions of `graph.max` and `graph.min` on registers of `element`.
Value maximum(Emitter &e, Type element, Value a, Value b);
Value minimum(Emitter &e, Type element, Value a, Value b);
/// Whether `graph.argsort` puts `a` before `b`, whatever their places.
Value sortsBefore(Emitter &e, Type element, bool descending, Value a, Value b);

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_ELEMENTWISE_H
