// RUN: ingot-opt %s --target=cuda --cuda-arch=sm_90 --ingot-pack-operands --canonicalize --ingot-place --ingot-fuse --ingot-schedule | FileCheck %s

// A large product takes the tile that loads the least.
// CHECK-LABEL: @large_product
// CHECK: {chunks = 4, columns = 256, generator = "gemm", lanes = 8, rows = 128, stages = 4, threads = 256, warp_rows = 64}
func.func @large_product(%x: !graph.tensor<f16[4096, 4096]>) -> !graph.tensor<f16[4096, 4096]> {
  %0 = graph.matmul %x, %x : f16[4096, 4096]
  return %0 : !graph.tensor<f16[4096, 4096]>
}

// The last layers of a network at batch 1 fill the chip only if their depth is split.
// CHECK-LABEL: @deep_and_narrow
// CHECK: generator = "gemm", lanes = 8, rows = 64, splits = 8
func.func @deep_and_narrow(%x: !graph.tensor<f16[49, 4608]>, %w: !graph.tensor<f16[4608, 512]>) -> !graph.tensor<f16[49, 512]> {
  %0 = graph.matmul %x, %w : (f16[49, 4608], f16[4608, 512]) -> f16[49, 512]
  return %0 : !graph.tensor<f16[49, 512]>
}

// Dynamic rows get a few schedules, among which each call chooses.
// CHECK-LABEL: @dynamic_rows
// CHECK: larger = {{.*}}columns = 256 : i64, from_rows = {{.*}}}, rows = {{[0-9]+}}, splits =
func.func @dynamic_rows(%x: !graph.tensor<f16[n, 3072]>, %w: !graph.tensor<f16[3072, 768]>) -> !graph.tensor<f16[n, 768]> {
  %0 = graph.matmul %x, %w : (f16[n, 3072], f16[3072, 768]) -> f16[n, 768]
  return %0 : !graph.tensor<f16[n, 768]>
}

// CHECK-LABEL: @products_smaller_than_any_tile
// CHECK-NOT: gemm
// CHECK: generator = "elements"
func.func @products_smaller_than_any_tile(%x: !graph.tensor<f32[n, 4, 4]>) -> !graph.tensor<f32[n, 4, 4]> {
  %0 = graph.matmul %x, %x : f32[n, 4, 4]
  return %0 : !graph.tensor<f32[n, 4, 4]>
}

// Each of a few rows gets a thread for every vector.
// CHECK-LABEL: @norm
// CHECK: {along = 128, generator = "rows", lanes = 8, threads = 128}
func.func @norm(%x: !graph.tensor<f16[128, 768]>) -> !graph.tensor<f16[128, 768]> {
  %0 = graph.layer_norm %x {axis = 1, epsilon = 1.0e-5} : f16[128, 768]
  return %0 : !graph.tensor<f16[128, 768]>
}
