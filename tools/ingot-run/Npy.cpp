// A .npy file is a magic, a version, a length, a Python dictionary of that length, and the data:
//
//   \x93NUMPY 1 0 118 {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

#include "tools/ingot-run/Npy.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "lib/support/Contents.h"
#include "runtime/Format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <cstring>

namespace ingot::cli {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kLongestHeader = size_t{1} << 20;
/// NumPy's codes without their byte order, indexed by `ElementType`.
constexpr std::array<absl::string_view, artifact::kElementTypeCount> kTypeCodes = {
    "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "V2", "f4", "f8"};

class HeaderParser {
public:
  explicit HeaderParser(absl::string_view text) : rest(text) {}

  absl::StatusOr<NpyHeader> parse() {
    std::vector<absl::string_view> keys;
    if (!accept("{"))
      return malformed();
    while (!accept("}")) {
      std::optional<absl::string_view> key = parseString();
      if (!key || !accept(":") || std::count(keys.begin(), keys.end(), *key) > 0)
        return malformed();
      keys.push_back(*key);
      INGOT_RETURN_IF_ERROR(parseValue(*key));
      if (!acceptSeparator("}"))
        return malformed();
    }
    if (keys.size() != 3 || !absl::StripAsciiWhitespace(rest).empty())
      return malformed();
    return header;
  }

private:
  static absl::Status malformed() { return failure("its .npy header is malformed"); }

  bool accept(absl::string_view token) {
    rest = absl::StripLeadingAsciiWhitespace(rest);
    return absl::ConsumePrefix(&rest, token);
  }

  /// A comma, which may be left out before `closing`.
  bool acceptSeparator(absl::string_view closing) {
    return accept(",") || absl::StartsWith(rest, closing);
  }

  std::optional<absl::string_view> parseString() {
    char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    size_t end = rest.find(quote);
    if (quote == '\0' || end == rest.npos)
      return std::nullopt;
    absl::string_view text = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return text;
  }

  absl::Status parseValue(absl::string_view key) {
    if (key == "descr")
      return parseType();
    if (key == "shape")
      return parseShape();
    header.fortranOrder = accept("True");
    bool isBoolean = header.fortranOrder || accept("False");
    return key == "fortran_order" && isBoolean ? absl::OkStatus() : malformed();
  }

  absl::Status parseType() {
    if (accept("["))
      return failure("it holds a structured array, not numbers; save each field by itself");
    std::optional<absl::string_view> description = parseString();
    if (!description)
      return malformed();
    absl::string_view code = *description;
    header.bigEndian = absl::StartsWith(code, ">");
    if (code.find_first_of("<>|=") == 0)
      code.remove_prefix(1);
    if (code == "O")
      return failure(
          "it holds pickled Python objects, which is how NumPy saves a dict or a ragged ",
          "list; save plain arrays, as with numpy.savez(file, **arrays)");
    const auto *found = std::find(kTypeCodes.begin(), kTypeCodes.end(), code);
    if (found == kTypeCodes.end())
      return failure("its type '", *description, "' is not supported; save it as booleans, ",
                     "integers or floats of up to 64 bits");
    header.type = static_cast<ElementType>(found - kTypeCodes.begin());
    return absl::OkStatus();
  }

  absl::Status parseShape() {
    if (!accept("("))
      return malformed();
    while (!accept(")")) {
      int64_t extent = 0;
      auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), extent);
      rest.remove_prefix(end - rest.data());
      accept("L"); // Python 2 marked its long integers.
      if (error != std::errc() || extent < 0 || !acceptSeparator(")"))
        return malformed();
      header.shape.push_back(extent);
    }
    return absl::OkStatus();
  }

  absl::string_view rest;
  NpyHeader header;
};

absl::StatusOr<std::string> readUpTo(const ReadBytes &read, size_t size) {
  std::string text(size, '\0');
  absl::StatusOr<size_t> count = read(std::as_writable_bytes(std::span(text)));
  INGOT_RETURN_IF_ERROR(count.status());
  text.resize(*count);
  return text;
}

absl::Status readHeaderPart(const ReadBytes &read, std::span<std::byte> part) {
  absl::StatusOr<size_t> count = read(part);
  INGOT_RETURN_IF_ERROR(count.status());
  return *count == part.size() ? absl::OkStatus() : failure("it is truncated, within its header");
}

absl::Status refuseForeign(const std::string &start) {
  if (std::optional<std::string_view> standIn = support::describeStandIn(start))
    return failure("it is ", std::string(*standIn));
  if (absl::StartsWith(kMagic, start))
    return failure("it is truncated, within its header");
  if (start.starts_with("\xFF\xD8\xFF") || start.starts_with("\x89PNG"))
    return failure("it is an image; prepare it as the model expects, and save it with numpy.save");
  return failure("it is not a .npy file",
                 start.starts_with("PK") ? ", but looks like a .npz, which --inputs takes" : "");
}

absl::StatusOr<NpyHeader> readHeader(const ReadBytes &read) {
  absl::StatusOr<std::string> magic = readUpTo(read, kMagic.size());
  INGOT_RETURN_IF_ERROR(magic.status());
  if (*magic != kMagic)
    return refuseForeign(*magic + readUpTo(read, support::kTellingBytes).value_or(""));

  std::array<uint8_t, 2> version{};
  INGOT_RETURN_IF_ERROR(readHeaderPart(read, std::as_writable_bytes(std::span(version))));
  if (version[0] < 1 || version[0] > 3)
    return failure("it has the unknown .npy version ", int{version[0]});
  uint32_t length = 0;
  INGOT_RETURN_IF_ERROR(readHeaderPart(
      read, std::as_writable_bytes(std::span(&length, 1)).first(version[0] == 1 ? 2 : 4)));
  if (length > kLongestHeader)
    return failure("its .npy header claims ", length, " bytes");

  std::string text(length, '\0');
  INGOT_RETURN_IF_ERROR(readHeaderPart(read, std::as_writable_bytes(std::span(text))));
  return HeaderParser(text).parse();
}

/// Copies elements that are stored with the first axis varying fastest into row-major order.
void copyFromFortranOrder(const ArrayView &source, std::span<std::byte> target) {
  size_t rank = source.shape.size(), size = elementSize(source.type);
  std::vector<size_t> strides(rank, size);
  for (size_t axis = 1; axis < rank; ++axis)
    strides[axis] = strides[axis - 1] * source.shape[axis - 1];

  std::vector<int64_t> index(rank);
  for (size_t from = 0, to = 0; to < target.size(); to += size) {
    std::memcpy(&target[to], &source.bytes[from], size);
    for (size_t axis = rank; axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < source.shape[axis])
        break;
      from -= strides[axis] * source.shape[axis];
      index[axis] = 0;
    }
  }
}

} // namespace

absl::StatusOr<NpyReader> NpyReader::open(ReadBytes source) {
  absl::StatusOr<NpyHeader> header = readHeader(source);
  INGOT_RETURN_IF_ERROR(header.status());
  NpyReader reader;
  reader.source = std::move(source);
  reader.header = *header;
  reader.size = std::ranges::count(header->shape, 0) ? 0 : elementSize(header->type);
  for (int64_t extent : header->shape)
    if (__builtin_mul_overflow(reader.size, extent, &reader.size))
      return Array::allocate(header->type, header->shape).status();
  return reader;
}

absl::Status NpyReader::fill(Array &array) {
  std::span<std::byte> bytes = array.bytes();
  absl::StatusOr<size_t> count = source(bytes);
  INGOT_RETURN_IF_ERROR(count.status());
  if (*count < bytes.size())
    return failure("it is truncated: ", typeAndShape(header.type, header.shape), " takes ", size,
                   " bytes, but there are ", position + *count);
  if (position + *count == size) {
    absl::StatusOr<std::string> excess = readUpTo(source, 1);
    INGOT_RETURN_IF_ERROR(excess.status());
    if (!excess->empty())
      return failure("it has more data than ", typeAndShape(header.type, header.shape), " takes");
  }

  if (size_t width = elementSize(header.type); header.bigEndian)
    for (auto element = bytes.begin(); element != bytes.end(); element += width)
      std::reverse(element, element + width);
  // NumPy takes any byte but zero for true, and kernels take only 1.
  if (header.type == ElementType::Bool)
    for (std::byte &value : bytes)
      value = std::byte{value != std::byte{0}};
  return absl::OkStatus();
}

absl::StatusOr<Array> NpyReader::read(std::vector<int64_t> piece) {
  if (header.fortranOrder && position == 0) {
    absl::StatusOr<Array> stored = Array::allocate(header.type, header.shape);
    INGOT_RETURN_IF_ERROR(stored.status());
    INGOT_RETURN_IF_ERROR(fill(*stored));
    absl::StatusOr<Array> rowMajor = Array::allocate(header.type, header.shape);
    INGOT_RETURN_IF_ERROR(rowMajor.status());
    copyFromFortranOrder(stored->view(), rowMajor->bytes());
    if (piece == header.shape)
      return rowMajor;
    whole = *std::move(rowMajor);
  }
  absl::StatusOr<Array> array = Array::allocate(header.type, std::move(piece));
  INGOT_RETURN_IF_ERROR(array.status());
  if (header.fortranOrder)
    std::ranges::copy(whole.bytes().subspan(position, array->bytes().size()),
                      array->bytes().begin());
  else
    INGOT_RETURN_IF_ERROR(fill(*array));
  position += array->bytes().size();
  return array;
}

absl::StatusOr<Array> readNpyFile(const std::string &path) {
  std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  auto read = [&](std::span<std::byte> bytes) -> absl::StatusOr<size_t> {
    size_t count = std::fread(bytes.data(), 1, bytes.size(), file.get());
    if (std::ferror(file.get()))
      return failure(std::strerror(errno));
    return count;
  };
  absl::StatusOr<NpyReader> reader = file ? NpyReader::open(read) : failure(std::strerror(errno));
  absl::StatusOr<Array> array = reader.ok() ? reader->read(reader->shape()) : reader.status();
  if (!array.ok())
    return failure("cannot read '", path, "': ", array.status().message());
  return array;
}

std::string npyHeader(const ArrayView &array) {
  std::string text = absl::StrCat(
      "{'descr': '", elementSize(array.type) == 1 ? "|" : "<",
      kTypeCodes[static_cast<size_t>(array.type)], "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(array.shape, ", "), array.shape.size() == 1 ? "," : "", "), }");

  // Version 1 has two bytes for the length, and version 2 has four. The data starts aligned.
  constexpr size_t kAlignment = 64;
  bool isLong = text.size() + kAlignment > UINT16_MAX;
  size_t lengthBytes = isLong ? 4 : 2, prefix = kMagic.size() + 2 + lengthBytes;
  size_t length = format::alignUp(prefix + text.size() + 1, kAlignment) - prefix;
  text.resize(length - 1, ' ');

  std::string header(kMagic);
  header += {isLong ? '\2' : '\1', '\0'};
  header.append(reinterpret_cast<const char *>(&length), lengthBytes);
  return header + text + "\n";
}

} // namespace ingot::cli
