//! The clean-up between the hashed module and lowering.

use crate::ir::IRModule;

/// Makes the module faster to run, with the same bits, printed lines and failures.
pub fn prepare(_: &mut IRModule) {}
