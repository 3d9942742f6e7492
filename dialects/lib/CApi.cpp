#include "Mind/Dialect.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

LogicalResult mind::askHost(MindRequest request, Operation *op) {
  auto *dialect = op->getContext()->getLoadedDialect<MindDialect>();
  if (!dialect || !dialect->host.serve)
    return op->emitError("the mind dialect has no host");
  return success(dialect->host.serve(dialect->host.data, request, wrap(op)));
}

namespace {
/// A pass whose work the host does. MLIR's C API can make such a pass, but cannot register it by name.
template <typename Self, MindRequest request> struct HostPass : PassWrapper<Self, OperationPass<ModuleOp>> {
  void runOnOperation() override {
    if (failed(mind::askHost(request, this->getOperation())))
      this->signalPassFailure();
  }
};

struct ConvertToLinalg : HostPass<ConvertToLinalg, MindConvertToLinalg> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ConvertToLinalg)
  StringRef getArgument() const override { return "convert-mind-to-linalg"; }
  StringRef getDescription() const override { return "Lower the mind dialect to linalg on tensors"; }
};

struct GenerateKernels : HostPass<GenerateKernels, MindGenerateKernels> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(GenerateKernels)
  StringRef getArgument() const override { return "mind-generate-kernels"; }
  StringRef getDescription() const override { return "Fuse, tile and vectorise linalg into the llvm dialect"; }
};
} // namespace

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Mind, mind, mind::MindDialect)

void mindSetHost(MlirContext context, MindHost host) {
  unwrap(context)->getOrLoadDialect<mind::MindDialect>()->host = host;
}

void mindRegisterPasses() {
  PassRegistration<ConvertToLinalg>();
  PassRegistration<GenerateKernels>();
}

MlirPassManager mindNestingPassManagerCreate(MlirContext context) {
  return wrap(new PassManager(unwrap(context), ModuleOp::getOperationName(), PassManager::Nesting::Implicit));
}

MlirModule mindModuleParse(MlirContext context, MlirStringRef source, MlirStringRef name) {
  return wrap(parseSourceString<ModuleOp>(unwrap(source), ParserConfig(unwrap(context)), unwrap(name)).release());
}

MlirStringRef mindResourceBytes(MlirAttribute attribute) {
  AsmResourceBlob *blob = cast<DenseResourceElementsAttr>(unwrap(attribute)).getRawHandle().getBlob();
  return blob ? mlirStringRefCreate(blob->getData().data(), blob->getData().size()) : mlirStringRefCreate(nullptr, 0);
}

bool mindProcessorHas(MlirStringRef tripleName, MlirStringRef processor, MlirStringRef features) {
  llvm::Triple triple(unwrap(tripleName));
  std::string error;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return false;
  using Info = std::unique_ptr<llvm::MCSubtargetInfo>;
  // Asking about an unknown processor would print a warning.
  return Info(target->createMCSubtargetInfo(triple, "", ""))->isCPUStringValid(unwrap(processor)) &&
         Info(target->createMCSubtargetInfo(triple, unwrap(processor), ""))->checkFeatures(unwrap(features));
}
