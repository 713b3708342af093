// DEFINE: %{place} = ingot-opt %s --target=cuda --device=cuda:1 --cuda-toolkit=none

// A module stands for those inside it. Cheap ops follow their data, but a product does not.
// RUN: %{place} --ingot-pin='pins=head.first=cuda:1' --canonicalize --ingot-place | FileCheck %s --check-prefix=SPLIT
// SPLIT: graph.device_names = ["cpu", "cuda:0", "cuda:1"]
// SPLIT: graph.matmul {{.*}} {graph.device = 1}
// SPLIT-NEXT: graph.matmul {{.*}} {graph.device = 2}
// SPLIT-NEXT: graph.neg {{.*}} {graph.device = 2}
// SPLIT-NEXT: graph.matmul {{.*}} {graph.device = 1}

// The narrower pin wins in either order. Even the widest leaves a size on the host.
// RUN: %{place} --ingot-pin='pins=*=cuda:1,neg=cpu' --canonicalize --ingot-place=strict | FileCheck %s --check-prefix=NARROW
// RUN: %{place} --ingot-pin='pins=neg=cpu,*=cuda:1' --canonicalize --ingot-place=strict | FileCheck %s --check-prefix=NARROW
// NARROW-COUNT-2: graph.matmul {{.*}} {graph.device = 2}
// NARROW-NEXT: graph.neg %{{[^ ]*}} :
// NARROW-NEXT: graph.matmul {{.*}} {graph.device = 2}
// NARROW-NEXT: graph.abs %{{[^ ]*}} :

// Of two that overlap, the later wins.
// RUN: %{place} --ingot-pin='pins=head=cpu,mm*=cuda:1' --canonicalize --ingot-place | FileCheck %s --check-prefix=NARROW

// Every pin that is wrong is reported at once.
// RUN: not %{place} --ingot-pin='pins=hed.last=cpu,linear=cpu,size=cuda:1,body=cpu,mm0=cuda:1,neg=npu' 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: error: --place 'hed.last=cpu' matches no node or module that computes anything; the nearest name is 'head.last'
// WRONG: error: --place 'linear=cpu' matches {{.*}} 'head.first.linear'
// WRONG: error: --place 'neg=npu' names no device of this compilation
// WRONG: error: --place 'size=cuda:1' cannot be honoured: it matches only arithmetic on sizes and conditions, which stays on the CPU
// WRONG: error: --place 'body=cpu' cannot be honoured: 'mm0=cuda:1' pins the same ops

// RUN: %{place} --ingot-pin='pins=unused=cuda:1' --canonicalize --ingot-place 2>&1 | FileCheck %s --check-prefix=IDLE
// IDLE: warning: nothing is left to run on cuda:1
// RUN: not %{place} --ingot-pin='pins=unused=cuda:1' --ingot-place 2>&1 | FileCheck %s --check-prefix=UNABLE
// UNABLE: error: {{.*}} sin is pinned to cuda:1, which cannot run it: it needs libdevice

func.func @main(%x: !graph.tensor<f32[8, 8]>, %n: !graph.tensor<si64[1]>) -> !graph.tensor<f32[8, 8]> {
  %0 = graph.matmul %x, %x : f32[8, 8] loc("mm0"("body"))
  %1 = graph.matmul %0, %0 : f32[8, 8] loc("mm1"("head.first.linear"))
  %2 = graph.neg %1 : f32[8, 8] loc("neg"("head"))
  %3 = graph.matmul %2, %2 : f32[8, 8] loc("mm2"("head.last"))
  %4 = graph.abs %n : si64[1] loc("size")
  graph.bind %4 to [m], "the size" : si64[1]
  %5 = graph.sin %x : f32[8, 8] loc("unused")
  return %3 : !graph.tensor<f32[8, 8]>
}
