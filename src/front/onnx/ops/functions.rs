//! The elementary functions. Those that the IR lacks are made of those that it has, in forms that do not cancel.

use crate::front::onnx::errors::Result;
use crate::front::onnx::node::{Operator, one};
use crate::front::onnx::tensors::Val;
use crate::ir::{DType, Unary};
use std::f64::consts::{FRAC_PI_2, LN_2};

pub const OPERATORS: &[Operator] = &[
    one("Sqrt", |n| n.input(0)?.sqrt()),
    one("Exp", |n| n.input(0)?.exp()),
    one("Log", |n| n.input(0)?.log()),
    one("Expm1", |n| expm1(&n.input(0)?)),
    one("Log1p", |n| log1p(&n.input(0)?)),
    one("Erf", |n| n.input(0)?.unary(Unary::Erf)),
    one("Sin", |n| n.input(0)?.sin()),
    one("Cos", |n| n.input(0)?.cos()),
    one("Tan", |n| n.input(0)?.sin()?.over(n.input(0)?.cos()?)),
    one("Asin", |n| asin(&n.input(0)?)),
    one("Acos", |n| acos(&n.input(0)?)),
    one("Atan", |n| atan(&n.input(0)?)),
    one("Sinh", |n| n.input(0)?.tanh()?.times(cosh(&n.input(0)?)?)),
    one("Cosh", |n| cosh(&n.input(0)?)),
    one("Tanh", |n| n.input(0)?.tanh()),
    one("Asinh", |n| odd(&n.input(0)?, asinh)),
    one("Acosh", |n| acosh(&n.input(0)?)),
    one("Atanh", |n| odd(&n.input(0)?, |x| log1p(&x.plus(x)?.over(x.like(1.0).minus(x)?)?)?.times(0.5))),
];

/// From here on, adding 1 to a square changes nothing, even in `f64`.
const HUGE: f64 = 1e9;

/// The logarithm of the rounded sum, corrected for what the addition has rounded away.
pub fn log1p(x: &Val) -> Result<Val> {
    let sum = x.plus(1)?;
    let is_ordinary = sum.above(0)?.and(sum.below(HUGE)?)?;
    let correction = x.minus(sum.minus(1)?)?.over(&sum)?.only_if(&is_ordinary, 0)?;
    sum.log()?.plus(correction)?.unless(&x.equals(0)?, x)
}

pub fn expm1(x: &Val) -> Result<Val> {
    let half = x.times(0.5)?.tanh()?;
    x.exp()?.minus(1)?.unless(&x.abs()?.below(1)?, half.times(2)?.over(half.like(1.0).minus(&half)?)?)
}

/// A function that changes its sign with its argument, from its positive half.
fn odd(x: &Val, positive: fn(&Val) -> Result<Val>) -> Result<Val> {
    let sign = x.like(1.0).unless(&x.below(0)?, -1)?;
    positive(&x.times(&sign)?)?.times(sign)
}

/// In two factors, so that it overflows no sooner than its result.
fn cosh(x: &Val) -> Result<Val> {
    let root = x.abs()?.times(0.5)?.exp()?;
    root.times(0.5)?.times(&root)?.plus(x.like(0.5).over(&root)?.over(&root)?)
}

fn asinh(x: &Val) -> Result<Val> {
    let square = x.squared()?;
    let near = log1p(&x.plus(square.over(square.plus(1)?.sqrt()?.plus(1)?)?)?)?;
    near.unless(&x.above(HUGE)?, x.log()?.plus(LN_2)?)
}

fn acosh(x: &Val) -> Result<Val> {
    let excess = x.minus(1)?;
    let near = log1p(&excess.plus(excess.sqrt()?.times(x.plus(1)?.sqrt()?)?)?)?;
    near.unless(&x.above(HUGE)?, x.log()?.plus(LN_2)?)
}

/// The angle is brought below 45 degrees and halved, where the power series is short.
fn atan(x: &Val) -> Result<Val> {
    odd(x, |x| {
        let is_steep = x.above(1)?;
        let slope = x.unless(&is_steep, x.reciprocal()?)?;
        let half = slope.over(slope.squared()?.plus(1)?.sqrt()?.plus(1)?)?;
        let (square, terms) = (half.squared()?, if x.dtype() == DType::F64 { 20 } else { 9 });
        let term = |sum: Val, k: i32| x.like(1.0 / f64::from(2 * k + 1)).minus(sum.times(&square)?);
        let angle = (0..terms).rev().try_fold(x.like(0.0), term)?.times(half)?.times(2)?;
        angle.unless(&is_steep, x.like(FRAC_PI_2).minus(&angle)?)
    })
}

fn asin(x: &Val) -> Result<Val> {
    atan(&x.over(x.like(1.0).minus(x)?.times(x.plus(1)?)?.sqrt()?)?)
}

fn acos(x: &Val) -> Result<Val> {
    atan(&x.like(1.0).minus(x)?.over(x.plus(1)?)?.sqrt()?)?.times(2)
}
