//! The losses of classifiers.

use crate::front::onnx::element::{BOOL, I64};
use crate::front::onnx::errors::{Result, require};
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::Val;
use crate::ir::Op;

pub const OPERATORS: &[Operator] = &[
    one("NegativeLogLikelihoodLoss", |n| loss(n, &n.input(0)?)),
    several("SoftmaxCrossEntropyLoss", |n| {
        let logarithms = n.input(0)?.apply(Op::LogSoftmax { axis: 1 }, &[], &[])?;
        Ok(vec![loss(n, &logarithms)?, logarithms])
    }),
];

fn loss(n: &Node, logarithms: &Val) -> Result<Val> {
    let labels = n.input(1)?.cast(I64)?;
    require(labels.rank() > 0 && labels.rank() + 1 == logarithms.rank(), "the labels must lack the axis of classes")?;
    let counts =
        n.optional_int("ignore_index").map_or(Ok(n.emitter.number(1.0, BOOL)), |label| labels.differs(label))?;
    let labels = labels.only_if(&counts, 0)?;
    let weights = n.optional(2).map_or(Ok(logarithms.like(1.0)), |weights| weights.gather(0, &labels))?;
    let picked = logarithms.take_along(1, &labels.unsqueeze(&[1])?)?.squeeze(&[1])?;
    let (losses, axes) = (picked.negated()?.times(&weights)?.only_if(&counts, 0)?, Vec::from_iter(0..labels.rank()));
    match n.choice("reduction", &["mean", "sum", "none"])? {
        "none" => Ok(losses),
        "sum" => losses.sum(&axes, false),
        _ => losses.sum(&axes, false)?.over(weights.only_if(&counts, 0)?.expand(&labels.shape)?.sum(&axes, false)?),
    }
}
