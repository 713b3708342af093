// Making, reading and freeing the values of constants.
//
// A small or uniform value lives in the IR. A large one is a resource: the IR holds only its name,
// and its bytes stay where they are until no op refers to them.

#ifndef INGOT_DIALECTS_GRAPH_CONSTANTS_H
#define INGOT_DIALECTS_GRAPH_CONSTANTS_H

#include "dialects/graph/GraphOps.h"

#include "mlir/IR/AsmState.h"

namespace ingot::graph {

/// A value of the static `type` from row-major bytes, one for each bool. `bytes` need no alignment,
/// and their deleter runs once nothing needs them. `name` is only a hint for printed IR.
ElementsAttr makeElements(TensorType type, AsmResourceBlob bytes, StringRef name = "weight");
/// The same, from a copy of `bytes`.
ElementsAttr copyElements(TensorType type, ArrayRef<char> bytes, StringRef name = "weight");

/// The row-major bytes of `value`. They are put in `storage` if they exist nowhere in that form.
ArrayRef<char> getBytes(ElementsAttr value, SmallVectorImpl<char> &storage);

/// Frees every resource of `root`'s context that no op in or around `root` refers to.
void releaseDeadWeights(Operation *root);

/// The weak type of a plain number.
TensorType weakTypeOf(Attribute number);

/// The one number that all elements of a constant are, seen through views.
std::optional<double> getUniformValue(Value value);

/// Whether constant folding computes `op` once its operands are constants. It leaves alone what
/// would store far more than it reads.
bool isFoldable(Operation *op);
/// Whether `value` is a constant, or constant folding will make it one.
bool foldsToConstant(Value value);

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_CONSTANTS_H
