// RUN: ingot-opt %s --ingot-unify-types --split-input-file --verify-diagnostics | FileCheck %s

// Tensors with axes mix where both hold floats, and one of rank 0 mixes with anything.
module attributes {graph.promotion = "paddle"} {
  // CHECK-LABEL: @mixes
  // CHECK: graph.cast %arg0 : (f16[2]) -> f32[2]
  // CHECK: graph.cast %arg2 : (si32[2]) -> f64[2]
  func.func @mixes(%h: !graph.tensor<f16[2]>, %x: !graph.tensor<f32[2]>,
                   %i: !graph.tensor<si32[2]>, %s: !graph.tensor<f64[]>)
      -> (!graph.tensor<f32[2]>, !graph.tensor<f64[2]>) {
    %0 = graph.add %h, %x : (f16[2], f32[2]) -> f32[2]
    %1 = graph.mul %i, %s : (si32[2], f64[]) -> f64[2]
    return %0, %1 : !graph.tensor<f32[2]>, !graph.tensor<f64[2]>
  }
}

// -----

module attributes {graph.promotion = "paddle"} {
  func.func @integers_do_not(%i: !graph.tensor<si32[2]>, %j: !graph.tensor<si64[2]>) {
    // expected-error @below {{add: the element types do not agree}}
    %0 = graph.add %i, %j : (si32[2], si64[2]) -> si64[2]
    return
  }
}
