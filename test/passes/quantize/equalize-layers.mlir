// RUN: ingot-opt %s --ingot-equalize-layers --ingot-fold-constants | FileCheck %s

// Channels of ranges 16 and 1, read with 1 and 4, meet at 4 and 2. The bias and the bound follow.
// CHECK-LABEL: @through_relu6
// CHECK: dense<{{\[\[}}4.000000e+00, 2.000000e+00]]>
// CHECK: graph.matmul
// CHECK: dense<[2.000000e+00, 1.600000e+01]>
// CHECK: graph.add
// CHECK: dense<[1.500000e+00, 1.200000e+01]>
// CHECK: graph.min
// CHECK: dense<{{\[\[}}4.000000e+00], [2.000000e+00]]>
func.func @through_relu6(%x: !graph.tensor<f32[3, 1]>) -> !graph.tensor<f32[3, 1]> {
  %w1 = graph.constant {value = dense<[[16.0, 1.0]]> : tensor<1x2xf32>} : f32[1, 2]
  %w2 = graph.constant {value = dense<[[1.0], [4.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %bias = graph.constant {value = dense<8.0> : tensor<2xf32>} : f32[2]
  %zero = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %six = graph.constant {value = dense<6.0> : tensor<f32>} : f32[]
  %0 = graph.matmul %x, %w1 : (f32[3, 1], f32[1, 2]) -> f32[3, 2]
  %1 = graph.add %0, %bias : (f32[3, 2], f32[2]) -> f32[3, 2]
  %2 = graph.max %1, %zero : (f32[3, 2], f32[]) -> f32[3, 2]
  %3 = graph.min %2, %six : (f32[3, 2], f32[]) -> f32[3, 2]
  %4 = graph.matmul %3, %w2 : (f32[3, 2], f32[2, 1]) -> f32[3, 1]
  return %4 : !graph.tensor<f32[3, 1]>
}

// A factor does not pass through tanh.
// CHECK-LABEL: @through_tanh
// CHECK: dense<{{\[\[}}1.600000e+01, 1.000000e+00]]>
func.func @through_tanh(%x: !graph.tensor<f32[3, 1]>) -> !graph.tensor<f32[3, 1]> {
  %w1 = graph.constant {value = dense<[[16.0, 1.0]]> : tensor<1x2xf32>} : f32[1, 2]
  %w2 = graph.constant {value = dense<[[1.0], [4.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.matmul %x, %w1 : (f32[3, 1], f32[1, 2]) -> f32[3, 2]
  %1 = graph.tanh %0 : f32[3, 2]
  %2 = graph.matmul %1, %w2 : (f32[3, 2], f32[2, 1]) -> f32[3, 1]
  return %2 : !graph.tensor<f32[3, 1]>
}

// Another reader would see the scaled channels.
// CHECK-LABEL: @read_twice
// CHECK: dense<{{\[\[}}1.600000e+01, 1.000000e+00]]>
func.func @read_twice(%x: !graph.tensor<f32[3, 1]>) -> (!graph.tensor<f32[3, 1]>, !graph.tensor<f32[3, 2]>) {
  %w1 = graph.constant {value = dense<[[16.0, 1.0]]> : tensor<1x2xf32>} : f32[1, 2]
  %w2 = graph.constant {value = dense<[[1.0], [4.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.matmul %x, %w1 : (f32[3, 1], f32[1, 2]) -> f32[3, 2]
  %1 = graph.matmul %0, %w2 : (f32[3, 2], f32[2, 1]) -> f32[3, 1]
  return %1, %0 : !graph.tensor<f32[3, 1]>, !graph.tensor<f32[3, 2]>
}
