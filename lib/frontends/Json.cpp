// Holds a document to the limits before it is parsed. Only this file needs the whole of the parser.

#include "lib/frontends/Json.h"
#include "dialects/graph/ModelLimits.h"
#include "lib/frontends/Problem.h"
#include "lib/support/Contents.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace ingot::frontends {
using Json = nlohmann::json;

/// What follows the parser recurses.
static llvm::Error checkLimits(StringRef text) {
  int64_t depth = 0, values = 0;
  bool isQuoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    isQuoted ^= c == '"';
    if (isQuoted) {
      i += c == '\\';
      continue;
    }
    bool opens = c == '[' || c == '{';
    depth += opens - (c == ']' || c == '}');
    values += opens || c == ',';
    if (depth > kMaxJsonDepth)
      return problem("nests too deeply; the limit is {0} levels", kMaxJsonDepth);
    if (values > kMaxJsonValues)
      return problem("has more than {0} values, which is the limit", kMaxJsonValues);
  }
  return llvm::Error::success();
}

/// Python writes each byte of a file's name that is no UTF-8 as half of a surrogate pair, which the
/// parser refuses. Such names come up in stack traces.
static std::string withoutLoneSurrogates(StringRef text) {
  std::string sound = text.str();
  bool followsFirstHalf = false;
  for (size_t at = 0; (at = text.find('\\', at)) != StringRef::npos; at += 2) {
    if (text.substr(at).starts_with("\\udc") && !followsFirstHalf)
      sound.replace(at, 6, "\\ufffd");
    followsFirstHalf = text.substr(at).starts_with("\\ud") && text.substr(at + 3, 1) < "c" &&
                       text.substr(at + 3, 1) >= "8";
  }
  return sound;
}

llvm::Expected<JsonDocument> parseJson(StringRef text) {
  if (std::optional<std::string_view> description = support::describeUnreadableText(text))
    return problem("is {0}", *description);
  if (llvm::Error excess = checkLimits(text))
    return excess;
  try {
    return std::make_shared<Json>(text.contains("\\udc") ? Json::parse(withoutLoneSurrogates(text))
                                                         : Json::parse(text));
  } catch (const Json::exception &error) {
    const auto *parsing = dynamic_cast<const Json::parse_error *>(&error);
    // The message starts with the library's own code, and may end with a token of any length.
    return problem(
        "is {0}not valid JSON: {1}",
        parsing && parsing->byte > text.size() ? "truncated, and so " : "",
        StringRef(error.what()).split("] ").second.split("; last read").first.take_front(200));
  }
}

Field::operator bool() const { return value && !value->is_null(); }
bool Field::isObject() const { return value && value->is_object(); }
bool Field::isList() const { return value && value->is_array(); }
bool Field::isNumber() const { return value && value->is_number(); }

std::optional<StringRef> Field::asText() const {
  if (!value || !value->is_string())
    return std::nullopt;
  return StringRef(value->get_ref<const std::string &>());
}

std::optional<int64_t> Field::asInteger() const {
  if (!isNumber() || (value->is_number_unsigned() && value->get<uint64_t>() > INT64_MAX))
    return std::nullopt;
  if (auto real = value->get<double>();
      value->is_number_float() && (real != std::trunc(real) || std::abs(real) >= 0x1p63))
    return std::nullopt;
  return value->get<int64_t>();
}

llvm::json::Value Field::asKey() const {
  if (isList())
    return llvm::json::Array(llvm::map_to_vector(items(), std::mem_fn(&Field::asKey)));
  return isObject() ? value->dump() : llvm::cantFail(llvm::json::parse(value->dump()));
}

Field Field::operator[](StringRef key) const {
  if (expect(isObject(), "an object"))
    if (auto found = value->find(std::string_view(key)); found != value->end())
      return {&*found, key, *problem};
  return {nullptr, key, *problem};
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  if (expect(isList(), "a list"))
    for (const Json &item : *value)
      fields.emplace_back(&item, name, *problem);
  return fields;
}

std::vector<Field> Field::members() const {
  std::vector<Field> fields;
  if (expect(isObject(), "an object"))
    for (const auto &[key, member] : value->get_ref<const Json::object_t &>())
      fields.emplace_back(&member, key, *problem);
  return fields;
}

Field Field::chosen() const {
  std::vector<Field> fields = members();
  return expect(fields.size() == 1, "a union") ? fields[0] : Field(nullptr, name, *problem);
}

bool Field::flag() const {
  return expect(value && value->is_boolean(), "true or false") && value->get<bool>();
}

double Field::real() const {
  StringRef word = asText().value_or("");
  if (word == "Infinity" || word == "-Infinity")
    return word.starts_with("-") ? -INFINITY : INFINITY;
  if (word == "NaN")
    return NAN;
  return expect(isNumber(), "a number") ? value->get<double>() : 0;
}

} // namespace ingot::frontends
