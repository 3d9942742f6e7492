//! The clean-up between the hashed module and lowering.

mod hoist;
mod identity;
mod inline;
#[cfg(test)]
mod tests;
mod unroll;

use super::autodiff::drop_rules;
use super::canonical::drop_keeps;
use super::names::detach_entries;
use super::specialize::refine;
use super::{keep_checks_where, optimize, remove_dead_code};
use crate::ir::IRModule;

/// Makes the module faster to run, with the same bits, printed lines and failures. Nothing calls an entry afterwards.
///
/// An op that may fail stays even if nothing reads it, with no `keep`: lowering gives every op its checks.
pub fn prepare(module: &mut IRModule) {
    drop_keeps(module);
    drop_rules(module);
    detach_entries(module);
    inline::inline(module);
    refine_entries(module);
    if module.functions.iter_mut().map(unroll::unroll_short_loops).fold(false, std::ops::BitOr::bitor) {
        refine_entries(module);
    }
    for function in &mut module.functions {
        hoist::hoist_invariants(function);
        keep_checks_where(function, |_| true);
    }
    optimize(module);
    if module.functions.iter_mut().map(identity::skip_identities).fold(false, std::ops::BitOr::bitor) {
        remove_dead_code(module);
    }
    drop_keeps(module);
}

fn refine_entries(module: &mut IRModule) {
    let entries = module.entries().map(|(id, function, _)| (id, function.param_types())).collect();
    refine(module, entries, true);
}
