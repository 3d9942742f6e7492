//! Puts short functions in place of their calls: the allocator's quick paths, the count of nested calls, tiny kernels.

use super::{Callee, Expr, FuncRef, Function, Linkage, Operand, Stmt, Var, walk, walk_mut};
use std::rc::Rc;

/// The statements of a callee that a loop calls on each trip.
const SHORT: usize = 96;
/// Those of one that is called elsewhere, which is then about as long as its call.
const TINY: usize = 12;
/// A block with more calls has work enough to hide what they cost.
const MOST_CALLS: usize = 128;

fn count(block: &[Stmt], is_counted: impl Fn(&Stmt) -> bool) -> usize {
    let mut count = 0;
    walk(block, &mut |stmt| count += usize::from(is_counted(stmt)));
    count
}

/// Whether it may be [short](is_short) once its loops are written out.
pub fn may_be_short(function: &Function) -> bool {
    let is_plain = function.linkage != Linkage::Imported && !function.cold && !function.baseline;
    // A recursive caller's stack is sized without the callee's.
    let has_frame = || count(&function.body, |stmt| matches!(stmt, Stmt::Assign(_, Expr::Stack(_)))) > 0;
    is_plain && count(&function.body, |_| true) <= SHORT && !has_frame()
}

pub fn is_short(function: &Function) -> bool {
    may_be_short(function) && count(&function.body, |stmt| matches!(stmt, Stmt::Loop(_))) == 0
}

/// `short` gives the callees that are short.
pub fn inline(function: &mut Function, short: &mut dyn FnMut(FuncRef) -> Option<Rc<Function>>) {
    let mut body = std::mem::take(&mut function.body);
    Inliner { function, short }.block(&mut body, Runs::Once);
    function.body = body;
}

#[derive(Clone, Copy)]
enum Runs {
    OnEachTrip,
    Once,
    Sometimes,
}

struct Inliner<'a> {
    function: &'a mut Function,
    short: &'a mut dyn FnMut(FuncRef) -> Option<Rc<Function>>,
}

impl Inliner<'_> {
    fn block(&mut self, block: &mut Vec<Stmt>, runs: Runs) {
        let has_few_calls = block.iter().filter(|stmt| matches!(stmt, Stmt::Call { .. })).count() <= MOST_CALLS;
        for mut stmt in std::mem::take(block) {
            match &mut stmt {
                Stmt::Loop(body) => self.block(body, Runs::OnEachTrip),
                Stmt::If(_, then, otherwise) => {
                    [then, otherwise].into_iter().for_each(|side| self.block(side, Runs::Sometimes));
                }
                Stmt::Call { callee: Callee::Direct(callee), args, result } if has_few_calls => {
                    if let Some(callee) = (self.short)(*callee).filter(|callee| self.is_worthwhile(callee, runs)) {
                        self.expand(&callee, args, *result, block);
                        continue;
                    }
                }
                _ => {}
            }
            block.push(stmt);
        }
    }

    fn is_worthwhile(&self, callee: &Function, runs: Runs) -> bool {
        let is_tiny = count(&callee.body, |_| true) <= TINY;
        let fits = match runs {
            Runs::OnEachTrip => true,
            Runs::Once => is_tiny,
            Runs::Sometimes => is_tiny && !returns_early(&callee.body),
        };
        fits && (callee.target.is_none() || callee.target == self.function.target)
    }

    /// With an early `Return`, the callee's body becomes a loop that runs once.
    fn expand(&mut self, callee: &Function, args: &[Operand], result: Option<Var>, out: &mut Vec<Stmt>) {
        let first = self.function.vars.len() as u32;
        self.function.vars.extend(&callee.vars);
        out.extend((first..).zip(args).map(|(param, arg)| Stmt::Assign(Var(param), Expr::Copy(*arg))));
        let mut body = callee.body.clone();
        walk_mut(&mut body, &mut |stmt| {
            stmt.reads_mut(|var| var.0 += first);
            stmt.assigned_mut().into_iter().for_each(|var| var.0 += first);
        });
        leave_by_breaks(&mut body, result);
        body.pop_if(|last| *last == Stmt::Break);
        if returns_early(&callee.body) {
            body.push(Stmt::Break);
            body = vec![Stmt::Loop(body)];
        }
        out.extend(body);
    }
}

fn returns_early(body: &[Stmt]) -> bool {
    let is_return = |stmt: &Stmt| matches!(stmt, Stmt::Return(_));
    count(body, is_return) > usize::from(body.last().is_some_and(is_return))
}

fn leave_by_breaks(block: &mut Vec<Stmt>, result: Option<Var>) {
    for stmt in block.iter_mut() {
        if let Stmt::If(_, then, otherwise) = stmt {
            [then, otherwise].into_iter().for_each(|side| leave_by_breaks(side, result));
        }
    }
    if let Some(Stmt::Return(value)) = block.pop_if(|last| matches!(last, Stmt::Return(_))) {
        block.extend(result.zip(value).map(|(result, value)| Stmt::Assign(result, Expr::Copy(value))));
        block.push(Stmt::Break);
    }
}
