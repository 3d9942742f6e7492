//! From low-level IR through the llvm dialect and LLVM IR to machine code and files. See `docs/mlir.md`.

pub mod codegen;
pub mod dialect;
pub mod exports;
mod machine;
mod pieces;

pub use machine::Machine;
pub use pieces::Pieces;
