//! Gives each op of the IR its run-time checks and its loop nests.

use crate::diagnostics::Sources;
use crate::ir::IRModule;
use crate::structured;

/// `module` is verified, and autodiff has run. Run-time messages name a line if `sources` has it, else the function.
pub fn lower(_module: &IRModule, _sources: &Sources) -> structured::Module {
    todo!()
}
