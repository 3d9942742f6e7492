//! Gives each part of `while a && b` an exit of its own, so that the loop's body knows what both have computed.

use super::{Expr, Function, Operand, Stmt, Usage};

/// Whether it found any.
pub fn separate_exits(function: &mut Function) -> bool {
    let usage = function.usage();
    separate(&mut function.body, &usage)
}

fn separate(block: &mut Vec<Stmt>, usage: &[Usage]) -> bool {
    let (mut pending, mut changed) = (std::mem::take(block), false);
    // From the end, since a new exit may be the second half of another pair.
    while let Some(mut stmt) = pending.pop() {
        match &mut stmt {
            Stmt::If(first, then, otherwise)
                if block.last().is_some_and(|next| leads_out([then, otherwise], next, usage)) =>
            {
                pending.push(Stmt::If(*first, Vec::new(), vec![Stmt::Break]));
                pending.append(then);
                changed = true;
                continue;
            }
            Stmt::If(_, then, otherwise) => changed |= separate(then, usage) | separate(otherwise, usage),
            Stmt::Loop(body) => changed |= separate(body, usage),
            _ => {}
        }
        block.push(stmt);
    }
    block.reverse();
    changed
}

/// Whether the first side decides if `next` leaves the loop, and the second only makes it do so.
fn leads_out(sides: [&[Stmt]; 2], next: &Stmt, usage: &[Usage]) -> bool {
    let [[.., decision], [Stmt::Assign(var, Expr::Copy(value))]] = sides else { return false };
    let is_exit = matches!(next, Stmt::If(condition, then, otherwise)
        if *condition == Operand::Var(*var) && then.is_empty() && otherwise[..] == [Stmt::Break]);
    is_exit && decision.assigned() == Some(*var) && value.as_int() == Some(0) && usage[var.index()].reads == 1
}
