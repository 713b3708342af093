// The parts of onnx.proto that the exporter writes.
//
// The writer is built with exceptions and without MLIR, so this header uses only the standard
// library.

#ifndef INGOT_LIB_EXPORTERS_ONNX_MODEL_H
#define INGOT_LIB_EXPORTERS_ONNX_MODEL_H

#include "lib/support/Failure.h"

#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

namespace ingot::exporters::onnx {

/// A value, as an index into Model::names.
using Id = int32_t;
/// An input that is omitted.
constexpr Id kNone = -1;

/// TensorProto.DataType
enum class DataType : uint8_t {
  Float = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float16 = 10,
  Double = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
  UInt4 = 21,
  Int4 = 22,
};

struct Graph;

struct Attribute {
  std::string_view name;
  std::variant<int64_t, float, std::string, std::vector<int64_t>, std::shared_ptr<Graph>> value;
};

struct Node {
  std::string type, name;
  std::vector<Id> inputs, outputs;
  std::vector<Attribute> attributes;
  /// The least one in which it means what it should.
  int64_t opset = 0;
};

struct Port {
  Id id;
  DataType type;
  /// A size, or the name of one, which may be empty.
  std::vector<std::variant<int64_t, std::string>> shape;
};

struct Graph {
  std::string name;
  std::vector<Node> nodes;
  std::vector<Port> inputs, outputs;
};

struct Initializer {
  Id id;
  DataType type;
  std::vector<int64_t> shape;
  std::string_view bytes;
};

struct Model {
  Graph graph;
  /// Those of the subgraphs too.
  std::vector<Initializer> initializers;
  std::vector<std::string> names;
  int64_t opset = 0;
  std::string producerVersion;
  std::vector<std::pair<std::string, std::string>> metadata;
};

/// Writes the file whole or not at all. If it would take more than `limit` bytes, the weights go to
/// a second one, whose name ends in ".data".
support::Failure writeModel(const Model &model, const std::string &path, uint64_t limit);

} // namespace ingot::exporters::onnx

#endif // INGOT_LIB_EXPORTERS_ONNX_MODEL_H
