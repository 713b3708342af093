// RUN: ingot-opt %s --ingot-pack-operands --cpu=znver3 | FileCheck %s

// CHECK-LABEL: @ragged_columns
// CHECK: graph.pad %arg1, %{{.*}} {after = dims[0, 2], before = dims[0, 0]}
// CHECK: graph.transpose {{.*}} -> f32[2, 64, 16]
// CHECK: graph.unpack %{{.*}} {axis = 0} : (f32[2, 64, 16]) -> f32[64, 30]
func.func @ragged_columns(%x: !graph.tensor<f32[60, 64]>, %w: !graph.tensor<f32[64, 30]>) -> !graph.tensor<f32[60, 30]> {
  %0 = graph.matmul %x, %w : (f32[60, 64], f32[64, 30]) -> f32[60, 30]
  return %0 : !graph.tensor<f32[60, 30]>
}

// One row needs a wide panel to have enough independent sums.
// CHECK-LABEL: @one_row
// CHECK: graph.unpack {{.*}} : (f32[8, 64, 32])
func.func @one_row(%x: !graph.tensor<f32[1, 64]>, %w: !graph.tensor<f32[64, 256]>) -> !graph.tensor<f32[1, 256]> {
  %0 = graph.matmul %x, %w : (f32[1, 64], f32[64, 256]) -> f32[1, 256]
  return %0 : !graph.tensor<f32[1, 256]>
}

// CHECK-LABEL: @few_channels_store_their_padding
// CHECK: graph.pad %arg0, %{{.*}} {after = dims[0, 1, 0], before = dims[0, 1, 0]}
// CHECK: graph.conv {{.*}} pads = [0, 0]
func.func @few_channels_store_their_padding(%x: !graph.tensor<f32[1, 60, 3]>, %w: !graph.tensor<f32[3, 3, 16]>) -> !graph.tensor<f32[1, 60, 16]> {
  %0 = graph.conv %x, %w {channels_last, strides = [1], dilations = [1], pads = [1, 1], groups = 1} : (f32[1, 60, 3], f32[3, 3, 16]) -> f32[1, 60, 16]
  return %0 : !graph.tensor<f32[1, 60, 16]>
}

// CHECK-LABEL: @groups_have_their_own_panels
// CHECK: graph.unpack %{{.*}} {axis = 1} : (f32[2, 1, 3, 16, 16]) -> f32[2, 3, 16, 16]
// CHECK: graph.conv %arg0, {{.*}} pads = [1, 1]
func.func @groups_have_their_own_panels(%x: !graph.tensor<f32[1, 60, 32]>, %w: !graph.tensor<f32[3, 16, 32]>) -> !graph.tensor<f32[1, 60, 32]> {
  %0 = graph.conv %x, %w {channels_last, strides = [1], dilations = [1], pads = [1, 1], groups = 2} : (f32[1, 60, 32], f32[3, 16, 32]) -> f32[1, 60, 32]
  return %0 : !graph.tensor<f32[1, 60, 32]>
}

// CHECK-LABEL: @depthwise_is_not_packed
// CHECK-NEXT: graph.conv %arg0, %arg1
func.func @depthwise_is_not_packed(%x: !graph.tensor<f32[1, 60, 32]>, %w: !graph.tensor<f32[3, 1, 32]>) -> !graph.tensor<f32[1, 60, 32]> {
  %0 = graph.conv %x, %w {channels_last, strides = [1], dilations = [1], pads = [1, 1], groups = 32} : (f32[1, 60, 32], f32[3, 1, 32]) -> f32[1, 60, 32]
  return %0 : !graph.tensor<f32[1, 60, 32]>
}
