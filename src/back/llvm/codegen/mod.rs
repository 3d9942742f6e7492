//! From LLVM IR to machine code, files and loaded code.

mod archive;
mod data;
mod generator;
mod jit;
mod link;
mod wasm;

pub use archive::archive;
pub use data::{Binary, fill_sections, reserve_sections};
pub use generator::Generator;
pub use jit::Jit;
pub use link::{executable, shared_library};
pub use wasm::wasm_module;
