//! The files of the reference MIND compiler: its mic@3 (versions 1 to 3), its mic@1, and the older mic@2 and MIC-B.
//!
//! Nothing outside this module knows these formats, and mindc never writes a program in them.

mod check;
mod decode;
mod import;
pub mod legacy;
mod listing;
mod module;
mod ops;
mod schema;
#[cfg(test)]
mod tests;

pub use listing::read_listing;
pub use module::Module;

use super::wire::Parsed;
use crate::diagnostics::Diagnostic;

fn fail<T>(message: impl Into<String>) -> Parsed<T> {
    Err(Diagnostic::plain(message))
}
