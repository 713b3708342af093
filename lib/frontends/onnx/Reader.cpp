// Decodes an ONNX file in place. The field numbers are those of onnx.proto.

#include "lib/frontends/Protobuf.h"
#include "lib/frontends/onnx/Model.h"

#include <string>

namespace ingot::frontends::onnx {

using protobuf::Message;

static void read(Message in, GraphProto &graph);

static void read(Message in, StringEntry &entry) {
  while (in.next()) {
    if (in.field() == 1)
      entry.key = in.bytes();
    else if (in.field() == 2)
      entry.value = in.bytes();
  }
}

static void read(Message in, TensorProto &tensor) {
  using Field = TensorProto::Field;
  auto noteElements = [&] {
    auto field = Field(in.field());
    tensor.field = tensor.field == Field::None || tensor.field == field ? field : Field::Several;
  };
  while (in.next()) {
    switch (in.field()) {
    case 1:
      in.appendIntegers(tensor.dims);
      break;
    case 2:
      tensor.dataType = in.integer();
      break;
    case 3:
      tensor.isSegment = true;
      break;
    case 4:
    case 10:
      noteElements();
      tensor.pieces.push_back(in.fixed(in.field() == 4 ? sizeof(float) : sizeof(double)));
      break;
    case 5:
    case 7:
    case 11:
      noteElements();
      in.appendIntegers(tensor.integers);
      break;
    case 6:
      noteElements();
      break;
    case 8:
      tensor.name = in.bytes();
      break;
    case 9:
      // Writers that clear raw_data may leave it present and empty.
      if (std::string_view raw = in.bytes(); !raw.empty()) {
        noteElements();
        tensor.pieces = {raw};
      }
      break;
    case 13:
      read(in.message(), tensor.externalData.emplace_back());
      break;
    case 14:
      tensor.isExternal = in.integer() != 0;
      break;
    default:
      break;
    }
  }
}

static void read(Message in, AttributeProto &attribute) {
  while (in.next()) {
    switch (in.field()) {
    case 1:
      attribute.name = in.bytes();
      break;
    case 2:
      attribute.f = in.real();
      break;
    case 3:
      attribute.i = in.integer();
      break;
    case 4:
      attribute.s = in.bytes();
      break;
    case 5:
      if (!attribute.t)
        attribute.t = std::make_shared<TensorProto>();
      read(in.message(), *attribute.t);
      break;
    case 6:
    case 11:
      read(in.message(), *attribute.graphs.emplace_back(std::make_shared<GraphProto>()));
      break;
    case 7:
      in.appendReals(attribute.floats);
      break;
    case 8:
      in.appendIntegers(attribute.ints);
      break;
    case 9:
      attribute.strings.push_back(in.bytes());
      break;
    case 20: {
      int64_t kind = in.integer();
      attribute.kind = AttributeProto::Kind(kind == uint8_t(kind) ? kind : 0);
      break;
    }
    case 21:
      attribute.reference = in.bytes();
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
      node.outputs.push_back(in.bytes());
      break;
    case 3:
      node.name = in.bytes();
      break;
    case 4:
      node.opType = in.bytes();
      break;
    case 5:
      read(in.message(), node.attributes.emplace_back());
      break;
    case 6:
      node.docString = in.bytes();
      break;
    case 7:
      node.domain = in.bytes();
      break;
    case 8:
      node.overload = in.bytes();
      break;
    case 9:
      read(in.message(), node.metadata.emplace_back());
      break;
    default:
      break;
    }
  }
}

static void read(Message in, ValueInfoProto::Dimension &dimension) {
  while (in.next()) {
    if (in.field() == 1)
      dimension = in.integer();
    else if (in.field() == 2)
      dimension = in.bytes();
  }
}

static void readTensorType(Message in, ValueInfoProto &value) {
  while (in.next()) {
    if (in.field() == 1) {
      value.dataType = in.integer();
    } else if (in.field() == 2) {
      if (!value.shape)
        value.shape.emplace();
      for (Message shape = in.message(); shape.next();)
        if (shape.field() == 1)
          read(shape.message(), value.shape->emplace_back());
    }
  }
}

static void readType(Message in, ValueInfoProto &value) {
  while (in.next()) {
    switch (in.field()) {
    case 1:
      readTensorType(in.message(), value);
      break;
    case 4:
      value.otherKind = "a sequence";
      break;
    case 5:
      value.otherKind = "a map";
      break;
    case 8:
      value.otherKind = "a sparse tensor";
      break;
    case 9:
      value.otherKind = "an optional value";
      break;
    default:
      break;
    }
  }
}

static void read(Message in, ValueInfoProto &value) {
  while (in.next()) {
    if (in.field() == 1)
      value.name = in.bytes();
    else if (in.field() == 2)
      readType(in.message(), value);
  }
}

static void read(Message in, GraphProto &graph) {
  while (in.next()) {
    switch (in.field()) {
    case 1:
      read(in.message(), protobuf::addNode(graph.nodes));
      break;
    case 5:
      read(in.message(), graph.initializers.emplace_back());
      break;
    case 11:
      read(in.message(), graph.inputs.emplace_back());
      break;
    case 12:
      read(in.message(), graph.outputs.emplace_back());
      break;
    case 15:
      for (Message sparse = in.message(); sparse.next();)
        if (sparse.field() == 1)
          read(sparse.message(), graph.sparseInitializers.emplace_back());
      break;
    default:
      break;
    }
  }
}

static void read(Message in, Opset &opset) {
  while (in.next()) {
    if (in.field() == 1)
      opset.domain = in.bytes();
    else if (in.field() == 2)
      opset.version = in.integer();
  }
}

static void read(Message in, FunctionProto &function) {
  while (in.next()) {
    switch (in.field()) {
    case 1:
      function.name = in.bytes();
      break;
    case 4:
      function.body.inputs.emplace_back().name = in.bytes();
      break;
    case 5:
      function.body.outputs.emplace_back().name = in.bytes();
      break;
    case 6:
      function.attributes.push_back(in.bytes());
      break;
    case 7:
      read(in.message(), protobuf::addNode(function.body.nodes));
      break;
    case 9:
      read(in.message(), function.opsets.emplace_back());
      break;
    case 10:
      function.domain = in.bytes();
      break;
    case 11:
      read(in.message(), function.defaults.emplace_back());
      break;
    case 13:
      function.overload = in.bytes();
      break;
    default:
      break;
    }
  }
}

/// Returns whether the model has a graph.
static bool read(Message in, ModelProto &model) {
  bool hasGraph = false;
  while (in.next()) {
    switch (in.field()) {
    case 2:
      in.bytes(); // A TensorProto, which starts like a model, has a number here.
      break;
    case 7:
      hasGraph = true;
      read(in.message(), model.graph);
      break;
    case 8:
      read(in.message(), model.opsets.emplace_back());
      break;
    case 14:
      read(in.message(), model.metadata.emplace_back());
      break;
    case 25:
      read(in.message(), model.functions.emplace_back());
      break;
    default:
      break;
    }
  }
  return hasGraph;
}

support::Failure readModel(std::string_view bytes, ModelProto &model) {
  std::optional<protobuf::Fault> fault = protobuf::decode(bytes, [&](Message in) {
    if (!read(in, model))
      throw protobuf::Malformed{"it has no graph, so it may be truncated"};
  });
  if (!fault)
    return std::nullopt;
  // Every writer begins with ir_version, which is field 1.
  if (fault->kind != protobuf::Fault::TooLarge && !bytes.starts_with('\x08'))
    return "the file is neither an ONNX model nor graph IR";
  return fault->describe("an ONNX model");
}

} // namespace ingot::frontends::onnx
