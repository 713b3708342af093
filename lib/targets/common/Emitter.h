// A thin layer over MLIR's builders, so that a generator reads like the loops that it emits.
//
// Indices are Dims: loops hand out variables, arithmetic on them is simplified symbolically, and
// code appears only when an address is needed. A vector is an index that mentions a lane:
//
//   e.load(x, row*64 + 8*i + e.lane(8))     one load of eight neighbours
//   e.load(x, row)                          one scalar, which stands for every lane
//   e.load(x, 64*e.lane(8) + i)             eight scalar loads
//   e.load(x, 64*(lane%2) + lane/2)         two loads of four, and a shuffle
//
// So the same definition of an op gives plain loops or vector code, depending on its index alone.
// An index mentions lanes of at most one width.

#ifndef INGOT_LIB_TARGETS_COMMON_EMITTER_H
#define INGOT_LIB_TARGETS_COMMON_EMITTER_H

#include "dialects/graph/GraphTypes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

#include <map>

namespace ingot::codegen {

using Values = SmallVector<Value>;

/// Memory that holds elements of one of the graph dialect's element types.
struct Buffer {
  Value address;
  Type element;
  /// A power of two that divides the address.
  int64_t alignment = 1;
};

/// What emitted code may take for granted about the machine.
struct Traits {
  /// Whether it has instructions that convert between f32 and f16, and between f32 and bf16.
  bool convertsHalves = false, convertsBfloats = false;
  /// Whether 64-bit arithmetic is slow, so that an index is computed in 32 bits where it must fit.
  bool narrowsIndices = false;
  /// Whether a load behind a branch has to finish before the next can start.
  bool avoidsBranches = false;
  /// The 32-bit lanes that x86's `vpermd` picks from, or 0 without that instruction.
  int64_t permutedLanes = 0;
  /// Of a kernel's inputs and output.
  int64_t alignment = 1;
};

/// The dialects that emitted code is made of.
void loadEmitterDialects(MLIRContext &context);

class Emitter {
public:
  Emitter(OpBuilder &builder, Location location, Traits traits = {})
      : builder(builder), traits(traits), location(location) {}

  template <typename Op, typename... Arguments>
  Op create(Arguments &&...arguments) {
    return Op::create(builder, location, std::forward<Arguments>(arguments)...);
  }

  //===--------------------------------------------------------------------===//
  // Indices
  //===--------------------------------------------------------------------===//

  /// Forgets at its end what was computed or bound during it. Structured control flow needs none.
  class Scope {
  public:
    explicit Scope(Emitter &e) : e(e), saved(e.computed) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { e.computed = std::move(saved); }

  private:
    Emitter &e;
    std::map<Dim, Value, DimOrder> saved;
  };

  void bindSymbol(StringRef name, Value value);
  /// An index for a non-negative i64 or i32 that is below `extent`, if there is one.
  Dim variable(Value value, std::optional<Dim> extent = std::nullopt);
  /// Computes `dim` here, once, and hides its form from further simplification.
  Dim pin(const Dim &dim, std::optional<Dim> extent = std::nullopt);
  /// The lane of a vector of `width`, which is 0 for a width of 1.
  Dim lane(int64_t width);
  /// The width of the lanes that `index` mentions, or 1.
  int64_t widthOf(ArrayRef<Dim> index) const;
  Shape atLane(ArrayRef<Dim> index, const Dim &which);
  /// How far each lane of `dim` is from the first, if those are constants.
  std::optional<SmallVector<int64_t>> laneOffsets(const Dim &dim);
  /// An i64, or a vector of them.
  Value value(const Dim &dim);
  /// Whether each of `index`, which has no lanes, lies in [0, extent). Null if provably so.
  Value isInside(ArrayRef<Dim> index, ArrayRef<Dim> extents);
  /// The index of `position` in `shape`, with each axis pinned.
  Shape pinAxes(const Dim &position, ArrayRef<Dim> shape);

  //===--------------------------------------------------------------------===//
  // Control flow
  //===--------------------------------------------------------------------===//

  void loop(const Dim &count, function_ref<void(Dim)> body);
  Values loop(const Dim &count, Values carried, function_ref<Values(Dim, Values)> body);
  /// Runs over [begin, end), a part of [0, total).
  void loop(Value begin, Value end, const Dim &total, function_ref<void(Dim)> body);
  /// Runs over every index of `shape`, in row-major order.
  Values nest(ArrayRef<Dim> shape, Values carried, function_ref<Values(Shape, Values)> body);
  /// `count` vectors of `width`, one after the other from `start`.
  struct Span {
    Dim start, count;
    int64_t width;
  };
  /// Covers [0, length) with vectors of each of `widths` in turn. The last width must be 1.
  static void forEachWidth(const Dim &length, ArrayRef<int64_t> widths,
                           function_ref<void(const Span &)> visit);
  Dim indexIn(const Span &span, const Dim &i) {
    return span.start + i * span.width + lane(span.width);
  }
  /// Runs over the vectors of `forEachWidth`.
  void vectors(const Dim &length, ArrayRef<int64_t> widths, function_ref<void(Dim)> body);
  /// A null condition is true.
  void when(Value condition, function_ref<void()> body);
  Values choose(Value condition, function_ref<Values()> ifTrue, function_ref<Values()> ifFalse);
  /// Builds a vector of `type` by running `scalar` in a loop over the lanes of `index`.
  Value perLane(ArrayRef<Dim> index, Type type, function_ref<Value(Shape)> scalar);
  /// Whether `value` can be used here.
  bool isVisible(Value value) const;

  //===--------------------------------------------------------------------===//
  // Memory. An access is as aligned as its buffer and its position prove it to be.
  //===--------------------------------------------------------------------===//

  Buffer advance(Buffer buffer, const Dim &position);
  Value load(Buffer buffer, const Dim &position);
  /// One element in every lane.
  Value loadRepeated(Buffer buffer, const Dim &position, int64_t width);
  void store(Buffer buffer, const Dim &position, Value value);
  void prefetch(Buffer buffer, const Dim &position);
  /// Word `index` of an array of 64-bit words, as an i64 or as a pointer.
  Value loadWord(Value words, int64_t index, Type type);
  void storeWord(Value words, int64_t index, Value value);

  //===--------------------------------------------------------------------===//
  // Arithmetic. A scalar operand is repeated to the width of the others.
  //===--------------------------------------------------------------------===//

  Value constant(TypedAttr value) { return create<arith::ConstantOp>(value); }
  /// A scalar of `like`'s element type.
  Value number(double value, Value like);
  Value integer(int64_t value, Type type) { return constant(builder.getIntegerAttr(type, value)); }
  Value splat(Value value, int64_t width);
  /// The vector of some scalars, and the reverse. A single scalar stays one.
  Value vectorOf(ArrayRef<Value> scalars);
  Values lanesOf(Value value);
  /// The lanes of some vectors of one width, one after the other, picked in `order` if it is given.
  Value join(Values vectors, ArrayRef<int64_t> order = {});
  /// Swaps the roles of vector and lane. There are as many vectors as lanes, a power of two.
  Values transpose(Values vectors);
  static int64_t widthOf(Value value);
  /// `element`, or a vector of it as wide as `like`.
  static Type shapedLike(Type element, Value like);

  template <typename Op>
  Value binary(Value a, Value b) {
    Values operands = toOneWidth({a, b});
    return create<Op>(operands[0], operands[1]);
  }
  Value add(Value a, Value b) { return arithmetic<arith::AddFOp, arith::AddIOp>(a, b); }
  Value sub(Value a, Value b) { return arithmetic<arith::SubFOp, arith::SubIOp>(a, b); }
  Value mul(Value a, Value b) { return arithmetic<arith::MulFOp, arith::MulIOp>(a, b); }
  Value div(Value a, Value b) { return binary<arith::DivFOp>(a, b); }
  /// a*b + c, fused where the machine can.
  Value fma(Value a, Value b, Value c);
  Value compare(arith::CmpFPredicate predicate, Value a, Value b);
  Value compare(arith::CmpIPredicate predicate, Value a, Value b);
  Value select(Value condition, Value a, Value b);
  /// Null conditions are true.
  Value both(Value a, Value b);

  Type i64() const { return builder.getI64Type(); }
  Type pointerType() const;

  OpBuilder &builder;
  const Traits traits;

private:
  template <typename FloatOp, typename IntegerOp>
  Value arithmetic(Value a, Value b) {
    return isa<FloatType>(getElementTypeOrSelf(a)) ? binary<FloatOp>(a, b)
                                                   : binary<IntegerOp>(a, b);
  }
  Value loadRuns(Buffer first, ArrayRef<int64_t> offsets);
  Values toOneWidth(Values operands);
  /// i32 if the machine prefers it and no step towards any of `dims` can overflow it, else i64.
  Type indexType(ArrayRef<Dim> dims) const;
  Value resize(Value index, Type type);
  Value compute(const Dim &dim, Type type);
  Value atomValue(const Dim::AtomRef &atom, Type type);
  Values emitFor(Value begin, Value end, const Dim &total, const Values &carried,
                 function_ref<Values(Dim, Values)> body);

  Location location;
  int64_t variables = 0;
  std::map<int64_t, Dim> lanes;
  /// The latest code for each form, which is reused while it is visible.
  std::map<Dim, Value, DimOrder> computed;
};

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_EMITTER_H
