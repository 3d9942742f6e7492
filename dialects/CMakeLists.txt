# The mind dialect as a static library. build.rs runs this, and the crate mlir-sys links MLIR itself.
cmake_minimum_required(VERSION 3.18)
project(MindDialect LANGUAGES CXX)

set(LLVM_PREFIX "/usr/lib/llvm-22" CACHE PATH "Where LLVM and MLIR 22 are installed")
set(MIND_OPS "" CACHE FILEPATH "The ODS of the ops, which ods.rs writes")
include("${PROJECT_SOURCE_DIR}/../cmake/MindTableGen.cmake")

add_library(MindDialect STATIC lib/CApi.cpp lib/Iree.cpp lib/Ops.cpp)
target_sources(MindDialect PRIVATE lib/Plugin.cpp lib/Rewrites.cpp lib/Rules.cpp)
if(MIND_LINKER)
  target_sources(MindDialect PRIVATE lib/Linker.cpp)
endif()
mind_tablegen(MindDialect "${PROJECT_SOURCE_DIR}/include/Mind/Dialect.td" dialect-decls Dialect.h.inc)
mind_tablegen(MindDialect "${PROJECT_SOURCE_DIR}/include/Mind/Dialect.td" dialect-defs Dialect.cpp.inc)
mind_tablegen(MindDialect "${MIND_OPS}" op-decls Ops.h.inc)
mind_tablegen(MindDialect "${MIND_OPS}" op-defs Ops.cpp.inc)

set_target_properties(MindDialect PROPERTIES CXX_STANDARD 17 POSITION_INDEPENDENT_CODE ON)
target_include_directories(MindDialect PRIVATE include)
target_include_directories(MindDialect SYSTEM PRIVATE "${MLIR_INCLUDE_DIR}" "${PROJECT_BINARY_DIR}")
target_compile_definitions(MindDialect PRIVATE NDEBUG)
target_compile_options(MindDialect PRIVATE -fno-exceptions -fno-rtti -ffunction-sections -g0)

install(TARGETS MindDialect ARCHIVE DESTINATION lib)
