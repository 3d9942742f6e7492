// REQUIRES: llvm
// RUN: not mindc opt %s --split-input-file --mind-generate-kernels 2>&1 | FileCheck %s

// CHECK: error[E1102]: `math.erfc` is not supported
// CHECK-NEXT: unsupported.mlir:[[#@LINE+5]]:10
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32):
    %b = math.erfc %a : f32
    linalg.yield %b : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// CHECK: the type `tensor<4xf80>` is not supported
// CHECK-NEXT: unsupported.mlir:[[#@LINE+1]]:1
func.func @f(%x: tensor<4xf80>) {
  return
}

// -----

// CHECK: the type `memref<4xf32>` is not supported
func.func @f(%x: memref<4xf32>) {
  return
}

// -----

// CHECK: a region of `func.func` must have one block
func.func @f() {
  cf.br ^end
^end:
  return
}

// -----

// CHECK: `g` is declared, but has no body
func.func private @g()
func.func @f() {
  call @g() : () -> ()
  return
}

// -----

// CHECK: `mind.signature` does not describe this function
func.func @f(%x: tensor<?xf32>) attributes {mind.signature = {dims = [], params = [{path = "x", shape = [["dim", 0]]}], results = []}} {
  return
}

// -----

// A check that checks nothing.
// CHECK: `mind.text` does not describe this function
func.func private @check(%holds: i1) attributes {mind.text = ["no"], mind.code = 6001} {
  return
}

// -----

// CHECK: `mind.order` needs a nest that takes one sum, product, maximum or minimum
func.func @f(%x: tensor<4xf32>, %start: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce { arith.subf } ins(%x : tensor<4xf32>) outs(%start : tensor<f32>) dimensions = [0] {mind.order = "along_row"}
  return %y : tensor<f32>
}

// -----

// CHECK: `mind.order` must be "along_row", "across_rows" or "contraction"
func.func @f(%x: tensor<4xf32>, %start: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce { arith.addf } ins(%x : tensor<4xf32>) outs(%start : tensor<f32>) dimensions = [0] {mind.order = 1}
  return %y : tensor<f32>
}

// -----

// CHECK: the operands of `iree_linalg_ext.sort` do not fit it
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = iree_linalg_ext.sort dimension(1) outs(%x : tensor<4xf32>) : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// CHECK: error[E1101]: regions may nest at most
func.func private @forever(%i: index) -> index {
  %j = call @forever(%i) : (index) -> index
  return %j : index
}
func.func @f() -> tensor<4xindex> {
  %y = tensor.generate {
  ^bb0(%i: index):
    %j = func.call @forever(%i) : (index) -> index
    tensor.yield %j : index
  } : tensor<4xindex>
  return %y : tensor<4xindex>
}
