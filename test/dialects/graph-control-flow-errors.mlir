// What the ops that bind symbols refuse.
// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !graph.tensor<si64[2]>) {
  // expected-error @below {{needs one si64 value for each symbol}}
  graph.bind %x to [n], "the size" : si64[2]
  return
}

// -----

func.func @f(%c: !graph.tensor<i1[2]>) {
  // expected-error @below {{if: the condition must be one bool, but is i1[2]}}
  graph.if %c binds [] : i1[2] -> () { graph.yield } else { graph.yield }
  return
}

// -----

func.func @f(%c: !graph.tensor<i1[]>, %x: !graph.tensor<f32[2]>, %y: !graph.tensor<f32[3]>) {
  // expected-error @below {{if: a branch gives f32[3] for f32[2]}}
  %0 = graph.if %c binds [] : i1[] -> (f32[2]) { graph.yield %x : f32[2] } else { graph.yield %y : f32[3] }
  return
}

// -----

func.func @f(%c: !graph.tensor<i1[]>, %x: !graph.tensor<f32[2]>) {
  // expected-error @below {{if: a branch gives i1[] for value 0, which needs the element type and the rank of f32[2]}}
  %0 = graph.if %c binds [] : i1[] -> (f32[2]) { graph.yield %x : f32[2] } else { graph.yield %c : i1[] }
  return
}

// -----

func.func @f(%c: !graph.tensor<i1[]>, %x: !graph.tensor<f32[2]>) {
  // expected-error @below {{while: the body gives 0 values, but 1 are needed}}
  %0 = graph.while %c(%x) binds [] : i1[], (f32[2]) -> (f32[2]) {
  ^round(%y: !graph.tensor<f32[2]>):
    graph.yield %c : i1[]
  }
  return
}

// -----

func.func @f(%c: !graph.tensor<i1[]>, %x: !graph.tensor<f32[2]>) {
  // expected-error @below {{needs a body that takes its results' types, and yields a condition first}}
  %0 = graph.while %c(%x) binds [] : i1[], (f32[2]) -> (f32[2]) {
    graph.yield %c, %x : i1[], f32[2]
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs 'n' to be exactly one extent of its results}}
  %0 = graph.read_state "s" binds [n] : f32[n, n]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2]>, %y: !graph.tensor<f32[3]>) {
  // expected-error @below {{needs a state or a carried value of its own block, with no other use}}
  %0 = graph.append %x, %y : (f32[2], f32[3]) -> f32[5]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2]>, %y: !graph.tensor<f32[3]>) {
  // expected-error @below {{needs the types of a concat along the first axis}}
  %0 = graph.append %x, %y : (f32[2], f32[3]) -> f32[6]
  return
}

// -----

plan.program {
  plan.symbol "n" from 0 to 9
  %0 = plan.buffer : si64[]
  // expected-error @below {{binds 'n', which is not a new symbol}}
  plan.bind %0 to [n], "the size" : si64[]
}

// -----

plan.program {
  %c = plan.buffer : i1[]
  plan.if %c : i1[] {
    %0 = plan.read 0 binds [n] : f32[n]
  } else {
  }
  // expected-error @below {{uses the symbol 'n' before it is bound}}
  %1 = plan.buffer : f32[n]
}
