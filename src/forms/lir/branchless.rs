//! Finds branches that only choose between cheap scalars. Computing both sides costs less than a wrong guess.

use super::{Expr, Function, Operand, Stmt, Usage, Var};
use crate::numerics::Prim;

/// The most operations that one side may have.
const BUDGET: usize = 4;

/// Statements that do what `If(condition, then, otherwise)` does with no branch, if that is worthwhile.
/// Each side must compute temporaries and then copy to the same variables as the other, in the same order.
pub fn flatten(function: &Function, usage: &[Usage], condition: Operand, sides: [&[Stmt]; 2]) -> Option<Vec<Stmt>> {
    let is_temporary = |stmt: &Stmt| stmt.assigned().is_some_and(|var| usage[var.index()].assignments == 1);
    let [(then, then_copies), (otherwise, other_copies)] =
        sides.map(|side| side.split_at(side.iter().take_while(|stmt| is_temporary(stmt)).count()));
    let is_cheap = |side: &[Stmt]| {
        side.iter().map(|stmt| cost(function, stmt)).sum::<Option<usize>>().is_some_and(|cost| cost <= BUDGET)
    };
    if function.baseline || then_copies.len() != other_copies.len() || !is_cheap(then) || !is_cheap(otherwise) {
        return None;
    }
    let choose = |(a, b): (&Stmt, &Stmt)| {
        let ((var, a), (other, b)) = (as_copy(a)?, as_copy(b)?);
        let fits = var == other && condition != var.into() && function.ty(a).lanes == 1;
        fits.then(|| Stmt::Assign(var, Expr::Prim(Prim::Select, vec![condition, a, b])))
    };
    let choices: Vec<Stmt> = then_copies.iter().zip(other_copies).map(choose).collect::<Option<_>>()?;
    (choices.len() <= BUDGET).then(|| [then, otherwise, &choices].concat())
}

fn as_copy(stmt: &Stmt) -> Option<(Var, Operand)> {
    if let Stmt::Assign(var, Expr::Copy(source)) = stmt { Some((*var, *source)) } else { None }
}

/// `None` for what is slow, or may not run needlessly.
fn cost(function: &Function, stmt: &Stmt) -> Option<usize> {
    let Some((var, prim, args)) = stmt.as_prim() else { return as_copy(stmt).map(|_| 0) };
    let is_quick = match prim {
        Prim::Div | Prim::Rem => args[1].as_int().is_some_and(|divisor| divisor > 0),
        _ => prim != Prim::Sqrt,
    };
    (is_quick && function.ty(var.into()).lanes == 1).then_some(1)
}
