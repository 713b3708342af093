// RUN: ingot-opt %s --ingot-pack-operands --canonicalize --target=cuda | FileCheck %s

// CHECK-LABEL: @ragged_depth
// CHECK: graph.pad %arg0, {{.*}} -> f16[m, 64]
// CHECK: graph.pad %arg1, {{.*}} -> f16[64, 40]
// CHECK: graph.unpack {{.*}} : (f16[40, 64, 1]) -> f16[64, 40]
func.func @ragged_depth(%x: !graph.tensor<f16[m, 61]>, %w: !graph.tensor<f16[61, 40]>) -> !graph.tensor<f16[m, 40]> {
  %0 = graph.matmul %x, %w : (f16[m, 61], f16[61, 40]) -> f16[m, 40]
  return %0 : !graph.tensor<f16[m, 40]>
}

// The depth is provably a multiple, and the second operand already lies depth-major.
// CHECK-LABEL: @nothing_to_copy
// CHECK-NEXT: graph.reshape %arg1 {{.*}} -> f16[n, 32*k, 1]
// CHECK-NEXT: graph.unpack
// CHECK-NEXT: graph.matmul %arg0
func.func @nothing_to_copy(%x: !graph.tensor<f16[m, 32*k]>, %y: !graph.tensor<f16[n, 32*k]>) -> !graph.tensor<f16[m, n]> {
  %0 = graph.transpose %y {order = [1, 0]} : (f16[n, 32*k]) -> f16[32*k, n]
  %1 = graph.matmul %x, %0 : (f16[m, 32*k], f16[32*k, n]) -> f16[m, n]
  return %1 : !graph.tensor<f16[m, n]>
}

// CHECK-LABEL: @each_group_is_padded
// CHECK: graph.conv {{.*}} : (f16[1, 9, 64], f16[3, 32, 32])
func.func @each_group_is_padded(%x: !graph.tensor<f16[1, 9, 60]>, %w: !graph.tensor<f16[3, 30, 32]>) -> !graph.tensor<f16[1, 7, 32]> {
  %0 = graph.conv %x, %w {channels_last, strides = [1], dilations = [1], pads = [0, 0], groups = 2} : (f16[1, 9, 60], f16[3, 30, 32]) -> f16[1, 7, 32]
  return %0 : !graph.tensor<f16[1, 7, 32]>
}

// CHECK-LABEL: @a_first_layer_folds_its_strides
// CHECK: graph.conv {{.*}} pads = [0, 0, 0, 0], strides = [1, 1]} : (f16[1, 115, 115, 16], f16[4, 4, 16, 64])
func.func @a_first_layer_folds_its_strides(%x: !graph.tensor<f16[1, 224, 224, 3]>, %w: !graph.tensor<f16[7, 7, 3, 64]>) -> !graph.tensor<f16[1, 112, 112, 64]> {
  %0 = graph.conv %x, %w {channels_last, strides = [2, 2], dilations = [1, 1], pads = [3, 3, 3, 3], groups = 1} : (f16[1, 224, 224, 3], f16[7, 7, 3, 64]) -> f16[1, 112, 112, 64]
  return %0 : !graph.tensor<f16[1, 112, 112, 64]>
}
