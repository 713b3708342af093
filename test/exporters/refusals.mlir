// One error lists all that ONNX cannot express, and nothing is written.
// RUN: rm -f %t.onnx
// RUN: not ingot compile %s --emit onnx -o %t.onnx 2>&1 | FileCheck %s --implicit-check-not=error:
// RUN: not ls %t.onnx
// CHECK: error: ONNX cannot express rescale (2 ops, first 'first'), read_state (1 op, 'total'),
// CHECK-SAME: write_state (1 op, 'total'); an ONNX model has no state

// An option that would have no effect is refused.
// RUN: not ingot compile %s --emit onnx --precision f16 -o %t.onnx 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PRECISION
// PRECISION: --emit onnx keeps the model's own types, so it takes no --precision

!t = !graph.tensor<si32[4]>
func.func @main(%x: !t, %shift: !graph.tensor<si8[]>) -> !t {
  %0 = graph.rescale %x, %x, %shift : (si32[4], si32[4], si8[]) -> si32[4] loc("first")
  %1 = graph.read_state "total" binds [] : si32[4]
  %2 = graph.rescale %0, %1, %shift : (si32[4], si32[4], si8[]) -> si32[4] loc("second")
  graph.write_state "total", %2 : si32[4]
  return %2 : !t
}
