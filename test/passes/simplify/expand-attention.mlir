// RUN: ingot-opt %s --ingot-expand-attention | FileCheck %s --check-prefixes=CHECK,TUNED
// RUN: ingot-opt %s --ingot-expand-attention -O0 | FileCheck %s --check-prefixes=CHECK,REFERENCE

// CHECK-LABEL: @f32
// TUNED-NEXT: graph.attention
// REFERENCE-NOT: graph.attention
func.func @f32(%x: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.attention %x, %x, %x {scale = 0.5} : f32[4, 4]
  return %0 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @f64_has_no_kernel
// CHECK: graph.matmul
// CHECK: graph.mul
// CHECK: graph.add %{{.*}}, %arg1
// CHECK: graph.softmax %{{.*}} {axis = 1}
// CHECK: graph.matmul
func.func @f64_has_no_kernel(%x: !graph.tensor<f64[4, 4]>, %mask: !graph.tensor<f64[4, 4]>) -> !graph.tensor<f64[4, 4]> {
  %0 = graph.attention %x, %x, %x, %mask {scale = 0.5} : f64[4, 4]
  return %0 : !graph.tensor<f64[4, 4]>
}
