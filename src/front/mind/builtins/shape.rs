//! The functions that read shapes and rearrange elements.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val, length_of};
use crate::ir::{MAX_RANK, Size, Symbolic, show_shape};

builtins! {
    "len": ("x") => length,
    "transpose": ("x"; "permutation|perm|axes") => transpose,
    "reshape": ("x", "shape") => reshape,
    "broadcast": ("x", "shape") => broadcast,
    "squeeze": ("x"; "axes|axis") => squeeze,
    "unsqueeze": ("x", "axes|axis") => unsqueeze,
    "concat": ("parts|tensors"; "axis") => concat,
}

fn length<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let value = &args.required(0).value;
    match (value, value.as_data()) {
        (Val::Tensor(x), _) if x.rank() > 0 => Ok(e.size_value(&x.shape[0])),
        (_, Some(group)) => Ok(e.size_value(&length_of(&group.items))),
        _ => e.expected("an array, or a tensor with an axis", value),
    }
}

fn transpose<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    let rank = x.rank() as i64;
    let permutation = args.optional(e, 1, |e, value| {
        let written = e.as_constants(value, "a permutation")?;
        let axes: Vec<_> = written.iter().map(|&axis| if axis < 0 { axis + rank } else { axis }).collect();
        if axes.len() == x.rank() && (0..rank).all(|axis| axes.contains(&axis)) {
            return Ok(axes.into_iter().map(|axis| axis as usize).collect());
        }
        let message = format!("{} is not a permutation of the axes of {}", show_shape(&written), show_shape(&x.shape));
        e.fail_shapes(Code::INVALID_PERMUTATION, message, &[&x])
    })?;
    Ok(e.permute(&x, permutation.unwrap_or_else(|| (0..x.rank()).rev().collect())))
}

fn reshape<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let ([x], written) = (args.tensors(e)?, args.shape(e, 1, true)?);
    let is_open = |size: &&Size| **size == Size::Const(-1);
    if written.iter().filter(is_open).count() > 1 {
        return e.fail(Code::DIMENSION_BELOW_ONE, "only one dimension may be -1");
    }
    let count = Size::product(&x.shape);
    let rest = count.exact_div(&Size::product(written.iter().filter(|size| !is_open(size))));
    let shape: Vec<_> = written.iter().map(|size| if is_open(&size) { &rest } else { size }).cloned().collect();
    if Size::product(&shape).contradicts(&count) {
        let message =
            format!("cannot reshape {}, with {count} elements, to {}", show_shape(&x.shape), show_shape(&written));
        return e.fail_shapes(Code::ELEMENT_COUNT, message, &[&x]);
    }
    Ok(e.reshaped(&x, &shape))
}

fn broadcast<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let ([x], shape) = (args.tensors(e)?, args.shape(e, 1, false)?);
    e.built(|e| e.broadcast_to(&x, &shape))
}

/// With no axes, it drops those that are known to be 1.
fn squeeze<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    let mut axes = args.axes(e, 1, |_| x.rank())?;
    if axes.is_empty() {
        axes.extend((0..x.rank()).filter(|&axis| x.shape[axis] == Size::ONE));
    }
    if let Some(axis) = axes.iter().find(|&&axis| x.shape[axis].contradicts(&Size::ONE)) {
        let message = format!("cannot squeeze axis {axis} of {}, which is not 1", show_shape(&x.shape));
        return e.fail_shapes(Code::SQUEEZE_NOT_ONE, message, &[&x]);
    }
    Ok(e.squeeze(&x, axes))
}

fn unsqueeze<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let [x] = args.tensors(e)?;
    let axes = args.axes(e, 1, |count| x.rank() + count)?;
    e.check_rank(x.rank() + axes.len())?;
    Ok(e.unsqueeze(&x, axes))
}

fn concat<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let parts: Vec<_> = args.read(e, 0, |e, value| match (value, value.as_data()) {
        (_, Some(group)) if !group.items.is_empty() => group.items.iter().map(|item| e.as_tensor(item)).collect(),
        (Val::Tensor(list), _) if list.rank() > 1 && list.shape[0] != Size::ZERO => {
            let count = e.constant_size(&list.shape[0], "the number of parts")?;
            (0..count).map(|position| e.row(list, &Size::Const(position))).collect()
        }
        _ => e.expected("a list of tensors", value),
    })?;
    let axis = args.one_axis(e, 1, 0, parts[0].rank())?;
    let known: Option<Vec<_>> = parts.iter().map(|part| part.known.clone().filter(|_| part.rank() == 1)).collect();
    let known = known.map(|known| known.concat()).filter(|known| known.len() <= MAX_RANK);
    Ok(Tensor { known: known.map(Into::into), ..e.joined(&parts, axis, args.name)? })
}
