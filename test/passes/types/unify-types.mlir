// RUN: ingot-opt %s --ingot-unify-types --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-NOT: graph.promotion
module attributes {graph.promotion = "onnx"} {
  // CHECK-LABEL: @one_hot_of_plain_numbers
  // CHECK-NEXT: %[[ON:.*]] = graph.constant {value = dense<1.000000e+00> : tensor<f32>}
  // CHECK-NEXT: %[[OFF:.*]] = graph.constant {value = dense<0.000000e+00> : tensor<f32>}
  // CHECK-NEXT: graph.one_hot %arg0, %[[ON]], %[[OFF]] {{.*}} : (si64[n], f32[], f32[]) -> f32[n, 5]
  func.func @one_hot_of_plain_numbers(%i: !graph.tensor<si64[n]>) -> !graph.tensor<f32[n, 5]> {
    %on = graph.scalar {value = 1.0} : float
    %off = graph.scalar {value = 0} : int
    %0 = graph.one_hot %i, %on, %off {axis = 1, depth = dims[5]} : (si64[n], float, int) -> f32[n, 5]
    return %0 : !graph.tensor<f32[n, 5]>
  }

  // One number takes a different type for each user.
  // CHECK-LABEL: @a_number_follows_the_tensor
  // CHECK: dense<2.000000e+00> : tensor<f16>
  // CHECK: graph.one_hot {{.*}} : (ui8[3], f16[1], f16[]) -> f16[3, 5]
  // CHECK: dense<2> : tensor<ui8>
  func.func @a_number_follows_the_tensor(%i: !graph.tensor<ui8[3]>, %on: !graph.tensor<f16[1]>) {
    %two = graph.scalar {value = 2.0} : float
    %0 = graph.one_hot %i, %on, %two {axis = 1, depth = dims[5]} : (ui8[3], f16[1], float) -> f16[3, 5]
    %1 = graph.mul %i, %two : (ui8[3], float) -> ui8[3]
    return
  }

  // CHECK-LABEL: @a_cast_sees_every_digit
  // CHECK: dense<9007199254740993> : tensor<si64>
  func.func @a_cast_sees_every_digit() {
    %n = graph.scalar {value = 9007199254740993} : int
    %0 = graph.cast %n : (int) -> ui64[]
    return
  }
}

// -----

module attributes {graph.promotion = "pytorch"} {
  // CHECK-LABEL: @a_float_lifts_integers
  // CHECK: graph.cast %arg0 : (si64[3]) -> f32[3]
  // CHECK: graph.lt {{.*}} : (f32[3], f32[]) -> i1[3]
  func.func @a_float_lifts_integers(%x: !graph.tensor<si64[3]>) {
    %c = graph.scalar {value = 1.5} : float
    %0 = graph.lt %x, %c : (si64[3], float) -> i1[3]
    return
  }

  // CHECK-LABEL: @tensors_mix
  // CHECK: graph.cast %arg1 : (f64[]) -> f32[]
  // CHECK: graph.cast %arg2 : (ui8[3]) -> si16[3]
  // CHECK: graph.cast %arg3 : (si8[3]) -> si16[3]
  // CHECK: graph.cast %arg4 : (i1[3]) -> si64[3]
  // CHECK: graph.cast %arg3 : (si8[3]) -> f32[3]
  func.func @tensors_mix(%x: !graph.tensor<f32[3]>, %wide: !graph.tensor<f64[]>, %u: !graph.tensor<ui8[3]>, %s: !graph.tensor<si8[3]>, %b: !graph.tensor<i1[3]>) {
    %0 = graph.add %x, %wide : (f32[3], f64[]) -> f32[3]
    %1 = graph.add %u, %s : (ui8[3], si8[3]) -> si16[3]
    %one = graph.scalar {value = 1} : int
    %2 = graph.add %b, %one : (i1[3], int) -> si64[3]
    %3 = graph.exp %s : (si8[3]) -> f32[3]
    return
  }
}

// -----

// Every number that would change is reported in one run.
module attributes {graph.promotion = "onnx"} {
  func.func @lost_values(%x: !graph.tensor<si8[3]>, %h: !graph.tensor<f16[3]>) {
    %large = graph.scalar {value = 300} : int
    // expected-error @below {{add: operand 1 is the number 300, which si8 cannot hold (operand 0 is si8[3], operand 1 is int); cast the other operands to a type that can}}
    %0 = graph.add %x, %large : (si8[3], int) -> si8[3]
    %half = graph.scalar {value = 0.5} : float
    // expected-error @below {{the number 0.5, which si8 cannot hold}}
    %1 = graph.mul %x, %half : (si8[3], float) -> si8[3]
    %huge = graph.scalar {value = 70000.0} : float
    // expected-error @below {{which f16 cannot hold}}
    %2 = graph.mul %h, %huge : (f16[3], float) -> f16[3]
    return
  }
}

// -----

// expected-error @below {{a model's inputs and outputs must be tensors, not '!graph.tensor<float>'}}
func.func @weak_input(%x: !graph.tensor<float>) {
  return
}

// -----

// Every op takes part through its promoted operands, with no rule of its own.
module attributes {graph.promotion = "pytorch"} {
  // CHECK-LABEL: @one_mechanism
  // CHECK: graph.one_hot {{.*}} : (si64[3], f16[1], f16[]) -> f16[3, 5]
  // CHECK: graph.select {{.*}} : (i1[3], f16[], f16[3]) -> f16[3]
  // CHECK: graph.min {{.*}} : (f16[3], f16[]) -> f16[3]
  // CHECK: graph.pad {{.*}} : (f16[3], f16[]) -> f16[4]
  // CHECK: graph.broadcast {{.*}} : (f32[]) -> f32[3]
  // CHECK: graph.pow {{.*}} : (f32[3], f32[]) -> f32[3]
  // CHECK: graph.concat {{.*}} : (f16[3], f16[3]) -> f16[6]
  // CHECK: graph.scatter {{.*}} : (f16[3], f16[3], si64[3]) -> f16[3]
  func.func @one_mechanism(%x: !graph.tensor<f16[3]>, %i: !graph.tensor<si64[3]>, %mask: !graph.tensor<i1[3]>, %on: !graph.tensor<f16[1]>, %off: !graph.tensor<si32[]>) {
    %c = graph.scalar {value = 0.5} : float
    %0 = graph.one_hot %i, %on, %off {axis = 1, depth = dims[5]} : (si64[3], f16[1], si32[]) -> f16[3, 5]
    %1 = graph.select %mask, %c, %x : (i1[3], float, f16[3]) -> f16[3]
    %2 = graph.min %x, %c : (f16[3], float) -> f16[3]
    %3 = graph.pad %x, %c {before = dims[1], after = dims[0]} : (f16[3], float) -> f16[4]
    %4 = graph.broadcast %c : (float) -> f32[3]
    %5 = graph.pow %i, %c : (si64[3], float) -> f32[3]
    %6 = graph.concat %x, %i {axis = 0} : (f16[3], si64[3]) -> f16[6]
    %7 = graph.scatter %x, %i, %i {combine = "add"} : (f16[3], si64[3], si64[3]) -> f16[3]
    return
  }
}
