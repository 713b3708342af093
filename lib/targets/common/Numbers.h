// How kernels hold and convert the graph dialect's element types.
//
// In registers, integers are signless, a bool is an i1, and f16 and bf16 are f32 values that were
// rounded to the narrow type. Conversions that the machine lacks are written out, because what
// compilers call for them is missing from some systems' libgcc.

#ifndef INGOT_LIB_TARGETS_COMMON_NUMBERS_H
#define INGOT_LIB_TARGETS_COMMON_NUMBERS_H

#include "lib/targets/common/Emitter.h"

namespace ingot::codegen {

Type registerType(Type element);
Type storageType(Type element);

Value fromStorage(Emitter &e, Value stored, Type element);
Value toStorage(Emitter &e, Value value, Type element);
/// Rounds a register to `element`, which changes only f16 and bf16.
Value roundTo(Emitter &e, Value value, Type element);

/// One element of a constant, as a register.
Value constantElement(Emitter &e, Attribute number, Type element);
/// The definition of `graph.cast`.
Value convert(Emitter &e, Value value, Type from, Type to);

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_NUMBERS_H
