// The dialect's C API, and what MLIR's own lacks. src/mlir/ffi.rs declares the same for Rust.

#ifndef MIND_CAPI_H
#define MIND_CAPI_H

#include "mlir-c/IR.h"
#include "mlir-c/Pass.h"

#ifdef __cplusplus
extern "C" {
#endif

/// What the dialect asks of the compiler.
typedef enum { MindVerifyOp, MindConvertToLinalg, MindGenerateKernels } MindRequest;

typedef struct {
  void *data;
  /// Emits a diagnostic before it returns false.
  bool (*serve)(void *data, MindRequest request, MlirOperation op);
} MindHost;

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Mind, mind);

/// Loads the dialect, and gives it its host.
void mindSetHost(MlirContext context, MindHost host);

/// Makes `convert-mind-to-linalg` and `mind-generate-kernels` known to textual pipelines.
void mindRegisterPasses(void);

/// Lets the context parse the ops of IREE's `iree_linalg_ext`, and its `util.optimization_barrier`.
void mindLoadIreeDialects(MlirContext context);

/// A pass manager for modules that nests the passes of other ops by itself, as mlir-opt's does.
MlirPassManager mindNestingPassManagerCreate(MlirContext context);

/// Parses a module whose locations have this file name. A NUL must follow `source`.
MlirModule mindModuleParse(MlirContext context, MlirStringRef source, MlirStringRef name);

/// The bytes of a `dense_resource` attribute. The pointer is null if it has none.
MlirStringRef mindResourceBytes(MlirAttribute attribute);

/// Whether the triple's registered target knows this processor, and it has features such as `+avx2,+fma`.
bool mindProcessorHas(MlirStringRef triple, MlirStringRef processor, MlirStringRef features);

#ifdef __cplusplus
}
#endif

#endif
