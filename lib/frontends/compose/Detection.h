// The operators of object detectors.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_DETECTION_H
#define INGOT_LIB_FRONTENDS_COMPOSE_DETECTION_H

#include "lib/frontends/compose/Windows.h"

#include <array>

namespace ingot::frontends {

/// The least and the greatest coordinate of some boxes on both axes.
struct Boxes {
  std::array<Value, 2> low, high;

  Boxes map(function_ref<Value(Value)> change) const {
    return {{change(low[0]), change(low[1])}, {change(high[0]), change(high[1])}};
  }
};

/// Non-maximum suppression of `boxes`, which are vectors over all images, by their `[images,
/// classes, boxes]` scores. Gives a row of image, class and box for each that is kept, best first.
/// `scoreLimit` may be null.
Value suppressOverlaps(Site &site, graph::Builder &b, const Boxes &boxes, Value scores,
                       Value overlapLimit, Value scoreLimit, Value mostKept);

/// Boxes in `images`, each to be divided into rows and columns of `bins`.
struct Regions {
  Value images, boxes;
  Integers bins;
  /// From the coordinates of the boxes to cells.
  double scale;
};

/// Samples each bin `ratio` times along each axis, or with 0 about once a cell. A box is two
/// corners, and `owners` names its image.
Value alignRegions(Site &site, graph::Builder &b, const Regions &given, Value owners, int64_t ratio,
                   bool isCentred, bool takesMaxima);
/// The maximum of the cells in each bin. A box is its image, followed by two corners.
Value poolRegions(Site &site, graph::Builder &b, const Regions &given);

/// How each cell of each window is moved and, if there is a `mask`, weighed.
struct Deformation {
  Value offsets, mask;
  /// How many sets of channels have offsets of their own.
  int64_t groups;
};

Value convolveDeformed(Site &site, Formula x, Formula filter, const Sliding &sliding,
                       int64_t groups, const Deformation &deformation);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_DETECTION_H
