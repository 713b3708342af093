// Finds what a mistyped word was meant to be.

#ifndef INGOT_LIB_SUPPORT_SPELLING_H
#define INGOT_LIB_SUPPORT_SPELLING_H

#include <span>
#include <string>
#include <string_view>

namespace ingot::support {

/// "; did you mean 'NEAREST'?", or nothing if no candidate is near `word`.
std::string suggest(std::string_view word, std::span<const std::string> candidates);

} // namespace ingot::support

#endif // INGOT_LIB_SUPPORT_SPELLING_H
