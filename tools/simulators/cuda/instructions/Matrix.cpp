// The tensor-core instructions: ldmatrix and mma.
//
// Every fragment is made of tiles of 8 rows of 16 bytes, one tile to a register: lane 4 * r + w
// holds word w of row r. A row of A's tiles runs along k, and so does one of B's. A's registers go
// first down and then across; B's go along k. An accumulator holds columns 2 * w and 2 * w + 1 of
// row r in its first two registers, and of row r + 8 in the others.

#include "tools/simulators/cuda/instructions/Formats.h"
#include "tools/simulators/cuda/instructions/Request.h"

namespace ingot::sim {
namespace {

using enum Type;

/// `mode` says that the matrices are transposed.
void loadMatrices(Warp &warp, const Instruction &inst, Mask) {
  unsigned rowCount = 8 * inst.count;
  Mask lanes = kAllLanes >> (kLanes - rowCount);
  Request request(warp, inst, inst.space, inst.count, lanes, 16, Use::Load);
  request.prepareShared();
  for (unsigned lane = 0; inst.space == Space::Generic && lane < rowCount; ++lane)
    if (uint64_t address = request.addresses[lane]; address >> kWindowShift != kSharedWindow)
      failInLane(lane, CUDA_ERROR_ILLEGAL_ADDRESS, Hex{address}, " is not in shared memory");
  SharedMemory &shared = warp.block->shared;
  shared.read(request.addresses, lanes, 16, {warp.index, 0, inst.line, /*wholeWarp=*/true});
  std::array<std::array<uint16_t, 8>, kLanes> rows;
  for (unsigned lane = 0; lane < rowCount; ++lane)
    std::memcpy(rows[lane].data(), shared.at(request.addresses[lane]), 16);
  for (unsigned i = 0; i < inst.count; ++i) {
    uint32_t *words = warp.lanesAt<uint32_t>(inst.operands[i]);
    const auto *tile = &rows[8 * i];
    if (!inst.mode)
      std::memcpy(words, tile, kLanes * sizeof *words);
    else
      for (unsigned lane = 0; lane < kLanes; ++lane)
        words[lane] = tile[lane % 4 * 2][lane / 4] | uint32_t{tile[lane % 4 * 2 + 1][lane / 4]}
                                                         << 16;
  }
}

void decodeLdmatrix(Decoder &d) {
  Instruction &inst = d.inst;
  d.needs(75, 65);
  for (std::string_view modifier : {"sync", "aligned", "m8n8", "b16"})
    d.require(modifier);
  inst.count = 1 << d.requireOneOf({"x1", "x2", "x4"});
  inst.mode = d.take("trans");
  inst.space = d.takeSpace().value_or(Space::Generic);
  d.results(B32, inst.count);
  d.address();
  if (inst.space != Space::Generic && inst.space != Space::Shared)
    d.refuse("reads only shared memory");
  inst.flow = Flow::WholeWarp;
  inst.run = vectorised<loadMatrices>();
}

// How the elements of a register are read. `sign` matters only to integers.

struct F16Elements {
  static constexpr unsigned kCount = 2;
  static float get(uint32_t word, unsigned i, bool) { return fromF16(word >> 16 * i); }
};
struct Bf16Elements {
  static constexpr unsigned kCount = 2;
  static float get(uint32_t word, unsigned i, bool) { return fromBf16(word >> 16 * i); }
};
/// The tensor core ignores the low 13 bits, so an f32 that was not rounded is truncated.
struct Tf32Elements {
  static constexpr unsigned kCount = 1;
  static float get(uint32_t word, unsigned, bool) { return std::bit_cast<float>(word & ~0x1fffU); }
};
/// A sum of 32 products of bytes is exact in f32.
struct ByteElements {
  static constexpr unsigned kCount = 4;
  static float get(uint32_t word, unsigned i, bool sign) {
    int32_t top = sign ? 0x80 : 0;
    return static_cast<float>((static_cast<int32_t>(word >> 8 * i & 0xff) ^ top) - top);
  }
};

/// D = A * B + C for a 16 by 8 result. `kTiles` is how many tiles lie along k.
template <typename Elements, unsigned kTiles>
void multiplyMatrices(Warp &warp, const Instruction &inst, Mask) {
  using Row = float __attribute__((vector_size(32)));
  constexpr unsigned kFirstA = 4, kFirstB = kFirstA + 2 * kTiles, kFirstC = kFirstB + kTiles;
  auto words = [&](unsigned operand) { return warp.lanesAt<uint32_t>(inst.operands[operand]); };
  ++warp.block->counters.of(inst)[Mmas];

  alignas(32) std::array<std::array<Lanes<float>, Elements::kCount>, 3 * kTiles> tiles;
  for (unsigned tile = 0; tile < tiles.size(); ++tile) {
    const uint32_t *from = words(kFirstA + tile);
    bool sign = isSigned(tile < 2 * kTiles ? inst.type : inst.sourceType);
    for (unsigned i = 0; i < Elements::kCount; ++i)
      for (unsigned lane = 0; lane < kLanes; ++lane)
        tiles[tile][i][lane] = Elements::get(from[lane], i, sign);
  }

  std::array<std::array<Row, 8>, 2> sums;
  for (unsigned half = 0; half < 2; ++half) {
    std::array<Row, 8> rows{};
    for (unsigned tile = 0; tile < kTiles; ++tile) {
      for (unsigned i = 0; i < Elements::kCount; ++i) {
        const Lanes<float> &a = tiles[2 * tile + half][i], &b = tiles[2 * kTiles + tile][i];
#pragma unroll
        for (unsigned w = 0; w < 4; ++w) {
          Row across = {b[w],      b[4 + w],  b[8 + w],  b[12 + w],
                        b[16 + w], b[20 + w], b[24 + w], b[28 + w]};
          // The products are exact, so fusing them changes nothing.
#pragma unroll
          for (unsigned r = 0; r < 8; ++r) {
#pragma clang fp contract(fast)
            rows[r] += a[4 * r + w] * across;
          }
        }
      }
    }
    sums[half] = rows;
  }

  auto products = std::bit_cast<std::array<std::array<float, 2 * kLanes>, 2>>(sums);
  std::array<Lanes<uint32_t>, 4> results;
  for (unsigned i = 0; i < 4; ++i) {
    const uint32_t *c = words(kFirstC + i);
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      float product = products[i / 2][2 * lane + i % 2];
      if constexpr (std::is_same_v<Elements, ByteElements>) {
        int64_t sum = int64_t{static_cast<int32_t>(c[lane])} + static_cast<int32_t>(product);
        results[i][lane] = inst.saturate ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum;
      } else {
        results[i][lane] =
            std::bit_cast<uint32_t>(canonical(product + std::bit_cast<float>(c[lane])));
      }
    }
  }
  for (unsigned i = 0; i < 4; ++i)
    setLanes(warp, inst.operands[i], kAllLanes, results[i]);
}

template <typename Elements>
Handler multiplier(unsigned tiles) {
  return tiles == 1 ? vectorised<multiplyMatrices<Elements, 1>>()
                    : vectorised<multiplyMatrices<Elements, 2>>();
}

void decodeMma(Decoder &d) {
  Instruction &inst = d.inst;
  for (std::string_view modifier : {"sync", "aligned"})
    d.require(modifier);
  if (d.requireOneOf({"row", "col"}) != 0 || d.requireOneOf({"row", "col"}) != 1)
    d.refuse("must be .row.col");
  unsigned depth = 4 << d.requireOneOf({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"});
  Type sum = d.type({F32, S32});
  inst.type = sum == F32 ? d.type({F16, BF16, TF32}) : d.type({S8, U8});
  inst.sourceType = sum == F32 ? d.type({inst.type}) : d.type({S8, U8});
  d.type({sum});
  inst.saturate = sum == S32 && d.take("satfinite");
  unsigned tiles = depth * bitsOf(inst.type) / 128;
  if (tiles != 1 && tiles != 2)
    d.refuse("has a shape that does not suit its types");
  inst.type == F16 &&tiles == 1 ? d.needs(75, 65) : d.needs(80, 70);

  d.results(sum, 4);
  d.sources(B32, 2 * tiles);
  d.sources(B32, tiles);
  d.sources(sum, 4);
  inst.flow = Flow::WholeWarp;
  inst.role = Role::Mma;
  inst.run = inst.type == F16    ? multiplier<F16Elements>(tiles)
             : inst.type == BF16 ? multiplier<Bf16Elements>(tiles)
             : inst.type == TF32 ? multiplier<Tf32Elements>(tiles)
                                 : multiplier<ByteElements>(tiles);
}

} // namespace

void addMatrixOpcodes(Opcodes &opcodes) {
  opcodes.insert({{"ldmatrix", decodeLdmatrix}, {"mma", decodeMma}});
}

} // namespace ingot::sim
