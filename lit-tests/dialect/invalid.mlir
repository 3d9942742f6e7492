// REQUIRES: llvm
// RUN: not mindc opt %s --split-input-file 2>&1 | FileCheck %s

// The shape rule is the IR's own, with its codes.
// CHECK: error[E3003]: matmul: the contracted dimensions differ
// CHECK-NEXT: invalid.mlir:[[#@LINE+2]]:8
func.func @f(%a: tensor<2x3xf32>) {
  %0 = mind.matmul(%a, %a) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  mind.return
}

// -----

// CHECK: `mind.sum` gives (tensor<2x1xf32>), not (tensor<2xf32>)
func.func @f(%a: tensor<2x3xf32>) {
  %0 = mind.sum(%a) axes = [1] keepdims : (tensor<2x3xf32>) -> tensor<2xf32>
  mind.return
}

// -----

// CHECK: `mind.relu` gives (tensor<?xf32>), not (tensor<4xf32>)
func.func @f(%a: tensor<?xf32>) {
  %0 = mind.relu(%a) : (tensor<?xf32>) -> tensor<4xf32>
  mind.return
}

// -----

// CHECK: 'mind.exp' op operand #0 must be ranked tensor of 16-bit float or {{.*}} or 64-bit float values
func.func @f(%a: tensor<2xi32>) {
  %0 = mind.exp(%a) : (tensor<2xi32>) -> tensor<2xi32>
  mind.return
}

// -----

// CHECK: error[E3004]: softmax: rank 1 has no axis 1
func.func @f(%a: tensor<2xf32>) {
  %0 = mind.softmax(%a) axis = 1 : (tensor<2xf32>) -> tensor<2xf32>
  mind.return
}

// -----

// CHECK: error[E2007]: arange: each dynamic extent needs an operand
func.func @f() {
  %0 = mind.arange() shape = [?] : () -> tensor<?xi64>
  mind.return
}

// -----

// CHECK: attribute `padding` has a value that it cannot have
func.func @f(%x: tensor<1x4x4x1xf32>) {
  %0 = mind.maxpool2d(%x) window = [2, 2] strides = [2, 2] padding = [1] : (tensor<1x4x4x1xf32>) -> tensor<1x2x2x1xf32>
  mind.return
}

// -----

// CHECK: the resource does not hold a tensor<2xf32>
func.func @f() {
  %0 = mind.const dense_resource<missing> : tensor<2xf32>
  mind.return
}

// -----

// CHECK: 'mind.return' op expects operands of types ('tensor<2xf32>'), but has ('tensor<?xf32>')
func.func @f(%a: tensor<?xf32>) -> tensor<2xf32> {
  mind.return %a : tensor<?xf32>
}

// -----

// CHECK: 'mind.call' op calls @nothing, which is not a function
func.func @f() {
  mind.call @nothing() : () -> ()
  mind.return
}

// -----

// CHECK: 'mind.call' op expects operands of types ('tensor<f32>'), but has ()
func.func @f(%a: tensor<f32>) {
  mind.call @f() : () -> ()
  mind.return
}

// -----

// CHECK: 'mind.yield' op expects operands of types ('tensor<i1>'), but has ()
func.func @f(%c: tensor<i1>) {
  %0 = mind.if(%c) : (tensor<i1>) -> tensor<i1> {
    mind.yield %c : tensor<i1>
  } else {
    mind.yield
  }
  mind.return
}

// -----

// CHECK: 'mind.for' op expects the index as the first parameter of its region
func.func @f(%n: tensor<i64>) {
  mind.for(%n, %n) : (tensor<i64>, tensor<i64>) -> () {
    mind.yield
  }
  mind.return
}

// -----

// CHECK: 'mind.while' op expects initial values of types ('tensor<i1>'), but has ('tensor<i64>')
func.func @f(%n: tensor<i64>) {
  %0 = mind.while(%n) : (tensor<i64>) -> tensor<i1> {
  ^bb0(%c: tensor<i1>):
    mind.yield %c : tensor<i1>
  } do {
  ^bb0(%c: tensor<i1>):
    mind.yield %c : tensor<i1>
  }
  mind.return
}
