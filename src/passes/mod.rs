//! Passes from IR to IR. Each takes a module that verifies, and leaves one.

mod autodiff;
mod canonical;
mod draws;
mod names;
mod prepare;
mod specialize;
#[cfg(test)]
mod testing;

pub use autodiff::{differentiate, return_gradients};
pub use canonical::{canonicalize, keep_checks, keep_checks_where, normalize, optimize, remove_dead_code};
pub use draws::{SeedUse, refuse_draws_in_rules, refuse_unseeded_draws, thread_seeds};
pub use prepare::prepare;
pub use specialize::{bind, pin_dims};
