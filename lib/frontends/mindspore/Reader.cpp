// Decodes a .mindir file in place. The field numbers are those of mind_ir.proto, not of ONNX.

#include "lib/frontends/Protobuf.h"
#include "lib/frontends/mindspore/Model.h"

namespace ingot::frontends::mindspore {

using protobuf::Malformed;
using protobuf::Message;

static void read(Message in, TensorProto::External &external) {
  while (in.next()) {
    if (in.field() == 1)
      external.file = in.bytes();
    else if (in.field() == 2)
      external.offset = in.integer();
    else if (in.field() == 3)
      external.length = in.integer();
  }
}

static void read(Message in, TensorProto &tensor) {
  while (in.next()) {
    switch (in.field()) {
    case 1:
      in.appendIntegers(tensor.dims);
      break;
    case 2:
      tensor.dataType = in.integer();
      break;
    case 7:
      tensor.name = in.bytes();
      break;
    case 9:
      tensor.data = in.bytes();
      break;
    case 12:
      read(in.message(), tensor.external.emplace(TensorProto::External()));
      break;
    case 16:
      tensor.isEncoded |= in.integer() != 0;
      break;
    case 17:
      tensor.isEncoded = true;
      break;
    default:
      break;
    }
  }
}

static void read(Message in, Attribute &attribute) {
  while (in.next()) {
    switch (in.field()) {
    case 1:
      attribute.name = in.bytes();
      break;
    case 2:
    case 8: {
      std::vector<float> floats;
      in.appendReals(floats);
      attribute.reals.insert(attribute.reals.end(), floats.begin(), floats.end());
      break;
    }
    case 3:
    case 10:
      in.appendIntegers(attribute.integers);
      break;
    case 4:
    case 9:
      in.appendReals(attribute.reals);
      break;
    case 5:
    case 11:
      attribute.strings.push_back(in.bytes());
      break;
    case 12:
      read(in.message(), attribute.tensors.emplace_back());
      break;
    case 16: {
      int64_t kind = in.integer();
      attribute.kind = Attribute::Kind(kind == uint8_t(kind) ? kind : 0);
      break;
    }
    case 17:
      read(in.message(), attribute.members.emplace_back());
      break;
    case 18:
      for (Message sequence = in.message(); sequence.next();)
        if (sequence.field() == 1)
          attribute.hasDynamicLength = sequence.integer() != 0;
      break;
    default:
      break;
    }
  }
}

static void read(Message in, NodeProto &node) {
  while (in.next()) {
    switch (in.field()) {
    case 1:
      node.inputs.push_back(in.bytes());
      break;
    case 2:
      node.output = in.bytes();
      break;
    case 4:
      node.type = in.bytes();
      break;
    case 5: {
      Attribute attribute;
      read(in.message(), attribute);
      if (attribute.name == "value" || attribute.name == "shape")
        node.value = std::move(attribute);
      break;
    }
    case 7:
      node.scope = in.bytes();
      break;
    default:
      break;
    }
  }
}

static void read(Message in, Primitive &primitive) {
  while (in.next()) {
    if (in.field() == 1)
      primitive.name = in.bytes();
    else if (in.field() == 2)
      primitive.op = in.bytes();
    else if (in.field() == 3)
      read(in.message(), primitive.attributes.emplace_back());
  }
}

static void read(Message in, GraphProto::Input &input) {
  while (in.next()) {
    if (in.field() == 1) {
      input.name = in.bytes();
    } else if (in.field() == 2) {
      input.type.kind = Attribute::Tensors;
      read(in.message(), input.type.tensors.emplace_back());
    } else if (in.field() == 5) {
      read(in.message(), input.type);
    }
  }
}

static void read(Message in, GraphProto &graph) {
  while (in.next()) {
    switch (in.field()) {
    case 1:
      read(in.message(), protobuf::addNode(graph.nodes));
      break;
    case 2:
      graph.name = in.bytes();
      break;
    case 3:
      read(in.message(), graph.parameters.emplace_back());
      break;
    case 5:
      read(in.message(), graph.inputs.emplace_back());
      break;
    case 6: {
      if (!graph.output.empty())
        throw Malformed{"a graph has several results"};
      GraphProto::Input output;
      read(in.message(), output);
      graph.output = output.name;
      break;
    }
    default:
      break;
    }
  }
}

static void read(Message in, ModelProto &model) {
  bool hasVersion = false;
  while (in.next()) {
    switch (in.field()) {
    case 5:
      model.release = in.bytes();
      break;
    case 7:
      read(in.message(), model.graph);
      break;
    case 8:
      read(in.message(), model.functions.emplace_back());
      break;
    case 10:
      if (in.integer() == 0)
        throw Malformed{"it was written on a big-endian machine"};
      break;
    case 12:
      read(in.message(), model.primitives.emplace_back());
      break;
    case 13:
      hasVersion = true;
      break;
    default:
      break;
    }
  }
  // The version is written last, so a file that was cut between two fields lacks it.
  if (model.graph.output.empty() || (!hasVersion && !model.release.starts_with("1.")))
    throw Malformed{"it ends early, so it may be truncated"};
}

support::Failure readModel(std::string_view bytes, ModelProto &model) {
  std::optional<protobuf::Fault> fault =
      protobuf::decode(bytes, [&](Message in) { read(in, model); });
  return fault ? support::Failure(fault->describe("a MindSpore model")) : std::nullopt;
}

} // namespace ingot::frontends::mindspore
