//! The canonical form that `trace_hash` rests on, and the optional middle end.
//!
//! What [`canonicalize`] and [`normalize`] make of a module decides its hash, so a change to either changes hashes.

mod dead_code;
mod fingerprint;
mod fold;
mod guards;
mod identities;
mod normalize;
mod optimize;
mod schedule;
#[cfg(test)]
mod tests;

pub use guards::{Guards, remove_dead_code};
pub use normalize::normalize;
pub(super) use normalize::order_instructions;
pub use optimize::optimize;

use crate::ir::{IRModule, Inst, Op};
use fingerprint::Keys;

/// Folds constants where that is exact, removes dead code and orders commutative operands.
///
/// Values keep their ids, and a second run changes nothing. Functions that no entry reaches go, so `FuncId`s change.
pub fn canonicalize(module: &mut IRModule) {
    module.functions.iter_mut().for_each(fold::fold_constants);
    dead_code::remove(module);
    for (keys, function) in fingerprint::keys(module).iter().zip(&mut module.functions) {
        function.body.walk_mut(&mut |inst| order_operands(inst, keys));
    }
}

fn order_operands(inst: &mut Inst, keys: &Keys) {
    if inst.op.is_commutative() && keys.of(inst.args[0]) > keys.of(inst.args[1]) {
        inst.args.swap(0, 1);
    }
}

/// How many operands of a branch or a loop, and how many parameters of each of its regions, are not carried values.
fn control_counts(op: &Op) -> (usize, usize) {
    match op {
        Op::If => (1, 0),
        Op::For => (2, 1),
        _ => (0, 0),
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
