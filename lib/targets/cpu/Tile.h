// The register tile behind matrix products, convolutions and both products of attention.
//
// A tile is `rows` by `vectors` accumulators. Each step along the depth loads one row of a panel,
// and adds its product with one broadcast scalar for each row of the tile. On AVX2, 6 by 2 keeps
// both multiply-add units busy with 12 multiply-adds for 8 loads. In a product of bytes, each
// lane and each scalar is an i32 that holds four steps.

#ifndef INGOT_LIB_TARGETS_CPU_TILE_H
#define INGOT_LIB_TARGETS_CPU_TILE_H

#include "lib/targets/cpu/Kernel.h"

namespace ingot::cpu {

/// In elements of a panel, which are all four bytes wide.
constexpr int64_t kCacheLine = 16;

class Tile {
public:
  /// The steps along the depth in one turn of the loop.
  static int64_t stepsPerTurn(const Schedule &schedule);

  Tile(Kernel &kernel, int64_t rows);

  /// Accumulators are listed row by row.
  Values zeros() const;
  /// `memory` holds rows of the schedule's width.
  Values load(Buffer memory) const;
  void store(Buffer memory, const Values &sums) const;

  /// sums[row] += scalar(row, k) * panel[k], for each k in [0, depth). `eachTurn` is given the
  /// number of each whole turn.
  Values accumulate(Values sums, const Dim &depth, function_ref<Value(int64_t, Dim)> scalar,
                    Buffer panel, function_ref<void(Dim)> eachTurn = nullptr) const;
  /// The same, where `panel(k, columns)` computes a vector of the panel.
  Values accumulate(Values sums, const Dim &depth, function_ref<Value(int64_t, Dim)> scalar,
                    function_ref<Value(Dim, Dim)> panel,
                    function_ref<void(Dim)> eachTurn = nullptr) const;

private:
  Value multiplyAdd(Value x, Value weights, Value sums) const;
  Dim positionOf(int64_t vector) const { return vector * schedule.lanes + e.lane(schedule.lanes); }

  Emitter &e;
  const Schedule &schedule;
  int64_t rows;
  bool hasSignedWeights;
};

/// Cuts a static number of rows into the fewest tiles, so that their heights differ by at most one:
/// 49 rows become 4 tiles of 6 and 5 of 5, and no tile is too short to hide latency.
struct EvenTiles {
  EvenTiles(int64_t rows, int64_t maxHeight);
  Dim firstRow(const Dim &tile) const { return tile * (height - 1) + minOf(tile, tall); }

  int64_t count;
  /// The first `tall` tiles have this height, and the others one less.
  int64_t height, tall;
};

/// Cuts any number of rows into tiles of two heights. A static number fits them exactly; in a
/// dynamic one, the last tile repeats its last row.
class RowTiles {
public:
  RowTiles(Emitter &e, const Dim &rows, int64_t maxHeight);

  /// For `count` itself, this is the number of rows.
  Dim firstRow(const Dim &tile) const;
  struct Extent {
    Dim first, height;
  };
  /// Has `body` emit the code of each height that the tile may have, given the numbers of its rows.
  Extent emit(const Dim &tile, function_ref<void(ArrayRef<Dim>)> body) const;

  const Dim count;

private:
  Emitter &e;
  Dim rows;
  int64_t maxHeight;
};

/// The tiles of a block share the fetching of the weights that come next, each a part of them.
/// Every turn of a tile's loop fetches as many cache lines as the schedule says.
class Prefetcher {
public:
  /// `steps` is the depth of the weights that are in use, and `tile` counts within the block.
  Prefetcher(Kernel &kernel, Buffer next, const Dim &steps, const Dim &tile);
  void operator()(const Dim &turn) const;

private:
  Emitter &e;
  int64_t lines;
  Buffer start;
};

/// Gives `body` the number of the columns in `panel`, as a constant if they are static.
void withPanelColumns(Emitter &e, const Dim &columns, int64_t width, const Dim &panel,
                      function_ref<void(Dim)> body);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_TILE_H
