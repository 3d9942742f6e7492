//! The functions that work element by element.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::Tensor;
use crate::ir::{Binary, Op, Unary};

builtins! {
    "pow" | "maximum" | "minimum": ("a|x", "b|y") => binary,
    "exp" | "log" | "sqrt" | "abs" | "sin" | "cos" | "erf": ("x") => unary,
    "relu" | "sigmoid" | "tanh": ("x") => unary,
    "floor" | "ceil" | "trunc" | "round": ("x") => unary,
    "gelu": ("x"; "approximate") => gelu,
    "where": ("cond|condition", "a|x", "b|y") => select_where,
}

fn unary<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    e.unary(Unary::from_name(args.name).expect("it has the name of its op"), args.name, &x)
}

fn binary<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [a, b] = args.tensors(e)?;
    e.binary(Binary::from_name(args.name).expect("it has the name of its op"), args.name, &a, &b)
}

fn gelu<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let approximate = args.optional(e, 1, |e, value| e.as_flag(value, "`approximate`"))?;
    let [x] = args.tensors(e)?;
    e.unary(if approximate == Some(true) { Unary::GeluTanh } else { Unary::Gelu }, args.name, &x)
}

fn select_where<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [condition, a, b] = args.tensors(e)?;
    if !e.dtypes.unify(condition.dtype, TypeVar::BOOL) {
        let message = format!("the condition of `where` must hold `bool`s, not `{}`", e.dtypes.name(condition.dtype));
        return e.fail(Code::DTYPE_NOT_ALLOWED, message);
    }
    e.same_dtype(&a, &b, "where")?;
    e.combine(Op::Where, &[&condition, &a, &b], a.dtype)
}
