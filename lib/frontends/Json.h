// Reads JSON documents whose structure cannot be trusted.

#ifndef INGOT_LIB_FRONTENDS_JSON_H
#define INGOT_LIB_FRONTENDS_JSON_H

#include "dialects/graph/Dim.h"
#include "lib/support/Failure.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <cmath>

namespace ingot::frontends {

llvm::Expected<llvm::json::Value> parseJson(StringRef text);

/// A place in a document. Asking for what is not there notes the first such problem, and gives an
/// empty value.
class Field {
public:
  Field(const llvm::json::Value *value, StringRef name, support::Failure &problem)
      : value(value), name(name), problem(&problem) {}

  explicit operator bool() const { return value && !value->getAsNull(); }
  const llvm::json::Value *raw() const { return value; }
  StringRef key() const { return name; }

  Field operator[](StringRef key) const {
    const llvm::json::Object *object = expect(value ? value->getAsObject() : nullptr, "an object");
    return {object ? object->get(key) : nullptr, key, *problem};
  }
  std::vector<Field> items() const {
    std::vector<Field> fields;
    if (const llvm::json::Array *array = expect(value ? value->getAsArray() : nullptr, "a list"))
      for (const llvm::json::Value &item : *array)
        fields.emplace_back(&item, name, *problem);
    return fields;
  }
  /// In the order of their keys, so that nothing depends on a hash.
  std::vector<Field> members() const {
    std::vector<Field> fields;
    if (const llvm::json::Object *object =
            expect(value ? value->getAsObject() : nullptr, "an object"))
      for (const auto *member : llvm::json::sortedElements(*object))
        fields.emplace_back(&member->second, member->first, *problem);
    return fields;
  }
  /// The one member of a union, whose key is its tag.
  Field chosen() const {
    std::vector<Field> fields = members();
    return expect(fields.size() == 1, "a union") ? fields[0] : Field(nullptr, name, *problem);
  }

  StringRef text() const { return get(&llvm::json::Value::getAsString, "a string"); }
  StringRef textOrEmpty() const { return *this ? text() : ""; }
  bool flag() const { return get(&llvm::json::Value::getAsBoolean, "true or false"); }
  int64_t integer() const { return get(&llvm::json::Value::getAsInteger, "an integer of 64 bits"); }
  double real() const {
    StringRef word = value ? value->getAsString().value_or("") : "";
    if (word == "Infinity" || word == "-Infinity")
      return word.starts_with("-") ? -INFINITY : INFINITY;
    return word == "NaN" ? NAN : get(&llvm::json::Value::getAsNumber, "a number");
  }

  template <typename T>
  T expect(T found, StringRef wanted) const {
    if (!found && !*problem)
      *problem =
          llvm::formatv("'{0}' is {1}{2}", name, value ? "not " : "missing", value ? wanted : "");
    return found;
  }

private:
  template <typename T>
  T get(std::optional<T> (llvm::json::Value::*getter)() const, StringRef wanted) const {
    return expect(value ? (value->*getter)() : std::nullopt, wanted).value_or(T());
  }

  const llvm::json::Value *value;
  StringRef name;
  support::Failure *problem;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_JSON_H
