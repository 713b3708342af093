// Operators that have no meaning in a compiled model, each with the reason.

#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

static Value refuseRandom(Node &node, Builder &) {
  return node.fail("draws random numbers, but a compiled model is deterministic; draw them outside "
                   "the model, and pass them as an input");
}

static Value refuseBackward(Node &node, Builder &) {
  return node.fail(
      "computes a gradient, but only inference is supported; export the forward pass alone");
}

static Value refuseComplex(Node &node, Builder &) {
  return node.fail("works on complex numbers, which are not supported; keep the real and the "
                   "imaginary parts in tensors of their own");
}

static Value refuseResize(Node &node, Builder &) {
  return node.fail("changes the size of a tensor's storage; use reshape, narrow or pad instead");
}

static Value refuseLayoutTest(Node &node, Builder &) {
  return node.fail("asks how a tensor lies in memory, which the compiler decides; call "
                   "contiguous() without the test");
}

static constexpr Operator kOperators[] = {
    {"resize resize_as", refuseResize},
    {"sym_is_contiguous", refuseLayoutTest},
    {"rand rand_like randn randn_like randint randint_like randperm random", refuseRandom},
    {"bernoulli cauchy exponential geometric log_normal multinomial normal poisson uniform",
     refuseRandom},
    {"_adaptive_avg_pool2d_backward avg_pool2d_backward max_pool2d_with_indices_backward",
     refuseBackward},
    {"convolution_backward embedding_dense_backward", refuseBackward},
    {"native_group_norm_backward native_layer_norm_backward", refuseBackward},
    {"_fft_c2c _fft_c2r _fft_r2c complex polar view_as_complex view_as_real", refuseComplex},
    {"fft_fft fft_fft2 fft_fftn fft_ifft fft_ifft2 fft_ifftn", refuseComplex},
    {"fft_rfft fft_rfft2 fft_rfftn fft_irfft fft_irfft2 fft_irfftn", refuseComplex},
};

ArrayRef<Operator> refusedOperators() { return kOperators; }

} // namespace ingot::frontends::torch
