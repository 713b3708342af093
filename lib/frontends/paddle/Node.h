// One Paddle operator as its importer sees it.

#ifndef INGOT_LIB_FRONTENDS_PADDLE_NODE_H
#define INGOT_LIB_FRONTENDS_PADDLE_NODE_H

#include "lib/frontends/compose/Site.h"
#include "lib/frontends/paddle/Program.h"

#include "llvm/ADT/StringSet.h"

namespace ingot::frontends::paddle {

class BodyImporter;
struct Operator;

/// Arguments are read by name. From release to release, and between the formats, the same one is an
/// attribute or an operand, so every accessor takes both, and an operand overrides an attribute.
/// Whatever the importer does not read is an error, so nothing is ever ignored.
///
/// Only a node's first error is shown, and any error discards its results. So an importer may go
/// on after one, with the fallback or the null Value that it was given.
class Node : public Site {
public:
  /// `assigned` are the outer names to which the bodies of `op` give new values.
  Node(const Op &op, Location location, ArrayRef<SmallVector<Value, 1>> operands,
       ArrayRef<std::string> assigned, BodyImporter &importer);

  LogicalResult import(const Operator &entry);
  bool failed() const { return hasFailed; }

  /// Whether it is given, and is not an empty list.
  bool has(StringRef name);
  /// Accepts arguments that have no bearing on the result.
  void dismiss(std::initializer_list<StringRef> names);

  /// Null if it is absent, which the table's entry may rule out.
  Value tensor(StringRef name);
  ArrayRef<Value> tensors(StringRef name);
  /// Null if it is absent: all its numbers as a vector of `element`, which defaults to si64.
  Value numbers(StringRef name, Type element = {});
  /// One number, with rank 0. Without a fallback it is required.
  Value scalar(StringRef name, Type element, std::optional<double> fallback = std::nullopt);
  /// Empty if it is absent. Integers that only a run can tell become symbols.
  Shape dims(StringRef name, Sign sign = Sign::Any);

  // These must be known when compiling.

  Integers integers(StringRef name);
  int64_t integer(StringRef name, int64_t fallback);
  bool flag(StringRef name, bool fallback = false) { return integer(name, fallback) != 0; }
  SmallVector<double> reals(StringRef name);
  double real(StringRef name, double fallback);
  StringRef text(StringRef name, StringRef fallback = "");
  /// One of `values`, of which the first is the default.
  StringRef choice(StringRef name, ArrayRef<StringRef> values);
  /// An axis of `x`, counted from the front. It is 0 after an error, and for a rank of 0.
  int64_t axisOf(Value x, StringRef name, int64_t fallback);
  /// The attribute `dtype`, unless that is undefined. Never null.
  Type element(Type fallback);
  /// What the file records for the first result.
  Recorded recorded() const;
  Type recordedElement(Type fallback) const;

  /// Results beyond the operator's own are the new values of `assigned`.
  ArrayRef<Value> result(size_t index) const {
    return index < results.size() ? results[index] : ArrayRef<Value>();
  }
  /// Both give the first of `values`, for the importer to return.
  Value setResult(size_t index, ArrayRef<Value> values);
  Value setResults(ArrayRef<Value> values);

  const Op &op;
  ArrayRef<SmallVector<Value, 1>> operands;
  ArrayRef<std::string> assigned;
  BodyImporter &importer;

private:
  void nameOperands(StringRef names);
  const Attribute *attribute(StringRef name);
  void checkAllWasRead();
  void checkResults();

  llvm::StringMap<ArrayRef<Value>> named;
  llvm::StringSet<> read;
  SmallVector<SmallVector<Value, 1>> results;
  bool hasFailed = false;
};

} // namespace ingot::frontends::paddle

#endif // INGOT_LIB_FRONTENDS_PADDLE_NODE_H
