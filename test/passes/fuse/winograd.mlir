// RUN: ingot-opt %s --ingot-pack-operands --cpu=x86-64-v4 | FileCheck %s

// The larger patch saves the most.
// CHECK-LABEL: @many_pixels
// CHECK: graph.winograd {{.*}} f32[6, 6, 64, 64])
func.func @many_pixels(%x: !graph.tensor<f32[1, 56, 56, 64]>) -> !graph.tensor<f32[1, 56, 56, 64]> {
  %w = graph.constant {value = dense<1.0> : tensor<3x3x64x64xf32>} : f32[3, 3, 64, 64]
  %0 = graph.conv %x, %w {channels_last, strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], groups = 1} : (f32[1, 56, 56, 64], f32[3, 3, 64, 64]) -> f32[1, 56, 56, 64]
  return %0 : !graph.tensor<f32[1, 56, 56, 64]>
}

// Its weights would take longer to fetch than to use.
// CHECK-LABEL: @few_pixels
// CHECK: graph.winograd {{.*}} f32[4, 4, 512, 512])
func.func @few_pixels(%x: !graph.tensor<f32[1, 8, 8, 512]>) -> !graph.tensor<f32[1, 8, 8, 512]> {
  %w = graph.constant {value = dense<1.0> : tensor<3x3x512x512xf32>} : f32[3, 3, 512, 512]
  %0 = graph.conv %x, %w {channels_last, strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], groups = 1} : (f32[1, 8, 8, 512], f32[3, 3, 512, 512]) -> f32[1, 8, 8, 512]
  return %0 : !graph.tensor<f32[1, 8, 8, 512]>
}

// Here even the plain weights do.
// CHECK-LABEL: @one_pixel
// CHECK: graph.conv
func.func @one_pixel(%x: !graph.tensor<f32[1, 1, 1, 512]>) -> !graph.tensor<f32[1, 1, 1, 512]> {
  %w = graph.constant {value = dense<1.0> : tensor<3x3x512x512xf32>} : f32[3, 3, 512, 512]
  %0 = graph.conv %x, %w {channels_last, strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], groups = 1} : (f32[1, 1, 1, 512], f32[3, 3, 512, 512]) -> f32[1, 1, 1, 512]
  return %0 : !graph.tensor<f32[1, 1, 1, 512]>
}

// Patches need neighbouring windows.
// CHECK-LABEL: @strided
// CHECK: graph.conv
func.func @strided(%x: !graph.tensor<f32[1, 56, 56, 64]>) -> !graph.tensor<f32[1, 28, 28, 64]> {
  %w = graph.constant {value = dense<1.0> : tensor<3x3x64x64xf32>} : f32[3, 3, 64, 64]
  %0 = graph.conv %x, %w {channels_last, strides = [2, 2], dilations = [1, 1], pads = [1, 1, 1, 1], groups = 1} : (f32[1, 56, 56, 64], f32[3, 3, 64, 64]) -> f32[1, 28, 28, 64]
  return %0 : !graph.tensor<f32[1, 28, 28, 64]>
}

// The filter would have to be transformed in every run.
// CHECK-LABEL: @variable_filter
// CHECK: graph.conv
func.func @variable_filter(%x: !graph.tensor<f32[1, 56, 56, 64]>, %w: !graph.tensor<f32[3, 3, 64, 64]>) -> !graph.tensor<f32[1, 56, 56, 64]> {
  %0 = graph.conv %x, %w {channels_last, strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], groups = 1} : (f32[1, 56, 56, 64], f32[3, 3, 64, 64]) -> f32[1, 56, 56, 64]
  return %0 : !graph.tensor<f32[1, 56, 56, 64]>
}
