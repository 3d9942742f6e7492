// Upstream passes know the ops' effects, and run by flag or in a pipeline.
// REQUIRES: llvm
// RUN: mindc opt %s --cse --symbol-dce | FileCheck %s
// RUN: mindc opt %s --pass-pipeline='builtin.module(func.func(canonicalize{max-iterations=2},cse),symbol-dce)' | FileCheck %s
// RUN: mindc opt %s --pass-pipeline='builtin.module(convert-mind-to-linalg,cse)' | FileCheck %s --check-prefix=LINALG
// RUN: not mindc opt %s --no-such-pass 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// CHECK-NOT: @unused
// CHECK: %[[SUM:.*]] = mind.add(%arg0, %arg1)
// CHECK-NEXT: mind.print(%[[SUM]])
// CHECK-NEXT: mind.print(%[[SUM]])
// CHECK-NEXT: mind.return

// LINALG: linalg.generic

// UNKNOWN: error: cannot run `no-such-pass`

func.func private @unused() {
  mind.return
}

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  %0 = mind.add(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %1 = mind.add(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %dead = mind.exp(%a) : (tensor<2xf32>) -> tensor<2xf32>
  mind.print(%0) text = ["", ""] : (tensor<2xf32>) -> ()
  mind.print(%1) text = ["", ""] : (tensor<2xf32>) -> ()
  mind.return
}
