//! An MLIR context, with its constants, its diagnostics and the spans of its locations.

use super::constants::Constants;
use super::ffi;
use super::ops::{Cursor, Op};
use crate::diagnostics::{Code, Diagnostic, Severity, Sources, Span};
use melior::Context;
use melior::diagnostic::DiagnosticSeverity;
use melior::ir::operation::OperationLike;
use melior::ir::{Location, Module};
use rustc_hash::FxHashMap;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

pub struct Session<'s> {
    /// It is dropped first, since it borrows from `constants`.
    pub context: Context,
    pub constants: Constants,
    pub diagnostics: RefCell<Vec<Diagnostic>>,
    pub sources: &'s Sources,
    timer: &'s dyn Fn(&str, Duration),
    /// Each distinct span is located once, and comes back as it was.
    locations: RefCell<FxHashMap<Span, mlir_sys::MlirLocation>>,
    spans: RefCell<FxHashMap<usize, Span>>,
    /// A panic waits here until the frames of C++ have returned.
    panic: Cell<Option<Box<dyn Any + Send>>>,
}

pub fn timed<T>(timer: &dyn Fn(&str, Duration), step: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    timer(step, start.elapsed());
    result
}

impl<'s> Session<'s> {
    /// Nothing verifies the dialect's ops yet: see [`super::open`].
    pub(super) fn open<T>(
        sources: &'s Sources,
        timer: &'s dyn Fn(&str, Duration),
        work: impl FnOnce(&Session) -> T,
    ) -> T {
        let context = timed(timer, "start MLIR", || {
            ffi::register_passes();
            let context = Context::new_with_threading(false);
            ffi::dialects().iter().for_each(|dialect| _ = dialect.load_dialect(&context));
            context
        });
        let session = Session {
            context,
            constants: Constants::default(),
            diagnostics: RefCell::default(),
            sources,
            timer,
            locations: RefCell::default(),
            spans: RefCell::default(),
            panic: Cell::default(),
        };
        let handler = session.context.attach_diagnostic_handler(|diagnostic| {
            session.record(&diagnostic);
            true
        });
        let result = work(&session);
        session.context.detach_diagnostic_handler(handler);
        session.resume_panic();
        result
    }

    pub fn timed<T>(&self, step: &str, work: impl FnOnce() -> T) -> T {
        timed(self.timer, step, work)
    }

    pub fn verify(&self, module: &Module) -> Result<(), Diagnostic> {
        if self.timed("verify MLIR", || module.as_operation().verify()) { Ok(()) } else { Err(self.first_error()) }
    }

    pub fn run(&self, module: &mut Module, passes: &str) -> Result<(), Diagnostic> {
        let manager = ffi::pass_manager(&self.context, passes, false).expect("the passes are registered");
        manager.enable_verifier(false);
        manager.run(module).map_err(|_| self.first_error())
    }

    /// Why MLIR has just failed.
    pub fn first_error(&self) -> Diagnostic {
        self.resume_panic();
        let first = self.diagnostics.take().into_iter().find(|diagnostic| diagnostic.severity == Severity::Error);
        first.unwrap_or_else(|| Diagnostic::plain("MLIR failed without a message"))
    }

    pub fn location(&self, span: Span) -> Location<'_> {
        let raw = *self.locations.borrow_mut().entry(span).or_insert_with(|| {
            let Some(place) = self.sources.locate(span) else { return Location::unknown(&self.context).to_raw() };
            let raw = Location::new(&self.context, place.file, place.line, place.column).to_raw();
            self.spans.borrow_mut().entry(raw.ptr as usize).or_insert(span);
            raw
        });
        // SAFETY: this context made it.
        unsafe { Location::from_raw(raw) }
    }

    pub fn span(&self, location: Location) -> Span {
        let Some((file, line, column)) = place(location) else { return Span::NONE };
        let find = || self.sources.span_at(file, line, column).unwrap_or(Span::NONE);
        *self.spans.borrow_mut().entry(location.to_raw().ptr as usize).or_insert_with(find)
    }

    /// An error about an op that a reader cannot take.
    pub fn unsupported(&self, op: Op, message: impl Into<String>) -> Diagnostic {
        self.locate(Diagnostic::error(Code::UNSUPPORTED, Span::NONE, message), op.location())
    }

    /// Gives an error that has no place yet that of an op.
    pub fn place(&self, error: Diagnostic, op: Op) -> Diagnostic {
        if error.span == Span::NONE { self.locate(error, op.location()) } else { error }
    }

    pub fn warn(&self, warning: Diagnostic, op: Op) {
        self.diagnostics.borrow_mut().push(self.place(warning, op));
    }

    /// A file that has not been read can only be named.
    pub fn locate(&self, diagnostic: Diagnostic, location: Location) -> Diagnostic {
        match (self.span(location), place(location)) {
            (Span::NONE, Some((file, line, column))) => diagnostic.note(format!("at {file}:{line}:{column}")),
            (span, _) => diagnostic.at(span),
        }
    }

    fn record(&self, reported: &melior::diagnostic::Diagnostic) {
        let mut diagnostic = self.locate(Diagnostic::plain(message(reported)), reported.location());
        if !matches!(reported.severity(), DiagnosticSeverity::Error) {
            diagnostic.severity = Severity::Warning;
        }
        for note in (0..reported.note_count()).flat_map(|index| reported.note(index)) {
            diagnostic = match (message(&note), self.span(note.location())) {
                (text, _) if text.starts_with("see current operation") => continue,
                (text, span) if span == Span::NONE || span == diagnostic.span => diagnostic.note(text),
                (text, span) => diagnostic.label(span, text),
            };
        }
        self.diagnostics.borrow_mut().push(diagnostic);
    }

    /// Does work that C++ has asked for, and tells whether it succeeded.
    pub(super) fn guard(&self, work: impl FnOnce() -> Result<(), Diagnostic>) -> bool {
        match panic::catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => self.diagnostics.borrow_mut().push(error),
            Err(payload) => self.panic.set(Some(payload)),
        }
        false
    }

    fn resume_panic(&self) {
        if let Some(payload) = self.panic.take() {
            panic::resume_unwind(payload);
        }
    }

    /// Makes room in a module that a pass has finished reading.
    pub fn empty<'c>(&'c self, module: Op<'c>) -> Cursor<'c> {
        // SAFETY: what the readers return holds nothing of MLIR's.
        unsafe { ffi::clear(module) };
        Cursor::in_module(&self.context, module)
    }
}

/// The file, the line and the column.
fn place(location: Location<'_>) -> Option<(&str, usize, usize)> {
    match location {
        _ if location.is_file_line_col_range() => Some((
            ffi::identifier_text(location.file_line_col_range_filename()),
            location.file_line_col_range_start_line(),
            location.file_line_col_range_start_column(),
        )),
        _ if location.is_name() => place(location.name_child_location()),
        _ if location.is_call_site() => place(location.call_site_callee()),
        _ if location.is_fused() && location.fused_num_locations() > 0 => place(location.fused_location(0)),
        _ => None,
    }
}

fn message(diagnostic: &melior::diagnostic::Diagnostic) -> String {
    let mut text = String::new();
    // It stops at bytes that are not UTF-8.
    let _ = write!(text, "{diagnostic}");
    text
}
