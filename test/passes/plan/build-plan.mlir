// RUN: ingot-opt %s --ingot-fuse=separate --ingot-build-plan --split-input-file | FileCheck %s
// RUN: not ingot-opt %s --ingot-build-plan --split-input-file 2>&1 | FileCheck %s --check-prefix=UNFUSED
// RUN: echo 'module {}' | not ingot-opt --ingot-build-plan 2>&1 | FileCheck %s --check-prefix=EMPTY
// UNFUSED: error: 'graph.exp' op is outside any fusion, so it cannot be planned
// EMPTY: error: a plan is built from exactly one function with one block

// Both divisions share a kernel, and each launch remembers its own node. Checks come first.
// CHECK: plan.kernel @map_0
// CHECK-NOT: plan.kernel
// CHECK: plan.symbol "n" from 1 to 8
// CHECK-NEXT: %[[X:.*]] = plan.input "x" : si32[n]
// CHECK-NEXT: plan.check 2 <= n
// CHECK-NEXT: %[[T:.*]] = plan.buffer
// CHECK-NEXT: plan.launch @map_0(%[[X]]) into %[[T]] {origins = ["node first"]}
// CHECK-NEXT: %[[Y:.*]] = plan.output 0 "y"
// CHECK-NEXT: plan.launch @map_0(%[[T]]) into %[[Y]] {origins = ["node second (net.py:7:3)"]}
func.func @main(%x: !graph.tensor<si32[n]> {graph.name = "x"}) -> (!graph.tensor<si32[n]> {graph.name = "y"})
    attributes {graph.bounds = {n = array<i64: 1, 8>}} {
  %0 = graph.div %x, %x : si32[n] loc("first")
  graph.check 2 <= n, "two are needed"
  %1 = graph.div %0, %0 : si32[n] loc("second"("/home/user/net.py":7:3))
  return %1 : !graph.tensor<si32[n]>
}

// -----

// An input that is returned, and a value that is returned twice, are copied.
// CHECK: %[[X:.*]] = plan.input
// CHECK-NEXT: %[[B:.*]] = plan.output 1 "output1"
// CHECK-NEXT: plan.launch {{.*}} into %[[B]]
// CHECK-NEXT: %[[A:.*]] = plan.output 0 "output0"
// CHECK-NEXT: plan.transfer %[[X]] into %[[A]]
// CHECK-NEXT: %[[C:.*]] = plan.output 2 "output2"
// CHECK-NEXT: plan.transfer %[[B]] into %[[C]]
func.func @main(%x: !graph.tensor<f32[4]>) -> (!graph.tensor<f32[4]>, !graph.tensor<f32[4]>, !graph.tensor<f32[4]>) {
  %0 = graph.exp %x : f32[4]
  return %x, %0, %0 : !graph.tensor<f32[4]>, !graph.tensor<f32[4]>, !graph.tensor<f32[4]>
}
