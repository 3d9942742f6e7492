//! Branches: which side stays in line, and jumps in place of a `bool` that one branch makes only for the next.

use super::Selector;
use crate::back::native::machine::{Label, Op};
use crate::forms::lir::{Expr, Operand, Stmt, Var, walk};
use crate::numerics::Prim;

/// How often a side out of line is taken to run.
const RARELY: f32 = 1.0 / 32.0;
/// A side with more is taken to be the loop's own work.
const MOST_RARE_CALLS: usize = 8;
/// How many statements in front of a branch are searched for the value that a `bool` starts with.
const START_REACH: usize = 4;

/// What is being emitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Path {
    Main,
    Aside,
    Escape,
}

/// Whether the block runs to a `Return` with no loop or jump on the way.
pub fn escapes(block: &[Stmt]) -> bool {
    let mut straight = matches!(block.last(), Some(Stmt::Return(_)));
    if straight {
        walk(block, &mut |stmt| straight &= !matches!(stmt, Stmt::Loop(_) | Stmt::Break | Stmt::Continue));
    }
    straight
}

/// The calls in a block that has no loop, but for those on the way to a `Return`.
fn calls(block: &[Stmt]) -> Option<usize> {
    let count = |stmt: &Stmt| match stmt {
        Stmt::Loop(_) => None,
        Stmt::If(_, then, otherwise) => Some(calls(then)? + calls(otherwise)?),
        _ => Some(usize::from(matches!(stmt, Stmt::Call { .. }))),
    };
    if escapes(block) { Some(0) } else { block.iter().map(count).sum() }
}

/// Whether only this side calls, as to copy a tensor that is shared. If it does run often, the calls hide the cost.
pub fn is_rare(side: &[Stmt], other: &[Stmt]) -> bool {
    calls(side).is_some_and(|calls| (1..=MOST_RARE_CALLS).contains(&calls)) && calls(other) == Some(0)
}

fn is_test(expr: &Expr) -> bool {
    matches!(expr, Expr::Prim(Prim::Compare(_), _) | Expr::Any(_))
}

/// How a side comes by the `bool` that the next branch reads.
#[derive(Clone, Copy)]
enum Outcome<'a> {
    Known(bool),
    Test(&'a Expr),
    Read(Operand),
}

#[derive(Clone, Copy)]
struct Side<'a> {
    stmts: &'a [Stmt],
    outcome: Option<Outcome<'a>>,
}

/// Where a side lies that is reached by a jump.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Away {
    /// Nowhere: it would only jump again.
    Omitted,
    Escape,
    Aside,
    AfterTheOther,
}

/// Sides and labels are listed for `false`, then for `true`.
struct Plan<'a> {
    condition: Operand,
    sides: [Side<'a>; 2],
    labels: [Label; 2],
    /// The side that is reached by a jump.
    far: usize,
    away: Away,
    /// The labels of the next branch, if this one decides it.
    next: Option<[Label; 2]>,
}

impl<'a> Selector<'a> {
    /// Emits the branch that `rest` begins with, and each after it that the one before decides. Gives their number.
    pub(super) fn branches(&mut self, before: &[Stmt], rest: &'a [Stmt]) -> usize {
        let mut chain = Vec::new();
        while let Stmt::If(condition, then, otherwise) = &rest[chain.len()] {
            let plain = [otherwise, then].map(|stmts| Side { stmts, outcome: None });
            let before = if chain.is_empty() { before } else { &[] };
            let deciding = rest.get(chain.len() + 1).and_then(|next| self.deciding(before, plain, next));
            chain.push((*condition, deciding.unwrap_or(plain)));
            if deciding.is_none() {
                break;
            }
        }
        let mut plans: Vec<Plan> = Vec::new();
        for (condition, sides) in chain.into_iter().rev() {
            plans.push(self.plan(condition, sides, plans.last().map(|next| next.labels)));
        }
        for (nth, plan) in plans.iter().rev().enumerate() {
            self.branch(plan, nth > 0);
        }
        plans.len()
    }

    /// The sides without their assignments to the condition of `next`, if nothing else reads that.
    fn deciding(&self, before: &[Stmt], sides: [Side<'a>; 2], next: &Stmt) -> Option<[Side<'a>; 2]> {
        let &Stmt::If(Operand::Var(var), ..) = next else { return None };
        if self.usage[var.index()].reads != 1 || self.deferred.contains_key(&var) {
            return None;
        }
        let near = before.iter().rev().take(START_REACH).take_while(|stmt| matches!(stmt, Stmt::Assign(..)));
        let start = near.into_iter().find(|stmt| stmt.assigned() == Some(var)).and_then(|stmt| match stmt {
            Stmt::Assign(_, Expr::Copy(Operand::Const(value, _))) => Some(value.bits != 0),
            _ => None,
        });
        let [otherwise, then] = sides.map(|side| self.ending(side.stmts, var, start));
        Some([otherwise?, then?])
    }

    fn ending(&self, stmts: &'a [Stmt], var: Var, start: Option<bool>) -> Option<Side<'a>> {
        let (stmts, outcome) = match stmts {
            [] => (stmts, Outcome::Known(start?)),
            [.., last] if last.assigned() != Some(var) => return None,
            [rest @ .., Stmt::Assign(tested, test), Stmt::Assign(_, Expr::Copy(Operand::Var(copied)))]
                if tested == copied && is_test(test) && self.usage[tested.index()].reads == 1 =>
            {
                (rest, Outcome::Test(test))
            }
            [rest @ .., Stmt::Assign(_, Expr::Copy(Operand::Const(value, _)))] => {
                (rest, Outcome::Known(value.bits != 0))
            }
            [rest @ .., Stmt::Assign(_, Expr::Copy(source))] => (rest, Outcome::Read(*source)),
            [rest @ .., Stmt::Assign(_, test)] if is_test(test) => (rest, Outcome::Test(test)),
            _ => return None,
        };
        Some(Side { stmts, outcome: Some(outcome) })
    }

    fn plan(&mut self, condition: Operand, sides: [Side<'a>; 2], next: Option<[Label; 2]>) -> Plan<'a> {
        let labels = [self.body.label(), self.body.label()];
        let is_empty = sides[1].stmts.is_empty() && next.is_none();
        let mut plan = Plan { condition, sides, labels, far: usize::from(is_empty), away: Away::AfterTheOther, next };
        let is_hot =
            self.path == Path::Main && !self.loops.is_empty() && !self.function.cold && !self.function.baseline;
        for far in [1, 0] {
            let (side, other) = (sides[far].stmts, sides[1 - far].stmts);
            (plan.labels[far], plan.away) = match (side, sides[far].outcome.zip(next)) {
                ([], Some((Outcome::Known(truth), next))) => (next[usize::from(truth)], Away::Omitted),
                ([jump @ (Stmt::Break | Stmt::Continue)], _) => (self.target(jump), Away::Omitted),
                (_, None) if self.path != Path::Escape && escapes(side) => (labels[far], Away::Escape),
                _ if is_hot && is_rare(side, other) => (labels[far], Away::Aside),
                _ => continue,
            };
            return Plan { far, ..plan };
        }
        plan
    }

    /// `is_decided` if the branch before has jumped to the labels.
    fn branch(&mut self, plan: &Plan<'a>, is_decided: bool) {
        let (far, near, end) = (plan.far, 1 - plan.far, self.body.label());
        let rejoins = |side: Side| side.outcome.is_none() && !side.stmts.last().is_some_and(Stmt::is_jump);
        if !is_decided {
            let holds = self.flags(plan.condition);
            self.jump(Some(if far == 1 { holds } else { holds.negated() }), plan.labels[far]);
        }
        let mut needs_end = false;
        if let Away::Escape | Away::Aside = plan.away {
            let (op, path) = match plan.away {
                Away::Escape => (Op::Escape(plan.labels[far]), Path::Escape),
                _ => (Op::Aside(plan.labels[far]), Path::Aside),
            };
            self.emit(op, &[]);
            let outer = std::mem::replace(&mut self.path, path);
            self.side(plan, far, RARELY);
            self.path = outer;
            needs_end = rejoins(plan.sides[far]);
            if needs_end {
                self.jump(None, end);
            }
            self.emit(Op::Resume, &[]);
        }
        if is_decided {
            self.place(plan.labels[near]);
        }
        if plan.away == Away::AfterTheOther {
            let is_last = plan.sides[far].stmts.is_empty() && plan.next.is_none();
            let for_odd_lanes = far == 0 && is_last && matches!(self.deferred_test(plan.condition), Some(Expr::Any(_)));
            self.side(plan, near, if for_odd_lanes { RARELY } else { 0.5 });
            needs_end = !is_last && rejoins(plan.sides[near]);
            if needs_end {
                self.jump(None, end);
            }
            self.place(plan.labels[far]);
            self.side(plan, far, 0.5);
        } else {
            self.side(plan, near, 1.0);
        }
        if needs_end {
            self.place(end);
        }
    }

    fn side(&mut self, plan: &Plan<'a>, which: usize, relative_frequency: f32) {
        let (outer, Side { stmts, outcome }) = (self.frequency, plan.sides[which]);
        self.frequency = (outer * relative_frequency).max(1e-12);
        self.block(stmts);
        if let Some((outcome, next)) = outcome.zip(plan.next) {
            self.decide(outcome, next);
        }
        self.frequency = outer;
    }

    fn decide(&mut self, outcome: Outcome, [no, yes]: [Label; 2]) {
        let holds = match outcome {
            Outcome::Known(truth) => return self.jump(None, if truth { yes } else { no }),
            Outcome::Test(test) => self.test(test),
            Outcome::Read(value) => self.flags(value),
        };
        self.jump(Some(holds), yes);
        self.jump(None, no);
    }
}
