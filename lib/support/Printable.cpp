// Decodes UTF-8 strictly, and escapes whatever a terminal would not simply draw.

#include "lib/support/Printable.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <optional>

namespace ingot::support {
namespace {

struct Character {
  uint32_t code;
  size_t length;
};

std::optional<Character> decodeFirst(std::string_view text) {
  auto lead = static_cast<uint8_t>(text.front());
  size_t length = std::countl_one(lead);
  if (length == 0)
    return Character{lead, 1};
  if (length == 1 || length > 4 || length > text.size())
    return std::nullopt;

  uint32_t code = lead & (0x7fU >> length);
  for (char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80)
      return std::nullopt;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  bool isSurrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kSmallestOfLength[length] || code > 0x10ffff || isSurrogate)
    return std::nullopt;
  return Character{code, length};
}

bool isControl(uint32_t code) { return code < 0x20 || (code >= 0x7f && code <= 0x9f); }

/// Direction marks, overrides and isolates, and the line and paragraph separators.
bool changesLayout(uint32_t code) {
  return code == 0x61c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escape(uint32_t code, bool isByte) {
  std::array<char, 12> text;
  std::snprintf(text.data(), text.size(), isByte ? "\\x%02x" : "\\u%04x", code);
  return text.data();
}

} // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    std::optional<Character> character = decodeFirst(text);
    size_t length = character ? character->length : 1;
    if (!character)
      safe += escape(static_cast<uint8_t>(text.front()), /*isByte=*/true);
    else if (isControl(character->code) || changesLayout(character->code))
      safe += escape(character->code, /*isByte=*/length == 1);
    else
      safe += text.substr(0, length);
    text.remove_prefix(length);
  }
  return safe;
}

bool isUtf8(std::string_view text) {
  while (!text.empty()) {
    std::optional<Character> character = decodeFirst(text);
    if (!character)
      return false;
    text.remove_prefix(character->length);
  }
  return true;
}

} // namespace ingot::support
