// Symbolic integers simplify where kernels need it, and never change a value.

#include "dialects/graph/Dim.h"

#include "llvm/Support/MathExtras.h"

#include <gtest/gtest.h>
#include <random>

namespace ingot {

static void PrintTo(const Dim &dim, std::ostream *os) { *os << dim.str(); }

namespace {
const Dim kBatch = Dim::symbol("batch"), kSeq = Dim::symbol("seq");

TEST(Dim, DividesAnyNumberOfTermsByANumber) {
  Dim sum;
  for (int index = 0; index < 100; ++index)
    sum = sum + Dim::symbol("s" + std::to_string(index)) * (index + 1);
  EXPECT_EQ(floorDiv(sum * 64 + 63, 64), sum);
  EXPECT_EQ(mod(sum * 64 - 1, 64), Dim(63));
}

TEST(Dim, EqualValuesHaveOneForm) {
  EXPECT_EQ((kBatch + 1) * (kSeq - 2), kSeq * kBatch - 2 + kSeq - kBatch * 2);
  EXPECT_EQ(minOf(kSeq, kBatch), minOf(kBatch, kSeq));
  EXPECT_EQ(floorDiv(kSeq - 1, 2) + 1, ceilDiv(kSeq, 2));
  EXPECT_EQ(floorDiv(floorDiv(kSeq, 2), 3), floorDiv(kSeq, 6));
  EXPECT_NE(floorDiv(kSeq, 2) * 2, kSeq);
}

TEST(Dim, DividesExactly) {
  EXPECT_EQ(floorDiv(kBatch * kSeq * 384, kBatch * 12), kSeq * 32);
  EXPECT_EQ(floorDiv(kBatch * (kSeq - 2), kSeq - 2), kBatch);
  EXPECT_EQ(floorDiv(-7, 2), Dim(-4));
  EXPECT_EQ(mod(-7, 2), Dim(1));
}

TEST(Dim, ProvesOnlyWhatHolds) {
  EXPECT_TRUE(provablyAtMost(minOf(kSeq, 512), kSeq));
  EXPECT_TRUE(provablyLess(Dim::variable(0, kSeq), kSeq));
  EXPECT_TRUE(provablyAtMost(0, mod(kSeq, 7)));
  EXPECT_TRUE(provablyLess(mod(kSeq * -1, 7), 7));
  EXPECT_FALSE(provablyLess(mod(kSeq, 7), 6));
  EXPECT_FALSE(provablyLess(0, kSeq));
  EXPECT_FALSE(provablyAtMost(kSeq, kSeq * kBatch));
}

TEST(Dim, AReshapeCostsNothing) {
  Shape from{kBatch, kSeq, 12, 32}, to{kBatch * kSeq, 384};
  Shape index{Dim::variable(0, kBatch), Dim::variable(1, kSeq), Dim::variable(2, 12),
              Dim::variable(3, 32)};
  EXPECT_EQ(delinearize(linearize(index, from), to),
            (Shape{index[0] * kSeq + index[1], index[2] * 32 + index[3]}));
  Dim position = Dim::variable(4, product(from));
  EXPECT_EQ(linearize(delinearize(position, from), from), position);
}

TEST(Dim, AnAlignedVectorStaysInOneRow) {
  Dim lane = Dim::variable(0, 8), index = Dim::variable(1, std::nullopt) * 8 + lane;
  EXPECT_EQ(floorDiv(index, 32).strideOf(lane), Dim(0));
  EXPECT_EQ(mod(index, 32).strideOf(lane), Dim(1));
  EXPECT_EQ(mod(index, 12).strideOf(lane), std::nullopt);
}

TEST(Dim, PrintsAnyNameAsText) {
  EXPECT_EQ((kSeq * 2 - Dim::symbol("a \"b\"") + 1).str(), "-\"a \\22b\\22\" + 2*seq + 1");
}

/// Builds random expressions twice: symbolically, and as the plain integers that they stand for.
class RandomExpressions {
public:
  explicit RandomExpressions(unsigned seed) : random(seed) {
    for (int64_t id = 0; id < 2; ++id)
      leaves.emplace_back(Dim::symbol("s" + std::to_string(id)), 1 + below(9));
    for (int64_t id = 0; id < 3; ++id) {
      auto [extent, size] = positive();
      leaves.emplace_back(Dim::variable(id, extent), below(size));
    }
  }

  std::pair<Dim, int64_t> next(int depth) {
    if (depth == 0)
      return below(4) ? leaves[below(leaves.size())] : number(below(13) - 4);
    auto [a, x] = next(depth - 1);
    int64_t kind = below(8);
    auto [b, y] = kind < 3 ? positive() : next(below(depth));
    const std::function<std::pair<Dim, int64_t>()> forms[] = {
        [&] { return std::pair(floorDiv(a, b), llvm::divideFloorSigned(x, y)); },
        [&] { return std::pair(mod(a, b), x - y * llvm::divideFloorSigned(x, y)); },
        [&] { return std::pair(a * b, x * y); },
        [&] { return std::pair(a + b, x + y); },
        [&] { return std::pair(a * 4 + b, x * 4 + y); },
        [&] { return std::pair(a - b, x - y); },
        [&] { return std::pair(minOf(a, b), std::min(x, y)); },
        [&] { return std::pair(maxOf(a, b), std::max(x, y)); }};
    return forms[kind]();
  }

  Dim evaluate(const Dim &dim) const {
    return dim.substitute([&](const Dim::Atom &atom) {
      return Dim(leaves[atom.name.empty() ? 2 + atom.id : atom.name[1] - '0'].second);
    });
  }

private:
  int64_t below(int64_t limit) { return random() % limit; }
  static std::pair<Dim, int64_t> number(int64_t value) { return {value, value}; }
  std::pair<Dim, int64_t> positive() {
    int64_t factor = 1 + below(4), offset = below(2);
    auto [symbol, value] = leaves[below(2)];
    return below(2) ? number(factor * (1 + below(4)))
                    : std::pair(symbol * factor + offset, value * factor + offset);
  }

  std::mt19937 random;
  std::vector<std::pair<Dim, int64_t>> leaves;
};

TEST(Dim, SimplifyingAndProvingAreSound) {
  for (unsigned seed = 0; seed < 20000; ++seed) {
    RandomExpressions expressions(seed);
    auto [dim, value] = expressions.next(4);
    ASSERT_EQ(expressions.evaluate(dim), Dim(value)) << "seed " << seed << ": " << dim.str();
    ASSERT_TRUE(value >= 0 || !dim.isProvablyNonNegative()) << "seed " << seed << ": " << dim.str();
  }
}
} // namespace

} // namespace ingot
