// Other compilers' softmax and gelu become the IR's. In a module of mindc's own, they stay as they are written.
// REQUIRES: llvm
// RUN: mindc %s --emit=ir | FileCheck %s
// RUN: sed 's|^// OWN:||' %s | mindc - --emit=ir | FileCheck %s --check-prefix=EXACT --implicit-check-not=mind.softmax \
// RUN:   --implicit-check-not=mind.gelu

// OWN: func.func @own() attributes {mind.signature = {dims = [], params = [], results = []}} { return }

// EXACT: mind.exp(
// CHECK-LABEL: @softmax(
// CHECK-NEXT: mind.softmax(%0) {axis = 0}
// CHECK-NEXT: mind.return
func.func @softmax(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %least = arith.constant dense<0xff800000> : tensor<3xf32>
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %max = linalg.reduce { arith.maximumf } ins(%x : tensor<4x3xf32>) outs(%least : tensor<3xf32>) dimensions = [0]
  %maxima = linalg.broadcast ins(%max : tensor<3xf32>) outs(%x : tensor<4x3xf32>) dimensions = [0]
  %shifted = arith.subf %x, %maxima : tensor<4x3xf32>
  %powers = math.exp %shifted : tensor<4x3xf32>
  %sum = linalg.reduce { arith.addf } ins(%powers : tensor<4x3xf32>) outs(%zeros : tensor<3xf32>) dimensions = [0]
  %sums = linalg.broadcast ins(%sum : tensor<3xf32>) outs(%x : tensor<4x3xf32>) dimensions = [0]
  %y = arith.divf %powers, %sums : tensor<4x3xf32>
  return %y : tensor<4x3xf32>
}

// The arithmetic that `jax.nn.gelu(x, approximate=False)` is lowered to.
// CHECK-LABEL: @gelu(
// CHECK-NEXT: mind.gelu(%0)
// CHECK-NEXT: mind.return
func.func @gelu(%x: f32) -> f32 {
  %c0 = arith.constant 5.000000e-01 : f32
  %c1 = arith.constant 0.707106769 : f32
  %c2 = arith.constant 1.000000e+00 : f32
  %c3 = arith.constant 2.000000e+00 : f32
  %c4 = arith.constant 2.326820e-02 : f32
  %c5 = arith.constant -0.138703942 : f32
  %c6 = arith.constant 0.368742466 : f32
  %c7 = arith.constant -0.582473278 : f32
  %c8 = arith.constant 0.621000468 : f32
  %c9 = arith.constant -0.494451523 : f32
  %c10 = arith.constant 3.404880e-01 : f32
  %c11 = arith.constant -0.274112701 : f32
  %c12 = arith.constant 0.563825965 : f32
  %c13 = arith.constant -10.477664 : f32
  %c14 = arith.constant 1.297720e+01 : f32
  %c15 = arith.constant -7.49551868 : f32
  %c16 = arith.constant 2.92101908 : f32
  %c17 = arith.constant -1.01526523 : f32
  %c18 = arith.constant 0.42184633 : f32
  %c19 = arith.constant -0.282076746 : f32
  %c20 = arith.constant 0.564189494 : f32
  %c21 = arith.constant -88.7228394 : f32
  %c22 = arith.constant 0.000000e+00 : f32
  %c23 = arith.constant 7.85386146E-5 : f32
  %c24 = arith.constant -8.0101937E-4 : f32
  %c25 = arith.constant 0.00518832775 : f32
  %c26 = arith.constant -0.0268538129 : f32
  %c27 = arith.constant 0.112835854 : f32
  %c28 = arith.constant -0.37612626 : f32
  %c29 = arith.constant 1.12837911 : f32
  %0 = arith.mulf %x, %c0 : f32
  %1 = arith.negf %x : f32
  %2 = arith.mulf %1, %c1 : f32
  %3 = arith.mulf %2, %2 : f32
  %4 = arith.negf %3 : f32
  %5 = math.absf %2 : f32
  %6 = arith.divf %c2, %3 : f32
  %7 = math.exp %4 : f32
  %8 = arith.divf %c2, %5 : f32
  %9 = arith.mulf %7, %8 : f32
  %10 = arith.cmpf olt, %5, %c3 : f32
  %11 = arith.mulf %6, %c4 : f32
  %12 = arith.addf %11, %c5 : f32
  %13 = arith.mulf %12, %6 : f32
  %14 = arith.addf %13, %c6 : f32
  %15 = arith.mulf %14, %6 : f32
  %16 = arith.addf %15, %c7 : f32
  %17 = arith.mulf %16, %6 : f32
  %18 = arith.addf %17, %c8 : f32
  %19 = arith.mulf %18, %6 : f32
  %20 = arith.addf %19, %c9 : f32
  %21 = arith.mulf %20, %6 : f32
  %22 = arith.addf %21, %c10 : f32
  %23 = arith.mulf %22, %6 : f32
  %24 = arith.addf %23, %c11 : f32
  %25 = arith.mulf %24, %6 : f32
  %26 = arith.addf %25, %c12 : f32
  %27 = arith.mulf %6, %c13 : f32
  %28 = arith.addf %27, %c14 : f32
  %29 = arith.mulf %28, %6 : f32
  %30 = arith.addf %29, %c15 : f32
  %31 = arith.mulf %30, %6 : f32
  %32 = arith.addf %31, %c16 : f32
  %33 = arith.mulf %32, %6 : f32
  %34 = arith.addf %33, %c17 : f32
  %35 = arith.mulf %34, %6 : f32
  %36 = arith.addf %35, %c18 : f32
  %37 = arith.mulf %36, %6 : f32
  %38 = arith.addf %37, %c19 : f32
  %39 = arith.mulf %38, %6 : f32
  %40 = arith.addf %39, %c20 : f32
  %41 = arith.select %10, %26, %40 : f32
  %42 = arith.mulf %9, %41 : f32
  %43 = arith.cmpf olt, %4, %c21 : f32
  %44 = arith.select %43, %c22, %42 : f32
  %45 = arith.cmpf olt, %2, %c22 : f32
  %46 = arith.subf %c3, %44 : f32
  %47 = arith.select %45, %46, %44 : f32
  %48 = arith.mulf %3, %c23 : f32
  %49 = arith.addf %48, %c24 : f32
  %50 = arith.mulf %49, %3 : f32
  %51 = arith.addf %50, %c25 : f32
  %52 = arith.mulf %51, %3 : f32
  %53 = arith.addf %52, %c26 : f32
  %54 = arith.mulf %53, %3 : f32
  %55 = arith.addf %54, %c27 : f32
  %56 = arith.mulf %55, %3 : f32
  %57 = arith.addf %56, %c28 : f32
  %58 = arith.mulf %57, %3 : f32
  %59 = arith.addf %58, %c29 : f32
  %60 = arith.mulf %2, %59 : f32
  %61 = arith.subf %c2, %60 : f32
  %62 = arith.cmpf olt, %5, %c2 : f32
  %63 = arith.select %62, %61, %47 : f32
  %64 = arith.mulf %0, %63 : f32
  return %64 : f32
}
