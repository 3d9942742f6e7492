//! Derivatives and batching, from IR to IR. `forward` and `batch` have their own folders; the rest is reverse mode.
//!
//! - The forward code runs once, where it stood. Its branches, loops and calls get more results, for what the reverse
//!   code needs from inside them.
//! - A cotangent has exactly the type of its value. One that is zero has no code at all.
//! - What is written is ordinary IR, and `stop_gradient` stays in it, so derivatives nest.
//! - The reverse of a step takes about the time of the step, and its tape about the memory.

mod aliases;
mod batch;
mod calls;
mod checkpoint;
mod control;
mod cotangent;
mod coverage;
mod custom;
mod dependences;
mod derivatives;
mod elementwise;
mod emit;
mod entry;
mod expand;
mod forward;
mod lines;
mod origins;
mod parts;
mod residuals;
mod rules;
mod sweep;
mod tape;
#[cfg(test)]
mod tests;

pub(super) use aliases::drop_rules;
pub use entry::return_gradients;

use super::canonical::{fold_and_prune, order_instructions};
use crate::diagnostics::Diagnostic;
use crate::ir::{IRModule, Op};
use derivatives::{Derivatives, contains, has_transforms};

/// Replaces every `backward`, `tangents` and `collect` with ordinary ops, and removes every `watch`. It changes `FuncId`s and leaves dead code.
///
/// `stop_gradient`, `checkpoint` and `custom_vjp` stay, because a saved module may be differentiated again.
pub fn differentiate(module: &mut IRModule) -> Result<(), Diagnostic> {
    if module.functions.iter().any(has_transforms) {
        module.functions.iter_mut().for_each(aliases::bypass_unchanged);
        // Cotangents are summed in the order of the instructions, which must not depend on the spelling.
        fold_and_prune(module);
        order_instructions(module);
        let (mut derivatives, order) = Derivatives::new(module);
        for id in order {
            if has_transforms(derivatives.module.function(id)) {
                expand::expand_transforms(&mut derivatives, id)?;
            }
        }
    }
    for function in &mut module.functions {
        if contains(function, |op| matches!(op, Op::Watch | Op::Perturb)) {
            aliases::remove_watches(function);
        }
    }
    Ok(())
}
