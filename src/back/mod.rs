//! The back ends: from low-level IR to bytes.

#[cfg(feature = "llvm")]
pub mod llvm;
pub mod native;
