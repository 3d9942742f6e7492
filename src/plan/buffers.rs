//! Finds where each tensor dies, which steps may write over one, and what goes straight to the caller.

use crate::forms::plan::{Action, Block, Destination, Nest, Plan, Shapes, Step};
use crate::forms::structured::{Kind, Op};
use crate::ir::Value;
use rustc_hash::FxHashMap;

/// With fewer elements, a second buffer takes no room in the cache to speak of.
const MIN_OVERWRITTEN: i64 = 1024;

pub fn plan_buffers(plan: &mut Plan) {
    if plan.signature.is_some() {
        plan.offered = offered(&plan.body, &plan.shapes);
    }
    let params = plan.body.params.clone();
    Buffers { shapes: &plan.shapes }.block(&mut plan.body, &params);
}

/// The new buffers that an entry returns, at most reshaped.
fn offered(body: &Block, shapes: &Shapes) -> FxHashMap<Value, usize> {
    let returned = body.results.iter().enumerate().filter_map(|(nth, result)| Some((result.as_value()?, nth)));
    let (mut returned, mut offered): (FxHashMap<_, _>, _) = (returned.collect(), FxHashMap::default());
    for step in body.steps.iter().rev() {
        match step.action {
            Action::Plain(Op::Reshape(source, _) | Op::Cast(source)) => {
                if let Some(nth) = returned.remove(&step.results[0]) {
                    returned.insert(source, nth);
                }
            }
            Action::Plain(Op::Empty(_) | Op::Lines(..) | Op::Whole { .. })
            | Action::Stages { .. }
            | Action::Product(_)
            | Action::Bands(_)
            | Action::Update(_, Destination::Fresh) => {
                let tensors = step.results.iter().filter(|&&result| shapes.is_tensor(result));
                offered.extend(tensors.filter_map(|result| returned.remove_entry(result)));
            }
            Action::Plain(_) | Action::Window(_) | Action::Update(..) => {}
        }
    }
    offered
}

struct Buffers<'a> {
    shapes: &'a Shapes,
}

impl Buffers<'_> {
    /// The block starts with a reference to each tensor of `owned`.
    fn block(&self, block: &mut Block, owned: &[Value]) {
        let mut last_use = FxHashMap::default();
        for (position, step) in block.steps.iter().enumerate() {
            last_use.extend(step.uses.iter().map(|&value| (value, position)));
        }
        last_use.extend(block.results.iter().filter_map(|result| Some((result.as_value()?, block.steps.len()))));
        let mut deaths = vec![Vec::new(); block.steps.len() + 1];
        let adopt = |values: &[Value], deaths: &mut [Vec<Value>]| {
            let mut unread = Vec::new();
            for &tensor in values.iter().filter(|&&value| self.shapes.is_tensor(value)) {
                last_use.get(&tensor).map_or(&mut unread, |&position| &mut deaths[position]).push(tensor);
            }
            unread
        };
        block.unread = adopt(owned, &mut deaths);
        for (position, step) in block.steps.iter_mut().enumerate() {
            step.dying = std::mem::take(&mut deaths[position]);
            step.unread = adopt(&step.results, &mut deaths);
            step.overwrites = self.overwritten(step);
            for (nth, inner) in step.blocks.iter_mut().enumerate() {
                let owned = step.action.owned_by(nth, &inner.params, &step.dying).to_vec();
                self.block(inner, &owned);
            }
        }
        block.dying = deaths.pop().unwrap_or_default();
    }

    fn overwritten(&self, step: &Step) -> Option<Value> {
        match &step.action {
            Action::Stages { stages, shared_axes } => {
                let (last, earlier) = stages.split_last().filter(|(last, _)| matches!(last.kind, Kind::Map(_)))?;
                self.overwritable(last, step).into_iter().find(|&tensor| {
                    earlier.iter().all(|stage| stage.reads_only_at(tensor, self.shapes.extents(tensor), *shared_axes))
                })
            }
            Action::Product(product) => {
                let addends = self.overwritable(product.epilogue.as_ref()?, step);
                addends.into_iter().find(|&addend| product.nest.values().all(|factor| factor != addend))
            }
            Action::Plain(_) | Action::Window(_) | Action::Update(..) | Action::Bands(_) => None,
        }
    }

    /// The tensors that die in this step, and that `map` reads only where it is about to store.
    fn overwritable(&self, map: &Nest, step: &Step) -> Vec<Value> {
        if map.known_count(0).is_some_and(|count| count < MIN_OVERWRITTEN) {
            return Vec::new();
        }
        let fits = |&tensor: &Value| {
            step.dying.contains(&tensor)
                && self.shapes.dtype(tensor) == map.dtype()
                && self.shapes.extents(tensor).len() == map.rank
                && map.reads_only_at(tensor, self.shapes.extents(tensor), map.rank)
        };
        map.reads().into_iter().map(|(_, tensor, _)| tensor).filter(fits).collect()
    }
}
