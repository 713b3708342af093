// RUN: ingot-opt %s --ingot-recognize-attention | FileCheck %s

// The scales on the query and on the product combine.
// CHECK-LABEL: @masked
// CHECK-NEXT: %[[K:.*]] = graph.transpose %arg1 {order = [1, 0]}
// CHECK-NEXT: graph.attention %arg0, %[[K]], %arg2, %arg3 {scale = 1.250000e-01}
// CHECK-NEXT: return
func.func @masked(%q: !graph.tensor<f32[n, 8]>, %kt: !graph.tensor<f32[8, m]>, %v: !graph.tensor<f32[m, 4]>, %mask: !graph.tensor<f32[m]>) -> !graph.tensor<f32[n, 4]> {
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %four = graph.constant {value = dense<4.0> : tensor<f32>} : f32[]
  %0 = graph.mul %q, %half : (f32[n, 8], f32[]) -> f32[n, 8]
  %1 = graph.matmul %0, %kt : (f32[n, 8], f32[8, m]) -> f32[n, m]
  %2 = graph.div %1, %four : (f32[n, m], f32[]) -> f32[n, m]
  %3 = graph.add %mask, %2 : (f32[m], f32[n, m]) -> f32[n, m]
  %4 = graph.softmax %3 {axis = 1} : f32[n, m]
  %5 = graph.matmul %4, %v : (f32[n, m], f32[m, 4]) -> f32[n, 4]
  return %5 : !graph.tensor<f32[n, 4]>
}

// CHECK-LABEL: @softmax_over_queries
// CHECK-NOT: graph.attention
func.func @softmax_over_queries(%x: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.softmax %0 {axis = 0} : f32[4, 4]
  %2 = graph.matmul %1, %x : f32[4, 4]
  return %2 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @weights_are_returned
// CHECK-NOT: graph.attention
func.func @weights_are_returned(%x: !graph.tensor<f32[4, 4]>) -> (!graph.tensor<f32[4, 4]>, !graph.tensor<f32[4, 4]>) {
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.softmax %0 {axis = 1} : f32[4, 4]
  %2 = graph.matmul %1, %x : f32[4, 4]
  return %1, %2 : !graph.tensor<f32[4, 4]>, !graph.tensor<f32[4, 4]>
}

// PyTorch decomposes attention with a test for rows whose keys are all hidden.
// CHECK-LABEL: @hidden_rows
// CHECK: graph.attention {{.*}}, %arg1 {scale = 1.000000e+00, zero_nans}
func.func @hidden_rows(%x: !graph.tensor<f32[4, 4]>, %mask: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %least = graph.constant {value = dense<0xFF800000> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.add %0, %mask : f32[4, 4]
  %2 = graph.softmax %1 {axis = 1} : f32[4, 4]
  %3 = graph.eq %1, %least : (f32[4, 4], f32[]) -> i1[4, 4]
  %4 = graph.not %3 : i1[4, 4]
  %5 = graph.cast %4 : (i1[4, 4]) -> ui8[4, 4]
  %6 = graph.reduce_max %5 {axes = [1]} : (ui8[4, 4]) -> ui8[4, 1]
  %7 = graph.cast %6 : (ui8[4, 1]) -> i1[4, 1]
  %8 = graph.not %7 : i1[4, 1]
  %9 = graph.select %8, %zero, %2 : (i1[4, 1], f32[], f32[4, 4]) -> f32[4, 4]
  %10 = graph.matmul %9, %x : f32[4, 4]
  return %10 : !graph.tensor<f32[4, 4]>
}

// The same test along the other axis is no such guard.
// CHECK-LABEL: @hidden_columns
// CHECK-NOT: graph.attention
func.func @hidden_columns(%x: !graph.tensor<f32[4, 4]>, %mask: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %least = graph.constant {value = dense<0xFF800000> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.add %0, %mask : f32[4, 4]
  %2 = graph.softmax %1 {axis = 1} : f32[4, 4]
  %3 = graph.eq %1, %least : (f32[4, 4], f32[]) -> i1[4, 4]
  %4 = graph.not %3 : i1[4, 4]
  %5 = graph.cast %4 : (i1[4, 4]) -> ui8[4, 4]
  %6 = graph.reduce_max %5 {axes = [0]} : (ui8[4, 4]) -> ui8[1, 4]
  %7 = graph.cast %6 : (ui8[1, 4]) -> i1[1, 4]
  %8 = graph.not %7 : i1[1, 4]
  %9 = graph.select %8, %zero, %2 : (i1[1, 4], f32[], f32[4, 4]) -> f32[4, 4]
  %10 = graph.matmul %9, %x : f32[4, 4]
  return %10 : !graph.tensor<f32[4, 4]>
}

// The selection becomes part of the mask, and the guard against NaN an attribute.
// CHECK-LABEL: @selected_and_guarded
// CHECK: %[[SELECTED:.*]] = graph.select %arg1
// CHECK-NEXT: %[[MASK:.*]] = graph.add %[[SELECTED]], %arg2
// CHECK: graph.attention {{.*}}, %[[MASK]] {scale = 1.000000e+00, zero_nans}
func.func @selected_and_guarded(%x: !graph.tensor<f32[n, n]>, %keep: !graph.tensor<i1[n, n]>, %bias: !graph.tensor<f32[m]>) -> !graph.tensor<f32[n, n]> {
  %least = graph.constant {value = dense<-3.0e38> : tensor<f32>} : f32[]
  %zero = graph.constant {value = dense<0.0> : tensor<f32>} : f32[]
  %0 = graph.matmul %x, %x : f32[n, n]
  %1 = graph.select %keep, %0, %least : (i1[n, n], f32[n, n], f32[]) -> f32[n, n]
  %2 = graph.add %1, %bias : (f32[n, n], f32[m]) -> f32[n, n]
  %3 = graph.softmax %2 {axis = 1} : f32[n, n]
  %4 = graph.eq %3, %3 : (f32[n, n], f32[n, n]) -> i1[n, n]
  %5 = graph.not %4 : i1[n, n]
  %6 = graph.select %5, %zero, %3 : (i1[n, n], f32[], f32[n, n]) -> f32[n, n]
  %7 = graph.matmul %6, %x : f32[n, n]
  return %7 : !graph.tensor<f32[n, n]>
}

// Adding -10000 to a score is not the same as replacing it.
// CHECK-LABEL: @a_small_selected_number
// CHECK-NOT: graph.attention
func.func @a_small_selected_number(%x: !graph.tensor<f32[4, 4]>, %keep: !graph.tensor<i1[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %small = graph.constant {value = dense<-1.0e4> : tensor<f32>} : f32[]
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.select %keep, %0, %small : (i1[4, 4], f32[4, 4], f32[]) -> f32[4, 4]
  %2 = graph.softmax %1 {axis = 1} : f32[4, 4]
  %3 = graph.matmul %2, %x : f32[4, 4]
  return %3 : !graph.tensor<f32[4, 4]>
}
