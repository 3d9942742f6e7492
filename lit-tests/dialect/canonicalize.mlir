// The patterns keep the bits, and every check that could fail.
// REQUIRES: llvm
// RUN: mindc opt %s --canonicalize | FileCheck %s
// RUN: mindc opt %s --canonicalize --convert-mind-to-linalg | FileCheck %s --check-prefix=LINALG
// RUN: %if plugin %{ %mlir-opt %s --canonicalize | FileCheck %s %}

// CHECK-LABEL: @times_zero
// CHECK-NEXT: %[[ZERO:.*]] = mind.const dense<0>
// CHECK-NEXT: %[[READ:.*]] = mind.gather
// CHECK-NEXT: mind.keep(%[[READ]])
// CHECK-NEXT: mind.return %[[ZERO]]
// LINALG: is out of bounds
func.func @times_zero(%a: tensor<4xi64>, %i: tensor<i64>) -> tensor<i64> {
  %zero = mind.const dense<0> : tensor<i64>
  %0 = mind.gather(%a, %i) axis = 0 : (tensor<4xi64>, tensor<i64>) -> tensor<i64>
  %1 = mind.neg(%0) : (tensor<i64>) -> tensor<i64>
  %2 = mind.mul(%1, %zero) : (tensor<i64>, tensor<i64>) -> tensor<i64>
  mind.return %2 : tensor<i64>
}

// CHECK-LABEL: @nothing_to_keep
// CHECK-NEXT: %[[FOUR:.*]] = mind.const dense<4>
// CHECK-NEXT: mind.return %[[FOUR]]
func.func @nothing_to_keep(%a: tensor<4xf32>) -> tensor<i64> {
  %yes = mind.const dense<true> : tensor<i1>
  %0 = mind.add(%a, %a) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %1 = mind.dim(%0) axis = 0 : (tensor<4xf32>) -> tensor<i64>
  mind.keep(%0) : (tensor<4xf32>) -> ()
  mind.assert(%yes, %0) code = 6003 text = ["", ""] : (tensor<i1>, tensor<4xf32>) -> ()
  mind.return %1 : tensor<i64>
}

// The sum ran before the branch, so its shapes are still checked.
// CHECK-LABEL: @branch
// CHECK-NEXT: %[[SUM:.*]] = mind.add
// CHECK-NEXT: mind.keep(%[[SUM]])
// CHECK-NEXT: %[[EXP:.*]] = mind.exp(%arg0)
// CHECK-NEXT: %[[WIDE:.*]] = mind.cast(%[[EXP]]) dtype = f32 : (tensor<4xf32>) -> tensor<?xf32>
// CHECK-NEXT: mind.return %[[WIDE]]
func.func @branch(%a: tensor<4xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %no = mind.const dense<false> : tensor<i1>
  %sum = mind.add(%a, %b) : (tensor<4xf32>, tensor<?xf32>) -> tensor<4xf32>
  %0 = mind.if(%no) : (tensor<i1>) -> tensor<?xf32> {
    mind.yield %sum : tensor<4xf32>
  } else {
    %1 = mind.exp(%a) : (tensor<4xf32>) -> tensor<4xf32>
    mind.yield %1 : tensor<4xf32>
  }
  mind.return %0 : tensor<?xf32>
}

// CHECK-LABEL: @empty_loop
// CHECK-NEXT: mind.return %arg0
func.func @empty_loop(%a: tensor<f32>) -> tensor<f32> {
  %three = mind.const dense<3> : tensor<i64>
  %0 = mind.for(%three, %three, %a) : (tensor<i64>, tensor<i64>, tensor<f32>) -> tensor<f32> {
  ^bb0(%i: tensor<i64>, %x: tensor<f32>):
    %1 = mind.exp(%x) : (tensor<f32>) -> tensor<f32>
    mind.yield %1 : tensor<f32>
  }
  mind.return %0 : tensor<f32>
}

// CHECK-LABEL: @views
// CHECK-NEXT: %[[TURNED:.*]] = mind.transpose(%arg0) permutation = [2, 1, 0]
// CHECK-NEXT: %[[FLAT:.*]] = mind.reshape(%[[TURNED]]) shape = [24]
// CHECK-NEXT: mind.return %[[FLAT]]
func.func @views(%a: tensor<2x3x4xf32>) -> tensor<24xf32> {
  %0 = mind.neg(%a) : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %1 = mind.neg(%0) : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %2 = mind.transpose(%1) permutation = [1, 2, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %3 = mind.transpose(%2) permutation = [1, 0, 2] : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  %4 = mind.reshape(%3) shape = [12, 2] : (tensor<4x3x2xf32>) -> tensor<12x2xf32>
  %5 = mind.reshape(%4) shape = [24] : (tensor<12x2xf32>) -> tensor<24xf32>
  mind.return %5 : tensor<24xf32>
}

// The first reshape checks the length.
// CHECK-LABEL: @checked_views
// CHECK-COUNT-2: mind.reshape
func.func @checked_views(%a: tensor<?xf32>) -> tensor<6xf32> {
  %0 = mind.reshape(%a) shape = [2, 3] : (tensor<?xf32>) -> tensor<2x3xf32>
  %1 = mind.reshape(%0) shape = [6] : (tensor<2x3xf32>) -> tensor<6xf32>
  mind.return %1 : tensor<6xf32>
}
