//! Normalizations.

use crate::front::onnx::element::F32;
use crate::front::onnx::errors::{Result, require};
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::Size;

pub const OPERATORS: &[Operator] = &[
    several("BatchNormalization", batch),
    several("LayerNormalization", |n| layer(n, &n.input(0)?, n.optional(1), n.optional(2))),
    one("RMSNormalization", root_mean_square),
    one("SimplifiedLayerNormalization", root_mean_square),
    one("InstanceNormalization", instance),
    one("GroupNormalization", group),
    one("MeanVarianceNormalization", mean_variance),
    one("LpNormalization", unit_length),
    one("LRN", local_response),
];

/// The centred elements, their mean and their variance.
fn moments(x: &Val, axes: &[usize]) -> Result<[Val; 3]> {
    let mean = x.mean(axes)?;
    let centred = x.minus(&mean)?;
    let variance = centred.squared()?.mean(axes)?;
    Ok([centred, mean, variance])
}

fn inverse_deviation(n: &Node, variance: &Val) -> Result<Val> {
    variance.plus(n.float("epsilon", 1e-5))?.sqrt()?.reciprocal()
}

fn standardized(n: &Node, x: &Val, axes: &[usize]) -> Result<Val> {
    let [centred, _, variance] = moments(x, axes)?;
    centred.times(inverse_deviation(n, &variance)?)
}

/// An input that has a number for each channel.
fn by_channel(n: &Node, position: usize, x: &Val) -> Result<Val> {
    n.input(position)?.widened(x.dtype())?.along(x.rank().min(2).saturating_sub(1), x.rank())
}

/// With fixed statistics it folds to a factor and a shift, which join the epilogue of the convolution before it.
fn batch(n: &Node) -> Result<Vec<Val>> {
    let (x, momentum) = (n.input(0)?, n.float("momentum", 0.9));
    require(n.int("spatial", 1) == 1, "`spatial` must be 1")?;
    let (scale, bias, mean, variance) =
        (by_channel(n, 1, &x)?, by_channel(n, 2, &x)?, by_channel(n, 3, &x)?, by_channel(n, 4, &x)?);
    if !n.flag("training_mode") {
        let factor = scale.times(inverse_deviation(n, &variance)?)?;
        return Ok(vec![x.times(&factor)?.plus(bias.minus(mean.times(factor)?)?)?]);
    }
    let [centred, own_mean, own_variance] = moments(&x, &Vec::from_iter((0..x.rank()).filter(|&axis| axis != 1)))?;
    let running = |old: &Val, new: &Val| {
        old.times(momentum)?.plus(new.times(1.0 - momentum)?)?.flatten()?.cast(n.input(3)?.element)
    };
    let y = centred.times(inverse_deviation(n, &own_variance)?.times(scale)?)?.plus(bias)?;
    Ok(vec![y, running(&mean, &own_mean)?, running(&variance, &own_variance)?])
}

fn last_axes(n: &Node, x: &Val) -> Result<Vec<usize>> {
    Ok((x.axis(n.int("axis", -1))?..x.rank()).collect())
}

pub fn layer(n: &Node, x: &Val, scale: Option<Val>, bias: Option<Val>) -> Result<Vec<Val>> {
    let [centred, mean, variance] = moments(x, &last_axes(n, x)?)?;
    let (inverse, stash) = (inverse_deviation(n, &variance)?, n.element("stash_type", F32)?);
    let y = centred.times(&inverse)?;
    let y = scale.map_or(Ok(y.clone()), |scale| y.times(scale))?.plus_any(bias)?;
    Ok(vec![y, mean.wide().cast(stash)?, inverse.wide().cast(stash)?])
}

pub fn scaled_by_root_mean_square(n: &Node, x: &Val, scale: &Val) -> Result<Val> {
    n.ignore(&["stash_type"]);
    let y = x.times(inverse_deviation(n, &x.squared()?.mean(&last_axes(n, x)?)?)?)?;
    scale.times(y.widened(scale.dtype())?)
}

fn root_mean_square(n: &Node) -> Result<Val> {
    scaled_by_root_mean_square(n, &n.input(0)?, &n.input(1)?)
}

fn instance(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    standardized(n, &x, &Vec::from_iter(2..x.rank()))?.times(by_channel(n, 1, &x)?)?.plus(by_channel(n, 2, &x)?)
}

/// Before opset 21, the scale and the bias have a number for each group.
fn group(n: &Node) -> Result<Val> {
    n.ignore(&["stash_type"]);
    let (x, groups) = (n.input(0)?, int(n.count("num_groups", None)?));
    let grouped = x.unmerge(x.axis(1)?, &[groups.clone(), x.extent(1)?.exact_div(&groups)])?;
    let y = standardized(n, &grouped, &Vec::from_iter(2..grouped.rank()))?;
    let y = if n.opset < 21 { y } else { y.reshape(&x.shape)? };
    y.times(by_channel(n, 1, &y)?)?.plus(by_channel(n, 2, &y)?)?.reshape(&x.shape)
}

fn mean_variance(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let axes = Val::axes_among(n.ints("axes").unwrap_or(&[0, 2, 3]), x.rank())?;
    let [centred, _, variance] = moments(&x, &if axes.is_empty() { (0..x.rank()).collect() } else { axes })?;
    centred.over(variance.sqrt()?.plus(n.float("epsilon", 1e-9))?)
}

fn unit_length(n: &Node) -> Result<Val> {
    let (x, power) = (n.input(0)?, n.int("p", 2));
    require(matches!(power, 1 | 2), "`p` must be 1 or 2")?;
    let axes = [x.axis(n.int("axis", -1))?];
    let length = if power == 1 { x.abs()?.sum(&axes, true)? } else { x.squared()?.sum(&axes, true)?.sqrt()? };
    x.over(&length)?.unless(&length.equals(0)?, 0)
}

fn local_response(n: &Node) -> Result<Val> {
    let (x, size) = (n.input(0)?, n.count("size", None)?);
    let squares = x.squared()?.pad(x.axis(1)?, &int((size - 1) / 2), &int(size / 2), &x.like(0.0))?;
    let neighbours = n.emitter.arange(&x.shape[1])?.unsqueeze(&[1])?.plus(n.emitter.arange(&Size::Const(size))?)?;
    let sums = squares.gather(1, &neighbours)?.sum(&[2], false)?;
    x.over(sums.times(n.float("alpha", 1e-4) / size as f64)?.plus(n.float("bias", 1.0))?.pow(n.float("beta", 0.75))?)
}
