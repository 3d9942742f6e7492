// Branches, loops and calls, between tensors and for each element. Bytecode reads the same.
// REQUIRES: llvm
// RUN: mindc run %s --backend=interp | FileCheck %s
// RUN: mindc run %s --backend=native | FileCheck %s
// RUN: mlir-opt %s --emit-bytecode -o %t.mlirbc && mindc run %t.mlirbc --backend=interp | FileCheck %s

// CHECK: 22
// CHECK-NEXT: 0
// CHECK-NEXT: 12
// CHECK-NEXT: 20
// CHECK-NEXT: [16.0, -1.0, 81.0, -1.0]
// CHECK-NEXT: {{\[\[}}0, 1, 2], [1, -7, 3]]
func.func @main() -> (i32, i32, i64, i32, tensor<4xf32>, tensor<2x3xi16>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %c11 = arith.constant 11 : i32
  %sum = call @sum(%c1, %c11, %c3) : (i32, i32, i32) -> i32
  %none = call @sum(%c11, %c1, %c3) : (i32, i32, i32) -> i32

  // The test hands on another value than it gets.
  %doubled = scf.while (%n = %c3) : (i32) -> i64 {
    %go_on = arith.cmpi slt, %n, %c11 : i32
    %wide = arith.extsi %n : i32 to i64
    scf.condition(%go_on) %wide : i64
  } do {
  ^bb0(%m: i64):
    %twice = arith.addi %m, %m : i64
    %next = arith.trunci %twice : i64 to i32
    scf.yield %next : i32
  }

  %which = arith.index_cast %doubled : i64 to index
  %chosen = scf.index_switch %which -> i32
  case 6 { scf.yield %c1 : i32 }
  case 12 {
    %c20 = arith.constant 20 : i32
    scf.yield %c20 : i32
  }
  default { scf.yield %c0 : i32 }

  // An index is checked only where its branch is taken.
  %table = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %indices = arith.constant dense<[0, 9, 1, 2]> : tensor<4xindex>
  %powers = tensor.generate {
  ^bb0(%i: index):
    %two = arith.constant 2 : index
    %index = tensor.extract %indices[%i] : tensor<4xindex>
    %inside = arith.cmpi ult, %index, %two : index
    %y = scf.if %inside -> f32 {
      cf.assert %inside, "it holds here"
      %x = tensor.extract %table[%index] : tensor<2xf32>
      %power = scf.for %k = %c1 to %c3 step %c1 iter_args(%p = %x) -> f32 : i32 {
        %square = func.call @square(%p) : (f32) -> f32
        scf.yield %square : f32
      }
      scf.yield %power : f32
    } else {
      %missing = arith.constant -1.0 : f32
      scf.yield %missing : f32
    }
    tensor.yield %y : f32
  } : tensor<4xf32>

  %inner = arith.constant dense<[[-7]]> : tensor<1x1xi16>
  %padded = tensor.pad %inner low[1, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    %both = affine.apply affine_map<(i, j) -> (i + j)>(%i, %j)
    %short = arith.index_cast %both : index to i16
    tensor.yield %short : i16
  } : tensor<1x1xi16> to tensor<2x3xi16>
  return %sum, %none, %doubled, %chosen, %powers, %padded : i32, i32, i64, i32, tensor<4xf32>, tensor<2x3xi16>
}

func.func private @sum(%start: i32, %end: i32, %step: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %sum = scf.for %i = %start to %end step %step iter_args(%s = %c0) -> i32 : i32 {
    %next = arith.addi %s, %i : i32
    scf.yield %next : i32
  }
  return %sum : i32
}

func.func private @square(%x: f32) -> f32 {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}
