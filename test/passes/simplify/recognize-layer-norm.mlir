// RUN: ingot-opt %s --ingot-recognize-layer-norm | FileCheck %s

// CHECK-LABEL: @last_axis
// CHECK-NEXT: graph.layer_norm %arg0 {axis = 1, epsilon = 2.500000e-01} : f32[n, 8]
// CHECK-NEXT: return
func.func @last_axis(%x: !graph.tensor<f32[n, 8]>) -> !graph.tensor<f32[n, 8]> {
  %epsilon = graph.constant {value = dense<0.25> : tensor<f32>} : f32[]
  %mean = graph.reduce_mean %x {axes = [1]} : (f32[n, 8]) -> f32[n, 1]
  %c = graph.sub %x, %mean : (f32[n, 8], f32[n, 1]) -> f32[n, 8]
  %square = graph.mul %c, %c : f32[n, 8]
  %variance = graph.reduce_mean %square {axes = [1]} : (f32[n, 8]) -> f32[n, 1]
  %sum = graph.add %variance, %epsilon : (f32[n, 1], f32[]) -> f32[n, 1]
  %deviation = graph.sqrt %sum : f32[n, 1]
  %y = graph.div %c, %deviation : (f32[n, 8], f32[n, 1]) -> f32[n, 8]
  return %y : !graph.tensor<f32[n, 8]>
}

// The mean and the variance run along different axes.
// CHECK-LABEL: @crossed_axes
// CHECK-NOT: graph.layer_norm
func.func @crossed_axes(%x: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %epsilon = graph.constant {value = dense<0.25> : tensor<f32>} : f32[]
  %mean = graph.reduce_mean %x {axes = [1]} : (f32[8, 8]) -> f32[8, 1]
  %c = graph.sub %x, %mean : (f32[8, 8], f32[8, 1]) -> f32[8, 8]
  %square = graph.mul %c, %c : f32[8, 8]
  %variance = graph.reduce_mean %square {axes = [0]} : (f32[8, 8]) -> f32[1, 8]
  %sum = graph.add %variance, %epsilon : (f32[1, 8], f32[]) -> f32[1, 8]
  %deviation = graph.sqrt %sum : f32[1, 8]
  %y = graph.div %c, %deviation : (f32[8, 8], f32[1, 8]) -> f32[8, 8]
  return %y : !graph.tensor<f32[8, 8]>
}
