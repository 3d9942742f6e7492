//! Tensors with NumPy's vocabulary, in which the operators are written. Each method computes what it can at once, and
//! adds ops to the function for the rest.

mod arithmetic;
mod broadcast;
mod casts;
mod control;
mod emitter;
mod fractions;
mod layouts;
mod lists;
mod movement;
mod notes;
mod sequence;
mod sizes;
mod value;

pub use control::Step;
pub use emitter::Emitter;
pub use lists::Lists;
pub use movement::lesser;
pub use notes::{Known, Linear, Notes, Scaled};
pub use sequence::{Packed, Sequence};
pub use value::{Val, fixed, int};
