// RUN: ingot-opt %s --ingot-fuse=separate --ingot-build-plan --ingot-plan-memory --split-input-file | FileCheck %s

// A chain needs two buffers, each rounded up to a cache line.
// CHECK: plan.arena : ui8[128]
// CHECK: plan.view %{{.*}}[0]
// CHECK: plan.view %{{.*}}[64]
// CHECK: plan.view %{{.*}}[0]
func.func @chain(%x: !graph.tensor<f32[10]>) -> !graph.tensor<f32[10]> {
  %0 = graph.exp %x : f32[10]
  %1 = graph.exp %0 : f32[10]
  %2 = graph.exp %1 : f32[10]
  %3 = graph.exp %2 : f32[10]
  return %3 : !graph.tensor<f32[10]>
}

// -----

// The first value is still needed at the end, so nothing takes its place.
// CHECK: plan.arena : ui8[192]
func.func @residual(%x: !graph.tensor<f32[10]>) -> !graph.tensor<f32[10]> {
  %0 = graph.exp %x : f32[10]
  %1 = graph.exp %0 : f32[10]
  %2 = graph.exp %1 : f32[10]
  %3 = graph.add %0, %2 : f32[10]
  return %3 : !graph.tensor<f32[10]>
}

// -----

// Two neighbouring holes merge to take a larger buffer.
// CHECK: plan.arena : ui8[192]
// CHECK: plan.view %{{.*}}[0] : ui8[192] -> f64[16]
func.func @holes(%x: !graph.tensor<f32[16]>) -> !graph.tensor<f64[16]> {
  %0 = graph.exp %x : f32[16]
  %1 = graph.neg %x : f32[16]
  %2 = graph.add %0, %1 : f32[16]
  %3 = graph.cast %2 : (f32[16]) -> f64[16]
  %4 = graph.exp %3 : f64[16]
  return %4 : !graph.tensor<f64[16]>
}

// -----

// A symbolic slot grows to the largest buffer that it holds.
// CHECK: plan.arena : ui8[192*n]
// CHECK: plan.view %{{.*}}[0] : {{.*}} -> f32[n, 16]
// CHECK: plan.view %{{.*}}[128*n] : {{.*}} -> f32[n, 16]
// CHECK: plan.view %{{.*}}[0] : {{.*}} -> f64[n, 16]
func.func @symbolic(%x: !graph.tensor<f32[n, 16]>) -> !graph.tensor<f64[n, 16]> {
  %0 = graph.exp %x : f32[n, 16]
  %1 = graph.exp %0 : f32[n, 16]
  %2 = graph.cast %1 : (f32[n, 16]) -> f64[n, 16]
  %3 = graph.exp %2 : f64[n, 16]
  return %3 : !graph.tensor<f64[n, 16]>
}
