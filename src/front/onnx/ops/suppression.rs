//! `NonMaxSuppression`. Each turn picks the best box that is left, for every image and class at once.

use super::gathers::positions_of;
use crate::front::onnx::element::BOOL;
use crate::front::onnx::errors::Result;
use crate::front::onnx::node::{Node, Operator, one};
use crate::front::onnx::tensors::{Step, Val, int, lesser};
use crate::ir::{Op, Size};

pub const OPERATORS: &[Operator] = &[one("NonMaxSuppression", suppress)];

fn suppress(n: &Node) -> Result<Val> {
    let (boxes, scores) = (n.input(0)?, n.input(1)?);
    let [_, classes, count] = boxes.dims::<3>().and(scores.dims())?;
    let turns = lesser(&n.optional(2).map_or(Ok(Size::ZERO), |most| most.natural())?, &count);
    let limit = n.optional(3).map_or(Ok(scores.like(0.0)), |limit| limit.reshape(&[]))?;
    let column = |nth| boxes.at(2, &int(nth))?.unsqueeze(&[1])?.expand(&scores.shape);
    let edges = |axis: i64| -> Result<[Val; 2]> {
        let (a, b) = (column(axis)?, column(axis + 2)?);
        if n.flag("center_point_box") {
            return Ok([a.minus(b.times(0.5)?)?, a.plus(b.times(0.5)?)?]);
        }
        Ok([a.at_most(&b)?, a.at_least(&b)?])
    };
    let (rows, columns) = (edges(0)?, edges(1)?);
    let areas = rows[1].minus(&rows[0])?.times(columns[1].minus(&columns[0])?)?;
    let pick = |_: &Size, left: &[Val]| {
        let (left, least) = (&left[0], f64::NEG_INFINITY);
        let best = scores.only_if(left, least)?.positions(Op::ArgMax { axis: 2 }, &[])?.unsqueeze(&[2])?;
        let of_best = |x: &Val| x.take_along(2, &best);
        let overlap =
            |[low, high]: &[Val; 2]| high.at_most(of_best(high)?)?.minus(low.at_least(of_best(low)?)?)?.at_least(0);
        let shared = overlap(&rows)?.times(overlap(&columns)?)?;
        let is_near = shared.over(areas.plus(of_best(&areas)?)?.minus(&shared)?)?.above(&limit)?;
        let is_gone = is_near.or(scores.indices(2)?.equals(&best)?)?;
        Ok(Step { carried: vec![left.and(is_gone.inverted()?)?], rows: vec![best.only_if(&of_best(left)?, -1)?] })
    };
    let all = || n.emitter.number(1.0, BOOL).expand(&scores.shape);
    let candidates = n.optional(4).map_or_else(all, |least| scores.above(least.reshape(&[])?))?;
    let picks = n.emitter.repeat(&turns, false, &[candidates], &pick)?[1].move_axis(0, 2)?.flatten()?;
    let places = positions_of(&picks.from(0)?)?;
    let groups = places.over(&turns)?;
    n.emitter.stack(&[groups.over(&classes)?, groups.remainder(&classes)?, picks.gather(0, &places)?], 1)
}
