//! Removes the assignments that nothing with an effect depends on.

use super::{Function, Stmt, Var, walk};

/// The variable of an assignment that may go if that variable is not needed.
fn removable(stmt: &Stmt) -> Option<Var> {
    match stmt {
        Stmt::Assign(var, expr) if !expr.has_effect() => Some(*var),
        _ => None,
    }
}

pub fn remove_dead_code(function: &mut Function) {
    let (mut pending, mut dependencies) = (Vec::new(), Vec::new());
    walk(&function.body, &mut |stmt| match removable(stmt) {
        Some(var) => stmt.reads(|input| dependencies.push((var, input))),
        None => stmt.reads(|input| pending.push(input)),
    });
    dependencies.sort_unstable();
    let mut needed = vec![false; function.vars.len()];
    while let Some(var) = pending.pop() {
        if !std::mem::replace(&mut needed[var.index()], true) {
            let own = &dependencies[dependencies.partition_point(|(owner, _)| *owner < var)..];
            pending.extend(own.iter().take_while(|(owner, _)| *owner == var).map(|(_, input)| input));
        }
    }
    sweep(&mut function.body, &needed);
}

fn sweep(block: &mut Vec<Stmt>, needed: &[bool]) {
    block.retain_mut(|stmt| match stmt {
        Stmt::If(_, then, otherwise) => {
            sweep(then, needed);
            sweep(otherwise, needed);
            !(then.is_empty() && otherwise.is_empty())
        }
        Stmt::Loop(body) => {
            sweep(body, needed);
            true
        }
        _ => removable(stmt).is_none_or(|var| needed[var.index()]),
    });
}
