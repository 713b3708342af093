// The numbers behind `graph.winograd`, on which its filter and its kernels must agree.
//
// Along each axis, n inputs and a filter of 3 give n - 2 results with n multiplications. The filter
// is taken as a polynomial, and evaluated at n points: 0, then +p and -p for each p of a short
// list, then infinity. The input's side is the transpose of interpolating through those points.

#ifndef INGOT_DIALECTS_GRAPH_WINOGRAD_H
#define INGOT_DIALECTS_GRAPH_WINOGRAD_H

#include "dialects/graph/Dim.h"

namespace ingot::graph {

constexpr int64_t kWinogradTaps = 3;

/// The positive points for a filter transformed to `size`. These two are exact in binary, and lose
/// fewer bits than the textbook's 1 and 2.
inline SmallVector<double, 2> winogradPoints(int64_t size) {
  return size == 4 ? SmallVector<double, 2>{1} : SmallVector<double, 2>{0.625, 1.5};
}

/// The `[size, 3]` matrix that transforms a filter along one axis.
inline SmallVector<std::array<double, kWinogradTaps>> winogradFilterMatrix(int64_t size) {
  SmallVector<double> points{0};
  for (double point : winogradPoints(size))
    points.append({point, -point});
  SmallVector<std::array<double, kWinogradTaps>> rows;
  for (double point : points) {
    double divisor = 1;
    for (double other : points)
      divisor *= other == point ? 1 : point - other;
    rows.push_back({1 / divisor, point / divisor, point * point / divisor});
  }
  rows.push_back({0, 0, 1});
  return rows;
}

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_WINOGRAD_H
