// RUN: ingot-opt %s --ingot-lower-precision=type=f16 --canonicalize | FileCheck %s
// RUN: not ingot-opt %s --ingot-lower-precision=type=f8 2>&1 | FileCheck %s --check-prefix=ERROR
// ERROR: error: the precision must be f16 or bf16

// The residual reads the narrow form that the second product needs, so only that is stored.
// CHECK-LABEL: @residual
// CHECK: graph.matmul {{.*}} : f16[4, 4]
// CHECK: graph.softmax {{.*}} : f32[4, 4]
// CHECK-NEXT: %[[NARROW:.*]] = graph.cast {{.*}} -> f16[4, 4]
// CHECK-NEXT: %[[WIDE:.*]] = graph.cast %[[NARROW]]
// CHECK-NEXT: graph.matmul %[[NARROW]]
// CHECK: graph.add %{{.*}}, %[[WIDE]] : f32[4, 4]
func.func @residual(%x: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.matmul %x, %x : f32[4, 4]
  %1 = graph.softmax %0 {axis = 1} : f32[4, 4]
  %2 = graph.matmul %1, %x : f32[4, 4]
  %3 = graph.add %2, %1 : f32[4, 4]
  return %3 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @a_mask_stays_finite
// CHECK: dense<-6.550400e+04>
// CHECK: graph.attention {{.*}} : f16[4, 4]
func.func @a_mask_stays_finite(%x: !graph.tensor<f32[4, 4]>, %mask: !graph.tensor<f32[4, 4]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.attention %x, %x, %x, %mask {scale = 1.0} : f32[4, 4]
  return %0 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @positions_and_large_weights_stay
// CHECK-NOT: f16
func.func @positions_and_large_weights_stay(%i: !graph.tensor<si64[1, 1]>, %x: !graph.tensor<f32[1, 1]>) -> (!graph.tensor<f32[1, 1]>, !graph.tensor<f32[1, 1]>) {
  %position = graph.cast %i : (si64[1, 1]) -> f32[1, 1]
  %frequency = graph.constant {value = dense<0.1> : tensor<1x1xf32>} : f32[1, 1]
  %0 = graph.matmul %position, %frequency : f32[1, 1]
  %large = graph.constant {value = dense<1.0e6> : tensor<1x1xf32>} : f32[1, 1]
  %1 = graph.matmul %x, %large : f32[1, 1]
  return %0, %1 : !graph.tensor<f32[1, 1]>, !graph.tensor<f32[1, 1]>
}

// The sum with the bias is rounded once, and attention reads it through views alone.
// CHECK-LABEL: @rounded_before_views
// CHECK: %[[SUM:.*]] = graph.add
// CHECK-NEXT: graph.cast %[[SUM]] : (f32[4, 8]) -> f16[4, 8]
// CHECK-NOT: graph.cast
// CHECK: graph.attention {{.*}} : f16[4, 4]
func.func @rounded_before_views(%x: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f32[4, 4]> {
  %0 = graph.add %x, %x : f32[4, 8]
  %1 = graph.slice %0 {starts = dims[0, 0], steps = [1, 1]} : (f32[4, 8]) -> f32[4, 4]
  %2 = graph.slice %0 {starts = dims[0, 4], steps = [1, 1]} : (f32[4, 8]) -> f32[4, 4]
  %3 = graph.transpose %2 {order = [1, 0]} : f32[4, 4]
  %4 = graph.attention %1, %3, %2 {scale = 1.0} : f32[4, 4]
  return %4 : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @a_mask_is_narrowed_before_it_is_spread
// CHECK: graph.broadcast {{.*}} : (f16[4]) -> f16[4, 4]
func.func @a_mask_is_narrowed_before_it_is_spread(%x: !graph.tensor<f32[4, 4]>, %row: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4, 4]> {
  %mask = graph.broadcast %row : (f32[4]) -> f32[4, 4]
  %0 = graph.attention %x, %x, %x, %mask {scale = 1.0} : f32[4, 4]
  return %0 : !graph.tensor<f32[4, 4]>
}

// A square may not fit the narrow type.
// CHECK-LABEL: @pools_of_feature_maps
// CHECK: graph.max_pool {{.*}} : f16[1, 1, 1]
// CHECK: graph.avg_pool {{.*}} : f32[1, 1, 1]
func.func @pools_of_feature_maps(%x: !graph.tensor<f32[1, 1, 1]>) -> !graph.tensor<f32[1, 1, 1]> {
  %0 = graph.conv %x, %x {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : f32[1, 1, 1]
  %1 = graph.tanh %0 : f32[1, 1, 1]
  %2 = graph.max_pool %1 {window = [1], strides = [1], dilations = [1], pads = [0, 0]} : f32[1, 1, 1]
  %3 = graph.mul %2, %2 : f32[1, 1, 1]
  %4 = graph.avg_pool %3 {window = [1], strides = [1], dilations = [1], pads = [0, 0]} : f32[1, 1, 1]
  return %4 : !graph.tensor<f32[1, 1, 1]>
}

// CHECK-LABEL: @squeeze_and_excite
// CHECK: %[[ACTIVE:.*]] = graph.tanh
// CHECK-NEXT: %[[NARROW:.*]] = graph.cast %[[ACTIVE]] {{.*}} -> f16
// CHECK-NEXT: %[[WIDE:.*]] = graph.cast %[[NARROW]]
// CHECK-NEXT: %[[MEAN:.*]] = graph.reduce_mean %[[WIDE]]
// CHECK-NEXT: graph.mul %[[WIDE]], %[[MEAN]]
func.func @squeeze_and_excite(%x: !graph.tensor<f32[1, 1, 4]>, %w: !graph.tensor<f32[1, 1, 1]>) -> !graph.tensor<f32[1, 1, 4]> {
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 1, 4], f32[1, 1, 1]) -> f32[1, 1, 4]
  %1 = graph.tanh %0 : f32[1, 1, 4]
  %2 = graph.reduce_mean %1 {axes = [2]} : (f32[1, 1, 4]) -> f32[1, 1, 1]
  %3 = graph.mul %1, %2 : (f32[1, 1, 4], f32[1, 1, 1]) -> f32[1, 1, 4]
  return %3 : !graph.tensor<f32[1, 1, 4]>
}

// CHECK-LABEL: @a_cache_is_kept_narrow
// CHECK: graph.read_state "keys" {{.*}} : f16[past, 4]
// CHECK: %[[KEYS:.*]] = graph.append
// CHECK-NEXT: graph.attention %{{.*}}, %[[KEYS]], %[[KEYS]]
// CHECK: graph.write_state "keys", %[[KEYS]]
func.func @a_cache_is_kept_narrow(%x: !graph.tensor<f32[1, 4]>) -> !graph.tensor<f32[1, 4]> {
  %0 = graph.read_state "keys" binds [past] : f32[past, 4]
  %1 = graph.append %0, %x : (f32[past, 4], f32[1, 4]) -> f32[past + 1, 4]
  %2 = graph.attention %x, %1, %1 {scale = 1.0} : (f32[1, 4], f32[past + 1, 4], f32[past + 1, 4]) -> f32[1, 4]
  graph.write_state "keys", %1 : f32[past + 1, 4]
  return %2 : !graph.tensor<f32[1, 4]>
}

// CHECK-LABEL: @a_state_with_other_readers_stays
// CHECK-NOT: f16
func.func @a_state_with_other_readers_stays(%x: !graph.tensor<f32[1, 4]>) -> !graph.tensor<f32[1, 4]> {
  %0 = graph.read_state "seen" binds [past] : f32[past, 4]
  %1 = graph.append %0, %x : (f32[past, 4], f32[1, 4]) -> f32[past + 1, 4]
  %2 = graph.reduce_sum %1 {axes = [0]} : (f32[past + 1, 4]) -> f32[1, 4]
  graph.write_state "seen", %1 : f32[past + 1, 4]
  return %2 : !graph.tensor<f32[1, 4]>
}

// The caller gets the cache in f32, so a narrow one would be a second copy.
// CHECK-LABEL: @a_returned_cache_is_read_where_it_lies
// CHECK-NOT: f16
func.func @a_returned_cache_is_read_where_it_lies(%x: !graph.tensor<f32[1, 4]>, %past: !graph.tensor<f32[7, 4]>) -> (!graph.tensor<f32[1, 4]>, !graph.tensor<f32[8, 4]>) {
  %0 = graph.concat %past, %x {axis = 0} : (f32[7, 4], f32[1, 4]) -> f32[8, 4]
  %1 = graph.attention %x, %0, %0 {scale = 1.0} : (f32[1, 4], f32[8, 4], f32[8, 4]) -> f32[1, 4]
  return %1, %0 : !graph.tensor<f32[1, 4]>, !graph.tensor<f32[8, 4]>
}
