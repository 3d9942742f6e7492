// REQUIRES: llvm
// RUN: mindc opt %s --inline | FileCheck %s
// RUN: mindc opt %s --inline --convert-mind-to-linalg | FileCheck %s --check-prefix=LINALG
// RUN: %if plugin %{ %mlir-opt %s --inline | FileCheck %s %}

// CHECK-NOT: @square
// LINALG-NOT: @square
func.func private @square(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = mind.mul(%x, %x) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  mind.return %0 : tensor<?xf32>
}

// An argument that is more static than its parameter takes the parameter's type, also inside a loop.
// CHECK-LABEL: @in_a_loop
// CHECK: mind.for
// CHECK: %[[WIDE:.*]] = mind.cast(%arg0) dtype = f32 : (tensor<4xf32>) -> tensor<?xf32>
// CHECK-NEXT: %[[SQUARE:.*]] = mind.mul(%[[WIDE]], %[[WIDE]])
// CHECK-NEXT: mind.print(%[[SQUARE]])
func.func @in_a_loop(%a: tensor<4xf32>, %n: tensor<i64>) {
  %zero = mind.const dense<0> : tensor<i64>
  mind.for(%zero, %n) : (tensor<i64>, tensor<i64>) -> () {
  ^bb0(%i: tensor<i64>):
    %0 = mind.call @square(%a) : (tensor<4xf32>) -> tensor<?xf32>
    mind.print(%0) text = ["", ""] : (tensor<?xf32>) -> ()
    mind.yield
  }
  mind.return
}

func.func @ignores(%x: tensor<f32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  mind.return %y : tensor<2xf32>
}

// The argument of an entry is computed even if nothing reads it, so its index is still checked.
// CHECK-LABEL: @calls_an_entry
// CHECK-NEXT: %[[READ:.*]] = mind.gather
// CHECK-NEXT: mind.keep(%[[READ]])
// CHECK-NEXT: %[[WIDE:.*]] = mind.cast(%arg0)
// CHECK-NEXT: mind.return %[[WIDE]]
func.func @calls_an_entry(%a: tensor<2xf32>, %i: tensor<i64>) -> tensor<?xf32> {
  %0 = mind.gather(%a, %i) axis = 0 : (tensor<2xf32>, tensor<i64>) -> tensor<f32>
  %1 = mind.call @ignores(%0, %a) : (tensor<f32>, tensor<2xf32>) -> tensor<?xf32>
  mind.return %1 : tensor<?xf32>
}

// CHECK-LABEL: @recurs
// CHECK-NEXT: mind.call @recurs
func.func @recurs(%x: tensor<f32>) -> tensor<f32> {
  %0 = mind.call @recurs(%x) : (tensor<f32>) -> tensor<f32>
  mind.return %0 : tensor<f32>
}
