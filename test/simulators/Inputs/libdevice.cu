// A kernel for each of libdevice's functions in f32 and f64. They are built from approximate
// instructions, directed rounding, bit tricks, tables, local arrays and carry chains.

#define KERNEL(name, T, call)                                                                      \
  extern "C" __global__ void name(T *out, const T *xs, const T *ys) {                              \
    int i = blockIdx.x * blockDim.x + threadIdx.x;                                                 \
    T x = xs[i], y = ys[i];                                                                        \
    out[i] = call;                                                                                 \
  }
#define UNARY(name) KERNEL(name##_32, float, name##f(x)) KERNEL(name##_64, double, name(x))
#define BINARY(name) KERNEL(name##_32, float, name##f(x, y)) KERNEL(name##_64, double, name(x, y))

UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil)
UNARY(cos) UNARY(cosh) UNARY(erf) UNARY(erfinv) UNARY(exp) UNARY(exp2) UNARY(expm1)
UNARY(floor) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(rint) UNARY(round) UNARY(rsqrt)
UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot)
BINARY(nextafter) BINARY(pow)
