// CUTLASS's own GEMM kernels, whole: the multi-stage pipeline, ragged edges by zero fill, and the
// epilogue through shared memory. All matrices are row-major, and a block computes 128 by 64.

#include <cutlass/gemm/device/gemm.h>

using namespace cutlass;
using gemm::GemmShape;

template <class Element, int kAlignment, class Unit, class Block, class Warp, class Instruction,
          int kVector, gemm::SharedMemoryClearOption kClear>
using Product = typename gemm::kernel::DefaultGemm<
    Element, layout::RowMajor, kAlignment, Element, layout::RowMajor, kAlignment, float,
    layout::RowMajor, float, Unit, arch::Sm80, Block, Warp, Instruction,
    epilogue::thread::LinearCombination<float, kVector>,
    gemm::threadblock::GemmIdentityThreadblockSwizzle<>, /*Stages=*/3, /*SplitKSerial=*/false,
    arch::OpMultiplyAdd, kClear>::GemmKernel;

template <class Product, class Element>
__device__ void run(float *c, Element *a, Element *b, int m, int n, int k) {
  typename Product::Params parameters({m, n, k}, {int(gridDim.x), int(gridDim.y), 1}, {a, k},
                                      {b, n}, {c, n}, {c, n});
  extern __shared__ __align__(128) char memory[];
  static_assert(sizeof(typename Product::SharedStorage) <= 80 * 1024);
  static_assert(Product::kThreadCount == 128);
  Product()(parameters, *reinterpret_cast<typename Product::SharedStorage *>(memory));
}

extern "C" __global__ void f16(float *c, half_t *a, half_t *b, int m, int n, int k) {
  run<Product<half_t, 8, arch::OpClassTensorOp, GemmShape<128, 64, 64>, GemmShape<64, 32, 64>,
              GemmShape<16, 8, 16>, 4, gemm::SharedMemoryClearOption::kZfill>>(c, a, b, m, n, k);
}

extern "C" __global__ void f32(float *c, float *a, float *b, int m, int n, int k) {
  run<Product<float, 1, arch::OpClassSimt, GemmShape<128, 64, 8>, GemmShape<64, 32, 8>,
              GemmShape<1, 1, 1>, 1, gemm::SharedMemoryClearOption::kNone>>(c, a, b, m, n, k);
}
