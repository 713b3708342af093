/* What one core can do at best: multiply-adds of f32 in registers, and reads from memory. */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#if defined(__AVX512F__)
enum { kVectorBytes = 64 };
#elif defined(__AVX__)
enum { kVectorBytes = 32 };
#else
enum { kVectorBytes = 16 };
#endif
typedef float Vector __attribute__((vector_size(kVectorBytes)));
/* For Intel's CPUs, clang would otherwise split vectors of 512 bits, which lowers the peak. */
#define WHOLE_VECTORS __attribute__((min_vector_width(8 * kVectorBytes)))

/* Enough independent sums to hide the latency of two units. */
enum { kSums = 12, kStreams = 4 };

/* The compiler can neither foresee this nor drop what is written to it. */
static volatile Vector opaque;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

WHOLE_VECTORS double multiply_adds_per_second(void) {
  const long turns = 10000000;
  Vector factor = opaque, sums[kSums];
  for (int i = 0; i < kSums; ++i)
    sums[i] = opaque;
  double start = now();
  for (long turn = 0; turn < turns; ++turn)
#pragma unroll
    for (int i = 0; i < kSums; ++i)
      sums[i] = sums[i] * factor + factor;
  for (int i = 0; i < kSums; ++i)
    opaque = sums[i];
  return (double)turns * kSums * kVectorBytes / sizeof(float) / (now() - start);
}

/* Gives 0 if there is no memory for it. */
WHOLE_VECTORS double bytes_per_second(void) {
  const size_t bytes = (size_t)512 << 20, length = bytes / sizeof(Vector) / kStreams;
  Vector *data = aligned_alloc((size_t)2 << 20, bytes), sums[kStreams] = {0};
  if (!data)
    return 0;
  madvise(data, bytes, MADV_HUGEPAGE);
  memset(data, 0x3F, bytes);
  double start = now();
  for (size_t i = 0; i < length; ++i)
#pragma unroll
    for (int stream = 0; stream < kStreams; ++stream)
      sums[stream] += data[stream * length + i];
  double seconds = now() - start;
  for (int stream = 0; stream < kStreams; ++stream)
    opaque = sums[stream] * 0;
  free(data);
  return (double)bytes / seconds;
}
