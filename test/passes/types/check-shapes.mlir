// RUN: ingot-opt %s --ingot-check-shapes --canonicalize | FileCheck %s

// The check is made once, and outlives the unused ops that needed it.
// CHECK-LABEL: @unproved
// CHECK-NEXT: graph.check n == m, "add: the sizes on axis 0 must be equal"
// CHECK-NEXT: return
func.func @unproved(%x: !graph.tensor<f32[n]>, %y: !graph.tensor<f32[m]>) {
  %0 = graph.add %x, %y : (f32[n], f32[m]) -> f32[n]
  %1 = graph.mul %x, %y : (f32[n], f32[m]) -> f32[n]
  return
}

// CHECK-LABEL: @proved
// CHECK-NEXT: return
func.func @proved(%x: !graph.tensor<f32[b, s, 6]>) {
  %0 = graph.reshape %x : (f32[b, s, 6]) -> f32[2*s*b, 3]
  %1 = graph.slice %x {starts = dims[0, 0, 1], steps = [1, 1, 2]} : (f32[b, s, 6]) -> f32[b, min(s, 8), 3]
  return
}

// CHECK-LABEL: @window
// CHECK-NEXT: graph.check 3 <= w, "max_pool: the window must fit the padded input"
func.func @window(%x: !graph.tensor<f32[1, 1, w]>) {
  %0 = graph.max_pool %x {window = [3], strides = [1], dilations = [1], pads = [0, 0]} : (f32[1, 1, w]) -> f32[1, 1, w - 2]
  return
}

// A check in one branch says nothing about the code after it.
// CHECK-LABEL: @branch
// CHECK-NEXT: graph.if
// CHECK-NEXT: graph.check n == m
// CHECK: else
// CHECK: graph.check n == m
func.func @branch(%c: !graph.tensor<i1[]>, %x: !graph.tensor<f32[n]>, %y: !graph.tensor<f32[m]>) {
  graph.if %c binds [] : i1[] -> () {
    %0 = graph.add %x, %y : (f32[n], f32[m]) -> f32[n]
    graph.yield
  } else {
    graph.yield
  }
  %1 = graph.add %x, %y : (f32[n], f32[m]) -> f32[n]
  return
}
