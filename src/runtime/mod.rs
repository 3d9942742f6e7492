//! Joins generated code with the runtime, and wraps its entries for an executable, a C library or this process.

pub mod abi;

pub use abi::{Entry, Program, Service};
