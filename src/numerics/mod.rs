//! What each operation computes, to the bit, written once for the interpreter and both code generators.

mod activation;
pub mod composite;
mod elementwise;
mod evaluator;
mod functions;
mod num;
pub mod order;
mod prim;
mod random;
mod traits;

pub use elementwise::{canonical_nan, combine, elementwise, identity};
pub use evaluator::Evaluator;
pub use functions::expand;
pub use prim::Prim;
pub use random::{normal, uniform};
pub use traits::{Arithmetic, Machine, MathFn};
