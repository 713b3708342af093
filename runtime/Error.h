// The exception that carries a failure inside the runtime. It never passes through compiled code
// or out of the C API: both boundaries catch it, along with std::bad_alloc.

#ifndef INGOT_RUNTIME_ERROR_H
#define INGOT_RUNTIME_ERROR_H

#include "ingot/runtime.h"

#include <cerrno>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

namespace ingot::runtime {

/// A string or a number, which is borrowed and not yet formatted. Messages are most of the
/// runtime's code, and with these each costs a few stores.
class TextPiece {
public:
  TextPiece(const char *text) : pointer(text), append(appendAs<const char *>) {}
  template <typename Part>
  TextPiece(const Part &part) : pointer(&part), append(appendAs<Part>) {}

  [[gnu::noinline]] static std::string join(std::initializer_list<TextPiece> pieces) {
    std::string text;
    for (const TextPiece &piece : pieces)
      piece.append(text, piece.pointer);
    return text;
  }

private:
  template <typename Part>
  static void appendAs(std::string &text, const void *pointer) {
    if constexpr (std::is_same_v<Part, const char *>)
      text += static_cast<const char *>(pointer);
    else if constexpr (std::is_arithmetic_v<Part>)
      text += std::to_string(*static_cast<const Part *>(pointer));
    else
      text += *static_cast<const Part *>(pointer);
  }

  const void *pointer;
  void (*append)(std::string &, const void *);
};

/// Joins strings and numbers.
template <typename... Parts>
[[gnu::always_inline]] inline std::string concat(const Parts &...parts) {
  return TextPiece::join({TextPiece(parts)...});
}

class Error : public std::runtime_error {
public:
  template <typename... Parts>
  [[gnu::always_inline]] explicit Error(ingot_code code, const Parts &...parts)
      : Error({TextPiece(parts)...}, code) {}
  [[gnu::noinline]] Error(std::initializer_list<TextPiece> pieces, ingot_code code)
      : std::runtime_error(TextPiece::join(pieces)), code(code) {}

  ingot_code code;
};

/// The module's code broke the rules of Abi.h.
template <typename... Parts>
Error malformed(const Parts &...parts) {
  return Error(INGOT_INVALID_MODULE, "the module's code is malformed: it ", parts...);
}

/// For a number that the module's code gave.
inline void checkIndex(const char *what, int64_t index, int64_t count) {
  if (index < 0 || index >= count)
    throw malformed("refers to ", what, " ", index, " of ", count);
}

/// A failure of the operating system, with the text of the `errno` value `number` at its end.
template <typename... Parts>
Error systemError(int number, const Parts &...parts) {
  return Error(number == ENOMEM ? INGOT_OUT_OF_MEMORY : INGOT_SYSTEM_ERROR, parts..., ": ",
               std::generic_category().message(number));
}

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_ERROR_H
