//! Building with symbolic sizes, for all front ends.
//!
//! The IR knows an extent only as a number or `?`. While a function is built, each is also a polynomial over run-time
//! integers, so that `h * w` is known to equal `w * h`, broadcasting can be spelt out, and needless checks are dropped.

mod bounds;
mod build;
mod facts;
mod rules;
mod shaped;
mod shapes;
mod size;

pub use bounds::Bounds;
pub use build::Symbolic;
pub use facts::Facts;
pub use rules::infer_sizes;
pub use rules::span;
pub use shaped::{Shaped, shape_error};
pub use shapes::{PartialShape, broadcast_shapes, common_shape, partial, show_shape};
pub use size::{MAX_SIZE_WEIGHT, Size, Symbol};
