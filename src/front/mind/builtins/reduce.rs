//! Reductions, and the functions that work along an axis.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Binary, DType, Op, Reduction, Size, Symbolic};

builtins! {
    "sum" | "mean" | "max" | "min" | "prod": ("x"; "axes|axis", "keepdims") => reduce,
    "argmax" | "argmin": ("x"; "axis|axes", "keepdims") => arg_extreme,
    "softmax" | "log_softmax": ("x"; "axis|axes") => softmax,
}

fn keepdims<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, bool> {
    Ok(args.optional(e, 2, |e, value| e.as_flag(value, "`keepdims`"))? == Some(true))
}

fn reduce<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let kind = Reduction::from_name(args.name).expect("it is a reduction");
    let [x] = args.tensors(e)?;
    if let Some(extreme) = extreme_of_two(e, kind, &x, args) {
        return extreme;
    }
    e.allow(x.dtype, args.name, |dtype| kind.accepts(dtype))?;
    let (mut axes, keepdims) = (args.axes(e, 1, |_| x.rank())?, keepdims(e, args)?);
    if axes.is_empty() {
        axes.extend(0..x.rank());
    }
    let op = Op::Reduce { kind, axes, keepdims };
    let x = e.widen_bytes(&x, &op);
    if x.rank() == 0 { Ok(x) } else { e.built(|e| e.apply(op, &[&x], x.dtype)) }
}

/// `max(a, b)` as in Rust, where `b` cannot be meant as axes.
fn extreme_of_two<'a>(
    e: &mut Emitter<'a>,
    kind: Reduction,
    a: &Tensor,
    args: &Arguments<'a>,
) -> Option<Lowered<'a, Tensor>> {
    let kind = match kind {
        Reduction::Max => Binary::Maximum,
        Reduction::Min => Binary::Minimum,
        _ => return None,
    };
    let Val::Tensor(b) = &args.given(1).filter(|arg| arg.name.is_none() && args.given(2).is_none())?.value else {
        return None;
    };
    let not_axes = (a.rank() == 0 && b.rank() == 0) || !e.dtypes.may_be(b.dtype, DType::is_integer);
    not_axes.then(|| e.binary(kind, args.name, a, b))
}

/// With no axis, the position counts through all the elements.
fn arg_extreme<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [whole] = args.tensors(e)?;
    let flat = args.given(1).is_none();
    let x = if flat && whole.rank() != 1 { e.reshaped(&whole, &[Size::product(&whole.shape)]) } else { whole.clone() };
    let (axis, keepdims) = (args.one_axis(e, 1, 0, x.rank())?, keepdims(e, args)?);
    let mut shape = x.shape.clone();
    if shape.remove(axis) == Size::ZERO {
        return e.fail_shapes(Code::DIMENSION_BELOW_ONE, format!("`{}` of an empty axis", args.name), &[&x]);
    }
    let positions = e.emit(
        if args.name == "argmax" { Op::ArgMax { axis } } else { Op::ArgMin { axis } },
        &[x.value],
        TypeVar::I64,
        &shape,
    );
    let reduced = if flat { (0..whole.rank()).collect() } else { vec![axis] };
    let positions = if keepdims { e.unsqueeze(&positions, reduced) } else { positions };
    e.body.positions.insert(positions.value);
    Ok(positions)
}

fn softmax<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    e.allow(x.dtype, args.name, DType::is_float)?;
    let axis = args.one_axis(e, 1, -1, x.rank())?;
    let op = if args.name == "log_softmax" { Op::LogSoftmax { axis } } else { Op::Softmax { axis } };
    Ok(Tensor { origin: x.origin, ..e.emit(op, &[x.value], x.dtype, &x.shape) })
}
