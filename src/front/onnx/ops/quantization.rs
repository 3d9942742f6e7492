//! Quantized tensors. Their products are exact, in `i32`.

use super::convolution::{biased, convolve};
use crate::front::onnx::element::{Element, F32, F64, I32, U8};
use crate::front::onnx::errors::Result;
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::Val;
use crate::ir::{Reduction, Size};

pub const OPERATORS: &[Operator] = &[
    one("QuantizeLinear", quantize),
    one("DequantizeLinear", dequantize),
    several("DynamicQuantizeLinear", quantize_dynamically),
    one("MatMulInteger", |n| product(n, [0, 2], [1, 3])),
    one("QLinearMatMul", |n| requantized(n, &product(n, [0, 2], [3, 5])?, &by_row(&n.input(1)?)?, &n.input(4)?)),
    one("ConvInteger", |n| convolution(n, [0, 2], [1, 3])),
    one("QLinearConv", |n| {
        let sums = biased(&convolution(n, [0, 2], [3, 5])?, n.optional(8))?;
        requantized(n, &sums, &n.input(1)?, &n.input(4)?.along(1, sums.rank())?)
    }),
];

/// A scale or a zero point, which is for the whole of `x`, for each place along an axis, or for each block there.
fn spread(n: &Node, x: &Val, given: &Val) -> Result<Val> {
    let (axis, block) = (n.int("axis", 1), n.int("block_size", 0));
    if given.count() == Size::ONE {
        return given.reshape(&[]);
    }
    let axis = x.axis(axis)?;
    if block == 0 {
        given.along(axis, x.rank())
    } else {
        given.gather(axis, &n.emitter.arange(&x.shape[axis])?.over(block)?)
    }
}

/// Rounds what has been divided by its scale.
fn quantized(x: &Val, zero: Option<Val>, to: Element, saturate: bool) -> Result<Val> {
    let zero = zero.map(|zero| zero.widened(x.dtype())).transpose()?;
    if to.carrier().is_float() {
        return x.plus_any(zero)?.converted(to, saturate);
    }
    let [least, greatest] = to.range();
    x.round()?.plus_any(zero)?.at_least(least)?.at_most(greatest)?.cast(to)
}

fn quantize(n: &Node) -> Result<Val> {
    let (x, scale, zero) = (n.input(0)?, n.input(1)?, n.optional(2));
    let precision = n.element("precision", if scale.dtype().is_float() { scale.element } else { F32 })?;
    let to = n.element("output_dtype", zero.as_ref().map_or(U8, |zero| zero.element))?;
    let ratio = x.cast(precision)?.over(spread(n, &x, &scale)?.cast(precision)?)?.settled()?.wide();
    quantized(&ratio, zero.map(|zero| spread(n, &x, &zero)).transpose()?, to, n.int("saturate", 1) != 0)
}

fn dequantize(n: &Node) -> Result<Val> {
    let (x, scale) = (n.input(0)?, n.input(1)?);
    let real = |given: &Val| spread(n, &x, given)?.cast(F32);
    let centred = n.optional(2).map_or(x.cast(F32), |zero| x.cast(F32)?.minus(real(&zero)?))?;
    centred.times(real(&scale)?)?.cast(n.element("output_dtype", scale.element)?)
}

fn quantize_dynamically(n: &Node) -> Result<Vec<Val>> {
    let x = n.input(0)?;
    let end = |kind| x.reduce(kind, &Vec::from_iter(0..x.rank()), false);
    let least = end(Reduction::Min)?.at_most(0)?;
    let range = end(Reduction::Max)?.at_least(0)?.minus(&least)?;
    let scale = range.over(255)?.unless(&range.equals(0)?, 1)?;
    let zero = quantized(&least.negated()?.over(&scale)?, None, U8, true)?;
    Ok(vec![quantized(&x.over(&scale)?, Some(zero.clone()), U8, true)?, scale, zero])
}

/// An input less its zero point, which `shaped` makes broadcast.
fn centred(n: &Node, [position, zero]: [usize; 2], shaped: impl Fn(&Val) -> Result<Val>) -> Result<Val> {
    let x = n.input(position)?;
    let wide = if x.dtype().is_float() { F32 } else { I32 };
    n.optional(zero).map_or(x.cast(wide), |zero| x.cast(wide)?.minus(shaped(&zero.cast(wide)?)?))
}

fn by_row(x: &Val) -> Result<Val> {
    if x.count() == Size::ONE {
        x.reshape(&[])
    } else if x.rank() == 1 {
        x.along(0, 2)
    } else {
        Ok(x.clone())
    }
}

fn product(n: &Node, a: [usize; 2], b: [usize; 2]) -> Result<Val> {
    centred(n, a, by_row)?.matmul(&centred(n, b, |zero| Ok(zero.clone()))?)
}

fn convolution(n: &Node, image: [usize; 2], weights: [usize; 2]) -> Result<Val> {
    let rank = n.input(weights[0])?.rank();
    convolve(n, &centred(n, image, |zero| zero.reshape(&[]))?, &centred(n, weights, |zero| zero.along(0, rank))?)
}

fn requantized(n: &Node, sums: &Val, first: &Val, second: &Val) -> Result<Val> {
    let (scale, zero) = (first.wide().times(second.wide())?.over(n.input(6)?.wide())?, n.input(7)?);
    quantized(&sums.cast(F64)?.times(scale.cast(F64)?)?, Some(zero.clone()), zero.element, true)
}
