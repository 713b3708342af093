// The graph dialect's tensor type and its element types.

#ifndef INGOT_DIALECTS_GRAPH_GRAPHTYPES_H
#define INGOT_DIALECTS_GRAPH_GRAPHTYPES_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/Value.h"

#include <atomic>

namespace llvm {
/// Lets a Shape be a parameter of a uniqued type.
inline hash_code hash_value(const ingot::Shape &shape) { // NOLINT(readability-identifier-naming)
  return hash_combine_range(shape.begin(), shape.end());
}
} // namespace llvm

#include "dialects/graph/GraphDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/graph/GraphTypes.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/graph/GraphAttrs.h.inc"

namespace ingot::graph {

inline TensorType typeOf(Value value) { return cast<TensorType>(value.getType()); }
inline ArrayRef<Dim> shapeOf(Value value) { return typeOf(value).getShape(); }
inline int64_t rankOf(Value value) { return typeOf(value).getRank(); }
inline Type elementOf(Value value) { return typeOf(value).getElementType(); }

/// The element types are i1, si8 to si64, ui8 to ui64, f16, bf16, f32 and f64.
bool isElementType(Type type);
inline bool isBool(Type type) { return type.isSignlessInteger(1); }
inline bool isFloat(Type type) { return isa<FloatType>(type); }
inline bool isInteger(Type type) { return isa<IntegerType>(type) && !isBool(type); }
/// A bool takes one byte.
inline int64_t byteWidth(Type type) { return (type.getIntOrFloatBitWidth() + 7) / 8; }
inline Type signedType(MLIRContext *context, unsigned bits) {
  return IntegerType::get(context, bits, IntegerType::Signed);
}
inline Type unsignedType(MLIRContext *context, unsigned bits) {
  return IntegerType::get(context, bits, IntegerType::Unsigned);
}
inline Type si64Type(MLIRContext *context) { return signedType(context, 64); }
std::string elementName(Type type);

/// The integers from `least` to `most`, both included.
struct IntegerRange {
  /// The values of an integer type of at most 32 bits.
  static IntegerRange of(Type element) {
    int64_t count = int64_t(1) << element.getIntOrFloatBitWidth();
    return element.isSignedInteger() ? IntegerRange{-count / 2, count / 2 - 1}
                                     : IntegerRange{0, count - 1};
  }
  bool contains(IntegerRange other) const { return least <= other.least && other.most <= most; }
  bool operator==(const IntegerRange &) const = default;

  int64_t least = 0, most = 0;
};

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_GRAPHTYPES_H
