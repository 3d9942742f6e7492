//! Writes a computation on one element as the IR's ops on whole tensors. Nothing here knows MLIR.

mod emitter;
mod flow;
mod integers;
mod linear;
mod lines;
mod load;
mod product;
mod shape;
mod value;
mod windows;

pub use emitter::Emitter;
pub use flow::{Slot, knowing};
pub use integers::{Domain, storage};
pub use shape::{Raised, Range, loops_of};
pub use value::{Axis, Field};
pub use windows::Windows;
