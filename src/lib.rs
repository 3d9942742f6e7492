//! A compiler for the MIND tensor language.

mod api;
pub mod artifact;
pub mod backend;
pub mod cli;
pub mod data;
pub mod diagnostics;
pub mod driver;
pub mod frontend;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
pub mod ir;
pub mod kernels;
pub mod lir;
pub mod lower;
pub mod mim;
pub mod numerics;
pub mod passes;
pub mod runtime;
pub mod structured;
pub mod syntax;

pub use api::{Backend, Compiler, Element, Error, Program, Tensor};
