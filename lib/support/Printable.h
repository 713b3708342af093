// Makes text from a model safe to print: a name could otherwise drive the user's terminal.

#ifndef INGOT_LIB_SUPPORT_PRINTABLE_H
#define INGOT_LIB_SUPPORT_PRINTABLE_H

#include <string>
#include <string_view>

namespace ingot::support {

/// Escapes control characters, characters that reorder text, and bytes that are not UTF-8, as
/// `\x1b` or `\u202e`. All other text is kept, so escaping twice changes nothing more.
std::string printable(std::string_view text);

bool isUtf8(std::string_view text);

} // namespace ingot::support

#endif // INGOT_LIB_SUPPORT_PRINTABLE_H
