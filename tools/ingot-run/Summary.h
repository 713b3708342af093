// An output in a few lines, for a person to read.

#ifndef INGOT_TOOLS_INGOT_RUN_SUMMARY_H
#define INGOT_TOOLS_INGOT_RUN_SUMMARY_H

#include "tools/ingot-run/Array.h"

namespace ingot::cli {

/// An element, by its row-major position. As a number, an integer beyond 2^53 is rounded.
double numberAt(const ArrayView &array, size_t index);
std::string textAt(const ArrayView &array, size_t index);

/// The name, type, shape and first values, and for what may be scores, the largest entries:
///
///   logits: float32[1, 1000]
///     values:  -1.25 0.5 2 -0.125 1 0.75 -3 0.25 1.5 -2 ...
///     largest: [281] 9.5, [285] 8.25, [282] 7, [287] 4.5, [728] 3
std::string summarize(const NamedView &output);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_SUMMARY_H
