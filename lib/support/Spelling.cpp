// Counts edits, with a swap of two neighbours as one.

#include "lib/support/Spelling.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace ingot::support {

static size_t editsBetween(std::string_view a, std::string_view b) {
  std::vector<size_t> earlier(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    earlier.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], earlier[j - 2] + 1);
    }
  }
  return row.back();
}

/// Capitals, an underscore for a dash, and the dashes before an option make no difference.
static std::string simplify(std::string_view word) {
  std::string text(word.substr(std::min(word.find_first_not_of('-'), word.size())));
  for (char &c : text)
    c = c == '_' ? '-' : char(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string suggest(std::string_view word, std::span<const std::string> candidates) {
  std::string typed = simplify(word), nearest;
  size_t fewest = typed.size() / 3 + 1;
  for (const std::string &candidate : candidates) {
    std::string meant = simplify(candidate);
    size_t edits = editsBetween(typed, meant);
    // An abbreviation is as good as one slip.
    if (edits > 1 && std::min(typed.size(), meant.size()) >= 3 &&
        (meant.starts_with(typed) || typed.starts_with(meant)))
      edits = 1;
    if (edits < fewest) {
      fewest = edits;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : "; did you mean '" + nearest + "'?";
}

} // namespace ingot::support
