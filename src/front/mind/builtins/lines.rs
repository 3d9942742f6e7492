//! Scans and sorts.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::dtypes::{TypeVar, is_number};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Op, Size, Symbolic};

builtins! {
    "cumsum" | "cumprod": ("x"; "axis") => scan,
    "sort" | "argsort": ("x"; "axis") => sort,
    "top_k": ("x", "k") => top_k,
}

/// With no axis, it runs through all the elements.
fn scan<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    e.allow(x.dtype, args.name, is_number)?;
    let x = if args.given(1).is_none() && x.rank() != 1 { e.reshaped(&x, &[Size::product(&x.shape)]) } else { x };
    let axis = args.one_axis(e, 1, 0, x.rank())?;
    let op = if args.name == "cumsum" { Op::CumSum { axis, reverse: false } } else { Op::CumProd { axis } };
    let x = e.widen_bytes(&x, &op);
    Ok(e.emit(op, &[x.value], x.dtype, &x.shape))
}

fn sort<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    let axis = args.one_axis(e, 1, -1, x.rank())?;
    let (op, dtype) =
        if args.name == "sort" { (Op::Sort { axis }, x.dtype) } else { (Op::ArgSort { axis }, TypeVar::I64) };
    Ok(e.emit(op, &[x.value], dtype, &x.shape))
}

fn top_k<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let [x] = args.tensors(e)?;
    let axis = e.axis(-1, x.rank())?;
    let k = args.read(e, 1, |e, value| e.as_size(value).and_then(|k| e.extent(k, false)))?;
    if k.exceeds(&x.shape[axis]) {
        let message = format!("`top_k` is asked for {k} elements of rows that have {}", x.shape[axis]);
        return e.fail_shapes(Code::DIMENSION_MISMATCH, message, &[&x]);
    }
    let shape = [&x.shape[..axis], &[k]].concat();
    let (sizes, operands) = e.extents(&shape[axis..], &[x.value]);
    let positions = e.emit(Op::TopK { sizes }, &operands, TypeVar::I64, &shape);
    let values = e.emit(Op::TakeAlongAxis { axis }, &[x.value, positions.value], x.dtype, &shape);
    Ok(Val::tuple(vec![values.into(), positions.into()]))
}
