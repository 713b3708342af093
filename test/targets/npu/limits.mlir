// RUN: ingot-opt %s --target=npu --ingot-place --verify-diagnostics | FileCheck %s

// Each refusal gives its reason.
// CHECK-NOT: graph.offload

func.func @dynamic(%x: !graph.tensor<si8[n]>, %y: !graph.tensor<si8[n]>) -> !graph.tensor<si8[n]> {
  // expected-warning @+1 {{the NPU needs static shapes; fix them with --shape or --dim}}
  %r = graph.max %x, %y : si8[n]
  return %r : !graph.tensor<si8[n]>
}

func.func @floats(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4]> {
  // expected-warning @+1 {{exp cannot run on npu, and falls back to the CPU: it works on f32}}
  %r = graph.exp %x : f32[4]
  return %r : !graph.tensor<f32[4]>
}

func.func @dilated_pool(%x: !graph.tensor<si8[1, 64, 64, 8]>) -> !graph.tensor<si8[1, 64, 64, 8]> {
  // expected-warning @+1 {{it has a dilation of 2, and the limit for pools is 1}}
  %r = graph.max_pool %x {channels_last, window = [3, 3], strides = [1, 1], dilations = [2, 2], pads = [2, 2, 2, 2]} : si8[1, 64, 64, 8]
  return %r : !graph.tensor<si8[1, 64, 64, 8]>
}

func.func @volume(%x: !graph.tensor<si8[1, 2, 2, 2, 1]>) -> !graph.tensor<si8[1, 1, 1, 1, 1]> {
  // expected-warning @+1 {{its window has 3 axes, and the limit is 2}}
  %r = graph.max_pool %x {channels_last, window = [2, 2, 2], strides = [1, 1, 1], dilations = [1, 1, 1], pads = [0, 0, 0, 0, 0, 0]} : (si8[1, 2, 2, 2, 1]) -> si8[1, 1, 1, 1, 1]
  return %r : !graph.tensor<si8[1, 1, 1, 1, 1]>
}

func.func @backwards(%x: !graph.tensor<si8[4]>) -> !graph.tensor<si8[4]> {
  // expected-warning @+1 {{it has a step of -1, and the NPU reads only forwards}}
  %r = graph.slice %x {starts = dims[3], steps = [-1]} : si8[4]
  return %r : !graph.tensor<si8[4]>
}

func.func @computed_fill(%x: !graph.tensor<si8[4]>, %fill: !graph.tensor<si8[]>) -> !graph.tensor<si8[5]> {
  // expected-warning @+1 {{the NPU pads only with a constant}}
  %r = graph.pad %x, %fill {before = dims[1], after = dims[0]} : (si8[4], si8[]) -> si8[5]
  return %r : !graph.tensor<si8[5]>
}

func.func @computed_indices(%x: !graph.tensor<si8[4]>, %i: !graph.tensor<si8[2]>) -> !graph.tensor<si8[2]> {
  // expected-warning @+1 {{the NPU gathers only by constant indices}}
  %r = graph.gather %x, %i {axis = 0} : (si8[4], si8[2]) -> si8[2]
  return %r : !graph.tensor<si8[2]>
}

func.func @scattered_axes(%x: !graph.tensor<si8[2, 3, 4]>) -> !graph.tensor<si8[1, 3, 1]> {
  // expected-warning @+1 {{the NPU reduces only over neighbouring axes}}
  %r = graph.reduce_max %x {axes = [0, 2]} : (si8[2, 3, 4]) -> si8[1, 3, 1]
  return %r : !graph.tensor<si8[1, 3, 1]>
}

func.func @many_axes(%x: !graph.tensor<si8[2, 2, 2, 2, 2, 2, 2]>, %y: !graph.tensor<si8[2, 2, 2, 2, 2, 2, 2]>) -> !graph.tensor<si8[2, 2, 2, 2, 2, 2, 2]> {
  // expected-warning @+1 {{it has 7 axes, and the limit is 6}}
  %r = graph.max %x, %y : si8[2, 2, 2, 2, 2, 2, 2]
  return %r : !graph.tensor<si8[2, 2, 2, 2, 2, 2, 2]>
}

// A layer is reported once, at its product.
func.func @computed_weights(%x: !graph.tensor<si8[2, 3]>, %w: !graph.tensor<si8[3, 4]>) -> !graph.tensor<si8[2, 4]> {
  %one = graph.constant {value = dense<1> : tensor<si32>} : si32[]
  %shift = graph.constant {value = dense<8> : tensor<si8>} : si8[]
  // expected-warning @+1 {{matmul cannot run on npu, and falls back to the CPU: the NPU multiplies only by one constant matrix or filter}}
  %0 = graph.matmul %x, %w : (si8[2, 3], si8[3, 4]) -> si32[2, 4]
  %1 = graph.rescale %0, %one, %shift : (si32[2, 4], si32[], si8[]) -> si32[2, 4]
  %2 = graph.add %1, %one : (si32[2, 4], si32[]) -> si32[2, 4]
  %3 = graph.max %2, %one : (si32[2, 4], si32[]) -> si32[2, 4]
  %4 = graph.min %3, %one : (si32[2, 4], si32[]) -> si32[2, 4]
  %r = graph.cast %4 : (si32[2, 4]) -> si8[2, 4]
  return %r : !graph.tensor<si8[2, 4]>
}

func.func @many_channels(%x: !graph.tensor<si8[1, 70000]>) -> !graph.tensor<si8[1, 1]> {
  %one = graph.constant {value = dense<1> : tensor<si32>} : si32[]
  %shift = graph.constant {value = dense<8> : tensor<si8>} : si8[]
  %weight = graph.constant {value = dense<1> : tensor<si8>} : si8[]
  %w = graph.broadcast %weight : (si8[]) -> si8[70000, 1]
  // expected-warning @+1 {{it has 70000 channels, and the limit is 65536}}
  %0 = graph.matmul %x, %w : (si8[1, 70000], si8[70000, 1]) -> si32[1, 1]
  %1 = graph.rescale %0, %one, %shift : (si32[1, 1], si32[], si8[]) -> si32[1, 1]
  %2 = graph.add %1, %one : (si32[1, 1], si32[]) -> si32[1, 1]
  %3 = graph.max %2, %one : (si32[1, 1], si32[]) -> si32[1, 1]
  %4 = graph.min %3, %one : (si32[1, 1], si32[]) -> si32[1, 1]
  %r = graph.cast %4 : (si32[1, 1]) -> si8[1, 1]
  return %r : !graph.tensor<si8[1, 1]>
}

func.func @heavy_weights(%x: !graph.tensor<si8[1, 65536]>) -> !graph.tensor<si8[1, 1]> {
  %one = graph.constant {value = dense<1> : tensor<si32>} : si32[]
  %shift = graph.constant {value = dense<8> : tensor<si8>} : si8[]
  %weight = graph.constant {value = dense<-128> : tensor<si8>} : si8[]
  %w = graph.broadcast %weight : (si8[]) -> si8[65536, 1]
  // expected-warning @+1 {{the magnitudes of a channel's weights sum to 8388608, and the limit is 8323072}}
  %0 = graph.matmul %x, %w : (si8[1, 65536], si8[65536, 1]) -> si32[1, 1]
  %1 = graph.rescale %0, %one, %shift : (si32[1, 1], si32[], si8[]) -> si32[1, 1]
  %2 = graph.add %1, %one : (si32[1, 1], si32[]) -> si32[1, 1]
  %3 = graph.max %2, %one : (si32[1, 1], si32[]) -> si32[1, 1]
  %4 = graph.min %3, %one : (si32[1, 1], si32[]) -> si32[1, 1]
  %r = graph.cast %4 : (si32[1, 1]) -> si8[1, 1]
  return %r : !graph.tensor<si8[1, 1]>
}

func.func @long_window(%x: !graph.tensor<si8[5000]>) -> !graph.tensor<si8[1]> {
  // expected-warning @+1 {{its window has an extent of 5000, and the limit is 4096}}
  %r = graph.reduce_max %x {axes = [0]} : (si8[5000]) -> si8[1]
  return %r : !graph.tensor<si8[1]>
}

func.func @huge(%x: !graph.tensor<si8[3000000000]>) -> !graph.tensor<si8[3000000000]> {
  // expected-warning @+1 {{it has a tensor of 3000000000 bytes, and the limit is 2 GiB}}
  %r = graph.max %x, %x : si8[3000000000]
  return %r : !graph.tensor<si8[3000000000]>
}
