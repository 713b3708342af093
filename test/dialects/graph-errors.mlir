// What the graph dialect refuses, and in which words.
// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !graph.tensor<f32[2, 3]>, %y: !graph.tensor<f32[4]>) {
  // expected-error @below {{add: the sizes on axis 1 must be equal, but are 3 and 4 (operands: f32[2, 3], f32[4])}}
  %0 = graph.add %x, %y : (f32[2, 3], f32[4]) -> f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[n]>, %y: !graph.tensor<f32[n + 1]>) {
  // expected-error @below {{must be equal, but are n and n + 1}}
  %0 = graph.add %x, %y : (f32[n], f32[n + 1]) -> f32[n]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{exp: the result is f32[2, 3], but is declared as f32[3, 2]}}
  %0 = graph.exp %x : (f32[2, 3]) -> f32[3, 2]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>, %y: !graph.tensor<f16[3]>) {
  // expected-error @below {{add: the element types do not agree: operand 0 is f32[2, 3], operand 1 is f16[3]; cast them to one type}}
  %0 = graph.add %x, %y : (f32[2, 3], f16[3]) -> f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<si32[2]>) {
  // expected-error @below {{exp: works on floats, not on si32}}
  %0 = graph.exp %x : si32[2]
  return
}

// -----

func.func @f(%x: !graph.tensor<i1[2]>) {
  // expected-error @below {{add: works on integers or floats, not on i1}}
  %0 = graph.add %x, %x : i1[2]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{and: works on integers or bools, not on f32}}
  %0 = graph.and %x, %x : f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{select: the condition must be bool, but is f32[2, 3]}}
  %0 = graph.select %x, %x, %x : f32[2, 3]
  return
}

// -----

func.func @f() {
  // expected-error @below {{scalar: a weak scalar needs a module with promotion rules}}
  %0 = graph.scalar {value = 1.0} : float
  return
}

// -----

module attributes {graph.promotion = "onnx"} {
func.func @f() {
  // expected-error @below {{scalar: the result must be the weak type float}}
  %0 = graph.scalar {value = 1.0} : int
  return
}
}

// -----

func.func @f() {
  // expected-error @below {{constant: the value's element type differs from the result's}}
  %0 = graph.constant {value = dense<1.0> : tensor<2xf64>} : f32[2]
  return
}

// -----

func.func @f() {
  // expected-error @below {{constant: the resource has 0 bytes, but f32[2] needs 8}}
  %0 = graph.constant {value = dense_resource<lost> : tensor<2xf32>} : f32[2]
  return
}

// -----

func.func @f() {
  // expected-error @below {{constant: the value must be a dense or a dense_resource attribute}}
  %0 = graph.constant {value = sparse<[[0]], [1.0]> : tensor<2xf32>} : f32[2]
  return
}

// -----

func.func @f() {
  // expected-error @below {{extents: the result must have one element for each value}}
  %0 = graph.extents {values = dims[1, 2]} : si64[3]
  return
}

// -----

func.func @f() {
  // expected-error @below {{extents: the result must be si64}}
  %0 = graph.extents {values = dims[1]} : f32[1]
  return
}

// -----

func.func @f() {
  // expected-error @below {{iota: the result must be an si64 vector}}
  %0 = graph.iota : si64[2, 2]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{broadcast: the result, f32[4294967296, 4294967296, 2, 3], is too large}}
  %0 = graph.broadcast %x : (f32[2, 3]) -> f32[4294967296, 4294967296, 2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{broadcast: cannot broadcast to the lower rank of [3]}}
  %0 = graph.broadcast %x : (f32[2, 3]) -> f32[3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{reshape: the element counts of the input and of [7] must be equal, but are 6 and 7}}
  %0 = graph.reshape %x : (f32[2, 3]) -> f32[7]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{transpose: [0, 0] is not an order of the input's axes}}
  %0 = graph.transpose %x {order = [0, 0]} : f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{slice: the slice must end inside the input, but 4 exceeds 3}}
  %0 = graph.slice %x {starts = dims[0, 1], steps = [1, 2]} : (f32[2, 3]) -> f32[2, 2]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{slice: the slice must start inside the input}}
  %0 = graph.slice %x {starts = dims[0, 0], steps = [1, -1]} : f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{slice: a step cannot be zero}}
  %0 = graph.slice %x {starts = dims[0, 0], steps = [1, 0]} : f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{slice: the starts, the steps and the result must have the input's rank}}
  %0 = graph.slice %x {starts = dims[0], steps = [1]} : f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 5, 8]>) {
  // expected-error @below {{unpack: the panels held and needed must be equal, but are 2 and 3}}
  %0 = graph.unpack %x {axis = 0} : (f32[2, 5, 8]) -> f32[5, 17]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>, %y: !graph.tensor<f32[3]>) {
  // expected-error @below {{concat: the ranks must be equal}}
  %0 = graph.concat %x, %y {axis = 0} : (f32[2, 3], f32[3]) -> f32[3, 3]
  return
}

// -----

func.func @f() {
  // expected-error @below {{concat: there must be at least one input}}
  %0 = graph.concat {axis = 0} : f32[0]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{pad: 'fill' has 6 elements, but must be a single value}}
  %0 = graph.pad %x, %x {before = dims[0, 0], after = dims[0, 0]} : f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>, %v: !graph.tensor<f32[]>) {
  // expected-error @below {{pad: there must be one amount before and one after each axis}}
  %0 = graph.pad %x, %v {before = dims[0], after = dims[0]} : (f32[2, 3], f32[]) -> f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{gather: the indices must be integers}}
  %0 = graph.gather %x, %x {axis = 0} : (f32[2, 3], f32[2, 3]) -> f32[2, 3, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[0]>, %i: !graph.tensor<si64[1]>) {
  // expected-error @below {{gather: an empty axis has nothing to gather}}
  %0 = graph.gather %x, %i {axis = 0} : (f32[0], si64[1]) -> f32[1]
  return
}

// -----

func.func @f(%i: !graph.tensor<si64[2]>, %on: !graph.tensor<f32[3]>, %off: !graph.tensor<f32[]>) {
  // expected-error @below {{one_hot: 'on' has 3 elements, but must be a single value}}
  %0 = graph.one_hot %i, %on, %off {axis = 1, depth = dims[5]} : (si64[2], f32[3], f32[]) -> f32[2, 5]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{softmax: axis 2 is out of range for rank 2}}
  %0 = graph.softmax %x {axis = 2} : f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{reduce_sum: the axes must be ascending and distinct}}
  %0 = graph.reduce_sum %x {axes = [1, 1]} : (f32[2, 3]) -> f32[2, 1]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{matmul: the inner sizes must be equal, but are 3 and 2}}
  %0 = graph.matmul %x, %x : f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[3]>) {
  // expected-error @below {{matmul: the operands must have at least two axes}}
  %0 = graph.matmul %x, %x : f32[3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>, %k: !graph.tensor<f32[2, 4]>) {
  // expected-error @below {{attention: the depths of query and key must be equal, but are 3 and 4}}
  %0 = graph.attention %x, %k, %x {scale = 1.0} : (f32[2, 3], f32[2, 4], f32[2, 3]) -> f32[2, 3]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[1, 8, 8, 4]>, %w: !graph.tensor<f32[3, 3, 4, 2]>) {
  // expected-error @below {{winograd: the filter must be 4 by 4, or 6 by 6}}
  %0 = graph.winograd %x, %w {pads = [1, 1, 1, 1]} : (f32[1, 8, 8, 4], f32[3, 3, 4, 2]) -> f32[1, 8, 8, 2]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[1, 8, 4]>, %w: !graph.tensor<f32[4, 4, 4, 2]>) {
  // expected-error @below {{winograd: the input and the filter must have four axes, and there must be four pads}}
  %0 = graph.winograd %x, %w {pads = [1, 1, 1, 1]} : (f32[1, 8, 4], f32[4, 4, 4, 2]) -> f32[1, 8, 8, 2]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[1, 8, 8, 4]>, %w: !graph.tensor<f32[6, 6, 3, 2]>) {
  // expected-error @below {{winograd: the channels of the input and of the filter must be equal, but are 4 and 3}}
  %0 = graph.winograd %x, %w {pads = [1, 1, 1, 1]} : (f32[1, 8, 8, 4], f32[6, 6, 3, 2]) -> f32[1, 8, 8, 2]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[1, 4, 9]>, %w: !graph.tensor<f32[2, 3, 1]>) {
  // expected-error @below {{conv: the channels of the input and of the filter's groups must be equal, but are 4 and 3}}
  %0 = graph.conv %x, %w {strides = [1], dilations = [1], pads = [0, 0], groups = 1} : (f32[1, 4, 9], f32[2, 3, 1]) -> f32[1, 2, 9]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[1, 1, 1]>) {
  // expected-error @below {{conv: there must be at least one group}}
  %0 = graph.conv %x, %x {strides = [1], dilations = [1], pads = [0, 0], groups = 0} : f32[1, 1, 1]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[1, 1, 4]>) {
  // expected-error @below {{max_pool: the window must fit the padded input, but 5 exceeds 4}}
  %0 = graph.max_pool %x {window = [5], strides = [1], dilations = [1], pads = [0, 0]} : f32[1, 1, 4]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[1, 1, 4]>) {
  // expected-error @below {{max_pool: the window, strides, dilations and pads must match the spatial axes}}
  %0 = graph.max_pool %x {window = [1, 1], strides = [1], dilations = [1], pads = [0, 0]} : f32[1, 1, 4]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[1, 1, 4]>) {
  // expected-error @below {{avg_pool: strides and dilations must be positive}}
  %0 = graph.avg_pool %x {window = [1], strides = [0], dilations = [1], pads = [0, 0]} : f32[1, 1, 4]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[1, 1, 4]>) {
  // expected-error @below {{avg_pool: pads cannot be negative}}
  %0 = graph.avg_pool %x {window = [1], strides = [1], dilations = [1], pads = [-1, 0]} : f32[1, 1, 4]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{can hold only one anchor}}
  %0 = graph.fusion %x as (%a: f32[2, 3]) -> f32[2, 3] {
    %1 = graph.softmax %a {axis = 0} : f32[2, 3]
    %2 = graph.softmax %1 {axis = 1} : f32[2, 3]
    graph.yield %2 : f32[2, 3]
  }
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{needs a body that yields its result type}}
  %0 = graph.fusion %x as (%a: f32[2, 3]) -> f32[6] {
    graph.yield %a : f32[2, 3]
  }
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{can hold only tensor ops}}
  %0 = graph.fusion %x as (%a: f32[2, 3]) -> f32[2, 3] {
    graph.check 1 == 1, "one"
    graph.yield %a : f32[2, 3]
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{'i32' is not an element type}}
  %0 = graph.iota : i32[2]
  return
}

// -----

func.func @f() {
  // expected-error @below {{an extent cannot be negative}}
  %0 = graph.iota : si64[-1]
  return
}

// -----

func.func @f() {
  // expected-error @below {{the divisor must be positive}}
  %0 = graph.iota : si64[floordiv(n, 0)]
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected floordiv, mod, min or max, but found pow}}
  %0 = graph.iota : si64[pow(n, 2)]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2, 3]>) {
  // expected-error @below {{an attribute needs a name of its own}}
  %0 = graph.softmax %x {axis = 0, axis = 1} : f32[2, 3]
  return
}

// -----

// expected-error @below {{unknown promotion rules "fortran"; known: mindspore, onnx, paddle, pytorch}}
module attributes {graph.promotion = "fortran"} {
func.func @f() {
  %0 = graph.scalar {value = 1} : int
  return
}
}

// -----

func.func @f(%x: !graph.tensor<f32[2]>) {
  // expected-error @below {{math: there is no function 'gamma'}}
  %0 = graph.math %x {function = "gamma"} : f32[2]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2]>) {
  // expected-error @below {{bitcast: the bits of f32 are no si64}}
  %0 = graph.bitcast %x : (f32[2]) -> si64[2]
  return
}

// -----

func.func @f(%x: !graph.tensor<f32[2]>) {
  // expected-error @below {{index: the indices must be integers, but are f32[2]}}
  %0 = graph.index %x {extent = dims[4]} : (f32[2]) -> si64[2]
  return
}

// -----

func.func @f(%x: !graph.tensor<si64[2]>) {
  // expected-error @below {{scatter: 'xor' is not replace, add, mul, max or min}}
  %0 = graph.scatter %x, %x, %x {combine = "xor"} : si64[2]
  return
}

// -----

func.func @f(%x: !graph.tensor<si64[2]>, %i: !graph.tensor<si64[3]>) {
  // expected-error @below {{scatter: the numbers of indices and of updates must be equal, but are 3 and 2}}
  %0 = graph.scatter %x, %x, %i {combine = "add"} : (si64[2], si64[2], si64[3]) -> si64[2]
  return
}

// -----

func.func @f(%x: !graph.tensor<ui8[2, 2]>, %w: !graph.tensor<si8[2, 2]>) {
  // expected-error @below {{matmul: the element types do not agree}}
  %0 = graph.matmul %x, %w : (ui8[2, 2], si8[2, 2]) -> si64[2, 2]
  return
}

// -----

func.func @f(%x: !graph.tensor<si16[2, 2]>) {
  // expected-error @below {{matmul: the result is si16[2, 2], but is declared as si32[2, 2]}}
  %0 = graph.matmul %x, %x : (si16[2, 2], si16[2, 2]) -> si32[2, 2]
  return
}
