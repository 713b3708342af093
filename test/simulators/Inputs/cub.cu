// CUB's collectives, and the patterns of divergence and of global synchronisation around them.

#include <cub/block/block_histogram.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#define KERNEL extern "C" __global__ void

__device__ int position() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class T, int kThreads, cub::BlockReduceAlgorithm kAlgorithm>
__device__ T blockSum(T value) {
  using Reduce = cub::BlockReduce<T, kThreads, kAlgorithm>;
  __shared__ typename Reduce::TempStorage storage;
  return Reduce(storage).Sum(value);
}

#define BLOCK_SUM(name, T, threads, algorithm)                                                     \
  KERNEL name(T *out, const T *in) {                                                               \
    T sum = blockSum<T, threads, cub::algorithm>(in[position()]);                                  \
    if (threadIdx.x == 0)                                                                          \
      out[blockIdx.x] = sum;                                                                       \
  }
BLOCK_SUM(sum_f32, float, 1024, BLOCK_REDUCE_WARP_REDUCTIONS)
BLOCK_SUM(sum_i32, int, 100, BLOCK_REDUCE_WARP_REDUCTIONS)
BLOCK_SUM(sum_i64, long long, 256, BLOCK_REDUCE_RAKING)
BLOCK_SUM(sum_f64, double, 128, BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY)

#define BLOCK_SCAN(name, T, threads, algorithm)                                                    \
  KERNEL name(T *out, const T *in) {                                                               \
    using Scan = cub::BlockScan<T, threads, cub::algorithm>;                                       \
    __shared__ typename Scan::TempStorage storage;                                                 \
    Scan(storage).InclusiveSum(in[position()], out[position()]);                                   \
  }
BLOCK_SCAN(scan_f32, float, 256, BLOCK_SCAN_WARP_SCANS)
BLOCK_SCAN(scan_i32, int, 128, BLOCK_SCAN_RAKING)
BLOCK_SCAN(scan_i64, long long, 256, BLOCK_SCAN_RAKING_MEMOIZE)

// Logical warps of 8 lanes shuffle under member masks of their own.
KERNEL warp_scan(int *out, const int *in) {
  using Scan = cub::WarpScan<int, 8>;
  __shared__ typename Scan::TempStorage storage[8];
  Scan(storage[threadIdx.x / 8]).InclusiveSum(in[position()], out[position()]);
}

// Logical warps of 7 lanes go through shared memory, with bar.warp.sync under a partial mask.
KERNEL warp_sum(int *out, const int *in) {
  using Reduce = cub::WarpReduce<int, 7>;
  __shared__ typename Reduce::TempStorage storage;
  if (threadIdx.x < 7)
    if (int sum = Reduce(storage).Sum(in[position()]); threadIdx.x == 0)
      out[blockIdx.x] = sum;
}

KERNEL sort(int *out, const int *in) {
  using Sort = cub::BlockRadixSort<int, 128, 4>;
  __shared__ typename Sort::TempStorage storage;
  int4 vector = reinterpret_cast<const int4 *>(in)[position()];
  int keys[] = {vector.x, vector.y, vector.z, vector.w};
  Sort(storage).Sort(keys);
  reinterpret_cast<int4 *>(out)[position()] = {keys[0], keys[1], keys[2], keys[3]};
}

KERNEL histogram(unsigned *out, const unsigned char *in) {
  __shared__ unsigned counts[128];
  unsigned char samples[] = {in[position()]};
  cub::BlockHistogram<unsigned char, 128, 1, 128, cub::BLOCK_HISTO_ATOMIC>().Histogram(samples,
                                                                                       counts);
  __syncthreads();
  out[position()] = counts[threadIdx.x];
}

// The last block to arrive adds up what the others left, and leaves the counter zero.
KERNEL sum_by_last_block(int *out, const int *in, volatile int *parts, unsigned *counter) {
  int sum = blockSum<int, 128, cub::BLOCK_REDUCE_WARP_REDUCTIONS>(in[position()]);
  bool last = false;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = sum;
    __threadfence();
    last = atomicInc(counter, gridDim.x - 1) == gridDim.x - 1;
  }
  if (!__syncthreads_or(last))
    return;
  sum = 0;
  for (int i = threadIdx.x; i < gridDim.x; i += blockDim.x)
    sum += parts[i];
  sum = blockSum<int, 128, cub::BLOCK_REDUCE_WARP_REDUCTIONS>(sum);
  if (threadIdx.x == 0)
    *out = sum;
}

__device__ __noinline__ int collatzSteps(unsigned n) {
  for (int steps = 0;; ++steps) {
    if (n == 1)
      return steps;
    n = n % 2 ? 3 * n + 1 : n / 2;
  }
}

// Every lane leaves the loop at its own time, and then all must meet again.
KERNEL diverge(int *out, const unsigned *in) {
  int steps = collatzSteps(in[position()]);
  int *row = out + 6 * position();
  row[0] = __shfl_xor_sync(~0U, steps, 5);
  row[1] = __ballot_sync(~0U, steps % 2);
  row[2] = __reduce_max_sync(~0U, steps);
  row[3] = __syncthreads_count(steps > 50);
  row[4] = __all_sync(~0U, steps > 5) + 2 * __any_sync(~0U, steps > 150);
  row[5] = __match_any_sync(~0U, steps % 3);
}
