// Stock mlir-opt reads every op, prints it as mindc does, and applies the IR's shape rules.
// REQUIRES: llvm, plugin
// RUN: mindc opt %S/ops.mlir | sed '/^$/d' > %t.expected
// RUN: %mlir-opt %S/ops.mlir | sed '/^$/d' | diff %t.expected -
// RUN: %mlir-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{matmul: the contracted dimensions differ [E3003]}}
  %0 = mind.matmul(%a, %a) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  mind.return
}

// -----

func.func @f(%a: tensor<2x3xui8>) {
  // expected-error @below {{`mind.sum` gives (tensor<2x1xu8>), not (tensor<2xu8>)}}
  %0 = mind.sum(%a) axes = [1] keepdims : (tensor<2x3xui8>) -> tensor<2xui8>
  mind.return
}

// -----

func.func @f(%a: tensor<f32>) {
  // expected-error @below {{print: the operands do not fit the op and its attributes}}
  mind.print(%a) text = [""] : (tensor<f32>) -> ()
  mind.return
}

// -----

func.func @f(%x: tensor<1x4x4x1xf32>) {
  // expected-error @below {{attribute `padding` has a value that it cannot have}}
  %0 = mind.maxpool2d(%x) window = [2, 2] strides = [2, 2] padding = [1] : (tensor<1x4x4x1xf32>) -> tensor<1x2x2x1xf32>
  mind.return
}
