// RUN: ingot-opt %s --ingot-tabulate --canonicalize --ingot-fold-constants | FileCheck %s

// CHECK-LABEL: @function_of_one_byte
// CHECK: %[[TABLE:.*]] = graph.constant {{.*}} : ui8[256]
// CHECK-NEXT: %[[Y:.*]] = graph.gather %[[TABLE]], %arg0
// CHECK-NEXT: return %[[Y]]
func.func @function_of_one_byte(%x: !graph.tensor<ui8[n, 8]>) -> !graph.tensor<ui8[n, 8]> {
  %s = graph.constant {value = dense<0.1> : tensor<f32>} : f32[]
  %z = graph.constant {value = dense<9> : tensor<ui8>} : ui8[]
  %0 = graph.dequantize %x, %s, %z : (ui8[n, 8], f32[], ui8[]) -> f32[n, 8]
  %1 = graph.gelu %0 : f32[n, 8]
  %2 = graph.quantize %1, %s, %z {least = 0, most = 255} : (f32[n, 8], f32[], ui8[]) -> ui8[n, 8]
  return %2 : !graph.tensor<ui8[n, 8]>
}

// The first is cheaper than a look-up, and the second reads two tensors.
// CHECK-LABEL: @others
// CHECK-NOT: graph.gather
func.func @others(%x: !graph.tensor<ui8[8]>, %y: !graph.tensor<ui8[8]>) -> (!graph.tensor<ui8[8]>, !graph.tensor<ui8[8]>) {
  %s = graph.constant {value = dense<0.1> : tensor<f32>} : f32[]
  %z = graph.constant {value = dense<9> : tensor<ui8>} : ui8[]
  %0 = graph.dequantize %x, %s, %z : (ui8[8], f32[], ui8[]) -> f32[8]
  %1 = graph.mul %0, %0 : f32[8]
  %2 = graph.quantize %1, %s, %z {least = 0, most = 255} : (f32[8], f32[], ui8[]) -> ui8[8]
  %3 = graph.dequantize %y, %s, %z : (ui8[8], f32[], ui8[]) -> f32[8]
  %4 = graph.pow %0, %3 : f32[8]
  %5 = graph.quantize %4, %s, %z {least = 0, most = 255} : (f32[8], f32[], ui8[]) -> ui8[8]
  return %2, %5 : !graph.tensor<ui8[8]>, !graph.tensor<ui8[8]>
}

// Each difference reads two bytes, though of one tensor.
// CHECK-LABEL: @pairs
// CHECK-NOT: graph.gather
// CHECK: graph.tanh
func.func @pairs(%x: !graph.tensor<ui8[n, 1]>) -> !graph.tensor<ui8[n, n]> {
  %s = graph.constant {value = dense<0.1> : tensor<f32>} : f32[]
  %z = graph.constant {value = dense<9> : tensor<ui8>} : ui8[]
  %0 = graph.dequantize %x, %s, %z : (ui8[n, 1], f32[], ui8[]) -> f32[n, 1]
  %1 = graph.reshape %0 : (f32[n, 1]) -> f32[1, n]
  %2 = graph.sub %0, %1 : (f32[n, 1], f32[1, n]) -> f32[n, n]
  %3 = graph.tanh %2 : f32[n, n]
  %4 = graph.quantize %3, %s, %z {least = 0, most = 255} : (f32[n, n], f32[], ui8[]) -> ui8[n, n]
  return %4 : !graph.tensor<ui8[n, n]>
}
