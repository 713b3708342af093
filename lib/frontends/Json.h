// Reads JSON documents whose structure cannot be trusted.

#ifndef INGOT_LIB_FRONTENDS_JSON_H
#define INGOT_LIB_FRONTENDS_JSON_H

#include "dialects/graph/Dim.h"
#include "lib/support/Failure.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <nlohmann/json_fwd.hpp>

namespace ingot::frontends {

/// Not LLVM's, which takes 6 KB for each object, and so gigabytes for a large model.
using JsonDocument = std::shared_ptr<const nlohmann::json>;

/// The error follows the document's name: "is not valid JSON: ...".
llvm::Expected<JsonDocument> parseJson(StringRef text);

/// A place in a document. Asking for what is not there notes the first such problem, and gives an
/// empty value.
class Field {
public:
  Field(const nlohmann::json *value, StringRef name, support::Failure &problem)
      : value(value), name(name), problem(&problem) {}

  /// Whether it is there, and not null.
  explicit operator bool() const;
  StringRef key() const { return name; }

  // These note no problem.
  bool exists() const { return value; }
  bool isObject() const;
  bool isList() const;
  bool isNumber() const;
  std::optional<StringRef> asText() const;
  std::optional<int64_t> asInteger() const;
  /// A copy to write out again, in which an object has become its text.
  llvm::json::Value asKey() const;

  Field operator[](StringRef key) const;
  std::vector<Field> items() const;
  /// In the order of their keys.
  std::vector<Field> members() const;
  /// The one member of a union, whose key is its tag.
  Field chosen() const;

  StringRef text() const { return expect(asText(), "a string").value_or(""); }
  StringRef textOrEmpty() const { return *this ? text() : ""; }
  bool flag() const;
  int64_t integer() const { return expect(asInteger(), "an integer of 64 bits").value_or(0); }
  double real() const;

  template <typename T>
  T expect(T found, StringRef wanted) const {
    if (!found && !*problem)
      *problem =
          llvm::formatv("'{0}' is {1}{2}", name, value ? "not " : "missing", value ? wanted : "");
    return found;
  }

private:
  const nlohmann::json *value;
  StringRef name;
  support::Failure *problem;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_JSON_H
