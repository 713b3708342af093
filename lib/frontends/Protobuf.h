// Decodes protocol buffers in place, for the readers of every format that is one.
//
// protozero reports malformed input by throwing. So only files named *Reader.cpp may include this:
// they are built with exceptions, and without MLIR.

#ifndef INGOT_LIB_FRONTENDS_PROTOBUF_H
#define INGOT_LIB_FRONTENDS_PROTOBUF_H

#include "dialects/graph/ModelLimits.h"

#include <protozero/pbf_reader.hpp>

#include <bit>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ingot::frontends::protobuf {

static_assert(std::endian::native == std::endian::little, "weights are used as the file has them");

/// What a reader throws, for `decode` to catch. The reason reads as "it has no graph".
struct Malformed {
  std::string reason;
};

/// The same for a file that may be sound. The reason reads as "the file has more than 5 parts".
struct PastLimit {
  std::string reason;
};

/// A node takes a hundred times more memory than it may take of a file, so this cannot wait for the
/// importer's count.
template <typename Node>
Node &addNode(std::vector<Node> &nodes) {
  if (std::ssize(nodes) == kMaxNodes)
    throw PastLimit{"the model has more than " + std::to_string(kMaxNodes) + " nodes"};
  return nodes.emplace_back();
}

/// The fields of one message, with the checks of wire types that protozero leaves to assertions.
class Message {
  using Wire = protozero::pbf_wire_type;

public:
  explicit Message(std::string_view bytes, int depth = 0)
      : reader(bytes.data(), bytes.size()), depth(depth) {
    if (depth > kMaxMessageDepth)
      throw PastLimit{"the file's messages are nested more than " +
                      std::to_string(kMaxMessageDepth) + " deep"};
  }

  /// Moves to the next field, past the current one if that was not read.
  bool next() {
    if (std::exchange(unread, true))
      reader.skip();
    return reader.next();
  }
  uint32_t field() const { return reader.tag(); }

  int64_t integer() { return expect(Wire::varint).get_int64(); }
  float real() { return expect(Wire::fixed32).get_float(); }
  double float64() { return expect(Wire::fixed64).get_double(); }
  std::string_view bytes() {
    protozero::data_view view = expect(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  Message message() { return Message(bytes(), depth + 1); }

  // A repeated number may be packed or not.
  void appendIntegers(std::vector<int64_t> &values) {
    if (reader.wire_type() == Wire::varint)
      return values.push_back(integer());
    for (int64_t value : expect(Wire::length_delimited).get_packed_int64())
      values.push_back(value);
  }
  /// Floats or doubles.
  template <typename Real>
  void appendReals(std::vector<Real> &values) {
    for (std::string_view rest = fixed(sizeof(Real)); !rest.empty();
         rest.remove_prefix(sizeof(Real)))
      rest.copy(reinterpret_cast<char *>(&values.emplace_back()), sizeof(Real));
  }
  /// The bytes of one or more numbers of `width` bytes each.
  std::string_view fixed(size_t width) {
    if (reader.wire_type() != Wire::length_delimited) {
      const char *start = reader.data().data();
      expect(width == 4 ? Wire::fixed32 : Wire::fixed64).skip();
      return {start, width};
    }
    std::string_view packed = bytes();
    if (packed.size() % width != 0)
      throw Malformed{"a list of floats ends in the middle of one"};
    return packed;
  }

private:
  protozero::pbf_reader &expect(Wire wire) {
    if (reader.wire_type() != wire)
      throw Malformed{"a field has the wrong encoding"};
    unread = false;
    return reader;
  }

  protozero::pbf_reader reader;
  int depth;
  bool unread = false;
};

/// Why a file could not be decoded.
struct Fault {
  enum Kind : uint8_t { Damaged, Truncated, TooLarge };

  Kind kind;
  std::string reason;
  size_t size;

  /// A whole message. `format` reads as "an ONNX model".
  std::string describe(std::string_view format) const {
    if (kind == TooLarge)
      return reason;
    if (kind == Truncated)
      return "the file is truncated: the model goes on past its " + std::to_string(size) +
             " bytes; copy or download it again";
    return "the file is damaged, or is not " + std::string(format) + ": " + reason;
  }
};

/// Whether the last of the outermost fields runs past the end of `bytes`.
inline bool isTruncated(std::string_view bytes) {
  try {
    for (Message in(bytes); in.next();) {
    }
  } catch (const protozero::end_of_buffer_exception &) {
    return true;
  } catch (const protozero::exception &) {
    return false;
  }
  return false;
}

/// Calls `read` with the message that `bytes` hold, and catches all that reading can throw.
template <typename Read>
std::optional<Fault> decode(std::string_view bytes, const Read &read) {
  std::string reason;
  try {
    read(Message(bytes));
    return std::nullopt;
  } catch (const Malformed &malformed) {
    reason = malformed.reason;
  } catch (const protozero::exception &) {
    reason = "it is not a valid protocol buffer";
  } catch (const PastLimit &excess) {
    return Fault{Fault::TooLarge, excess.reason + ", which is the limit", bytes.size()};
  } catch (const std::bad_alloc &) {
    return Fault{Fault::TooLarge, "there is not enough memory to read the model", bytes.size()};
  }
  return Fault{isTruncated(bytes) ? Fault::Truncated : Fault::Damaged, reason, bytes.size()};
}

} // namespace ingot::frontends::protobuf

#endif // INGOT_LIB_FRONTENDS_PROTOBUF_H
