//! The front ends. Each makes an `IRModule` and imports no other.

pub mod gguf;
pub mod mim;
pub mod mind;
#[cfg(feature = "llvm")]
pub mod mlir;
pub mod onnx;
