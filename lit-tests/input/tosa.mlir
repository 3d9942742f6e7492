// TOSA goes through upstream's passes.
// REQUIRES: llvm
// RUN: mindc %s --emit=ir | FileCheck %s --check-prefix=IR
// RUN: mindc run %s --backend=interp --input arg0=[[[[1],[2]],[[3],[-4]]]] | FileCheck %s

// IR: mind.conv2d(
// CHECK: {{\[\[}}2.5, 2.5], [0.0, 0.0]]
// CHECK-NEXT: [0, 0]
// CHECK-NEXT: {{\[\[}}3, 3], [0, 0]]
func.func @main(%x: tensor<1x2x2x1xf32>) -> (tensor<2x2xf32>, tensor<2xi32>, tensor<2x2xi8>) {
  %w = "tosa.const"() {values = dense<1.0> : tensor<1x3x3x1xf32>} : () -> tensor<1x3x3x1xf32>
  %bias = "tosa.const"() {values = dense<0.5> : tensor<1xf32>} : () -> tensor<1xf32>
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %y = tosa.conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x2x2x1xf32>, tensor<1x3x3x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x1xf32>
  %shape = tosa.const_shape {values = dense<2> : tensor<2xindex>} : () -> !tosa.shape<2>
  %flat = tosa.reshape %y, %shape : (tensor<1x2x2x1xf32>, !tosa.shape<2>) -> tensor<2x2xf32>
  %offsets = "tosa.const"() {values = dense<[[0.0], [5.0]]> : tensor<2x1xf32>} : () -> tensor<2x1xf32>
  %shifted = tosa.sub %flat, %offsets : (tensor<2x2xf32>, tensor<2x1xf32>) -> tensor<2x2xf32>
  %relu = tosa.clamp %shifted {min_val = 0.0 : f32, max_val = 6.0 : f32} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %best = tosa.argmax %relu {axis = 0 : i32} : (tensor<2x2xf32>) -> tensor<2xi32>
  %whole = tosa.ceil %relu : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %bytes = tosa.cast %whole : (tensor<2x2xf32>) -> tensor<2x2xi8>
  return %relu, %best, %bytes : tensor<2x2xf32>, tensor<2xi32>, tensor<2x2xi8>
}
