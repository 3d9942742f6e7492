//! MLIR as a format: a context, and the forms of a program written into it and read back. See `docs/mlir.md`.

pub mod constants;
pub mod dialect;
pub mod ffi;
pub mod functions;
mod host;
pub mod linalg;
pub mod ops;
pub mod scalar;
pub mod session;
pub mod signs;
pub mod types;

pub use host::{Passes, open};
pub use session::Session;
