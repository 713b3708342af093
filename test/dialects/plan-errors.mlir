// What the plan dialect refuses.
// RUN: ingot-opt %s --split-input-file --verify-diagnostics

plan.program {
  // expected-error @below {{uses the symbol 'n' before it is bound}}
  %a = plan.buffer : f32[n]
}

// -----

plan.program {
  plan.symbol "n" from 0 to 9
  // expected-error @below {{binds 'n' a second time}}
  plan.symbol "n" from 0 to 9
}

// -----

plan.program {
  plan.symbol "n" from 0 to 9
  // expected-error @below {{needs extents that are numbers or symbols, but has 2*n}}
  %a = plan.input "x" : f32[2*n]
}

// -----

plan.program {
  // expected-error @below {{needs a value of its buffer's type}}
  %a = plan.weight(dense<1.0> : tensor<2xf32>) : f32[3]
}

// -----

plan.program {
  %a = plan.buffer : f32[4]
  // expected-error @below {{reaches outside its source}}
  %b = plan.view %a[4] : f32[4] -> f32[4]
}

// -----

plan.program {
  %a = plan.buffer : f32[4]
  // expected-error @below {{cannot change the device}}
  %b = plan.view %a[0] : f32[4] -> f32[4] on 1
}

// -----

plan.program {
  %a = plan.buffer : f32[4]
  // expected-error @below {{needs one offset}}
  %b = plan.view %a[0, 0] : f32[4] -> f32[4]
}

// -----

plan.program {
  %a = plan.buffer : f32[4]
  %b = plan.buffer : f32[5]
  // expected-error @below {{needs buffers of one tensor type}}
  plan.transfer %a into %b : f32[4] -> f32[5]
}

// -----

plan.program {
  %a = plan.buffer : f32[4]
  // expected-error @below {{names no kernel}}
  plan.launch @missing() into %a : () -> f32[4]
}

// -----

plan.kernel @copy(%a: f32[4]) -> f32[4] {
  graph.yield %a : f32[4]
}
plan.program {
  %a = plan.buffer : f32[4]
  // expected-error @below {{needs buffers of its kernel's types}}
  plan.launch @copy() into %a : () -> f32[4]
}

// -----

plan.kernel @copy(%a: f32[4]) -> f32[4] {
  graph.yield %a : f32[4]
}
plan.program {
  %a = plan.buffer : f32[4]
  %b = plan.input "x" : f32[4] on 1
  // expected-error @below {{on one device, but operand 0 lies on device 1 and the output on cpu}}
  plan.launch @copy(%b) into %a : (f32[4] on 1) -> f32[4]
}

// -----

plan.kernel @copy(%a: f32[4]) -> f32[4] {
  graph.yield %a : f32[4]
}
plan.program {
  %a = plan.buffer : f32[4]
  // expected-error @below {{needs one origin for each op of its kernel that can fail}}
  plan.launch @copy(%a) into %a {origins = ["node n"]} : (f32[4]) -> f32[4]
}

// -----

plan.program {
  %a = plan.buffer : f32[4] on 1
  %b = plan.output 0 "y" : f32[4]
  // expected-error @below {{reads a buffer on device 1 that no launch and no transfer writes}}
  plan.transfer %a into %b : f32[4] on 1 -> f32[4]
}

// -----

plan.program {
  %a = plan.input "x" : f32[4] on 1
  plan.write 0, %a : f32[4] on 1
  // expected-error @below {{needs its buffers on device 1, where its variable lies, but has one on cpu}}
  %b = plan.read 0 binds [] : f32[4]
}

// -----

plan.program {
  %a = plan.input "x" : si64[1] on 1
  // expected-error @below {{needs its buffers on cpu, but has one on device 1}}
  plan.bind %a to [n], "the size" : si64[1] on 1
}
