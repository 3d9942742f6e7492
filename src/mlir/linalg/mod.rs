//! `structured::Module` in upstream dialects on tensors, and back.
//!
//! The text means the same to any MLIR tool, up to the order of sums. What only mindc needs rides in discardable
//! attributes, and reading gives back the nests that were written: no more fills, copies or uses of a tensor.
//!
//! The reader takes only what the writer has just written, and believes it. Any other linalg is for `front::mlir`.

mod affine;
pub mod attributes;
mod clean_up;
pub mod lines;
mod read;
mod read_nest;
mod read_tensor;
mod reader;
mod scalars;
pub mod whole;
mod write;
mod write_nest;
mod writer;

pub use clean_up::clean_up;
pub use read::read;
pub use write::write;
