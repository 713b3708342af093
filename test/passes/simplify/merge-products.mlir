// RUN: ingot-opt %s --ingot-merge-products --ingot-fold-constants | FileCheck %s

// The key has no bias, and gets one that changes nothing.
// CHECK-LABEL: @query_key_value
// CHECK-DAG: %[[W:.*]] = graph.constant {value = dense<{{\[\[}}1.000000e+00, 2.000000e+00, 3.000000e+00]]>
// CHECK-DAG: %[[B:.*]] = graph.constant {value = dense<[4.000000e+00, -0.000000e+00, 5.000000e+00]>
// CHECK-DAG: %[[P:.*]] = graph.matmul %arg0, %[[W]]
// CHECK: %[[Y:.*]] = graph.add %[[P]], %[[B]]
// CHECK-NEXT: %[[Q:.*]] = graph.slice %[[Y]] {starts = dims[0, 0]
// CHECK-NEXT: %[[K:.*]] = graph.slice %[[Y]] {starts = dims[0, 1]
// CHECK-NEXT: %[[V:.*]] = graph.slice %[[Y]] {starts = dims[0, 2]
// CHECK-NEXT: graph.attention %[[Q]], %[[K]], %[[V]]
func.func @query_key_value(%x: !graph.tensor<f32[n, 1]>) -> !graph.tensor<f32[n, 1]> {
  %wq = graph.constant {value = dense<1.0> : tensor<1x1xf32>} : f32[1, 1]
  %0 = graph.matmul %x, %wq : (f32[n, 1], f32[1, 1]) -> f32[n, 1]
  %bq = graph.constant {value = dense<4.0> : tensor<1xf32>} : f32[1]
  %q = graph.add %bq, %0 : (f32[1], f32[n, 1]) -> f32[n, 1]
  %wk = graph.constant {value = dense<2.0> : tensor<1x1xf32>} : f32[1, 1]
  %k = graph.matmul %x, %wk : (f32[n, 1], f32[1, 1]) -> f32[n, 1]
  %wv = graph.constant {value = dense<3.0> : tensor<1x1xf32>} : f32[1, 1]
  %1 = graph.matmul %x, %wv : (f32[n, 1], f32[1, 1]) -> f32[n, 1]
  %bv = graph.constant {value = dense<5.0> : tensor<1x1xf32>} : f32[1, 1]
  %v = graph.add %1, %bv : (f32[n, 1], f32[1, 1]) -> f32[n, 1]
  %2 = graph.attention %q, %k, %v {scale = 1.0} : f32[n, 1]
  return %2 : !graph.tensor<f32[n, 1]>
}

// CHECK-LABEL: @a_gate_keeps_its_epilogue
// CHECK-NOT: graph.slice
func.func @a_gate_keeps_its_epilogue(%x: !graph.tensor<f32[2, 2]>) -> !graph.tensor<f32[2, 2]> {
  %w1 = graph.constant {value = dense<1.0> : tensor<2x2xf32>} : f32[2, 2]
  %w2 = graph.constant {value = dense<2.0> : tensor<2x2xf32>} : f32[2, 2]
  %0 = graph.matmul %x, %w1 : f32[2, 2]
  %1 = graph.sigmoid %0 : f32[2, 2]
  %2 = graph.matmul %x, %w2 : f32[2, 2]
  %3 = graph.mul %1, %2 : f32[2, 2]
  return %3 : !graph.tensor<f32[2, 2]>
}

// A result and the operand of a product are each needed in memory of their own.
// CHECK-LABEL: @slices_would_be_copied
// CHECK-NOT: graph.slice
func.func @slices_would_be_copied(%x: !graph.tensor<f32[2, 2]>) -> (!graph.tensor<f32[2, 2]>, !graph.tensor<f32[2, 2]>) {
  %w1 = graph.constant {value = dense<1.0> : tensor<2x2xf32>} : f32[2, 2]
  %w2 = graph.constant {value = dense<2.0> : tensor<2x2xf32>} : f32[2, 2]
  %0 = graph.matmul %x, %w1 : f32[2, 2]
  %1 = graph.matmul %x, %w2 : f32[2, 2]
  %2 = graph.matmul %1, %w1 : f32[2, 2]
  return %0, %2 : !graph.tensor<f32[2, 2]>, !graph.tensor<f32[2, 2]>
}
