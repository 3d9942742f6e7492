//! Patterns: what they mean for a type, what they leave out, and whether a value fits them.

pub mod binding;
pub mod case;
pub mod constants;
pub mod coverage;
pub mod resolve;
pub mod trial;
