// lld inside mindc, so that a wheel needs no other program.

#include "lld/Common/Driver.h"
#include "llvm/Support/raw_ostream.h"

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

extern "C" int mindRunLinker(const char *const *args, size_t count) {
  const lld::DriverDef drivers[] = {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}};
  int status = lld::lldMain({args, count}, llvm::outs(), llvm::errs(), drivers).retCode;
  llvm::outs().flush();
  return status;
}
