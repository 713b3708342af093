// RUN: ingot compile %s --target cuda --cuda-toolkit none --emit ptx -o - | FileCheck %s --check-prefixes=OLD,CHECK
// RUN: ingot compile %s --target cuda --cuda-toolkit none --cuda-arch sm_90 --emit ptx -o - | FileCheck %s --check-prefixes=NEW,CHECK

// OLD: .version 7.0
// OLD-NEXT: .target sm_80
// NEW: .version 7.8
// NEW-NEXT: .target sm_90

// An elementwise kernel moves 16 bytes at a time, whatever its length.
// CHECK-LABEL: .entry map_0
// CHECK-DAG: ld.global.nc.v{{4.b32|2.b64}}
// CHECK-DAG: st.global.v{{4.b32|2.b64}}

// CHECK-LABEL: .entry matmul_1
// CHECK-DAG: cp.async.cg.shared.global
// CHECK-DAG: cp.async.wait_group 2
// CHECK-DAG: ldmatrix.sync.aligned.m8n8.x4.shared.b16
// CHECK-DAG: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32

// The simulator sees every store at once, so only this shows that a split sum is fenced: all parts
// are written before their count, and none is read before it.
// CHECK-LABEL: .entry reduce_sum_2
// CHECK: st.global
// CHECK: bar.sync
// CHECK: membar.gl
// CHECK: atom.{{.*}}inc.u32
// CHECK-NEXT: membar.gl
// CHECK: bar.red.or
// CHECK-NOT: ld.global.nc
!x = !graph.tensor<f32[n]>
!m = !graph.tensor<f16[512, 512]>
!s = !graph.tensor<f32[1]>
func.func @main(%x: !x, %m: !m, %long: !graph.tensor<f32[1000000]>) -> (!x, !m, !s) {
  %0 = graph.neg %x : f32[n]
  %t = graph.transpose %m {order = [1, 0]} : f16[512, 512]
  %1 = graph.matmul %m, %t : f16[512, 512]
  %2 = graph.reduce_sum %long {axes = [0]} : (f32[1000000]) -> f32[1]
  return %0, %1, %2 : !x, !m, !s
}
