//! Runs all the steps of a loop with `collect` as one batch, with the bits of the loop.
//!
//! What all steps share is computed once. An instruction that cannot take a batch gets a loop of its own. If the steps
//! print, read what an earlier one left, or differ in their shapes, the loop stays as it is.

mod batcher;
mod indexing;
mod lanes;
mod rules;
mod varying;

use super::derivatives::Derivatives;
use super::emit::Emitter;
use crate::ir::{Compare, Inst, Op, Region, Value};
use batcher::Batcher;
use lanes::{Batch, Lanes};
use rustc_hash::{FxHashMap, FxHashSet};

/// A `collect` that has been written out.
pub struct Collected {
    pub rows: Value,
    pub row: Value,
    pub index: Value,
    pub result: Value,
    /// What the instructions that stand for it define.
    pub written: Vec<Value>,
}

/// The instructions that replace the loop.
pub fn batch_loop(
    e: &Emitter,
    derivatives: &mut Derivatives,
    inst: &Inst,
    collected: &[Collected],
) -> Option<Vec<Inst>> {
    if inst.op != Op::For || collected.is_empty() || e.as_int(inst.args[0]) != Some(0) {
        return None;
    }
    let (count, initial, size) = (inst.args[1], &inst.args[2..], e.as_int(inst.args[1]));
    let (step, are_rows) = one_step(&inst.regions[0], collected)?;
    if size.is_some_and(|size| size < 1) || derivatives.prints(&step.insts) {
        return None;
    }
    e.set_span(inst.span);
    let mut insts = Vec::new();
    let results = e.append(&mut insts, || {
        let positions = e.sized_by(|shape| Op::Arange { shape }, &[], &[count]);
        let batch = Batch { e, count, size, positions: Some(positions) };
        let mut batcher = Batcher::new(batch, derivatives, &step, &[true]);
        batcher.bind(step.params[0], Lanes::along(0, positions));
        batcher.insts(&step.insts)?;
        let result = |(position, &value): (usize, _)| {
            let (last, like) = (batcher.lanes(value), initial[position]);
            let value = match are_rows[position] {
                true => e.sized_like(|shape| Op::CheckShape { shape }, &[batch.front(last)], like, &e.axes(like)),
                false => batch.element(last, e.sub(count, e.int(1))),
            };
            e.conform(value, &e.ty(inst.results[position]))
        };
        Some(Vec::from_iter(step.results.iter().enumerate().map(result)))
    })?;
    if size.is_some() {
        e.append(&mut insts, || inst.results.iter().zip(results).for_each(|(&result, value)| e.alias(result, value)));
        return Some(insts);
    }
    // Made outside the branch, the rows of zeros would take their memory in every case.
    let anew = |&rows: &Value| {
        e.splat(rows).map_or(rows, |fill| e.broadcast_like(e.constant(fill.into()), rows, &e.axes(rows)))
    };
    let none = e.region(Vec::new(), || initial.iter().map(anew).collect());
    // With no steps, not even what they share may run.
    let (regions, mut guarded) = (vec![Region { params: Vec::new(), insts, results }, none], Vec::new());
    let args = vec![e.append(&mut guarded, || e.compare(Compare::Gt, count, e.int(0)))];
    guarded.push(Inst { op: Op::If, args, results: inst.results.clone(), regions, span: inst.span });
    Some(guarded)
}

/// The body as a function of the index alone, and for each of its results whether that is a row or the last value of
/// a variable. `None` if it reads a variable.
fn one_step(body: &Region, collected: &[Collected]) -> Option<(Region, Vec<bool>)> {
    let (&index, carried) = body.params.split_first()?;
    let by_result = FxHashMap::from_iter(collected.iter().map(|collect| (collect.result, collect)));
    let written = FxHashSet::from_iter(collected.iter().flat_map(|collect| &collect.written));
    let result = |(&next, &param): (&Value, &Value)| {
        let collect = by_result.get(&next).filter(|collect| (collect.rows, collect.index) == (param, index));
        collect.map_or((next, false), |collect| (collect.row, true))
    };
    let (results, are_rows) = body.results.iter().zip(carried).map(result).unzip();
    let insts = body.insts.iter().filter(|inst| !inst.results.iter().any(|result| written.contains(result)));
    let step = Region { params: vec![index], insts: insts.cloned().collect(), results };
    let (carried, mut is_free) = (FxHashSet::from_iter(carried), true);
    step.visit_uses(&mut |value| is_free &= !carried.contains(&value) && !written.contains(&value));
    is_free.then_some((step, are_rows))
}
