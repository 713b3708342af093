// The graph dialect reads back what it prints.
// RUN: ingot-opt %s | ingot-opt | FileCheck %s

// Extents are kept in canonical form, and any name can be a symbol.
// CHECK-LABEL: @extents
// CHECK-SAME: f32[batch*seq + 2*batch, floordiv(h + 1, 2) - 1, min(seq, 512), "past + 1"]
// CHECK-SAME: i1[n - 4*floordiv(n, 4)]
func.func @extents(%a: !graph.tensor<f32[(2 + seq)*batch, floordiv(h - 1, 2), min(512, seq), "past + 1"]>,
                   %b: !graph.tensor<i1[mod(n, 4)]>) {
  return
}

// CHECK-LABEL: @ops
// CHECK: graph.add %arg0, %arg0 : f32[n, 4]
// CHECK: graph.slice %0 {starts = dims[n - 1, 0], steps = [1, 2]} : (f32[n, 4]) -> f32[1, 2]
// CHECK: graph.layer_norm %0 {axis = 1, epsilon = 1.000000e-05} : f32[n, 4]
// CHECK: graph.check 1 <= n, "a row is needed"
// CHECK: graph.fusion %0 as (%arg1: f32[n, 4]) -> f32[n, 4] schedule {lanes = 8} {
func.func @ops(%x: !graph.tensor<f32[n, 4]>) {
  %0 = graph.add %x, %x : (f32[n, 4], f32[n, 4]) -> f32[n, 4]
  %1 = graph.slice %0 {starts = dims[n - 1, 0], steps = [1, 2]} : (f32[n, 4]) -> f32[1, 2]
  %2 = graph.layer_norm %0 {axis = 1, epsilon = 1.0e-5} : f32[n, 4]
  graph.check 1 <= n, "a row is needed"
  %3 = graph.fusion %0 as (%a: f32[n, 4]) -> f32[n, 4] schedule {lanes = 8} {
    %4 = graph.exp %a : f32[n, 4]
    graph.yield %4 : f32[n, 4]
  }
  return
}
