//! The ops that move elements about.

use super::layout::{Buffer, collect, count, positions, strides};
use super::{Fault, Outcome};
use crate::ir::Tensor;
use crate::numerics::{Evaluator, accumulate};

pub(super) fn transpose(x: &Tensor, permutation: &[usize]) -> Outcome<Tensor> {
    let old_strides = strides(x.shape());
    let (shape, strides): (Vec<_>, _) = permutation.iter().map(|&axis| (x.shape()[axis], old_strides[axis])).unzip();
    read(x, &shape, positions(&shape, strides, 0))
}

pub(super) fn broadcast(x: &Tensor, axes: &[usize], shape: &[i64]) -> Outcome<Tensor> {
    let mut strides = strides(x.shape());
    axes.iter().for_each(|&axis| strides.insert(axis, 0));
    read(x, shape, positions(shape, strides, 0))
}

pub(super) fn concat(mut parts: Vec<Tensor>, axis: usize, shape: &[i64]) -> Outcome<Tensor> {
    let rows = count(&shape[..axis]);
    let mut whole =
        if rows == 1 { Buffer::reusing(parts.remove(0), shape) } else { Buffer::new(parts[0].dtype(), shape) }?;
    for row in 0..rows {
        for part in &parts {
            let length = part.bytes().len() / rows;
            whole.append(&part.bytes()[row * length..][..length]);
        }
    }
    Ok(whole.finish())
}

pub(super) fn slice(x: &Tensor, axes: &[usize], bounds: &[Tensor], shape: &[i64]) -> Outcome<Tensor> {
    let (strides, start) = window(x, axes, bounds, shape)?;
    // A loop that trims a tape must not copy it each time. A small slice is copied, so that `x` can still change in place.
    if axes == [0] && bounds[1].get(0).as_i64() == 1 && count(shape) > x.element_count() / 2 {
        let size = x.dtype().size();
        let shared = x.bytes().slice(start * size..(start + count(shape)) * size);
        return Ok(Tensor::from_bytes(x.dtype(), shape.to_vec(), shared).expect("whole rows are contiguous"));
    }
    read(x, shape, positions(shape, strides, start))
}

pub(super) fn update_slice(x: Tensor, new: &Tensor, axes: &[usize], bounds: &[Tensor]) -> Outcome<Tensor> {
    let (strides, start) = window(&x, axes, bounds, new.shape())?;
    let mut result = overwrite(x)?;
    for (position, element) in positions(new.shape(), strides, start).zip(new.elements()) {
        result.update(position, |_| element);
    }
    Ok(result.finish())
}

/// `gather` and `take_along_axis`.
pub(super) fn pick(picks: Picks, x: &Tensor, indices: &Tensor, shape: &[i64]) -> Outcome<Tensor> {
    read(x, shape, (0..count(shape)).map(picker(picks, x, indices)?))
}

/// `scatter_add` and `add_along_axis`.
pub(super) fn add_at(picks: Picks, x: Tensor, indices: &Tensor, updates: &Tensor) -> Outcome<Tensor> {
    let picked = picker(picks, &x, indices)?;
    let mut result = overwrite(x)?;
    for (position, update) in updates.elements().enumerate() {
        result.update(picked(position), |old| accumulate(&mut Evaluator, old, update));
    }
    Ok(result.finish())
}

fn read(x: &Tensor, shape: &[i64], positions: impl Iterator<Item = usize>) -> Outcome<Tensor> {
    collect(x.dtype(), shape, positions.map(|position| x.get(position)))
}

fn overwrite(x: Tensor) -> Outcome<Buffer> {
    let shape = x.shape().to_vec();
    Buffer::reusing(x, &shape)
}

/// The strides and the first position of a slice of `x`. `bounds` has a start and a step for each of `axes`.
fn window(x: &Tensor, axes: &[usize], bounds: &[Tensor], shape: &[i64]) -> Outcome<(Vec<usize>, usize)> {
    let (mut strides, mut first) = (strides(x.shape()), 0usize);
    for (&axis, bounds) in axes.iter().zip(bounds.chunks(2)) {
        let (start, step, size) = (bounds[0].get(0).as_i64(), bounds[1].get(0).as_i64(), shape[axis]);
        if step < 1 {
            return Err(Fault::bounds(format!("the step of a slice must be positive, but is {step}")));
        }
        let end = i128::from(start) + if size == 0 { 0 } else { i128::from(size - 1) * i128::from(step) + 1 };
        if start < 0 || end > x.shape()[axis].into() {
            let what = if size == 1 { format!("index {start}") } else { format!("the slice {start}:{end}") };
            return Err(outside(what, axis, x));
        }
        // What saturates belongs to an axis of one element, or to an empty slice, and is never used.
        first = first.saturating_add(strides[axis].saturating_mul(start as usize));
        strides[axis] = strides[axis].saturating_mul(step as usize);
    }
    Ok((strides, first))
}

/// What each index stands for, along an axis.
#[derive(Clone, Copy)]
pub(super) enum Picks {
    Slices(usize),
    Elements(usize),
}

/// Checks the indices, and gives the map from a position among the picked elements to its position in `x`.
fn picker<'a>(picks: Picks, x: &Tensor, indices: &'a Tensor) -> Outcome<impl Fn(usize) -> usize + use<'a>> {
    let (Picks::Slices(axis) | Picks::Elements(axis)) = picks;
    let per_element = matches!(picks, Picks::Elements(_));
    let (extent, inner) = (x.shape()[axis], count(&x.shape()[axis + 1..]));
    if let Some(index) = indices.elements().map(|index| index.as_i64()).find(|index| !(0..extent).contains(index)) {
        return Err(outside(format!("index {index}"), axis, x));
    }
    let picks = if per_element { indices.shape()[axis] as usize } else { indices.element_count() };
    Ok(move |position: usize| {
        let (outer, pick) = (position / inner / picks, position / inner % picks);
        let index = indices.get(if per_element { position } else { pick }).as_i64() as usize;
        (outer * extent as usize + index) * inner + position % inner
    })
}

fn outside(what: String, axis: usize, x: &Tensor) -> Fault {
    Fault::bounds(format!("{what} is out of bounds for axis {axis} of {}", x.ty()))
}
