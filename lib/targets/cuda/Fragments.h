// Tiles in shared memory, and the products that a warp takes from them.
//
// Both operands lie with their depth along the rows, in chunks of 16 bytes. Counted in bytes, every
// type then has the same fragments: `ldmatrix` reads 8 rows of a chunk, and `mma.sync` multiplies
// 16 rows by 8 over two chunks. Of each 16 by 8 piece of the result, lane `l` holds four sums:
//
//   sum r   is at   row l/4 + 8*(r/2),  column 2*(l%4) + r%2
//
// Exact f32 has no tensor core. It holds its sums in the same places, so that all else is shared.

#ifndef INGOT_LIB_TARGETS_CUDA_FRAGMENTS_H
#define INGOT_LIB_TARGETS_CUDA_FRAGMENTS_H

#include "lib/targets/cuda/Kernel.h"

namespace ingot::cuda {

constexpr int64_t kPieceRows = 16, kPieceColumns = 8, kPieceSums = 4;

/// Rows of chunks, which are permuted so that any one chunk of 8 neighbouring rows covers all the
/// banks. With 8 chunks in a row, chunk `c` of row `r` lies at `c xor r%8`.
class SharedTile {
public:
  /// `stages` tiles, one after the other.
  SharedTile(Kernel &kernel, Type element, int64_t rows, int64_t chunks, int64_t stages);

  SharedTile stage(const Dim &number) const;
  Buffer chunk(const Dim &row, const Dim &column) const;
  int64_t chunkElements() const { return kChunkBytes / graph::byteWidth(memory.element); }

  /// A chunk that this thread fills. `exists` is null if it must.
  struct Share {
    Dim row, chunk;
    Value exists;
  };
  /// Deals the chunks out to the threads, neighbours to neighbours.
  SmallVector<Share> shares() const;

private:
  Kernel *kernel;
  Buffer memory;
  int64_t rows, chunks;
};

/// One warp's sums: `rows` by `columns`, both multiples of 16, piece by piece in row-major order.
class WarpTile {
public:
  WarpTile(Kernel &kernel, Type lhs, Type rhs, int64_t rows, int64_t columns);

  /// The chunks of depth that one call of `multiply` covers.
  int64_t stepChunks() const { return isExact ? 1 : 2; }
  Type sumType() const;
  Values zeros() const;
  /// Where this lane's sum `number` lies in the tile.
  Dim rowOf(int64_t number) const;
  Dim columnOf(int64_t number) const;

  /// This lane's part of both operands, for one step. The tile starts at `row` and `column`.
  Values load(const SharedTile &left, const Dim &row, const SharedTile &right, const Dim &column,
              int64_t step) const;
  void multiply(ArrayRef<Value> fragments, Values &sums) const;

  /// Adds `weights` times `values`. The weights are the sums of a tile with the same 16 rows, and
  /// `values` has a row for each of their columns.
  void multiplySums(ArrayRef<Value> weights, const SharedTile &values,
                    MutableArrayRef<Value> sums) const;

private:
  Values loadMatrices(Buffer place, bool transposes) const;
  void mma(ArrayRef<Value> a, ArrayRef<Value> b, MutableArrayRef<Value> sums) const;

  Emitter &e;
  Dim lane;
  Type lhs, rhs;
  bool isExact;
  int64_t rowPieces, columnPieces;
};

} // namespace ingot::cuda

#endif // INGOT_LIB_TARGETS_CUDA_FRAGMENTS_H
