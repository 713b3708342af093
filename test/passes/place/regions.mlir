// RUN: ingot-opt %s --target=npu --ingot-place --split-input-file --verify-diagnostics | FileCheck %s
// RUN: not ingot-opt %s --target=npu --ingot-place=strict --split-input-file 2>&1 | FileCheck %s --check-prefix=STRICT

// The maximum reads the host's result, so it cannot join the first region. The second pool can,
// though it comes after the host's op.
// CHECK-LABEL: plan.kernel region @npu_0
// CHECK-SAME: -> si8[1, 64, 64, 8], si8[1, 64, 64, 8]
// CHECK-COUNT-2: graph.max_pool
// CHECK-NEXT: graph.yield
// CHECK: func.func @acyclic
// CHECK-SAME: graph.fallbacks = ["cumulate cannot run on npu
// CHECK-NEXT: %[[FIRST:.*]]:2 = graph.offload @npu_0(%arg0) {graph.device = 1
// CHECK-NEXT: %[[SUMS:.*]] = graph.cumulate %[[FIRST]]#0
// CHECK-NEXT: graph.offload @npu_1(%[[SUMS]], %[[FIRST]]#1)
// CHECK-NEXT: return
// STRICT: error: cumulate cannot run on npu, and --strict allows no fallback: the NPU has no such operator
func.func @acyclic(%x: !graph.tensor<si8[1, 64, 64, 8]>) -> !graph.tensor<si8[1, 64, 64, 8]> {
  %0 = graph.max_pool %x {channels_last, window = [5, 5], strides = [1, 1], dilations = [1, 1], pads = [2, 2, 2, 2]} : si8[1, 64, 64, 8]
  // expected-warning @+1 {{cumulate cannot run on npu, and falls back to the CPU: the NPU has no such operator}}
  %1 = graph.cumulate %0 {axis = 1} : si8[1, 64, 64, 8]
  %2 = graph.max_pool %0 {channels_last, window = [5, 5], strides = [1, 1], dilations = [1, 1], pads = [2, 2, 2, 2]} : si8[1, 64, 64, 8]
  %3 = graph.max %1, %2 : si8[1, 64, 64, 8]
  %4 = graph.max_pool %3 {channels_last, window = [5, 5], strides = [1, 1], dilations = [1, 1], pads = [2, 2, 2, 2]} : si8[1, 64, 64, 8]
  return %4 : !graph.tensor<si8[1, 64, 64, 8]>
}

// -----

// The maximum alone is not worth a second launch. Only --strict pays for it.
// CHECK-LABEL: func.func @small
// CHECK-NEXT: graph.offload
// CHECK-NEXT: graph.cumulate
// CHECK-NEXT: graph.max
// STRICT: error: cumulate
// STRICT-NOT: error: max cannot
func.func @small(%x: !graph.tensor<si8[1, 64, 64, 8]>) -> !graph.tensor<si8[1, 64, 64, 8]> {
  %0 = graph.max_pool %x {channels_last, window = [5, 5], strides = [1, 1], dilations = [1, 1], pads = [2, 2, 2, 2]} : si8[1, 64, 64, 8]
  // expected-warning @+1 {{cumulate cannot run}}
  %1 = graph.cumulate %0 {axis = 1} : si8[1, 64, 64, 8]
  // expected-warning @+1 {{max cannot run on npu, and falls back to the CPU: its region is too small}}
  %2 = graph.max %1, %x : si8[1, 64, 64, 8]
  return %2 : !graph.tensor<si8[1, 64, 64, 8]>
}

// -----

// Converting inputs and outputs is no fallback, and the host does the transposes on the way.
// CHECK-LABEL: func.func @handover
// CHECK-NOT: graph.fallbacks
// CHECK: graph.quantize
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: graph.offload
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: graph.dequantize
func.func @handover(%x: !graph.tensor<f32[1, 8, 64, 64]>, %s: !graph.tensor<f32[]>, %z: !graph.tensor<si8[]>) -> !graph.tensor<f32[1, 8, 64, 64]> {
  %0 = graph.quantize %x, %s, %z {least = -128, most = 127} : (f32[1, 8, 64, 64], f32[], si8[]) -> si8[1, 8, 64, 64]
  %1 = graph.transpose %0 {order = [0, 2, 3, 1]} : (si8[1, 8, 64, 64]) -> si8[1, 64, 64, 8]
  %2 = graph.max_pool %1 {channels_last, window = [5, 5], strides = [1, 1], dilations = [1, 1], pads = [2, 2, 2, 2]} : si8[1, 64, 64, 8]
  %3 = graph.transpose %2 {order = [0, 3, 1, 2]} : (si8[1, 64, 64, 8]) -> si8[1, 8, 64, 64]
  %4 = graph.dequantize %3, %s, %z : (si8[1, 8, 64, 64], f32[], si8[]) -> f32[1, 8, 64, 64]
  return %4 : !graph.tensor<f32[1, 8, 64, 64]>
}

// -----

// A conversion from one region to the next is one.
// CHECK-LABEL: func.func @detour
// CHECK-COUNT-2: graph.offload
func.func @detour(%x: !graph.tensor<si8[1, 64, 64, 8]>, %s: !graph.tensor<f32[8]>, %z: !graph.tensor<si8[]>) -> !graph.tensor<si8[1, 64, 64, 8]> {
  %0 = graph.max_pool %x {channels_last, window = [5, 5], strides = [1, 1], dilations = [1, 1], pads = [2, 2, 2, 2]} : si8[1, 64, 64, 8]
  // expected-warning @+1 {{dequantize cannot run on npu, and falls back to the CPU: it works on f32}}
  %1 = graph.dequantize %0, %s, %z : (si8[1, 64, 64, 8], f32[8], si8[]) -> f32[1, 64, 64, 8]
  // expected-warning @+1 {{quantize cannot run}}
  %2 = graph.quantize %1, %s, %z {least = 0, most = 127} : (f32[1, 64, 64, 8], f32[8], si8[]) -> si8[1, 64, 64, 8]
  %3 = graph.max_pool %2 {channels_last, window = [5, 5], strides = [1, 1], dilations = [1, 1], pads = [2, 2, 2, 2]} : si8[1, 64, 64, 8]
  return %3 : !graph.tensor<si8[1, 64, 64, 8]>
}

// -----

// A branch has regions of its own.
// CHECK-LABEL: func.func @branch
// CHECK-NEXT: graph.offload @npu_1
// CHECK-NEXT: graph.if
// CHECK-NEXT: graph.offload @npu_0
func.func @branch(%go: !graph.tensor<i1[]>, %x: !graph.tensor<si8[1, 64, 64, 8]>) -> !graph.tensor<si8[1, 64, 64, 8]> {
  %0 = graph.max_pool %x {channels_last, window = [5, 5], strides = [1, 1], dilations = [1, 1], pads = [2, 2, 2, 2]} : si8[1, 64, 64, 8]
  %1 = graph.if %go binds [] : i1[] -> (si8[1, 64, 64, 8]) {
    %2 = graph.max_pool %0 {channels_last, window = [3, 3], strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1]} : si8[1, 64, 64, 8]
    graph.yield %2 : si8[1, 64, 64, 8]
  } else {
    graph.yield %0 : si8[1, 64, 64, 8]
  }
  return %1 : !graph.tensor<si8[1, 64, 64, 8]>
}
