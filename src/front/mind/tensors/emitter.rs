//! The state that ops are added to, and the limits on how much may be.

use super::body::Body;
use crate::diagnostics::{Code, Diagnostic, FileId, Span};
use crate::front::mind::source::def::Def;
use crate::front::mind::values::dtypes::{DTypes, TypeVar};
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::Val;
use crate::ir::{Builder, DType, Extent, Symbolic, Type, Value};
use crate::syntax::MAX_NESTING;
use crate::syntax::ast;

const MAX_ERRORS: usize = 50;
/// How deep calls may nest while they are specialised.
const MAX_CALL_DEPTH: usize = 1000;
/// How deep expressions and types may nest, counted across those calls. It bounds the stack.
const MAX_TOTAL_DEPTH: usize = 10_000;
/// How many values one tuple, array or struct may hold.
pub const MAX_WEIGHT: usize = 1 << 17;
/// The work that any program may take, and what it may take on top for each byte of its source.
const BASE_FUEL: usize = 1 << 21;
const FUEL_PER_BYTE: usize = 16;

/// It knows no variables and evaluates no source.
pub struct Emitter<'a> {
    pub diagnostics: Vec<Diagnostic>,
    /// They may repeat.
    pub warnings: Vec<Diagnostic>,
    pub dtypes: DTypes,
    pub body: Body<'a>,
    /// Given to new instructions and errors.
    pub span: Span,
    /// The calls being lowered, with their places.
    pub calls: Vec<(Def<'a, ast::Function>, Span)>,
    /// The function of the library that the user's code has called, while that is being lowered.
    pub library_call: Option<&'a str>,
    /// One error is enough for such a call: any more would follow from it.
    pub library_call_failed: bool,
    depth: usize,
    pub fuel: usize,
}

impl<'a> Emitter<'a> {
    pub fn new(source_bytes: usize) -> Emitter<'a> {
        Emitter {
            diagnostics: Vec::new(),
            warnings: Vec::new(),
            dtypes: DTypes::default(),
            body: Body::new("", false),
            span: Span::NONE,
            calls: Vec::new(),
            library_call: None,
            library_call_failed: false,
            depth: 0,
            fuel: BASE_FUEL + FUEL_PER_BYTE * source_bytes,
        }
    }

    pub fn spend(&mut self, work: usize) {
        self.fuel = self.fuel.saturating_sub(work);
    }

    pub fn check_limits(&mut self) -> Lowered<'a, ()> {
        self.spend(1);
        if self.fuel == 0 {
            Err(self.exceed("the program grows too large as its functions, loops and types are expanded"))
        } else if self.calls.len() > MAX_CALL_DEPTH {
            Err(self.exceed(format!("calls are nested more than {MAX_CALL_DEPTH} deep as they are specialised")))
        } else if self.depth > MAX_TOTAL_DEPTH {
            Err(self.exceed(format!("calls, expressions and types are nested more than {MAX_TOTAL_DEPTH} deep")))
        } else {
            Ok(())
        }
    }

    /// Refuses a value that would take too long to walk through, and pays for one walk.
    pub fn bounded(&mut self, value: Val<'a>) -> Lowered<'a> {
        self.spend(value.as_group().map_or(0, |group| group.items.len() / 8));
        match value.as_group() {
            Some(group) if group.weight > MAX_WEIGHT => {
                Err(self.exceed(format!("this has more than {MAX_WEIGHT} parts")))
            }
            Some(group) if group.depth > MAX_NESTING => {
                Err(self.exceed(format!("this value is nested more than {MAX_NESTING} levels deep")))
            }
            _ => Ok(value),
        }
    }

    pub fn exceed(&mut self, message: impl Into<String>) -> Stop<'a> {
        self.report(self.error(Code::LIMIT, message));
        Stop::Aborted
    }

    pub fn error(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, self.span, message)
    }

    /// Keeps the first `count`, before a piece of source is lowered again.
    pub fn take_back_errors(&mut self, count: usize) {
        self.library_call_failed &= self.diagnostics.len() == count;
        self.diagnostics.truncate(count);
    }

    pub fn report(&mut self, mut error: Diagnostic) -> Stop<'a> {
        if self.library_call.is_some() && std::mem::replace(&mut self.library_call_failed, true) {
            return Stop::Failed;
        }
        error.labels.retain(|(span, _)| span.file != FileId::LIBRARY);
        if error.span.file == FileId::LIBRARY {
            error.span = self.span;
        }
        if let Some(name) = self.library_call.filter(|name| !error.message.contains(&format!("`{name}`"))) {
            error = error.note(format!("found in the library's `{name}`"));
        }
        let innermost = self.calls.iter().rfind(|(callee, _)| !callee.file.is_library());
        let outside =
            |span: &Span| span.file != error.span.file || span.start > error.span.start || span.end < error.span.end;
        if let Some((callee, span)) = innermost.filter(|(_, span)| *span != Span::NONE && outside(span)) {
            error = error.label(*span, format!("in this call of `{}`", callee.name.name));
        }
        self.diagnostics.push(error);
        if self.diagnostics.len() < MAX_ERRORS { Stop::Failed } else { Stop::Aborted }
    }
}

/// An [`Emitter`], or something that holds one.
pub trait Located<'a> {
    fn emitter(&mut self) -> &mut Emitter<'a>;

    /// Runs one step of lowering, for the source at `span`. Inside the library, the place stays that of the call.
    fn at<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Lowered<'a, T>) -> Lowered<'a, T>
    where
        Self: Sized,
    {
        let emitter = self.emitter();
        let outer = emitter.span;
        if span.file != FileId::LIBRARY {
            emitter.span = span;
        }
        emitter.depth += 1;
        let lowered = emitter.check_limits().and_then(|()| lower(self));
        self.emitter().depth -= 1;
        self.emitter().span = outer;
        lowered
    }
}

impl<'a> Located<'a> for Emitter<'a> {
    fn emitter(&mut self) -> &mut Emitter<'a> {
        self
    }
}

impl Symbolic for Emitter<'_> {
    type Element = TypeVar;

    fn builder(&mut self) -> &mut Builder {
        &mut self.body.builder
    }

    fn span(&self) -> Span {
        self.span
    }

    fn declare_value(&mut self, dtype: TypeVar, shape: Vec<Extent>) -> Value {
        self.spend(1);
        if !shape.is_empty() {
            self.dtypes.note_use_in_tensor(dtype);
        }
        self.body.dtypes.push(dtype);
        self.body.builder.fresh(Type::new(DType::Bool, shape))
    }

    fn element_of(&self, value: Value) -> TypeVar {
        self.body.dtypes[value.index()]
    }

    fn likely_dtype(&mut self, dtype: TypeVar) -> DType {
        self.dtypes.resolve(dtype)
    }
}
