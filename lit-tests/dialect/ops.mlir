// Every op is printed as it is written here, also after a trip through the generic form.
// REQUIRES: llvm
// RUN: grep -v -e '^//' -e '^$' %s > %t.expected
// RUN: mindc opt %s | sed -e '1d' -e '/^}/d' -e '/^$/d' -e 's/^  //' | diff %t.expected -
// RUN: mindc opt %s --mlir-print-op-generic | mindc opt - | sed -e '1d' -e '/^}/d' -e '/^$/d' -e 's/^  //' | diff %t.expected -

// Each also lowers to what stock MLIR accepts.
// RUN: mindc opt %s --convert-mind-to-linalg | mlir-opt --cse | mindc opt - --mlir-print-op-generic | not grep '"mind\.[a-z_]*"('

func.func @unary(%arg0: tensor<?xf32>) -> tensor<?xf32> {
  %0 = mind.neg(%arg0) : (tensor<?xf32>) -> tensor<?xf32>
  %1 = mind.abs(%0) : (tensor<?xf32>) -> tensor<?xf32>
  %2 = mind.sqrt(%1) : (tensor<?xf32>) -> tensor<?xf32>
  %3 = mind.exp(%2) : (tensor<?xf32>) -> tensor<?xf32>
  %4 = mind.log(%3) : (tensor<?xf32>) -> tensor<?xf32>
  %5 = mind.sin(%4) : (tensor<?xf32>) -> tensor<?xf32>
  %6 = mind.cos(%5) : (tensor<?xf32>) -> tensor<?xf32>
  %7 = mind.erf(%6) : (tensor<?xf32>) -> tensor<?xf32>
  %8 = mind.tanh(%7) : (tensor<?xf32>) -> tensor<?xf32>
  %9 = mind.sigmoid(%8) : (tensor<?xf32>) -> tensor<?xf32>
  %10 = mind.relu(%9) : (tensor<?xf32>) -> tensor<?xf32>
  %11 = mind.gelu(%10) : (tensor<?xf32>) -> tensor<?xf32>
  %12 = mind.gelu_tanh(%11) : (tensor<?xf32>) -> tensor<?xf32>
  %13 = mind.stop_gradient(%12) : (tensor<?xf32>) -> tensor<?xf32>
  %14 = mind.sech_squared(%13) : (tensor<?xf32>) -> tensor<?xf32>
  mind.return %14 : tensor<?xf32>
}

func.func @digits(%arg0: tensor<?xf32>, %arg1: tensor<f32>) -> tensor<?xi32> {
  %0 = mind.floor(%arg0) : (tensor<?xf32>) -> tensor<?xf32>
  %1 = mind.ceil(%0) : (tensor<?xf32>) -> tensor<?xf32>
  %2 = mind.trunc(%1) : (tensor<?xf32>) -> tensor<?xf32>
  %3 = mind.round(%2) : (tensor<?xf32>) -> tensor<?xf32>
  %4 = mind.fma(%3, %arg1, %arg0) : (tensor<?xf32>, tensor<f32>, tensor<?xf32>) -> tensor<?xf32>
  %5 = mind.bitcast(%4) dtype = i32 : (tensor<?xf32>) -> tensor<?xi32>
  mind.return %5 : tensor<?xi32>
}

func.func private @rule(%arg0: tensor<f32>, %arg1: tensor<f32>, %arg2: tensor<f32>) -> tensor<f32> {
  mind.return %arg0 : tensor<f32>
}

func.func @transforms(%arg0: tensor<f32>, %arg1: tensor<2xf32>, %arg2: tensor<i64>) -> tensor<2xf32> {
  %0 = mind.perturb(%arg0, %arg0) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %1 = mind.custom_vjp(%arg0, %0) rule = @rule outputs = 1 inputs = 1 : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %2 = mind.checkpoint(%1) again : (tensor<f32>) -> tensor<f32>
  %3 = mind.tangents(%2, %0) outputs = 1 : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %4 = mind.collect(%arg1, %3, %arg2) : (tensor<2xf32>, tensor<f32>, tensor<i64>) -> tensor<2xf32>
  mind.return %4 : tensor<2xf32>
}

func.func @binary(%arg0: tensor<4xf64>) -> tensor<4xf64> {
  %0 = mind.add(%arg0, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %1 = mind.sub(%0, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %2 = mind.mul(%1, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %3 = mind.div(%2, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %4 = mind.rem(%3, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %5 = mind.pow(%4, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %6 = mind.maximum(%5, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %7 = mind.minimum(%6, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %8 = mind.mul_absorb(%7, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %9 = mind.div_absorb(%8, %arg0) : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  mind.return %9 : tensor<4xf64>
}

func.func @bytes(%arg0: tensor<4xui8>) -> tensor<4xui8> {
  %0 = mind.and(%arg0, %arg0) : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  %1 = mind.or(%0, %arg0) : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  %2 = mind.xor(%1, %arg0) : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  %3 = mind.shl(%2, %arg0) : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  %4 = mind.shr(%3, %arg0) : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  %5 = mind.div(%4, %arg0) : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  %6 = mind.rem(%5, %arg0) : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  %7 = mind.pow(%6, %arg0) : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  %8 = mind.maximum(%7, %arg0) : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  mind.return %8 : tensor<4xui8>
}

func.func @comparisons(%arg0: tensor<4xi32>, %arg1: tensor<i32>) -> (tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>) {
  %0 = mind.eq(%arg0, %arg1) : (tensor<4xi32>, tensor<i32>) -> tensor<4xi1>
  %1 = mind.ne(%arg0, %arg1) : (tensor<4xi32>, tensor<i32>) -> tensor<4xi1>
  %2 = mind.lt(%arg0, %arg1) : (tensor<4xi32>, tensor<i32>) -> tensor<4xi1>
  %3 = mind.le(%arg0, %arg1) : (tensor<4xi32>, tensor<i32>) -> tensor<4xi1>
  %4 = mind.gt(%arg0, %arg1) : (tensor<4xi32>, tensor<i32>) -> tensor<4xi1>
  %5 = mind.ge(%arg0, %arg1) : (tensor<4xi32>, tensor<i32>) -> tensor<4xi1>
  mind.return %0, %1, %2, %3, %4, %5 : tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>
}

func.func @choices(%arg0: tensor<4xi1>, %arg1: tensor<4xf32>, %arg2: tensor<f32>) -> (tensor<4xi1>, tensor<4xf32>, tensor<4xui8>) {
  %0 = mind.not(%arg0) : (tensor<4xi1>) -> tensor<4xi1>
  %1 = mind.where(%arg0, %arg1, %arg2) : (tensor<4xi1>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %2 = mind.cast(%arg1) dtype = ui8 : (tensor<4xf32>) -> tensor<4xui8>
  mind.return %0, %1, %2 : tensor<4xi1>, tensor<4xf32>, tensor<4xui8>
}

func.func @reductions(%arg0: tensor<?x3xf32>) -> (tensor<f32>, tensor<?x1xf32>, tensor<3xf32>, tensor<3xf32>, tensor<?xf32>) {
  %0 = mind.sum(%arg0) axes = [0, 1] : (tensor<?x3xf32>) -> tensor<f32>
  %1 = mind.mean(%arg0) axes = [1] keepdims : (tensor<?x3xf32>) -> tensor<?x1xf32>
  %2 = mind.max(%arg0) axes = [0] : (tensor<?x3xf32>) -> tensor<3xf32>
  %3 = mind.min(%arg0) axes = [0] : (tensor<?x3xf32>) -> tensor<3xf32>
  %4 = mind.prod(%arg0) axes = [1] : (tensor<?x3xf32>) -> tensor<?xf32>
  mind.return %0, %1, %2, %3, %4 : tensor<f32>, tensor<?x1xf32>, tensor<3xf32>, tensor<3xf32>, tensor<?xf32>
}

func.func @along_axis(%arg0: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2xi64>, tensor<3xi64>) {
  %0 = mind.softmax(%arg0) axis = 1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = mind.log_softmax(%arg0) axis = 0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = mind.argmax(%arg0) axis = 1 : (tensor<2x3xf32>) -> tensor<2xi64>
  %3 = mind.argmin(%arg0) axis = 0 : (tensor<2x3xf32>) -> tensor<3xi64>
  mind.return %0, %1, %2, %3 : tensor<2x3xf32>, tensor<2x3xf32>, tensor<2xi64>, tensor<3xi64>
}

func.func @products(%arg0: tensor<5x2x3xf32>, %arg1: tensor<3x?xf32>, %arg2: tensor<3xf32>) -> (tensor<5x2x?xf32>, tensor<?xf32>) {
  %0 = mind.matmul(%arg0, %arg1) : (tensor<5x2x3xf32>, tensor<3x?xf32>) -> tensor<5x2x?xf32>
  %1 = mind.dot(%arg2, %arg1) : (tensor<3xf32>, tensor<3x?xf32>) -> tensor<?xf32>
  mind.return %0, %1 : tensor<5x2x?xf32>, tensor<?xf32>
}

func.func @shapes(%arg0: tensor<?x1xf32>) -> (tensor<i64>, tensor<1x?xf32>, tensor<?xf32>, tensor<6x1xf32>) {
  %0 = mind.dim(%arg0) axis = 0 : (tensor<?x1xf32>) -> tensor<i64>
  %1 = mind.transpose(%arg0) permutation = [1, 0] : (tensor<?x1xf32>) -> tensor<1x?xf32>
  %2 = mind.reshape(%arg0, %0) shape = [?] : (tensor<?x1xf32>, tensor<i64>) -> tensor<?xf32>
  %3 = mind.check_shape(%arg0) shape = [6, 1] : (tensor<?x1xf32>) -> tensor<6x1xf32>
  mind.return %0, %1, %2, %3 : tensor<i64>, tensor<1x?xf32>, tensor<?xf32>, tensor<6x1xf32>
}

func.func @axes(%arg0: tensor<?x1xf32>, %arg1: tensor<i64>) -> (tensor<2x?x1x?xf32>, tensor<?xf32>, tensor<1x?x1xf32>, tensor<?x2xf32>) {
  %0 = mind.broadcast(%arg0, %arg1) axes = [0, 3] sizes = [2, ?] : (tensor<?x1xf32>, tensor<i64>) -> tensor<2x?x1x?xf32>
  %1 = mind.squeeze(%arg0) axes = [1] : (tensor<?x1xf32>) -> tensor<?xf32>
  %2 = mind.unsqueeze(%arg0) axes = [0] : (tensor<?x1xf32>) -> tensor<1x?x1xf32>
  %3 = mind.concat(%arg0, %arg0) axis = 1 : (tensor<?x1xf32>, tensor<?x1xf32>) -> tensor<?x2xf32>
  mind.return %0, %1, %2, %3 : tensor<2x?x1x?xf32>, tensor<?xf32>, tensor<1x?x1xf32>, tensor<?x2xf32>
}

func.func @slices(%arg0: tensor<8xf32>, %arg1: tensor<i64>) -> (tensor<2xf32>, tensor<8xf32>) {
  %0 = mind.slice(%arg0, %arg1, %arg1) axes = [0] sizes = [2] : (tensor<8xf32>, tensor<i64>, tensor<i64>) -> tensor<2xf32>
  %1 = mind.update_slice(%arg0, %0, %arg1, %arg1) axes = [0] : (tensor<8xf32>, tensor<2xf32>, tensor<i64>, tensor<i64>) -> tensor<8xf32>
  mind.return %0, %1 : tensor<2xf32>, tensor<8xf32>
}

func.func @indices(%arg0: tensor<8x2xf32>, %arg1: tensor<3xi32>, %arg2: tensor<8x1xi64>) -> (tensor<3x2xf32>, tensor<8x2xf32>, tensor<8x1xf32>, tensor<8x2xf32>) {
  %0 = mind.gather(%arg0, %arg1) axis = 0 : (tensor<8x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  %1 = mind.scatter_add(%arg0, %arg1, %0) axis = 0 : (tensor<8x2xf32>, tensor<3xi32>, tensor<3x2xf32>) -> tensor<8x2xf32>
  %2 = mind.take_along_axis(%arg0, %arg2) axis = 1 : (tensor<8x2xf32>, tensor<8x1xi64>) -> tensor<8x1xf32>
  %3 = mind.add_along_axis(%arg0, %arg2, %2) axis = 1 : (tensor<8x2xf32>, tensor<8x1xi64>, tensor<8x1xf32>) -> tensor<8x2xf32>
  mind.return %0, %1, %2, %3 : tensor<3x2xf32>, tensor<8x2xf32>, tensor<8x1xf32>, tensor<8x2xf32>
}

func.func @sources(%arg0: tensor<i64>) -> (tensor<?xi64>, tensor<2xf32>, tensor<?x2xf64>) {
  %0 = mind.arange(%arg0) shape = [?] : (tensor<i64>) -> tensor<?xi64>
  %1 = mind.rand(%arg0) dtype = f32 shape = [2] : (tensor<i64>) -> tensor<2xf32>
  %2 = mind.randn(%arg0, %arg0) dtype = f64 shape = [?, 2] : (tensor<i64>, tensor<i64>) -> tensor<?x2xf64>
  mind.return %0, %1, %2 : tensor<?xi64>, tensor<2xf32>, tensor<?x2xf64>
}

func.func @seeds(%arg0: tensor<i64>) -> tensor<i64> {
  %0 = mind.next_seed(%arg0) : (tensor<i64>) -> tensor<i64>
  mind.return %0 : tensor<i64>
}

func.func @convolutions(%arg0: tensor<1x6x6x2xf32>, %arg1: tensor<3x3x2x4xf32>) -> (tensor<1x3x6x4xf32>, tensor<1x6x6x2xf32>, tensor<3x3x2x4xf32>) {
  %0 = mind.conv2d(%arg0, %arg1) strides = [2, 1] padding = same : (tensor<1x6x6x2xf32>, tensor<3x3x2x4xf32>) -> tensor<1x3x6x4xf32>
  %1 = mind.conv2d_grad_input(%0, %arg1) strides = [2, 1] padding = same sizes = [6, 6] : (tensor<1x3x6x4xf32>, tensor<3x3x2x4xf32>) -> tensor<1x6x6x2xf32>
  %2 = mind.conv2d_grad_filter(%arg0, %0) strides = [2, 1] padding = same sizes = [3, 3] : (tensor<1x6x6x2xf32>, tensor<1x3x6x4xf32>) -> tensor<3x3x2x4xf32>
  mind.return %0, %1, %2 : tensor<1x3x6x4xf32>, tensor<1x6x6x2xf32>, tensor<3x3x2x4xf32>
}

func.func @max_pools(%arg0: tensor<1x5x4x2xf32>) -> (tensor<1x3x2x2xf32>, tensor<1x5x4x2xf32>, tensor<1x3x2x2xf32>) {
  %0 = mind.maxpool2d(%arg0) window = [2, 2] strides = [2, 2] padding = [1, 0, 0, 0] : (tensor<1x5x4x2xf32>) -> tensor<1x3x2x2xf32>
  %1 = mind.maxpool2d_grad(%arg0, %0) window = [2, 2] strides = [2, 2] padding = [1, 0, 0, 0] : (tensor<1x5x4x2xf32>, tensor<1x3x2x2xf32>) -> tensor<1x5x4x2xf32>
  %2 = mind.maxpool2d_pick(%arg0, %1) window = [2, 2] strides = [2, 2] padding = [1, 0, 0, 0] : (tensor<1x5x4x2xf32>, tensor<1x5x4x2xf32>) -> tensor<1x3x2x2xf32>
  mind.return %0, %1, %2 : tensor<1x3x2x2xf32>, tensor<1x5x4x2xf32>, tensor<1x3x2x2xf32>
}

func.func @average_pools(%arg0: tensor<1x5x4x2xf32>) -> (tensor<1x3x2x2xf32>, tensor<1x5x4x2xf32>) {
  %0 = mind.avgpool2d(%arg0) window = [2, 2] strides = [2, 2] padding = [1, 0, 0, 0] : (tensor<1x5x4x2xf32>) -> tensor<1x3x2x2xf32>
  %1 = mind.avgpool2d_grad(%0) window = [2, 2] strides = [2, 2] padding = [1, 0, 0, 0] sizes = [5, 4] : (tensor<1x3x2x2xf32>) -> tensor<1x5x4x2xf32>
  mind.return %0, %1 : tensor<1x3x2x2xf32>, tensor<1x5x4x2xf32>
}

func.func @constants() -> (tensor<f32>, tensor<3xf64>, tensor<2x2xi32>, tensor<2xui8>, tensor<3xi1>, tensor<0xi64>) {
  %0 = mind.const dense<0x7FA00001> : tensor<f32>
  %1 = mind.const dense<[-0.000000e+00, 1.500000e+00, 0x7FF0000000000000]> : tensor<3xf64>
  %2 = mind.const dense<-7> : tensor<2x2xi32>
  %3 = mind.const dense<[255, 0]> : tensor<2xui8>
  %4 = mind.const dense<[true, false, true]> : tensor<3xi1>
  %5 = mind.const dense<> : tensor<0xi64>
  mind.return %0, %1, %2, %3, %4, %5 : tensor<f32>, tensor<3xf64>, tensor<2x2xi32>, tensor<2xui8>, tensor<3xi1>, tensor<0xi64>
}

func.func @derivative(%arg0: tensor<f32>) -> tensor<f32> {
  %0 = mind.watch(%arg0) : (tensor<f32>) -> tensor<f32>
  %1 = mind.sin(%0) : (tensor<f32>) -> tensor<f32>
  %2 = mind.backward(%1, %arg0, %0) outputs = 1 : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  mind.return %2 : tensor<f32>
}

func.func private @effects(%arg0: tensor<i1>, %arg1: tensor<?xf32>) {
  mind.print(%arg1) text = ["", " \22quoted\22\00"] : (tensor<?xf32>) -> ()
  mind.keep(%arg1) : (tensor<?xf32>) -> ()
  mind.assert(%arg0, %arg1) code = 6100 text = ["bad: ", ""] : (tensor<i1>, tensor<?xf32>) -> ()
  mind.return
}

func.func @control(%arg0: tensor<i1>, %arg1: tensor<i64>, %arg2: tensor<2xf32>) -> tensor<?xf32> {
  mind.call @effects(%arg0, %arg2) : (tensor<i1>, tensor<2xf32>) -> ()
  %0 = mind.for(%arg1, %arg1, %arg2) : (tensor<i64>, tensor<i64>, tensor<2xf32>) -> tensor<?xf32> {
  ^bb0(%arg3: tensor<i64>, %arg4: tensor<?xf32>):
    %2 = mind.if(%arg0) : (tensor<i1>) -> tensor<?xf32> {
      mind.yield %arg2 : tensor<2xf32>
    } else {
      mind.yield %arg4 : tensor<?xf32>
    }
    mind.yield %2 : tensor<?xf32>
  }
  %1 = mind.while(%0) : (tensor<?xf32>) -> tensor<?xf32> {
  ^bb0(%arg3: tensor<?xf32>):
    mind.yield %arg0 : tensor<i1>
  } do {
  ^bb0(%arg3: tensor<?xf32>):
    mind.yield %arg2 : tensor<2xf32>
  }
  mind.return %1 : tensor<?xf32>
}
