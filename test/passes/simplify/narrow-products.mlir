// RUN: ingot-opt %s --ingot-narrow-products --ingot-fold-constants | FileCheck %s

// CHECK-LABEL: @widened
// CHECK-NEXT: graph.matmul %arg0, %arg1 : (ui8[2, 3], si8[3, 4]) -> si32[2, 4]
// CHECK-NEXT: return
func.func @widened(%x: !graph.tensor<ui8[2, 3]>, %w: !graph.tensor<si8[3, 4]>) -> !graph.tensor<si32[2, 4]> {
  %0 = graph.cast %x : (ui8[2, 3]) -> si32[2, 3]
  %1 = graph.cast %w : (si8[3, 4]) -> si32[3, 4]
  %2 = graph.matmul %0, %1 : (si32[2, 3], si32[3, 4]) -> si32[2, 4]
  return %2 : !graph.tensor<si32[2, 4]>
}

// The input's zero point of 10 times the column sums is a constant. The weights' 0 costs nothing.
// CHECK-LABEL: @constant_terms_fold
// CHECK-DAG: %[[TERM:.*]] = graph.constant {value = dense<{{\[\[}}40, -20]]>
// CHECK-DAG: %[[SUMS:.*]] = graph.matmul %arg0, %{{.*}} : (ui8[5, 2], si8[2, 2]) -> si32[5, 2]
// CHECK: %[[Y:.*]] = graph.sub %[[SUMS]], %[[TERM]]
// CHECK-NEXT: return %[[Y]]
func.func @constant_terms_fold(%x: !graph.tensor<ui8[5, 2]>) -> !graph.tensor<si32[5, 2]> {
  %w = graph.constant {value = dense<[[1, 2], [3, -4]]> : tensor<2x2xsi8>} : si8[2, 2]
  %p = graph.constant {value = dense<10> : tensor<si32>} : si32[]
  %q = graph.constant {value = dense<0> : tensor<2xsi32>} : si32[2]
  %0 = graph.cast %x : (ui8[5, 2]) -> si32[5, 2]
  %1 = graph.sub %0, %p : (si32[5, 2], si32[]) -> si32[5, 2]
  %2 = graph.cast %w : (si8[2, 2]) -> si32[2, 2]
  %3 = graph.sub %2, %q : (si32[2, 2], si32[2]) -> si32[2, 2]
  %4 = graph.matmul %1, %3 : (si32[5, 2], si32[2, 2]) -> si32[5, 2]
  return %4 : !graph.tensor<si32[5, 2]>
}

// CHECK-LABEL: @a_zero_point_along_the_depth_stays
// CHECK: graph.matmul %{{.*}} : si32[2, 2]
func.func @a_zero_point_along_the_depth_stays(%x: !graph.tensor<ui8[2, 2]>, %p: !graph.tensor<si32[2]>) -> !graph.tensor<si32[2, 2]> {
  %0 = graph.cast %x : (ui8[2, 2]) -> si32[2, 2]
  %1 = graph.sub %0, %p : (si32[2, 2], si32[2]) -> si32[2, 2]
  %2 = graph.matmul %1, %0 : si32[2, 2]
  return %2 : !graph.tensor<si32[2, 2]>
}

// CHECK-LABEL: @padding_is_the_zero_point
// CHECK: %[[PADDED:.*]] = graph.pad %arg0, %arg1 {after = dims[0, 0, 2], before = dims[0, 0, 1]}
// CHECK: graph.conv %[[PADDED]], %arg2 {{.*}}pads = [0, 0]{{.*}} : (ui8[1, 2, 8], si8[4, 2, 3]) -> si32[1, 4, 6]
func.func @padding_is_the_zero_point(%x: !graph.tensor<ui8[1, 2, 5]>, %p: !graph.tensor<ui8[]>, %w: !graph.tensor<si8[4, 2, 3]>) -> !graph.tensor<si32[1, 4, 6]> {
  %0 = graph.cast %x : (ui8[1, 2, 5]) -> si32[1, 2, 5]
  %1 = graph.cast %p : (ui8[]) -> si32[]
  %2 = graph.sub %0, %1 : (si32[1, 2, 5], si32[]) -> si32[1, 2, 5]
  %3 = graph.cast %w : (si8[4, 2, 3]) -> si32[4, 2, 3]
  %4 = graph.conv %2, %3 {strides = [1], dilations = [1], pads = [1, 2], groups = 1} : (si32[1, 2, 5], si32[4, 2, 3]) -> si32[1, 4, 6]
  return %4 : !graph.tensor<si32[1, 4, 6]>
}

// Eight bits may not hold this zero point, so it cannot be the padding.
// CHECK-LABEL: @a_wide_zero_point_stays
// CHECK: graph.conv {{.*}} : (si32[1, 2, 5], si32[4, 2, 3])
func.func @a_wide_zero_point_stays(%x: !graph.tensor<ui8[1, 2, 5]>, %p: !graph.tensor<si32[]>, %w: !graph.tensor<si8[4, 2, 3]>) -> !graph.tensor<si32[1, 4, 6]> {
  %0 = graph.cast %x : (ui8[1, 2, 5]) -> si32[1, 2, 5]
  %1 = graph.sub %0, %p : (si32[1, 2, 5], si32[]) -> si32[1, 2, 5]
  %2 = graph.cast %w : (si8[4, 2, 3]) -> si32[4, 2, 3]
  %3 = graph.conv %1, %2 {strides = [1], dilations = [1], pads = [1, 2], groups = 1} : (si32[1, 2, 5], si32[4, 2, 3]) -> si32[1, 4, 6]
  return %3 : !graph.tensor<si32[1, 4, 6]>
}
