// Builds the nodes and the initializers of an ONNX model.
//
// Each graph op is offered to the rules in turn, and the first that takes it emits its nodes. A
// rule may look through the op's producers, as that for a convolution's bias does. Their own nodes
// were emitted already, and go at the end if nothing reads them. Names and the opset are chosen
// only then, from what is left.

#ifndef INGOT_LIB_EXPORTERS_ONNX_EMITTER_H
#define INGOT_LIB_EXPORTERS_ONNX_EMITTER_H

#include "dialects/graph/Constants.h"
#include "lib/exporters/onnx/Model.h"

#include "llvm/ADT/MapVector.h"

#include <deque>
#include <map>

namespace ingot::exporters::onnx {

/// A value of the ONNX model.
struct Wire {
  explicit operator bool() const { return id != kNone; }

  Id id = kNone;
  Type element;
};

using Attributes = std::vector<Attribute>;

DataType dataTypeOf(Type element);
/// The type in which runtimes do arithmetic on `element`: few have kernels for bools, for narrow
/// integers or for bf16. Converting a result back rounds or wraps as the graph's ops do.
Type workingType(Type element);
/// Null unless `value` is a constant.
ElementsAttr constantOf(Value value);

class Emitter {
public:
  explicit Emitter(MLIRContext *context) : context(context), graph(&model.graph) {}

  // Values of the graph dialect.

  Wire operator[](Value value);
  /// In its working type.
  Wire widened(Value value) { return cast((*this)[value], workingType(graph::elementOf(value))); }
  /// With its elements in another `shape`.
  Wire reshaped(Value value, ArrayRef<Dim> shape);
  /// Broadcast to `shape`, and then given the shape `result`.
  Wire expanded(Value value, ArrayRef<Dim> shape, ArrayRef<Dim> result);
  void define(Value value, Wire wire) { wires[value] = wire; }

  // Nodes.

  /// The result has the type `element`, or else that of the first input.
  Wire node(StringRef type, ArrayRef<Wire> inputs, Attributes attributes = {}, Type element = {});
  SmallVector<Wire> nodeWithResults(StringRef type, ArrayRef<Wire> inputs, Attributes attributes,
                                    ArrayRef<Type> elements);
  /// Says that the last node needs `opset`, and gives `result`.
  Wire since(int64_t opset, Wire result);
  Wire test(StringRef type, ArrayRef<Wire> inputs) { return node(type, inputs, {}, boolType()); }
  Wire where(Wire condition, Wire ifTrue, Wire ifFalse);
  Wire cast(Wire input, Type element);
  Wire reshape(Wire input, ArrayRef<Dim> from, ArrayRef<Dim> to);
  Wire transpose(Wire input, ArrayRef<int64_t> order);
  /// 0, 1, 2 and so on.
  Wire range(const Dim &length);

  // Constants.

  /// `value` in the static `shape`. With `asNibbles`, 8-bit integers are stored in 4 bits each.
  Wire constant(ElementsAttr value, ArrayRef<Dim> shape, bool asNibbles = false);
  Wire filled(double number, Type element, ArrayRef<Dim> shape = {});
  Wire like(Wire other, double number) { return filled(number, other.element); }
  /// An int64 vector, which the model computes if it must.
  Wire extents(ArrayRef<Dim> values);
  /// Takes the symbols that `shape` has as whole extents, and that are new, from `tensor`.
  void bindSymbols(Wire tensor, ArrayRef<Dim> shape);
  /// `value` is an int64 vector of one element.
  void bindSymbol(const Dim &symbol, Wire value) { known[symbol] = value; }

  // Graphs.

  void emitOps(Block &block);
  /// Runs `build` in a new graph, to which it adds inputs and outputs.
  std::shared_ptr<Graph> subgraph(StringRef name, function_ref<void()> build);
  /// Those of the model itself have a name.
  Wire addInput(graph::TensorType type, StringRef name = "");
  void addOutput(Wire wire, graph::TensorType type, StringRef name = "");

  Type boolType() const { return IntegerType::get(context, 1); }
  Type indexType() const { return graph::si64Type(context); }
  Type floatType() const { return Float32Type::get(context); }

  Model model;
  /// The ops that no rule took, by what they are.
  llvm::MapVector<StringRef, SmallVector<Operation *>> refused;

private:
  Wire fresh(Type element, StringRef name = "");
  Wire extent(const Dim &value);
  Wire extentOfAtom(const Dim::Atom &atom);
  Port port(Wire wire, graph::TensorType type) const;

  MLIRContext *context;
  Graph *graph;
  /// What the nodes that are being emitted are named after.
  std::string origin;
  llvm::DenseMap<Value, Wire> wires;
  std::map<std::tuple<const void *, std::vector<int64_t>, bool>, Wire> constants;
  std::deque<SmallVector<char>> storage;
  /// The extents that have been computed, and are in scope.
  std::map<Dim, Wire, DimOrder> known;
  /// The symbols of the model's inputs.
  std::vector<Dim> inputSymbols;
};

} // namespace ingot::exporters::onnx

#endif // INGOT_LIB_EXPORTERS_ONNX_EMITTER_H
