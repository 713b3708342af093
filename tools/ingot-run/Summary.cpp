// Decodes elements of every type, and picks the few that are worth showing.

#include "tools/ingot-run/Summary.h"
#include "runtime/Gathering.h"

#include "lib/support/Printable.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace ingot::cli {
namespace {

constexpr size_t kValuesShown = 10;
constexpr size_t kLargestShown = 5;
constexpr size_t kRowsShown = 10;

bool isSigned(ElementType type) { return type >= ElementType::I8 && type <= ElementType::I64; }

uint64_t bitsAt(const ArrayView &array, size_t index) {
  uint64_t bits = 0;
  size_t size = elementSize(array.type);
  std::memcpy(&bits, &array.bytes[index * size], size);
  return bits;
}

double floatAt(const ArrayView &array, size_t index) {
  return runtime::loadFloat({.type = ingot_type(array.type), .data = array.bytes.data()}, index);
}

int64_t signedAt(const ArrayView &array, size_t index) {
  size_t unused = 64 - 8 * elementSize(array.type);
  return static_cast<int64_t>(bitsAt(array, index) << unused) >> unused;
}

std::string largestInRow(const ArrayView &array, size_t row, size_t width) {
  // A NaN ranks first, as in NumPy's argmax, so that it does not go unnoticed.
  auto rank = [&](size_t column) {
    double value = floatAt(array, row * width + column);
    return std::tuple(!std::isnan(value), std::isnan(value) ? 0 : -value, column);
  };
  std::vector<size_t> columns(width);
  std::iota(columns.begin(), columns.end(), 0);
  size_t shown = std::min(width, kLargestShown);
  std::partial_sort(columns.begin(), columns.begin() + shown, columns.end(),
                    [&](size_t a, size_t b) { return rank(a) < rank(b); });

  std::string text;
  for (size_t column : std::span(columns).first(shown))
    absl::StrAppend(&text, text.empty() ? "[" : ", [", column, "] ",
                    textAt(array, row * width + column));
  return text;
}

/// A vector of floats, or a batch of them, may well be a classifier's scores.
std::string largestEntries(const ArrayView &array, size_t count) {
  size_t width = array.shape.empty() ? 1 : array.shape.back(), rows = count / width;
  if (!isFloat(array.type) || width < 2 || (rows > 1 && array.shape.size() > 2))
    return "";
  if (rows == 1)
    return absl::StrCat("  largest: ", largestInRow(array, 0, width), "\n");
  std::string text;
  for (size_t row = 0; row < std::min(rows, kRowsShown); ++row)
    absl::StrAppend(&text, "  largest in row ", row, ": ", largestInRow(array, row, width), "\n");
  return rows > kRowsShown ? text + "  ...\n" : text;
}

} // namespace

double numberAt(const ArrayView &array, size_t index) {
  if (isFloat(array.type))
    return floatAt(array, index);
  return isSigned(array.type) ? double(signedAt(array, index)) : double(bitsAt(array, index));
}

std::string textAt(const ArrayView &array, size_t index) {
  if (isFloat(array.type))
    return absl::StrCat(floatAt(array, index));
  if (array.type == ElementType::Bool)
    return bitsAt(array, index) ? "true" : "false";
  return isSigned(array.type) ? absl::StrCat(signedAt(array, index))
                              : absl::StrCat(bitsAt(array, index));
}

std::string summarize(const NamedView &output) {
  const ArrayView &array = output.array;
  std::string text = absl::StrCat(support::printable(output.name), ": ",
                                  typeAndShape(array.type, array.shape), "\n");
  size_t count = array.bytes.size() / elementSize(array.type);
  if (count == 0)
    return text;
  text += "  values: ";
  for (size_t index = 0; index < std::min(count, kValuesShown); ++index)
    absl::StrAppend(&text, " ", textAt(array, index));
  return absl::StrCat(text, count > kValuesShown ? " ...\n" : "\n", largestEntries(array, count));
}

} // namespace ingot::cli
