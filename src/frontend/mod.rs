//! From `.mind` source to an [`IRModule`], by running the syntax tree on values that stand for tensors.
//!
//! Checking and lowering are one pass. Structs, tuples, arrays and closures exist only in it; a function becomes one
//! function of the IR for each set of argument types. Extents are polynomials (`sizes`), and element types are
//! variables (`dtypes`) that `finish` settles.

mod body;
mod branches;
mod builtins;
mod calls;
mod conform;
mod derivatives;
mod dtypes;
mod entries;
mod expressions;
mod finish;
mod foreign;
mod guards;
mod indexing;
mod instances;
mod integers;
mod literals;
mod loops;
mod lowerer;
mod operators;
mod program;
mod scan;
mod sizes;
mod statements;
#[cfg(test)]
mod tests;
mod tidy;
mod types;
mod value;
mod variables;

use crate::diagnostics::{Diagnostic, FileId, Severity, Sources, Span};
use crate::ir::{self, IRModule};
use lowerer::Lowerer;
use program::Program;
use rustc_hash::FxHashSet;

/// Which functions become the module's entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entries {
    Named(Vec<String>),
    /// `main`, and every `pub fn` whose parameter types are concrete. In a file with neither, every function counts.
    Public,
    /// The `#[test]` functions, in the order of the source.
    Tests,
    /// `main` and the `pub fn`s, of which there may be none.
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
    sources: &mut Sources,
    file: FileId,
    entries: &Entries,
    importer: &mut dyn Importer,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<IRModule> {
    let before = diagnostics.len();
    let program = Program::load(sources, file, importer, diagnostics);
    // What is left of a file with syntax errors would only give false ones.
    if diagnostics[before..].iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
        return None;
    }
    let mut lowerer = Lowerer::new(sources, &program);
    let module = lowerer.lower_program(entries).ok().and_then(|entries| lowerer.finish(&entries));
    let mut errors = lowerer.diagnostics;
    errors.extend(module.as_ref().and_then(|module| ir::verify(module).err()));
    let module = module.filter(|_| errors.is_empty());
    // A function that is lowered for several calls meets its errors several times.
    let mut seen = FxHashSet::default();
    errors.retain(|error| error.span == Span::NONE || seen.insert((error.span, error.code)));
    errors.sort_by_key(|error| (error.span.file, error.span.start));
    diagnostics.extend(errors);
    module
}
