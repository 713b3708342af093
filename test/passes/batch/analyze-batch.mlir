// RUN: ingot-opt %s --ingot-analyze-batch | FileCheck %s

!x = !graph.tensor<f32[batch, 4]>
!one = !graph.tensor<f32[1, 1]>
!size = !graph.tensor<si64[1]>
!flag = !graph.tensor<i1[]>

// A check makes two symbols one. An input without the batch is shared.
// CHECK-LABEL: @inputs
// CHECK-SAME: f32[n, 4]> {graph.batch = {axis = 0 : i64, relation = "split"}}
// CHECK-SAME: f32[4, m]> {graph.batch = {axis = 1 : i64, relation = "split"}}
// CHECK-SAME: f32[k]> {graph.batch = {relation = "same"}}
// CHECK-SAME: least_share = 3
func.func @inputs(%x: !graph.tensor<f32[n, 4]>, %y: !graph.tensor<f32[4, m]>, %z: !graph.tensor<f32[k]>) {
  graph.check 4*m == 4*n, "equal"
  graph.check 3 <= m, "enough"
  return
}

// The mask may be longer than the batch, so only its use shows that the two go together.
// CHECK-LABEL: @companion
// CHECK-SAME: f32[m]> {graph.batch = {axis = 0 : i64, relation = "split"}}
func.func @companion(%x: !graph.tensor<f32[n]>, %mask: !graph.tensor<f32[m]>) -> !graph.tensor<f32[n]> {
  %0 = graph.iota : si64[n]
  %1 = graph.gather %mask, %0 {axis = 0} : (f32[m], si64[n]) -> f32[n]
  return %1 : !graph.tensor<f32[n]>
}

// CHECK-LABEL: @square
// CHECK-SAME: refusal = "input 'input0' is f32[n, n], with the batch, 'n', on more than one axis
func.func @square(%x: !graph.tensor<f32[n, n]>) {
  return
}

// CHECK-LABEL: @offsets
// CHECK-SAME: refusal = "the inputs must have m = n + 1, which no share of the batch, 'n', would keep
func.func @offsets(%x: !graph.tensor<f32[n]>, %y: !graph.tensor<f32[m]>) {
  graph.check m == n + 1, "offsets"
  return
}

// CHECK-LABEL: @in_proportion
// CHECK-NOT: refusal
// CHECK-SAME: least_share
func.func @in_proportion(%x: !graph.tensor<f32[n, a]>, %y: !graph.tensor<f32[n, b]>) {
  graph.check n * a == 2 * n * b, "sizes"
  return
}

// Folding keeps the samples apart, and unfolding in another order does not.
// CHECK-LABEL: @folded
// CHECK-SAME: -> ({{.*}} {axis = 0 : i64, blocks = #graph.dims<{{.*}}seq{{.*}}>, relation = "split"}}
// CHECK-SAME: reason = "reshape at {{.*}} regroups the samples"
func.func @folded(%x: !graph.tensor<f32[seq, batch]>) -> (!graph.tensor<f32[batch*seq]>, !graph.tensor<f32[batch, seq]>) {
  %0 = graph.reshape %x : (f32[seq, batch]) -> f32[batch*seq]
  %1 = graph.reshape %0 : (f32[batch*seq]) -> f32[batch, seq]
  return %0, %1 : !graph.tensor<f32[batch*seq]>, !graph.tensor<f32[batch, seq]>
}

// CHECK-LABEL: @parts_of_a_shape
// CHECK-SAME: -> ({{.*}} {relation = "sum"}}, {{.*}} {relation = "same"}}
// CHECK-SAME: reason = "extents at {{.*}} uses the size of the batch as a number"
func.func @parts_of_a_shape(%x: !graph.tensor<f32[batch, seq]>) -> (!size, !size, !graph.tensor<si64[2]>) {
  %0 = graph.extents {values = dims[batch, seq]} : si64[2]
  %1 = graph.slice %0 {starts = dims[0], steps = [1]} : (si64[2]) -> si64[1]
  %2 = graph.slice %0 {starts = dims[1], steps = [1]} : (si64[2]) -> si64[1]
  return %1, %2, %0 : !size, !size, !graph.tensor<si64[2]>
}

// The divisor becomes a result, so that the runtime can weigh the replicas, and so does a guard.
// CHECK-LABEL: @ratio
// CHECK-SAME: {relation = "mean", weight = 1 : i64}
// CHECK-SAME: graph.name = "output0.weight"
// CHECK-SAME: divides a sum that is not zero by one that is, for result 'output0'
// CHECK-SAME: internal_results = 2
// CHECK: %[[RATIO:.*]] = graph.div %{{.*}}, %[[WEIGHT:.*]] :
// CHECK: return %[[RATIO]], %[[WEIGHT]]
func.func @ratio(%x: !x, %w: !x) -> !one {
  %0 = graph.reduce_sum %x {axes = [0, 1]} : (f32[batch, 4]) -> f32[1, 1]
  %1 = graph.reduce_sum %w {axes = [0, 1]} : (f32[batch, 4]) -> f32[1, 1]
  %2 = graph.div %0, %1 : f32[1, 1]
  return %2 : !one
}

// CHECK-LABEL: @branches
// CHECK-SAME: -> ({{.*}} {axis = 0 : i64, relation = "split"}}
// CHECK-SAME: reason = "if at {{.*}} has branches that treat the batch differently"
func.func @branches(%c: !flag, %x: !x) -> (!x, !one) {
  %r:2 = graph.if %c binds [] : i1[] -> (f32[batch, 4], f32[1, 1]) {
    %0 = graph.exp %x : f32[batch, 4]
    %1 = graph.reduce_sum %x {axes = [0, 1]} : (f32[batch, 4]) -> f32[1, 1]
    graph.yield %0, %1 : f32[batch, 4], f32[1, 1]
  } else {
    %1 = graph.reduce_max %x {axes = [0, 1]} : (f32[batch, 4]) -> f32[1, 1]
    graph.yield %x, %1 : f32[batch, 4], f32[1, 1]
  }
  return %r#0, %r#1 : !x, !one
}

// A replica would stop when its own samples are done, and not when all are.
// CHECK-LABEL: @until_all_are_done
// CHECK-SAME: reason = "while at {{.*}} has a condition that depends on the whole batch"
func.func @until_all_are_done(%c: !flag, %x: !x) -> !x {
  %r = graph.while %c(%x) binds [] : i1[], (f32[batch, 4]) -> (f32[batch, 4]) {
  ^round(%a: !x):
    %0 = graph.floor %a : f32[batch, 4]
    %1 = graph.abs %0 : f32[batch, 4]
    %2 = graph.cast %1 : (f32[batch, 4]) -> ui8[batch, 4]
    %3 = graph.reduce_max %2 {axes = [0, 1]} : (ui8[batch, 4]) -> ui8[1, 1]
    %4 = graph.cast %3 : (ui8[1, 1]) -> i1[1, 1]
    %5 = graph.reshape %4 : (i1[1, 1]) -> i1[]
    graph.yield %5, %0 : i1[], f32[batch, 4]
  }
  return %r : !x
}

// The second value is spoiled only from the second round on.
// CHECK-LABEL: @spoiled_later
// CHECK-SAME: reason = "softmax at {{.*}} works along the batch"
func.func @spoiled_later(%c: !flag, %x: !x) -> !x {
  %r:2 = graph.while %c(%x, %x) binds [] : i1[], (f32[batch, 4], f32[batch, 4]) -> (f32[batch, 4], f32[batch, 4]) {
  ^round(%a: !x, %b: !x):
    %0 = graph.softmax %a {axis = 0} : f32[batch, 4]
    graph.yield %c, %0, %a : i1[], f32[batch, 4], f32[batch, 4]
  }
  return %r#1 : !x
}

// A size that comes from the samples spoils whatever has it, although no value does.
// CHECK-LABEL: @longest
// CHECK-SAME: reason = "bind at {{.*}} has a size that depends on the whole batch"
func.func @longest(%lengths: !graph.tensor<si64[batch]>) -> !graph.tensor<si64[n]> {
  %0 = graph.reduce_max %lengths {axes = [0]} : (si64[batch]) -> si64[1]
  graph.bind %0 to [n], "the length" : si64[1]
  %1 = graph.iota : si64[n]
  return %1 : !graph.tensor<si64[n]>
}
