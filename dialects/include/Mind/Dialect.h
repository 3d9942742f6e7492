#ifndef MIND_DIALECT_H
#define MIND_DIALECT_H

#include "Mind/CApi.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"

#include "Dialect.h.inc"

namespace mind {
/// Passes a request about `op` to the host of its context.
llvm::LogicalResult askHost(MindRequest request, mlir::Operation *op);

// What the IR's own rules say about an op that is neither a call nor has regions.

llvm::LogicalResult verifyRule(mlir::Operation *op);
bool mayFail(mlir::Operation *op);
/// An operand or a constant with the very type and bits of the result, or null. `constants` goes by operand.
mlir::OpFoldResult knownResult(mlir::Operation *op, llvm::ArrayRef<mlir::Attribute> constants);
/// The same, unless the op is what holds on to another operand, whose checks would go with it.
llvm::LogicalResult fold(mlir::Operation *op, llvm::ArrayRef<mlir::Attribute> constants,
                         llvm::SmallVectorImpl<mlir::OpFoldResult> &results);
} // namespace mind

#endif
