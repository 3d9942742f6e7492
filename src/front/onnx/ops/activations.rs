//! Activations, and the softmax.

use super::functions::{expm1, log1p};
use crate::front::onnx::element::BOOL;
use crate::front::onnx::errors::Result;
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::Val;
use crate::ir::{Op, Unary};

pub const OPERATORS: &[Operator] = &[
    one("Relu", |n| n.input(0)?.unary(Unary::Relu)),
    one("Sigmoid", |n| n.input(0)?.sigmoid()),
    one("LeakyRelu", |n| leaky(&n.input(0)?, &n.input(0)?.like(n.float("alpha", 0.01)))),
    one("PRelu", |n| leaky(&n.input(0)?, &n.input(1)?)),
    one("ThresholdedRelu", |n| n.input(0)?.only_if(&n.input(0)?.above(n.float("alpha", 1.0))?, 0)),
    one("Elu", |n| elu(&n.input(0)?, n.float("alpha", 1.0))),
    one("Selu", |n| elu(&n.input(0)?, n.float("alpha", 1.673_263_2))?.times(n.float("gamma", 1.050_701))),
    one("Celu", celu),
    one("Gelu", gelu),
    one("GeGLU", |n| gelu(n)?.times(n.input(1)?)),
    one("Swish", |n| swish(&n.input(0)?, n.float("alpha", 1.0))),
    one("SwiGLU", |n| swish(&n.input(0)?, n.float("alpha", 1.0))?.times(n.input(1)?)),
    one("HardSigmoid", |n| hard_sigmoid(&n.input(0)?, n.float("alpha", 0.2), n.float("beta", 0.5))),
    one("HardSwish", |n| hard_sigmoid(&n.input(0)?, 1.0 / 6.0, 0.5)?.times(n.input(0)?)),
    one("Softplus", |n| softplus(&n.input(0)?)),
    one("Softsign", |n| softsign(&n.input(0)?)),
    one("Mish", |n| softplus(&n.input(0)?)?.tanh()?.times(n.input(0)?)),
    one("Shrink", shrink),
    one("Softmax", |n| along_axis(n, softmax)),
    one("LogSoftmax", |n| along_axis(n, |x, axis| x.apply(Op::LogSoftmax { axis }, &[], &[]))),
    one("Hardmax", |n| along_axis(n, hardmax)),
    several("Dropout", dropout),
];

pub fn leaky(x: &Val, slope: &Val) -> Result<Val> {
    x.unless(&x.below(0)?, x.times(slope)?)
}

pub fn elu(x: &Val, alpha: f64) -> Result<Val> {
    x.unless(&x.below(0)?, expm1(x)?.scaled(alpha)?)
}

fn celu(n: &Node) -> Result<Val> {
    let (x, alpha) = (n.input(0)?, n.float("alpha", 1.0));
    x.at_least(0)?.plus(expm1(&x.over(alpha)?)?.times(alpha)?.at_most(0)?)
}

fn gelu(n: &Node) -> Result<Val> {
    n.input(0)?.unary(if n.choice("approximate", &["none", "tanh"])? == "tanh" { Unary::GeluTanh } else { Unary::Gelu })
}

pub fn swish(x: &Val, alpha: f64) -> Result<Val> {
    x.times(x.scaled(alpha)?.sigmoid()?)
}

pub fn hard_sigmoid(x: &Val, alpha: f64, beta: f64) -> Result<Val> {
    x.times(alpha)?.plus(beta)?.at_least(0)?.at_most(1)
}

pub fn softplus(x: &Val) -> Result<Val> {
    let is_positive = x.above(0)?;
    x.only_if(&is_positive, 0)?.plus(log1p(&x.unless(&is_positive, x.negated()?)?.exp()?)?)
}

pub fn softsign(x: &Val) -> Result<Val> {
    x.over(x.abs()?.plus(1)?)
}

fn shrink(n: &Node) -> Result<Val> {
    let (given, bias, limit) = (n.input(0)?, n.float("bias", 0.0), n.float("lambd", 0.5));
    let x = if given.dtype().is_float() { given.clone() } else { given.widened(crate::ir::DType::F64)? };
    x.minus(bias)?.only_if(&x.above(limit)?, 0)?.unless(&x.below(-limit)?, x.plus(bias)?)?.cast(given.element)
}

pub fn softmax(x: &Val, axis: usize) -> Result<Val> {
    x.apply(Op::Softmax { axis }, &[], &[])
}

fn hardmax(x: &Val, axis: usize) -> Result<Val> {
    x.indices(axis)?.equals(x.positions(Op::ArgMax { axis }, &[])?.unsqueeze(&[axis])?)?.cast(x.element)
}

/// Before opset 13, the axis and all those after it count as one.
fn along_axis(n: &Node, function: fn(&Val, usize) -> Result<Val>) -> Result<Val> {
    let x = n.input(0)?;
    let axis = x.axis(n.int("axis", if n.opset < 13 { 1 } else { -1 }))?;
    if n.opset < 13 { function(&x.merge(axis..x.rank())?, axis)?.reshape(&x.shape) } else { function(&x, axis) }
}

fn dropout(n: &Node) -> Result<Vec<Val>> {
    n.ignore(&["ratio", "seed"]);
    let (x, ratio) = (n.input(0)?, n.optional(1));
    let all = n.emitter.number(1.0, if n.opset < 10 { x.element } else { BOOL }).expand(&x.shape)?;
    let Some(is_training) = n.optional(2).filter(|mode| mode.as_number() != Some(0.0)) else { return Ok(vec![x, all]) };
    let ratio = ratio.map_or(Ok(x.like(0.5)), |ratio| ratio.widened(x.dtype()))?.only_if(&is_training, 0)?;
    let kept = super::creation::draw(n, false, x.element, &x.shape)?.from(&ratio)?;
    Ok(vec![x.over(x.like(1.0).minus(ratio)?)?.only_if(&kept, 0)?, kept])
}
