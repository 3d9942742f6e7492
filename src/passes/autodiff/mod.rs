//! Reverse-mode differentiation, from IR to IR.
//!
//! - The forward code runs once, where it stood. Its branches, loops and calls get more results, for what the reverse
//!   code needs from inside them.
//! - A cotangent has exactly the type of its value. One that is zero has no code at all.
//! - What is written is ordinary IR, and `stop_gradient` stays in it, so derivatives nest.
//! - The reverse of a step takes about the time of the step, and its tape about the memory.

mod aliases;
mod backward;
mod calls;
mod control;
mod dependences;
mod elementwise;
mod emit;
mod entry;
mod origins;
mod residuals;
mod rules;
mod sweep;
mod tape;
#[cfg(test)]
mod tests;

pub use entry::return_gradients;

use super::canonical::order_instructions;
use super::{CallGraph, canonicalize};
use crate::diagnostics::Diagnostic;
use crate::ir::{Function, IRModule, Op};

/// Replaces every `backward` with ordinary ops, and removes every `watch`. It changes `FuncId`s and leaves dead code.
///
/// `stop_gradient` stays, because a saved module may be differentiated again.
pub fn differentiate(module: &mut IRModule) -> Result<(), Diagnostic> {
    let has_backward = |function: &Function| contains(function, |op| matches!(op, Op::Backward { .. }));
    if module.functions.iter().any(has_backward) {
        module.functions.iter_mut().for_each(aliases::bypass_unchanged);
        // Cotangents are summed in the order of the instructions, which must not depend on the spelling.
        canonicalize(module);
        order_instructions(module);
        let graph = CallGraph::new(module);
        let mut derivatives = calls::Derivatives::new(module, &graph);
        for id in graph.callees_first() {
            if has_backward(derivatives.module.function(id)) {
                backward::replace_backward(&mut derivatives, id)?;
            }
        }
    }
    for function in &mut module.functions {
        if contains(function, |op| *op == Op::Watch) {
            aliases::remove_watches(function);
        }
    }
    Ok(())
}

fn contains(function: &Function, is_wanted: impl Fn(&Op) -> bool) -> bool {
    let mut found = false;
    function.body.walk(&mut |inst| found |= is_wanted(&inst.op));
    found
}
