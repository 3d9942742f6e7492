#ifndef MIND_DIALECT_H
#define MIND_DIALECT_H

#include "Mind/CApi.h"
#include "mlir/IR/Dialect.h"

#include "Dialect.h.inc"

namespace mind {
/// Passes a request about `op` to the host of its context.
llvm::LogicalResult askHost(MindRequest request, mlir::Operation *op);
} // namespace mind

#endif
