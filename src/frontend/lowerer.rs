//! The state of lowering, its limits, and how it reports errors.

use super::body::{Body, Draft};
use super::branches::Ending;
use super::dtypes::{DTypes, TypeVar};
use super::instances::Instances;
use super::program::{Definition, FileIndex, FileScope, Program};
use super::scan::{self, Summary};
use super::sizes::show_shape;
use super::value::{Def, Kind, Tensor, Val};
use super::variables::Frame;
use crate::diagnostics::{Code, Diagnostic, Sources, Span};
use crate::ir::{DType, Value};
use crate::syntax::{MAX_NESTING, ast};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use std::fmt::Display;
use std::rc::Rc;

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

/// Why an expression gave no value.
pub enum Stop<'a> {
    /// An error has been reported, here or where a [`Val::Unknown`] came from. Lowering goes on.
    Failed,
    /// `break`, `continue` or `return`.
    Exit(Box<Ending<'a>>),
    /// A value must be known at compile time. The calls around it try again, specialised for their constants.
    NeedsConstant(Box<Diagnostic>),
    /// A limit has been reported.
    Aborted,
}

pub type Lowered<'a, T = Val<'a>> = Result<T, Stop<'a>>;

pub struct Lowerer<'a> {
    pub sources: &'a Sources,
    pub program: &'a Program,
    /// By file.
    pub scopes: Vec<FileScope<'a>>,
    pub diagnostics: Vec<Diagnostic>,
    pub dtypes: DTypes,
    /// By symbol, its value in the function that it belongs to. A name that is still to be inferred has none.
    pub symbols: Vec<Option<Value>>,
    /// By `FuncId`. A function that is being lowered has `None`.
    pub drafts: Vec<Option<Draft<'a>>>,
    pub instances: Instances<'a>,
    pub body: Body<'a>,
    pub frame: Frame<'a>,
    /// Given to new instructions and errors.
    pub span: Span,
    /// The calls being lowered, with their places.
    pub calls: Vec<(Def<'a, ast::Function>, Span)>,
    /// Every function and closure that has been seen, and whether its body has been checked.
    pub functions: IndexMap<Def<'a, ast::Function>, (Val<'a>, bool)>,
    /// The constants being evaluated.
    pub constants: Vec<Def<'a, ast::Const>>,
    /// Whether any function has a guard yet.
    pub has_guards: bool,
    /// The position of a call in here is its seed.
    pub unseeded_calls: IndexSet<Span>,

    summaries: FxHashMap<Def<'a, ast::Function>, Rc<Summary<'a>>>,
    depth: usize,
    pub fuel: usize,
}

impl<'a> Lowerer<'a> {
    pub fn new(sources: &'a Sources, program: &'a Program) -> Lowerer<'a> {
        let mut diagnostics = Vec::new();
        Lowerer {
            sources,
            program,
            scopes: (0..program.files.len()).map(|file| program.scope(file, &mut diagnostics)).collect(),
            diagnostics,
            dtypes: DTypes::default(),
            symbols: Vec::new(),
            drafts: Vec::new(),
            instances: Instances::default(),
            body: Body::default(),
            frame: Frame::default(),
            span: Span::NONE,
            calls: Vec::new(),
            functions: IndexMap::new(),
            constants: Vec::new(),
            has_guards: false,
            unseeded_calls: scan::unseeded_calls(program.files.iter().flat_map(|file| &file.items)),

            summaries: FxHashMap::default(),
            depth: 0,
            fuel: BASE_FUEL + FUEL_PER_BYTE * program.bytes,
        }
    }

    pub fn definition(&self, file: FileIndex, name: &str) -> Option<Definition<'a>> {
        self.scopes[file].get(name).copied()
    }

    pub fn summary(&mut self, def: Def<'a, ast::Function>) -> Rc<Summary<'a>> {
        self.summaries.entry(def).or_insert_with(|| Rc::new(scan::summarize(def.ast))).clone()
    }

    /// Runs one step of lowering, for the source at `span`.
    pub fn at<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Lowered<'a, T>) -> Lowered<'a, T> {
        let outer = std::mem::replace(&mut self.span, span);
        self.depth += 1;
        let lowered = self.check_limits().and_then(|()| lower(self));
        self.depth -= 1;
        self.span = outer;
        lowered
    }

    pub fn spend(&mut self, work: usize) {
        self.fuel = self.fuel.saturating_sub(work);
    }

    fn check_limits(&mut self) -> Lowered<'a, ()> {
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

    pub fn report(&mut self, mut error: Diagnostic) -> Stop<'a> {
        let outside =
            |span: &Span| span.file != error.span.file || span.start > error.span.start || span.end < error.span.end;
        if let Some((callee, span)) = self.calls.last().filter(|(_, span)| *span != Span::NONE && outside(span)) {
            error = error.label(*span, format!("in this call of `{}`", callee.name.name));
        }
        self.diagnostics.push(error);
        if self.diagnostics.len() < MAX_ERRORS { Stop::Failed } else { Stop::Aborted }
    }

    pub fn fail<T>(&mut self, code: Code, message: impl Into<String>) -> Lowered<'a, T> {
        Err(self.report(self.error(code, message)))
    }

    pub fn fail_with_hint<T>(&mut self, code: Code, message: impl Into<String>, hint: impl Display) -> Lowered<'a, T> {
        Err(self.report(self.error(code, message).help(hint)))
    }

    /// An error that shows where the shape of each tensor comes from.
    pub fn shape_error(&self, code: Code, message: impl Into<String>, tensors: &[&Tensor]) -> Diagnostic {
        let elsewhere = tensors.iter().filter(|tensor| ![self.span, Span::NONE].contains(&tensor.origin));
        elsewhere.fold(self.error(code, message), |error, tensor| {
            error.label(tensor.origin, format!("the shape {} comes from here", show_shape(&tensor.shape)))
        })
    }

    pub fn fail_shapes<T>(&mut self, code: Code, message: impl Into<String>, tensors: &[&Tensor]) -> Lowered<'a, T> {
        Err(self.report(self.shape_error(code, message, tensors)))
    }

    /// Reports a name that is not among `candidates`, with the closest one that is.
    pub fn fail_unknown<'n, T>(
        &mut self,
        message: String,
        name: &str,
        candidates: impl IntoIterator<Item = &'n str>,
    ) -> Lowered<'a, T> {
        Err(self.report(
            self.error(Code::UNDEFINED_NAME, message)
                .suggest(name, candidates.into_iter().filter(|&other| other != name)),
        ))
    }

    pub fn expected<T>(&mut self, what: &str, found: &Val<'a>) -> Lowered<'a, T> {
        if matches!(found, Val::Unknown) {
            return Err(Stop::Failed);
        }
        let found = self.describe(found);
        self.fail(Code::TYPE_MISMATCH, format!("expected {what}, found {found}"))
    }

    pub fn as_tensor(&mut self, value: &Val<'a>) -> Lowered<'a, Tensor> {
        if let Val::Tensor(tensor) = value { Ok(tensor.clone()) } else { self.expected("a tensor or a number", value) }
    }

    /// Requires an element type that `what` can work on.
    pub fn allow(&mut self, dtype: TypeVar, what: &str, accepts: impl Fn(DType) -> bool) -> Lowered<'a, ()> {
        if self.dtypes.restrict(dtype, &accepts) {
            return Ok(());
        }
        let message = format!("`{what}` is not supported on `{}`", self.dtypes.name(dtype));
        let example = if accepts(DType::I64) { "i64" } else { "f32" };
        self.fail_with_hint(Code::DTYPE_NOT_ALLOWED, message, format!("convert it first, as in `x as {example}`"))
    }

    /// Requires the operands of `what` to have one element type.
    pub fn same_dtype(&mut self, a: &Tensor, b: &Tensor, what: &str) -> Lowered<'a, ()> {
        if self.dtypes.unify(a.dtype, b.dtype) {
            return Ok(());
        }
        let (left, right) = (self.dtypes.name(a.dtype), self.dtypes.name(b.dtype));
        let message = format!("the operands of `{what}` have different element types: `{left}` and `{right}`");
        self.fail_with_hint(Code::DTYPE_MISMATCH, message, "nothing converts implicitly: write `x as f32`")
    }

    pub fn describe(&mut self, value: &Val<'a>) -> String {
        match value {
            Val::Tensor(tensor) => self.describe_tensor(tensor.dtype, &tensor.shape),
            Val::Group(group) => describe_kind(&group.kind, group.items.len()),
            Val::Text(_) => "a string".to_owned(),
            Val::Type(_) => "a type".to_owned(),
            Val::Unknown => "an unknown value".to_owned(),
        }
    }

    pub fn describe_tensor(&mut self, dtype: TypeVar, shape: &[impl Display]) -> String {
        let dtype = self.dtypes.name(dtype);
        if shape.is_empty() { format!("`{dtype}`") } else { format!("`Tensor<{dtype}, {}>`", show_shape(shape)) }
    }
}

pub fn describe_kind(kind: &Kind, length: usize) -> String {
    match kind {
        Kind::Tuple if length == 0 => "`unit`".to_owned(),
        Kind::Tuple => format!("a tuple of {length}"),
        Kind::Array => format!("an array of {length}"),
        Kind::Struct(def) => format!("`{}`", def.name.name),
        Kind::Function(_) => "a function".to_owned(),
    }
}

/// Lets lowering go on after an error.
pub fn recover(lowered: Lowered<'_>) -> Lowered<'_> {
    match lowered {
        Err(Stop::Failed) => Ok(Val::Unknown),
        other => other,
    }
}

/// As in `1 argument` and `2 arguments`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
