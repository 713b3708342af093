// One node of a MindSpore graph as the importer of its primitive sees it.

#ifndef INGOT_LIB_FRONTENDS_MINDSPORE_NODE_H
#define INGOT_LIB_FRONTENDS_MINDSPORE_NODE_H

#include "lib/frontends/compose/Parts.h"
#include "lib/frontends/mindspore/Literals.h"

namespace ingot::frontends::mindspore {

struct Operator;

/// Arguments go by the names in the operator's table, whether they are inputs or attributes. The
/// exporter writes them all, so one that is missing is an error, and never a default. So is one
/// that the importer does not read, and a result of another type than the file records.
///
/// Only a node's first error is shown, and any error discards its result. So an importer may go on
/// after one, with the stand-in that it was given: 0, an empty list or a tensor of rank 0.
class Node : public Site {
public:
  struct Context {
    OpBuilder &builder;
    ShapeEvaluator &evaluator;
    Literals &literals;
    Memory &memory;
  };

  Node(const NodeProto &proto, const Primitive &primitive, Location location,
       const Context &context)
      : Site(primitive.op, location, context.builder, context.evaluator), proto(proto),
        primitive(primitive), context(context) {}

  Item import(const Operator &op, std::vector<Item> inputs);

  StringRef name() const { return primitive.op; }
  bool failed() const { return hasFailed; }
  /// Reports that the model was exported in training mode, and what to do.
  Value failInTraining();

  /// Whether an argument is there at all, for those that only some releases have.
  bool isGiven(StringRef name);
  bool isAttribute(StringRef name) { return isGiven(name) && find(name)->attribute; }
  /// Whether it is not None.
  bool has(StringRef name) { return item(name).kind != Item::Kind::None; }
  const Item &item(StringRef name = "x");

  /// Never null. A number is a tensor of rank 0.
  Value tensor(StringRef name = "x") { return tensorOf(item(name), name); }
  Value tensorOf(const Item &given, StringRef name);
  Formula formula(StringRef name = "x") { return {builder, tensor(name)}; }
  Formula formula(StringRef name, Type element);
  Value optionalTensor(StringRef name) { return has(name) ? tensor(name) : Value(); }
  /// Never empty.
  SmallVector<Value> tensors(StringRef name = "x");
  /// The type in which these tensors and numbers are combined.
  Type commonType(ArrayRef<StringRef> names);

  // A list is a tuple, a tensor or a single number.

  /// A list of integers as an si64 vector. Never null.
  Value list(StringRef name);
  Shape dims(StringRef name, Sign sign = Sign::Any);
  Dim dim(StringRef name, Sign sign = Sign::Any);
  // These must be known at compile time.
  Integers integers(StringRef name);
  int64_t integer(StringRef name);
  bool flag(StringRef name) { return integer(name) != 0; }
  SmallVector<double> reals(StringRef name);
  double real(StringRef name);
  /// Requires the only value of an argument that is supported.
  void expect(StringRef name, double value);
  StringRef text(StringRef name);
  /// One of `values`, which the file spells in any case or gives by its index. An empty one is not
  /// supported.
  StringRef choice(StringRef name, ArrayRef<StringRef> values);
  /// A data type, or null for None.
  Type element(StringRef name = "dtype");
  /// An axis of `x`, counted from the front.
  std::optional<int64_t> axis(StringRef name, Value x) {
    return axis(integer(name), graph::rankOf(x));
  }
  using Site::axis;

  /// What the file records of the result, or of one of its members. Never null.
  Type resultElement(size_t member = 0);
  /// Writes to the tensor `name` in place, and gives it.
  Item write(StringRef name, Value value);

private:
  struct Argument {
    /// Separated by '|'.
    StringRef names;
    std::optional<Item> input;
    const Attribute *attribute = nullptr;
    bool isRead = false;
  };

  void bindArguments(const Operator &op, std::vector<Item> inputs);
  Argument *find(StringRef name);
  void checkResult(const Item &result, const Attribute &recorded);

  const NodeProto &proto;
  const Primitive &primitive;
  Context context;
  std::deque<Argument> arguments;
  Item absent{Item::Kind::None};
  bool hasFailed = false;
};

} // namespace ingot::frontends::mindspore

#endif // INGOT_LIB_FRONTENDS_MINDSPORE_NODE_H
