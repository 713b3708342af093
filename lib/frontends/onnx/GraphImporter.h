// Imports the nodes of a graph, of its subgraphs and of the functions that it calls, and keeps the
// names that connect them.
//
// A value that could not be imported is known but null, and a node that reads one is passed over.
// So one run reports every independent error, and none that only follows from another.

#ifndef INGOT_LIB_FRONTENDS_ONNX_GRAPHIMPORTER_H
#define INGOT_LIB_FRONTENDS_ONNX_GRAPHIMPORTER_H

#include "lib/frontends/Budget.h"
#include "lib/frontends/onnx/Catalog.h"

#include "llvm/ADT/StringSet.h"

namespace ingot::frontends::onnx {

class GraphImporter {
public:
  /// Imports a graph that the current node holds, at the builder's insertion point, and gives its
  /// outputs. They are valid only on success, which any error in the graph prevents.
  FailureOr<SmallVector<Value>> importSubgraph(const GraphProto &graph, ValueRange arguments);
  /// The inputs of a subgraph that take arguments, which those with an initializer do not.
  static SmallVector<StringRef> getParameters(const GraphProto &graph);

  /// A sequence exists only while importing: it is a stand-in Value for a list of tensors, which
  /// only the operators on sequences accept.
  Value makeSequence(ValueRange elements);
  /// Nothing if `value` is a tensor.
  static std::optional<ValueRange> getSequence(Value value);

protected:
  /// `location` names `file`. Names are at first those of `graph`, the model's own.
  GraphImporter(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
                const GraphProto &graph, const Catalog &catalog);

  void define(StringRef name, Value value, Location where);
  /// Imports the initializers and the nodes of the current graph, whose inputs are defined.
  void importContents();
  /// Null if the value is not defined, which is reported once, or could not be imported.
  Value lookUp(StringRef name, Location where);
  /// The same for an output of a graph, which cannot be a sequence or of a packed type.
  Value lookUpTensor(StringRef name, Location where);
  /// Removes the stand-ins of sequences from the finished IR.
  static void eraseSequences(Operation *root);
  InFlightDiagnostic error(Location where) {
    hasFailed = true;
    return emitError(where);
  }

  FileLineColLoc location;
  const Catalog &catalog;
  OpBuilder builder;
  Fingerprint fingerprint;
  TensorLoader tensors;
  ShapeEvaluator evaluator;
  bool hasFailed = false;

private:
  struct Scope;

  /// One call of a function.
  struct Call {
    const FunctionProto &function;
    /// The calling node, with its own references resolved.
    const NodeProto &node;
    graph::Origin origin;
    Scope &caller;
  };

  struct Binding {
    Value value;
    /// An input of a function that its caller left out.
    bool isOmitted = false;
    /// For an output that the importer of its operator does not give: what to say if it is read.
    std::optional<std::pair<Location, std::string>> refusal;
  };

  /// The names of one graph, each time that it is imported.
  struct Scope {
    Scope(const GraphProto &graph, Scope *outer, const Call *call);

    const GraphProto &graph;
    /// Where other names are looked for. A function sees none.
    Scope *outer;
    /// The call whose function holds this graph, if one does.
    const Call *call;
    llvm::StringMap<Binding> values;
    /// The names that some node gives.
    llvm::StringSet<> produced;
    /// The names that were reported as undefined, whose later definition is no second error.
    llvm::StringSet<> missed;
  };

  Binding *find(StringRef name);
  void bind(StringRef name, Binding binding, Location where);
  void importInitializers();
  void importNode(const NodeProto &written);
  FailureOr<NodeProto> resolveReferences(const NodeProto &node, Location where);
  FailureOr<SmallVector<Value>> importOperator(const NodeProto &node, const Operator &op,
                                               ArrayRef<Value> inputs, Location where);
  LogicalResult checkCall(const Call &call, Location where);
  FailureOr<SmallVector<Value>> importCall(const Call &call, ArrayRef<Value> inputs,
                                           Location where);
  /// Runs `work` in `inner`, and fails if that reports an error.
  LogicalResult within(Scope &inner, function_ref<void()> work);

  Scope top, *scope = &top;
  /// The node whose subgraphs are being imported.
  Location holder;
  /// A node shows only its first error, so those in its subgraphs wait here until it is done.
  std::vector<Diagnostic> postponed;
  Budget budget;
};

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_GRAPHIMPORTER_H
