// Paddle's serialized tensor. A .pdiparams file holds such records back to back, and a folder of
// variables has one in each file.

#ifndef INGOT_LIB_FRONTENDS_CHECKPOINT_PADDLERECORD_H
#define INGOT_LIB_FRONTENDS_CHECKPOINT_PADDLERECORD_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/Types.h"
#include "llvm/Support/Error.h"

namespace ingot::frontends::checkpoint {

struct PaddleRecord {
  /// Null for a dtype that the graph dialect lacks, such as complex64.
  Type element;
  SmallVector<int64_t> shape;
  /// Row-major and unaligned, where they lie in the input.
  StringRef bytes;
};

/// The element type that Paddle's VarType numbers `dtype`, or null if the graph dialect lacks it.
Type paddleElement(MLIRContext *context, int64_t dtype);

/// Takes one record off the front of `rest`. The error is worded to follow "the record", as in
/// "is truncated".
llvm::Expected<PaddleRecord> readPaddleRecord(MLIRContext *context, StringRef &rest);

} // namespace ingot::frontends::checkpoint

#endif // INGOT_LIB_FRONTENDS_CHECKPOINT_PADDLERECORD_H
