//! Quantized tensors. Their products are exact, in `i32`, and all scales meet in one `f32` factor behind them.

mod blocks;
mod contrib;
mod pairs;
mod products;
mod real;

pub use contrib::OPERATORS as CONTRIBUTED;
pub use pairs::through_integers;

use super::convolution::biased;
use crate::front::onnx::element::{Element, F32, U8};
use crate::front::onnx::errors::{Result, require};
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::{Known, Linear, Scaled, Val};
use crate::ir::{Reduction, Size};
use real::{UNBOUNDED, flipped, is_byte, is_signed, simplest, to_bytes};

pub const OPERATORS: &[Operator] = &[
    one("QuantizeLinear", quantize),
    one("DequantizeLinear", dequantize),
    several("DynamicQuantizeLinear", |n| Ok(quantize_dynamically(n, &n.input(0)?)?.into())),
    one("MatMulInteger", |n| products::matmul(&rows(n, 0, None, 2)?, &operand(n, 1, None, 3)?)),
    one("QLinearMatMul", linear_product),
    one("ConvInteger", |n| convolve(n, &operand(n, 0, None, 2)?, &filter(n, 1, None, 3)?)),
    one("QLinearConv", |n| {
        let (x, weights) = (operand(n, 0, Some(1), 2)?, filter(n, 3, Some(4), 5)?);
        let sums = biased(&convolve(n, &x, &weights)?, n.optional(8))?;
        let scale = x.scale.times(weights.scale.along(1, sums.rank())?)?;
        requantized(n, &Linear::new(sums, scale, None), 6, n.input(7)?.element)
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
fn quantized(n: &Node, x: &Val, zero: Option<Val>, to: Element, saturate: bool) -> Result<Val> {
    if is_byte(to) {
        return to_bytes(n, x, zero, to);
    }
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
    let (scale, saturate) = (spread(n, &x, &scale)?.cast(precision)?, n.int("saturate", 1) != 0);
    let zero = zero.map(|zero| spread(n, &x, &zero)).transpose()?;
    match n.surroundings.known().get(&x)?.filter(|_| is_byte(to) && precision == F32) {
        Some(Known::Linear(linear)) if linear.bounds == UNBOUNDED || scale.as_number() > Some(0.0) => {
            return linear.quantized(n, &scale, zero, to);
        }
        Some(Known::Scaled(own)) => {
            let centre = zero.as_ref().map_or(Some(0.0), Val::as_number);
            let is_raised = is_signed(to) && own.integers.element == U8;
            let wanted = scale.as_number().zip(centre.map(|centre| centre + if is_raised { 128.0 } else { 0.0 }));
            if wanted.is_some_and(|wanted| own.numbers() == Some(wanted.into())) {
                if is_raised {
                    return n.surroundings.known().add(flipped(&own.integers)?, &Known::Raised(own.integers));
                } else if own.integers.element == to {
                    return Ok(own.integers);
                }
            }
        }
        Some(Known::Linear(_) | Known::Raised(_)) | None => {}
    }
    let ratio = x.cast(precision)?.over(scale)?.settled()?;
    quantized(n, &ratio.widened(ratio.dtype().computed_in())?, zero, to, saturate)
}

fn dequantize(n: &Node) -> Result<Val> {
    let (x, scale, zero) = (n.input(0)?, n.input(1)?, n.optional(2));
    let to = n.element("output_dtype", scale.element)?;
    if let Some(weights) = blocks::dequantize(n, &x, &scale, zero.as_ref())? {
        return weights.cast(to);
    }
    let (scale, zero) = (spread(n, &x, &scale)?, zero.map(|zero| spread(n, &x, &zero)).transpose()?);
    if !is_byte(x.element) {
        let x = if x.rank() > 1 && x.dtype().size() < 4 { x.unfolded()? } else { x };
        let centred = zero.map_or(x.cast(F32), |zero| x.cast(F32)?.minus(zero.cast(F32)?))?;
        return centred.times(scale.cast(F32)?)?.cast(to);
    }
    let scaled = Scaled::new(n, x, Some(scale), zero)?;
    if to == F32 {
        n.surroundings.known().add(scaled.value()?, &Known::Scaled(scaled))
    } else {
        scaled.value()?.cast(to)
    }
}

/// The bytes, their scale and their zero point.
fn quantize_dynamically(n: &Node, x: &Val) -> Result<[Val; 3]> {
    // Both extremes of each row come first, so that one pass finds them.
    let of_rows = |kind| x.reduce(kind, &Vec::from_iter(x.rank().checked_sub(1)), false);
    let ends = n.emitter.stack(&[of_rows(Reduction::Min)?, of_rows(Reduction::Max)?.negated()?], 0)?;
    let ends = ends.reduce(Reduction::Min, &Vec::from_iter(1..ends.rank()), false)?.at_most(0)?;
    let least = ends.at(0, &Size::ZERO)?;
    let range = ends.at(0, &Size::ONE)?.negated()?.minus(&least)?;
    let scale = range.over(255)?.unless(&range.equals(0)?, 1)?;
    let zero = to_bytes(n, &least.negated()?.over(&scale)?, None, U8)?;
    Ok([to_bytes(n, &x.over(&scale)?, Some(zero.clone()), U8)?, scale, zero])
}

/// An input with its scale and its zero point, which broadcast as they are.
fn operand(n: &Node, position: usize, scale: Option<usize>, zero: usize) -> Result<Scaled> {
    let integers = n.input(position)?;
    require(integers.dtype().is_integer(), "the operands must be integers")?;
    Scaled::new(n, integers, scale.map(|scale| n.input(scale)).transpose()?, n.optional(zero))
}

/// One whose scale and zero point, if they are vectors, run along the first of so many axes.
fn along_first(x: Scaled, rank: usize) -> Result<Scaled> {
    let along = |x: Val| if x.rank() == 1 { x.along(0, rank) } else { Ok(x) };
    Ok(Scaled { scale: along(x.scale)?, zero: along(x.zero)?, ..x })
}

fn rows(n: &Node, position: usize, scale: Option<usize>, zero: usize) -> Result<Scaled> {
    along_first(operand(n, position, scale, zero)?, 2)
}

fn filter(n: &Node, position: usize, scale: Option<usize>, zero: usize) -> Result<Scaled> {
    along_first(operand(n, position, scale, zero)?, n.input(position)?.rank())
}

fn convolve(n: &Node, x: &Scaled, weights: &Scaled) -> Result<Val> {
    let fits = products::can_convolve(x, weights);
    require(fits, "it takes bytes, with one scale and zero point for the image, and at most one for each feature")?;
    products::convolve(n, x, weights)
}

fn linear_product(n: &Node) -> Result<Val> {
    let to = n.input(7)?.element;
    if n.input(0)?.dtype().is_integer() && n.input(3)?.dtype().is_integer() {
        let (a, b) = (rows(n, 0, Some(1), 2)?, operand(n, 3, Some(4), 5)?);
        return requantized(n, &Linear::new(products::matmul(&a, &b)?, a.scale.times(b.scale)?, None), 6, to);
    }
    let real = |position: usize| simplest(n.input(position)?.cast(F32)?);
    let by_row = |position: usize| real(position).and_then(|x| if x.rank() == 1 { x.along(0, 2) } else { Ok(x) });
    let sums = n.input(0)?.cast(F32)?.minus(by_row(2)?)?.matmul(&n.input(3)?.cast(F32)?.minus(real(5)?)?)?;
    quantized(n, &sums.times(by_row(1)?.times(real(4)?)?.over(real(6)?)?)?, n.optional(7), to, true)
}

/// In the scale at this position, and the zero point behind it.
fn requantized(n: &Node, x: &Linear, scale: usize, to: Element) -> Result<Val> {
    let (scale, zero) = (simplest(n.input(scale)?.cast(F32)?)?, n.optional(scale + 1));
    if is_byte(to) { x.quantized(n, &scale, zero, to) } else { quantized(n, &x.value()?.over(scale)?, zero, to, true) }
}
