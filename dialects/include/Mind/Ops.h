#ifndef MIND_OPS_H
#define MIND_OPS_H

#include "Mind/Dialect.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::OpTrait {
/// The op is verified and folded by its rules in the IR, so that those have one home.
template <typename Op> struct FollowsRules : TraitBase<Op, FollowsRules> {
  // As a region trait, it is checked after the constraints of ODS.
  static LogicalResult verifyRegionTrait(Operation *op) { return mind::verifyRule(op); }

  static LogicalResult foldTrait(Operation *op, ArrayRef<Attribute> constants, SmallVectorImpl<OpFoldResult> &results) {
    return mind::fold(op, constants, results);
  }
};
} // namespace mlir::OpTrait

namespace mind {
class IfOp;
class ForOp;
class WhileOp;
} // namespace mind

#define GET_OP_CLASSES
#include "Ops.h.inc"

#endif
