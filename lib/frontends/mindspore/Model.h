// The parts of mind_ir.proto that the importer uses. Every view points into the model file.
//
// The reader is built with exceptions and without MLIR, so this header uses only the standard
// library.

#ifndef INGOT_LIB_FRONTENDS_MINDSPORE_MODEL_H
#define INGOT_LIB_FRONTENDS_MINDSPORE_MODEL_H

#include "lib/support/Failure.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace ingot::frontends::mindspore {

/// A value, or without data, a type.
struct TensorProto {
  struct External {
    std::string_view file;
    uint64_t offset = 0, length = 0;
  };

  std::string_view name;
  int64_t dataType = 0;
  /// -1 is a dynamic extent, and a lone -2 an unknown rank.
  std::vector<int64_t> dims;
  std::optional<std::string_view> data;
  std::optional<External> external;
  /// Compressed or quantized, as MindSpore Lite's tools write them.
  bool isEncoded = false;

  bool hasRank() const { return dims.size() != 1 || dims[0] != -2; }
};

/// A literal, or the type of a value.
struct Attribute {
  /// Those from 1 to 16 are scalars, numbered as the data types of tensors are.
  enum Kind : uint8_t {
    Unknown = 0,
    String = 8,
    LastScalar = 16,
    Tensors = 19,
    Tuple = 20,
    List = 21,
    MemoryMonad = 23,
    OutputMonad = 24,
    None = 25,
    ScalarType = 39,
  };

  std::string_view name;
  Kind kind = Unknown;
  // A lone scalar and a member of a tuple lie in different fields of the file, but not here.
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string_view> strings;
  std::vector<TensorProto> tensors;
  std::vector<Attribute> members;
  /// Of the type of a tuple: whether only a run can tell its length.
  bool hasDynamicLength = false;

  bool isSequence() const { return kind == Tuple || kind == List; }
};

struct NodeProto {
  /// "Constant", or "REF::" and the name of a primitive, a graph or another node's result.
  std::string_view type;
  std::string_view output, scope;
  std::vector<std::string_view> inputs;
  /// The value of a constant, and otherwise the type of the result.
  Attribute value;
};

/// An operator together with its attributes, which nodes share.
struct Primitive {
  std::string_view name, op;
  std::vector<Attribute> attributes;
};

struct GraphProto {
  struct Input {
    std::string_view name;
    Attribute type;
  };

  std::string_view name;
  std::vector<TensorProto> parameters;
  std::vector<Input> inputs;
  std::vector<NodeProto> nodes;
  std::string_view output;
};

struct ModelProto {
  /// The release of MindSpore that wrote it.
  std::string_view release;
  GraphProto graph;
  std::vector<GraphProto> functions;
  std::vector<Primitive> primitives;
};

/// Fills `model` from a serialized ModelProto. Only the encoding is checked, not what it says.
support::Failure readModel(std::string_view bytes, ModelProto &model);

} // namespace ingot::frontends::mindspore

#endif // INGOT_LIB_FRONTENDS_MINDSPORE_MODEL_H
