// RUN: ingot-opt %s --ingot-fold-batch-norm --ingot-fold-constants | FileCheck %s

// With a filter of [1, 2]: ((conv + [1, 1]) - [2, 3]) * [3, 4] + [5, 5].
// CHECK-LABEL: @chain
// CHECK-DAG: %[[W:.*]] = graph.constant {value = dense<{{\[\[\[}}3.000000e+00]], {{\[\[}}8.000000e+00]]]>
// CHECK-DAG: %[[B:.*]] = graph.constant {value = dense<{{\[\[}}2.000000e+00], [-3.000000e+00]]>
// CHECK-DAG: %[[C:.*]] = graph.conv %arg0, %[[W]]
// CHECK: %[[Y:.*]] = graph.add %[[C]], %[[B]]
// CHECK-NEXT: return %[[Y]]
func.func @chain(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant {value = dense<[[[1.0]], [[2.0]]]> : tensor<2x1x1xf32>} : f32[2, 1, 1]
  %bias = graph.constant {value = dense<1.0> : tensor<2x1xf32>} : f32[2, 1]
  %mean = graph.constant {value = dense<[[2.0], [3.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %scale = graph.constant {value = dense<[[3.0], [4.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %shift = graph.constant {value = dense<5.0> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 1, 2], f32[2, 1, 1]) -> f32[1, 2, 2]
  %1 = graph.add %0, %bias : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  %2 = graph.sub %1, %mean : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  %3 = graph.mul %scale, %2 : (f32[2, 1], f32[1, 2, 2]) -> f32[1, 2, 2]
  %4 = graph.add %3, %shift : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  return %4 : !graph.tensor<f32[1, 2, 2]>
}

// The scale has as many elements as there are channels, but it runs along the image.
// CHECK-LABEL: @scale_along_space
// CHECK: %[[C:.*]] = graph.conv
// CHECK: graph.mul %[[C]]
func.func @scale_along_space(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %w = graph.constant {value = dense<1.0> : tensor<2x1x1xf32>} : f32[2, 1, 1]
  %scale = graph.constant {value = dense<[3.0, 4.0]> : tensor<2xf32>} : f32[2]
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 1, 2], f32[2, 1, 1]) -> f32[1, 2, 2]
  %1 = graph.mul %0, %scale : (f32[1, 2, 2], f32[2]) -> f32[1, 2, 2]
  return %1 : !graph.tensor<f32[1, 2, 2]>
}

// Infinite weights of both signs would give NaN, where the model gives an infinity.
// CHECK-LABEL: @scale_that_overflows
// CHECK: %[[C:.*]] = graph.conv
// CHECK-NEXT: graph.div %[[C]]
// CHECK: %[[D:.*]] = graph.conv
// CHECK-NEXT: graph.mul %[[D]]
func.func @scale_that_overflows(%x: !graph.tensor<f32[1, 2, 1]>) -> !graph.tensor<f32[1, 2, 1]> {
  %w = graph.constant {value = dense<[[[9.0], [-1.0]], [[9.0], [-1.0]]]> : tensor<2x2x1xf32>} : f32[2, 2, 1]
  %zero = graph.constant {value = dense<[[1.0], [0.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %huge = graph.constant {value = dense<[[1.0], [1.0e38]]> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 1], f32[2, 2, 1]) -> f32[1, 2, 1]
  %1 = graph.div %0, %zero : (f32[1, 2, 1], f32[2, 1]) -> f32[1, 2, 1]
  %2 = graph.conv %1, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 1], f32[2, 2, 1]) -> f32[1, 2, 1]
  %3 = graph.mul %2, %huge : (f32[1, 2, 1], f32[2, 1]) -> f32[1, 2, 1]
  return %3 : !graph.tensor<f32[1, 2, 1]>
}

// Folding would compute the convolution twice.
// CHECK-LABEL: @conv_used_twice
// CHECK: %[[C:.*]] = graph.conv
// CHECK-NEXT: graph.mul %[[C]]
func.func @conv_used_twice(%x: !graph.tensor<f32[1, 1, 1]>) -> (!graph.tensor<f32[1, 1, 1]>, !graph.tensor<f32[1, 1, 1]>) {
  %w = graph.constant {value = dense<2.0> : tensor<1x1x1xf32>} : f32[1, 1, 1]
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : f32[1, 1, 1]
  %1 = graph.mul %0, %w : f32[1, 1, 1]
  return %0, %1 : !graph.tensor<f32[1, 1, 1]>, !graph.tensor<f32[1, 1, 1]>
}

// After quantization-aware training, the quotient and the product cancel.
// CHECK-LABEL: @trained_with_its_norm
// CHECK-DAG: %[[B:.*]] = graph.constant {value = dense<{{\[\[}}4.000000e+00], [-3.000000e+00]]>
// CHECK-DAG: %[[W:.*]] = graph.dequantize
// CHECK-DAG: %[[C:.*]] = graph.conv %arg0, %[[W]]
// CHECK: %[[Y:.*]] = graph.add %[[C]], %[[B]]
// CHECK-NEXT: return %[[Y]]
func.func @trained_with_its_norm(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %q = graph.constant {value = dense<3> : tensor<2x1x1xsi8>} : si8[2, 1, 1]
  %step = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0> : tensor<si8>} : si8[]
  %divisor = graph.constant {value = dense<[[3.0], [-4.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %factor = graph.constant {value = dense<[[3.0], [-4.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %one = graph.constant {value = dense<1.0> : tensor<2x1xf32>} : f32[2, 1]
  %w = graph.dequantize %q, %step, %zero : (si8[2, 1, 1], f32[], si8[]) -> f32[2, 1, 1]
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 1, 2], f32[2, 1, 1]) -> f32[1, 2, 2]
  %1 = graph.div %0, %divisor : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  %2 = graph.add %1, %one : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  %3 = graph.mul %2, %factor : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  %4 = graph.add %3, %one : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  return %4 : !graph.tensor<f32[1, 2, 2]>
}

// No other factor may touch a quantized filter.
// CHECK-LABEL: @quantized_filter
// CHECK: %[[W:.*]] = graph.dequantize
// CHECK: %[[C:.*]] = graph.conv %arg0, %[[W]]
// CHECK: graph.div %[[C]]
// CHECK: graph.mul
func.func @quantized_filter(%x: !graph.tensor<f32[1, 1, 2]>) -> !graph.tensor<f32[1, 2, 2]> {
  %q = graph.constant {value = dense<3> : tensor<2x1x1xsi8>} : si8[2, 1, 1]
  %step = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0> : tensor<si8>} : si8[]
  %divisor = graph.constant {value = dense<[[3.0], [-4.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %factor = graph.constant {value = dense<[[3.0], [-4.001]]> : tensor<2x1xf32>} : f32[2, 1]
  %one = graph.constant {value = dense<1.0> : tensor<2x1xf32>} : f32[2, 1]
  %w = graph.dequantize %q, %step, %zero : (si8[2, 1, 1], f32[], si8[]) -> f32[2, 1, 1]
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 1, 2], f32[2, 1, 1]) -> f32[1, 2, 2]
  %1 = graph.div %0, %divisor : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  %2 = graph.add %1, %one : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  %3 = graph.mul %2, %factor : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  %4 = graph.add %3, %one : (f32[1, 2, 2], f32[2, 1]) -> f32[1, 2, 2]
  return %4 : !graph.tensor<f32[1, 2, 2]>
}
