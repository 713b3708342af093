// RUN: ingot-opt %s --ingot-lower-precision=type=f16 --canonicalize | FileCheck %s
// RUN: not ingot-opt %s --ingot-lower-precision=type=f8 2>&1 | FileCheck %s --check-prefix=ERROR
// ERROR: error: the precision must be f16 or bf16

// The residual reads the narrow form that the second product needs, so only that is stored.
// CHECK-LABEL: @residual
// CHECK: graph.matmul {{.*}} : f16[4, 4]
// CHECK: graph.softmax {{.*}} : f32[4, 4]
// CHECK-NEXT: %[[NARROW:.*]] = graph.cast {{.*}} -> f16[4, 4]
// CHECK-NEXT: %[[WIDE:.*]] = graph.cast %[[NARROW]]
// CHECK-NEXT: graph.matmul %[[NARROW]]
// CHECK: graph.add %{{.*}}, %[[WIDE]] : f32[4, 4]
func.func @residual(%x: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.softmax %0 {axis = 1} : f32[4, 4]
  %2 = graph.matmul %1, %x : f32[4, 4]
  %3 = graph.add %2, %1 : f32[4, 4]
  return %3 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @a_mask_stays_finite
// CHECK: dense<-6.550400e+04>
// CHECK: graph.attention {{.*}} : f16[4, 4]
func.func @a_mask_stays_finite(%x: !graph.tensor<f32[4, 4]>, %mask: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.attention %x, %x, %x, %mask {scale = 1.0} : f32[4, 4]
  return %0 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @positions_and_large_weights_stay
// CHECK-NOT: f16
func.func @positions_and_large_weights_stay(%i: !graph.tensor<si64[1, 1]>, %x: !graph.tensor<f32[1, 1]>) -> (!graph.tensor<f32[1, 1]>, !graph.tensor<f32[1, 1]>) {
  %position = graph.cast %i : (si64[1, 1]) -> f32[1, 1]
  %frequency = graph.constant {value = dense<0.1> : tensor<1x1xf32>} : f32[1, 1]
  %0 = graph.matmul %position, %frequency : f32[1, 1]
  %large = graph.constant {value = dense<1.0e6> : tensor<1x1xf32>} : f32[1, 1]
  %1 = graph.matmul %x, %large : f32[1, 1]
  return %0, %1 : !graph.tensor<f32[1, 1]>, !graph.tensor<f32[1, 1]>
}
