//! Joins neighbouring nests that feed each other row by row, so that softmax or a normalisation stays in the cache.

use super::{Action, Block, Shapes, Step};
use crate::ir::Value;
use crate::kernels::nest::Nest;
use crate::structured::Op;
use rustc_hash::FxHashMap;

/// More stages than this would push each other's rows out of the cache.
const MAX_STAGES: usize = 12;

#[derive(Default)]
struct Group {
    stages: Vec<Nest>,
    shared_axes: usize,
    /// The position of its last stage among the block's steps.
    end: usize,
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
                let shared = group.shared_with(&nest, shapes);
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

    /// The leading axes that it would share with `nest`, if `nest` reads its results and there are any.
    fn shared_with(&self, nest: &Nest, shapes: &Shapes) -> Option<usize> {
        let reads: Vec<_> = nest.reads().into_iter().filter(|&(_, tensor, _)| self.produces(tensor)).collect();
        let is_shared = |&count: &usize| {
            reads.iter().all(|&(_, tensor, indices)| nest.follows(indices, shapes.extents(tensor), count))
        };
        let count = (1..=self.shared_axes).rev().find(is_shared)?;
        (!reads.is_empty() && self.stages.len() < MAX_STAGES && !nest.long_axes(0..count).is_empty()).then_some(count)
    }

    fn finish(&mut self, last_use: &FxHashMap<Value, usize>) -> Option<Step> {
        let Group { stages, shared_axes, end } = std::mem::take(self);
        let last = stages.last()?.target();
        let is_needed = |value: &Value| *value == last || last_use.get(value).is_some_and(|&position| position > end);
        let results = stages.iter().map(Nest::target).filter(is_needed).collect();
        Some(Step::new(Action::Stages { stages, shared_axes }, results, Vec::new()))
    }
}
