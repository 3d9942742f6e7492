//! Decides what is computed together, which tensors exist in memory, and whose buffers they take.
//!
//! No choice made here changes a result, and none depends on the target.

mod absorb;
mod bands;
mod buffers;
mod constants;
mod demand;
mod fuse;
mod group;
mod nests;
mod panels;
mod pieces;
mod quads;
mod requantized;
mod spread;
mod steps;
#[cfg(test)]
mod tests;
mod widened;

use crate::forms::plan::{Block, Module, Plan, Shapes};
use crate::forms::structured::{self, Function, Region};
use crate::ir::{Scalar, Value};
use rustc_hash::FxHashSet;
use widened::Origins;

pub fn plan(module: structured::Module) -> Module {
    let mut functions: Vec<_> = module.functions.into_iter().map(plan_function).collect();
    Module {
        panelled: [panels::store_in_panels(&mut functions), quads::store_in_quads(&mut functions)].concat(),
        functions,
    }
}

fn plan_function(mut function: Function) -> Plan {
    let passed = constants::pass_constants(&mut function);
    let mut shapes = Shapes::new(&function);
    let origins = Origins::new(&mut function, &shapes);
    let spread = spread::Spread::new(&function.body, &shapes);
    // Planning cuts some tensors down, so a second attempt needs the shapes as they are now.
    let spare = spread.has_candidates().then(|| (function.body.clone(), shapes.clone()));
    let mut body = steps(function.body, &mut shapes, &passed, &origins, FxHashSet::default());
    if let Some(((region, uncut), stored)) = spare.map(|spare| (spare, spread.stored(&body)))
        && !stored.is_empty()
    {
        shapes = uncut;
        body = steps(region, &mut shapes, &passed, &origins, stored);
    }
    let Function { name, signature, result_types, .. } = function;
    let mut plan = Plan { name, signature, result_types, shapes, passed, body, offered: Default::default() };
    buffers::plan_buffers(&mut plan);
    plan
}

fn steps(
    body: Region,
    shapes: &mut Shapes,
    passed: &[(Scalar, Value)],
    origins: &Origins,
    recomputed: FxHashSet<Value>,
) -> Block {
    let mut fused = fuse::Fused::new(&body, shapes, origins, recomputed);
    fused.constants.extend(passed.iter().map(|&(_, value)| value));
    steps::Planner::new(fused, shapes).block(body)
}
