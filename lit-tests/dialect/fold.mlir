// The folders are the IR's own: exact, or not at all.
// REQUIRES: llvm
// RUN: mindc opt %s --canonicalize | FileCheck %s
// RUN: %if plugin %{ %mlir-opt %s --canonicalize | FileCheck %s %}

// CHECK-LABEL: @constants
// CHECK-DAG: %[[SUM:.*]] = mind.const dense<[1.500000e+00, 2.500000e+00]> : tensor<2xf32>
// CHECK-DAG: %[[LESS:.*]] = mind.const dense<[true, false]> : tensor<2xi1>
// CHECK-DAG: %[[NOT:.*]] = mind.const dense<[false, true]> : tensor<2xi1>
// CHECK-DAG: %[[BYTE:.*]] = mind.const dense<[1, 2]> : tensor<2xui8>
// CHECK: mind.return %[[SUM]], %[[LESS]], %[[NOT]], %[[BYTE]]
func.func @constants() -> (tensor<2xf32>, tensor<2xi1>, tensor<2xi1>, tensor<2xui8>) {
  %a = mind.const dense<[1.0, 2.0]> : tensor<2xf32>
  %half = mind.const dense<0.5> : tensor<2xf32>
  %two = mind.const dense<2.0> : tensor<f32>
  %sum = mind.add(%a, %half) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %less = mind.lt(%sum, %two) : (tensor<2xf32>, tensor<f32>) -> tensor<2xi1>
  %not = mind.not(%less) : (tensor<2xi1>) -> tensor<2xi1>
  %bytes = mind.cast(%a) dtype = ui8 : (tensor<2xf32>) -> tensor<2xui8>
  mind.return %sum, %less, %not, %bytes : tensor<2xf32>, tensor<2xi1>, tensor<2xi1>, tensor<2xui8>
}

// A sum has mindc's order, in which the two small elements meet before they meet the large one.
// CHECK-LABEL: @order
// CHECK-NEXT: mind.const dense<0x4B800001> : tensor<f32>
func.func @order() -> tensor<f32> {
  %a = mind.const dense<[16777216.0, 1.0, 0.0, 1.0]> : tensor<4xf32>
  %sum = mind.sum(%a) axes = [0] : (tensor<4xf32>) -> tensor<f32>
  mind.return %sum : tensor<f32>
}

// What would wrap, be infinite or fail is left for run time, and a draw stays a draw.
// CHECK-LABEL: @left_alone
// CHECK: mind.mul
// CHECK: mind.log
// CHECK: mind.gather
// CHECK: mind.rand
func.func @left_alone() -> (tensor<i32>, tensor<f32>, tensor<f32>, tensor<2xf32>) {
  %big = mind.const dense<100000> : tensor<i32>
  %zero = mind.const dense<0.0> : tensor<f32>
  %a = mind.const dense<[1.0, 2.0]> : tensor<2xf32>
  %two = mind.const dense<2> : tensor<i64>
  %0 = mind.mul(%big, %big) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %1 = mind.log(%zero) : (tensor<f32>) -> tensor<f32>
  %2 = mind.gather(%a, %two) axis = 0 : (tensor<2xf32>, tensor<i64>) -> tensor<f32>
  %3 = mind.rand(%two) dtype = f32 shape = [2] : (tensor<i64>) -> tensor<2xf32>
  mind.return %0, %1, %2, %3 : tensor<i32>, tensor<f32>, tensor<f32>, tensor<2xf32>
}

// Integers have identities. Floats have none, since -0 + 0 is +0.
// CHECK-LABEL: @identities
// CHECK: %[[SUM:.*]] = mind.add(%arg1,
// CHECK-NEXT: mind.return %arg0, %[[SUM]]
func.func @identities(%i: tensor<4xi64>, %x: tensor<4xf32>) -> (tensor<4xi64>, tensor<4xf32>) {
  %one = mind.const dense<1> : tensor<i64>
  %zero = mind.const dense<0.0> : tensor<f32>
  %0 = mind.mul(%one, %i) : (tensor<i64>, tensor<4xi64>) -> tensor<4xi64>
  %1 = mind.reshape(%0) shape = [4] : (tensor<4xi64>) -> tensor<4xi64>
  %2 = mind.cast(%x) dtype = f32 : (tensor<4xf32>) -> tensor<4xf32>
  %3 = mind.add(%2, %zero) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  mind.return %1, %3 : tensor<4xi64>, tensor<4xf32>
}
