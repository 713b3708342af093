// The exception that carries a failure inside the runtime. It never passes through compiled code
// or out of the C API: both boundaries catch it, along with std::bad_alloc.

#ifndef INGOT_RUNTIME_ERROR_H
#define INGOT_RUNTIME_ERROR_H

#include "ingot/runtime.h"

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

namespace ingot::runtime {

/// Joins strings and numbers.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&]<typename Part>(const Part &part) {
    if constexpr (std::is_arithmetic_v<Part>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

class Error : public std::runtime_error {
public:
  template <typename... Parts>
  explicit Error(ingot_code code, const Parts &...parts)
      : std::runtime_error(concat(parts...)), code(code) {}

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
