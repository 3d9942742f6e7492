//! The specification's raw pointers. Code that uses them is checked, so that the rest of its file can be used, but an
//! entry that reaches it is refused: no hash could cover what it does.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::{Kind, Tensor, Val};
use crate::ir::Symbolic;
use std::rc::Rc;

builtins! {
    "as_ptr" | "as_mut_ptr": ("x") => as_ptr,
    "from_ptr": ("pointer", "shape") => from_ptr,
    "copy_to_ptr": ("x", "pointer") => copy_to_ptr,
}

pub fn raw_memory(span: Span, what: &str) -> Diagnostic {
    Diagnostic::error(Code::UNSUPPORTED, span, format!("{what} can be checked, but not compiled"))
        .note("a compiled program has no raw memory and calls no C; C calls it, with tensors, through `--emit=shared`")
}

fn refuse(e: &mut Emitter, args: &Arguments) {
    e.body.refusal.get_or_insert(raw_memory(e.span, &format!("`{}`", args.name)));
}

/// The element type that an argument points to.
fn target<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>, position: usize) -> Lowered<'a, TypeVar> {
    refuse(e, args);
    args.read(e, position, |e, value| match value.as_group().map(|group| &group.kind) {
        Some(Kind::Pointer(target)) if let Form::Tensor(dtype, _) = target.form => Ok(dtype),
        _ => e.expected("a pointer to numbers", value),
    })
}

fn as_ptr<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    refuse(e, args);
    args.tensors(e).map(|[x]| Val::group(Kind::Pointer(Rc::new(Ty::scalar(x.dtype))), Vec::new()))
}

fn from_ptr<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let (dtype, shape) = (target(e, args, 0)?, args.shape(e, 1, false)?);
    let zero = e.number(0, dtype);
    Ok(e.fill(&zero, &shape).knowing(None))
}

fn copy_to_ptr<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let ([x], dtype) = (args.tensors(e)?, target(e, args, 1)?);
    e.same_dtype(&x, &Tensor { dtype, ..x.clone() }, args.name).map(|()| Val::unit())
}
