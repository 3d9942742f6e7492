//! Checking for an editor: it goes on after syntax errors, and tells what stands at each place of one file.

mod checked;
mod completion;
mod damage;
mod imports;
mod meanings;
mod mentions;
mod shapes;
mod sights;
mod symbols;
mod wording;

pub use super::source::library::SOURCES as LIBRARY;
pub use checked::Analysis;
pub use completion::with_name_at;
pub use sights::Sight;
pub use symbols::{Place, Symbol, SymbolKind};

use super::expressions::lowerer::Lowerer;
use super::module::entries::Entries;
use super::observer::Observer;
use super::source::program::{Importer, Program};
use crate::diagnostics::{Diagnostic, FileId, Severity, Sources};
use crate::passes;
use std::sync::atomic::AtomicBool;

/// Gives the errors and warnings too, each at a place in `file`. Once `cancelled` is set, all that it gives is partial.
pub fn analyze(
    mut sources: Sources,
    file: FileId,
    importer: &mut dyn Importer,
    cancelled: &AtomicBool,
) -> (Analysis, Vec<Diagnostic>) {
    let (mut diagnostics, mut found) = (Vec::new(), Vec::new());
    let mut imports = imports::Imports::new(importer);
    let mut program = Program::load(&mut sources, file, &mut imports, &mut diagnostics);
    let damage = damage::salvage(&mut program, &sources, &diagnostics, imports.has_failed);

    let mut lowerer = Lowerer::for_program(&sources, &program);
    lowerer.observer = Some(Observer::new(file, cancelled));
    let module = super::lower(&mut lowerer, &Entries::Check, &mut found);
    let shapes = shapes::gather(lowerer, file, cancelled);
    if let Some(mut module) = module.filter(|_| diagnostics.iter().all(|own| own.severity != Severity::Error)) {
        passes::keep_checks(&mut module);
        found.extend(passes::differentiate(&mut module).err());
    }
    diagnostics.extend(found.into_iter().filter(|error| !damage.explains(error, &sources)));
    let diagnostics = diagnostics.into_iter().filter_map(|own| imports.seen_from(file, own, &sources)).collect();
    (Analysis { sources, program, shapes }, diagnostics)
}
