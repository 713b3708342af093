// Builds graph ops with inferred result types. Every importer and pass builds through this.

#ifndef INGOT_DIALECTS_GRAPH_BUILDER_H
#define INGOT_DIALECTS_GRAPH_BUILDER_H

#include "dialects/graph/GraphOps.h"

namespace ingot::graph {

/// An op that is not valid is reported at the builder's location, and yields a null Value. Methods
/// that are given a null Value yield null silently, so a sequence of calls needs one test at its
/// end. Axes count from zero, and are never negative.
class Builder {
public:
  Builder(OpBuilder &builder, Location location) : builder(builder), location(location) {}

  MLIRContext *getContext() const { return builder.getContext(); }
  Location getLocation() const { return location; }
  void setLocation(Location next) { location = next; }

  /// Any op whose result type follows from its operands and attributes, in their ODS order.
  template <typename Op, typename... Arguments>
  Value create(const Arguments &...arguments) {
    return createWithType<Op>(TensorType::get({}, builder.getF32Type()), arguments...);
  }
  /// Any op that takes its shape or its element type from `requested`.
  template <typename Op, typename... Arguments>
  Value createWithType(TensorType requested, const Arguments &...arguments) {
    if ((isNull(arguments) || ...))
      return {};
    return finish(Op::create(builder, location, requested, arguments...));
  }
  /// An op of `model`'s kind over other operands, with some of its attributes replaced. A product
  /// that gives si32 still does so over 8-bit operands.
  Value recreate(Operation *model, ValueRange operands, ArrayRef<NamedAttribute> changes = {});

  Value constant(ElementsAttr value);
  /// A rank-0 constant. `value` is rounded to `element`.
  Value constant(double value, Type element);
  /// Weak scalars, for importers: the types stage gives each the type that its user needs.
  Value weakFloat(double value);
  Value weakInt(int64_t value);
  /// An si64 tensor of `shape` that holds `values`.
  Value extents(ArrayRef<Dim> values, ArrayRef<Dim> shape);
  Value iota(const Dim &length);

  Value add(Value a, Value b) { return create<AddOp>(a, b); }
  Value sub(Value a, Value b) { return create<SubOp>(a, b); }
  Value mul(Value a, Value b) { return create<MulOp>(a, b); }
  Value div(Value a, Value b) { return create<DivOp>(a, b); }

  // These give their input back where they would not change it.
  Value cast(Value input, Type element);
  Value reshape(Value input, ArrayRef<Dim> shape);
  Value broadcast(Value input, ArrayRef<Dim> shape);
  Value transpose(Value input, ArrayRef<int64_t> order);
  /// Swaps the last two axes.
  Value transposeMatrix(Value input);
  /// Adds leading axes of extent 1.
  Value expandToRank(Value input, int64_t rank);

  Value slice(Value input, ArrayRef<Dim> starts, ArrayRef<Dim> counts, ArrayRef<int64_t> steps);
  Value pad(Value input, Value fill, ArrayRef<Dim> before, ArrayRef<Dim> after);
  Value concat(ValueRange inputs, int64_t axis);
  /// `mask` may be null.
  Value attention(Value query, Value key, Value value, Value mask, double scale,
                  bool zeroNans = false);

  /// Clamps to `range`, or else to all that the type of `zero` holds.
  Value quantize(Value input, Value scale, Value zero,
                 std::optional<IntegerRange> range = std::nullopt);
  Value dequantize(Value input, Value scale, Value zero);
  Value rescale(Value input, Value multiplier, Value shift);

  /// Checks `indices` against an axis of `extent`, and gives them as si64 in [0, extent).
  Value index(Value indices, const Dim &extent);
  Value argsort(Value input, int64_t axis, bool descending);

  /// A symbol that nothing else has, such as "count#3", for an op to bind.
  Dim freshSymbol(StringRef hint);
  /// Fresh symbols for the elements of an integer tensor of static shape, valid from here to the
  /// end of the block. A negative one fails the run; `what` names it there, as in "the depth".
  FailureOr<Shape> bind(Value values, StringRef hint, const Twine &what);

  /// Builds a region at the builder's insertion point, and gives what it yields. A null Value
  /// stands for a reported failure.
  using RegionBuilder = function_ref<SmallVector<Value>(ValueRange arguments)>;
  /// A `graph.if`. The regions' results must agree in element type and rank.
  FailureOr<SmallVector<Value>> branch(Value condition, RegionBuilder ifTrue,
                                       RegionBuilder ifFalse);
  /// A `graph.while`. `body` gives the next condition, then the next values. If it changes an
  /// extent, all that it built is erased, and it is called again with a symbol there.
  FailureOr<SmallVector<Value>> loop(Value condition, ValueRange initial, RegionBuilder body);

  DimsAttr dims(ArrayRef<Dim> values) const { return DimsAttr::get(getContext(), Shape(values)); }

private:
  template <typename T>
  static bool isNull(const T &argument) {
    if constexpr (std::is_convertible_v<T, Value>)
      return !Value(argument);
    return false;
  }
  Value finish(Operation *op);

  OpBuilder &builder;
  Location location;
};

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_BUILDER_H
