//! `.mlir` files as programs. `lit-tests/input` shows what each op becomes.

#[cfg(feature = "llvm")]
mod nests;
#[cfg(feature = "llvm")]
mod programs;
#[cfg(feature = "llvm")]
mod scalars;

#[cfg(not(feature = "llvm"))]
#[test]
fn reading_mlir_needs_llvm() {
    let folder = crate::support::Folder::new();
    folder.write("case.mlir", "module {}");
    folder.mindc(&["run", "case.mlir"]).fails_with(&["E6002", "reading MLIR needs the LLVM back end"]);
}
