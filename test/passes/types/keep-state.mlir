// RUN: ingot-opt %s --ingot-keep-state='pairs=present.*=past.*' | FileCheck %s
// RUN: not ingot-opt %s --ingot-keep-state='pairs=next=x,y=z,y=x,present.*=past.*,present.key=past.key' 2>&1 | FileCheck %s --check-prefix=ERROR

// An input binds `batch`, and the first state binds `past` for both.
// CHECK: @main(%arg0: !graph.tensor<f32[batch, 1]> {graph.name = "x"}) -> (!graph.tensor<f32[batch, 2]> {graph.name = "y"})
// CHECK-NEXT: graph.read_state "past.key" binds [past] : f32[batch, past]
// CHECK-NEXT: graph.check past <= 9
// CHECK-NEXT: graph.read_state "past.value" binds [] : f32[batch, past]
// CHECK: graph.write_state "past.key"
// CHECK: graph.write_state "past.value"

// ERROR: error: --state next=x: no output matches; the outputs are 'y', 'present.key', 'present.value'
// ERROR: error: --state y=z: there is no input 'z'; the inputs are 'x', 'past.key', 'past.value'
// ERROR: error: --state y=x: output 'y' is f32[batch, 2], but input 'x' is f32[batch, 1]
// ERROR: error: --state present.key=past.key: input 'past.key' is fed twice
func.func @main(%x: !graph.tensor<f32[batch, 1]> {graph.name = "x"}, %k: !graph.tensor<f32[batch, past]> {graph.name = "past.key"},
                %v: !graph.tensor<f32[batch, past]> {graph.name = "past.value"})
    -> (!graph.tensor<f32[batch, 2]> {graph.name = "y"}, !graph.tensor<f32[batch, past + 1]> {graph.name = "present.key"},
        !graph.tensor<f32[batch, past]> {graph.name = "present.value"})
    attributes {graph.bounds = {past = array<i64: 0, 9>}} {
  %y = graph.concat %x, %x {axis = 1} : (f32[batch, 1], f32[batch, 1]) -> f32[batch, 2]
  %0 = graph.concat %k, %x {axis = 1} : (f32[batch, past], f32[batch, 1]) -> f32[batch, past + 1]
  return %y, %0, %v : !graph.tensor<f32[batch, 2]>, !graph.tensor<f32[batch, past + 1]>, !graph.tensor<f32[batch, past]>
}
