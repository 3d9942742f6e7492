# Finds the two parts of MLIR that the dialect needs, under LLVM_PREFIX: its headers and mlir-tblgen.
# MLIR's own package file would also insist on every library and tool of the LLVM project.

find_path(MLIR_INCLUDE_DIR mlir/IR/OpBase.td PATHS "${LLVM_PREFIX}/include" NO_DEFAULT_PATH REQUIRED)
find_program(MLIR_TABLEGEN mlir-tblgen PATHS "${LLVM_PREFIX}/bin" NO_DEFAULT_PATH REQUIRED)

# Makes `output` from the ODS file `source` with one of mlir-tblgen's generators, as a source of `target`.
function(mind_tablegen target source generator output)
  file(GLOB definitions "${PROJECT_SOURCE_DIR}/include/Mind/*.td")
  add_custom_command(
    OUTPUT "${PROJECT_BINARY_DIR}/${output}"
    COMMAND "${MLIR_TABLEGEN}" "-gen-${generator}" -dialect=mind "${source}"
            -I "${MLIR_INCLUDE_DIR}" -I "${PROJECT_SOURCE_DIR}/include" -o "${PROJECT_BINARY_DIR}/${output}"
    DEPENDS ${definitions} "${source}"
    VERBATIM)
  target_sources(${target} PRIVATE "${PROJECT_BINARY_DIR}/${output}")
endfunction()
