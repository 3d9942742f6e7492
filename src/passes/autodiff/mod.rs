//! Reverse-mode differentiation.

use crate::diagnostics::Diagnostic;
use crate::ir::{FuncId, IRModule, Op};

/// Replaces every `backward`, `watch` and `stop_gradient` with ordinary ops.
pub fn differentiate(module: &mut IRModule) -> Result<(), Diagnostic> {
    let mut found = false;
    for function in &module.functions {
        function.body.walk(&mut |inst| found |= matches!(inst.op, Op::Backward { .. } | Op::Watch | Op::StopGradient));
    }
    if found { todo!() } else { Ok(()) }
}

/// Makes an entry return its scalar result and then its gradients, for the parameters under the given paths or for
/// all the float ones. It adds a `backward`, so it comes before [`differentiate`].
pub fn return_gradients(_: &mut IRModule, _entry: FuncId, _params: Option<&[String]>) -> Result<(), Diagnostic> {
    todo!()
}
