// Without libdevice, only the CPU has a sine.
// RUN: ingot-opt %s --target=cuda --cuda-toolkit=none --cpu=x86-64-v3 --ingot-place 2>%t | FileCheck %s
// RUN: FileCheck %s --input-file=%t --check-prefix=WARNING

// A cheap op between two that only the CPU has stays there, however large its tensor is.
// CHECK-LABEL: @cheap
// CHECK: graph.abs %0 :
func.func @cheap(%x: !graph.tensor<f32[1, 56, 56, 64]>) -> !graph.tensor<f32[1, 56, 56, 64]> {
  %0 = graph.sin %x : f32[1, 56, 56, 64]
  %1 = graph.abs %0 : f32[1, 56, 56, 64]
  %2 = graph.sin %1 : f32[1, 56, 56, 64]
  return %2 : !graph.tensor<f32[1, 56, 56, 64]>
}

// A large convolution in its place repays both transfers, and takes its epilogue along.
// CHECK-LABEL: @large
// CHECK: graph.conv {{.*}} graph.device = 1
// CHECK-NEXT: graph.abs %{{.*}} {graph.device = 1}
// CHECK-NEXT: graph.reduce_max {{.*}} graph.device = 1
// CHECK-NEXT: graph.sin %{{[^ ]*}} :
func.func @large(%x: !graph.tensor<f32[1, 56, 56, 64]>) -> !graph.tensor<f32[1, 1, 56, 64]> {
  %w = graph.constant {value = dense<0.5> : tensor<3x3x64x64xf32>} : f32[3, 3, 64, 64]
  %0 = graph.sin %x : f32[1, 56, 56, 64]
  %1 = graph.conv %0, %w {channels_last, strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], groups = 1} : (f32[1, 56, 56, 64], f32[3, 3, 64, 64]) -> f32[1, 56, 56, 64]
  %2 = graph.abs %1 : f32[1, 56, 56, 64]
  %3 = graph.reduce_max %2 {axes = [1]} : (f32[1, 56, 56, 64]) -> f32[1, 1, 56, 64]
  %4 = graph.sin %3 : f32[1, 1, 56, 64]
  return %4 : !graph.tensor<f32[1, 1, 56, 64]>
}

// A small one does not, and the user is told.
// CHECK-LABEL: @small
// CHECK-NOT: graph.device
// CHECK: return
// WARNING: warning: conv stays on the CPU, because its transfers would cost more than cuda saves; --place or --strict moves it
func.func @small(%x: !graph.tensor<f32[1, 8, 8, 4]>) -> !graph.tensor<f32[1, 8, 8, 4]> {
  %w = graph.constant {value = dense<0.5> : tensor<3x3x4x4xf32>} : f32[3, 3, 4, 4]
  %0 = graph.sin %x : f32[1, 8, 8, 4]
  %1 = graph.conv %0, %w {channels_last, strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], groups = 1} : (f32[1, 8, 8, 4], f32[3, 3, 4, 4]) -> f32[1, 8, 8, 4]
  %2 = graph.sin %1 : f32[1, 8, 8, 4]
  return %2 : !graph.tensor<f32[1, 8, 8, 4]>
}

// The CPU would be faster, but only transfers move an op away from the preferred device.
// CHECK-LABEL: @tiny
// CHECK-NEXT: graph.matmul {{.*}} {graph.device = 1}
func.func @tiny(%x: !graph.tensor<f32[2, 2]>) -> !graph.tensor<f32[2, 2]> {
  %0 = graph.matmul %x, %x : f32[2, 2]
  return %0 : !graph.tensor<f32[2, 2]>
}

// The cut is where the tensor is smallest: after the slice, and before the broadcast.
// CHECK-LABEL: @waist
// CHECK-NEXT: graph.slice {{.*}}graph.device = 1
// CHECK-NEXT: graph.sin
// CHECK-NEXT: graph.broadcast {{.*}}graph.device = 1
func.func @waist(%x: !graph.tensor<f32[1024, 1024]>) -> !graph.tensor<f32[1024, 1024]> {
  %0 = graph.slice %x {starts = dims[0, 0], steps = [1, 1]} : (f32[1024, 1024]) -> f32[1, 1024]
  %1 = graph.sin %0 : f32[1, 1024]
  %2 = graph.broadcast %1 : (f32[1, 1024]) -> f32[1024, 1024]
  return %2 : !graph.tensor<f32[1024, 1024]>
}

// A carried value lies where the rounds use it.
// CHECK-LABEL: @carried
// CHECK: graph.devices = array<i64: 0, 1>
func.func @carried(%go: !graph.tensor<i1[]>, %x: !graph.tensor<f32[999]>) -> (!graph.tensor<f32[999]>, !graph.tensor<f32[999]>) {
  %0:2 = graph.while %go(%x, %x) binds [] : i1[], (f32[999], f32[999]) -> (f32[999], f32[999]) {
  ^bb0(%a: !graph.tensor<f32[999]>, %b: !graph.tensor<f32[999]>):
    %c = graph.sin %a : f32[999]
    %d = graph.neg %b : f32[999]
    graph.yield %go, %c, %d : i1[], f32[999], f32[999]
  }
  return %0#0, %0#1 : !graph.tensor<f32[999]>, !graph.tensor<f32[999]>
}
