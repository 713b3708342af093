// RUN: ingot-opt %s --split-input-file --ingot-fuse --ingot-build-plan | FileCheck %s

// Ports lie where they are used, a weight is stored where it is read, and the sine's result is
// transferred once for its two readers.
// CHECK-LABEL: plan.program
// CHECK: %[[X:.*]] = plan.input "input0" : f32[n, 2] on 1
// CHECK: plan.weight{{.*}} : f32[2] on 1
// CHECK: plan.launch
// CHECK: plan.transfer {{.*}} : f32[n, 2] on 1 -> f32[n, 2]{{$}}
// CHECK: plan.launch {{.*}} : (f32[n, 2]) -> f32[n, 2]{{$}}
// CHECK: plan.transfer %{{.*}} into %[[COPY:.*]] : f32[n, 2] -> f32[n, 2] on 1
// CHECK-NEXT: plan.output 0 "output0" : f32[n, 2] on 1
// CHECK-NEXT: plan.launch @{{.*}}(%[[COPY]])
// CHECK-NOT: plan.transfer
// CHECK: plan.launch @{{.*}}(%[[COPY]])
func.func @main(%x: !graph.tensor<f32[n, 2]>) -> (!graph.tensor<f32[n, 2]>, !graph.tensor<f32[n, 2]>) {
  %w = graph.constant {value = dense<[1.0, 2.0]> : tensor<2xf32>} : f32[2]
  %0 = graph.mul %x, %w {graph.device = 1} : (f32[n, 2], f32[2]) -> f32[n, 2]
  %1 = graph.sin %0 : f32[n, 2]
  %2 = graph.neg %1 {graph.device = 1} : f32[n, 2]
  %3 = graph.abs %1 {graph.device = 1} : f32[n, 2]
  return %2, %3 : !graph.tensor<f32[n, 2]>, !graph.tensor<f32[n, 2]>
}

// -----

// What a loop reads from outside is transferred before it. Its condition is read back in each round.
// CHECK-LABEL: plan.program
// CHECK: plan.transfer {{.*}} : f32[99] -> f32[99] on 1
// CHECK-NEXT: plan.write
// CHECK-NEXT: plan.while
// CHECK-NOT: plan.transfer
// CHECK: plan.transfer {{.*}} : f32[1] on 1 -> f32[1]
// CHECK: plan.continue %{{.*}} : i1[1]{{$}}
func.func @main(%go: !graph.tensor<i1[]>, %x: !graph.tensor<f32[99]>, %y: !graph.tensor<f32[99]>, %limit: !graph.tensor<f32[1]>) -> !graph.tensor<f32[99]> {
  %step = graph.sin %x : f32[99]
  %0 = graph.while %go(%y) binds [] : i1[], (f32[99]) -> (f32[99]) {
  ^bb0(%sum: !graph.tensor<f32[99]>):
    %next = graph.add %sum, %step {graph.device = 1} : f32[99]
    %most = graph.reduce_max %next {axes = [0], graph.device = 1} : (f32[99]) -> f32[1]
    %again = graph.lt %most, %limit : (f32[1], f32[1]) -> i1[1]
    graph.yield %again, %next : i1[1], f32[99]
  } {graph.devices = array<i64: 1>}
  return %0 : !graph.tensor<f32[99]>
}
