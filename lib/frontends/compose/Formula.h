// Arithmetic notation over graph values, so that a composition reads like its definition:
//
//   Formula x = Formula::count(b, length).to(f64);
//   Formula source = ((x + 0.5) / scale - 0.5).floor();
//
// Each operator builds one op. A number or a Dim takes the element type of the formula beside it.
// As with the builder, a null value goes through silently.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_FORMULA_H
#define INGOT_LIB_FRONTENDS_COMPOSE_FORMULA_H

#include "dialects/graph/Builder.h"

namespace ingot::frontends {

class Formula {
public:
  /// What may stand beside a formula.
  class Operand {
  public:
    Operand(const Formula &formula) : value(formula.value) {}
    Operand(Value value) : value(value) {}
    Operand(const Dim &extent) : extent(extent) {}
    Operand(double number) : number(number) {}

  private:
    friend class Formula;
    Value value;
    std::optional<Dim> extent;
    std::optional<double> number;
  };

  Formula(graph::Builder &b, Value value) : b(&b), value(value) {}
  /// An extent as a rank-0 si64.
  static Formula of(graph::Builder &b, const Dim &extent) { return {b, b.extents({extent}, {})}; }
  /// 0, 1, 2 and so on in si64, followed by `trailing` axes of extent 1.
  static Formula count(graph::Builder &b, const Dim &length, int64_t trailing = 0);

  operator Value() const { return value; }
  explicit operator bool() const { return bool(value); }
  graph::Builder &builder() const { return *b; }
  /// `operand` as a formula; a number or a Dim gets this one's element type.
  Formula like(const Operand &operand) const;

  Formula operator+(const Operand &other) const { return apply<graph::AddOp>(like(other)); }
  Formula operator-(const Operand &other) const { return apply<graph::SubOp>(like(other)); }
  Formula operator*(const Operand &other) const { return apply<graph::MulOp>(like(other)); }
  Formula operator/(const Operand &other) const { return apply<graph::DivOp>(like(other)); }
  Formula operator%(const Operand &other) const { return apply<graph::RemOp>(like(other)); }
  Formula operator<(const Operand &other) const { return apply<graph::LtOp>(like(other)); }
  Formula operator<=(const Operand &other) const { return apply<graph::LeOp>(like(other)); }
  Formula operator>(const Operand &other) const { return like(other) < *this; }
  Formula operator>=(const Operand &other) const { return like(other) <= *this; }
  Formula operator&(const Operand &other) const { return apply<graph::AndOp>(like(other)); }
  Formula operator|(const Operand &other) const { return apply<graph::OrOp>(like(other)); }
  Formula operator-() const { return apply<graph::NegOp>(); }
  Formula operator~() const { return apply<graph::NotOp>(); }

  Formula equals(const Operand &other) const { return apply<graph::EqOp>(like(other)); }
  Formula min(const Operand &other) const { return apply<graph::MinOp>(like(other)); }
  Formula max(const Operand &other) const { return apply<graph::MaxOp>(like(other)); }
  Formula pow(const Operand &other) const { return apply<graph::PowOp>(like(other)); }
  Formula clamp(const Operand &least, const Operand &most) const { return min(most).max(least); }
  Formula abs() const { return apply<graph::AbsOp>(); }
  Formula ceil() const { return apply<graph::CeilOp>(); }
  Formula floor() const { return apply<graph::FloorOp>(); }
  Formula round() const { return apply<graph::RoundOp>(); }
  Formula sqrt() const { return apply<graph::SqrtOp>(); }
  /// This where `condition` holds, and `otherwise` elsewhere.
  Formula where(Value condition, const Operand &otherwise) const {
    return {*b, b->create<graph::SelectOp>(condition, value, Value(like(otherwise)))};
  }
  /// `instead` where `condition` holds, and this elsewhere.
  Formula unless(Value condition, const Operand &instead) const {
    return like(instead).where(condition, *this);
  }

  Formula to(Type element) const { return {*b, b->cast(value, element)}; }
  Formula toF32() const { return to(Float32Type::get(b->getContext())); }
  Formula toF64() const { return to(Float64Type::get(b->getContext())); }
  Formula toSi64() const { return to(graph::si64Type(b->getContext())); }

  Formula reshape(ArrayRef<Dim> shape) const { return {*b, b->reshape(value, shape)}; }
  Formula broadcast(ArrayRef<Dim> shape) const { return {*b, b->broadcast(value, shape)}; }
  Formula transpose(ArrayRef<int64_t> order) const { return {*b, b->transpose(value, order)}; }
  Formula moveAxis(int64_t from, int64_t to) const;
  /// Adds `count` axes of extent 1 at the end.
  Formula trail(int64_t count) const;
  /// `count` places of `axis`, from `start` on.
  Formula slice(int64_t axis, const Dim &start, const Dim &count, int64_t step = 1) const;
  /// Place `index` of `axis`, without that axis.
  Formula at(int64_t axis, int64_t index) const;
  /// Cuts `axis` to `extent`, or fills it up with zeros.
  Formula fit(int64_t axis, const Dim &extent) const;
  /// Gives each place of `axis` `times` times in a row, as a view.
  Formula repeat(int64_t axis, const Dim &times) const;
  Formula gather(Value indices, int64_t axis) const {
    return apply<graph::GatherOp>(indices, axis);
  }
  /// The reduced axes stay, with an extent of 1.
  template <typename Op>
  Formula reduce(ArrayRef<int64_t> axes) const {
    return axes.empty() ? *this : apply<Op>(axes);
  }
  Formula sum(ArrayRef<int64_t> axes) const { return reduce<graph::ReduceSumOp>(axes); }
  /// Reduces all axes, to rank 0.
  template <typename Op>
  Formula reduceAll() const {
    int64_t rank = value ? graph::rankOf(value) : 0;
    return reduce<Op>(llvm::to_vector(llvm::seq(rank))).reshape({});
  }

  /// An op with this as its first operand.
  template <typename Op, typename... Arguments>
  Formula apply(const Arguments &...arguments) const {
    return {*b, b->create<Op>(value, arguments...)};
  }

private:
  graph::Builder *b;
  Value value;
};

/// The shape of `parts`, one after the other.
Shape joinShapes(std::initializer_list<ArrayRef<Dim>> parts);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_FORMULA_H
