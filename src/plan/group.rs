//! Joins neighbouring nests that work through the same rows, so that softmax or a normalisation stays in the cache.

use crate::forms::plan::{Action, Block, Nest, Shapes, Step};
use crate::forms::structured::{Kind, Op, Order};
use crate::ir::Value;
use rustc_hash::FxHashMap;

/// More stages than this would push each other's rows out of the cache.
const MAX_STAGES: usize = 12;
/// The most rows that a reduction may go down, for a block of whole vectors to stay in the cache.
const MAX_SHORT_REDUCTION: i64 = 64;

#[derive(Default)]
struct Group {
    stages: Vec<Nest>,
    shared_axes: usize,
    /// The position of its last stage among the block's steps.
    end: usize,
}

/// How many leading axes blocks may cut a nest along. A long reduction across rows keeps its rows whole.
pub fn shareable_axes(nest: &Nest) -> usize {
    let rows = nest.known_count(nest.rank);
    match nest.kind {
        Kind::Reduce(_, Order::AcrossRows, _) if rows.is_none_or(|rows| rows > MAX_SHORT_REDUCTION) => {
            nest.vector_axis().unwrap_or(nest.rank)
        }
        _ => nest.rank,
    }
}

pub fn group_rows(block: &mut Block, shapes: &Shapes) {
    let mut last_use = FxHashMap::default();
    for (position, step) in block.steps.iter().enumerate() {
        last_use.extend(step.uses.iter().map(|&value| (value, position)));
    }
    last_use.extend(block.results.iter().filter_map(|result| Some((result.as_value()?, usize::MAX))));
    let mut group = Group::default();
    for (position, step) in std::mem::take(&mut block.steps).into_iter().enumerate() {
        let is_independent = !step.uses.iter().any(|&value| group.produces(value));
        match step.action {
            Action::Stages { mut stages, shared_axes } if shared_axes > 0 => {
                let nest = stages.remove(0);
                let shared = group.shared_with(&nest, shared_axes, shapes);
                if shared.is_none() {
                    block.steps.extend(group.finish(&last_use));
                }
                group.shared_axes = shared.unwrap_or(shared_axes);
                group.stages.push(nest);
                group.end = position;
            }
            // A nest cannot fail but for memory, so checks and the like may run ahead of it.
            Action::Plain(Op::Scalar(..) | Op::Dim(..) | Op::Check { .. } | Op::Const(_)) if is_independent => {
                block.steps.push(step)
            }
            _ => {
                block.steps.extend(group.finish(&last_use));
                block.steps.push(step);
            }
        }
    }
    block.steps.extend(group.finish(&last_use));
}

impl Group {
    fn produces(&self, value: Value) -> bool {
        self.stages.iter().any(|stage| stage.target() == value)
    }

    /// The leading axes, `most` at most, that it would share with `nest`, if there are any. `nest` must read its results,
    /// or else the same rows of some other tensor.
    fn shared_with(&self, nest: &Nest, most: usize, shapes: &Shapes) -> Option<usize> {
        let follows =
            |nest: &Nest, tensor: Value, count: usize| nest.reads_only_at(tensor, shapes.extents(tensor), count);
        let tensors = |nest: &Nest| nest.reads().into_iter().map(|(_, tensor, _)| tensor).collect::<Vec<_>>();
        let (results, others): (Vec<_>, Vec<_>) = tensors(nest).into_iter().partition(|&tensor| self.produces(tensor));
        let count = if results.is_empty() {
            let is_common = |&tensor: &Value| {
                follows(nest, tensor, self.shared_axes)
                    && self
                        .stages
                        .iter()
                        .any(|stage| tensors(stage).contains(&tensor) && follows(stage, tensor, self.shared_axes))
            };
            Some(self.shared_axes).filter(|&count| count <= most && others.iter().any(is_common))
        } else {
            (1..=self.shared_axes.min(most))
                .rev()
                .find(|&count| results.iter().all(|&tensor| follows(nest, tensor, count)))
        };
        count.filter(|&count| self.stages.len() < MAX_STAGES && !nest.long_axes(0..count).is_empty())
    }

    fn finish(&mut self, last_use: &FxHashMap<Value, usize>) -> Option<Step> {
        let Group { stages, shared_axes, end } = std::mem::take(self);
        let last = stages.last()?.target();
        let is_needed = |value: &Value| *value == last || last_use.get(value).is_some_and(|&position| position > end);
        let results = stages.iter().map(Nest::target).filter(is_needed).collect();
        Some(Step::new(Action::Stages { stages, shared_axes }, results, Vec::new()))
    }
}
