//! `Unique`. Slices are sorted by their last element first, and that order is kept among equals.

use super::gathers::positions_of;
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::Result;
use crate::front::onnx::node::{Node, Operator, several};
use crate::front::onnx::tensors::{Step, Val};
use crate::ir::{Op, Reduction, Size};

pub const OPERATORS: &[Operator] = &[several("Unique", unique)];

fn ranked(keys: &Val) -> Result<Val> {
    keys.positions(Op::ArgSort { axis: 0 }, &[])
}

fn unique(n: &Node) -> Result<Vec<Val>> {
    let (x, axis) = match n.optional_int("axis") {
        Some(axis) => (n.input(0)?, n.input(0)?.axis(axis)?),
        None => (n.input(0)?.flatten()?, 0),
    };
    let rows = x.move_axis(axis, 0)?.merge(1..x.rank())?;
    let [count, width] = rows.dims()?;
    let refine = |turn: &Size, order: &[Val]| {
        let keys = rows.at(1, &width.minus(turn).minus(&Size::ONE))?.gather(0, &order[0])?;
        Ok(Step { carried: vec![order[0].gather(0, &ranked(&keys)?)?], rows: Vec::new() })
    };
    let places = n.emitter.arange(&count)?;
    let order = n.emitter.repeat(&width, false, std::slice::from_ref(&places), &refine)?.remove(0);
    let sorted = rows.gather(0, &order)?;
    let differs =
        sorted.differs(sorted.gather(0, &places.minus(1)?.at_least(0)?)?)?.reduce(Reduction::Max, &[1], false)?;
    let is_first = differs.or(places.equals(0)?)?;
    let mut firsts = order.gather(0, &positions_of(&is_first)?)?;
    let groups = is_first.cast(I64)?.apply(Op::CumSum { axis: 0, reverse: false }, &[], &[])?.minus(1)?;
    let totals = |like: &Val, at: &Val, terms: &Val| {
        like.like(0.0).expand(&like.shape)?.apply(Op::ScatterAdd { axis: 0 }, &[at, terms], &[])
    };
    let mut inverse = totals(&places, &order, &groups)?;
    let mut counts = totals(&firsts, &groups, &groups.like(1.0).expand(&groups.shape)?)?;
    if n.int("sorted", 1) == 0 {
        let by_age = ranked(&firsts)?;
        (firsts, counts, inverse) =
            (firsts.gather(0, &by_age)?, counts.gather(0, &by_age)?, ranked(&by_age)?.gather(0, &inverse)?);
    }
    Ok(vec![x.gather(axis, &firsts)?, firsts, inverse, counts])
}
