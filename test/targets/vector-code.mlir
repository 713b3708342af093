// The tuned path emits vector multiply-adds for the CPU that it is given; the reference path does not.
// RUN: ingot compile %s --cpu x86-64-v3 --emit asm -o - | FileCheck %s --check-prefix=AVX2
// RUN: ingot compile %s --cpu x86-64-v4 --emit asm -o - | FileCheck %s --check-prefix=AVX512
// RUN: ingot compile %s --cpu x86-64 --emit asm -o - | FileCheck %s --check-prefix=SSE --implicit-check-not=ymm
// RUN: ingot compile %s -O0 --emit loops -o - | FileCheck %s --check-prefix=REFERENCE --implicit-check-not=vector

// The innermost loop keeps its twelve sums in registers.
// AVX2-LABEL: matmul_1:
// AVX2: vfmadd
// AVX2-NOT: (%rsp)
// AVX2: {{^[[:space:]]+j[a-z]+[[:space:]]}}
// AVX512: vfmadd{{.*}}zmm
// SSE: mulps
// REFERENCE: scf.for
func.func @main(%x: !graph.tensor<f32[60, 64]>, %w: !graph.tensor<f32[64, 64]>) -> !graph.tensor<f32[60, 64]> {
  %0 = graph.matmul %x, %w : (f32[60, 64], f32[64, 64]) -> f32[60, 64]
  return %0 : !graph.tensor<f32[60, 64]>
}
