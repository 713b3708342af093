// An error names the user's source line and the node. Names cannot drive the terminal, and an
// earlier output survives.
// RUN: echo earlier > %t
// RUN: not ingot compile %s -o %t 2>&1 | FileCheck %s --match-full-lines
// RUN: grep -x earlier %t

// CHECK: detector.py:294:20: error: add: operand 1 is the number 300, which si8 cannot hold {{.*}}
// CHECK-NEXT: note: in module head.assign, node add_2
// CHECK-NEXT: {{.*}}diagnostics.mlir: error: mul: operand 1 {{.*}}
// CHECK-NEXT: note: in node \x1b[2J
module attributes {graph.promotion = "onnx"} {
  func.func @main(%x: !graph.tensor<si8[3]>) -> !graph.tensor<si8[3]> {
    %large = graph.scalar {value = 300} : int
    %0 = graph.add %x, %large : (si8[3], int) -> si8[3] loc("add_2"("head.assign"("detector.py":294:20)))
    %1 = graph.mul %0, %large : (si8[3], int) -> si8[3] loc("\1B[2J")
    return %1 : !graph.tensor<si8[3]>
  }
}
