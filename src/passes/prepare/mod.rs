//! The clean-up between the hashed module and lowering.

mod hoist;
mod inline;
#[cfg(test)]
mod tests;

use super::names::detach_entries;
use super::optimize;
use super::specialize::refine;
use crate::diagnostics::Span;
use crate::ir::{Function, IRModule, Inst, Op, Region, Type};

/// Makes the module faster to run, with the same bits, printed lines and failures. Nothing calls an entry afterwards.
///
/// An op that may fail stays even if nothing reads it any more: lowering must keep its checks.
pub fn prepare(module: &mut IRModule) {
    detach_entries(module);
    inline::inline(module);
    let entries = module.entries().map(|(id, function, _)| (id, function.param_types())).collect();
    refine(module, entries, true);
    for function in &mut module.functions {
        hoist::hoist_invariants(function);
        let Function { body, types, .. } = function;
        anchor_checks(body, types);
    }
    optimize(module);
    module.functions.iter_mut().for_each(|function| remove_anchors(&mut function.body));
}

/// Gives each op that may fail a reader with an effect, which keeps it from being dropped as dead code.
fn anchor_checks(region: &mut Region, types: &[Type]) {
    for mut inst in std::mem::take(&mut region.insts) {
        inst.regions.iter_mut().for_each(|inner| anchor_checks(inner, types));
        let anchored = inst.results.first().copied().filter(|_| inst.may_fail(types));
        region.insts.push(inst);
        region.insts.extend(anchored.map(|value| Inst {
            op: ANCHOR,
            args: vec![value],
            results: Vec::new(),
            regions: Vec::new(),
            span: Span::NONE,
        }));
    }
}

/// No real `print` is without text.
const ANCHOR: Op = Op::Print { text: Vec::new() };

fn remove_anchors(region: &mut Region) {
    region.insts.retain(|inst| inst.op != ANCHOR);
    region.insts.iter_mut().flat_map(|inst| &mut inst.regions).for_each(remove_anchors);
}
