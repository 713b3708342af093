// Walks a whole model for its fingerprint. Node names, stack traces and the names of data files are
// left out: they vary with where a model was exported.

#include "lib/frontends/onnx/Identity.h"
#include "lib/frontends/onnx/Catalog.h"

#include <bit>

namespace ingot::frontends::onnx {
namespace {

struct Walk {
  void add(const ValueInfoProto &value);
  void add(const TensorProto &tensor, StringRef name, Location where);
  void add(const AttributeProto &attribute, const NodeProto *owner);
  void add(const NodeProto &node);
  void add(const GraphProto &graph);
  void add(ArrayRef<Opset> opsets);
  void add(const FunctionProto &function);

  Fingerprint &fingerprint;
  TensorLoader &tensors;
  Location location;
  bool isIntact = true;
};

} // namespace

void Walk::add(const ValueInfoProto &value) {
  fingerprint.add(value.name);
  fingerprint.add(value.dataType);
  fingerprint.add(value.shape ? std::ssize(*value.shape) : -1);
  for (const auto &dimension :
       value.shape ? ArrayRef(*value.shape) : ArrayRef<ValueInfoProto::Dimension>()) {
    fingerprint.add(dimension.index());
    std::visit([&](auto extent) { fingerprint.add(extent); }, dimension);
  }
}

void Walk::add(const TensorProto &tensor, StringRef name, Location where) {
  // A tensor of another type, such as an assertion's message, is refused only if it is imported.
  if (convertDataType(location.getContext(), tensor.dataType))
    isIntact &= bool(tensors.load(tensor, name, where));
}

void Walk::add(const AttributeProto &attribute, const NodeProto *owner) {
  fingerprint.add(attribute.name);
  fingerprint.add(attribute.reference);
  fingerprint.add(attribute.i);
  fingerprint.add(std::bit_cast<int32_t>(attribute.f));
  fingerprint.add(attribute.s);
  fingerprint.addAll(attribute.ints);
  fingerprint.addAll(llvm::map_to_vector(
      attribute.floats, [](float value) { return std::bit_cast<int32_t>(value); }));
  fingerprint.addAll(attribute.strings);
  fingerprint.add(attribute.graphs.size());
  for (const std::shared_ptr<GraphProto> &graph : attribute.graphs)
    add(*graph);
  if (!attribute.t)
    return;
  bool isNamed = owner && !owner->outputs.empty() && !owner->outputs[0].empty();
  add(*attribute.t, isNamed ? owner->outputs[0] : attribute.name,
      owner ? originOf(*owner).toLocation(location.getContext()) : location);
}

void Walk::add(const NodeProto &node) {
  fingerprint.add(qualifiedName(node.domain, node.opType));
  fingerprint.add(node.overload);
  fingerprint.addAll(node.inputs);
  fingerprint.addAll(node.outputs);
  fingerprint.add(node.attributes.size());
  for (const AttributeProto &attribute : node.attributes)
    add(attribute, &node);
}

void Walk::add(const GraphProto &graph) {
  for (const std::vector<ValueInfoProto> *values : {&graph.inputs, &graph.outputs}) {
    fingerprint.add(values->size());
    for (const ValueInfoProto &value : *values)
      add(value);
  }
  fingerprint.add(graph.initializers.size());
  for (const TensorProto &tensor : graph.initializers) {
    fingerprint.add(tensor.name);
    add(tensor, tensor.name.empty() ? "weight" : tensor.name, location);
  }
  fingerprint.add(graph.nodes.size());
  for (const NodeProto &node : graph.nodes)
    add(node);
}

/// Only the standard domain has versions that differ in meaning.
void Walk::add(ArrayRef<Opset> opsets) {
  const Opset *standard =
      llvm::find_if(opsets, [](const Opset &opset) { return isStandardDomain(opset.domain); });
  fingerprint.add(standard == opsets.end() ? 0 : standard->version);
}

void Walk::add(const FunctionProto &function) {
  fingerprint.add(qualifiedName(function.domain, function.name));
  fingerprint.add(function.overload);
  add(function.opsets);
  fingerprint.addAll(function.attributes);
  fingerprint.add(function.defaults.size());
  for (const AttributeProto &attribute : function.defaults)
    add(attribute, nullptr);
  add(function.body);
}

LogicalResult addModel(Fingerprint &fingerprint, const ModelProto &model, TensorLoader &tensors,
                       Location location) {
  Walk walk{fingerprint, tensors, location};
  walk.add(model.opsets);
  walk.add(model.graph);
  fingerprint.add(model.functions.size());
  for (const FunctionProto &function : model.functions)
    walk.add(function);
  return success(walk.isIntact);
}

} // namespace ingot::frontends::onnx
