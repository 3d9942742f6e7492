// REQUIRES: llvm
// RUN: not mindc opt %s --split-input-file --mind-generate-kernels 2>&1 | FileCheck %s

// CHECK: error[E1102]: no kernel can be generated for `math.atan` on (f32)
// CHECK-NEXT: unsupported.mlir:[[#@LINE+5]]:10
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32):
    %b = math.atan %a : f32
    linalg.yield %b : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// CHECK: the type `tensor<4xf16>` is not supported
func.func @f(%x: tensor<4xf16>) {
  return
}

// -----

// An `i8` is unsigned.
// CHECK: no kernel can be generated for `arith.divsi` on (i8, i8)
func.func @f(%x: i8) -> i8 {
  %y = arith.divsi %x, %x : i8
  return %y : i8
}

// -----

// CHECK: a reduction must end by taking a sum, product, maximum or minimum with its accumulator
func.func @f(%x: tensor<4xf32>, %start: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce { arith.subf } ins(%x : tensor<4xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %y : tensor<f32>
}

// -----

// CHECK: `scf.for` must count in steps of 1
func.func @f(%n: index) {
  scf.for %i = %n to %n step %n {
  }
  return
}

// -----

// CHECK: `f` is an entry, so it cannot be called
func.func @f() {
  call @f() : () -> ()
  return
}

// -----

// CHECK: `mind.signature` does not describe this function
func.func @f(%x: tensor<?xf32>) attributes {mind.signature = {dims = [], params = [{path = "x", shape = [["dim", 0]]}], results = []}} {
  return
}
