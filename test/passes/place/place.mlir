// RUN: ingot-opt %s --target=cuda --cuda-toolkit=none --ingot-place --verify-diagnostics | FileCheck %s
// RUN: not ingot-opt %s --target=cuda --cuda-toolkit=none --ingot-place=strict 2>&1 | FileCheck %s --check-prefix=STRICT
// RUN: ingot-opt %s --ingot-place | FileCheck %s --check-prefix=HOST
// HOST-NOT: graph.device

// Without libdevice the GPU has no sine. Both are reported at once, and the rest stays on the GPU.
// CHECK-LABEL: @fallback
// CHECK-SAME: graph.fallbacks = ["sin (2 ops) cannot run on cuda
// CHECK-NEXT: graph.matmul %arg0, %arg0 {graph.device = 1}
// CHECK-NEXT: graph.sin %0 :
// STRICT: error: sin (2 ops) cannot run on cuda, and --strict allows no fallback: it needs libdevice
func.func @fallback(%x: !graph.tensor<f32[256, 256]>) -> !graph.tensor<f32[256, 256]> {
  %0 = graph.matmul %x, %x : f32[256, 256]
  // expected-warning @+1 {{sin (2 ops) cannot run on cuda, and falls back to the CPU: it needs libdevice}}
  %1 = graph.sin %0 : f32[256, 256]
  %2 = graph.sin %1 : f32[256, 256]
  return %2 : !graph.tensor<f32[256, 256]>
}

// A counter and its test stay on the host, which is no fallback. The data stays on the GPU.
// CHECK-LABEL: @counted_loop
// CHECK: graph.neg %{{.*}} {graph.device = 1}
// CHECK-NEXT: graph.add %{{[^ ]*}}, %{{[^ ]*}} :
// CHECK-NEXT: graph.lt %{{[^ ]*}}, %{{[^ ]*}} :
// CHECK: graph.devices = array<i64: 0, 1>
func.func @counted_loop(%go: !graph.tensor<i1[]>, %step: !graph.tensor<si64[]>, %end: !graph.tensor<si64[]>, %x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4]> {
  %0:2 = graph.while %go(%step, %x) binds [] : i1[], (si64[], f32[4]) -> (si64[], f32[4]) {
  ^bb0(%i: !graph.tensor<si64[]>, %y: !graph.tensor<f32[4]>):
    %z = graph.neg %y : f32[4]
    %next = graph.add %i, %step : si64[]
    %again = graph.lt %next, %end : (si64[], si64[]) -> i1[]
    graph.yield %again, %next, %z : i1[], si64[], f32[4]
  }
  return %0#1 : !graph.tensor<f32[4]>
}

// A size that is counted from large data is counted where the data is.
// CHECK-LABEL: @counted_size
// CHECK-NEXT: graph.reduce_sum %arg0 {axes = [0], graph.device = 1}
func.func @counted_size(%x: !graph.tensor<si64[n]>) -> !graph.tensor<si64[m]> {
  %0 = graph.reduce_sum %x {axes = [0]} : (si64[n]) -> si64[1]
  graph.bind %0 to [m], "the count" : si64[1]
  %1 = graph.iota : si64[m]
  return %1 : !graph.tensor<si64[m]>
}
