// Serializes a model. Weights go from where they lie straight to the file: a protobuf's fields may
// come in any order, so each is the last field of its tensor, and those are the last of the model.

#include "lib/exporters/onnx/Model.h"
#include "lib/support/AtomicFile.h"

#include <filesystem>
#include <protozero/pbf_writer.hpp>

namespace ingot::exporters::onnx {
using protozero::pbf_writer;
using support::Failure;

/// Smaller tensors stay in the model, where shape inference can read them.
constexpr size_t kLeastExternalBytes = 1024;
/// So that a reader can map each tensor.
constexpr uint64_t kPageBytes = 4096;

// The numbers of the fields in onnx.proto.
// clang-format off
namespace attribute { enum : uint8_t { Name = 1, Float, Int, String, Subgraph = 6, Ints = 8, Kind = 20 }; }
namespace kind { enum : uint8_t { Float = 1, Int, String, Subgraph = 5, Ints = 7 }; }
namespace node { enum : uint8_t { Input = 1, Output, Name, Type, Attributes }; }
namespace value { enum : uint8_t { Name = 1, Type }; }
namespace type { enum : uint8_t { Tensor = 1, Element = 1, Shape, Dim = 1, Size = 1, Symbol }; }
namespace tensor { enum : uint8_t { Dims = 1, Type, Name = 8, Raw, External = 13, Location }; }
namespace entry { enum : uint8_t { Key = 1, Value }; }
namespace body { enum : uint8_t { Nodes = 1, Name, Initializers = 5, Input = 11, Output }; }
namespace top { enum : uint8_t { IrVersion = 1, Producer, Version, Body = 7, Opset, Metadata = 14, OpsetVersion = 2 }; }
// clang-format on

static void addGraph(pbf_writer &out, const Graph &graph, const Model &model);

static void addAttribute(pbf_writer out, const Attribute &given, const Model &model) {
  out.add_string(attribute::Name, given.name.data(), given.name.size());
  if (const auto *integer = std::get_if<int64_t>(&given.value)) {
    out.add_int64(attribute::Int, *integer);
    out.add_enum(attribute::Kind, kind::Int);
  } else if (const auto *real = std::get_if<float>(&given.value)) {
    out.add_float(attribute::Float, *real);
    out.add_enum(attribute::Kind, kind::Float);
  } else if (const auto *text = std::get_if<std::string>(&given.value)) {
    out.add_string(attribute::String, *text);
    out.add_enum(attribute::Kind, kind::String);
  } else if (const auto *integers = std::get_if<std::vector<int64_t>>(&given.value)) {
    for (int64_t each : *integers)
      out.add_int64(attribute::Ints, each);
    out.add_enum(attribute::Kind, kind::Ints);
  } else {
    out.add_enum(attribute::Kind, kind::Subgraph);
    pbf_writer inner(out, attribute::Subgraph);
    addGraph(inner, *std::get<std::shared_ptr<Graph>>(given.value), model);
  }
}

static void addNode(pbf_writer out, const Node &given, const Model &model) {
  for (Id id : given.inputs)
    out.add_string(node::Input, id == kNone ? "" : model.names[id]);
  for (Id id : given.outputs)
    out.add_string(node::Output, model.names[id]);
  out.add_string(node::Name, given.name);
  out.add_string(node::Type, given.type);
  for (const Attribute &each : given.attributes)
    addAttribute({out, node::Attributes}, each, model);
}

static void addPort(pbf_writer out, const Port &port, const Model &model) {
  // An empty shape and an empty dimension both mean something, and a nested writer drops them.
  std::string shape;
  for (const auto &extent : port.shape) {
    std::string dim;
    if (const auto *size = std::get_if<int64_t>(&extent))
      pbf_writer(dim).add_int64(type::Size, *size);
    else if (const auto &symbol = std::get<std::string>(extent); !symbol.empty())
      pbf_writer(dim).add_string(type::Symbol, symbol);
    pbf_writer(shape).add_message(type::Dim, dim);
  }
  out.add_string(value::Name, model.names[port.id]);
  pbf_writer declared(out, value::Type), dense(declared, type::Tensor);
  dense.add_enum(type::Element, int32_t(port.type));
  dense.add_message(type::Shape, shape);
}

static void addGraph(pbf_writer &out, const Graph &graph, const Model &model) {
  for (const Node &each : graph.nodes)
    addNode({out, body::Nodes}, each, model);
  out.add_string(body::Name, graph.name);
  for (const Port &port : graph.inputs)
    addPort({out, body::Input}, port, model);
  for (const Port &port : graph.outputs)
    addPort({out, body::Output}, port, model);
}

/// What precedes the `length` bytes of a field.
static std::string opening(uint32_t field, uint64_t length) {
  std::string bytes;
  auto wireType = uint32_t(protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&bytes, field << 3 | wireType);
  protozero::add_varint_to_buffer(&bytes, length);
  return bytes;
}

/// The oldest version of the format that has the types of `opset`.
static int64_t irVersionFor(int64_t opset) {
  constexpr std::pair<int64_t, int64_t> kSince[] = {{25, 13}, {24, 12}, {23, 11},
                                                    {21, 10}, {19, 9},  {15, 8}};
  for (auto [least, version] : kSince)
    if (opset >= least)
      return version;
  return 7;
}

namespace {
/// The contents of a file, of which the weights are only referred to.
struct Pieces {
  void add(std::string own, std::string_view weights = {}) {
    size += own.size() + weights.size();
    parts.emplace_back(std::move(own), weights);
  }
  Failure writeTo(support::AtomicFile &file, const std::string &path) const {
    if (Failure failure = file.open(path))
      return failure;
    for (const auto &[own, weights] : parts)
      for (std::string_view bytes : {std::string_view(own), weights})
        if (Failure failure = file.write(std::as_bytes(std::span(bytes))))
          return failure;
    return std::nullopt;
  }

  std::vector<std::pair<std::string, std::string_view>> parts;
  uint64_t size = 0;
};
} // namespace

/// With a `dataName`, large tensors go to `data`.
static Pieces serialize(const Model &model, const std::string &dataName, Pieces &data) {
  Pieces pieces;
  std::string nodes;
  pbf_writer graph(nodes);
  addGraph(graph, model.graph, model);
  pieces.add(std::move(nodes));

  for (const Initializer &each : model.initializers) {
    std::string head;
    pbf_writer out(head);
    for (int64_t extent : each.shape)
      out.add_int64(tensor::Dims, extent);
    out.add_enum(tensor::Type, int32_t(each.type));
    out.add_string(tensor::Name, model.names[each.id]);
    std::string_view embedded;
    if (dataName.empty() || each.bytes.size() < kLeastExternalBytes) {
      embedded = each.bytes;
      head += opening(tensor::Raw, embedded.size());
    } else {
      data.add(std::string(-data.size % kPageBytes, '\0'), each.bytes);
      for (const auto &[key, text] : {std::pair{"location", dataName},
                                      {"offset", std::to_string(data.size - each.bytes.size())},
                                      {"length", std::to_string(each.bytes.size())}}) {
        pbf_writer pair(out, tensor::External);
        pair.add_string(entry::Key, key);
        pair.add_string(entry::Value, text);
      }
      out.add_enum(tensor::Location, 1);
    }
    pieces.add(opening(body::Initializers, head.size() + embedded.size()) + head, embedded);
  }

  std::string head;
  pbf_writer out(head);
  out.add_int64(top::IrVersion, irVersionFor(model.opset));
  out.add_string(top::Producer, "ingot");
  out.add_string(top::Version, model.producerVersion);
  pbf_writer(out, top::Opset).add_int64(top::OpsetVersion, model.opset);
  for (const auto &[key, text] : model.metadata) {
    pbf_writer pair(out, top::Metadata);
    pair.add_string(entry::Key, key);
    pair.add_string(entry::Value, text);
  }
  head += opening(top::Body, pieces.size);
  pieces.size += head.size();
  pieces.parts.front().first.insert(0, head);
  return pieces;
}

Failure writeModel(const Model &model, const std::string &path, uint64_t limit) {
  Pieces data, pieces = serialize(model, "", data);
  support::OutputFiles files;
  if (pieces.size <= limit) {
    Failure failure = pieces.writeTo(files.add(), path);
    return failure ? failure : files.commit();
  }

  std::error_code unknown;
  if (path.starts_with("/dev/") || std::filesystem::is_other(path, unknown))
    return "the model takes " + std::to_string(pieces.size) +
           " bytes, so its weights need a file of their own; give -o the name of a plain file";
  pieces = serialize(model, std::filesystem::path(path).filename().string() + ".data", data);
  Failure failure = data.writeTo(files.add(), path + ".data");
  failure = failure ? failure : pieces.writeTo(files.add(), path);
  return failure ? failure : files.commit();
}

} // namespace ingot::exporters::onnx
