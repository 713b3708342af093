// RUN: ingot-opt %s --ingot-fold-constants --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @folds_up_to_the_input
// CHECK-NEXT: graph.constant {value = dense<{{\[}}[1, 9], [4, 16]]> : tensor<2x2xsi32>}
// CHECK-NEXT: graph.add
func.func @folds_up_to_the_input(%x: !graph.tensor<si32[2, 2]>) -> !graph.tensor<si32[2, 2]> {
  %c = graph.constant {value = dense<[[1, 2], [3, 4]]> : tensor<2x2xsi32>} : si32[2, 2]
  %0 = graph.mul %c, %c : si32[2, 2]
  %1 = graph.transpose %0 {order = [1, 0]} : si32[2, 2]
  %2 = graph.add %x, %1 : si32[2, 2]
  return %2 : !graph.tensor<si32[2, 2]>
}

// CHECK-LABEL: @large_and_symbolic_broadcasts_stay
// CHECK-COUNT-2: graph.broadcast
func.func @large_and_symbolic_broadcasts_stay(%x: !graph.tensor<f32[n]>) -> (!graph.tensor<f32[1000, 1000]>, !graph.tensor<f32[n]>) {
  %c = graph.constant {value = dense<1.0> : tensor<f32>} : f32[]
  %0 = graph.broadcast %c : (f32[]) -> f32[1000, 1000]
  %1 = graph.broadcast %c : (f32[]) -> f32[n]
  return %0, %1 : !graph.tensor<f32[1000, 1000]>, !graph.tensor<f32[n]>
}

// -----

// A large result stays outside the IR, and the weight that it came from is gone.
// CHECK-LABEL: @weights
// CHECK-NEXT: dense_resource<folded> : tensor<20xsi8>
// CHECK: builtin: {
// CHECK-NEXT: folded: "0x{{[0-9A-F]+}}FFFEFDFCFBFAF9F8F7F6F5F4F3F2F1F0EFEEEDEC"
// CHECK-NEXT: }
func.func @weights() -> !graph.tensor<si8[20]> {
  %w = graph.constant {value = dense_resource<w> : tensor<20xsi8>} : si8[20]
  %0 = graph.neg %w : si8[20]
  return %0 : !graph.tensor<si8[20]>
}
{-# dialect_resources: { builtin: { w: "0x010000000102030405060708090A0B0C0D0E0F1011121314" } } #-}

// -----

// expected-error @below {{cannot compute the model's constants: node ratio: div: integer division by 0}}
func.func @fault() -> !graph.tensor<si32[]> {
  %zero = graph.constant {value = dense<0> : tensor<si32>} : si32[]
  %0 = graph.div %zero, %zero : si32[] loc("ratio")
  return %0 : !graph.tensor<si32[]>
}

// -----

// expected-error @below {{constants cannot fold before their types are unified}}
module attributes {graph.promotion = "onnx"} {}
