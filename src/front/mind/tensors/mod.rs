//! Operations on values, which add ops to the function being built. Nothing here evaluates source.

pub mod arithmetic;
pub mod arrangement;
pub mod body;
pub mod conform;
pub mod constants;
pub mod draws;
pub mod emitter;
pub mod errors;
pub mod functions;
pub mod gradients;
mod halves;
pub mod integers;
pub mod joins;
pub mod operators;
pub mod pairing;
pub mod picks;
pub mod products;
pub mod slices;
pub mod subscripts;
pub mod tags;
