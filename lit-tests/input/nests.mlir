// What structured ops become.
// REQUIRES: llvm
// RUN: mindc %s --emit=ir | FileCheck %s --implicit-check-not=mind.gather --implicit-check-not=mind.for

// CHECK-LABEL: @maps<d0>({{.*}}) -> (tensor<?x3xf32> as out0[d0, 3])
// CHECK-DAG: mind.transpose({{.*}}) {permutation = [1, 0]}
// CHECK-DAG: mind.slice({{.*}}) {axes = [0], sizes = [3]}
// CHECK-DAG: mind.arange(
// CHECK-DAG: mind.fma(
func.func @maps(%x: tensor<3x?xf32>, %y: tensor<7xf32>) -> tensor<?x3xf32> {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c1 : tensor<3x?xf32>
  %empty = tensor.empty(%n) : tensor<?x3xf32>
  %z = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (2 * j + 1)>, affine_map<(i, j) -> (i, j)>]}
      ins(%x, %y : tensor<3x?xf32>, tensor<7xf32>) outs(%empty : tensor<?x3xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %i = linalg.index 0 : index
    %row = arith.index_cast %i : index to i64
    %c = arith.sitofp %row : i64 to f32
    %d = math.fma %a, %b, %c : f32
    linalg.yield %d : f32
  } -> tensor<?x3xf32>
  return %z : tensor<?x3xf32>
}

// The transpose of a product is the product of the transposes.
// CHECK-LABEL: @turned(
// CHECK: %[[PRODUCT:.*]] = mind.matmul({{.*}}) : tensor<5x2xf32>
// CHECK-NEXT: mind.return %[[PRODUCT]]
func.func @turned(%a: tensor<2x3xf32>, %b: tensor<3x5xf32>) -> tensor<5x2xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x5xf32>
  %c = linalg.matmul ins(%a, %b : tensor<2x3xf32>, tensor<3x5xf32>) outs(%zeros : tensor<2x5xf32>) -> tensor<2x5xf32>
  %empty = tensor.empty() : tensor<5x2xf32>
  %t = linalg.transpose ins(%c : tensor<2x5xf32>) outs(%empty : tensor<5x2xf32>) permutation = [1, 0]
  return %t : tensor<5x2xf32>
}

// CHECK-LABEL: @windows(
// CHECK-NEXT: %[[Y:.*]] = mind.conv2d(%0, %1) {strides = [2, 1], padding = [1, 0, 1, 1]}
// CHECK-NEXT: %[[Z:.*]] = mind.maxpool2d(%[[Y]]) {window = [2, 2], strides = [2, 2], padding = valid}
// CHECK-NEXT: mind.return %[[Z]]
func.func @windows(%x: tensor<1x8x8x3xf32>, %w: tensor<3x3x3x4xf32>) -> tensor<1x2x4x4xf32> {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 1, 1, 0] high[0, 0, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<1x8x8x3xf32> to tensor<1x9x10x3xf32>
  %zeros = tensor.splat %zero : tensor<1x4x8x4xf32>
  %y = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>}
      ins(%padded, %w : tensor<1x9x10x3xf32>, tensor<3x3x3x4xf32>) outs(%zeros : tensor<1x4x8x4xf32>) -> tensor<1x4x8x4xf32>
  %window = tensor.empty() : tensor<2x2xf32>
  %least = arith.constant dense<0xff800000> : tensor<1x2x4x4xf32>
  %z = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
      ins(%y, %window : tensor<1x4x8x4xf32>, tensor<2x2xf32>) outs(%least : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  return %z : tensor<1x2x4x4xf32>
}

// JAX writes a filter's gradient as a convolution with the batch and the channels swapped.
// CHECK-LABEL: @filter_gradient(
// CHECK: mind.conv2d_grad_filter(
func.func @filter_gradient(%x: tensor<2x6x6x3xf32>, %dy: tensor<4x4x2x5xf32>) -> tensor<3x3x3x5xf32> {
  %empty = tensor.empty() : tensor<3x6x6x2xf32>
  %t = linalg.transpose ins(%x : tensor<2x6x6x3xf32>) outs(%empty : tensor<3x6x6x2xf32>) permutation = [3, 1, 2, 0]
  %zeros = arith.constant dense<0.0> : tensor<3x3x3x5xf32>
  %dw = linalg.conv_2d_nhwc_hwcf ins(%t, %dy : tensor<3x6x6x2xf32>, tensor<4x4x2x5xf32>)
      outs(%zeros : tensor<3x3x3x5xf32>) -> tensor<3x3x3x5xf32>
  return %dw : tensor<3x3x3x5xf32>
}

// CHECK-LABEL: @joined(
// CHECK-NEXT: mind.concat(%0, %1) {axis = 1}
func.func @joined(%a: tensor<2x3xi32>, %b: tensor<2x1xi32>) -> tensor<2x4xi32> {
  %empty = tensor.empty() : tensor<2x4xi32>
  %half = tensor.insert_slice %a into %empty[0, 0] [2, 3] [1, 1] : tensor<2x3xi32> into tensor<2x4xi32>
  %whole = tensor.insert_slice %b into %half[0, 3] [2, 1] [1, 1] : tensor<2x1xi32> into tensor<2x4xi32>
  return %whole : tensor<2x4xi32>
}

// CHECK-LABEL: @argmax(
// CHECK: mind.max(%0) {axes = [1]
// CHECK: mind.min(
func.func @argmax(%x: tensor<2x99xi32>, %positions: tensor<2x99xi32>, %start: tensor<2xi32>) -> tensor<2xi32> {
  %value, %index = linalg.reduce ins(%x, %positions : tensor<2x99xi32>, tensor<2x99xi32>)
      outs(%start, %start : tensor<2xi32>, tensor<2xi32>) dimensions = [1] (%a: i32, %i: i32, %best: i32, %at: i32) {
    %stays = arith.cmpi sgt, %best, %a : i32
    %ties = arith.cmpi eq, %best, %a : i32
    %is_first = arith.cmpi slt, %at, %i : i32
    %wins_tie = arith.andi %ties, %is_first : i1
    %wins = arith.ori %stays, %wins_tie : i1
    %greater = arith.maxsi %best, %a : i32
    %chosen = arith.select %wins, %at, %i : i32
    linalg.yield %greater, %chosen : i32, i32
  }
  return %index : tensor<2xi32>
}

// CHECK-LABEL: @depthwise(
// CHECK: mind.conv({{.*}}dilations = [2]{{.*}}groups = 4
func.func @depthwise(%x: tensor<1x9x4xf32>, %w: tensor<3x4xf32>, %bias: tensor<1x5x4xf32>) -> tensor<1x5x4xf32> {
  %y = linalg.depthwise_conv_1d_nwc_wc {dilations = dense<2> : tensor<1xi64>}
      ins(%x, %w : tensor<1x9x4xf32>, tensor<3x4xf32>) outs(%bias : tensor<1x5x4xf32>) -> tensor<1x5x4xf32>
  return %y : tensor<1x5x4xf32>
}
