// The plan dialect reads back what it prints.
// RUN: ingot-opt %s | ingot-opt | FileCheck %s

// CHECK: plan.kernel @exp(%arg0: f32[n]) -> f32[n] schedule {lanes = 8} {
plan.kernel @exp(%a: f32[n]) -> f32[n] schedule {lanes = 8} {
  %0 = graph.exp %a : f32[n]
  graph.yield %0 : f32[n]
}

// CHECK: plan.symbol "n" from 1 to 512
// CHECK: plan.check n == 2*floordiv(n, 2), "n must be even"
// CHECK: plan.view %{{.*}}[4*n] : ui8[8*n] on 1 -> f32[n] on 1
// CHECK: plan.transfer %{{.*}} into %{{.*}} : f32[n] -> f32[n] on 1
// CHECK: plan.launch @exp(%{{.*}}) into %{{.*}} : (f32[n] on 1) -> f32[n] on 1
plan.program {
  plan.symbol "n" from 1 to 512
  %x = plan.input "x" : f32[n]
  plan.check n == 2*floordiv(n, 2), "n must be even"
  %arena = plan.arena : ui8[8*n] on 1
  %a = plan.view %arena[0] : ui8[8*n] on 1 -> f32[n] on 1
  %b = plan.view %arena[4*n] : ui8[8*n] on 1 -> f32[n] on 1
  plan.transfer %x into %a : f32[n] -> f32[n] on 1
  plan.launch @exp(%a) into %b : (f32[n] on 1) -> f32[n] on 1
}
