// Graph IR as a model: it must meet what the importers of other formats guarantee.
// RUN: %python %S/Inputs/import_each.py %s %t | FileCheck %s --implicit-check-not=error:

//--- default_names.mlir
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t, %y: !t {graph.name = "mask"}) -> !t {
  return %x : !t
}
// CHECK-LABEL: default_names.mlir: imported
// CHECK: graph.fingerprint
// CHECK: {graph.name = "input0"}
// CHECK-SAME: {graph.name = "mask"}
// CHECK-SAME: {graph.name = "output0"}

//--- syntax.mlir
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t) -> !t {
  return %z : !t
}
// CHECK-LABEL: syntax.mlir: refused
// CHECK: syntax.mlir:3:10: error: use of undeclared SSA value name

//--- no_main.mlir
!t = !graph.tensor<f32[n]>
func.func @f(%x: !t) -> !t {
  return %x : !t
}
// CHECK-LABEL: no_main.mlir: refused
// CHECK: error: a model must be one function, named @main

//--- foreign_type.mlir
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t, %y: f32) -> !t {
  return %x : !t
}
// CHECK-LABEL: foreign_type.mlir: refused
// CHECK: error: input 1 must be a graph tensor, but is 'f32'

//--- same_names.mlir
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t, %y: !t {graph.name = "input0"}) -> !t {
  return %x : !t
}
// CHECK-LABEL: same_names.mlir: refused
// CHECK: error: two inputs are named 'input0'

//--- bad_name.mlir
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t {graph.name = 1}) -> !t {
  return %x : !t
}
// CHECK-LABEL: bad_name.mlir: refused
// CHECK: error: the graph.name of input 0 must be a name

//--- no_outputs.mlir
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t) {
  return
}
// CHECK-LABEL: no_outputs.mlir: refused
// CHECK: error: the model has no outputs

//--- expression.mlir
!t = !graph.tensor<f32[2*n]>
func.func @main(%x: !t) -> !t {
  return %x : !t
}
// CHECK-LABEL: expression.mlir: refused
// CHECK: error: the extents of an input must be sizes or plain symbols, but one is 2*n

//--- unbound.mlir
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t) -> !t {
  %0 = graph.iota : si64[m]
  return %x : !t
}
// CHECK-LABEL: unbound.mlir: refused
// CHECK: error: {{.*}} uses the symbol 'm' before it is bound

//--- foreign_op.mlir
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t) -> !t {
  %0 = func.call @main(%x) : (!t) -> !t
  return %0 : !t
}
// CHECK-LABEL: foreign_op.mlir: refused
// CHECK: error: a model cannot hold 'func.call'

//--- bounds.mlir
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t) -> !t attributes {graph.bounds = {n = array<i64: 4, 1>}} {
  return %x : !t
}
// CHECK-LABEL: bounds.mlir: refused
// CHECK: error: graph.bounds must map symbols of the inputs

//--- options.mlir --dim n=2
!t = !graph.tensor<f32[n]>
func.func @main(%x: !t) -> !t {
  return %x : !t
}
// CHECK-LABEL: options.mlir: refused
// CHECK: error: --shape and --dim do not apply to graph IR
