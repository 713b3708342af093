// An op keeps its pin where the rewrites of a quantized model move it, or would make a table of it.
// RUN: ingot-opt %s --target=cuda --device=cuda:1 --ingot-pin='pins=pool=cpu,act=cuda:1' \
// RUN:   --ingot-fold-quantized --ingot-tabulate --canonicalize --ingot-place | FileCheck %s

// CHECK: graph.max_pool %{{.*}} {dilations = [1], pads = {{.*}} -> ui8
// CHECK: graph.gelu {{.*}} {graph.device = 2} : f32[1, 2, 4]
func.func @main(%x: !graph.tensor<f32[1, 2, 8]>) -> !graph.tensor<ui8[1, 2, 4]> {
  %s = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %z = graph.constant {value = dense<9> : tensor<ui8>} : ui8[]
  %0 = graph.max_pool %x {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (f32[1, 2, 8]) -> f32[1, 2, 4] loc("pool")
  %1 = graph.quantize %0, %s, %z {least = 0, most = 255} : (f32[1, 2, 4], f32[], ui8[]) -> ui8[1, 2, 4]
  %2 = graph.dequantize %1, %s, %z : (ui8[1, 2, 4], f32[], ui8[]) -> f32[1, 2, 4]
  %3 = graph.gelu %2 : f32[1, 2, 4] loc("act")
  %4 = graph.quantize %3, %s, %z {least = 0, most = 255} : (f32[1, 2, 4], f32[], ui8[]) -> ui8[1, 2, 4]
  return %4 : !graph.tensor<ui8[1, 2, 4]>
}
