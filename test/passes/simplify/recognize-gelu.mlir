// RUN: ingot-opt %s --ingot-recognize-gelu | FileCheck %s

// CHECK-LABEL: @erf
// CHECK-NEXT: graph.gelu %arg0
// CHECK-NEXT: return
func.func @erf(%x: !graph.tensor<f32[]>) -> !graph.tensor<f32[]> {
  %root = graph.constant {value = dense<1.41421354> : tensor<f32>} : f32[]
  %one = graph.constant {value = dense<1.0> : tensor<f32>} : f32[]
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %0 = graph.div %x, %root : f32[]
  %1 = graph.erf %0 : f32[]
  %2 = graph.add %1, %one : f32[]
  %3 = graph.mul %x, %2 : f32[]
  %4 = graph.mul %3, %half : f32[]
  return %4 : !graph.tensor<f32[]>
}

// CHECK-LABEL: @tanh
// CHECK-NEXT: graph.gelu_tanh %arg0
// CHECK-NEXT: return
func.func @tanh(%x: !graph.tensor<f32[]>) -> !graph.tensor<f32[]> {
  %cubic = graph.constant {value = dense<0.044715> : tensor<f32>} : f32[]
  %scale = graph.constant {value = dense<0.797884583> : tensor<f32>} : f32[]
  %one = graph.constant {value = dense<1.0> : tensor<f32>} : f32[]
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %0 = graph.mul %x, %x : f32[]
  %1 = graph.mul %0, %x : f32[]
  %2 = graph.mul %1, %cubic : f32[]
  %3 = graph.add %x, %2 : f32[]
  %4 = graph.mul %scale, %3 : f32[]
  %5 = graph.tanh %4 : f32[]
  %6 = graph.add %one, %5 : f32[]
  %7 = graph.mul %half, %x : f32[]
  %8 = graph.mul %7, %6 : f32[]
  return %8 : !graph.tensor<f32[]>
}

// One gate has a constant that is only close, and the other belongs to a different value.
// CHECK-LABEL: @near_misses
// CHECK-NOT: graph.gelu
func.func @near_misses(%x: !graph.tensor<f32[]>, %y: !graph.tensor<f32[]>) -> (!graph.tensor<f32[]>, !graph.tensor<f32[]>) {
  %close = graph.constant {value = dense<1.414> : tensor<f32>} : f32[]
  %root = graph.constant {value = dense<1.41421354> : tensor<f32>} : f32[]
  %one = graph.constant {value = dense<1.0> : tensor<f32>} : f32[]
  %half = graph.constant {value = dense<0.5> : tensor<f32>} : f32[]
  %halved = graph.mul %x, %half : f32[]
  %0 = graph.div %x, %close : f32[]
  %1 = graph.erf %0 : f32[]
  %2 = graph.add %1, %one : f32[]
  %3 = graph.mul %halved, %2 : f32[]
  %4 = graph.div %y, %root : f32[]
  %5 = graph.erf %4 : f32[]
  %6 = graph.add %5, %one : f32[]
  %7 = graph.mul %halved, %6 : f32[]
  return %3, %7 : !graph.tensor<f32[]>, !graph.tensor<f32[]>
}
