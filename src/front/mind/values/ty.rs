//! Types with their names resolved.

use super::dtypes::TypeVar;
use super::enum_type::EnumType;
use crate::diagnostics::Span;
use crate::front::mind::source::def::Def;
use crate::ir::{PartialShape, Size};
use crate::syntax::ast;
use std::rc::Rc;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Ty<'a> {
    pub form: Form<'a>,
    pub span: Span,
}

/// Sizes may hold placeholders, which matching a value against the type solves for. `None` matches any extent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form<'a> {
    Any,
    AnyTensor,
    Tensor(TypeVar, PartialShape),
    Tuple(Vec<Ty<'a>>),
    /// The fields of a struct are checked when it is made, so the name says it all.
    Struct(Def<'a, ast::Struct>),
    /// A generic struct with its arguments given, by the types that its fields then have.
    Applied(Def<'a, ast::Struct>, Vec<Ty<'a>>),
    /// With a tuple for the payload of each variant, if type arguments are given.
    Enum(Rc<EnumType<'a>>, Vec<Ty<'a>>),
    Text,
    Pointer(Rc<Ty<'a>>),
    Array(Box<Ty<'a>>, Option<Size>),
    Function(Vec<Ty<'a>>, Box<Ty<'a>>),
}

impl<'a> Ty<'a> {
    pub fn any() -> Ty<'a> {
        Ty { form: Form::Any, span: Span::NONE }
    }

    pub fn scalar(dtype: TypeVar) -> Ty<'a> {
        Ty { form: Form::Tensor(dtype, Vec::new()), span: Span::NONE }
    }

    /// Keeps only the constant extents, so that it means the same in any function.
    pub fn erased(&self) -> Ty<'a> {
        self.keeping(|size| size.constant().is_some())
    }

    pub fn with_any_extents(&self) -> Ty<'a> {
        self.keeping(|_| false)
    }

    fn keeping(&self, keep: fn(&Size) -> bool) -> Ty<'a> {
        let all = |types: &[Ty<'a>]| types.iter().map(|ty| ty.keeping(keep)).collect();
        let form = match &self.form {
            Form::Tensor(dtype, shape) => {
                Form::Tensor(*dtype, shape.iter().map(|size| size.clone().filter(keep)).collect())
            }
            Form::Tuple(parts) => Form::Tuple(all(parts)),
            Form::Applied(def, fields) => Form::Applied(*def, all(fields)),
            Form::Enum(ty, payloads) => Form::Enum(ty.clone(), all(payloads)),
            Form::Array(element, length) => Form::Array(
                Box::new(element.keeping(keep)),
                length.clone().filter(|length| length.constant().is_some()),
            ),
            Form::Function(params, result) => Form::Function(all(params), Box::new(result.keeping(keep))),
            other => other.clone(),
        };
        Ty { form, span: self.span }
    }

    pub fn contains(&self, test: &impl Fn(&Form<'a>) -> bool) -> bool {
        test(&self.form)
            || match &self.form {
                Form::Tuple(parts) | Form::Applied(_, parts) | Form::Enum(_, parts) => {
                    parts.iter().any(|part| part.contains(test))
                }
                Form::Array(element, _) => element.contains(test),
                _ => false,
            }
    }

    pub fn is_unit(&self) -> bool {
        matches!(&self.form, Form::Tuple(parts) if parts.is_empty())
    }
}
