// RUN: ingot-opt %s --ingot-fuse | FileCheck %s
// RUN: ingot-opt %s --ingot-fuse=separate | FileCheck %s --check-prefix=SEPARATE

// The product is read twice, at the same place both times.
// CHECK-LABEL: @epilogue
// CHECK-NEXT: graph.fusion
// CHECK-NEXT: graph.matmul
// CHECK-NEXT: graph.sigmoid
// CHECK-NEXT: graph.mul
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: graph.yield
// SEPARATE-LABEL: @epilogue
// SEPARATE-COUNT-4: graph.fusion
// SEPARATE-LABEL: @read_at_two_places
func.func @epilogue(%x: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.sigmoid %0 : f32[4, 4]
  %2 = graph.mul %0, %1 : f32[4, 4]
  %3 = graph.transpose %2 {order = [1, 0]} : f32[4, 4]
  return %3 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @read_at_two_places
// CHECK: graph.matmul
// CHECK-NEXT: graph.yield
func.func @read_at_two_places(%x: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.transpose %0 {order = [1, 0]} : f32[4, 4]
  %2 = graph.add %0, %1 : f32[4, 4]
  return %2 : !graph.tensor<f32[4, 4]>
}

// A norm reads each element once, but a product reads each many times.
// CHECK-LABEL: @producers
// CHECK: graph.exp
// CHECK-NEXT: graph.layer_norm
// CHECK-NEXT: graph.tanh
// CHECK-NEXT: graph.yield
// CHECK: graph.fusion
// CHECK-NEXT: graph.matmul
func.func @producers(%x: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.exp %x : f32[4, 4]
  %1 = graph.layer_norm %0 {axis = 1, epsilon = 0.5} : f32[4, 4]
  %2 = graph.tanh %1 : f32[4, 4]
  %3 = graph.matmul %2, %x : f32[4, 4]
  return %3 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @nothing_is_recomputed_under_a_broadcast
// CHECK: graph.exp
// CHECK-NEXT: graph.yield
func.func @nothing_is_recomputed_under_a_broadcast(%x: !graph.tensor<f32[4, 4]>, %row: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.exp %row : f32[4]
  %1 = graph.add %x, %0 : (f32[4, 4], f32[4]) -> f32[4, 4]
  return %1 : !graph.tensor<f32[4, 4]>
}

// Views and uniform constants are copied into each kernel; other constants are its inputs.
// CHECK-LABEL: @copies
// CHECK-NEXT: dense<[1.000000e+00, 2.000000e+00]>
// CHECK-NEXT: graph.fusion
// CHECK-NEXT: graph.slice
// CHECK-NEXT: dense<3.000000e+00>
// CHECK: graph.fusion
// CHECK-NEXT: graph.slice
func.func @copies(%x: !graph.tensor<f32[4]>) -> (!graph.tensor<f32[2]>, !graph.tensor<f32[2]>) {
  %0 = graph.slice %x {starts = dims[1], steps = [1]} : (f32[4]) -> f32[2]
  %uniform = graph.constant {value = dense<3.0> : tensor<2xf32>} : f32[2]
  %weight = graph.constant {value = dense<[1.0, 2.0]> : tensor<2xf32>} : f32[2]
  %1 = graph.add %0, %uniform : f32[2]
  %2 = graph.mul %0, %weight : f32[2]
  return %1, %2 : !graph.tensor<f32[2]>, !graph.tensor<f32[2]>
}

// What a loop reads is computed once, outside it. A view costs nothing, so it moves in.
// CHECK-LABEL: @loop
// CHECK-NEXT: graph.fusion
// CHECK-NEXT: graph.exp
// CHECK-NEXT: graph.yield
// CHECK: graph.while
// CHECK: graph.transpose
// CHECK-NEXT: graph.add
func.func @loop(%c: !graph.tensor<i1[]>, %x: !graph.tensor<f32[4, 4]>) {
  %0 = graph.exp %x : f32[4, 4]
  %1 = graph.transpose %0 {order = [1, 0]} : f32[4, 4]
  %r = graph.while %c(%x) binds [] : i1[], (f32[4, 4]) -> (f32[4, 4]) {
  ^round(%y: !graph.tensor<f32[4, 4]>):
    %2 = graph.add %y, %1 : f32[4, 4]
    graph.yield %c, %2 : i1[], f32[4, 4]
  }
  return
}
