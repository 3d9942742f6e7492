//! Joins generated code with the runtime, and wraps its entries for an executable, a C library or this process.

pub mod abi;
pub mod hosted;

pub use abi::{Entry, Program, Service};

use crate::backend::Target;
use crate::diagnostics::Diagnostic;
use crate::ir::IRModule;
use crate::lir;
use bytes::Bytes;

/// Who calls the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The kernel starts its one entry. It imports nothing.
    Executable,
    /// C code calls `mind_FN`. It imports from libc.
    Library,
    /// This process loads it, and calls it through [`hosted::call`]. It imports from libc.
    Hosted,
}

/// Fails when an entry cannot be offered in this form.
pub fn link(_: Program, _: Form, _: &Target, _evidence: Option<Vec<Bytes>>) -> Result<lir::Module, Diagnostic> {
    todo!()
}

/// The C header of a library with the entries of this module.
pub fn header(_: &IRModule) -> String {
    todo!()
}
