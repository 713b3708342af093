// RUN: ingot-opt %s --ingot-recognize-attention | FileCheck %s

// The scales on the query and on the product combine.
// CHECK-LABEL: @masked
// CHECK-NEXT: %[[K:.*]] = graph.transpose %arg1 {order = [1, 0]}
// CHECK-NEXT: graph.attention %arg0, %[[K]], %arg2, %arg3 {scale = 1.250000e-01}
// CHECK-NEXT: return
func.func @masked(%q: !graph.tensor<f32[n, 8]>, %kt: !graph.tensor<f32[8, m]>, %v: !graph.tensor<f32[m, 4]>, %mask: !graph.tensor<f32[m]>) -> !graph.tensor<f32[n, 4]> {
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %four = graph.constant {value = dense<4.0> : tensor<f32>} : f32[]
  %0 = graph.mul %q, %half : (f32[n, 8], f32[]) -> f32[n, 8]
  %1 = graph.matmul %0, %kt : (f32[n, 8], f32[8, m]) -> f32[n, m]
  %2 = graph.div %1, %four : (f32[n, m], f32[]) -> f32[n, m]
  %3 = graph.add %mask, %2 : (f32[m], f32[n, m]) -> f32[n, m]
  %4 = graph.softmax %3 {axis = 1} : f32[n, m]
  %5 = graph.matmul %4, %v : (f32[n, m], f32[m, 4]) -> f32[n, 4]
  return %5 : !graph.tensor<f32[n, 4]>
}

// CHECK-LABEL: @softmax_over_queries
// CHECK-NOT: graph.attention
func.func @softmax_over_queries(%x: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.softmax %0 {axis = 0} : f32[4, 4]
  %2 = graph.matmul %1, %x : f32[4, 4]
  return %2 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @weights_are_returned
// CHECK-NOT: graph.attention
func.func @weights_are_returned(%x: !graph.tensor<f32[4, 4]>) -> (!graph.tensor<f32[4, 4]>, !graph.tensor<f32[4, 4]>) {
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.softmax %0 {axis = 1} : f32[4, 4]
  %2 = graph.matmul %1, %x : f32[4, 4]
  return %1, %2 : !graph.tensor<f32[4, 4]>, !graph.tensor<f32[4, 4]>
}
