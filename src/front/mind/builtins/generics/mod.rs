//! Calls of another language's polymorphic and higher-order functions.

mod callbacks;
mod exchange;
mod instances;
mod linking;
pub mod stored;

pub use instances::call_generic;
