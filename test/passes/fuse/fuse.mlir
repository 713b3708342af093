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

// Each reader widens for itself, so no wide copy is stored.
// CHECK-LABEL: @widening_is_copied
// CHECK: graph.fusion
// CHECK-NEXT: graph.cast
// CHECK-NEXT: graph.exp
// CHECK: graph.fusion
// CHECK-NEXT: graph.cast
// CHECK-NEXT: graph.tanh
func.func @widening_is_copied(%x: !graph.tensor<f16[8]>) -> (!graph.tensor<f32[8]>, !graph.tensor<f32[8]>) {
  %0 = graph.cast %x : (f16[8]) -> f32[8]
  %1 = graph.exp %0 : f32[8]
  %2 = graph.tanh %0 : f32[8]
  return %1, %2 : !graph.tensor<f32[8]>, !graph.tensor<f32[8]>
}

// Arithmetic on positions and a change of sign are cheaper than storing them. A quotient is not.
// CHECK-LABEL: @positions_are_not_stored
// CHECK: graph.div
// CHECK-NEXT: graph.yield
// CHECK: graph.mul
// CHECK-NEXT: graph.cast
// CHECK-NEXT: graph.gather
func.func @positions_are_not_stored(%x: !graph.tensor<f32[n, 4]>) -> (!graph.tensor<f32[n, 4]>, !graph.tensor<f32[n, 4]>) {
  %i = graph.iota : si64[n]
  %q = graph.div %i, %i : si64[n]
  %0 = graph.gather %x, %q {axis = 0} : (f32[n, 4], si64[n]) -> f32[n, 4]
  %p = graph.mul %i, %i : si64[n]
  %u = graph.cast %p : (si64[n]) -> ui64[n]
  %1 = graph.gather %x, %u {axis = 0} : (f32[n, 4], ui64[n]) -> f32[n, 4]
  return %0, %1 : !graph.tensor<f32[n, 4]>, !graph.tensor<f32[n, 4]>
}

// Panels that are a mere reshape of an input are read where they lie.
// CHECK-LABEL: @panels_in_place
// CHECK-NEXT: graph.fusion
// CHECK-NEXT: graph.reshape
// CHECK-NEXT: graph.unpack
// CHECK-NEXT: graph.matmul
func.func @panels_in_place(%x: !graph.tensor<f32[2, 8]>, %y: !graph.tensor<f32[3, 8]>) -> !graph.tensor<f32[2, 3]> {
  %0 = graph.reshape %y : (f32[3, 8]) -> f32[3, 8, 1]
  %1 = graph.unpack %0 {axis = 0} : (f32[3, 8, 1]) -> f32[8, 3]
  %2 = graph.matmul %x, %1 : (f32[2, 8], f32[8, 3]) -> f32[2, 3]
  return %2 : !graph.tensor<f32[2, 3]>
}
