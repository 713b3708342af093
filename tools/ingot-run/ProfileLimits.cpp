// Loops of nothing but multiply-adds, or nothing but loads, in the widest vectors that the CPU has.

#include "tools/ingot-run/ProfileLimits.h"

#include "runtime/CpuFeatures.h"
#include "runtime/Memory.h"
#include "runtime/ThreadPool.h"
#include "runtime/Timeline.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>

namespace ingot::cli {
namespace {

/// Enough independent sums to hide the latency of two units, in 16 registers.
constexpr int kSums = 12;
constexpr int kTurns = 200'000, kTries = 7;
constexpr size_t kLeastFootprint = size_t{64} << 10, kMostFootprint = size_t{256} << 20;

template <int Bytes>
struct Lanes {
  using Vector [[gnu::vector_size(Bytes)]] = float;
};

/// Gives its multiply-adds. The compiler can neither foresee `opaque` nor drop what it receives.
template <int Bytes>
[[gnu::always_inline]] inline double multiplyFloats() {
  volatile typename Lanes<Bytes>::Vector opaque = {};
  typename Lanes<Bytes>::Vector factor = opaque, sums[kSums];
  for (auto &sum : sums)
    sum = opaque;
  for (int turn = 0; turn < kTurns; ++turn)
#pragma GCC unroll 16
    for (auto &sum : sums)
      sum = sum * factor + factor;
  for (auto &sum : sums)
    opaque = sum;
  return double{kTurns} * kSums * Bytes / sizeof(float);
}

/// Reads four streams at once, as a product's tiles do.
template <int Bytes>
[[gnu::always_inline]] inline void readAll(runtime::Bytes memory) {
  const auto *data =
      reinterpret_cast<const volatile typename Lanes<Bytes>::Vector *>(memory.data());
  size_t length = memory.size() / Bytes / 4;
  for (size_t i = 0; i < length; ++i)
#pragma GCC unroll 16
    for (size_t stream = 0; stream < 4; ++stream) [[maybe_unused]]
      auto loaded = data[stream * length + i];
}

struct Loops {
  double (*multiply)() = [] { return multiplyFloats<16>(); };
  void (*read)(runtime::Bytes) = [](runtime::Bytes memory) { readAll<16>(memory); };
  double (*multiplyBytes)() = nullptr;
};

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] double multiply256() { return multiplyFloats<32>(); }
[[gnu::target("avx2")]] void read256(runtime::Bytes memory) { readAll<32>(memory); }
// For Intel's CPUs, clang would otherwise split vectors of 512 bits.
[[gnu::target("avx512f"), clang::min_vector_width(512)]] double multiply512() {
  return multiplyFloats<64>();
}
[[gnu::target("avx512f"), clang::min_vector_width(512)]] void read512(runtime::Bytes memory) {
  readAll<64>(memory);
}

/// `STEP` adds the products of `factor`'s bytes to `sum`, with the instructions that kernels use.
// NOLINTBEGIN(bugprone-macro-parentheses): `asm` takes only a string literal.
#define INGOT_BYTE_LOOP(NAME, FEATURE, BYTES, STEP)                                                \
  [[gnu::target(FEATURE), clang::min_vector_width(8 * (BYTES))]] double NAME() {                   \
    Lanes<BYTES>::Vector factor = {}, spare = {}, sums[kSums] = {};                                \
    for (int turn = 0; turn < kTurns; ++turn)                                                      \
      _Pragma("GCC unroll 16") for (auto &sum : sums) asm volatile(                                \
          STEP : [sum] "+x"(sum), [spare] "=&x"(spare) : [factor] "x"(factor));                    \
    return double{kTurns} * kSums * (BYTES);                                                       \
  }
// NOLINTEND(bugprone-macro-parentheses)
INGOT_BYTE_LOOP(dot512, "avx512vnni", 64, "vpdpbusd %[factor], %[factor], %[sum]")
INGOT_BYTE_LOOP(dot256, "avxvnni", 32, "%{vex%} vpdpbusd %[factor], %[factor], %[sum]")
#define INGOT_PAIRS                                                                                \
  "vpmaddubsw %[factor], %[factor], %[spare]; vpmaddwd %[factor], %[spare], %[spare];"             \
  "vpaddd %[spare], %[sum], %[sum]"
INGOT_BYTE_LOOP(pairs512, "avx512bw", 64, INGOT_PAIRS)
INGOT_BYTE_LOOP(pairs256, "avx2", 32, INGOT_PAIRS)

Loops chooseLoops() {
  auto has = [cpu = runtime::detectCpu()](std::string_view name) {
    return std::ranges::find(cpu.features, name, &runtime::CpuFeature::name)->usable;
  };
  if (has("avx512bw"))
    return {multiply512, read512, has("avx512vnni") ? dot512 : pairs512};
  if (has("avx2") && has("fma"))
    return {multiply256, read256, has("avxvnni") ? dot256 : pairs256};
  return {};
}
#else
Loops chooseLoops() { return {}; }
#endif

/// Does one thread's work, and says how much that was.
using Work = std::function<double(int64_t thread)>;

/// On the threads that would run a model's kernels.
double bestRate(runtime::ThreadPool &pool, const Work &work) {
  std::vector<double> done(pool.size());
  std::array words{std::bit_cast<int64_t>(&work), std::bit_cast<int64_t>(done.data())};
  abi::Kernel kernel = [](const int64_t *words, int64_t begin, int64_t end, void *, abi::Fault *) {
    for (int64_t task = begin; task < end; ++task)
      std::bit_cast<double *>(words[1])[task] = (*std::bit_cast<const Work *>(words[0]))(task);
  };
  runtime::ThreadPool::Run keepAwake(pool);
  double best = 0;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    abi::Fault unused{};
    int64_t start = runtime::Timeline::now();
    pool.launch(kernel, {.tasks = pool.size(), .grain = 1, .words = words.data()}, unused);
    best = std::max(best, done[0] * pool.size() * 1e9 /
                              static_cast<double>(runtime::Timeline::now() - start));
  }
  return best;
}

} // namespace

MachineLimits measureLimits(int threads, double largest) {
  runtime::ThreadPool pool(threads, threads);
  Loops loops = chooseLoops();
  MachineLimits limits{bestRate(pool, [&](int64_t) { return loops.multiply(); })};
  if (loops.multiplyBytes)
    limits.byteMultiplyAdds = bestRate(pool, [&](int64_t) { return loops.multiplyBytes(); });

  runtime::Buffer buffer;
  size_t footprint = kLeastFootprint * threads;
  do {
    // Pages that were never written would all be the same one.
    auto *data = static_cast<std::byte *>(std::memset(buffer.reserve(footprint), 1, footprint));
    size_t share = footprint / threads, passes = 1 + (size_t{32} << 20) / share;
    auto read = [&](int64_t thread) {
      for (size_t pass = 0; pass < passes; ++pass)
        loops.read({data + thread * share, share});
      return static_cast<double>(passes * share);
    };
    limits.bandwidths.push_back({footprint, bestRate(pool, read)});
    footprint *= 2;
  } while (footprint <= kMostFootprint && static_cast<double>(footprint) <= largest);
  return limits;
}

} // namespace ingot::cli
