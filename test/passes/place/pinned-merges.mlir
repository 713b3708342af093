// Rewrites that join ops keep to their pins.
// DEFINE: %{before} = ingot-opt %s --target=cuda --device=cuda:1
// DEFINE: %{after} = --ingot-fold-batch-norm --ingot-recognize-gelu --canonicalize --ingot-place

// RUN: %{before} --ingot-pin='pins=conv=cuda:1,erf=cuda:1' %{after} | FileCheck %s --check-prefix=JOINED
// JOINED: %[[SUMS:.*]] = graph.conv {{.*}} graph.device = 2
// JOINED-NEXT: graph.gelu %[[SUMS]] {graph.device = 2}

// RUN: %{before} --ingot-pin='pins=scale=cpu,erf=cuda:1,last=cuda:0' %{after} | FileCheck %s --check-prefix=APART
// APART: %[[SUMS:.*]] = graph.conv {{.*}} graph.device = 1
// APART-NEXT: graph.mul %[[SUMS]], %{{[^ ]*}} :
// APART: graph.erf %{{.*}} {graph.device = 2}

func.func @main(%x: !graph.tensor<f32[1, 64, 99, 99]>) -> !graph.tensor<f32[1, 64, 97, 97]> {
  %w = graph.constant {value = dense<0.5> : tensor<64x64x3x3xf32>} : f32[64, 64, 3, 3]
  %s = graph.constant {value = dense<3.0> : tensor<64x1x1xf32>} : f32[64, 1, 1]
  %root = graph.constant {value = dense<1.41421356> : tensor<f32>} : f32[]
  %one = graph.constant {value = dense<1.0> : tensor<f32>} : f32[]
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %0 = graph.conv %x, %w {strides = [1, 1], dilations = [1, 1], pads = [0, 0, 0, 0], groups = 1} : (f32[1, 64, 99, 99], f32[64, 64, 3, 3]) -> f32[1, 64, 97, 97] loc("conv")
  %1 = graph.mul %0, %s : (f32[1, 64, 97, 97], f32[64, 1, 1]) -> f32[1, 64, 97, 97] loc("scale")
  %2 = graph.div %1, %root : (f32[1, 64, 97, 97], f32[]) -> f32[1, 64, 97, 97]
  %3 = graph.erf %2 : f32[1, 64, 97, 97] loc("erf")
  %4 = graph.add %3, %one : (f32[1, 64, 97, 97], f32[]) -> f32[1, 64, 97, 97]
  %5 = graph.mul %1, %4 : f32[1, 64, 97, 97]
  %6 = graph.mul %5, %half : (f32[1, 64, 97, 97], f32[]) -> f32[1, 64, 97, 97] loc("last")
  return %6 : !graph.tensor<f32[1, 64, 97, 97]>
}
