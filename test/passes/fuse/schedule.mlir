// RUN: ingot-opt %s --ingot-pack-operands --ingot-fuse --ingot-schedule --cpu=znver3 | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: ingot-opt %s --ingot-pack-operands --ingot-fuse --ingot-schedule --cpu=x86-64-v4 | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: ingot-opt %s --ingot-fuse --ingot-schedule -O0 2>&1 --verify-diagnostics

// Tiles follow the registers. These weights fit the cache, so nothing is prefetched.
// CHECK-LABEL: @small_weights
// AVX2: {block = 4, generator = "contraction", lanes = 8, rows = 6, vectors = 2}
// AVX512: {block = 4, generator = "contraction", lanes = 16, rows = 8, vectors = 2}
func.func @small_weights(%x: !graph.tensor<f32[3136, 64]>, %w: !graph.tensor<f32[64, 64]>) -> !graph.tensor<f32[3136, 64]> {
  %0 = graph.matmul %x, %w : (f32[3136, 64], f32[64, 64]) -> f32[3136, 64]
  return %0 : !graph.tensor<f32[3136, 64]>
}

// A block of rows fills half of the cache, and the panels stream past it.
// CHECK-LABEL: @large_weights
// AVX2: {block = 7, generator = "contraction", lanes = 8, prefetch = 1, rows = 6, vectors = 2}
func.func @large_weights(%x: !graph.tensor<f32[n, 1536]>, %w: !graph.tensor<f32[1536, 384]>) -> !graph.tensor<f32[n, 384]> {
  %0 = graph.matmul %x, %w : (f32[n, 1536], f32[1536, 384]) -> f32[n, 384]
  return %0 : !graph.tensor<f32[n, 384]>
}

// Vectors run along the last axis, whether it is reduced or kept.
// CHECK-LABEL: @reductions
// CHECK: generator = "rows"
// CHECK: generator = "loops"
func.func @reductions(%x: !graph.tensor<f32[64, 64]>) -> (!graph.tensor<f32[64, 1]>, !graph.tensor<f32[1, 64]>) {
  %0 = graph.reduce_sum %x {axes = [1]} : (f32[64, 64]) -> f32[64, 1]
  %1 = graph.reduce_sum %x {axes = [0]} : (f32[64, 64]) -> f32[1, 64]
  return %0, %1 : !graph.tensor<f32[64, 1]>, !graph.tensor<f32[1, 64]>
}

// Without a broadcast, all axes form one loop.
// CHECK-LABEL: @elementwise
// CHECK: inner_axes = 3
// CHECK: inner_axes = 1
func.func @elementwise(%x: !graph.tensor<f32[9, 7, 5]>, %row: !graph.tensor<f32[5]>) -> (!graph.tensor<f32[9, 7, 5]>, !graph.tensor<f32[9, 7, 5]>) {
  %0 = graph.exp %x : f32[9, 7, 5]
  %1 = graph.add %x, %row : (f32[9, 7, 5], f32[5]) -> f32[9, 7, 5]
  return %0, %1 : !graph.tensor<f32[9, 7, 5]>, !graph.tensor<f32[9, 7, 5]>
}

// CHECK-LABEL: @attention
// CHECK: generator = "attention"
func.func @attention(%x: !graph.tensor<f32[n, 32]>) -> !graph.tensor<f32[n, 32]> {
  // expected-error @below {{attention: the target has no kernel: the reference path computes attention by its definition}}
  %0 = graph.attention %x, %x, %x {scale = 1.0} : f32[n, 32]
  return %0 : !graph.tensor<f32[n, 32]>
}
