//! The canonical form that `trace_hash` rests on, and the optional middle end.
//!
//! What [`canonicalize`] and [`normalize`] make of a module decides its hash, so a change to either changes hashes.

mod checks;
mod dead_code;
mod fingerprint;
mod fold;
mod normalize;
mod optimize;
mod schedule;
#[cfg(test)]
mod tests;

pub(super) use checks::drop_keeps;
pub use checks::{keep_checks, keep_checks_where};
pub use dead_code::remove as remove_dead_code;
pub use normalize::normalize;
pub(super) use normalize::order_instructions;
pub use optimize::optimize;

use crate::ir::{Flow, IRModule, Inst, Op};
use fingerprint::Keys;

/// Folds constants where that is exact, removes dead code and needless `keep`s, and orders commutative operands.
///
/// Values keep their ids, and a second run changes nothing. Functions that no entry reaches go, so `FuncId`s change.
pub fn canonicalize(module: &mut IRModule) {
    fold_and_prune(module);
    checks::settle_keeps(module);
    for (keys, function) in fingerprint::keys(module).iter().zip(&mut module.functions) {
        function.body.walk_mut(&mut |inst| order_operands(inst, keys));
    }
}

/// The part of [`canonicalize`] that may come before a transform: every check that can still fail stays kept.
pub(super) fn fold_and_prune(module: &mut IRModule) {
    module.functions.iter_mut().for_each(fold::fold_constants);
    module.functions.iter_mut().for_each(checks::drop_harmless_keeps);
    dead_code::remove(module);
}

fn order_operands(inst: &mut Inst, keys: &Keys) {
    if inst.op.is_commutative() && keys.of(inst.args[0]) > keys.of(inst.args[1]) {
        inst.args.swap(0, 1);
    }
}

/// How many operands of a branch or a loop, and how many parameters of each of its regions, are not carried values.
fn control_counts(op: &Op) -> (usize, usize) {
    match op.flow() {
        Flow::If => (1, 0),
        Flow::For => (2, 1),
        Flow::While | Flow::Call(_) | Flow::Straight => (0, 0),
    }
}

/// Rebuilds a branch or a loop with only these of its results, in this order.
fn select_results(inst: &mut Inst, chosen: &[usize]) {
    let select = |values: &mut Vec<_>, fixed: usize| {
        *values = values[..fixed].iter().chain(chosen.iter().map(|&slot| &values[fixed + slot])).copied().collect();
    };
    select(&mut inst.results, 0);
    if inst.op != Op::If {
        let (operands, params) = control_counts(&inst.op);
        select(&mut inst.args, operands);
        inst.regions.iter_mut().for_each(|region| select(&mut region.params, params));
    }
    let conditions = usize::from(inst.op == Op::While);
    inst.regions[conditions..].iter_mut().for_each(|region| select(&mut region.results, 0));
}
