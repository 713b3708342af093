// Emits the innermost loop of every contraction.

#include "lib/targets/cpu/Tile.h"

namespace ingot::cpu {

Tile::Tile(Kernel &kernel, int64_t rows)
    : e(kernel.e), schedule(kernel.schedule), rows(rows),
      hasSignedWeights(graph::elementOf(kernel.anchor->getOperand(1)).isSignedInteger()) {}

int64_t Tile::stepsPerTurn(const Schedule &schedule) {
  // LLVM would regroup the plain integer sums of several steps, and run out of registers.
  return schedule.dot && ByteDot(schedule.dot) != ByteDot::Quads ? 1 : 4;
}

Values Tile::zeros() const {
  Type type = schedule.dot ? Type(e.builder.getI32Type()) : e.builder.getF32Type();
  Value zero = e.splat(e.constant(e.builder.getZeroAttr(type)), schedule.lanes);
  return Values(rows * schedule.vectors, zero);
}

Values Tile::load(Buffer memory) const {
  return llvm::map_to_vector(llvm::seq(rows * schedule.vectors),
                             [&](int64_t i) { return e.load(memory, positionOf(i)); });
}

void Tile::store(Buffer memory, const Values &sums) const {
  for (auto [i, sum] : llvm::enumerate(sums))
    e.store(memory, positionOf(i), sum);
}

Value Tile::multiplyAdd(Value x, Value weights, Value sums) const {
  if (!schedule.dot)
    return e.fma(x, weights, sums);
  if (!hasSignedWeights)
    std::swap(x, weights);
  return addByteProducts(e, ByteDot(schedule.dot), sums, x, weights);
}

Values Tile::accumulate(Values sums, const Dim &depth, function_ref<Value(int64_t, Dim)> scalar,
                        Buffer panel, function_ref<void(Dim)> eachTurn) const {
  auto load = [&](const Dim &k, const Dim &columns) {
    return e.load(panel, k * schedule.width() + columns);
  };
  return accumulate(std::move(sums), depth, scalar, load, eachTurn);
}

Values Tile::accumulate(Values sums, const Dim &depth, function_ref<Value(int64_t, Dim)> scalar,
                        function_ref<Value(Dim, Dim)> panel,
                        function_ref<void(Dim)> eachTurn) const {
  auto step = [&](const Dim &k, Values acc) {
    auto weights = llvm::map_to_vector(llvm::seq(schedule.vectors),
                                       [&](int64_t v) { return panel(k, positionOf(v)); });
    for (int64_t row = 0; row < rows; ++row) {
      Value x = e.splat(scalar(row, k), schedule.lanes);
      for (auto [v, weight] : llvm::enumerate(weights))
        acc[row * schedule.vectors + v] = multiplyAdd(x, weight, acc[row * schedule.vectors + v]);
    }
    return acc;
  };
  int64_t unroll = stepsPerTurn(schedule);
  Dim turns = floorDiv(depth, unroll);
  sums = e.loop(turns, sums, [&](const Dim &turn, Values acc) {
    if (eachTurn)
      eachTurn(turn);
    for (int64_t i = 0; i < unroll; ++i)
      acc = step(turn * unroll + i, acc);
    return acc;
  });
  return e.loop(mod(depth, unroll), sums,
                [&](const Dim &i, Values acc) { return step(turns * unroll + i, std::move(acc)); });
}

EvenTiles::EvenTiles(int64_t rows, int64_t maxHeight)
    : count(llvm::divideCeilSigned(rows, maxHeight)),
      height(count ? llvm::divideCeilSigned(rows, count) : 1), tall(rows - count * (height - 1)) {}

RowTiles::RowTiles(Emitter &e, const Dim &rows, int64_t maxHeight)
    : count(ceilDiv(rows, maxHeight)), e(e), rows(rows), maxHeight(maxHeight) {}

Dim RowTiles::firstRow(const Dim &tile) const {
  if (!rows.isConstant())
    return minOf(tile * maxHeight, rows);
  EvenTiles even(rows.constant(), maxHeight);
  return even.tall == even.count ? tile * even.height : even.firstRow(tile);
}

RowTiles::Extent RowTiles::emit(const Dim &tile, function_ref<void(ArrayRef<Dim>)> body) const {
  Dim first = tile * maxHeight, height = minOf(rows - first, maxHeight);
  int64_t taller = maxHeight, shorter = llvm::divideCeilSigned(maxHeight, 2);
  if (rows.isConstant()) {
    first = firstRow(tile);
    height = firstRow(tile + 1) - first;
    taller = EvenTiles(rows.constant(), maxHeight).height;
    shorter = taller - 1;
  }
  first = e.pin(first);
  height = e.pin(height);

  auto emitRows = [&](int64_t number) {
    Shape listed;
    for (int64_t i = 0; i < number; ++i)
      listed.push_back(rows.isConstant() || i == 0 ? first + i
                                                   : e.pin(first + minOf(i, height - 1)));
    body(listed);
    return Values();
  };
  if (height.isConstant())
    emitRows(height.constant());
  else
    e.choose(
        e.compare(arith::CmpIPredicate::sgt, e.value(height), e.value(shorter)),
        [&] { return emitRows(taller); }, [&] { return emitRows(shorter); });
  return {first, height};
}

Prefetcher::Prefetcher(Kernel &kernel, Buffer next, const Dim &steps, const Dim &tile)
    : e(kernel.e), lines(kernel.schedule.prefetch),
      start(e.advance(next, tile * floorDiv(steps, Tile::stepsPerTurn(kernel.schedule)) * lines *
                                kCacheLine)) {}

void Prefetcher::operator()(const Dim &turn) const {
  for (int64_t line = 0; line < lines; ++line)
    e.prefetch(start, (turn * lines + line) * kCacheLine);
}

void withPanelColumns(Emitter &e, const Dim &columns, int64_t width, const Dim &panel,
                      function_ref<void(Dim)> body) {
  Dim rest = mod(columns, width);
  if (!rest.isConstant())
    return body(e.pin(minOf(columns - panel * width, width)));
  if (provablyLess(columns, width))
    return body(rest);
  e.choose(
      rest == 0 ? Value() : e.isInside(panel, floorDiv(columns, width)),
      [&] { return body(width), Values(); }, [&] { return body(rest), Values(); });
}

} // namespace ingot::cpu
