// RUN: ingot-opt %s --ingot-pack-operands --canonicalize --ingot-fold-constants --ingot-fuse --ingot-schedule --cpu=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: ingot-opt %s --ingot-pack-operands --canonicalize --ingot-fold-constants --ingot-fuse --ingot-schedule --cpu=cascadelake | FileCheck %s --check-prefixes=CHECK,VNNI

// Two weights of -64 cannot saturate vpmaddubsw (3), but two of -65 need vpmaddwd (2).
// CHECK-LABEL: @instructions
// AVX2: dot = 3, generator = "contraction"
// AVX2: dot = 2, generator = "contraction"
// VNNI-COUNT-2: dot = 4, generator = "contraction"
func.func @instructions(%x: !graph.tensor<ui8[60, 64]>) -> (!graph.tensor<si32[60, 32]>, !graph.tensor<si32[60, 32]>) {
  %safe = graph.constant {value = dense<-64> : tensor<64x32xsi8>} : si8[64, 32]
  %unsafe = graph.constant {value = dense<-65> : tensor<64x32xsi8>} : si8[64, 32]
  %0 = graph.matmul %x, %safe : (ui8[60, 64], si8[64, 32]) -> si32[60, 32]
  %1 = graph.matmul %x, %unsafe : (ui8[60, 64], si8[64, 32]) -> si32[60, 32]
  return %0, %1 : !graph.tensor<si32[60, 32]>, !graph.tensor<si32[60, 32]>
}

// CHECK-LABEL: @depthwise
// AVX2: {block = 14, generator = "depthwise", lanes = 8, rows = 7, vectors = 1}
// VNNI: {block = 14, generator = "depthwise", lanes = 16, rows = 7, vectors = 1}
func.func @depthwise(%x: !graph.tensor<ui8[1, 14, 14, 72]>, %w: !graph.tensor<si8[3, 3, 1, 72]>) -> !graph.tensor<si32[1, 14, 14, 72]> {
  %0 = graph.conv %x, %w {channels_last, strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], groups = 72} : (ui8[1, 14, 14, 72], si8[3, 3, 1, 72]) -> si32[1, 14, 14, 72]
  return %0 : !graph.tensor<si32[1, 14, 14, 72]>
}

// Only one product can join the sum's kernel. The other stores its bytes, and not its sums.
// CHECK-LABEL: @only_bytes_are_stored
// CHECK-NOT: graph.yield {{.*}}32[
// CHECK: graph.yield {{.*}} : ui8[4, 4]
// CHECK-NOT: graph.yield
// CHECK: graph.add
// CHECK-NEXT: graph.yield
func.func @only_bytes_are_stored(%x: !graph.tensor<f32[4, 8]>, %y: !graph.tensor<f32[4, 8]>, %s: !graph.tensor<f32[]>, %z: !graph.tensor<ui8[]>) -> !graph.tensor<f32[4, 4]> {
  %w = graph.constant {value = dense<2.0> : tensor<8x4xf32>} : f32[8, 4]
  %0 = graph.matmul %x, %w : (f32[4, 8], f32[8, 4]) -> f32[4, 4]
  %1 = graph.matmul %y, %w : (f32[4, 8], f32[8, 4]) -> f32[4, 4]
  %2 = graph.quantize %0, %s, %z {least = 0, most = 255} : (f32[4, 4], f32[], ui8[]) -> ui8[4, 4]
  %3 = graph.quantize %1, %s, %z {least = 0, most = 255} : (f32[4, 4], f32[], ui8[]) -> ui8[4, 4]
  %4 = graph.dequantize %2, %s, %z : (ui8[4, 4], f32[], ui8[]) -> f32[4, 4]
  %5 = graph.dequantize %3, %s, %z : (ui8[4, 4], f32[], ui8[]) -> f32[4, 4]
  %6 = graph.add %4, %5 : f32[4, 4]
  return %6 : !graph.tensor<f32[4, 4]>
}
