//! Windows, and Fourier transforms as products with their matrices.

use crate::front::onnx::element::{F32, F64};
use crate::front::onnx::errors::{Result, invalid, require, unsupported};
use crate::front::onnx::node::{Node, Operator, one};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{DimOp, Size};
use std::f64::consts::TAU;

pub const OPERATORS: &[Operator] = &[
    one("HannWindow", |n| window(n, [0.5, 0.5, 0.0])),
    one("BlackmanWindow", |n| window(n, [0.42, 0.5, 0.08])),
    one("HammingWindow", |n| match n.opset {
        ..29 => window(n, [25.0 / 46.0, 21.0 / 46.0, 0.0]),
        _ => window(n, [n.float("alpha", 0.54), n.float("beta", 0.46), 0.0]),
    }),
    one("DFT", fourier),
    one("STFT", short_time),
];

fn window(n: &Node, [constant, first, second]: [f64; 3]) -> Result<Val> {
    let size = n.input(0)?.natural()?;
    let period = if n.int("periodic", 1) != 0 { size.clone() } else { size.minus(&Size::ONE) };
    let angles = n.emitter.arange(&size)?.cast(F64)?.times(TAU)?.over(&period)?;
    let values = angles.cos()?.times(-first)?.plus(constant)?.plus(angles.times(2)?.cos()?.times(second)?)?;
    values.cast(n.element("output_datatype", F32)?)
}

/// Of `[..., samples, 1 or 2]`, with zeros behind the samples or without their end, to make `length`.
fn transform(x: &Val, length: &Size, is_inverse: bool, is_one_sided: bool) -> Result<Val> {
    let (last, emitter) = (x.axis(-1)?, &x.emitter);
    let parts = x.shape[last].constant().filter(|parts| matches!(parts, 1 | 2));
    let parts = parts.ok_or_else(|| invalid("the last axis must have a real part, or that and an imaginary one"))?;
    let bins = if is_one_sided { length.apply(DimOp::Div, &int(2)).plus(&Size::ONE) } else { length.clone() };
    let samples = emitter.arange(&x.extent(-2)?)?.unsqueeze(&[1])?;
    let turns = samples.times(emitter.arange(&bins)?)?.remainder(length)?.cast(F64)?.over(length)?;
    let angles = turns.times(if is_inverse { TAU } else { -TAU })?;
    let matrix = |values: Val| values.only_if(&samples.below(length)?, 0)?.widened(x.dtype());
    let (cos, sin, real) = (matrix(angles.cos()?)?, matrix(angles.sin()?)?, x.at(last, &int(0))?);
    let mut pair = [real.matmul(&cos)?, real.matmul(&sin)?];
    if parts == 2 {
        let imaginary = x.at(last, &int(1))?;
        pair = [pair[0].minus(imaginary.matmul(&sin)?)?, pair[1].plus(imaginary.matmul(&cos)?)?];
    }
    let y = emitter.stack(&pair, last)?;
    if is_inverse { y.over(length) } else { Ok(y) }
}

fn fourier(n: &Node) -> Result<Val> {
    let (x, is_inverse, is_one_sided) = (n.input(0)?, n.flag("inverse"), n.flag("onesided"));
    if is_inverse && is_one_sided {
        return Err(unsupported("an inverse transform that is one-sided"));
    }
    let axis =
        if n.opset < 20 { n.int("axis", 1) } else { n.fixed(2)?.and_then(|axis| axis.first().copied()).unwrap_or(-2) };
    let (axis, inner) = (x.axis(axis)?, x.axis(-2)?);
    require(axis <= inner, "the last axis has the parts of a number")?;
    let length = n.optional(1).map_or(Ok(x.shape[axis].clone()), |length| length.natural())?;
    transform(&x.move_axis(axis, inner)?, &length, is_inverse, is_one_sided)?.move_axis(inner, axis)
}

fn short_time(n: &Node) -> Result<Val> {
    let (x, step, window) = (n.input(0)?, n.input(1)?.natural()?, n.optional(2));
    let [_, samples, _] = x.dims()?;
    let length = n.optional(3).map(|length| length.natural()).or(window.as_ref().map(|window| window.extent(0)));
    let length = length.unwrap_or(Ok(samples.clone()))?;
    let count = samples.minus(&length).apply(DimOp::Div, &step).plus(&Size::ONE);
    let places = n.emitter.arange(&count)?.times(&step)?.unsqueeze(&[1])?.plus(n.emitter.arange(&length)?)?;
    let frames = x.gather(1, &places)?;
    let frames = window.map_or(Ok(frames.clone()), |window| frames.times(window.along(0, 2)?))?;
    transform(&frames, &length, false, n.int("onesided", 1) != 0)
}
