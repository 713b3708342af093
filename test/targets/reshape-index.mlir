// A reshape that merges two axes divides only by their constant, and not by the dynamic extents
// around them.
// RUN: ingot compile %s --emit loops -o - | FileCheck %s

// Only the split of the rows into tasks divides by an extent.
// CHECK-COUNT-2: arith.divui %arg{{[0-9]+}}, %{{[0-9]}}
// CHECK-NOT: arith.divui %{{.*}}, %{{[0-9]}}
func.func @main(%y: !graph.tensor<f32[2, n, h, w]>) -> !graph.tensor<f32[n, 2*h + 2, w + 1]> {
  %zero = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %x = graph.pad %y, %zero {before = dims[0, 0, 0, 0], after = dims[0, 0, 1, 1]} : (f32[2, n, h, w], f32[]) -> f32[2, n, h + 1, w + 1]
  %0 = graph.transpose %x {order = [1, 2, 0, 3]} : (f32[2, n, h + 1, w + 1]) -> f32[n, h + 1, 2, w + 1]
  %1 = graph.reshape %0 : (f32[n, h + 1, 2, w + 1]) -> f32[n, 2*h + 2, w + 1]
  return %1 : !graph.tensor<f32[n, 2*h + 2, w + 1]>
}
