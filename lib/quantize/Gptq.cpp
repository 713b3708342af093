// Error-compensated rounding, after Frantar et al.'s GPTQ in the form of Chee et al.'s LDLQ.
//
// With errors E = W - Q and moments H = L L^T, the layer's squared error is |E L|^2. Column k of
// E L is  E[k] L[k,k] + sum(E[j] L[j,k] for j > k).  So going from the last column to the first,
// the best Q[k] is the point nearest to  W[k] + sum(E[j] L[j,k] for j > k) / L[k,k].  That takes
// one Cholesky factorisation, and no inverse.

#include "lib/quantize/Weights.h"

#include <Eigen/Cholesky>
#include <numeric>

namespace ingot::quantize {

/// The share of the mean of H's diagonal that is added to it. Without that, few samples would leave
/// directions in which the weights could drift for free.
constexpr float kDamping = 0.02F;
/// Errors reach the columns outside a block as one matrix product.
constexpr int64_t kBlock = 64;

void compensateErrors(const Matrix &weights, std::span<float> moments, QuantizedMatrix &rounded) {
  int64_t rows = weights.rows, columns = weights.columns();
  Eigen::Map<Eigen::MatrixXf> h(moments.data(), columns, columns);
  if (!h.allFinite())
    return;
  // The columns that matter most go first, while most others can still make up for them.
  Eigen::PermutationMatrix<Eigen::Dynamic> permutation(columns);
  std::span order(permutation.indices().data(), columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int k) { return std::pair(h(k, k), k); });
  h = permutation.transpose() * h;
  h = h * permutation;
  h.diagonal().array() += kDamping * h.diagonal().mean();
  // It fails only where the inputs were all zeros. Nearest rounding then stands.
  if (Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>>(h).info() != Eigen::Success)
    return;

  Eigen::MatrixXf carried = Eigen::MatrixXf::Zero(rows, columns), errors(rows, kBlock);
  for (int64_t end = columns; end > 0; end -= kBlock) {
    int64_t begin = std::max<int64_t>(end - kBlock, 0), width = end - begin;
    for (int64_t k = end - 1; k >= begin; --k) {
      for (int64_t row = 0; row < rows; ++row) {
        int64_t position = row * columns + order[k];
        float weight = weights.values[position];
        Grid grid = rounded.gridOf(position);
        int32_t code = grid.encode(weight + carried(row, k) / h(k, k), rounded.format);
        rounded.codes[position] = uint8_t(code);
        errors(row, k - begin) = weight - grid.decode(code);
      }
      for (int64_t j = begin; j < k; ++j)
        carried.col(j) += errors.col(k - begin) * h(k, j);
    }
    carried.leftCols(begin).noalias() += errors.leftCols(width) * h.block(begin, 0, width, begin);
  }
}

} // namespace ingot::quantize
