//! What only the standard library may call. `std/README.md` describes each.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::ty::Ty;
use crate::front::mind::values::value::{Tensor, Val, truth};
use crate::ir::{DType, MAX_RANK, Op, Size, Symbolic};
use std::rc::Rc;

builtins! {
    "require": ("condition", "code"; "...") => require,
    "require_floats": ("x") => require_floats,
    "dtype_of": ("x") => dtype_of,
    "holds_floats": ("x") => holds_floats,
    "is_tensor": ("value") => is_tensor,
    "has_variant": ("value", "name") => has_variant,
    "surely": ("condition") => surely,
    "rank": ("x") => rank,
    "integers": ("list") => integers,
    "axis_of": ("axis", "rank") => axis_of,
    "axes_of": ("axes", "rank") => axes_of,
    "fma": ("a", "b", "addend") => fma,
    "widened": ("x") => widened,
    "by_precision": ("single", "double") => by_precision,
}

fn require<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let condition = args.read(e, 0, Emitter::as_condition)?;
    if truth(&condition) == Some(true) {
        return Ok(Val::unit());
    }
    let (mut text, mut shown) = (Vec::new(), Vec::new());
    let mut rest = e.library_call.map_or(String::new(), |name| format!("`{name}`: "));
    for part in args.starting_at(2) {
        if let Val::Text(piece) = part.value {
            rest += piece;
            continue;
        }
        let is_list = !matches!(&part.value, Val::Tensor(x) if x.rank() == 0);
        rest += if is_list { "[" } else { "" };
        for (position, size) in e.as_sizes(&part.value)?.into_iter().enumerate() {
            rest += if position > 0 { ", " } else { "" };
            if truth(&condition).is_some() || size.constant().is_some() {
                rest += &size.to_string();
            } else {
                text.push(std::mem::take(&mut rest));
                shown.push(e.materialize(&size));
            }
        }
        rest += if is_list { "]" } else { "" };
    }
    if truth(&condition).is_some() {
        let code = args.read(e, 1, |e, code| e.as_constant(code, "an error's code"))?;
        return e.fail(Code(code as u16), rest);
    }
    text.push(rest);
    e.assert_in_bounds(condition.value, &Vec::from_iter(text.iter().map(String::as_str)), &shown);
    Ok(Val::unit())
}

fn require_floats<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let [x] = args.tensors(e)?;
    e.allow(x.dtype, args.name, DType::is_float).map(|()| Val::unit())
}

fn dtype_of<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    args.tensors(e).map(|[x]| Val::Type(Rc::new(Ty::scalar(x.dtype))))
}

/// A literal is held to the answer, whatever its later uses would prefer.
fn holds_floats<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    let is_float = e.dtypes.resolve(x.dtype).is_float();
    e.dtypes.restrict(x.dtype, |dtype| dtype.is_float() == is_float);
    Ok(e.known_flag(is_float))
}

fn is_tensor<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    Ok(e.known_flag(matches!(args.required(0).value, Val::Tensor(_))))
}

fn has_variant<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let Val::Text(name) = args.required(1).value else { return e.expected("a string", &args.required(1).value) };
    Ok(e.known_flag(args.required(0).value.as_enum().is_some_and(|value| value.ty.find(name).is_some())))
}

fn surely<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let condition = args.read(e, 0, Emitter::as_condition)?;
    Ok(e.known_flag(truth(&condition) == Some(true)))
}

fn rank<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    Ok(e.size_value(&Size::Const(x.rank() as i64)))
}

fn integers<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let sizes = args.read(e, 0, Emitter::as_sizes)?;
    e.size_list(&sizes)
}

fn given_rank<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, usize> {
    Ok(args.read(e, 1, |e, rank| e.as_constant(rank, "a rank"))?.clamp(0, MAX_RANK as i64) as usize)
}

fn axis_of<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let rank = given_rank(e, args)?;
    let axis = args.one_axis(e, 0, 0, rank)?;
    Ok(e.size_value(&Size::Const(axis as i64)))
}

fn axes_of<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let rank = given_rank(e, args)?;
    let mut axes = args.axes(e, 0, |_| rank)?;
    if axes.is_empty() {
        axes.extend(0..rank);
    }
    e.size_list(&Vec::from_iter(axes.into_iter().map(|axis| Size::Const(axis as i64))))
}

fn floats<'a, const N: usize>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, [Tensor; N]> {
    let operands: [Tensor; N] = args.tensors(e)?;
    operands.iter().try_for_each(|x| e.same_dtype(&operands[0], x, args.name))?;
    e.allow(operands[0].dtype, args.name, DType::is_float).map(|()| operands)
}

fn fma<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [a, b, addend] = floats(e, args)?;
    e.combine(Op::Fma, &[&a, &b, &addend], a.dtype)
}

fn widened<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    Ok(if e.dtypes.settled(x.dtype).is_some_and(DType::is_half) { e.cast(&x, DType::F32.into()) } else { x })
}

/// A later use may yet decide the element type, so the choice waits until that is settled.
fn by_precision<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [single, double] = floats(e, args)?;
    let shape = e.built(|e| e.joint_shape(&[&single, &double]))?;
    let [single, double] = [single, double].map(|x| e.stretch(&x, &shape));
    let undecided = e.known_flag(true);
    let chosen = e.combine(Op::Where, &[&undecided, &single, &double], single.dtype)?;
    e.body.precision_choices.push((chosen.value, [single.value, double.value]));
    Ok(chosen)
}
