// What a node of a MindSpore graph gives. Only tensors and numbers reach the graph dialect: tuples
// and functions are taken apart while importing.

#ifndef INGOT_LIB_FRONTENDS_MINDSPORE_ITEM_H
#define INGOT_LIB_FRONTENDS_MINDSPORE_ITEM_H

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/mindspore/Memory.h"

namespace ingot::frontends::mindspore {

struct GraphProto;

struct Item {
  enum class Kind : uint8_t {
    /// After a reported error.
    Invalid,
    None,
    /// A monad, which only orders effects. Nodes are imported in an order that obeys it.
    Effect,
    Tensor,
    /// A Python number: a literal, or a `value` of rank 0.
    Number,
    Text,
    DataType,
    Tuple,
    List,
    /// A tuple of numbers whose length only a run can tell, as the vector `value`.
    Vector,
    /// A `graph`, whose first arguments are `members`.
    Function,
    /// `members` are an index, and the functions between which it picks.
    Choice,
    /// What a round of a loop gives: whether another follows, and the state for it.
    Outcome,
    /// A member of an operator's result that is not supported.
    Missing,
  };

  Item(Kind kind = Kind::Invalid) : kind(kind) {}
  /// A tensor, or after an error, invalid.
  Item(Value tensor) : kind(tensor ? Kind::Tensor : Kind::Invalid), value(tensor) {}
  Item(const Formula &tensor) : Item(Value(tensor)) {}

  /// `value` has rank 0.
  static Item number(Value value);
  static Item literal(int64_t integer, Type element);
  /// A literal if it is constant. `element` is si64 or bool.
  static Item extent(graph::Builder &b, const Dim &extent, Type element = {});
  /// Invalid if one of the members is.
  static Item tuple(std::vector<Item> members, Kind kind = Kind::Tuple);
  static Item tensors(ArrayRef<Value> values) { return tuple({values.begin(), values.end()}); }

  explicit operator bool() const { return kind != Kind::Invalid; }
  bool isSequence() const { return kind == Kind::Tuple || kind == Kind::List; }
  bool isLiteral() const { return kind == Kind::Number && !value; }
  bool isLeaf() const {
    return kind == Kind::Tensor || kind == Kind::Number || kind == Kind::Vector;
  }
  /// The tensors and numbers within it, in order.
  SmallVector<Item *> leaves();
  /// Whether the two differ only in their leaves.
  bool isShapedLike(const Item &other) const;
  /// Of leaves: whether they are known to be one tensor, or equal numbers.
  bool isSame(const Item &other) const;
  /// What a leaf holds now, as a tensor. Null after an error at the builder's location.
  Value read(graph::Builder &b) const;
  /// "a tuple of 2"
  std::string describe() const;

  Kind kind;
  Value value;
  /// Where a tensor lies once a node has given it. It then counts in place of `value`.
  Cell *cell = nullptr;
  /// Of a literal or a data type.
  Type element;
  /// A literal has `real` in any case, and `integer` too unless it is a float.
  int64_t integer = 0;
  double real = 0;
  StringRef text;
  const GraphProto *graph = nullptr;
  std::vector<Item> members;
};

} // namespace ingot::frontends::mindspore

#endif // INGOT_LIB_FRONTENDS_MINDSPORE_ITEM_H
