//! How much stack generated code can need. The runtime maps it, since a caller's own may be of any size.

use crate::forms::lir::{self, Expr, Stmt};

/// An upper estimate: every variable spilled, and room for kernels that a code generator inlines.
pub fn frame_bytes(function: &lir::Function) -> u64 {
    let mut bytes = 2048 + function.vars.iter().map(|ty| ty.size().max(8) as u64).sum::<u64>();
    lir::walk(&function.body, &mut |stmt| {
        if let Stmt::Assign(_, Expr::Stack(reserved)) = stmt {
            bytes += u64::from(*reserved) + 16;
        }
    });
    bytes
}

/// The frames of the deepest chain of calls that enters no function twice. To take an address counts as a call.
pub fn deepest_chain(module: &lir::Module) -> u64 {
    let callees = |function: &lir::Function| {
        let mut callees = Vec::new();
        lir::walk(&function.body, &mut |stmt| callees.extend(stmt.function().map(|callee| callee.0 as usize)));
        callees
    };
    let callees: Vec<Vec<usize>> = module.functions.iter().map(callees).collect();
    let (mut depths, mut entered) = (vec![0; callees.len()], vec![false; callees.len()]);
    let mut pending: Vec<(usize, bool)> = (0..callees.len()).map(|function| (function, false)).collect();
    while let Some((function, callees_are_done)) = pending.pop() {
        if callees_are_done {
            let below = callees[function].iter().map(|&callee| depths[callee]).max();
            depths[function] = frame_bytes(&module.functions[function]) + below.unwrap_or(0);
        } else if !std::mem::replace(&mut entered[function], true) {
            pending.push((function, true));
            pending.extend(callees[function].iter().map(|&callee| (callee, false)));
        }
    }
    depths.into_iter().max().unwrap_or(0)
}
