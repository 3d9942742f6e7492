//! A compiler for the MIND tensor language.
//!
#![doc = include_str!("../docs/rust.md")]

mod api;
mod artifact;
mod back;
#[doc(hidden)]
pub mod cli;
mod cpu;
mod data;
mod diagnostics;
mod driver;
mod format;
mod forms;
mod front;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
#[deny(clippy::wildcard_enum_match_arm)]
mod interp;
#[deny(clippy::wildcard_enum_match_arm)]
mod ir;
#[deny(clippy::wildcard_enum_match_arm)]
mod lower;
mod lsp;
#[cfg(feature = "llvm")]
mod mlir;
#[cfg(all(feature = "plugin", not(feature = "llvm")))]
#[path = "mlir/dialect/rules.rs"]
mod mlir;
#[deny(clippy::wildcard_enum_match_arm)]
mod numerics;
#[deny(clippy::wildcard_enum_match_arm)]
mod passes;
mod plan;
mod syntax;
mod target;

pub use api::{Backend, Compiler, Element, Error, Program, Tensor};
pub use half::{bf16, f16};
