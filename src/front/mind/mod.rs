//! From `.mind` source to an [`IRModule`], by running the syntax tree on values that stand for tensors.
//!
//! Checking and lowering are one pass. Structs, enums, tuples, arrays and closures exist only in it; a function becomes one
//! function of the IR for each set of argument types. Extents are polynomials ([`ir::Size`]), and element types are
//! variables that are settled at the end.
//!
//! The folders are levels, from the bottom: `source`, `values`, `tensors`, `builtins`, `expressions`, `statements`,
//! `module`, `analysis`. No file imports from, or calls a method of, one that uses it.

pub mod analysis;
mod builtins;
mod expressions;
mod module;
mod observer;
mod source;
mod statements;
mod tensors;
#[cfg(test)]
mod tests;
mod values;

pub use module::entries::Entries;
pub use source::program::{Imported, Importer, NoImports};

use crate::diagnostics::{Diagnostic, FileId, Severity, Sources, Span};
use crate::ir::{self, IRModule};
use expressions::lowerer::Lowerer;
use rustc_hash::FxHashSet;
use source::program::Program;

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
    lower(&mut Lowerer::for_program(sources, &program), entries, diagnostics)
}

fn lower(lowerer: &mut Lowerer, entries: &Entries, diagnostics: &mut Vec<Diagnostic>) -> Option<IRModule> {
    let module = lowerer.lower_program(entries).ok().and_then(|entries| lowerer.finish(&entries));
    let mut errors = std::mem::take(&mut lowerer.diagnostics);
    errors.extend(module.as_ref().and_then(|module| ir::verify(module).err()));
    let module = module.filter(|_| errors.is_empty());
    errors.append(&mut lowerer.warnings);
    // A function that is lowered for several calls meets its errors several times.
    let mut seen = FxHashSet::default();
    errors.retain(|error| error.span == Span::NONE || seen.insert((error.span, error.code)));
    errors.sort_by_key(|error| (error.span.file, error.span.start));
    diagnostics.extend(errors);
    module
}
