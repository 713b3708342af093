// C = A * B^T on tensor cores. Which lane holds which element comes from the layouts in CuTe's
// traits alone; its tiled algorithms would do the same, but take a minute to compile.
// A block computes 64 by 64 results, 16 rows in each warp, from two stages of 128 bytes along k.

#include <cute/tensor.hpp>

using namespace cute;

/// An operand's rows lie along k, or, if it is transposed, along m or n.
enum class Storage { Swizzled, Naive, Transposed };

template <class T, Storage kStorage>
struct Operand {
  static constexpr int kDepth = 128 / sizeof(T);
  static constexpr bool kTransposed = kStorage == Storage::Transposed;

  __device__ uint128_t &at(int step, int byte) const {
    Swizzle<kStorage == Storage::Naive ? 0 : 3, 4, 3> swizzle;
    return *reinterpret_cast<uint128_t *>(shared + step % 2 * 64 * 128 + swizzle(byte));
  }

  __device__ void fetch(int step) const {
    for (int round = 0; round < 4; ++round) {
      int piece = round * 128 + threadIdx.x, row = piece / 8, column = piece % 8 * 16 / sizeof(T);
      const T *from = global + (kTransposed ? (step * kDepth + row) * rows + first + column
                                            : (first + row) * depth + step * kDepth + column);
      SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>::copy(*reinterpret_cast<const uint128_t *>(from),
                                                 at(step, 16 * piece));
    }
  }

  /// Each lane gives the address of the element that `Load` hands on to where `Fragment` wants it.
  template <class Load, class Fragment, int kRows, int kCount>
  __device__ void load(uint32_t (&registers)[kCount], int step, int row, int k) const {
    using Traits = Copy_Traits<Load>;
    constexpr int kEach = std::extent_v<typename Load::DRegisters>;
    int bit = typename Traits::SrcLayout{}(threadIdx.x % 32, 0);
    int receiver = right_inverse(typename Traits::DstLayout{})(bit);
    for (int i = 0; i < kCount; i += kEach) {
      int element = Fragment{}(receiver % 32, (receiver / 32 + 32 * i) / sizeof_bits_v<T>);
      int r = row + element % kRows, c = k + element / kRows;
      uint128_t *from = &at(step, kTransposed ? c * 128 + r * sizeof(T) : r * 128 + c * sizeof(T));
      uint32_t *to = registers + i;
      detail::explode(Load::copy, from, make_int_sequence<1>{}, to, make_int_sequence<kEach>{});
    }
  }

  const T *global;
  char *shared;
  int first, rows, depth;
};

template <class Mma, class LoadA, class LoadB, Storage kStorage = Storage::Swizzled>
__device__ void multiply(void *c, const void *a, const void *b, int m, int n, int k) {
  using Traits = MMA_Traits<Mma>;
  using T = uint_bit_t<sizeof_bits_v<typename Traits::ValTypeA>>;
  extern __shared__ __align__(128) char memory[];
  Operand<T, kStorage> left{static_cast<const T *>(a), memory, int(blockIdx.x * 64), m, k};
  Operand<T, kStorage> right{static_cast<const T *>(b), memory + 16384, int(blockIdx.y * 64), n, k};
  typename Mma::CRegisters sums[8] = {};
  int row = threadIdx.x / 32 * 16, steps = k / left.kDepth;

#pragma unroll 1
  for (int step = -1; step < steps; ++step) {
    if (step + 1 < steps) {
      left.fetch(step + 1);
      right.fetch(step + 1);
    }
    cp_async_fence();
    if (step < 0)
      continue;
    cp_async_wait<1>();
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < left.kDepth; i += size<2>(typename Traits::Shape_MNK{})) {
      typename Mma::ARegisters x;
      typename Mma::BRegisters y;
      left.template load<LoadA, typename Traits::ALayout, 16>(x, step, row, i);
      for (int j = 0; j < 8; ++j) {
        right.template load<LoadB, typename Traits::BLayout, 8>(y, step, 8 * j, i);
        detail::explode(Mma::fma, sums[j], make_int_sequence<4>{}, x,
                        make_int_sequence<sizeof x / 4>{}, y, make_int_sequence<sizeof y / 4>{},
                        sums[j], make_int_sequence<4>{});
      }
    }
    __syncthreads();
  }

  auto *out = static_cast<std::remove_extent_t<typename Mma::CRegisters> *>(c);
  for (int j = 0; j < 8; ++j) {
    for (int i = 0; i < 4; ++i) {
      int element = typename Traits::CLayout{}(threadIdx.x % 32, i);
      out[(left.first + row + element % 16) * n + right.first + 8 * j + element / 16] = sums[j][i];
    }
  }
}

#define KERNEL(name, ...)                                                                          \
  extern "C" __global__ void name(void *c, const void *a, const void *b, int m, int n, int k) {    \
    multiply<__VA_ARGS__>(c, a, b, m, n, k);                                                       \
  }

using X1 = SM75_U32x1_LDSM_N;
using X2 = SM75_U32x2_LDSM_N;
using X4 = SM75_U32x4_LDSM_N;
using X1T = SM75_U16x2_LDSM_T;
using X2T = SM75_U16x4_LDSM_T;
using X4T = SM75_U16x8_LDSM_T;

KERNEL(f16, SM80_16x8x16_F32F16F16F32_TN, X4, X2)
KERNEL(f16_naive, SM80_16x8x16_F32F16F16F32_TN, X4, X2, Storage::Naive)
KERNEL(f16_transposed, SM80_16x8x16_F32F16F16F32_TN, X4T, X2T, Storage::Transposed)
KERNEL(f16_k8_transposed, SM80_16x8x8_F32F16F16F32_TN, X2T, X1T, Storage::Transposed)
KERNEL(bf16, SM80_16x8x16_F32BF16BF16F32_TN, X4, X2)
KERNEL(tf32, SM80_16x8x8_F32TF32TF32F32_TN, X4, X2)
KERNEL(tf32_k4, SM80_16x8x4_F32TF32TF32F32_TN, X2, X1)
KERNEL(s8_s8, SM80_16x8x32_S32S8S8S32_TN, X4, X2)
KERNEL(s8_u8, SM80_16x8x32_S32S8U8S32_TN, X2, X1)
KERNEL(u8_s8, SM80_16x8x32_S32U8S8S32_TN, X1, X2)
KERNEL(u8_u8, SM80_16x8x32_S32U8U8S32_TN, X4, X2)
KERNEL(s8_s8_k16, SM80_16x8x16_S32S8S8S32_TN, X2, X1)
