// One ONNX node as the importer of its operator sees it.

#ifndef INGOT_LIB_FRONTENDS_ONNX_NODE_H
#define INGOT_LIB_FRONTENDS_ONNX_NODE_H

#include "lib/frontends/compose/Site.h"
#include "lib/frontends/onnx/TensorLoader.h"

#include "llvm/ADT/SmallBitVector.h"

namespace ingot::frontends::onnx {

class GraphImporter;
struct Operator;

/// Whatever the importer does not read is an error, so nothing in a node is ever ignored.
///
/// Only a node's first error is shown, and any error discards its results. So an importer may go
/// on after one, with the fallback or the null Value that it was given.
class Node : public Site {
public:
  /// What the nodes of a model share.
  struct Context {
    OpBuilder &builder;
    ShapeEvaluator &evaluator;
    TensorLoader &tensors;
    int64_t opset;
    GraphImporter *graphs = nullptr;
  };

  /// `inputs` has a null Value for each omitted input.
  Node(const NodeProto &proto, Location location, ArrayRef<Value> inputs, const Context &context);

  /// Runs the importer of `op`. Gives a Value for each output, null where the importer made none.
  FailureOr<SmallVector<Value>> import(const Operator &op);

  StringRef opType() const { return proto.opType; }
  int64_t opset() const { return context.opset; }
  /// For operators that hold graphs.
  GraphImporter &graphs() const { return *context.graphs; }

  // Inputs. Those that the operator's table entry requires are never null.

  Value input(size_t index);
  ArrayRef<Value> allInputs();
  /// The elements of an input of static length; `role` is its name in the spec. Integers that only
  /// a run can tell become symbols, as ShapeEvaluator::bind describes.
  std::optional<Shape> symbolicInput(size_t index, StringRef role, Sign sign = Sign::Any);
  /// The elements of an input that must be constants, because they name axes or decide a rank.
  std::optional<Integers> constantInput(size_t index, StringRef role);
  /// A list that is the attribute `name` before opset `moved`, and input `index` from then on.
  /// Nothing if it is absent, or after an error.
  std::optional<Shape> symbolicList(StringRef name, int64_t moved, size_t index,
                                    Sign sign = Sign::Any);
  std::optional<Integers> constantList(StringRef name, int64_t moved, size_t index);

  // Attributes. One without a fallback gives nothing if it is absent.

  bool has(StringRef name) const;
  /// Reports the attribute if it is absent.
  bool require(StringRef name);
  /// Accepts an attribute that has no bearing on the result.
  void dismiss(StringRef name);
  /// An attribute of any kind, or null. It counts as read.
  const AttributeProto *attribute(StringRef name);
  int64_t integer(StringRef name, int64_t fallback);
  bool flag(StringRef name, bool fallback = false);
  double real(StringRef name, float fallback);
  StringRef text(StringRef name, StringRef fallback);
  /// One of `values`, of which the first is the default.
  StringRef choice(StringRef name, ArrayRef<StringRef> values);
  std::optional<Integers> integers(StringRef name);
  std::optional<ArrayRef<float>> reals(StringRef name);
  ElementsAttr tensor(StringRef name);

  // Outputs. The importer returns the first.

  size_t outputCount() const { return outputs.size(); }
  bool hasOutput(size_t index) const;
  void setOutput(size_t index, Value value) { outputs[index] = value; }

private:
  bool checkOperands(const Operator &op);
  void checkAllWasRead();
  const AttributeProto *find(StringRef name, AttributeProto::Kind kind, StringRef described);

  const NodeProto &proto;
  ArrayRef<Value> inputs;
  const Context &context;
  SmallVector<Value> outputs;
  llvm::SmallBitVector inputsRead, attributesRead;
  bool hasFailed = false;
};

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_NODE_H
