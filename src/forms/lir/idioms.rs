//! Replaces pairs of operations with cheaper ones that give the same bits.

use super::{Expr, Function, Operand, Stmt, Var, walk, walk_mut};
use crate::ir::{Compare, Scalar};
use crate::numerics::Prim;
use rustc_hash::{FxHashMap, FxHashSet};

fn is_zero(operand: Operand) -> bool {
    matches!(operand, Operand::Const(value, _) if value.bits == 0)
}

/// Whether it found any.
pub fn replace_idioms(function: &mut Function) -> bool {
    let usage = function.usage();
    let is_fixed = |operand: Operand| operand.as_var().is_none_or(|var| usage[var.index()].assignments == 1);
    // What is negated, the sums with zero, and what is only ever compared with zero.
    let (mut negated, mut zero_added, mut tested) = (FxHashMap::default(), FxHashSet::default(), FxHashSet::default());
    walk(&function.body, &mut |stmt| match stmt.as_prim() {
        Some((var, Prim::Neg, &[a])) if is_fixed(var.into()) && is_fixed(a) => _ = negated.insert(var, a),
        Some((var, Prim::Add, &[a, b])) if is_fixed(var.into()) && (is_zero(a) || is_zero(b)) => {
            zero_added.insert(var);
        }
        Some((_, Prim::Compare(Compare::Eq | Compare::Ne), &[Operand::Var(a), b]))
            if is_zero(b) && usage[a.index()].reads == 1 =>
        {
            tested.insert(a);
        }
        _ => {}
    });
    let cheaper = |var: Var, prim: Prim, a: Operand, b: Operand| match (prim, b) {
        (Prim::Add, Operand::Var(b)) if let Some(&b) = negated.get(&b) => Some(Expr::Prim(Prim::Sub, vec![a, b])),
        // Adding zero changes only a negative zero, and a sum with zero is never that.
        (Prim::Add, Operand::Var(b)) if is_zero(a) && zero_added.contains(&b) => Some(Expr::Copy(b.into())),
        (Prim::Rem, Operand::Const(by, lanes)) if tested.contains(&var) && by.as_i64() > 0 => {
            let low_bits = Operand::Const(Scalar::int(by.dtype, by.as_i64() - 1), lanes);
            by.bits.is_power_of_two().then(|| Expr::Prim(Prim::And, vec![a, low_bits]))
        }
        _ => None,
    };
    let mut changed = false;
    walk_mut(&mut function.body, &mut |stmt| {
        let Some((var, prim, &[a, b])) = stmt.as_prim() else { return };
        let exchanged = || cheaper(var, prim, b, a).filter(|_| prim == Prim::Add);
        if let Some(expr) = cheaper(var, prim, a, b).or_else(exchanged) {
            (*stmt, changed) = (Stmt::Assign(var, expr), true);
        }
    });
    changed
}
