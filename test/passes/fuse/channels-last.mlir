// RUN: ingot-opt %s --ingot-channels-last | FileCheck %s
// RUN: ingot-opt %s --ingot-channels-last -O0 | FileCheck %s --check-prefix=REFERENCE
// REFERENCE-NOT: graph.transpose

// The image is transposed once on the way in, and once on the way out.
// CHECK-LABEL: @chain
// CHECK-NEXT: graph.transpose %arg0 {order = [0, 2, 1]}
// CHECK-NEXT: graph.transpose %arg1 {order = [2, 1, 0]}
// CHECK-NEXT: graph.conv {{.*}} {channels_last, {{.*}} -> f32[n, 8, 4]
// CHECK-NEXT: graph.reshape %arg2
// CHECK-NEXT: graph.transpose {{.*}} -> f32[1, 1, 4]
// CHECK-NEXT: graph.add {{.*}} -> f32[n, 8, 4]
// CHECK-NEXT: graph.concat {{.*}} {axis = 2}
// CHECK-NEXT: graph.max_pool {{.*}} {channels_last, {{.*}} -> f32[n, 4, 8]
// CHECK-NEXT: graph.reduce_mean {{.*}} {axes = [1]}
// CHECK-NEXT: graph.transpose {{.*}} -> f32[n, 8, 1]
// CHECK-NEXT: return
func.func @chain(%x: !graph.tensor<f32[n, 3, 10]>, %w: !graph.tensor<f32[4, 3, 3]>, %bias: !graph.tensor<f32[4, 1]>) -> !graph.tensor<f32[n, 8, 1]> {
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[n, 3, 10], f32[4, 3, 3]) -> f32[n, 4, 8]
  %1 = graph.add %0, %bias : (f32[n, 4, 8], f32[4, 1]) -> f32[n, 4, 8]
  %2 = graph.concat %0, %1 {axis = 1} : (f32[n, 4, 8], f32[n, 4, 8]) -> f32[n, 8, 8]
  %3 = graph.max_pool %2 {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (f32[n, 8, 8]) -> f32[n, 8, 4]
  %4 = graph.reduce_mean %3 {axes = [2]} : (f32[n, 8, 4]) -> f32[n, 8, 1]
  return %4 : !graph.tensor<f32[n, 8, 1]>
}

// A reshape depends on the order of the elements, so the transpose back comes before it.
// CHECK-LABEL: @flatten
// CHECK: graph.max_pool
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: graph.reshape
func.func @flatten(%x: !graph.tensor<f32[1, 3, 4]>) -> !graph.tensor<f32[6]> {
  %0 = graph.max_pool %x {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (f32[1, 3, 4]) -> f32[1, 3, 2]
  %1 = graph.reshape %0 : (f32[1, 3, 2]) -> f32[6]
  return %1 : !graph.tensor<f32[6]>
}

// A gather by a vector keeps the axes, so a resized image stays in its layout.
// CHECK-LABEL: @resample
// CHECK: graph.max_pool
// CHECK-NEXT: graph.gather {{.*}} {axis = 1} {{.*}} -> f32[1, 5, 3]
// CHECK-NEXT: graph.transpose
func.func @resample(%x: !graph.tensor<f32[1, 3, 4]>, %cells: !graph.tensor<si64[5]>) -> !graph.tensor<f32[1, 3, 5]> {
  %0 = graph.max_pool %x {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (f32[1, 3, 4]) -> f32[1, 3, 2]
  %1 = graph.gather %0, %cells {axis = 2} : (f32[1, 3, 2], si64[5]) -> f32[1, 3, 5]
  return %1 : !graph.tensor<f32[1, 3, 5]>
}

// The transpose of a batch of matrices is no image, so nothing follows it.
// CHECK-LABEL: @tokens
// REFERENCE-LABEL: @tokens
// CHECK: graph.exp %{{.*}} : f32[1, 8, 5]
func.func @tokens(%x: !graph.tensor<f32[1, 5, 8]>) -> !graph.tensor<f32[1, 8, 5]> {
  %0 = graph.transpose %x {order = [0, 2, 1]} : (f32[1, 5, 8]) -> f32[1, 8, 5]
  %1 = graph.exp %0 : f32[1, 8, 5]
  return %1 : !graph.tensor<f32[1, 8, 5]>
}

// So does an image whose pixels are repeated.
// CHECK-LABEL: @repeat
// CHECK: graph.max_pool
// CHECK-NEXT: graph.reshape {{.*}} -> f32[1, 2, 1, 3]
// CHECK-NEXT: graph.broadcast {{.*}} -> f32[1, 2, 4, 3]
// CHECK-NEXT: graph.reshape {{.*}} -> f32[1, 8, 3]
// CHECK-NEXT: graph.transpose
func.func @repeat(%x: !graph.tensor<f32[1, 3, 4]>) -> !graph.tensor<f32[1, 3, 8]> {
  %0 = graph.max_pool %x {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (f32[1, 3, 4]) -> f32[1, 3, 2]
  %1 = graph.reshape %0 : (f32[1, 3, 2]) -> f32[1, 3, 2, 1]
  %2 = graph.broadcast %1 : (f32[1, 3, 2, 1]) -> f32[1, 3, 2, 4]
  %3 = graph.reshape %2 : (f32[1, 3, 2, 4]) -> f32[1, 3, 8]
  return %3 : !graph.tensor<f32[1, 3, 8]>
}

// Bytes that join an image as words are moved before they are widened.
// CHECK-LABEL: @widened
// CHECK: %[[MOVED:.*]] = graph.transpose %arg1 {{.*}} -> si8[1, 2, 3]
// CHECK-NEXT: graph.cast %[[MOVED]]
func.func @widened(%x: !graph.tensor<si32[1, 3, 4]>, %y: !graph.tensor<si8[1, 3, 2]>) -> !graph.tensor<si32[1, 3, 2]> {
  %0 = graph.max_pool %x {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (si32[1, 3, 4]) -> si32[1, 3, 2]
  %1 = graph.cast %y : (si8[1, 3, 2]) -> si32[1, 3, 2]
  %2 = graph.add %0, %1 : si32[1, 3, 2]
  return %2 : !graph.tensor<si32[1, 3, 2]>
}
