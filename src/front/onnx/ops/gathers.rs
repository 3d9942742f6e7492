//! Elements picked by their indices, by a mask or by their size.

use crate::front::onnx::element::{BOOL, I64};
use crate::front::onnx::errors::{Result, invalid, require};
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{Op, Size};

pub const OPERATORS: &[Operator] = &[
    one("Gather", gather),
    one("GatherElements", gather_elements),
    one("GatherND", gather_nd),
    one("Compress", compress),
    one("NonZero", non_zero),
    several("TopK", top_k),
];

fn gather(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let axis = x.axis(n.int("axis", 0))?;
    let indices = n.input(1)?.wrapped(&x.shape[axis])?;
    match indices.known() {
        Some(index) if indices.rank() == 0 => x.at(axis, &index[0]),
        _ => x.gather(axis, &indices),
    }
}

fn gather_elements(n: &Node) -> Result<Val> {
    let (mut x, indices) = (n.input(0)?, n.input(1)?);
    let axis = x.axis(n.int("axis", 0))?;
    require(indices.rank() == x.rank(), "the indices must have the rank of the data")?;
    for other in (0..x.rank()).filter(|&other| other != axis) {
        x = x.part(other, &Size::ZERO, &indices.shape[other])?;
    }
    x.take_along(axis, &indices.wrapped(&x.shape[axis])?)
}

/// The row-major position of an index with one tensor for each axis. It is -1, which fails, outside the shape.
pub fn ravel(index: &[Val], shape: &[Size], zero: &Val) -> Result<Val> {
    let (mut position, mut is_inside) = (zero.clone(), zero.emitter.number(1.0, BOOL));
    for (index, extent) in index.iter().zip(shape) {
        let index = index.wrapped(extent)?;
        is_inside = is_inside.and(index.from(0)?)?.and(index.below(extent)?)?;
        position = position.times(extent)?.plus(index)?;
    }
    position.only_if(&is_inside, -1)
}

/// The rows that tuples in the last axis of `indices` name, after so many batch axes, and how many axes make a row.
pub fn rows_named(x: &Val, indices: &Val, batch: usize) -> Result<(Val, usize)> {
    let last = indices.axis(-1)?;
    let length = indices.shape[last].constant().and_then(|length| usize::try_from(length).ok());
    let length = length.filter(|&length| batch <= last && batch.saturating_add(length) <= x.rank());
    let length =
        length.ok_or_else(|| invalid("the indices must end in a fixed axis, no longer than the data's rank"))?;
    let zero = x.emitter.number(0.0, I64).filled(&indices.shape[..last])?;
    let parts =
        (0..batch).map(|axis| zero.indices(axis)).chain((0..length).map(|nth| indices.at(last, &int(nth as i64))));
    Ok((ravel(&parts.collect::<Result<Vec<_>>>()?, &x.shape, &zero)?, batch + length))
}

fn gather_nd(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let (rows, axes) = rows_named(&x, &n.input(1)?, n.int("batch_dims", 0) as usize)?;
    x.merge(0..axes)?.gather(0, &rows)
}

/// The positions at which a vector of `bool`s holds. The others are sent to a place behind them.
pub fn positions_of(mask: &Val) -> Result<Val> {
    let (emitter, ones) = (&mask.emitter, mask.cast(I64)?);
    let count = ones.sum(&[0], false)?.natural()?;
    let places = ones.apply(Op::CumSum { axis: 0, reverse: false }, &[], &[])?.minus(1)?.only_if(mask, &count)?;
    let zeros = ones.like(0.0).expand(&[count.plus(&Size::ONE)])?;
    zeros.apply(Op::ScatterAdd { axis: 0 }, &[&places, &emitter.arange(&mask.shape[0])?], &[])?.part(
        0,
        &Size::ZERO,
        &count,
    )
}

fn compress(n: &Node) -> Result<Val> {
    let (x, positions) = (n.input(0)?, positions_of(&n.input(1)?.flatten()?)?);
    match n.optional_int("axis") {
        Some(axis) => x.gather(x.axis(axis)?, &positions),
        None => x.flatten()?.gather(0, &positions),
    }
}

fn non_zero(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let positions = positions_of(&x.cast(BOOL)?.flatten()?)?;
    if x.rank() == 0 {
        return positions.repeat(vec![0], &[Size::ZERO]);
    }
    let index = |axis: usize| positions.over(&Size::product(&x.shape[axis + 1..]))?.remainder(&x.shape[axis]);
    n.emitter.stack(&(0..x.rank()).map(index).collect::<Result<Vec<_>>>()?, 0)
}

fn top_k(n: &Node) -> Result<Vec<Val>> {
    n.ignore(&["sorted"]);
    let (x, count) = (n.input(0)?, if n.opset < 10 { int(n.required("k")?) } else { n.input(1)?.size()? });
    let (axis, last) = (x.axis(n.int("axis", -1))?, x.rank() - 1);
    let rows = x.move_axis(axis, last)?;
    let positions = if n.int("largest", 1) != 0 {
        rows.positions(Op::TopK { sizes: vec![count.constant()] }, &[count])?
    } else {
        rows.positions(Op::ArgSort { axis: last }, &[])?.part(last, &Size::ZERO, &count)?
    };
    Ok(vec![rows.take_along(last, &positions)?.move_axis(last, axis)?, positions.move_axis(last, axis)?])
}
