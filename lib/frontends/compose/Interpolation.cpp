// Composes interpolation along an axis, and sampling on a grid.

#include "lib/frontends/compose/Interpolation.h"
#include "lib/frontends/Limits.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

Formula interpolate(Formula x, int64_t axis, Formula position, const Mixing &mixing) {
  if (!x || !position)
    return {x.builder(), nullptr};
  Dim extent = shapeOf(x)[axis], reach = maxOf(mixing.cubicSlope ? 2 : 1, mixing.reach);
  Formula cells = cellsAround(position, reach, 1), offset = cells - position;
  if (mixing.scale)
    offset = offset * offset.like(mixing.scale).min(1);
  Formula weights =
      mixing.cubicSlope ? cubicWeight(offset, *mixing.cubicSlope) : linearWeight(offset);
  if (mixing.excludesOutside)
    weights = weights.where(isWithin(cells, extent), 0);
  if (mixing.excludesOutside || mixing.scale)
    weights = weights / weights.sum({0});

  Formula indices = nearestIndex(cells, extent);
  weights = weights.to(elementOf(x)).trail(rankOf(x) - axis - 1);
  if (mixing.scale) {
    Shape shape(shapeOf(x));
    shape[axis] = shapeOf(position)[0];
    return weigh(x.gather(indices, axis), weights).sum({axis}).reshape(shape);
  }
  // Written out, the few terms keep the input's rank, and so can follow it into any layout.
  auto term = [&](int64_t i) { return weigh(x.gather(indices.at(0, i), axis), weights.at(0, i)); };
  Formula sum = term(0);
  for (int64_t i = 1; i < 2 * reach.constant(); ++i)
    sum = sum + term(i);
  return sum;
}

/// How often each cell is repeated, if that is all that happens, and else 0. Frameworks multiply by
/// the reciprocal in f32, and where that is rounded down, a result can fall into the cell before.
static int64_t countRepeats(const Stretch &s) {
  int64_t times = s.to.estimate() / std::max<int64_t>(s.from.estimate(), 1);
  bool repeats = times > 0 && s.to == s.from * times && (s.scale <= 0 || s.scale == double(times));
  return repeats && double(float(1.0 / double(times))) * double(times) >= 1 ? times : 0;
}

Formula resizeNearest(Formula x, const Stretch &s, double offset) {
  if (int64_t times = countRepeats(s))
    return x.repeat(s.axis, times);
  Builder &b = x.builder();
  Formula place = Formula::count(b, s.to).toF32();
  Formula step = s.step(b, Float32Type::get(b.getContext()), /*aligned=*/false);
  return x.gather(nearestIndex(((offset != 0 ? place + offset : place) * step).floor(), s.from),
                  s.axis);
}

Formula floatsOfShape(Site &site, Builder &b, Value value, ArrayRef<Dim> shape, StringRef role) {
  auto agree = [&](const Dim &actual, const Dim &needed) {
    return site.checks().equal(actual, needed, "'" + role + "' must be " + toString(shape));
  };
  if (!isFloat(elementOf(value)) || !std::ranges::equal(shapeOf(value), shape, agree))
    return {b, site.fail("'{0}' is {1}, but must be floats of the shape {2}", role,
                         typeOf(value).str(), toString(shape))};
  return Formula(b, value).reshape(shape);
}

/// Mirrors cells into an axis: about its end cells if `aligned`, else about its outer edges.
static Formula reflect(Formula cells, const Dim &extent, bool aligned) {
  Dim period = maxOf((extent - aligned) * 2, 1);
  Formula phase = cells - (cells / period).floor() * period;
  return phase.min(-phase + (period - !aligned));
}

Value sampleGrid(Site &site, Builder &b, Value images, Value points, StringRef mode,
                 StringRef padding, bool aligned) {
  Formula x(b, images);
  if (!site.requireRank(x, 3))
    return {};
  int64_t rank = rankOf(x) - 2;
  if (rankOf(points) != rankOf(x))
    return site.fail("the input is {0} and the grid {1}, but their ranks must be equal",
                     typeOf(x).str(), typeOf(points).str());
  bool mixes = mode != "nearest";
  int64_t reach = mode.ends_with("cubic") ? 2 : 1;
  if (mixes && isBool(elementOf(x)))
    return site.fail("mode '{0}' cannot mix bools", mode);

  Dim batch = shapeOf(x)[0], channels = shapeOf(x)[1];
  ArrayRef<Dim> space = shapeOf(points).drop_front().drop_back();
  Dim count = product(space);
  Formula grid = floatsOfShape(site, b, points, joinShapes({batch, space, Dim(rank)}), "grid");
  Shape taps(mixes ? rank : 0, 2 * reach);
  if (!grid || !site.requireTractable(joinShapes({taps, {batch, count, channels}}), elementOf(x)))
    return {};
  grid = grid.to(mixingType(grid)).reshape({batch, count, rank});

  Sampler sampler(x, Formula::count(b, batch, 1));
  Formula inside = Formula::of(b, 0).equals(0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    Dim extent = sampler.nextExtent();
    // A grid lists its coordinates from the last axis to the first.
    Formula unit = grid.at(2, rank - 1 - axis) + 1;
    Formula position = aligned ? unit / 2 * (extent - 1) : (unit * extent - 1) / 2;
    // Nothing changes further out, and an infinite position has no cells around it.
    if (padding != "reflection")
      position = position.clamp(-3, extent + 2);
    Formula cells = mixes ? cellsAround(position, reach, rank - axis + 1) : position.round();
    Formula read = padding == "reflection" ? reflect(cells, extent, aligned) : cells;
    if (!mixes) {
      inside = inside & isWithin(cells, extent);
      sampler.addAxis(read);
      continue;
    }
    Formula offset = cells - position;
    Formula weights = reach == 2 ? cubicWeight(offset, -0.75) : linearWeight(offset);
    sampler.addAxis(read, padding == "zeros" ? weights.where(isWithin(cells, extent), 0) : weights);
  }
  Formula result = mixes ? sampler.weighted().sum(firstAxes(rank)) : sampler.values();
  if (!mixes && padding == "zeros")
    result = result.where(inside.trail(1), 0);
  return result.to(elementOf(x))
      .reshape(joinShapes({batch, space, channels}))
      .moveAxis(rank + 1, 1);
}

Value affineGrid(Site &site, Builder &b, Value matrices, ArrayRef<Dim> size, bool aligned) {
  if ((size.size() != 4 && size.size() != 5) || !llvm::all_of(size, fitsExtent))
    return site.fail("'size' is {0}, but must be the shape of 2-D or 3-D images", toString(size));
  ArrayRef<Dim> space = size.drop_front(2);
  auto rank = int64_t(space.size());
  Formula theta = floatsOfShape(site, b, matrices, {size.front(), rank, rank + 1}, "theta");
  if (!theta)
    return {};
  Type wide = mixingType(theta);
  auto column = [&](int64_t index) {
    return theta.to(wide).at(2, index).reshape(
        joinShapes({size.front(), Shape(rank, 1), Dim(rank)}));
  };
  Formula grid = column(rank);
  for (auto [axis, extent] : llvm::enumerate(space)) {
    int64_t trailing = rank - int64_t(axis);
    Formula centred = Formula::count(b, extent, trailing) * 2 - (extent - 1);
    grid = grid + column(trailing - 1) * (centred.to(wide) / maxOf(extent - aligned, 1));
  }
  return grid.to(elementOf(theta));
}

} // namespace ingot::frontends
