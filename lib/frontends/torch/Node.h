// One node of an exported program as the importer of its operator sees it.

#ifndef INGOT_LIB_FRONTENDS_TORCH_NODE_H
#define INGOT_LIB_FRONTENDS_TORCH_NODE_H

#include "lib/frontends/compose/Site.h"

#include "llvm/ADT/SmallBitVector.h"

namespace ingot::frontends::torch {

class GraphImporter;
class Number;
struct Argument;
struct Call;
struct Item;
struct Match;

/// Arguments go by their names in ATen's schemas. One that the caller left out is not in the file,
/// so each use gives ATen's default as its fallback, which stands for None too. An argument without
/// a fallback is required.
///
/// An argument that the importer does not read is an error, unless it is None or only says where a
/// tensor lies (`device`, `layout`, `memory_format` and the like). So is a result whose type or
/// shape is not the one that torch recorded.
///
/// Only a node's first error is shown, and any error discards its results. So an importer may go on
/// after one, with the stand-in that it was given: 0, an empty list or a tensor of rank 0.
class Node : public Site {
public:
  Node(const Call &call, const Match &match, Location location, GraphImporter &graphs);

  /// "add" for add.Tensor and for add_.Tensor.
  StringRef name() const;
  /// "Tensor", or "default".
  StringRef overload() const;

  /// Reports that the model was exported in training mode, and what to do.
  Value failInTraining();
  bool failed() const { return hasFailed; }

  // Arguments.

  /// Whether it is given, and is not None.
  bool has(StringRef name) const;
  bool isTensor(StringRef name) const;
  /// Accepts arguments that have no bearing on the result.
  void dismiss(std::initializer_list<StringRef> names);

  /// Never null.
  Value tensor(StringRef name = "self");
  Value optionalTensor(StringRef name) { return has(name) ? tensor(name) : Value(); }
  /// Null only for each None in a list of optional tensors, such as the `indices` of `index`.
  SmallVector<Value> tensors(StringRef name);
  /// A tensor, or a Scalar that promotes as a Python number does. A literal is weak. One that only
  /// a run can tell has rank 0, and the type that it would take beside the node's tensors.
  Value operand(StringRef name);
  /// The same, converted straight to `element`.
  Value operand(StringRef name, Type element);
  Value operand(StringRef name, Type element, double fallback);
  /// A Scalar's value if it is known now, else nothing; `fallback` if it is absent.
  std::optional<double> literal(StringRef name, std::optional<double> fallback = std::nullopt);
  /// Whether a Scalar is an int or a bool, which `dim` then reads.
  bool isWhole(StringRef name) const;

  /// A SymInt or a list of them. It may be negative, or an open end such as INT64_MAX: see
  /// fitsExtent. One from `.item()` is bound to symbols here.
  Dim dim(StringRef name, const std::optional<Dim> &fallback = std::nullopt);
  Shape dims(StringRef name, std::optional<ArrayRef<Dim>> fallback = std::nullopt);

  // These must be known at compile time. A single number serves as a list of one.
  int64_t integer(StringRef name, std::optional<int64_t> fallback = std::nullopt);
  Integers integers(StringRef name, std::optional<ArrayRef<int64_t>> fallback = std::nullopt);
  /// Exactly `count` values, as of `int[2] stride`: one is repeated, and none gives `fallback`.
  Integers repeated(StringRef name, size_t count, ArrayRef<int64_t> fallback = {});
  double real(StringRef name, std::optional<double> fallback = std::nullopt);
  /// Empty if it is absent.
  SmallVector<double> reals(StringRef name);
  bool flag(StringRef name, bool fallback = false);
  StringRef text(StringRef name, StringRef fallback = "");
  /// One of `values`, of which the first is the default.
  StringRef choice(StringRef name, ArrayRef<StringRef> values);
  /// A ScalarType, or null if it is absent. `dtype` need not be read: see resultElement.
  Type element(StringRef name = "dtype");

  /// An axis of `x`, counted from the front. As in torch, a tensor of rank 0 has the axis 0.
  std::optional<int64_t> axis(StringRef name, Value x, std::optional<int64_t> fallback = {});
  /// Distinct axes of `x` in their given order; none if the argument is absent or `x` has rank 0.
  std::optional<Integers> axes(StringRef name, Value x);
  bool requireRank(Value value, int64_t least, int64_t most, StringRef role = "the input");
  using Site::axes;
  using Site::axis;
  using Site::requireRank;

  // Results: the members of a tuple, or of a list. The importer returns the first.

  size_t resultCount() const { return results.size(); }
  /// One that nothing uses may be left out, even the first.
  bool isUsed(size_t index) const;
  void setResult(size_t index, Value value);
  /// Sets them all, and gives the first.
  Value setResults(ArrayRef<Value> values);
  /// What torch recorded. Never null. An in-place op's result is cast to this afterwards.
  Type resultElement(size_t index = 0);
  /// Fails where the op itself decides an extent, as nonzero does.
  Shape resultShape(size_t index = 0);

  // For the operators of numbers, views and control flow.

  GraphImporter &graphs() const { return importer; }
  /// Null if it is absent. It counts as read. An argument without a name goes by its position: "0".
  const Argument *argument(StringRef name);
  SmallVector<StringRef> argumentNames() const;
  Number number(StringRef name);
  bool isNumberResult(size_t index) const;
  /// Whether an axis of a tensor argument had the static extent 1 in the export.
  bool wasTracedAsOne(StringRef name, size_t axis) const;
  /// Sets a result that is a Python number, and gives a null Value.
  Value setNumber(const Number &number, size_t index = 0);
  /// Sets a result that is what `item` is, and so aliases what that does.
  void setItem(size_t index, const Item &item);
  /// What torch recorded of an extent of a result, unless the op itself decides that.
  std::optional<Dim> recordedExtent(size_t index, size_t axis);

private:
  friend class GraphImporter;

  const Argument *find(StringRef name) const;
  const Argument *require(StringRef name);
  Value standIn();
  Value applyAutocast(Value value);
  Type typeBesideTensors(const Number &number);
  Value tensorOf(const Argument &given, StringRef name);
  Number numberOf(const Argument &given, StringRef name);
  Dim dimOf(const Argument &given, StringRef name);
  int64_t constantOf(const Dim &value, StringRef name);
  void checkAllWasRead();

  const Call &call;
  const Match &match;
  GraphImporter &importer;
  SmallVector<Value> results;
  llvm::SmallBitVector read, isSetAsItem;
  bool hasFailed = false;
};

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_NODE_H
