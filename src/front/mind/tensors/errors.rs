//! The errors that many steps report.

use super::emitter::Emitter;
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mind::source::program::defined_twice;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Tensor, Val, describe_kind};
use crate::ir::{DType, MAX_RANK, Size, shape_error, show_shape};
use crate::syntax::ast;
use rustc_hash::FxHashMap;
use std::fmt::Display;

impl<'a> Emitter<'a> {
    pub fn fail<T>(&mut self, code: Code, message: impl Into<String>) -> Lowered<'a, T> {
        Err(self.report(self.error(code, message)))
    }

    pub fn fail_with_hint<T>(&mut self, code: Code, message: impl Into<String>, hint: impl Display) -> Lowered<'a, T> {
        Err(self.report(self.error(code, message).help(hint)))
    }

    /// An error that shows where the shape of each tensor comes from.
    pub fn shape_error(&self, code: Code, message: impl Into<String>, tensors: &[&Tensor]) -> Diagnostic {
        shape_error(code, self.span, message, tensors)
    }

    /// Reports the error of a step of the builder.
    pub fn built<T>(&mut self, build: impl FnOnce(&mut Self) -> Result<T, Diagnostic>) -> Lowered<'a, T> {
        build(self).map_err(|error| self.report(error))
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
        let what = self.library_call.unwrap_or(what);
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
        let what = self.library_call.unwrap_or(what);
        let message = format!("the operands of `{what}` have different element types: `{left}` and `{right}`");
        self.fail_with_hint(Code::DTYPE_MISMATCH, message, "nothing converts implicitly: write `x as f32`")
    }

    pub fn describe(&mut self, value: &Val<'a>) -> String {
        match value {
            Val::Tensor(tensor) => self.describe_tensor(tensor.dtype, &tensor.shape),
            Val::Group(group) => describe_kind(&group.kind, group.items.len()),
            Val::Text(_) => "a string".to_owned(),
            Val::Type(_) => "a type".to_owned(),
            Val::None => "`None`".to_owned(),
            Val::Unknown => "an unknown value".to_owned(),
        }
    }

    pub fn describe_tensor(&mut self, dtype: TypeVar, shape: &[impl Display]) -> String {
        let dtype = self.dtypes.name(dtype);
        if shape.is_empty() { format!("`{dtype}`") } else { format!("`Tensor<{dtype}, {}>`", show_shape(shape)) }
    }

    pub fn check_rank(&mut self, rank: usize) -> Lowered<'a, ()> {
        if rank <= MAX_RANK {
            Ok(())
        } else {
            self.fail(Code::LIMIT, format!("a tensor may have at most {MAX_RANK} axes"))
        }
    }

    pub fn check_extent(&mut self, size: &Size, least: i64) -> Lowered<'a, ()> {
        match size.constant() {
            Some(extent) if extent < least => {
                self.fail(Code::DIMENSION_BELOW_ONE, format!("a dimension must be at least 1, but this is {extent}"))
            }
            _ => Ok(()),
        }
    }

    pub fn check_count(&mut self, what: &str, expected: usize, given: usize) -> Lowered<'a, ()> {
        if expected == given {
            return Ok(());
        }
        self.fail(Code::ARGUMENT_COUNT, format!("{what} takes {}, but is given {given}", counted(expected, "argument")))
    }

    /// Refuses a list of parameters or fields that has a name twice.
    pub fn check_distinct(&mut self, names: impl IntoIterator<Item = &'a ast::Ident>) -> Lowered<'a, ()> {
        let mut seen = FxHashMap::default();
        for ident in names.into_iter().filter(|ident| ident.name != "_") {
            if let Some(first) = seen.insert(&ident.name, ident.span) {
                return Err(self.report(defined_twice(ident, first)));
            }
        }
        Ok(())
    }
}

/// As in `1 argument` and `2 arguments`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
