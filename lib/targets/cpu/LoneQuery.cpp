// Vectors run along the rows of keys and values, each of which is read once. A vector's worth of
// keys is scored at a time, so that one tree of shuffles adds up the lanes of all their products.

#include "lib/targets/cpu/LoneQuery.h"
#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/Reductions.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace ingot::cpu {
using namespace graph;
using codegen::Combiner;

/// The vectors of a result that are summed side by side, and the most that a key may have.
constexpr int64_t kSumVectors = 8, kMaxKeyVectors = 64;

Shape indexInBatch(ArrayRef<Dim> batch, const Dim &row, const Dim &column) {
  Shape index(batch);
  index.append({row, column});
  return index;
}

Value readInBatch(Kernel &kernel, Value matrix, ArrayRef<Dim> batch, const Dim &row,
                  const Dim &column) {
  return kernel.elements.at(
      matrix, codegen::broadcastIndex(indexInBatch(batch, row, column), shapeOf(matrix)));
}

bool LoneQuery::suits(Kernel &kernel) {
  auto op = cast<AttentionOp>(kernel.anchor);
  int64_t lanes = kernel.schedule.lanes;
  return llvm::all_of(ValueRange({op.getKey(), op.getValue()}), [&](Value matrix) {
    int64_t length = shapeOf(matrix).back().asConstant().value_or(0);
    Shape row(rankOf(matrix), 0);
    row.back() = kernel.e.lane(lanes);
    return length > 0 && length % lanes == 0 && length <= kMaxKeyVectors * lanes &&
           kernel.elements.locate(matrix, row);
  });
}

LoneQuery::LoneQuery(Kernel &kernel)
    : kernel(kernel), e(kernel.e), op(kernel.anchor), lanes(kernel.schedule.lanes),
      keyCount(shapeOf(op.getKey()).end()[-2]),
      scores(kernel.scratch(e.builder.getF32Type(), roundUp(keyCount, lanes))),
      outputs(kernel.scratch(e.builder.getF32Type(), shapeOf(op).back())) {}

Value LoneQuery::read(Value matrix, const Dim &row, const Dim &column) {
  return readInBatch(kernel, matrix, batch, row, column);
}

void LoneQuery::attend(ArrayRef<Dim> index, const Dim &row) {
  batch = Shape(index);
  computeScores(row);
  finish(row, exponentiate(row));
}

/// Lane i of the result is the sum of the lanes of vector i.
static Value sumEach(Emitter &e, Values vectors) {
  int64_t lanes = vectors.size();
  auto everyOther = [&](size_t pair, int64_t first) {
    return e.join({vectors[pair], vectors[pair + 1]},
                  llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) { return 2 * i + first; }));
  };
  for (; vectors.size() > 1; vectors.truncate(vectors.size() / 2))
    for (size_t pair = 0; pair < vectors.size(); pair += 2) {
      Value even = everyOther(pair, 0);
      vectors[pair / 2] = e.add(even, everyOther(pair, 1));
    }
  return vectors.front();
}

void LoneQuery::computeScores(const Dim &row) {
  int64_t vectors = shapeOf(op.getKey()).back().constant() / lanes;
  auto query = llvm::map_to_vector(llvm::seq(vectors), [&](int64_t v) {
    return e.mul(read(op.getQuery(), row, vectorAt(v)), number(op.getScale().convertToDouble()));
  });
  e.loop(ceilDiv(keyCount, lanes), [&](const Dim &group) {
    auto products = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) {
      Dim key = e.pin(minOf(group * lanes + i, keyCount - 1), keyCount);
      Value sum = e.splat(number(0), lanes);
      for (auto [v, part] : llvm::enumerate(query))
        sum = e.fma(part, read(op.getKey(), key, vectorAt(int64_t(v))), sum);
      return sum;
    });
    e.store(scores, vectorAt(group), sumEach(e, products));
  });
}

/// Turns the scores into weights, and gives their sum.
Value LoneQuery::exponentiate(const Dim &row) {
  Type real = e.builder.getF32Type();
  Value maximum =
      kernel.reduceAlong(keyCount, {Combiner::Max, real, /*dropsNans=*/true}, [&](const Dim &key) {
        Value score = e.load(scores, key);
        if (!op.getMask())
          return score;
        score = e.add(score, read(op.getMask(), row, key));
        e.store(scores, key, score);
        return score;
      });
  Value shift = codegen::shiftFor(e, maximum);
  return kernel.reduceAlong(keyCount, {Combiner::Sum, real}, [&](const Dim &key) {
    Value weight = e.create<math::ExpOp>(e.sub(e.load(scores, key), shift));
    e.store(scores, key, codegen::countedWeight(e, op, weight));
    return weight;
  });
}

void LoneQuery::finish(const Dim &row, Value sum) {
  int64_t vectors = shapeOf(op).back().constant() / lanes;
  for (int64_t first = 0; first < vectors; first += kSumVectors) {
    Values zeros(std::min(vectors - first, kSumVectors), e.splat(number(0), lanes));
    Values totals = e.loop(keyCount, zeros, [&](const Dim &key, Values running) {
      Value weight = e.loadRepeated(scores, key, lanes);
      for (auto [v, total] : llvm::enumerate(running))
        total = e.fma(weight, read(op.getValue(), key, vectorAt(first + int64_t(v))), total);
      return running;
    });
    for (auto [v, total] : llvm::enumerate(totals))
      e.store(outputs, vectorAt(first + int64_t(v)), total);
  }
  Value scale = codegen::inverseOfWeights(e, op, sum);
  e.loop(vectors, [&](const Dim &v) {
    Value result = e.mul(e.load(outputs, vectorAt(v)), scale);
    kernel.elements.finish(indexInBatch(batch, row, vectorAt(v)),
                           codegen::roundTo(e, result, elementOf(op)));
  });
}

} // namespace ingot::cpu
