//! The functions that pick elements.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::Code;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::tensors::slices::Subscript;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Op, Size, Symbolic, broadcast_shapes, show_shape};

builtins! {
    "gather": ("x", "indices|idx"; "axis") => gather,
    "take_along_axis": ("x", "indices", "axis") => take_along_axis,
    "index": ("x", "axis|indices"; "i") => slice,
    "slice": ("x", "axis|starts", "start|ends"; "end|steps", "step") => slice,
}

fn gather<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x, indices] = args.tensors(e)?;
    let axis = args.one_axis(e, 2, 0, x.rank())?;
    e.gather(&x, &indices, axis)
}

/// The other axes broadcast, as in NumPy.
fn take_along_axis<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x, indices] = args.tensors(e)?;
    e.check_indices(&indices)?;
    let axis = args.one_axis(e, 2, 0, x.rank())?;
    let with_extent =
        |shape: &[Size], size: &Size| [&shape[..axis], std::slice::from_ref(size), &shape[axis + 1..]].concat();
    let same_rank = x.rank() == indices.rank();
    let Some(shape) = same_rank.then(|| broadcast_shapes(&with_extent(&x.shape, &Size::ONE), &indices.shape)).flatten()
    else {
        let (indexed, given) = (show_shape(&x.shape), show_shape(&indices.shape));
        let code = if same_rank { Code::DIMENSION_MISMATCH } else { Code::RANK_MISMATCH };
        return e.fail_shapes(
            code,
            format!("indices of shape {given} do not fit {indexed} along axis {axis}"),
            &[&x, &indices],
        );
    };
    let operands = [e.stretch(&x, &with_extent(&shape, &x.shape[axis])).value, e.stretch(&indices, &shape).value];
    Ok(e.emit(Op::TakeAlongAxis { axis }, &operands, x.dtype, &shape))
}

/// The reference compiler's spelling of `x[i]` and `x[start:end:step]`.
fn slice<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    let is_list = |position| matches!(args.given(position), Some(Arg { value: Val::Tensor(x), .. }) if x.rank() == 1);
    if is_list(1) && (is_list(2) || args.given(2).is_none()) {
        return along_all_axes(e, args, &x);
    }
    if args.given(2).is_none() {
        return e.fail(Code::ARGUMENT_COUNT, "the argument `i` of `index` is missing");
    }
    let (axis, start) = (args.one_axis(e, 1, 0, x.rank())?, args.read(e, 2, Emitter::as_size)?);
    let subscript = if args.name == "index" {
        Subscript::At(start, args.required(2).span)
    } else {
        Subscript::Range {
            start: Some(start),
            end: args.optional(e, 3, Emitter::as_size)?,
            step: args.optional(e, 4, Emitter::as_size)?,
        }
    };
    e.slice(&x, &(0..axis).map(|_| Subscript::ALL).chain([subscript]).collect::<Vec<_>>())
}

/// The specification's `index(x, indices)` and `slice(x, starts, ends, steps)`.
fn along_all_axes<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>, x: &Tensor) -> Lowered<'a, Tensor> {
    let mut lists = Vec::new();
    for position in (1..args.given.len()).filter(|&position| args.given(position).is_some()) {
        lists.push(args.read(e, position, Emitter::as_sizes)?);
    }
    if lists.len() > if args.name == "index" { 1 } else { 3 } || lists.iter().any(|list| list.len() != x.rank()) {
        let message = format!(
            "`{}` takes {} with an entry for each axis",
            args.name,
            if args.name == "index" { "one list" } else { "two or three lists" }
        );
        return e.fail_shapes(Code::RANK_MISMATCH, message, &[x]);
    }
    let subscript = |axis: usize| match [0, 1, 2].map(|list| lists.get(list).map(|list| list[axis].clone())) {
        [Some(position), None, _] => Subscript::At(position, args.required(1).span),
        [start, end, step] => Subscript::Range { start, end, step },
    };
    e.slice(x, &Vec::from_iter((0..x.rank()).map(subscript)))
}
