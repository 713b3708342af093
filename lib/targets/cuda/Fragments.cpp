// Swizzled addresses, `ldmatrix`, `mma.sync`, and the same products by `fma`.

#include "lib/targets/cuda/Fragments.h"
#include "lib/targets/common/Numbers.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace ingot::cuda {
using NVVM::MMALayout;
using NVVM::MMATypes;

/// The chunks that make one row of all 32 banks.
constexpr int64_t kLineChunks = 8;
constexpr int64_t kChunkFloats = kChunkBytes / 4;

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

SharedTile::SharedTile(Kernel &kernel, Type element, int64_t rows, int64_t chunks, int64_t stages)
    : kernel(&kernel), memory(kernel.shared(element, stages * rows * chunks * kChunkBytes /
                                                         graph::byteWidth(element))),
      rows(rows), chunks(chunks) {}

SharedTile SharedTile::stage(const Dim &number) const {
  SharedTile tile = *this;
  tile.memory = kernel->e.advance(memory, number * rows * chunks * chunkElements());
  return tile;
}

Buffer SharedTile::chunk(const Dim &row, const Dim &column) const {
  Emitter &e = kernel->e;
  // Rows start at different banks until their lengths add up to whole lines. Each time that they
  // do, the key changes.
  int64_t group = lanesDividing(chunks, kLineChunks);
  Dim key = mod(floorDiv(row, kLineChunks / group), group), inGroup = mod(column, group);
  Value first = e.value(inGroup);
  Dim permuted = e.variable(e.binary<arith::XOrIOp>(first, e.value(key)), group);
  return e.advance(memory, (row * chunks + column - inGroup + permuted) * chunkElements());
}

SmallVector<SharedTile::Share> SharedTile::shares() const {
  Emitter &e = kernel->e;
  SmallVector<Share> result;
  for (int64_t first = 0; first < rows * chunks; first += kernel->schedule.threads) {
    Dim number = first + kernel->thread;
    result.push_back(
        {floorDiv(number, chunks), mod(number, chunks), e.isInside(number, Dim(rows * chunks))});
  }
  return result;
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

WarpTile::WarpTile(Kernel &kernel, Type lhs, Type rhs, int64_t rows, int64_t columns)
    : e(kernel.e), lane(kernel.lane), lhs(lhs), rhs(rhs),
      isExact(lhs.isF32() && !kernel.schedule.tf32), rowPieces(rows / kPieceRows),
      columnPieces(columns / kPieceColumns) {}

Type WarpTile::sumType() const {
  return graph::isFloat(lhs) ? Type(e.builder.getF32Type()) : e.builder.getI32Type();
}

Values WarpTile::zeros() const {
  return Values(rowPieces * columnPieces * kPieceSums,
                e.constant(e.builder.getZeroAttr(sumType())));
}

Dim WarpTile::rowOf(int64_t number) const {
  return number / kPieceSums / columnPieces * kPieceRows + number / 2 % 2 * 8 + floorDiv(lane, 4);
}

Dim WarpTile::columnOf(int64_t number) const {
  return number / kPieceSums % columnPieces * kPieceColumns + number % 2 + mod(lane, 4) * 2;
}

/// Four matrices of 8 rows. Each lane gives the place of one row, and gets a word of each matrix.
Values WarpTile::loadMatrices(Buffer place, bool transposes) const {
  Type word = e.builder.getI32Type();
  MLIRContext *context = word.getContext();
  Value matrices = e.create<NVVM::LdMatrixOp>(
      LLVM::LLVMStructType::getLiteral(context, SmallVector<Type>(4, word)), place.address, 4,
      transposes ? MMALayout::col : MMALayout::row, NVVM::LdStMatrixShapeAttr::get(context, 8, 8),
      NVVM::LdStMatrixEltType::B16);
  return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t i) -> Value {
    Value bits = e.create<LLVM::ExtractValueOp>(matrices, i);
    if (!lhs.isF32())
      return bits;
    // The tensor core would cut the fraction off, and so pull every sum towards zero.
    return e.create<NVVM::ConvertFloatToTF32Op>(word, e.create<LLVM::BitcastOp>(lhs, bits),
                                                NVVM::FPRoundingMode::RNA);
  });
}

Values WarpTile::load(const SharedTile &left, const Dim &row, const SharedTile &right,
                      const Dim &column, int64_t step) const {
  Values fragments;
  if (isExact) {
    for (int64_t i = 0; i < 2 * rowPieces; ++i)
      fragments.push_back(
          e.load(left.chunk(row + i * 8 + floorDiv(lane, 4), step), e.lane(kChunkFloats)));
    for (int64_t j = 0; j < 2 * columnPieces; ++j)
      fragments.push_back(e.load(right.chunk(column + columnOf(j / 2 * kPieceSums + j % 2), step),
                                 e.lane(kChunkFloats)));
    return fragments;
  }
  Dim half = floorDiv(lane, 16), quarter = e.pin(mod(floorDiv(lane, 8), 2), 2);
  for (int64_t i = 0; i < rowPieces; ++i) {
    Buffer place = left.chunk(row + i * kPieceRows + mod(lane, 16), step * 2 + half);
    llvm::append_range(fragments, loadMatrices(place, /*transposes=*/false));
  }
  for (int64_t j = 0; j < columnPieces; j += 2) {
    Buffer place =
        right.chunk(column + (j + half) * kPieceColumns + mod(lane, 8), step * 2 + quarter);
    llvm::append_range(fragments, loadMatrices(place, /*transposes=*/false));
  }
  return fragments;
}

static MMATypes ptxType(Type element) {
  if (!graph::isFloat(element))
    return element.isSignedInteger() ? MMATypes::s8 : MMATypes::u8;
  if (element.isF32())
    return MMATypes::tf32;
  return element.isF16() ? MMATypes::f16 : MMATypes::bf16;
}

void WarpTile::mma(ArrayRef<Value> a, ArrayRef<Value> b, MutableArrayRef<Value> sums) const {
  auto typed = [&](ArrayRef<Value> words) {
    return llvm::map_to_vector(words, [&](Value word) -> Value {
      return lhs.isF16() ? e.create<LLVM::BitcastOp>(VectorType::get({2}, lhs), word) : word;
    });
  };
  Values left = typed(a), right = typed(b);
  auto type =
      LLVM::LLVMStructType::getLiteral(lhs.getContext(), SmallVector<Type>(kPieceSums, sumType()));
  std::array<int64_t, 3> shape{kPieceRows, kPieceColumns, 2 * kChunkBytes / graph::byteWidth(lhs)};
  auto overflow = graph::isFloat(lhs) ? std::nullopt : std::optional(NVVM::MMAIntOverflow::wrapped);
  Value result = e.create<NVVM::MmaOp>(type, left, right, ValueRange(sums), shape, std::nullopt,
                                       overflow, std::array{ptxType(lhs), ptxType(rhs)},
                                       std::array{MMALayout::row, MMALayout::col});
  for (auto [i, sum] : llvm::enumerate(sums))
    sum = e.create<LLVM::ExtractValueOp>(result, int64_t(i));
}

void WarpTile::multiply(ArrayRef<Value> fragments, Values &sums) const {
  if (!isExact) {
    ArrayRef<Value> right = fragments.drop_front(4 * rowPieces);
    for (int64_t piece = 0; piece < rowPieces * columnPieces; ++piece)
      mma(fragments.slice(piece / columnPieces * 4, 4), right.slice(piece % columnPieces * 2, 2),
          MutableArrayRef(sums).slice(piece * kPieceSums, kPieceSums));
    return;
  }
  auto chunks = llvm::map_to_vector(fragments, [&](Value chunk) { return e.lanesOf(chunk); });
  for (int64_t k = 0; k < kChunkFloats; ++k)
    for (auto [number, sum] : llvm::enumerate(sums)) {
      int64_t piece = number / kPieceSums;
      int64_t row = piece / columnPieces * 2 + number / 2 % 2;
      int64_t column = piece % columnPieces * 2 + number % 2;
      sum = e.fma(chunks[row][k], chunks[2 * rowPieces + column][k], sum);
    }
}

void WarpTile::multiplySums(ArrayRef<Value> weights, const SharedTile &values,
                            MutableArrayRef<Value> sums) const {
  int64_t depth = weights.size() / kPieceSums * kPieceColumns;
  if (!isExact) {
    // Two neighbouring pieces of sums, rounded, are exactly one fragment of a left operand.
    for (int64_t k = 0; k < depth; k += 16) {
      Values a;
      for (int64_t i = 0; i < 4; ++i) {
        Value pair = codegen::toStorage(e, e.vectorOf(weights.slice(k / 2 + 2 * i, 2)), lhs);
        a.push_back(e.create<LLVM::BitcastOp>(e.builder.getI32Type(), pair));
      }
      for (int64_t j = 0; j < columnPieces; j += 2) {
        Buffer place = values.chunk(k + mod(lane, 16), j + floorDiv(lane, 16));
        Values b = loadMatrices(place, /*transposes=*/true);
        for (int64_t i = 0; i < 2; ++i)
          mma(a, ArrayRef(b).slice(2 * i, 2), sums.slice((j + i) * kPieceSums, kPieceSums));
      }
    }
    return;
  }
  for (int64_t k = 0; k < depth; ++k) {
    // The weights of a row are spread over four lanes.
    Dim holder = floorDiv(lane, 4) * 4 + k % kPieceColumns / 2;
    int64_t held = k / kPieceColumns * kPieceSums + k % 2;
    Value rows[] = {shuffle(e, Shuffle::Index, weights[held], holder),
                    shuffle(e, Shuffle::Index, weights[held + 2], holder)};
    for (int64_t first = 0; first < std::ssize(sums); first += kPieceSums) {
      Dim column = columnOf(first);
      Values pair = e.lanesOf(e.load(values.chunk(k, floorDiv(column, kChunkFloats)),
                                     mod(column, kChunkFloats) + e.lane(2)));
      for (int64_t i = 0; i < kPieceSums; ++i)
        sums[first + i] = e.fma(rows[i / 2], pair[i % 2], sums[first + i]);
    }
  }
}

} // namespace ingot::cuda
