//! A compiler for the MIND tensor language.
//!
#![doc = include_str!("../docs/rust.md")]

mod api;
mod artifact;
mod backend;
#[doc(hidden)]
pub mod cli;
mod data;
mod diagnostics;
mod driver;
mod frontend;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod ir;
mod kernels;
mod lir;
mod lower;
mod mim;
mod numerics;
mod passes;
mod runtime;
mod structured;
mod syntax;

pub use api::{Backend, Compiler, Element, Error, Program, Tensor};
