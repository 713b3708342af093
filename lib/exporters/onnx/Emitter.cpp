// Nodes, constants, symbolic extents and subgraphs.

#include "dialects/graph/Locations.h"
#include "lib/exporters/onnx/Rules.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::exporters::onnx {
using namespace ingot::graph;

DataType dataTypeOf(Type element) {
  using enum DataType;
  if (isBool(element))
    return Bool;
  if (isFloat(element))
    return element.isBF16()  ? BFloat16
           : element.isF16() ? Float16
           : element.isF32() ? Float
                             : Double;
  constexpr DataType kSigned[] = {Int8, Int16, Int32, Int64};
  constexpr DataType kUnsigned[] = {UInt8, UInt16, UInt32, UInt64};
  return (element.isSignedInteger() ? kSigned : kUnsigned)[llvm::Log2_64(byteWidth(element))];
}

Type workingType(Type element) {
  if (isFloat(element))
    return element.isBF16() ? Float32Type::get(element.getContext()) : element;
  if (element.isUnsignedInteger(32))
    return si64Type(element.getContext());
  return byteWidth(element) < 4 ? signedType(element.getContext(), 32) : element;
}

ElementsAttr constantOf(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? constant.getValue() : nullptr;
}

static bool isStatic(ArrayRef<Dim> shape) {
  return llvm::all_of(shape, std::mem_fn(&Dim::isConstant));
}

static std::vector<int64_t> sizesOf(ArrayRef<Dim> shape) {
  auto sizes = llvm::map_range(shape, std::mem_fn(&Dim::constant));
  return {sizes.begin(), sizes.end()};
}

//===----------------------------------------------------------------------===//
// Values and nodes
//===----------------------------------------------------------------------===//

Wire Emitter::fresh(Type element, StringRef name) {
  model.names.push_back(name.str());
  return {Id(model.names.size() - 1), element};
}

Wire Emitter::operator[](Value value) {
  ElementsAttr elements = constantOf(value);
  return elements ? constant(elements, shapeOf(value)) : wires.at(value);
}

Wire Emitter::reshaped(Value value, ArrayRef<Dim> shape) {
  ElementsAttr elements = constantOf(value);
  return elements && isStatic(shape) ? constant(elements, shape)
                                     : reshape((*this)[value], shapeOf(value), shape);
}

Wire Emitter::expanded(Value value, ArrayRef<Dim> shape, ArrayRef<Dim> result) {
  if (product(shapeOf(value)) == product(shape))
    return reshaped(value, result);
  if (std::optional<double> number = getUniformValue(value))
    return filled(*number, elementOf(value), result);
  return reshape(node("Expand", {(*this)[value], extents(shape)}), shape, result);
}

SmallVector<Wire> Emitter::nodeWithResults(StringRef type, ArrayRef<Wire> inputs,
                                           Attributes attributes, ArrayRef<Type> elements) {
  while (!inputs.empty() && !inputs.back())
    inputs = inputs.drop_back();
  SmallVector<Wire> results = llvm::map_to_vector(elements, [&](Type each) { return fresh(each); });
  Node added{.type = type.str(), .name = origin, .attributes = std::move(attributes)};
  llvm::append_range(added.inputs, llvm::map_range(inputs, std::mem_fn(&Wire::id)));
  llvm::append_range(added.outputs, llvm::map_range(results, std::mem_fn(&Wire::id)));
  graph->nodes.push_back(std::move(added));
  return results;
}

Wire Emitter::node(StringRef type, ArrayRef<Wire> inputs, Attributes attributes, Type element) {
  return nodeWithResults(type, inputs, std::move(attributes), element ? element : inputs[0].element)
      .front();
}

Wire Emitter::since(int64_t opset, Wire result) {
  graph->nodes.back().opset = std::max(graph->nodes.back().opset, opset);
  return result;
}

Wire Emitter::where(Wire condition, Wire ifTrue, Wire ifFalse) {
  // It only moves bits, and runtimes have it for fewer types than arithmetic.
  Type element = ifTrue.element;
  Type moved = element.isUnsignedInteger(64) ? indexType() : workingType(element);
  return cast(node("Where", {condition, cast(ifTrue, moved), cast(ifFalse, moved)}, {}, moved),
              element);
}

Wire Emitter::cast(Wire input, Type element) {
  if (input.element == element)
    return input;
  return node("Cast", input, {{"to", int64_t(dataTypeOf(element))}}, element);
}

Wire Emitter::reshape(Wire input, ArrayRef<Dim> from, ArrayRef<Dim> to) {
  if (from == to)
    return input;
  // Tools follow a constant shape best. In it, 0 copies an extent and -1 takes what is left, which
  // is ambiguous beside an extent of 0. Sizes from data are often that, and those of inputs rarely.
  Shape stated(to);
  int64_t inferred = 0;
  bool mayBeEmpty = false;
  for (auto [axis, size] : llvm::enumerate(stated)) {
    if (size.isConstant()) {
      mayBeEmpty |= size == 0;
    } else if (axis < from.size() && from[axis] == size && llvm::is_contained(inputSymbols, size)) {
      size = 0;
    } else {
      size = -1;
      ++inferred;
    }
  }
  if (inferred <= 1 && !mayBeEmpty)
    return node("Reshape", {input, extents(stated)});
  return since(14, node("Reshape", {input, extents(to)}, {{"allowzero", int64_t(1)}}));
}

Wire Emitter::transpose(Wire input, ArrayRef<int64_t> order) {
  return llvm::is_sorted(order) ? input : node("Transpose", input, {{"perm", order.vec()}});
}

Wire Emitter::range(const Dim &length) {
  Wire limit = length.isConstant() ? filled(double(length.constant()), indexType())
                                   : reshape(extent(length), Dim(1), {});
  return node("Range", {like(limit, 0), limit, like(limit, 1)});
}

//===----------------------------------------------------------------------===//
// Constants and extents
//===----------------------------------------------------------------------===//

Wire Emitter::constant(ElementsAttr value, ArrayRef<Dim> shape, bool asNibbles) {
  auto [entry, isNew] =
      constants.try_emplace({value.getAsOpaquePointer(), sizesOf(shape), asNibbles});
  if (!isNew)
    return entry->second;
  Type element = value.getElementType();
  DataType type = dataTypeOf(element);
  ArrayRef<char> bytes = getBytes(value, storage.emplace_back());
  if (asNibbles) {
    SmallVector<char> &packed = storage.emplace_back((bytes.size() + 1) / 2);
    for (auto [index, byte] : llvm::enumerate(bytes))
      packed[index / 2] = char(packed[index / 2] | (byte & 15) << (index % 2 * 4));
    bytes = packed;
    type = element.isSignedInteger() ? DataType::Int4 : DataType::UInt4;
  }
  entry->second = fresh(element);
  model.initializers.push_back(
      {entry->second.id, type, sizesOf(shape), {bytes.data(), bytes.size()}});
  return entry->second;
}

Wire Emitter::filled(double number, Type element, ArrayRef<Dim> shape) {
  if (!isStatic(shape))
    return node("Expand", {filled(number, element), extents(shape)});
  mlir::Attribute each = isFloat(element) ? mlir::Attribute(FloatAttr::get(element, number))
                                          : IntegerAttr::get(element, int64_t(number));
  return constant(DenseElementsAttr::get(RankedTensorType::get(sizesOf(shape), element), each),
                  shape);
}

Wire Emitter::extents(ArrayRef<Dim> values) {
  if (isStatic(values)) {
    auto type = RankedTensorType::get(std::ssize(values), indexType());
    return constant(DenseElementsAttr::get(type, ArrayRef(sizesOf(values))), Dim(values.size()));
  }
  SmallVector<Wire> parts = llvm::map_to_vector(values, [&](const Dim &v) { return extent(v); });
  return parts.size() == 1 ? parts[0] : node("Concat", parts, {{"axis", int64_t(0)}});
}

Wire Emitter::extentOfAtom(const Dim::Atom &atom) {
  using Kind = Dim::Atom::Kind;
  if (atom.isLeaf())
    return known.at(Dim::symbol(atom.name));
  Wire lhs = extent(atom.lhs), rhs = extent(atom.rhs);
  if (atom.kind != Kind::FloorDiv)
    return node(atom.kind == Kind::Min ? "Min" : "Max", {lhs, rhs});
  // Div rounds towards zero, and Mod has the sign of the divisor.
  if (!atom.lhs.isProvablyNonNegative())
    lhs = node("Sub", {lhs, node("Mod", {lhs, rhs})});
  return node("Div", {lhs, rhs});
}

Wire Emitter::extent(const Dim &value) {
  if (value.isConstant())
    return extents(value);
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Wire sum = value.constant() ? extent(value.constant()) : Wire();
  for (const Dim::Term &term : value.terms()) {
    Wire part = term.coefficient == 1 ? Wire() : extent(term.coefficient);
    for (const Dim::AtomRef &atom : term.atoms) {
      Wire factor = Dim::of(atom) == value ? extentOfAtom(*atom) : extent(Dim::of(atom));
      part = part ? node("Mul", {factor, part}) : factor;
    }
    sum = sum ? node("Add", {part, sum}) : part;
  }
  return known[value] = sum;
}

void Emitter::bindSymbols(Wire tensor, ArrayRef<Dim> shape) {
  Wire sizes;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (!size.asSymbol() || known.contains(size))
      continue;
    sizes = sizes ? sizes : node("Shape", tensor, {}, indexType());
    bindSymbol(size, node("Gather", {sizes, extents(Dim(axis))}));
  }
}

//===----------------------------------------------------------------------===//
// Graphs
//===----------------------------------------------------------------------===//

static Wire applyRules(Emitter &e, Operation *op) {
  for (auto family :
       {quantizationRules, layerRules, activationRules, elementwiseRules, rowRules, movementRules})
    for (Rule write : family())
      if (Wire result = write(e, op))
        return e.cast(result, elementOf(op->getResult(0)));
  return {};
}

void Emitter::emitOps(Block &block) {
  for (Operation &op : block.without_terminator()) {
    llvm::SaveAndRestore outer(origin, Origin::of(op.getLoc()).node);
    if (isa<ConstantOp>(op) || emitStructure(*this, &op))
      continue;
    if (Wire result = applyRules(*this, &op)) {
      define(op.getResult(0), result);
      continue;
    }
    refused[op.getName().stripDialect()].push_back(&op);
    // These stand in, so that one run finds every such op.
    for (Value result : op.getResults()) {
      define(result, fresh(elementOf(result)));
      bindSymbols((*this)[result], shapeOf(result));
    }
  }
}

std::shared_ptr<Graph> Emitter::subgraph(StringRef name, function_ref<void()> build) {
  auto inner = std::make_shared<Graph>(name.str());
  llvm::SaveAndRestore outer(graph, inner.get());
  llvm::SaveAndRestore outerExtents(known);
  build();
  return inner;
}

Port Emitter::port(Wire wire, graph::TensorType type) const {
  Port declared{wire.id, dataTypeOf(type.getElementType())};
  for (const Dim &size : type.getShape()) {
    // Runtimes take equal names for equal sizes, but a loop's differ from round to round.
    if (size.isConstant())
      declared.shape.emplace_back(size.constant());
    else if (graph != &model.graph)
      declared.shape.emplace_back("");
    else
      declared.shape.emplace_back(size.asSymbol() ? size.asSymbol()->str() : size.str());
  }
  return declared;
}

Wire Emitter::addInput(graph::TensorType type, StringRef name) {
  Wire wire = fresh(type.getElementType(), name);
  graph->inputs.push_back(port(wire, type));
  bindSymbols(wire, type.getShape());
  if (graph == &model.graph)
    llvm::append_range(inputSymbols, type.getShape());
  return wire;
}

void Emitter::addOutput(Wire wire, graph::TensorType type, StringRef name) {
  bool isComputedHere = llvm::any_of(llvm::reverse(graph->nodes), [&](const Node &each) {
    return llvm::is_contained(each.outputs, wire.id);
  });
  bool isTaken = llvm::any_of(graph->outputs, [&](const Port &each) { return each.id == wire.id; });
  // An input may be an output too, under its own name.
  bool isItself = !name.empty() && model.names[wire.id] == name;
  if (isTaken || !(isComputedHere || isItself))
    wire = node("Identity", wire);
  model.names[wire.id] = name;
  graph->outputs.push_back(port(wire, type));
}

} // namespace ingot::exporters::onnx
