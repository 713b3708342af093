// RUN: ingot-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @inverse_transposes_cancel
// CHECK-NEXT: return %arg0
func.func @inverse_transposes_cancel(%x: !graph.tensor<f32[2, 3, 4]>) -> !graph.tensor<f32[2, 3, 4]> {
  %0 = graph.transpose %x {order = [1, 2, 0]} : (f32[2, 3, 4]) -> f32[3, 4, 2]
  %1 = graph.transpose %0 {order = [2, 0, 1]} : (f32[3, 4, 2]) -> f32[2, 3, 4]
  return %1 : !graph.tensor<f32[2, 3, 4]>
}

// The type stays the same, but the elements move.
// CHECK-LABEL: @square_transpose_and_reversal_stay
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: graph.slice
func.func @square_transpose_and_reversal_stay(%x: !graph.tensor<f32[3, 3]>) -> !graph.tensor<f32[3, 3]> {
  %0 = graph.transpose %x {order = [1, 0]} : f32[3, 3]
  %1 = graph.slice %0 {starts = dims[0, 2], steps = [1, -1]} : f32[3, 3]
  return %1 : !graph.tensor<f32[3, 3]>
}

// CHECK-LABEL: @moving_unit_axes_is_a_reshape
// CHECK-NEXT: graph.reshape %arg0 : (f32[n, 1, 1, 8]) -> f32[n, 8]
// CHECK-NEXT: return
func.func @moving_unit_axes_is_a_reshape(%x: !graph.tensor<f32[n, 1, 1, 8]>) -> !graph.tensor<f32[n, 8]> {
  %0 = graph.transpose %x {order = [0, 3, 1, 2]} : (f32[n, 1, 1, 8]) -> f32[n, 8, 1, 1]
  %1 = graph.reshape %0 : (f32[n, 8, 1, 1]) -> f32[n, 8]
  return %1 : !graph.tensor<f32[n, 8]>
}

// CHECK-LABEL: @a_square_is_a_product
// CHECK: graph.mul %arg0, %arg0
// CHECK: graph.pow
func.func @a_square_is_a_product(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4]> {
  %two = graph.constant {value = dense<2.0> : tensor<f32>} : f32[]
  %0 = graph.pow %x, %two : (f32[4], f32[]) -> f32[4]
  %other = graph.constant {value = dense<2.5> : tensor<f32>} : f32[]
  %1 = graph.pow %0, %other : (f32[4], f32[]) -> f32[4]
  return %1 : !graph.tensor<f32[4]>
}

// CHECK-LABEL: @a_static_extent_is_a_constant
// CHECK-NEXT: graph.constant {value = dense<64> : tensor<1xsi64>}
func.func @a_static_extent_is_a_constant(%x: !graph.tensor<f32[n]>) -> !graph.tensor<si64[1]> {
  %0 = graph.extents {values = dims[n, 64]} : si64[2]
  %1 = graph.slice %0 {starts = dims[1], steps = [1]} : (si64[2]) -> si64[1]
  return %1 : !graph.tensor<si64[1]>
}
