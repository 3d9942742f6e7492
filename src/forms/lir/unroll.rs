//! Writes out the trips of short loops: all of them if their number is known, and the first if that settles a check.

use super::{Expr, Function, Operand, Stmt, Ty, Usage, Var, walk, walk_mut};
use crate::ir::Compare;
use crate::numerics::Prim;
use rustc_hash::{FxHashMap, FxHashSet};

/// The most statements that one loop may become.
const BUDGET: usize = 128;
/// Those of a first trip, many of which only report errors.
const FIRST_TRIP_BUDGET: usize = 256;

/// Whether it found any. `simplify` then makes constants of the counters, and drops the checks from later trips.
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

/// Whether a trip checks something that no trip changes, such as the row of an index, and can be copied.
fn has_lasting_check(work: &[Stmt]) -> bool {
    let returns = |side: &[Stmt]| matches!(side.last(), Some(Stmt::Return(_)));
    let (mut statements, mut jumps, mut assigned) = (0, false, FxHashSet::default());
    walk(work, &mut |stmt| {
        statements += 1;
        jumps |= matches!(stmt, Stmt::Loop(_) | Stmt::Break | Stmt::Continue);
        assigned.extend(stmt.assigned());
    });
    let is_lasting = |pair: &[Stmt]| match (pair[0].as_prim(), &pair[1]) {
        (Some((holds, Prim::Compare(_), args)), Stmt::If(condition, then, otherwise)) => {
            let is_invariant = args.iter().filter_map(|arg| arg.as_var()).all(|var| !assigned.contains(&var));
            *condition == holds.into() && is_invariant && (returns(then) || returns(otherwise))
        }
        _ => false,
    };
    !jumps && statements <= FIRST_TRIP_BUDGET && work.windows(2).any(is_lasting) && !keeps_a_frame(work)
}

/// Whether a later trip could read bytes of the frame that this one asks for. A copy would have others.
fn keeps_a_frame(block: &[Stmt]) -> bool {
    let keeps = |stmt: &Stmt| match stmt {
        Stmt::If(_, then, otherwise) => keeps_a_frame(then) || keeps_a_frame(otherwise),
        _ => matches!(stmt, Stmt::Assign(_, Expr::Stack(_))),
    };
    !matches!(block.last(), Some(Stmt::Return(_))) && block.iter().any(keeps)
}

impl Unroller<'_> {
    fn block(&mut self, block: &mut Vec<Stmt>) {
        for mut stmt in std::mem::take(block) {
            match &mut stmt {
                Stmt::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|side| self.block(side)),
                Stmt::Loop(body) => {
                    self.block(body);
                    if let Some(written_out) = self.written_out(block, body) {
                        block.extend(written_out);
                        self.changed = true;
                        continue;
                    }
                }
                _ => {}
            }
            block.push(stmt);
        }
    }

    /// What takes the place of a loop that begins with its test.
    fn written_out(&mut self, before: &[Stmt], body: &[Stmt]) -> Option<Vec<Stmt>> {
        let [test, Stmt::If(Operand::Var(more), then, otherwise), work @ ..] = body else { return None };
        let is_test = test.as_prim().is_some_and(|(var, ..)| var == *more) && self.usage[more.index()].reads == 1;
        if !is_test || !matches!((&then[..], &otherwise[..]), ([], [Stmt::Break])) {
            return None;
        }
        if let Some(trips) = self.trips(before, test, work).filter(|trips| (1..=BUDGET).contains(&(trips * work.len())))
        {
            return Some((0..trips).flat_map(|_| self.renamed(work)).collect());
        }
        has_lasting_check(work).then(|| {
            let mut first = self.renamed(work);
            first.push(Stmt::Loop(body.to_vec()));
            let mut guard = self.renamed(&[test.clone(), Stmt::If((*more).into(), Vec::new(), Vec::new())]);
            if let Stmt::If(_, then, _) = &mut guard[1] {
                *then = first;
            }
            guard
        })
    }

    /// Those of a loop without branches, as `Builder::for_range` makes it from constants.
    fn trips(&self, before: &[Stmt], test: &Stmt, work: &[Stmt]) -> Option<usize> {
        let (_, Prim::Compare(Compare::Lt), &[Operand::Var(counter), end]) = test.as_prim()? else { return None };
        let (last, others) = work.split_last()?;
        let (advanced, Prim::Add, &[from, step]) = last.as_prim()? else { return None };
        let sets_counter = |stmt: &Stmt| stmt.assigned() == Some(counter);
        let is_counted = (advanced, from, self.vars[counter.index()]) == (counter, counter.into(), Ty::I64)
            && others.iter().all(|stmt| is_plain(stmt) && !sets_counter(stmt));
        let mut straight = before.iter().rev().take(BUDGET).take_while(|stmt| is_plain(stmt));
        let Stmt::Assign(_, Expr::Copy(start)) = straight.find(|stmt| sets_counter(stmt))? else { return None };
        let [start, end, step] = [start, &end, &step].map(|operand| i32::try_from(operand.as_int()?).ok());
        let step = usize::try_from(step?).ok().filter(|step| *step > 0 && is_counted)?;
        Some((start?..end?).step_by(step).len())
    }

    /// A copy. The variables that only `work` assigns last for one trip, so the copy has its own.
    fn renamed(&mut self, work: &[Stmt]) -> Vec<Stmt> {
        let (mut assignments, mut names) = (FxHashMap::<Var, u32>::default(), FxHashMap::default());
        walk(work, &mut |stmt| {
            let Some(var) = stmt.assigned() else { return };
            let count = assignments.entry(var).or_default();
            *count += 1;
            if *count == self.usage[var.index()].assignments {
                names.insert(var, Var(self.vars.len() as u32));
                self.vars.push(self.vars[var.index()]);
                self.usage.push(self.usage[var.index()]);
            }
        });
        for (var, count) in assignments.into_iter().filter(|(var, _)| !names.contains_key(var)) {
            self.usage[var.index()].assignments += count;
        }
        let (mut copy, rename) = (work.to_vec(), |var: &mut Var| *var = names.get(var).copied().unwrap_or(*var));
        walk_mut(&mut copy, &mut |stmt| {
            stmt.reads_mut(rename);
            stmt.assigned_mut().into_iter().for_each(rename);
        });
        copy
    }
}
