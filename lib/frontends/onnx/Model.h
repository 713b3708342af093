// The parts of onnx.proto that the importer uses. Every view points into the model file.
//
// The reader is built with exceptions and without MLIR, so this header uses only the standard
// library.

#ifndef INGOT_LIB_FRONTENDS_ONNX_MODEL_H
#define INGOT_LIB_FRONTENDS_ONNX_MODEL_H

#include "lib/support/Failure.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace ingot::frontends::onnx {

struct GraphProto;

struct StringEntry {
  std::string_view key, value;
};

struct TensorProto {
  /// The fields that can hold the elements, by their numbers.
  enum class Field : uint8_t {
    None = 0,
    Floats = 4,
    Int32s = 5,
    Strings = 6,
    Int64s = 7,
    Raw = 9,
    Doubles = 10,
    UInt64s = 11,
    Several = 255,
  };

  std::string_view name;
  int64_t dataType = 0;
  std::vector<int64_t> dims;
  Field field = Field::None;
  /// The little-endian bytes of raw_data, float_data or double_data; as a rule, in one piece.
  std::vector<std::string_view> pieces;
  /// The entries of int32_data, int64_data or uint64_data.
  std::vector<int64_t> integers;
  bool isExternal = false, isSegment = false;
  std::vector<StringEntry> externalData;
};

struct AttributeProto {
  enum class Kind : uint8_t {
    Other = 0,
    Float = 1,
    Int = 2,
    String = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Ints = 7,
    Strings = 8,
  };

  std::string_view name;
  Kind kind = Kind::Other;
  float f = 0;
  int64_t i = 0;
  std::string_view s;
  /// Tensors and graphs are shared, so that they keep their identity when passed to a function.
  std::shared_ptr<TensorProto> t;
  std::vector<std::shared_ptr<GraphProto>> graphs;
  std::vector<float> floats;
  std::vector<int64_t> ints;
  std::vector<std::string_view> strings;
  /// In a function: the name of the function's attribute that this one stands for.
  std::string_view reference;
};

struct NodeProto {
  std::string_view name, opType, domain, overload, docString;
  /// An empty name is an omitted input or output.
  std::vector<std::string_view> inputs, outputs;
  std::vector<AttributeProto> attributes;
  std::vector<StringEntry> metadata;
};

struct ValueInfoProto {
  /// A dim_value, or a dim_param, which is empty if the file has neither.
  using Dimension = std::variant<std::string_view, int64_t>;

  std::string_view name;
  /// Such as "a sequence". Empty for a tensor, and where no type is declared.
  std::string_view otherKind;
  int64_t dataType = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  /// Only their names are of use.
  std::vector<TensorProto> sparseInitializers;
  std::vector<ValueInfoProto> inputs, outputs;
};

struct Opset {
  std::string_view domain;
  int64_t version = 0;
};

struct FunctionProto {
  std::string_view domain, name, overload;
  /// Its inputs and outputs have only names.
  GraphProto body;
  /// The attributes without a default, and those with one.
  std::vector<std::string_view> attributes;
  std::vector<AttributeProto> defaults;
  std::vector<Opset> opsets;
};

struct ModelProto {
  GraphProto graph;
  std::vector<Opset> opsets;
  std::vector<FunctionProto> functions;
  std::vector<StringEntry> metadata;
};

/// Fills `model` from a serialized ModelProto. Only the encoding is checked, not what it says.
support::Failure readModel(std::string_view bytes, ModelProto &model);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_MODEL_H
