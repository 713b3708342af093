// Each part is a function, and the ranges that it is quantized with.
// RUN: split-file %s %t
// DEFINE: %{part} =
// DEFINE: %{insert} = ingot-opt %t/%{part}.mlir --ingot-insert-quantization

//--- block.json
{"ingot_ranges": 1, "ranges": {"input0": [-1, 1.55], "relu1": [0, 2.55], "relu2": [0, 5.1]}}
//--- block.mlir
// REDEFINE: %{part} = block
// RUN: %{insert}='scheme=int8 ranges=%t/block.json' | FileCheck %s --check-prefix=BLOCK
// A pair follows each activation, and none lies between a convolution and its residual sum, which
// reads the stored integers. The last result stays in float.
// BLOCK: %[[S0:.*]] = graph.constant {value = dense<0.0099999{{.*}}> : tensor<f32>}
// BLOCK: %[[Z0:.*]] = graph.constant {value = dense<100> : tensor<ui8>}
// BLOCK: graph.quantize %arg0, %[[S0]], %[[Z0]] {least = 0, most = 255}
// BLOCK: graph.constant {value = dense<{{\[\[\[}}127], [-64]], {{\[\[}}32], [127]]]> : tensor<2x2x1xsi8>}
// BLOCK: %[[R1:.*]] = graph.max
// BLOCK: %[[Q1:.*]] = graph.quantize %[[R1]]
// BLOCK-NEXT: %[[D1:.*]] = graph.dequantize %[[Q1]]
// BLOCK: %[[C2:.*]] = graph.conv %[[D1]]
// BLOCK-NEXT: %[[SUM:.*]] = graph.add %[[C2]], %[[D1]]
// BLOCK-NEXT: graph.max %[[SUM]]
// BLOCK: %[[C3:.*]] = graph.conv
// BLOCK-NEXT: return %[[C3]]

// RUN: %{insert}='scheme=int8 ranges=%t/block.json keep-float=second' | FileCheck %s --check-prefix=PINNED
// A layer in float reads floats, and so does the sum beside it.
// PINNED: %[[R1:.*]] = graph.max
// PINNED-NEXT: %[[C2:.*]] = graph.conv %[[R1]]
// PINNED-NEXT: graph.add %[[C2]], %[[R1]]

// RUN: %{insert}='scheme=tensorrt ranges=%t/block.json' | FileCheck %s --check-prefix=NARROW
// NARROW: graph.quantize %arg0, {{.*}} {least = -127, most = 127} : ({{.*}}) -> si8[1, 2, 4]

// RUN: %{insert}='scheme=w8' | FileCheck %s --check-prefix=WEIGHTS --implicit-check-not=graph.quantize
// WEIGHTS-COUNT-3: graph.dequantize {{.*}} : (si8[2, 2, 1], f32[2, 1, 1], si8[])

// RUN: %{insert}='scheme=w8 switched' | FileCheck %s --check-prefix=SWITCHED
// SWITCHED: %arg1: !graph.tensor<i1[3]>
// SWITCHED-COUNT-3: graph.select

// RUN: not %{insert}='scheme=int8' 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: there is no range for 'input0', 'relu1', 'relu2'; calibrate again
// RUN: not %{insert}='scheme=int8 ranges=%t/head.json' 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: the ranges name 'boxes', {{.*}} which int8 does not quantize in this model
func.func @block(%x: !graph.tensor<f32[1, 2, 4]>) -> !graph.tensor<f32[1, 2, 4]> {
  %w1 = graph.constant {value = dense<[[[1.0], [-0.5]], [[0.5], [2.0]]]> : tensor<2x2x1xf32>} : f32[2, 2, 1]
  %w2 = graph.constant {value = dense<[[[1.0], [2.0]], [[3.0], [4.0]]]> : tensor<2x2x1xf32>} : f32[2, 2, 1]
  %w3 = graph.constant {value = dense<[[[4.0], [3.0]], [[2.0], [1.0]]]> : tensor<2x2x1xf32>} : f32[2, 2, 1]
  %zero = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %0 = graph.conv %x, %w1 {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 4], f32[2, 2, 1]) -> f32[1, 2, 4]
  %1 = graph.max %0, %zero : (f32[1, 2, 4], f32[]) -> f32[1, 2, 4] loc("relu1")
  %2 = graph.conv %1, %w2 {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 4], f32[2, 2, 1]) -> f32[1, 2, 4] loc("second")
  %3 = graph.add %2, %1 : f32[1, 2, 4]
  %4 = graph.max %3, %zero : (f32[1, 2, 4], f32[]) -> f32[1, 2, 4] loc("relu2")
  %5 = graph.conv %4, %w3 {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 4], f32[2, 2, 1]) -> f32[1, 2, 4]
  return %5 : !graph.tensor<f32[1, 2, 4]>
}

//--- shared.json
{"ingot_ranges": 1, "ranges": {"input0": [0, 255], "input1": [0, 200], "input2": [0, 63.75],
                               "pool": [0, 250], "joined": [0, 240]}}
//--- shared.mlir
// REDEFINE: %{part} = shared
// RUN: %{insert}='scheme=int8 ranges=%t/shared.json' --canonicalize --cse | FileCheck %s --check-prefix=SHARED
// The pool and the concat keep the scale of what they move. The third input would lose two bits.
// SHARED-DAG: %[[ONE:.*]] = graph.constant {value = dense<1.000000e+00> : tensor<f32>}
// SHARED-DAG: %[[FINE:.*]] = graph.constant {value = dense<2.500000e-01> : tensor<f32>}
// SHARED-DAG: graph.quantize %arg0, %[[ONE]]
// SHARED-DAG: graph.quantize %arg1, %[[ONE]]
// SHARED-DAG: graph.quantize %arg2, %[[FINE]]
// SHARED: %[[POOL:.*]] = graph.max_pool
// SHARED: graph.quantize %[[POOL]], %[[ONE]]
// SHARED: %[[JOINED:.*]] = graph.concat
// SHARED: graph.quantize %[[JOINED]], %[[ONE]]
func.func @shared(%a: !graph.tensor<f32[1, 1, 8]>, %b: !graph.tensor<f32[1, 1, 4]>, %c: !graph.tensor<f32[1, 1, 4]>) -> !graph.tensor<f32[1, 1, 4]> {
  %w = graph.constant {value = dense<2.0> : tensor<1x3x1xf32>} : f32[1, 3, 1]
  %0 = graph.max_pool %a {window = [2], strides = [2], dilations = [1], pads = [0, 0]} : (f32[1, 1, 8]) -> f32[1, 1, 4] loc("pool")
  %1 = graph.concat %0, %b, %c {axis = 1} : (f32[1, 1, 4], f32[1, 1, 4], f32[1, 1, 4]) -> f32[1, 3, 4] loc("joined")
  %2 = graph.conv %1, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 3, 4], f32[1, 3, 1]) -> f32[1, 1, 4]
  return %2 : !graph.tensor<f32[1, 1, 4]>
}

//--- head.json
{"ingot_ranges": 1, "ranges": {"input0": [-1, 1], "boxes": [0, 640], "logits": [-8, 8],
                               "silu": [-0.3, 8], "output": [-0.3, 640]}}
//--- head.mlir
// REDEFINE: %{part} = head
// RUN: %{insert}='scheme=ethos-u ranges=%t/head.json' | FileCheck %s --check-prefix=HEAD
// With every tensor quantized, a clamp still joins its layer, and SiLU has pairs only around it.
// The last concat joins unlike ranges, and stays in float.
// HEAD: %[[BOXES:.*]] = graph.matmul
// HEAD-NEXT: %[[CLAMPED:.*]] = graph.max %[[BOXES]]
// HEAD: graph.quantize %[[CLAMPED]]
// HEAD: %[[LOGITS:.*]] = graph.matmul
// HEAD: graph.quantize %[[LOGITS]]
// HEAD-NEXT: %[[X:.*]] = graph.dequantize
// HEAD-NEXT: %[[GATE:.*]] = graph.sigmoid %[[X]]
// HEAD-NEXT: %[[SILU:.*]] = graph.mul %[[X]], %[[GATE]]
// HEAD: graph.quantize %[[SILU]]
// HEAD: %[[OUT:.*]] = graph.concat
// HEAD-NEXT: return %[[OUT]]
func.func @head(%x: !graph.tensor<f32[3, 2]>) -> !graph.tensor<f32[3, 4]> {
  %w1 = graph.constant {value = dense<320.0> : tensor<2x2xf32>} : f32[2, 2]
  %w2 = graph.constant {value = dense<4.0> : tensor<2x2xf32>} : f32[2, 2]
  %zero = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %0 = graph.matmul %x, %w1 : (f32[3, 2], f32[2, 2]) -> f32[3, 2]
  %1 = graph.max %0, %zero : (f32[3, 2], f32[]) -> f32[3, 2] loc("boxes")
  %2 = graph.matmul %x, %w2 : (f32[3, 2], f32[2, 2]) -> f32[3, 2] loc("logits")
  %3 = graph.sigmoid %2 : f32[3, 2]
  %4 = graph.mul %2, %3 : f32[3, 2] loc("silu")
  %5 = graph.concat %1, %4 {axis = 1} : (f32[3, 2], f32[3, 2]) -> f32[3, 4] loc("output")
  return %5 : !graph.tensor<f32[3, 4]>
}

//--- tail.json
{"ingot_ranges": 1, "ranges": {"input0": [-1, 1], "layer": [-2, 2], "turned": [-1, 1], "sum": [-3, 3]}}
//--- tail.mlir
// REDEFINE: %{part} = tail
// RUN: %{insert}='scheme=ethos-u ranges=%t/tail.json' | FileCheck %s --check-prefix=TAIL
// After the last layer, a sum with a view of an input is quantized, and one with anchors is not.
// TAIL: %[[SUM:.*]] = graph.add
// TAIL: graph.quantize %[[SUM]]
// TAIL: %[[BOXES:.*]] = graph.add
// TAIL-NEXT: return %[[BOXES]]
func.func @tail(%x: !graph.tensor<f32[2, 2]>, %y: !graph.tensor<f32[2, 2]>) -> !graph.tensor<f32[2, 2]> {
  %w = graph.constant {value = dense<1.0> : tensor<2x2xf32>} : f32[2, 2]
  %anchors = graph.constant {value = dense<[[8.0], [600.0]]> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.matmul %x, %w : f32[2, 2] loc("layer")
  %1 = graph.transpose %y {order = [1, 0]} : f32[2, 2] loc("turned")
  %2 = graph.add %0, %1 : f32[2, 2] loc("sum")
  %3 = graph.add %2, %anchors : (f32[2, 2], f32[2, 1]) -> f32[2, 2]
  return %3 : !graph.tensor<f32[2, 2]>
}

//--- smooth.json
{"ingot_ranges": 1, "ranges": {"input0": [-100, 100]}, "smoothing": {"input0": [1, 0.25]},
 "means": {"input0": [0, 127]}}
//--- smooth.mlir
// REDEFINE: %{part} = smooth
// RUN: %{insert}='scheme=int8 ranges=%t/smooth.json' | FileCheck %s --check-prefix=SMOOTH
// The second channel grows fourfold, and its weight shrinks to 0.25 and is rounded to 32/127. The
// bias takes back 127 * 4 * (32/127 - 0.25).
// SMOOTH: %[[F:.*]] = graph.constant {value = dense<[1.000000e+00, 4.000000e+00]>
// SMOOTH: graph.mul %arg0, %[[F]]
// SMOOTH: dense<{{\[\[}}127], [32]]> : tensor<2x1xsi8>
// SMOOTH: %[[B:.*]] = graph.constant {value = dense<-{{0.99999|1.00000}}
// SMOOTH: graph.add %{{.*}}, %[[B]]

// RUN: %{insert}='scheme=dynamic' | FileCheck %s --check-prefix=DYNAMIC
// DYNAMIC: graph.reduce_min %arg0 {axes = [1]}
// DYNAMIC: graph.quantize %arg0, {{.*}} : (f32[3, 2], f32[3, 1], ui8[3, 1])
func.func @smooth(%x: !graph.tensor<f32[3, 2]>) -> !graph.tensor<f32[3, 1]> {
  %w = graph.constant {value = dense<1.0> : tensor<2x1xf32>} : f32[2, 1]
  %0 = graph.matmul %x, %w : (f32[3, 2], f32[2, 1]) -> f32[3, 1]
  return %0 : !graph.tensor<f32[3, 1]>
}

//--- vectors.json
{"ingot_ranges": 1, "ranges": {"input0": [-1, 1], "pool": [0, 1]}}
//--- vectors.mlir
// REDEFINE: %{part} = vectors
// RUN: %{insert}='scheme=int8 ranges=%t/vectors.json' | FileCheck %s --check-prefixes=MEAN,SPARED
// RUN: %{insert}='scheme=openvino ranges=%t/vectors.json' | FileCheck %s --check-prefixes=MEAN,ROUNDED
// A small layer on a pooled vector has only its weights quantized, unless the scheme says otherwise.
// MEAN: %[[POOL:.*]] = graph.reduce_mean
// SPARED: graph.conv %[[POOL]]
// ROUNDED: graph.quantize %[[POOL]]
func.func @vectors(%x: !graph.tensor<f32[1, 2, 200]>) -> !graph.tensor<f32[1, 2, 1]> {
  %w1 = graph.constant {value = dense<1.0> : tensor<2x2x1xf32>} : f32[2, 2, 1]
  %w2 = graph.constant {value = dense<2.0> : tensor<2x2x1xf32>} : f32[2, 2, 1]
  %0 = graph.conv %x, %w1 {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 200], f32[2, 2, 1]) -> f32[1, 2, 200]
  %1 = graph.reduce_mean %0 {axes = [2]} : (f32[1, 2, 200]) -> f32[1, 2, 1] loc("pool")
  %2 = graph.conv %1, %w2 {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 2, 1], f32[2, 2, 1]) -> f32[1, 2, 1]
  return %2 : !graph.tensor<f32[1, 2, 1]>
}

//--- groups.mlir
// REDEFINE: %{part} = groups
// RUN: %{insert}='scheme=w4' | FileCheck %s --check-prefix=GROUPS
// A group shrinks to divide the depth. Three channels are too few for one, and get 8 bits.
// GROUPS: graph.dequantize {{.*}} : (ui8[2, 24, 3], f32[2, 1, 3], ui8[])
// GROUPS: dense<255> : tensor<3x2xui8>
func.func @groups(%x: !graph.tensor<f32[1, 48]>) -> !graph.tensor<f32[1, 2]> {
  %w1 = graph.constant {value = dense<1.0> : tensor<48x3xf32>} : f32[48, 3]
  %w2 = graph.constant {value = dense<1.0> : tensor<3x2xf32>} : f32[3, 2]
  %0 = graph.matmul %x, %w1 : (f32[1, 48], f32[48, 3]) -> f32[1, 3]
  %1 = graph.matmul %0, %w2 : (f32[1, 3], f32[3, 2]) -> f32[1, 2]
  return %1 : !graph.tensor<f32[1, 2]>
}
