// Kernels are generated for linalg that mindc did not write.
// REQUIRES: llvm
// RUN: mindc opt %s --mind-generate-kernels --target=x86_64 | FileCheck %s

// CHECK-DAG: llvm.func @mind_layer(
// CHECK-DAG: llvm.func @mind_column_maxima(
// CHECK-DAG: llvm.intr.fma({{.*}}) : (vector<8xf32>,

func.func @layer(%x: tensor<?x64xf32>, %w: tensor<32x64xf32>, %b: tensor<16x32xf32>) -> tensor<512xf32> {
  %rows = tensor.extract_slice %x[0, 0] [16, 64] [1, 1] : tensor<?x64xf32> to tensor<16x64xf32>
  %empty = tensor.empty() : tensor<64x32xf32>
  %t = linalg.transpose ins(%w : tensor<32x64xf32>) outs(%empty : tensor<64x32xf32>) permutation = [1, 0]
  %y = linalg.matmul ins(%rows, %t : tensor<16x64xf32>, tensor<64x32xf32>) outs(%b : tensor<16x32xf32>) -> tensor<16x32xf32>
  %flat = tensor.collapse_shape %y [[0, 1]] : tensor<16x32xf32> into tensor<512xf32>
  return %flat : tensor<512xf32>
}

func.func @column_maxima(%x: tensor<5x7xi32>, %least: i32) -> tensor<7xi32> {
  %start = tensor.splat %least : tensor<7xi32>
  %y = linalg.reduce { arith.maxsi } ins(%x : tensor<5x7xi32>) outs(%start : tensor<7xi32>) dimensions = [0]
  return %y : tensor<7xi32>
}
