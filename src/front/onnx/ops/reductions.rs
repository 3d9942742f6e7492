//! Reductions and running totals.

use super::functions::log1p;
use crate::front::onnx::element::F64;
use crate::front::onnx::errors::{Result, invalid};
use crate::front::onnx::node::{Node, Operator, one};
use crate::front::onnx::tensors::{Step, Val, int};
use crate::ir::{Op, Reduction, Size};

pub const OPERATORS: &[Operator] = &[
    one("ReduceSum", |n| reduce(n, Val::sum)),
    one("ReduceProd", |n| reduce(n, product)),
    one("ReduceMax", |n| reduce(n, |x, axes, keep| extreme(x, Reduction::Max, axes, keep))),
    one("ReduceMin", |n| reduce(n, |x, axes, keep| extreme(x, Reduction::Min, axes, keep))),
    one("ReduceMean", |n| reduce(n, |x, axes, keep| real(x)?.reduce(Reduction::Mean, axes, keep))),
    one("ReduceSumSquare", |n| reduce(n, |x, axes, keep| x.squared()?.sum(axes, keep))),
    one("ReduceL1", |n| reduce(n, |x, axes, keep| x.abs()?.sum(axes, keep))),
    one("ReduceL2", |n| reduce(n, |x, axes, keep| real(x)?.squared()?.sum(axes, keep)?.sqrt())),
    one("ReduceLogSum", |n| reduce(n, |x, axes, keep| real(x)?.sum(axes, keep)?.log())),
    one("ReduceLogSumExp", |n| reduce(n, log_sum_exp)),
    one("ArgMax", |n| position(n, |axis| Op::ArgMax { axis })),
    one("ArgMin", |n| position(n, |axis| Op::ArgMin { axis })),
    one("CumSum", |n| running(n, 0.0, |axis| Op::CumSum { axis, reverse: false })),
    one("CumProd", |n| running(n, 1.0, |axis| Op::CumProd { axis })),
    one("LogCumSumExp", log_cumsum_exp),
];

fn reduce(n: &Node, compute: fn(&Val, &[usize], bool) -> Result<Val>) -> Result<Val> {
    let (x, none_is_none) = (n.input(0)?, n.flag("noop_with_empty_axes"));
    let mut axes = Val::axes_among(&n.fixed_list("axes", 1)?.unwrap_or_default(), x.rank())?;
    if axes.is_empty() && !none_is_none {
        axes.extend(0..x.rank());
    }
    compute(&x, &axes, n.int("keepdims", 1) != 0)?.cast(x.element)
}

fn real(x: &Val) -> Result<Val> {
    if x.dtype().is_float() { Ok(x.clone()) } else { x.cast(F64) }
}

/// That of a shape stays a size.
fn product(x: &Val, axes: &[usize], keep: bool) -> Result<Val> {
    match x.known().filter(|_| x.rank() == 1 && axes == [0]) {
        Some(sizes) => x.emitter.size(&Size::product(&sizes)).with_rank(keep.into()),
        None => x.reduce(Reduction::Prod, axes, keep),
    }
}

/// Over no elements it is the end of the type's own range, and not of its carrier's.
fn extreme(x: &Val, kind: Reduction, axes: &[usize], keep: bool) -> Result<Val> {
    let (result, [least, greatest]) = (x.reduce(kind, axes, keep)?, x.element.range());
    if x.element.is_narrow() && x.dtype().is_integer() { result.at_least(least)?.at_most(greatest) } else { Ok(result) }
}

fn log_sum_exp(x: &Val, axes: &[usize], keep: bool) -> Result<Val> {
    let x = real(x)?;
    let greatest = x.reduce(Reduction::Max, axes, true)?;
    let shift = greatest.only_if(&greatest.abs()?.below(f64::INFINITY)?, 0)?;
    let result = x.minus(&shift)?.exp()?.sum(axes, true)?.log()?.plus(shift)?;
    result.squeeze(if keep { &[] } else { axes })
}

fn position(n: &Node, op: fn(usize) -> Op) -> Result<Val> {
    let x = n.input(0)?;
    let axis = x.axis(n.int("axis", 0))?;
    let found = if n.flag("select_last_index") {
        n.emitter.size(&x.shape[axis]).minus(1)?.minus(x.flip(axis)?.positions(op(axis), &[])?)?
    } else {
        x.positions(op(axis), &[])?
    };
    if n.int("keepdims", 1) != 0 { found.unsqueeze(&[axis]) } else { Ok(found) }
}

fn running(n: &Node, neutral: f64, op: fn(usize) -> Op) -> Result<Val> {
    let x = n.input(0)?;
    let Some(&[axis]) = n.fixed(1)?.as_deref() else { return Err(invalid("the axis must be one number")) };
    let axis = x.axis(axis)?;
    let turned = |x: Val| if n.flag("reverse") { x.flip(axis) } else { Ok(x) };
    let mut terms = turned(x.clone())?;
    if n.flag("exclusive") {
        terms = terms.pad(axis, &int(1), &int(0), &x.like(neutral))?.part(axis, &int(0), &x.shape[axis])?;
    }
    turned(terms.apply(op(axis), &[], &[])?)
}

/// Step by step, since no one shift suits every prefix.
fn log_cumsum_exp(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let axis = x.axis(n.int("axis", 0))?;
    let rows = x.wide().move_axis(axis, 0)?;
    let add = |nth: &Size, carried: &[Val]| {
        let row = rows.at(0, nth)?;
        let (high, low) = (carried[0].at_least(&row)?, carried[0].at_most(&row)?);
        let total = high.plus(log1p(&low.minus(&high)?.exp()?)?)?.unless(&high.abs()?.equals(f64::INFINITY)?, &high)?;
        Ok(Step { carried: vec![total.clone()], rows: vec![total] })
    };
    let nothing = rows.like(f64::NEG_INFINITY).expand(&rows.shape[1..])?;
    n.emitter.repeat(&rows.shape[0], false, &[nothing], &add)?[1].move_axis(0, axis)?.cast(x.element)
}
