//! Elements written at their indices.

use super::gathers::{ravel, rows_named};
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::{Result, require};
use crate::front::onnx::node::{Node, Operator, one};
use crate::front::onnx::tensors::{Step, Val};
use crate::ir::{Binary, Op, Size, Tensor};

pub const OPERATORS: &[Operator] = &[
    one("Scatter", scatter_elements),
    one("ScatterElements", scatter_elements),
    one("ScatterND", scatter_nd),
    one("TensorScatter", update_cache),
];

fn reduction(n: &Node) -> Result<&'static str> {
    n.choice("reduction", &["none", "add", "mul", "max", "min", "mean"])
}

/// Combines rows of `x` with those of `updates`, in their order.
pub fn scatter(x: &Val, rows: &Val, updates: &Val, reduction: &str) -> Result<Val> {
    let added = |x: &Val, updates: &Val| x.apply(Op::ScatterAdd { axis: 0 }, &[rows, updates], &[]);
    let combine = match reduction {
        "add" => return added(x, updates),
        "mean" => {
            let ones = |shape: &[Size]| x.emitter.number(1.0, I64).expand(&shape[..1]);
            let counts = added(&ones(&x.shape)?, &ones(&rows.shape)?)?.along(0, x.rank())?;
            let wide = if x.dtype().is_float() { x.element } else { I64 };
            let (sums, counts) = (added(&x.cast(wide)?, &updates.cast(wide)?)?, counts.widened(wide.carrier())?);
            let whole = if x.dtype().is_float() { sums } else { sums.minus(sums.modulo(&counts)?)? };
            return whole.over(counts)?.cast(x.element);
        }
        "mul" => Some(Binary::Mul),
        "max" => Some(Binary::Maximum),
        "min" => Some(Binary::Minimum),
        _ => None,
    };
    if let Some(tensor) = combine.is_none().then(|| written_now(x, rows, updates)).flatten() {
        return Ok(x.emitter.constant(tensor, x.element));
    }
    let write = |nth: &Size, carried: &[Val]| {
        let (row, mut new) = (rows.at(0, nth)?.size()?, updates.part(0, nth, &Size::ONE)?);
        if let Some(kind) = combine {
            new = carried[0].part(0, &row, &Size::ONE)?.binary(kind, new)?;
        }
        let bounds = [&row, &Size::ONE].map(|bound| x.emitter.size(bound));
        let written = carried[0].apply(Op::UpdateSlice { axes: vec![0] }, &[&new, &bounds[0], &bounds[1]], &[])?;
        Ok(Step { carried: vec![written], rows: Vec::new() })
    };
    Ok(x.emitter.repeat(&rows.shape[0], false, std::slice::from_ref(x), &write)?.remove(0))
}

/// Exporters build the masks of windowed attention so, a slice at a time.
fn written_now(x: &Val, rows: &Val, updates: &Val) -> Option<Tensor> {
    let fits = x.element == updates.element && rows.shape == updates.shape[..1] && x.shape[1..] == updates.shape[1..];
    (fits && [x, rows, updates].iter().all(|each| each.is_constant())).then_some(())?;
    x.emitter.may_fold(x.count().constant()?).then_some(())?;
    let (old, rows, updates) = (x.settled().ok()?.tensor()?, rows.tensor()?, updates.settled().ok()?.tensor()?);
    let width = old.bytes().len().checked_div(old.shape()[0] as usize).filter(|&width| width > 0)?;
    let mut bytes = old.bytes().to_vec();
    for (row, update) in rows.elements().zip(updates.bytes().chunks(width)) {
        bytes.chunks_mut(width).nth(row.as_i64().try_into().ok()?)?.copy_from_slice(update);
    }
    Tensor::from_bytes(old.dtype(), old.shape().to_vec(), bytes.into())
}

fn along_axis(x: &Val, axis: usize, indices: &Val, updates: &Val, reduction: &str) -> Result<Val> {
    require(indices.rank() == x.rank(), "the indices must have the rank of the data")?;
    let index = (0..x.rank()).map(|own| if own == axis { Ok(indices.clone()) } else { indices.indices(own) });
    let places = ravel(&index.collect::<Result<Vec<_>>>()?, &x.shape, &x.emitter.number(0.0, I64))?.flatten()?;
    scatter(&x.flatten()?, &places, &updates.reshape(&places.shape)?, reduction)?.reshape(&x.shape)
}

fn scatter_elements(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    along_axis(&x, x.axis(n.int("axis", 0))?, &n.input(1)?, &n.input(2)?, reduction(n)?)
}

fn scatter_nd(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let (rows, axes) = rows_named(&x, &n.input(1)?, 0)?;
    let updates = n.input(2)?.reshape(&[&[rows.count()], &x.shape[axes..]].concat())?;
    scatter(&x.merge(0..axes)?, &rows.flatten()?, &updates, reduction(n)?)?.reshape(&x.shape)
}

fn update_cache(n: &Node) -> Result<Val> {
    let (cache, update) = (n.input(0)?, n.input(1)?);
    let axis = cache.axis(n.int("axis", -2))?;
    require(update.rank() == cache.rank(), "the update must have the rank of the cache")?;
    let first = n.optional(2).map(|first| first.along(0, cache.rank())).transpose()?;
    let mut places = update.indices(axis)?.plus_any(first)?;
    if n.choice("mode", &["linear", "circular"])? == "circular" {
        places = places.modulo(&cache.shape[axis])?;
    }
    let index = (0..=axis).map(|own| if own == axis { Ok(places.clone()) } else { update.indices(own) });
    let rows = ravel(&index.collect::<Result<Vec<_>>>()?, &cache.shape, &places.like(0.0))?.flatten()?;
    scatter(&cache.merge(0..axis + 1)?, &rows, &update.merge(0..axis + 1)?, "none")?.reshape(&cache.shape)
}
