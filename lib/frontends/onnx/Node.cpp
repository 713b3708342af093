// Checked access to a node's inputs and attributes.

#include "lib/frontends/onnx/Node.h"
#include "lib/frontends/onnx/Operators.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace ingot::frontends::onnx {
using namespace graph;
using Kind = AttributeProto::Kind;

Node::Node(const NodeProto &proto, Location location, ArrayRef<Value> inputs,
           const Context &context)
    : Site(proto.opType, location, context.builder, context.evaluator), proto(proto),
      inputs(inputs), context(context), outputs(proto.outputs.size()), inputsRead(inputs.size()),
      attributesRead(proto.attributes.size()) {}

//===----------------------------------------------------------------------===//
// Importing
//===----------------------------------------------------------------------===//

/// "1 input", "2 to 3 inputs" or "at least 1 input"
static std::string describe(Count count, StringRef noun) {
  size_t last = count.most == kAnyNumber ? count.least : count.most;
  std::string text = count.most == kAnyNumber ? "at least " : "";
  if (last != count.least)
    text += std::to_string(count.least) + " to ";
  return text + std::to_string(last) + " " + noun.str() + (last == 1 ? "" : "s");
}

bool Node::checkOperands(const Operator &op) {
  if (opset() < op.since)
    fail("exists only from opset {0}, but the model uses opset {1}", op.since, opset());
  if (inputs.size() < op.inputs.least || inputs.size() > op.inputs.most)
    fail("takes {0}, but has {1}", describe(op.inputs, "input"), inputs.size());
  if (outputs.size() < op.outputs.least || outputs.size() > op.outputs.most)
    fail("gives {0}, but has {1}", describe(op.outputs, "output"), outputs.size());
  for (auto [index, input] : llvm::enumerate(inputs))
    if (!input && (index < op.inputs.least || op.inputs.most == kAnyNumber))
      fail("input {0} cannot be omitted", index);
    else if (unsigned bits = input ? packedBitsOf(input) : 0; bits && op.accepts != Accepts::Packed)
      fail("input {0} is {1}, which only the operators that quantize and dequantize support", index,
           storedName(elementOf(input), bits));
  llvm::StringSet<> names;
  for (const AttributeProto &attribute : proto.attributes)
    if (!names.insert(attribute.name).second)
      fail("has the attribute '{0}' twice", attribute.name);
  if (hasFailed)
    return false;

  if (op.accepts == Accepts::Floats && !isFloat(elementOf(inputs[0])))
    fail("works on floats, but its input is {0}", typeOf(inputs[0]).str());
  if ((op.accepts == Accepts::Numbers || op.accepts == Accepts::Packed) &&
      isBool(elementOf(inputs[0])))
    fail("works on integers or floats, but its input is {0}", typeOf(inputs[0]).str());
  if (op.accepts == Accepts::Bools && !isBool(elementOf(inputs[0])))
    fail("works on bools, but its input is {0}", typeOf(inputs[0]).str());
  return !hasFailed;
}

void Node::checkAllWasRead() {
  for (auto [index, attribute] : llvm::enumerate(proto.attributes))
    if (!attributesRead[index])
      fail("the attribute '{0}' is not supported in opset {1}", attribute.name, opset());
  for (auto [index, input] : llvm::enumerate(inputs))
    if (input && !inputsRead[index])
      fail("has no input {0} in opset {1}", index, opset());
}

FailureOr<SmallVector<Value>> Node::import(const Operator &op) {
  ScopedDiagnosticHandler watch = watchErrors(hasFailed);
  if (!checkOperands(op))
    return failure();
  outputs[0] = op.import(*this, builder);
  // Without an error of its own, the node failed on a data file that has been reported.
  if (!outputs[0])
    return failure();
  checkAllWasRead();
  for (Value output : outputs)
    if (output)
      requireTractable(shapeOf(output), elementOf(output));
  if (hasFailed)
    return failure();
  return outputs;
}

bool Node::hasOutput(size_t index) const {
  return index < outputs.size() && !proto.outputs[index].empty();
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

Value Node::input(size_t index) {
  if (index >= inputs.size())
    return {};
  inputsRead.set(index);
  return inputs[index];
}

ArrayRef<Value> Node::allInputs() {
  inputsRead.set();
  return inputs;
}

std::optional<Shape> Node::symbolicInput(size_t index, StringRef role, Sign sign) {
  return symbolic(input(index), role, sign);
}

std::optional<Integers> Node::constantInput(size_t index, StringRef role) {
  return constants(input(index), role);
}

std::optional<Shape> Node::symbolicList(StringRef name, int64_t moved, size_t index, Sign sign) {
  if (opset() >= moved)
    return symbolicInput(index, name, sign);
  std::optional<Integers> values = integers(name);
  return values ? std::optional(Shape(values->begin(), values->end())) : std::nullopt;
}

std::optional<Integers> Node::constantList(StringRef name, int64_t moved, size_t index) {
  return opset() >= moved ? constantInput(index, name) : integers(name);
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

bool Node::has(StringRef name) const {
  return llvm::any_of(proto.attributes, [&](const AttributeProto &attribute) {
    return name == StringRef(attribute.name);
  });
}

bool Node::require(StringRef name) {
  if (!has(name))
    fail("needs the attribute '{0}'", name);
  return has(name);
}

void Node::dismiss(StringRef name) { attribute(name); }

const AttributeProto *Node::attribute(StringRef name) {
  for (auto [index, candidate] : llvm::enumerate(proto.attributes))
    if (name == StringRef(candidate.name)) {
      attributesRead.set(index);
      return &candidate;
    }
  return nullptr;
}

const AttributeProto *Node::find(StringRef name, Kind kind, StringRef described) {
  const AttributeProto *found = attribute(name);
  if (!found || (found->kind == kind && (kind != Kind::Tensor || found->t)))
    return found;
  fail("the attribute '{0}' must be {1}", name, described);
  return nullptr;
}

int64_t Node::integer(StringRef name, int64_t fallback) {
  const AttributeProto *attribute = find(name, Kind::Int, "an integer");
  return attribute ? attribute->i : fallback;
}

bool Node::flag(StringRef name, bool fallback) {
  int64_t value = integer(name, fallback);
  if (value != 0 && value != 1)
    fail("the attribute '{0}' must be 0 or 1, but is {1}", name, value);
  return value != 0;
}

double Node::real(StringRef name, float fallback) {
  const AttributeProto *attribute = find(name, Kind::Float, "a float");
  return attribute ? attribute->f : fallback;
}

StringRef Node::text(StringRef name, StringRef fallback) {
  const AttributeProto *attribute = find(name, Kind::String, "a string");
  return attribute ? StringRef(attribute->s) : fallback;
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> values) {
  const AttributeProto *attribute = find(name, Kind::String, "a string");
  if (attribute && llvm::is_contained(values, StringRef(attribute->s)))
    return attribute->s;
  if (attribute)
    fail("{0} '{1}' is not supported, only '{2}'", name, attribute->s, llvm::join(values, "', '"));
  return values.front();
}

std::optional<Integers> Node::integers(StringRef name) {
  const AttributeProto *attribute = find(name, Kind::Ints, "a list of integers");
  return attribute ? std::optional(Integers(ArrayRef(attribute->ints))) : std::nullopt;
}

std::optional<ArrayRef<float>> Node::reals(StringRef name) {
  const AttributeProto *attribute = find(name, Kind::Floats, "a list of floats");
  return attribute ? std::optional(ArrayRef(attribute->floats)) : std::nullopt;
}

ElementsAttr Node::tensor(StringRef name) {
  const AttributeProto *attribute = find(name, Kind::Tensor, "a tensor");
  if (!attribute)
    return nullptr;
  return context.tensors.load(*attribute->t, hasOutput(0) ? StringRef(proto.outputs[0]) : name,
                              location);
}

} // namespace ingot::frontends::onnx
