//! Entries with pinned dimensions and bound parameters.

use crate::diagnostics::Diagnostic;
use crate::ir::{FuncId, IRModule, Tensor};

/// Gives dimensions a size in every entry that has them. It is an error if no entry has one of the names.
pub fn pin_dims(_: &mut IRModule, _sizes: &[(String, i64)]) -> Result<(), Diagnostic> {
    todo!()
}

/// Turns the parameters of an entry that have these paths into constants, and pins the dimensions that their shapes fix.
pub fn bind(_: &mut IRModule, _entry: FuncId, _values: &[(String, Tensor)]) -> Result<(), Diagnostic> {
    todo!()
}
