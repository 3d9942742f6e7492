//! An MLIR context, with what the dialect's verifiers and its two passes need.

use super::constants::Constants;
use super::ffi::{self, Host, Request};
use super::llvm::{self, Data, Detached};
use super::machine::Machine;
use super::ops::{Cursor, Op};
use super::{dialect, linalg};
use crate::diagnostics::{Code, Diagnostic, Severity, Sources, Span};
use crate::lir::Linkage;
use crate::runtime::{self, Form};
use crate::{ir, kernels, lower, passes};
use bytes::Bytes;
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

/// What `mind-generate-kernels` is to make.
pub struct Goal {
    pub form: Form,
    pub data: Data,
    pub evidence: Option<Vec<Bytes>>,
}

impl Goal {
    pub const LIBRARY_TEXT: Goal = Goal { form: Form::Library, data: Data::Inline, evidence: None };
}

/// What `mind-generate-kernels` leaves beside the module.
#[derive(Default)]
pub struct Generated {
    pub constants: Vec<Detached>,
    pub exports: Vec<String>,
    /// What the host must call before it unloads the code.
    pub finalizer: Option<String>,
}

pub struct Session<'s> {
    /// It is dropped first, since it borrows from `constants`.
    pub context: Context,
    pub constants: Constants,
    pub diagnostics: RefCell<Vec<Diagnostic>>,
    pub generated: RefCell<Generated>,
    sources: &'s Sources,
    machine: &'s Machine,
    goal: Goal,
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
    pub fn open<T>(
        sources: &'s Sources,
        machine: &'s Machine,
        goal: Goal,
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
            generated: RefCell::default(),
            sources,
            machine,
            goal,
            timer,
            locations: RefCell::default(),
            spans: RefCell::default(),
            panic: Cell::default(),
        };
        // SAFETY: the session stays here until its context is gone, and threading is off.
        unsafe { ffi::set_host(&session.context, &session) };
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

    fn resume_panic(&self) {
        if let Some(payload) = self.panic.take() {
            panic::resume_unwind(payload);
        }
    }

    fn convert_to_linalg<'c>(&'c self, op: Op<'c>) -> Result<(), Diagnostic> {
        let module = self.timed("read mind dialect", || {
            let mut module = dialect::read(self, op)?;
            ir::verify(&module)?;
            passes::differentiate(&mut module).map(|()| module)
        })?;
        let lowered = self.timed("lower", || lower::lower(&module, self.sources));
        self.timed("write linalg", || linalg::write(self, self.empty(op), &lowered));
        Ok(())
    }

    fn generate_kernels<'c>(&'c self, op: Op<'c>) -> Result<(), Diagnostic> {
        let (target, goal) = (&self.machine.target, &self.goal);
        let structured = self.timed("read linalg", || linalg::read(self, op))?;
        let program = self.timed("generate kernels", || kernels::generate(structured, target));
        let mut module =
            self.timed("add runtime", || runtime::link(program, goal.form, target, goal.evidence.clone()))?;
        let finalizer = module.finalizer.take_if(|_| goal.form == Form::Hosted).map(|finalizer| {
            let function = &mut module.functions[finalizer.0 as usize];
            function.linkage = Linkage::Exported;
            function.name.clone()
        });
        let constants =
            self.timed("write llvm dialect", || llvm::write(self.empty(op), &module, self.machine, goal.data))?;
        let exported = module.functions.into_iter().filter(|function| function.linkage == Linkage::Exported);
        self.generated.replace(Generated {
            constants,
            exports: exported.map(|function| function.name).collect(),
            finalizer,
        });
        Ok(())
    }

    /// Makes room in a module that a pass has finished reading.
    fn empty<'c>(&'c self, module: Op<'c>) -> Cursor<'c> {
        // SAFETY: what the readers return holds nothing of MLIR's.
        unsafe { ffi::clear(module) };
        Cursor::in_module(&self.context, module)
    }
}

impl Host for Session<'_> {
    fn serve<'c>(&'c self, request: Request, op: Op<'c>) -> bool {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| match request {
            Request::VerifyOp => dialect::verify(self, op),
            Request::ConvertToLinalg => self.convert_to_linalg(op),
            Request::GenerateKernels => self.generate_kernels(op),
        }));
        match outcome {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => self.diagnostics.borrow_mut().push(error),
            Err(payload) => self.panic.set(Some(payload)),
        }
        false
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
