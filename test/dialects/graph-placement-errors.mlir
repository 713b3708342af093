// RUN: ingot-opt %s --split-input-file --verify-diagnostics

module attributes {graph.device_names = ["cpu", "cuda:0", "cuda:1"]} {
func.func @value(%x: !graph.tensor<f32[2]>) attributes {graph.placed} {
  %0 = graph.transfer %x to 1 : f32[2]
  // expected-note @below {{a transfer of this is missing}}
  %1 = graph.neg %0 {graph.device = 1} : f32[2]
  // expected-error @below {{needs operand 0 on cuda:1, but it is a value on cuda:0}}
  %2 = graph.neg %1 {graph.device = 2} : f32[2]
  return
}
}

// -----

func.func @weight(%x: !graph.tensor<f32[2]> {graph.device = 2}) attributes {graph.placed} {
  // expected-note @below {{missing}}
  %w = graph.constant {graph.device = 1, value = dense<1.0> : tensor<2xf32>} : f32[2]
  // expected-error @below {{needs operand 1 on device 2, but it is a weight on device 1}}
  %0 = graph.mul %x, %w {graph.device = 2} : f32[2]
  return
}

// -----

// expected-note @below {{missing}}
func.func @condition(%c: !graph.tensor<i1[]> {graph.device = 1}) attributes {graph.placed} {
  // expected-error @below {{needs operand 0 on cpu, but it is an input on device 1}}
  graph.if %c binds [] : i1[] -> () {
    graph.yield
  } else {
    graph.yield
  }
  return
}

// -----

func.func @carried(%go: !graph.tensor<i1[]>, %x: !graph.tensor<f32[2]>, %y: !graph.tensor<f32[2]> {graph.device = 1}) attributes {graph.placed} {
  %0:2 = graph.while %go(%x, %y) binds [] : i1[], (f32[2], f32[2]) -> (f32[2], f32[2]) {
  // expected-note @below {{missing}}
  ^bb0(%a: !graph.tensor<f32[2]>, %b: !graph.tensor<f32[2]>):
    // expected-error @below {{needs operand 1 on cpu, but it is a carried value on device 1}}
    graph.yield %go, %b, %a : i1[], f32[2], f32[2]
  } {graph.devices = array<i64: 0, 1>}
  return
}

// -----

func.func @read_state() attributes {graph.placed} {
  // expected-note @below {{missing}}
  %0 = graph.read_state "s" binds [] {graph.device = 1} : f32[2]
  // expected-error @below {{needs operand 0 on cpu, but it is a state on device 1}}
  %1 = graph.neg %0 : f32[2]
  return
}

// -----

func.func @written_state(%x: !graph.tensor<f32[2]>) attributes {graph.placed} {
  %0 = graph.read_state "s" binds [] {graph.device = 1} : f32[2]
  // expected-error @below {{has state 's' on cpu, but it lies on device 1}}
  graph.write_state "s", %x : f32[2]
  return
}
