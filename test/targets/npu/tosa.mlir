// RUN: ingot compile %s --target npu --vela none --emit loops -o - | FileCheck %s
// RUN: ingot compile %s --target npu --vela none --emit plan -o - | tee %t.mlir | FileCheck %s --check-prefix=PLAN
// RUN: ingot-opt %t.mlir | FileCheck %s --check-prefix=PLAN

// A stride of 4 is too long, so each 4x4 pixels become one, after padding with the zero point. The
// NPU subtracts that zero point from every input, which the bias of -5 * 2 * 27 undoes.
// CHECK-LABEL: func.func @npu_0(%arg0: tensor<1x6x6x3xi8>) -> tensor<1x2x2x8xi8>
// CHECK: dense<-5>
// CHECK-NEXT: tosa.pad {{.*}} -> tensor<8x8x3xi8>
// CHECK: tosa.transpose
// CHECK: dense<-270> : tensor<8xi32>
// CHECK: tosa.conv2d {{.*}}stride = array<i64: 1, 1>} : (tensor<1x2x2x48xi8>, tensor<8x1x1x48xi8>
// CHECK: tosa.rescale {{.*}}rounding_mode = SINGLE_ROUND
// CHECK-NEXT: tosa.clamp

// The region is one launch, on the caller's own memory.
// PLAN: plan.kernel region @npu_0
// PLAN: %[[X:.*]] = plan.input
// PLAN-NEXT: %[[Y:.*]] = plan.output
// PLAN-NEXT: plan.launch @npu_0(%[[X]]) into %[[Y]] {on = 1
func.func @main(%x: !graph.tensor<si8[1, 6, 6, 3]>) -> !graph.tensor<si8[1, 2, 2, 8]> {
  %one = graph.constant {value = dense<1> : tensor<si32>} : si32[]
  %shift = graph.constant {value = dense<8> : tensor<si8>} : si8[]
  %weight = graph.constant {value = dense<2> : tensor<si8>} : si8[]
  %w = graph.broadcast %weight : (si8[]) -> si8[3, 3, 3, 8]
  %0 = graph.conv %x, %w {channels_last, strides = [4, 4], dilations = [1, 1], pads = [1, 1, 1, 1], groups = 1, fill = -5} : (si8[1, 6, 6, 3], si8[3, 3, 3, 8]) -> si32[1, 2, 2, 8]
  %1 = graph.rescale %0, %one, %shift : (si32[1, 2, 2, 8], si32[], si8[]) -> si32[1, 2, 2, 8]
  %2 = graph.add %1, %one : (si32[1, 2, 2, 8], si32[]) -> si32[1, 2, 2, 8]
  %3 = graph.max %2, %one : (si32[1, 2, 2, 8], si32[]) -> si32[1, 2, 2, 8]
  %4 = graph.min %3, %one : (si32[1, 2, 2, 8], si32[]) -> si32[1, 2, 2, 8]
  %r = graph.cast %4 : (si32[1, 2, 2, 8]) -> si8[1, 2, 2, 8]
  return %r : !graph.tensor<si8[1, 2, 2, 8]>
}
