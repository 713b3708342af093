// RUN: ingot-opt %s --ingot-insert-transfers | FileCheck %s

// A value goes once to each device that reads it. An input and a weight start where they are read.
// CHECK-LABEL: @once
// CHECK-SAME: {graph.device = 1 : i64}) ->
// CHECK-NEXT: %[[W1:.*]] = graph.constant {graph.device = 1
// CHECK-NEXT: %[[A:.*]] = graph.add %arg0, %[[W1]]
// CHECK-DAG: %[[W2:.*]] = graph.constant {graph.device = 2
// CHECK-DAG: %[[COPY:.*]] = graph.transfer %[[A]] to 2
// CHECK: %[[B:.*]] = graph.mul %[[COPY]], %[[W2]]
// CHECK-NEXT: graph.sub %[[COPY]], %[[B]]
// CHECK-NEXT: return
func.func @once(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %w = graph.constant {value = dense<[1.0, 2.0]> : tensor<2xf32>} : f32[2]
  %0 = graph.add %x, %w {graph.device = 1} : f32[2]
  %1 = graph.mul %0, %w {graph.device = 2} : f32[2]
  %2 = graph.sub %0, %1 {graph.device = 2} : f32[2]
  return %2 : !graph.tensor<f32[2]>
}

// What one branch needs is transferred in it, and what both need, before them.
// CHECK-LABEL: @branch
// CHECK: %[[A:.*]] = graph.neg
// CHECK-NEXT: %[[B:.*]] = graph.abs
// CHECK-NEXT: graph.transfer %[[A]] to 1
// CHECK-NEXT: graph.if
// CHECK-NEXT: graph.transfer %[[B]] to 1
// CHECK-NOT: graph.transfer
func.func @branch(%c: !graph.tensor<i1[]>, %x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %a = graph.neg %x : f32[2]
  %b = graph.abs %x : f32[2]
  %0 = graph.if %c binds [] : i1[] -> (f32[2]) {
    %sum = graph.add %a, %b {graph.device = 1} : f32[2]
    graph.yield %sum : f32[2]
  } else {
    graph.yield %a : f32[2]
  } {graph.devices = array<i64: 1>}
  return %0 : !graph.tensor<f32[2]>
}

// What no round changes is transferred before the loop. A carried value returns to its device.
// CHECK-LABEL: @loop
// CHECK: %[[STEP:.*]] = graph.neg
// CHECK-NEXT: graph.transfer %[[STEP]] to 1
// CHECK-NEXT: graph.while
// CHECK: graph.transfer %arg3 to 1
// CHECK-NEXT: %[[NEXT:.*]] = graph.add
// CHECK-NEXT: graph.transfer %[[NEXT]] to 2
// CHECK-NEXT: graph.yield
func.func @loop(%go: !graph.tensor<i1[]>, %x: !graph.tensor<f32[2]>, %y: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %step = graph.neg %x : f32[2]
  %0 = graph.while %go(%y) binds [] : i1[], (f32[2]) -> (f32[2]) {
  ^bb0(%sum: !graph.tensor<f32[2]>):
    %next = graph.add %sum, %step {graph.device = 1} : f32[2]
    graph.yield %go, %next : i1[], f32[2]
  } {graph.devices = array<i64: 2>}
  return %0 : !graph.tensor<f32[2]>
}

// A state is written where it is read.
// CHECK-LABEL: @state
// CHECK: %[[BACK:.*]] = graph.transfer %{{.*}} to 1
// CHECK-NEXT: graph.write_state "s", %[[BACK]] {graph.device = 1
func.func @state() {
  %0 = graph.read_state "s" binds [] {graph.device = 1} : f32[2]
  %1 = graph.neg %0 : f32[2]
  graph.write_state "s", %1 : f32[2]
  return
}
