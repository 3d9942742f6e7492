//! Checking for an editor: it goes on after syntax errors, and keeps the shape of every expression and variable.

use super::expressions::lowerer::Lowerer;
use super::module::entries::Entries;
use super::observer::Observer;
use super::source::program::{Importer, Program};
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use rustc_hash::FxHashMap;
use std::sync::atomic::AtomicBool;

pub struct Analysis {
    pub diagnostics: Vec<Diagnostic>,
    pub shapes: FxHashMap<Span, Vec<String>>,
}

/// Stops early once `cancelled` is set.
pub fn analyze(sources: &mut Sources, file: FileId, importer: &mut dyn Importer, cancelled: &AtomicBool) -> Analysis {
    let mut diagnostics = Vec::new();
    let program = Program::load(sources, file, importer, &mut diagnostics);
    let mut lowerer = Lowerer::for_program(sources, &program);
    lowerer.observer = Some(Observer::new(file, cancelled));
    super::lower(&mut lowerer, &Entries::Check, &mut diagnostics);
    let seen = lowerer.observer.take().into_iter().flat_map(|observer| observer.seen);
    let shapes = seen.map(|(span, values)| (span, values.iter().map(|value| lowerer.describe(value)).collect()));
    Analysis { diagnostics, shapes: shapes.collect() }
}
