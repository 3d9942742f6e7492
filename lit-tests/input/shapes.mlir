// The shapes of results follow from those of the parameters, through calls, branches and loops, as C needs them to.
// REQUIRES: llvm
// RUN: mindc %s --emit=ir | FileCheck %s

// CHECK: @f<d0, d1>({{.*}}) -> (tensor<?xf32> as out0[d0], tensor<?xf32> as out1, tensor<?xf32> as out2,
// CHECK-SAME: tensor<?xf32> as out3[2 * d1], tensor<?xf32> as out4, tensor<?xf32> as out5[d1])
func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>, %n: index, %flag: i1)
    -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
  %c1 = arith.constant 1 : index
  // The second value changes only because the third grows.
  %loop:3 = scf.for %i = %c1 to %n step %c1 iter_args(%a = %x, %b = %x, %c = %x) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
    %next = arith.mulf %a, %x : tensor<?xf32>
    %longer = func.call @twice(%c) : (tensor<?xf32>) -> tensor<?xf32>
    scf.yield %next, %c, %longer : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
  }
  %branch:2 = scf.if %flag -> (tensor<?xf32>, tensor<?xf32>) {
    %called = func.call @twice(%y) : (tensor<?xf32>) -> tensor<?xf32>
    scf.yield %called, %x : tensor<?xf32>, tensor<?xf32>
  } else {
    %joined = tensor.concat dim(0) %y, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %joined, %y : tensor<?xf32>, tensor<?xf32>
  }
  %last:2 = scf.while (%a = %y, %go_on = %flag) : (tensor<?xf32>, i1) -> (tensor<?xf32>, i1) {
    scf.condition(%go_on) %a, %go_on : tensor<?xf32>, i1
  } do {
  ^bb0(%a: tensor<?xf32>, %go_on: i1):
    %next = math.exp %a : tensor<?xf32>
    %stop = arith.constant false
    scf.yield %next, %stop : tensor<?xf32>, i1
  }
  return %loop#0, %loop#1, %loop#2, %branch#0, %branch#1, %last#0
      : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
}

func.func private @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = tensor.concat dim(0) %x, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
