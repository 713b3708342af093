// RUN: ingot-opt %s --ingot-append-in-place | FileCheck %s

// CHECK-LABEL: @a_cache_is_kept_transposed
// CHECK-NEXT: %[[PAST:.*]] = graph.read_state "k" binds [past] : f32[past, 2, 8]
// CHECK: %[[ALL:.*]] = graph.append %[[PAST]], %{{.*}} -> f32[n + past, 2, 8]
// CHECK-NEXT: %[[VIEW:.*]] = graph.transpose %[[ALL]] {order = [1, 0, 2]}
// CHECK-NEXT: graph.exp %[[VIEW]]
// CHECK-NEXT: graph.write_state "k", %[[ALL]]
func.func @a_cache_is_kept_transposed(%x: !graph.tensor<f32[2, n, 8]>) {
  %past = graph.read_state "k" binds [past] : f32[2, past, 8]
  %0 = graph.concat %past, %x {axis = 1} : (f32[2, past, 8], f32[2, n, 8]) -> f32[2, past + n, 8]
  %1 = graph.exp %0 : f32[2, past + n, 8]
  graph.write_state "k", %0 : f32[2, past + n, 8]
  return
}

// Growing could move the memory that the other reader needs.
// CHECK-LABEL: @read_twice
// CHECK-NOT: graph.append
func.func @read_twice(%x: !graph.tensor<f32[n]>) {
  %past = graph.read_state "k" binds [past] : f32[past]
  %0 = graph.concat %past, %x {axis = 0} : (f32[past], f32[n]) -> f32[past + n]
  %1 = graph.exp %past : f32[past]
  graph.write_state "k", %0 : f32[past + n]
  return
}

// One carried value grows at its end, and the other at its start.
// CHECK-LABEL: @loop
// CHECK: graph.append
// CHECK-NEXT: graph.concat
func.func @loop(%c: !graph.tensor<i1[]>, %x: !graph.tensor<f32[1]>) {
  %r:2 = graph.while %c(%x, %x) binds [s, t] : i1[], (f32[1], f32[1]) -> (f32[s], f32[t]) {
  ^round(%a: !graph.tensor<f32[s]>, %b: !graph.tensor<f32[t]>):
    %0 = graph.concat %a, %x {axis = 0} : (f32[s], f32[1]) -> f32[s + 1]
    %1 = graph.concat %x, %b {axis = 0} : (f32[1], f32[t]) -> f32[t + 1]
    graph.yield %c, %0, %1 : i1[], f32[s + 1], f32[t + 1]
  }
  return
}
