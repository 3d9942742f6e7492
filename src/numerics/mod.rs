//! What each operation computes, to the bit, written once for the interpreter and both code generators.

pub mod blocks;
mod casts;
mod coefficients;
pub mod composite;
mod elementwise;
mod evaluator;
mod exponential;
mod float;
mod functions;
mod gelu;
pub mod lines;
mod logarithm;
mod num;
pub mod order;
mod power;
mod prim;
mod random;
pub mod stored;
#[cfg(test)]
mod tests;
mod traits;
mod trigonometry;

pub use elementwise::{accumulate, canonical_nan, combine, elementwise, identity};
pub use evaluator::Evaluator;
pub use exponential::decay;
pub use functions::expand;
pub use prim::Prim;
pub use random::{normal, uniform};
pub use traits::{Arithmetic, Machine, MathFn};
