// RUN: ingot-opt %s --ingot-fold-fixed-point --ingot-fold-constants | FileCheck %s

// The unit is 0.5 * 0.25 and the factor 1/8. The bias is 8 units, less 3 times the weights' sum.
// The ReLU becomes the lower end of the clamp, which is the zero point.
// CHECK-LABEL: @conv
// CHECK-DAG: %[[BIAS:.*]] = graph.constant {value = dense<-1>
// CHECK-DAG: %[[SUMS:.*]] = graph.conv %arg0, {{.*}}fill = 3{{.*}} -> si32[1, 1, 5]
// CHECK: %[[BIASED:.*]] = graph.add %[[SUMS]], %[[BIAS]]
// CHECK-NEXT: graph.constant {value = dense<1073741824>
// CHECK-NEXT: graph.constant {value = dense<33>
// CHECK-NEXT: graph.rescale %[[BIASED]]
// CHECK-NEXT: graph.constant {value = dense<3>
// CHECK-NEXT: graph.add
// CHECK-NEXT: graph.constant {value = dense<3>
// CHECK-NEXT: graph.max
// CHECK-NEXT: graph.constant {value = dense<127>
// CHECK-NEXT: graph.min
// CHECK-NEXT: graph.cast {{.*}} -> si8[1, 1, 5]
// CHECK-NEXT: return
func.func @conv(%x: !graph.tensor<si8[1, 1, 4]>) -> !graph.tensor<si8[1, 1, 5]> {
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %quarter = graph.constant {value = dense<0.25> : tensor<f32>} : f32[]
  %one = graph.constant {value = dense<1.0> : tensor<f32>} : f32[]
  %none = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0> : tensor<si8>} : si8[]
  %three = graph.constant {value = dense<3> : tensor<si8>} : si8[]
  %steps = graph.constant {value = dense<[[[1, 2]]]> : tensor<1x1x2xsi8>} : si8[1, 1, 2]
  %w = graph.dequantize %steps, %quarter, %zero : (si8[1, 1, 2], f32[], si8[]) -> f32[1, 1, 2]
  %0 = graph.dequantize %x, %half, %three : (si8[1, 1, 4], f32[], si8[]) -> f32[1, 1, 4]
  %1 = graph.conv %0, %w {strides = [1], dilations = [1], pads = [1, 1], groups = 1} : (f32[1, 1, 4], f32[1, 1, 2]) -> f32[1, 1, 5]
  %2 = graph.add %1, %one : (f32[1, 1, 5], f32[]) -> f32[1, 1, 5]
  %3 = graph.max %2, %none : (f32[1, 1, 5], f32[]) -> f32[1, 1, 5]
  %4 = graph.quantize %3, %one, %three {least = -128, most = 127} : (f32[1, 1, 5], f32[], si8[]) -> si8[1, 1, 5]
  return %4 : !graph.tensor<si8[1, 1, 5]>
}

// A bias of 5 would be 5e12 units. It gets a larger unit, in which the weights round to nothing.
// CHECK-LABEL: @tiny_weights
// CHECK-DAG: graph.constant {{.*}}dense<0> : tensor<2x1xsi8>
// CHECK-DAG: graph.constant {value = dense<1073741824>
// CHECK: graph.rescale
func.func @tiny_weights(%x: !graph.tensor<si8[n, 2]>) -> !graph.tensor<si8[n, 1]> {
  %tiny = graph.constant {value = dense<1.0e-12> : tensor<f32>} : f32[]
  %one = graph.constant {value = dense<1.0> : tensor<f32>} : f32[]
  %five = graph.constant {value = dense<5.0> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0> : tensor<si8>} : si8[]
  %steps = graph.constant {value = dense<[[127], [-3]]> : tensor<2x1xsi8>} : si8[2, 1]
  %w = graph.dequantize %steps, %tiny, %zero : (si8[2, 1], f32[], si8[]) -> f32[2, 1]
  %0 = graph.dequantize %x, %one, %zero : (si8[n, 2], f32[], si8[]) -> f32[n, 2]
  %1 = graph.matmul %0, %w : (f32[n, 2], f32[2, 1]) -> f32[n, 1]
  %2 = graph.add %1, %five : (f32[n, 1], f32[]) -> f32[n, 1]
  %3 = graph.quantize %2, %one, %zero {least = -128, most = 127} : (f32[n, 1], f32[], si8[]) -> si8[n, 1]
  return %3 : !graph.tensor<si8[n, 1]>
}

// A function of one tensor is a table, even if it reads the tensor twice.
// CHECK-LABEL: @silu
// CHECK-NEXT: %[[TABLE:.*]] = graph.constant {{.*}} si8[256]
// CHECK-NEXT: %[[BITS:.*]] = graph.cast %arg0 {{.*}} -> ui8[n]
// CHECK-NEXT: graph.gather %[[TABLE]], %[[BITS]]
// CHECK-NEXT: return
func.func @silu(%x: !graph.tensor<si8[n]>) -> !graph.tensor<si8[n]> {
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0> : tensor<si8>} : si8[]
  %0 = graph.dequantize %x, %half, %zero : (si8[n], f32[], si8[]) -> f32[n]
  %1 = graph.sigmoid %0 : f32[n]
  %2 = graph.mul %0, %1 : f32[n]
  %3 = graph.quantize %2, %half, %zero {least = -128, most = 127} : (f32[n], f32[], si8[]) -> si8[n]
  return %3 : !graph.tensor<si8[n]>
}

// A function of a whole row is not, and stays between its pairs.
// CHECK-LABEL: @softmax
// CHECK: graph.dequantize
// CHECK-NEXT: graph.softmax
// CHECK-NEXT: graph.quantize
func.func @softmax(%x: !graph.tensor<si8[n]>) -> !graph.tensor<si8[n]> {
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0> : tensor<si8>} : si8[]
  %0 = graph.dequantize %x, %half, %zero : (si8[n], f32[], si8[]) -> f32[n]
  %1 = graph.softmax %0 {axis = 0} : f32[n]
  %2 = graph.quantize %1, %half, %zero {least = -128, most = 127} : (f32[n], f32[], si8[]) -> si8[n]
  return %2 : !graph.tensor<si8[n]>
}

// Each side of a sum is rescaled to a common unit.
// CHECK-LABEL: @sum
// CHECK: %[[A:.*]] = graph.rescale
// CHECK: %[[B:.*]] = graph.rescale
// CHECK-NEXT: %[[SUM:.*]] = graph.sub %[[A]], %[[B]] : si32[n]
// CHECK: graph.rescale %[[SUM]]
func.func @sum(%x: !graph.tensor<si8[n]>, %y: !graph.tensor<si8[n]>) -> !graph.tensor<si8[n]> {
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %one = graph.constant {value = dense<1.0> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0> : tensor<si8>} : si8[]
  %0 = graph.dequantize %x, %half, %zero : (si8[n], f32[], si8[]) -> f32[n]
  %1 = graph.dequantize %y, %one, %zero : (si8[n], f32[], si8[]) -> f32[n]
  %2 = graph.sub %0, %1 : f32[n]
  %3 = graph.quantize %2, %one, %zero {least = -128, most = 127} : (f32[n], f32[], si8[]) -> si8[n]
  return %3 : !graph.tensor<si8[n]>
}

// A ui8 pair becomes si8, with the views between. A pad with 0 holds the zero point, 200 - 128.
// CHECK-LABEL: @unsigned
// CHECK-NOT: ui8
// CHECK: graph.quantize {{.*}} -> si8[2, 3]
// CHECK-NEXT: graph.reshape {{.*}} -> si8[6]
// CHECK-NEXT: graph.constant {value = dense<72>
// CHECK-NEXT: graph.pad {{.*}} -> si8[7]
// CHECK-NOT: ui8
// CHECK: graph.dequantize
// CHECK-NEXT: return
func.func @unsigned(%x: !graph.tensor<f32[2, 3]>) -> !graph.tensor<f32[7]> {
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %none = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<200> : tensor<ui8>} : ui8[]
  %0 = graph.quantize %x, %half, %zero {least = 0, most = 255} : (f32[2, 3], f32[], ui8[]) -> ui8[2, 3]
  %1 = graph.reshape %0 : (ui8[2, 3]) -> ui8[6]
  %2 = graph.dequantize %1, %half, %zero : (ui8[6], f32[], ui8[]) -> f32[6]
  %3 = graph.pad %2, %none {before = dims[1], after = dims[0]} : (f32[6], f32[]) -> f32[7]
  return %3 : !graph.tensor<f32[7]>
}

// A fill that lies off the grid would change, so this pad stays in floats.
// CHECK-LABEL: @fill_off_the_grid
// CHECK: graph.pad {{.*}} -> f32[7]
func.func @fill_off_the_grid(%x: !graph.tensor<si8[6]>) -> !graph.tensor<f32[7]> {
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %fill = graph.constant {value = dense<0.3> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0> : tensor<si8>} : si8[]
  %0 = graph.dequantize %x, %half, %zero : (si8[6], f32[], si8[]) -> f32[6]
  %1 = graph.pad %0, %fill {before = dims[1], after = dims[0]} : (f32[6], f32[]) -> f32[7]
  return %1 : !graph.tensor<f32[7]>
}
