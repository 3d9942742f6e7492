// Indices, extents and attributes are checked, not believed.
// REQUIRES: llvm
// DEFINE: %{run} = mindc run %s --backend=native --input arg0=[[1,2,3],[4,5,6]]

// RUN: %{run} --entry=pairs --input arg1=[1,0] --input arg2=[2,0] | FileCheck %s --check-prefix=PAIRS
// PAIRS: [6.0, 1.0]
// RUN: not %{run} --entry=pairs --input arg1=[0,0] --input arg2=[3,0] 2>&1 | FileCheck %s --check-prefix=COLUMN
// RUN: not %{run} --entry=pairs --input arg1=[0,0] --input arg2=[0] 2>&1 | FileCheck %s --check-prefix=LENGTH
func.func @pairs(%x: tensor<2x3xf32>, %rows: tensor<?xindex>, %columns: tensor<?xindex>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %rows, %c0 : tensor<?xindex>
  %empty = tensor.empty(%n) : tensor<?xf32>
  // LENGTH: error[E6001]
  // LENGTH-NEXT: checked.mlir:[[#@LINE+1]]
  %y = linalg.map ins(%rows, %columns : tensor<?xindex>, tensor<?xindex>) outs(%empty : tensor<?xf32>)
      (%i: index, %j: index, %unused: f32) {
    // COLUMN: error[E6001]: gather: index 3 is out of bounds
    // COLUMN-NEXT: checked.mlir:[[#@LINE+1]]
    %element = tensor.extract %x[%i, %j] : tensor<2x3xf32>
    linalg.yield %element : f32
  }
  return %y : tensor<?xf32>
}

// RUN: not %{run} --entry=whole 2>&1 | FileCheck %s --check-prefix=WHOLE
// WHOLE: error[E6001]: slice: a slice of 9 from index 0 is out of bounds
func.func @whole(%x: tensor<?x3xf32>) -> tensor<9x3xf32> {
  %y = tensor.generate {
  ^bb0(%i: index, %j: index):
    %element = tensor.extract %x[%i, %j] {mind.whole = array<i64: 0, 1>} : tensor<?x3xf32>
    tensor.yield %element : f32
  } : tensor<9x3xf32>
  return %y : tensor<9x3xf32>
}

// RUN: not %{run} --entry=cast 2>&1 | FileCheck %s --check-prefix=CAST
// CAST: error[E6001]: check_shape: the shape is [2, 3], where [5, 3] is needed
func.func @cast(%x: tensor<?x3xf32>) -> tensor<5x3xf32> {
  %y = tensor.cast %x : tensor<?x3xf32> to tensor<5x3xf32>
  return %y : tensor<5x3xf32>
}

// A contraction may read its factors anywhere.
// RUN: %{run} --entry=scattered --input arg1=[2,0,1] | FileCheck %s --check-prefix=SCATTERED
// SCATTERED: [11.0, 74.0]
func.func @scattered(%x: tensor<2x3xf32>, %order: tensor<3xindex>) -> tensor<2xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %y = linalg.generic {iterator_types = ["parallel", "reduction"], indexing_maps = [
      affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>]}
      ins(%x, %order : tensor<2x3xf32>, tensor<3xindex>) outs(%zeros : tensor<2xf32>) attrs = {mind.order = "contraction"} {
  ^bb0(%a: f32, %k: index, %sum: f32):
    %i = linalg.index 0 : index
    %b = tensor.extract %x[%i, %k] : tensor<2x3xf32>
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// `mindc opt` generates the same checks.
// RUN: mindc opt %s --mind-generate-kernels --target=x86_64 | FileCheck %s --check-prefix=KERNELS
// KERNELS: is out of bounds
