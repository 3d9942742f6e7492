// 16-bit floats, and integers whose callers see their own width and sign.
// REQUIRES: llvm
// RUN: mindc run %s --backend=interp --input 'arg0=[1.5, -0.1]' --input arg1=-2 | FileCheck %s
// RUN: mindc %s --emit=ir -o - | FileCheck %s --check-prefix=PORTS

// CHECK: [2.25, 0.009995]
// CHECK-NEXT: [15872, -20890]
// CHECK-NEXT: [1.5, -0.1]
// CHECK-NEXT: 65534
// PORTS: tensor<2xf16>{{.*}}tensor<i16>{{.*}}tensor<2xf16>{{.*}}tensor<2xi16>{{.*}}tensor<2xbf16>{{.*}}tensor<u16>
func.func @main(%x: tensor<2xf16>, %k: i16) -> (tensor<2xf16>, tensor<2xi16>, tensor<2xbf16>, ui16) {
  %square = arith.mulf %x, %x : tensor<2xf16>
  %bits = arith.bitcast %x : tensor<2xf16> to tensor<2xi16>
  %wide = arith.extf %x : tensor<2xf16> to tensor<2xf32>
  %brain = arith.truncf %wide : tensor<2xf32> to tensor<2xbf16>
  %unsigned = builtin.unrealized_conversion_cast %k : i16 to ui16
  return %square, %bits, %brain, %unsigned : tensor<2xf16>, tensor<2xi16>, tensor<2xbf16>, ui16
}
