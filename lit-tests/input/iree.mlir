// IREE's own ops, and the signs that it notes for an entry's integers.
// REQUIRES: llvm
// RUN: mindc run %s --backend=interp | FileCheck %s
// RUN: mindc run %s --backend=interp --entry=signs --input arg0=-2 --input arg1=4294967295 | FileCheck %s --check-prefix=SIGNS
// RUN: mindc %s --emit=ir --print-after=front-end 2>&1 >/dev/null | FileCheck %s --check-prefix=IR
// RUN: mindc run %s --backend=interp --entry=lines --input arg0=[2,-7,5,2] | FileCheck %s --check-prefix=LINES
// RUN: mindc run %s --backend=interp --entry=mask | FileCheck %s --check-prefix=MASK

// CHECK: {{\[\[}}3.0, 4.0, 8.0], [1.0, 6.0, 15.0]]
// CHECK-NEXT: [8.0, 15.0]
// CHECK-NEXT: {{\[\[}}3.0, 1.0, 4.0], [13.0, 5.0, 9.0]]
// CHECK-NEXT: {{\[\[}}3.0, 1.0, 4.0], [7.0, 5.0, 9.0]]
// CHECK-NEXT: {{\[\[}}2, 0], [2, 1]]
// CHECK-NEXT: [4.0, 6.0, -2.0, 2.0]
// CHECK-NEXT: [0.0, -4.0, 0.0, 4.0]
func.func @main() -> (tensor<2x3xf32>, tensor<2xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x2xi32>, tensor<4xf32>, tensor<4xf32>) {
  %x = arith.constant dense<[[3.0, 1.0, 4.0], [1.0, 5.0, 9.0]]> : tensor<2x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %sums:2 = iree_linalg_ext.scan dimension(1) inclusive(true) ins(%x : tensor<2x3xf32>) outs(%x, %zeros : tensor<2x3xf32>, tensor<2xf32>) {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    iree_linalg_ext.yield %sum : f32
  } -> tensor<2x3xf32>, tensor<2xf32>

  // The second place is outside.
  %places = arith.constant dense<[[1, 0], [0, 3], [1, 0]]> : tensor<3x2xi32>
  %updates = arith.constant dense<[5.0, 6.0, 7.0]> : tensor<3xf32>
  %added = iree_linalg_ext.scatter dimension_map = [0, 1] unique_indices(false)
      ins(%updates, %places : tensor<3xf32>, tensor<3x2xi32>) outs(%x : tensor<2x3xf32>) {
  ^bb0(%new: f32, %old: f32):
    %sum = arith.addf %old, %new : f32
    iree_linalg_ext.yield %sum : f32
  } -> tensor<2x3xf32>
  %set = "iree_linalg_ext.scatter"(%updates, %places, %x) <{dimension_map = array<i64: 0, 1>}> ({
  ^bb0(%new: f32, %old: f32):
    "iree_linalg_ext.yield"(%new) : (f32) -> ()
  }) : (tensor<3xf32>, tensor<3x2xi32>, tensor<2x3xf32>) -> tensor<2x3xf32>

  %values = tensor.empty() : tensor<2x2xf32>
  %indices = tensor.empty() : tensor<2x2xi32>
  %top:2 = iree_linalg_ext.topk dimension(1) ins(%x : tensor<2x3xf32>) outs(%values, %indices : tensor<2x2xf32>, tensor<2x2xi32>) {
  ^bb0(%a: f32, %b: f32):
    %first = arith.cmpf ogt, %a, %b : f32
    iree_linalg_ext.yield %first : i1
  } -> tensor<2x2xf32>, tensor<2x2xi32>

  %stage = arith.constant 2 : index
  %cosines = arith.constant dense<[1.0, 0.0]> : tensor<2xf32>
  %sines = arith.constant dense<[0.0, -1.0]> : tensor<2xf32>
  %real = arith.constant dense<[1.0, 4.0, 3.0, 4.0]> : tensor<4xf32>
  %imaginary = arith.constant dense<[0.0, 0.0, 0.0, 2.0]> : tensor<4xf32>
  %fft:2 = iree_linalg_ext.fft ins(%stage, %cosines, %sines : index, tensor<2xf32>, tensor<2xf32>)
      outs(%real, %imaginary : tensor<4xf32>, tensor<4xf32>) : tensor<4xf32>, tensor<4xf32>
  return %sums#0, %sums#1, %added, %set, %top#1, %fft#0, %fft#1
      : tensor<2x3xf32>, tensor<2xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x2xi32>, tensor<4xf32>, tensor<4xf32>
}

// SIGNS: -2
// SIGNS-NEXT: 254
// SIGNS-NEXT: -1
// SIGNS-NEXT: 4294967295
func.func @signs(%a: i8, %b: i32 {iree.abi.encoding = ui32})
    -> (i8, i8 {iree.abi.encoding = ui8}, i32, i32 {iree.abi.encoding = ui32}) {
  return %a, %a, %b, %b : i8, i8, i32, i32
}

// IREE's MLIR has a byte for each `i1`.
// MASK: [true, false, false, true, true, false, false, false, false, true]
func.func @mask() -> tensor<10xi1> {
  %mask = arith.constant dense<"0x01000001010000000001"> : tensor<10xi1>
  %same = util.optimization_barrier %mask : tensor<10xi1>
  return %same : tensor<10xi1>
}

// IR-DAG: mind.cumsum(
// IR-DAG: mind.top_k(
// IR-DAG: mind.argsort(
// LINES: [2, 2, 5, 5]
// LINES-NEXT: [2, 2, 5, -7]
func.func @lines(%x: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  %start = tensor.empty() : tensor<i32>
  %maxima:2 = iree_linalg_ext.scan dimension(0) inclusive(true) ins(%x : tensor<4xi32>) outs(%x, %start : tensor<4xi32>, tensor<i32>) {
  ^bb0(%a: i32, %b: i32):
    %max = arith.maxsi %a, %b : i32
    iree_linalg_ext.yield %max : i32
  } -> tensor<4xi32>, tensor<i32>
  %unsigned = iree_linalg_ext.sort dimension(0) outs(%x : tensor<4xi32>) {
  ^bb0(%a: i32, %b: i32):
    %less = arith.cmpi ult, %a, %b : i32
    iree_linalg_ext.yield %less : i1
  } -> tensor<4xi32>
  return %maxima#0, %unsigned : tensor<4xi32>, tensor<4xi32>
}
