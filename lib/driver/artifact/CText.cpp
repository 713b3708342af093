// Templates, identifiers, literals and types.

#include "lib/driver/artifact/CText.h"

#include "runtime/Error.h"

#include <algorithm>

namespace ingot::artifact {
using runtime::concat;

std::string fill(std::string_view form, const Fields &fields) {
  std::string text;
  for (size_t open = 0; (open = form.find("${")) != std::string_view::npos;) {
    size_t close = form.find('}', open);
    text.append(form.substr(0, open)).append(fields.at(form.substr(open + 2, close - open - 2)));
    form.remove_prefix(close + 1);
  }
  return text.append(form);
}

std::string upper(std::string text) {
  for (char &c : text)
    c = c >= 'a' && c <= 'z' ? char(c - 'a' + 'A') : c;
  return text;
}

std::string toIdentifier(std::string text) {
  std::ranges::replace_if(text, [](char c) { return !isLetter(c) && !isDigit(c); }, '_');
  return text;
}

/// A question mark could start a trigraph, and a star could open or close a comment.
std::string stringLiteral(std::string_view text) {
  std::string literal = "\"";
  for (unsigned char c : text)
    if (c < ' ' || c > '~' || c == '"' || c == '\\' || c == '?' || c == '*')
      literal += concat("\\", c >> 6, c >> 3 & 7, c & 7);
    else
      literal += char(c);
  return literal + '"';
}

std::string cType(ElementType type) {
  if (type == ElementType::F32 || type == ElementType::F64)
    return type == ElementType::F32 ? "float" : "double";
  if (isFloat(type))
    return "uint16_t";
  return type == ElementType::Bool ? "uint8_t" : concat(toString(type), "_t");
}

} // namespace ingot::artifact
