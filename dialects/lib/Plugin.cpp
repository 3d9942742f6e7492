// What `mlir-opt --load-dialect-plugin` asks for.

#include "Mind/Dialect.h"

#include "llvm/Config/llvm-config.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "mind", LLVM_VERSION_STRING,
          [](mlir::DialectRegistry *registry) { registry->insert<mind::MindDialect>(); }};
}
