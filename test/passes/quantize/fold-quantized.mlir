// RUN: ingot-opt %s --ingot-fold-quantized --ingot-fold-constants --canonicalize | FileCheck %s

// The zero point pads the bytes, the bias and the scales are divided once, and ReLU is a bound.
// CHECK-LABEL: @layer
// CHECK-DAG: %[[BIAS:.*]] = graph.constant {value = dense<{{\[\[}}1.200000e+01], [-4.000000e+00]]>
// CHECK-DAG: %[[SCALE:.*]] = graph.constant {value = dense<{{\[\[\[}}2.000000e+00], [4.000000e+00]]]>
// CHECK-DAG: %[[ONE:.*]] = graph.constant {value = dense<1.000000e+00>
// CHECK-DAG: graph.conv %arg0, {{.*}}fill = 9{{.*}} : (ui8[1, 1, 8], si8[2, 1, 3]) -> si32[1, 2, 8]
// CHECK-DAG: %[[REAL:.*]] = graph.dequantize %{{.*}}, %[[SCALE]]
// CHECK-DAG: %[[SUM:.*]] = graph.add %[[REAL]], %[[BIAS]]
// CHECK: graph.quantize %[[SUM]], %[[ONE]], %{{.*}} {least = 9, most = 255}
func.func @layer(%x: !graph.tensor<ui8[1, 1, 8]>) -> !graph.tensor<ui8[1, 2, 8]> {
  %s = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %t = graph.constant {value = dense<0.25> : tensor<f32>} : f32[]
  %z = graph.constant {value = dense<9> : tensor<ui8>} : ui8[]
  %w = graph.constant {value = dense<[[[1, 2, 3]], [[4, 5, -6]]]> : tensor<2x1x3xsi8>} : si8[2, 1, 3]
  %ws = graph.constant {value = dense<[[[1.0]], [[2.0]]]> : tensor<2x1x1xf32>} : f32[2, 1, 1]
  %wz = graph.constant {value = dense<0> : tensor<2x1x1xsi8>} : si8[2, 1, 1]
  %bias = graph.constant {value = dense<[[3.0], [-1.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %zero = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %0 = graph.dequantize %x, %s, %z : (ui8[1, 1, 8], f32[], ui8[]) -> f32[1, 1, 8]
  %1 = graph.dequantize %w, %ws, %wz : (si8[2, 1, 3], f32[2, 1, 1], si8[2, 1, 1]) -> f32[2, 1, 3]
  %2 = graph.conv %0, %1 {strides = [1], dilations = [1], pads = [1, 1], groups = 1} : (f32[1, 1, 8], f32[2, 1, 3]) -> f32[1, 2, 8]
  %3 = graph.add %2, %bias : (f32[1, 2, 8], f32[2, 1]) -> f32[1, 2, 8]
  %4 = graph.max %3, %zero : (f32[1, 2, 8], f32[]) -> f32[1, 2, 8]
  %5 = graph.quantize %4, %t, %z {least = 0, most = 255} : (f32[1, 2, 8], f32[], ui8[]) -> ui8[1, 2, 8]
  return %5 : !graph.tensor<ui8[1, 2, 8]>
}

// CHECK-LABEL: @a_pool_between_equal_pairs
// CHECK-NEXT: %[[POOL:.*]] = graph.max_pool %arg0
// CHECK-NEXT: return %[[POOL]]
func.func @a_pool_between_equal_pairs(%x: !graph.tensor<si8[1, 2, 8]>) -> !graph.tensor<si8[1, 2, 4]> {
  %s = graph.constant {value = dense<0.1> : tensor<f32>} : f32[]
  %z = graph.constant {value = dense<9> : tensor<si8>} : si8[]
  %0 = graph.dequantize %x, %s, %z : (si8[1, 2, 8], f32[], si8[]) -> f32[1, 2, 8]
  %1 = graph.max_pool %0 {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (f32[1, 2, 8]) -> f32[1, 2, 4]
  %2 = graph.quantize %1, %s, %z {least = -128, most = 127} : (f32[1, 2, 4], f32[], si8[]) -> si8[1, 2, 4]
  return %2 : !graph.tensor<si8[1, 2, 4]>
}

// A scale that may be negative would turn the maximum round.
// CHECK-LABEL: @a_pool_with_an_unknown_scale
// CHECK: graph.max_pool {{.*}} -> f32
func.func @a_pool_with_an_unknown_scale(%x: !graph.tensor<si8[1, 2, 8]>, %s: !graph.tensor<f32[]>, %z: !graph.tensor<si8[]>) -> !graph.tensor<f32[1, 2, 4]> {
  %0 = graph.dequantize %x, %s, %z : (si8[1, 2, 8], f32[], si8[]) -> f32[1, 2, 8]
  %1 = graph.max_pool %0 {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (f32[1, 2, 8]) -> f32[1, 2, 4]
  return %1 : !graph.tensor<f32[1, 2, 4]>
}

// Nothing sees the first integers, so they move up by 128. The second are a result.
// CHECK-LABEL: @unsigned_where_that_is_free
// CHECK: graph.quantize {{.*}} {least = 1, most = 255} {{.*}} -> ui8[4]
// CHECK: graph.quantize {{.*}} {least = -128, most = 127} {{.*}} -> si8[4]
func.func @unsigned_where_that_is_free(%x: !graph.tensor<f32[4]>, %s: !graph.tensor<f32[]>, %z: !graph.tensor<si8[]>) -> (!graph.tensor<f32[4]>, !graph.tensor<si8[4]>) {
  %0 = graph.quantize %x, %s, %z {least = -127, most = 127} : (f32[4], f32[], si8[]) -> si8[4]
  %1 = graph.dequantize %0, %s, %z : (si8[4], f32[], si8[]) -> f32[4]
  %2 = graph.quantize %x, %s, %z {least = -128, most = 127} : (f32[4], f32[], si8[]) -> si8[4]
  return %1, %2 : !graph.tensor<f32[4]>, !graph.tensor<si8[4]>
}

// 33,025 products of 255 by 255 fit si32, and one more does not.
// CHECK-LABEL: @sums_that_could_overflow
// CHECK: graph.matmul {{.*}} -> si32[1, 1]
// CHECK: graph.matmul {{.*}} -> f32[1, 1]
func.func @sums_that_could_overflow(%a: !graph.tensor<ui8[1, 33025]>, %b: !graph.tensor<ui8[1, 33026]>, %s: !graph.tensor<f32[]>, %z: !graph.tensor<ui8[]>) -> (!graph.tensor<f32[1, 1]>, !graph.tensor<f32[1, 1]>) {
  %0 = graph.dequantize %a, %s, %z : (ui8[1, 33025], f32[], ui8[]) -> f32[1, 33025]
  %1 = graph.reshape %0 : (f32[1, 33025]) -> f32[33025, 1]
  %2 = graph.matmul %0, %1 : (f32[1, 33025], f32[33025, 1]) -> f32[1, 1]
  %3 = graph.dequantize %b, %s, %z : (ui8[1, 33026], f32[], ui8[]) -> f32[1, 33026]
  %4 = graph.reshape %3 : (f32[1, 33026]) -> f32[33026, 1]
  %5 = graph.matmul %3, %4 : (f32[1, 33026], f32[33026, 1]) -> f32[1, 1]
  return %2, %5 : !graph.tensor<f32[1, 1]>, !graph.tensor<f32[1, 1]>
}

// CHECK-LABEL: @a_scale_along_the_depth
// CHECK: graph.matmul %{{.*}} : f32[2, 2]
func.func @a_scale_along_the_depth(%x: !graph.tensor<ui8[2, 2]>, %s: !graph.tensor<f32[2]>, %z: !graph.tensor<ui8[]>) -> !graph.tensor<f32[2, 2]> {
  %0 = graph.dequantize %x, %s, %z : (ui8[2, 2], f32[2], ui8[]) -> f32[2, 2]
  %1 = graph.matmul %0, %0 : f32[2, 2]
  return %1 : !graph.tensor<f32[2, 2]>
}

// The weight stays quantized, the table's rows are picked as bytes, and the addend folds.
// CHECK-LABEL: @constants
// CHECK-DAG: graph.gather {{.*}} -> si8[1, 2]
// CHECK-DAG: graph.dequantize {{.*}} : (si8[2, 2], f32[], si8[]) -> f32[2, 2]
// CHECK-DAG: %[[ADDEND:.*]] = graph.constant {value = dense<[1.000000e+00, 3.000000e+00]>
// CHECK: graph.add %{{.*}}, %[[ADDEND]]
func.func @constants(%x: !graph.tensor<f32[1, 2]>, %i: !graph.tensor<si64[1]>) -> (!graph.tensor<f32[1, 2]>, !graph.tensor<f32[1, 2]>) {
  %s = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %z = graph.constant {value = dense<0> : tensor<si8>} : si8[]
  %w = graph.constant {value = dense<[[1, 2], [3, 4]]> : tensor<2x2xsi8>} : si8[2, 2]
  %b = graph.constant {value = dense<[2, 6]> : tensor<2xsi8>} : si8[2]
  %0 = graph.dequantize %w, %s, %z : (si8[2, 2], f32[], si8[]) -> f32[2, 2]
  %1 = graph.gather %0, %i {axis = 0} : (f32[2, 2], si64[1]) -> f32[1, 2]
  %2 = graph.matmul %x, %0 : (f32[1, 2], f32[2, 2]) -> f32[1, 2]
  %3 = graph.dequantize %b, %s, %z : (si8[2], f32[], si8[]) -> f32[2]
  %4 = graph.add %2, %3 : (f32[1, 2], f32[2]) -> f32[1, 2]
  return %1, %4 : !graph.tensor<f32[1, 2]>, !graph.tensor<f32[1, 2]>
}

// A pool reads integers, also through factors for its channels. One that is read twice does not.
// CHECK-LABEL: @pair_after_pool
// CHECK: graph.max_pool %{{.*}} : (ui8[1, 2, 8]) -> ui8[1, 2, 4]
// CHECK: graph.max_pool %arg0 {{.*}} : (f32[1, 2, 8]) -> f32[1, 2, 7]
func.func @pair_after_pool(%x: !graph.tensor<f32[1, 2, 8]>) -> (!graph.tensor<f32[1, 2, 4]>, !graph.tensor<ui8[1, 2, 7]>, !graph.tensor<f32[1, 2, 7]>) {
  %s = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %z = graph.constant {value = dense<9> : tensor<ui8>} : ui8[]
  %factors = graph.constant {value = dense<[[1.0], [2.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.max_pool %x {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (f32[1, 2, 8]) -> f32[1, 2, 4]
  %1 = graph.mul %0, %factors : (f32[1, 2, 4], f32[2, 1]) -> f32[1, 2, 4]
  %2 = graph.quantize %1, %s, %z {least = 0, most = 255} : (f32[1, 2, 4], f32[], ui8[]) -> ui8[1, 2, 4]
  %3 = graph.dequantize %2, %s, %z : (ui8[1, 2, 4], f32[], ui8[]) -> f32[1, 2, 4]
  %4 = graph.max_pool %x {window = [2], strides = [1], dilations = [1], pads = [0, 0]} : (f32[1, 2, 8]) -> f32[1, 2, 7]
  %5 = graph.quantize %4, %s, %z {least = 0, most = 255} : (f32[1, 2, 7], f32[], ui8[]) -> ui8[1, 2, 7]
  return %3, %5, %4 : !graph.tensor<f32[1, 2, 4]>, !graph.tensor<ui8[1, 2, 7]>, !graph.tensor<f32[1, 2, 7]>
}
