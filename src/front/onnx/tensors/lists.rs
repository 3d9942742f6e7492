//! The sequences that a loop appends to. It carries the new elements as one vector, and stacks their shapes.

use super::control::Step;
use super::sequence::{Packed, Sequence};
use super::value::Val;
use crate::front::onnx::errors::{Result, unsupported};
use crate::ir::{PartialShape, Size, Value};
use std::cell::RefCell;

pub struct Lists<'a> {
    /// All that the loop starts with.
    given: &'a [Val],
    /// A size that is older than this is the same in every turn.
    start: Value,
    /// For each sequence that grows: its position, and the extents of the new tensors.
    grown: RefCell<Vec<(usize, PartialShape)>>,
}

impl<'a> Lists<'a> {
    pub fn new(given: &'a [Val]) -> Lists<'a> {
        Lists { given, start: given[0].emitter.builder().next_value(), grown: <_>::default() }
    }

    pub fn initial(&self) -> Result<Vec<Val>> {
        let carried = |x: &Val| {
            let element = match x.sequence.as_deref() {
                None => return Ok(x.clone()),
                Some(Sequence::Listed(element, _)) => *element,
                Some(other) => other.packed()?.elements.element,
            };
            x.emitter.number(0.0, element).expand(&[Size::ZERO])
        };
        self.given.iter().map(carried).collect()
    }

    /// What the body is given.
    pub fn inside(&self, carried: &[Val]) -> Vec<Val> {
        let seen = |(nth, x): (usize, &Val)| match self.given[nth].sequence {
            Some(_) => x.emitter.sequence(Sequence::Growing(nth, Vec::new())),
            None => x.clone(),
        };
        carried.iter().enumerate().map(seen).collect()
    }

    pub fn appended(&self, carried: &[Val], mut step: Step) -> Result<Step> {
        let mut grown = Vec::new();
        for (nth, (next, old)) in step.carried.iter_mut().zip(carried).enumerate() {
            let added = match next.sequence.as_deref() {
                None if self.given[nth].sequence.is_none() => continue,
                Some(Sequence::Growing(own, added)) if *own == nth && !added.is_empty() => Packed::of(added)?,
                _ => return Err(unsupported("a loop that does anything to a sequence but append to it in each turn")),
            };
            let is_outer = |size: &Size| old.emitter.builder().facts.predates(size, self.start);
            grown.push((nth, added.extents.into_iter().map(|extent| extent.filter(is_outer)).collect()));
            *next = old.emitter.concat(&[old.clone(), added.elements], 0)?;
            step.rows.push(added.shapes);
        }
        self.grown.replace(grown);
        Ok(step)
    }

    pub fn results(self, mut results: Vec<Val>) -> Result<Vec<Val>> {
        let grown = self.grown.into_inner();
        let shapes = results.split_off(results.len() - grown.len());
        for ((nth, extents), shapes) in grown.into_iter().zip(shapes) {
            let added = Packed { elements: results[nth].clone(), shapes: shapes.merge(0..2)?, extents };
            let all = match self.given[nth].sequence.as_deref() {
                Some(Sequence::Listed(_, items)) if items.is_empty() => added,
                earlier => Packed::joined(&[earlier.expect("only a sequence grows").packed()?, added])?,
            };
            results[nth] = shapes.emitter.sequence(Sequence::Packed(all));
        }
        Ok(results)
    }
}
