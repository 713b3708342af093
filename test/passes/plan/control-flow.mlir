// RUN: ingot-opt %s --ingot-check-shapes --ingot-append-in-place --ingot-fuse=separate --ingot-build-plan --ingot-plan-memory --split-input-file | ingot-opt --split-input-file | FileCheck %s

// The check follows the op that binds its symbol, and so does the arena that depends on it.
// CHECK: plan.arena : ui8[64]
// CHECK: plan.bind %{{.*}} to [n], "the count"
// CHECK-NEXT: plan.check 32 == 16*n
// CHECK-NEXT: plan.arena : ui8[64*n]
func.func @bind(%count: !graph.tensor<si64[]>, %x: !graph.tensor<f32[32]>) -> !graph.tensor<f32[n, 16]> {
  %0 = graph.abs %count : si64[]
  graph.bind %0 to [n], "the count" : si64[]
  %1 = graph.reshape %x : (f32[32]) -> f32[n, 16]
  %2 = graph.exp %1 : f32[n, 16]
  return %2 : !graph.tensor<f32[n, 16]>
}

// -----

// Values that swap are copied aside before either is overwritten.
// CHECK: plan.while
// CHECK-NEXT: %[[A:.*]] = plan.read 0
// CHECK-NEXT: %[[B:.*]] = plan.read 1
// CHECK: plan.transfer %[[B]] into %[[OLD_B:.*]] :
// CHECK: plan.transfer %[[A]] into %[[OLD_A:.*]] :
// CHECK-NEXT: plan.write 0, %[[OLD_B]]
// CHECK-NEXT: plan.write 1, %[[OLD_A]]
// CHECK-NEXT: plan.continue
func.func @swap(%c: !graph.tensor<i1[]>, %x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4]> {
  %r:2 = graph.while %c(%x, %x) binds [] : i1[], (f32[4], f32[4]) -> (f32[4], f32[4]) {
  ^round(%a: !graph.tensor<f32[4]>, %b: !graph.tensor<f32[4]>):
    graph.yield %c, %b, %a : i1[], f32[4], f32[4]
  }
  return %r#0 : !graph.tensor<f32[4]>
}

// -----

// Only the new elements are copied, and the state is written after all that can fail.
// CHECK: plan.read 0 binds [past] {state = "k"}
// CHECK-NEXT: %[[ALL:.*]] = plan.extend 0 with %{{.*}} : f32[n] -> f32[n + past]
// CHECK-NEXT: plan.output
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.write 0, %[[ALL]]
func.func @state(%x: !graph.tensor<f32[n]>) -> !graph.tensor<f32[past + n]> {
  %past = graph.read_state "k" binds [past] : f32[past]
  %0 = graph.concat %past, %x {axis = 0} : (f32[past], f32[n]) -> f32[past + n]
  graph.write_state "k", %0 : f32[past + n]
  %1 = graph.exp %0 : f32[past + n]
  return %1 : !graph.tensor<f32[past + n]>
}
