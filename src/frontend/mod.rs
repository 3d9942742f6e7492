//! From `.mind` source to an [`IRModule`].

use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::ir::IRModule;

/// Which functions become the module's entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entries {
    Named(Vec<String>),
    /// `main`, and every `pub fn` whose parameter types are concrete.
    Public,
    /// The `#[test]` functions, in the order of the source.
    Tests,
    /// Like [`Entries::Public`], but a file with no entry is fine.
    Check,
}

pub enum Imported {
    Source(FileId),
    /// Its entries can be called.
    Module(IRModule),
}

/// Finds the files that a program imports.
pub trait Importer {
    /// The same file gives the same [`FileId`].
    fn import(
        &mut self,
        sources: &mut Sources,
        from: FileId,
        path: &str,
        span: Span,
    ) -> Result<Imported, Vec<Diagnostic>>;
}

/// Checks a program and lowers it. `None` after errors; they and any warnings go to `diagnostics`.
pub fn compile(
    _sources: &mut Sources,
    _file: FileId,
    _entries: &Entries,
    _importer: &mut dyn Importer,
    _diagnostics: &mut Vec<Diagnostic>,
) -> Option<IRModule> {
    todo!()
}
