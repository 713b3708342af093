// RUN: ingot-opt %s --ingot-fold-batch-norm --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

// An op that replaces several keeps all their names, and its own comes first.
// CHECK-LABEL: @named
// CHECK: graph.conv {{.*}} loc(fused["conv", "scale"])
func.func @named(%x: !graph.tensor<f32[1, 2, 4]>) -> !graph.tensor<f32[1, 2, 4]> {
  %w = graph.constant {value = dense<1.0> : tensor<2x2x1xf32>} : f32[2, 2, 1]
  %s = graph.constant {value = dense<[[2.0], [3.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 4], f32[2, 2, 1]) -> f32[1, 2, 4] loc("conv")
  %1 = graph.mul %0, %s : (f32[1, 2, 4], f32[2, 1]) -> f32[1, 2, 4] loc("scale")
  return %1 : !graph.tensor<f32[1, 2, 4]>
}

// Its pin stays outermost, where placement looks for it.
// CHECK-LABEL: @pinned
// CHECK: graph.conv {{.*}} loc(fused<1 : i64>[fused["conv", "scale"]])
func.func @pinned(%x: !graph.tensor<f32[1, 2, 4]>) -> !graph.tensor<f32[1, 2, 4]> {
  %w = graph.constant {value = dense<1.0> : tensor<2x2x1xf32>} : f32[2, 2, 1]
  %s = graph.constant {value = dense<[[2.0], [3.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 4], f32[2, 2, 1]) -> f32[1, 2, 4] loc(fused<1 : i64>["conv"])
  %1 = graph.mul %0, %s : (f32[1, 2, 4], f32[2, 1]) -> f32[1, 2, 4] loc("scale")
  return %1 : !graph.tensor<f32[1, 2, 4]>
}

// One with no name of its own takes none, or messages and ranges would call it by another's.
// CHECK-LABEL: @unnamed
// CHECK: graph.conv {{.*}} loc(unknown)
func.func @unnamed(%x: !graph.tensor<f32[1, 2, 4]>) -> !graph.tensor<f32[1, 2, 4]> {
  %w = graph.constant {value = dense<1.0> : tensor<2x2x1xf32>} : f32[2, 2, 1]
  %s = graph.constant {value = dense<[[2.0], [3.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 4], f32[2, 2, 1]) -> f32[1, 2, 4] loc(unknown)
  %1 = graph.mul %0, %s : (f32[1, 2, 4], f32[2, 1]) -> f32[1, 2, 4] loc("scale")
  return %1 : !graph.tensor<f32[1, 2, 4]>
}
