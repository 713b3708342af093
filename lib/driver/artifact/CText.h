// What it takes to write C that no name from a model can break.

#ifndef INGOT_LIB_DRIVER_ARTIFACT_CTEXT_H
#define INGOT_LIB_DRIVER_ARTIFACT_CTEXT_H

#include "runtime/Manifest.h"

#include <map>

namespace ingot::artifact {

using Fields = std::map<std::string_view, std::string>;

/// Replaces each `${field}`. What is put in is not looked at again.
std::string fill(std::string_view form, const Fields &fields);

inline bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool isDigit(char c) { return c >= '0' && c <= '9'; }
std::string upper(std::string text);
/// With an underscore for every character that is no letter or digit.
std::string toIdentifier(std::string text);

/// In plain ASCII on one line, and safe inside a comment too.
std::string stringLiteral(std::string_view text);
/// f16 and bf16, which C lacks, are their bits.
std::string cType(ElementType type);

} // namespace ingot::artifact

#endif // INGOT_LIB_DRIVER_ARTIFACT_CTEXT_H
