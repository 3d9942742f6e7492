//! Passes from IR to IR. Each takes a module that verifies, and leaves one.

mod autodiff;
mod call_graph;
mod canonical;
mod names;
mod prepare;
mod specialize;
#[cfg(test)]
mod testing;

pub use autodiff::{differentiate, return_gradients};
pub use call_graph::{CallGraph, recursive_functions, strongly_connected};
pub use canonical::{Guards, canonicalize, normalize, optimize, remove_dead_code};
pub use prepare::prepare;
pub use specialize::{bind, pin_dims};
