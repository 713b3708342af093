// RUN: ingot-opt %s --ingot-widen-layers | FileCheck %s

// Only the product with weights is a layer.
// CHECK-LABEL: @half
// CHECK: %[[Y:.*]] = graph.matmul {{.*}} : f32[2, 2]
// CHECK: %[[H:.*]] = graph.cast %[[Y]] : (f32[2, 2]) -> f16[2, 2]
// CHECK: graph.matmul %[[H]], %arg0 : f16[2, 2]
func.func @half(%x: !graph.tensor<f16[2, 2]>) -> !graph.tensor<f16[2, 2]> {
  %w = graph.constant {value = dense<1.0> : tensor<2x2xf16>} : f16[2, 2]
  %0 = graph.matmul %x, %w : f16[2, 2]
  %1 = graph.matmul %0, %x : f16[2, 2]
  return %1 : !graph.tensor<f16[2, 2]>
}
