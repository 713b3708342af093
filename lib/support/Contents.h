// Tells from its first bytes that a file is not what its name promises, and how text is encoded.
// It is all inline, because the runtime links no other library of the project.

#ifndef INGOT_LIB_SUPPORT_CONTENTS_H
#define INGOT_LIB_SUPPORT_CONTENTS_H

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace ingot::support {

/// How much of a file these functions look at.
inline constexpr size_t kTellingBytes = 256;

/// Editors on Windows put a byte order mark before UTF-8.
inline std::string_view withoutBom(std::string_view text) {
  constexpr std::string_view kBom = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kBom) ? kBom.size() : 0);
}

inline bool startsAsText(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, kTellingBytes),
                              [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); });
}

/// The first characters of a text, from the first that shows.
inline std::string_view startOfText(std::string_view bytes) {
  std::string_view text = withoutBom(bytes).substr(0, kTellingBytes);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// What a failed download leaves in a file's place, worded to follow "it is". Raw numbers do not
/// pass for any of these, so it can be asked of a file that has no magic number of its own.
inline std::optional<std::string_view> describeStandIn(std::string_view bytes) {
  if (bytes.empty())
    return "empty";
  if (!startsAsText(bytes))
    return std::nullopt;
  std::string text(startOfText(bytes));
  for (char &c : text)
    c = c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c;
  if (text.starts_with("version https://git-lfs"))
    return "a Git LFS pointer; fetch the file itself with 'git lfs pull'";
  if (text.starts_with("<!doctype html") || text.starts_with("<html"))
    return "a web page; download the raw file, not the page that shows it";
  // The first is from S3 and its likes, and the others are from Hugging Face.
  if ((text.starts_with("<?xml") && text.find("<error>") != text.npos) ||
      text == "entry not found" || text == "invalid username or password.")
    return "a server's error message; check the address and your access, and download it again";
  return std::nullopt;
}

/// The same where text is expected, which may also have the wrong encoding.
inline std::optional<std::string_view> describeUnreadableText(std::string_view bytes) {
  // Every other byte is zero while the text is ASCII, as the start of all that Ingot reads is.
  bool isMarked = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  auto isWide = [&](size_t low) {
    size_t end = isMarked ? 4 : 8;
    bool found = bytes.size() >= end;
    for (size_t i = isMarked ? 2 : 0; found && i < end; i += 2)
      found = startsAsText(bytes.substr(i + low, 1)) && bytes[i + 1 - low] == '\0';
    return found;
  };
  if (isWide(0) || isWide(1))
    return "UTF-16; save it as UTF-8";
  return describeStandIn(bytes);
}

} // namespace ingot::support

#endif // INGOT_LIB_SUPPORT_CONTENTS_H
