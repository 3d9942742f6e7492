//! Writes out short loops with a known number of trips, whose counting and branching cost as much as their work.

use super::{Expr, Function, Operand, Stmt, Ty, Usage, Var};
use crate::ir::Compare;
use crate::numerics::Prim;
use rustc_hash::FxHashMap;

/// The most statements that one loop may become.
const BUDGET: usize = 128;

/// Whether it found any. `simplify` then makes constants of their counters.
pub fn unroll(function: &mut Function) -> bool {
    let mut unroller = Unroller { usage: function.usage(), vars: &mut function.vars, changed: false };
    unroller.block(&mut function.body);
    unroller.changed
}

struct Unroller<'a> {
    vars: &'a mut Vec<Ty>,
    usage: Vec<Usage>,
    changed: bool,
}

fn is_plain(stmt: &Stmt) -> bool {
    match stmt {
        Stmt::Assign(_, expr) => !matches!(expr, Expr::Stack(_)),
        _ => matches!(stmt, Stmt::Store(..) | Stmt::StorePart(..) | Stmt::Prefetch(_) | Stmt::PrefetchFar(_)),
    }
}

impl Unroller<'_> {
    fn block(&mut self, block: &mut Vec<Stmt>) {
        for mut stmt in std::mem::take(block) {
            match &mut stmt {
                Stmt::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|side| self.block(side)),
                Stmt::Loop(body) => {
                    self.block(body);
                    if let Some((trips, work)) = self.counted(block, body) {
                        (0..trips).for_each(|_| self.repeat(work, block));
                        self.changed = true;
                        continue;
                    }
                }
                _ => {}
            }
            block.push(stmt);
        }
    }

    /// The trips of a short loop as `Builder::for_range` makes it, and its body without the test.
    fn counted<'b>(&self, before: &[Stmt], body: &'b [Stmt]) -> Option<(usize, &'b [Stmt])> {
        let [test, Stmt::If(condition, then, otherwise), work @ ..] = body else { return None };
        let (more, Prim::Compare(Compare::Lt), &[Operand::Var(counter), end]) = test.as_prim()? else { return None };
        let (last, others) = work.split_last()?;
        let (advanced, Prim::Add, &[from, step]) = last.as_prim()? else { return None };
        let sets_counter = |stmt: &Stmt| stmt.assigned() == Some(counter);
        let is_counted = *condition == more.into()
            && self.usage[more.index()].reads == 1
            && matches!((&then[..], &otherwise[..]), ([], [Stmt::Break]))
            && (advanced, from, self.vars[counter.index()]) == (counter, counter.into(), Ty::I64)
            && others.iter().all(|stmt| is_plain(stmt) && !sets_counter(stmt));
        let mut straight = before.iter().rev().take(BUDGET).take_while(|stmt| is_plain(stmt));
        let Stmt::Assign(_, Expr::Copy(start)) = straight.find(|stmt| sets_counter(stmt))? else { return None };
        let [start, end, step] = [start, &end, &step].map(|operand| i32::try_from(operand.as_int()?).ok());
        let trips = (start?..end?).step_by(usize::try_from(step?).ok().filter(|step| *step > 0)?).len();
        (is_counted && trips > 0 && trips * work.len() <= BUDGET).then_some((trips, work))
    }

    /// A variable with one assignment gets a new name, so that it keeps to one.
    fn repeat(&mut self, work: &[Stmt], out: &mut Vec<Stmt>) {
        let mut names: FxHashMap<Var, Var> = FxHashMap::default();
        for mut stmt in work.iter().cloned() {
            stmt.reads_mut(|var| *var = names.get(var).copied().unwrap_or(*var));
            if let Stmt::Assign(var, _) = &mut stmt
                && self.usage[var.index()].assignments == 1
            {
                let new = Var(self.vars.len() as u32);
                self.vars.push(self.vars[var.index()]);
                self.usage.push(self.usage[var.index()]);
                names.insert(std::mem::replace(var, new), new);
            }
            out.push(stmt);
        }
    }
}
