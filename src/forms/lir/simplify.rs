//! Value numbering, copy propagation, folding, flattening of branches and hoisting from loops, in one forward walk.
//!
//! Variables are mutable, so each fact carries the time at which it was learned. It holds while its block is open
//! and none of its variables has been assigned since. Entering a loop counts as assigning all that the loop assigns.

use super::builder::fold;
use super::{Address, Expr, Function, Input, Operand, Stmt, Ty, Usage, Var, branchless, dead, walk};
use crate::numerics::Prim;
use rustc_hash::FxHashMap;

/// Rewrites a function into one that does the same with less work.
pub fn simplify(function: &mut Function) {
    let count = function.vars.len();
    let usage = function.usage();
    let body = std::mem::take(&mut function.body);
    let mut simplifier = Simplifier {
        function,
        usage,
        now: 0,
        assigned_at: vec![0; count],
        equals: vec![None; count],
        offsets: vec![None; count],
        holders: FxHashMap::default(),
        comparisons: vec![None; count],
        outcomes: FxHashMap::default(),
        open: Vec::new(),
        block: 0,
    };
    function.body = simplifier.block(body, |_| {});
    dead::remove_dead_code(function);
}

#[derive(Clone, Copy)]
struct Fact<T> {
    value: T,
    time: u32,
    block: usize,
}

type Comparison = (Prim, [Operand; 2]);

fn vars_of((_, operands): Comparison) -> impl Iterator<Item = Var> {
    operands.into_iter().filter_map(Operand::as_var)
}

struct Simplifier<'a> {
    function: &'a Function,
    usage: Vec<Usage>,
    now: u32,
    assigned_at: Vec<u32>,
    /// What to read in place of a variable.
    equals: Vec<Option<Fact<Operand>>>,
    /// The `i64` variables that are another one plus a constant.
    offsets: Vec<Option<Fact<(Var, i64)>>>,
    /// Where the value of an expression is already.
    holders: FxHashMap<(Expr, Ty), Fact<Var>>,
    /// The variables that are a comparison of scalars.
    comparisons: Vec<Option<Fact<Comparison>>>,
    /// What the branches that lead here have found.
    outcomes: FxHashMap<Comparison, Fact<bool>>,
    /// For each block so far, whether the walk is still inside it.
    open: Vec<bool>,
    block: usize,
}

impl Simplifier<'_> {
    fn fact<T>(&self, value: T) -> Fact<T> {
        Fact { value, time: self.now, block: self.block }
    }

    fn holds<T>(&self, fact: &Fact<T>, vars: impl IntoIterator<Item = Var>) -> bool {
        self.open[fact.block] && vars.into_iter().all(|var| self.assigned_at[var.index()] <= fact.time)
    }

    fn note_assignment(&mut self, stmt: &Stmt) {
        if let Some(var) = stmt.assigned() {
            self.now += 1;
            self.assigned_at[var.index()] = self.now;
        }
    }

    fn assigned_once(&self, var: Var) -> bool {
        self.usage[var.index()].assignments == 1
    }

    fn block(&mut self, block: Vec<Stmt>, begin: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let outer = std::mem::replace(&mut self.block, self.open.len());
        self.open.push(true);
        begin(self);
        let mut out = Vec::with_capacity(block.len());
        self.statements(block, &mut out);
        self.open[self.block] = false;
        self.block = outer;
        out
    }

    fn statements(&mut self, block: Vec<Stmt>, out: &mut Vec<Stmt>) {
        for mut stmt in block {
            if out.last().is_some_and(Stmt::is_jump) {
                break;
            }
            stmt.inputs_mut(&mut |input| match input {
                Input::Operand(operand) => *operand = self.resolve(*operand),
                Input::Address(address) => self.resolve_address(address),
            });
            match stmt {
                Stmt::Assign(var, expr) => self.assignment(var, expr, out),
                Stmt::If(Operand::Const(condition, _), then, otherwise) => {
                    self.statements(if condition.bits != 0 { then } else { otherwise }, out);
                }
                Stmt::If(condition, then, otherwise) => self.branch(condition, then, otherwise, out),
                Stmt::Loop(body) => self.repeat(body, out),
                stmt => {
                    self.note_assignment(&stmt);
                    out.push(stmt);
                }
            }
        }
    }

    fn resolve(&self, operand: Operand) -> Operand {
        let Operand::Var(var) = operand else { return operand };
        match &self.equals[var.index()] {
            Some(fact) if self.holds(fact, fact.value.as_var().into_iter().chain([var])) => fact.value,
            _ => operand,
        }
    }

    /// The operand as a variable, if there is one in it, plus a constant.
    fn split_offset(&self, operand: Operand) -> (Option<Var>, i64) {
        let Operand::Var(var) = operand else { return (None, operand.as_int().unwrap_or(0)) };
        match &self.offsets[var.index()] {
            Some(fact) if self.holds(fact, [var, fact.value.0]) => (Some(fact.value.0), fact.value.1),
            _ => (Some(var), 0),
        }
    }

    fn resolve_address(&self, address: &mut Address) {
        let moved = |offset: i32, by: i64, scale: u8| {
            i32::try_from(i128::from(offset) + i128::from(by) * i128::from(scale)).ok()
        };
        address.base = self.resolve(address.base);
        if let (Some(base), by) = self.split_offset(address.base)
            && let Some(offset) = moved(address.offset, by, 1)
        {
            (address.base, address.offset) = (base.into(), offset);
        }
        if let Some((index, scale)) = address.index {
            let (index, by) = self.split_offset(self.resolve(index.into()));
            if let Some(offset) = moved(address.offset, by, scale) {
                (address.index, address.offset) = (index.map(|index| (index, scale)), offset);
            }
        }
    }

    fn folded(&self, ty: Ty, mut expr: Expr) -> Expr {
        if let (Expr::Prim(Prim::Add, args), Ty::I64) = (&mut expr, ty) {
            args.sort_by_key(|arg| arg.as_int().is_some());
            if let ((Some(base), first), Some(second)) = (self.split_offset(args[0]), args[1].as_int()) {
                args.copy_from_slice(&[base.into(), first.wrapping_add(second).into()]);
            }
        }
        let value = match &expr {
            Expr::Prim(prim @ Prim::Compare(_), args)
                if let Some(truth) = self.outcome((*prim, [args[0], args[1]])) =>
            {
                Some(Operand::Const(truth.into(), 1))
            }
            Expr::Prim(prim, args) => fold(*prim, args, self.function.ty(args[args.len() - 1])),
            Expr::Splat(Operand::Const(value, _))
            | Expr::Extract(Operand::Const(value, _), _)
            | Expr::Any(Operand::Const(value, _)) => Some(Operand::Const(*value, ty.lanes)),
            _ => None,
        };
        value.map_or(expr, Expr::Copy)
    }

    fn outcome(&self, comparison: Comparison) -> Option<bool> {
        self.outcomes.get(&comparison).filter(|fact| self.holds(fact, vars_of(comparison))).map(|fact| fact.value)
    }

    /// Learns the value that a condition had at `time`.
    fn assume(&mut self, condition: Operand, truth: bool, time: u32) {
        let Operand::Var(var) = condition else { return };
        self.equals[var.index()] = Some(Fact { time, ..self.fact(Operand::Const(truth.into(), 1)) });
        if let Some(known) = self.comparisons[var.index()]
            && self.holds(&known, vars_of(known.value).chain([var]))
        {
            self.outcomes.insert(known.value, Fact { time, ..self.fact(truth) });
        }
    }

    /// A comparison of scalars is best left next to the branch or the selection that it feeds.
    fn is_movable(&self, var: Var, expr: &Expr) -> bool {
        expr.is_pure() && !matches!(expr, Expr::Copy(_)) && self.function.ty(var.into()) != Ty::BOOL
    }

    fn assignment(&mut self, var: Var, expr: Expr, out: &mut Vec<Stmt>) {
        let ty = self.function.ty(var.into());
        let mut expr = self.folded(ty, expr);
        let mut key = self.is_movable(var, &expr).then(|| (expr.clone(), ty));
        if let Some(fact) = key.as_ref().and_then(|key| self.holders.get(key)) {
            let mut holds = self.holds(fact, [fact.value]);
            expr.inputs(&mut |input| holds &= self.holds(fact, input.vars()));
            if holds {
                (expr, key) = (Expr::Copy(self.resolve(fact.value.into())), None);
            }
        }
        if expr == Expr::Copy(var.into()) {
            return;
        }
        let stmt = Stmt::Assign(var, expr);
        self.note_assignment(&stmt);
        if let Some(key) = key.filter(|_| self.assigned_once(var)) {
            self.holders.insert(key, self.fact(var));
        }
        self.learn(&stmt);
        out.push(stmt);
    }

    /// Of two equal variables it prefers one that is assigned in several places, so that the other one dies early
    /// and can share its register.
    fn learn(&mut self, stmt: &Stmt) {
        if let Stmt::Assign(var, Expr::Copy(source)) = *stmt {
            match source.as_var().filter(|_| !self.assigned_once(var)) {
                None => self.equals[var.index()] = Some(self.fact(source)),
                Some(source) if self.assigned_once(source) => self.equals[source.index()] = Some(self.fact(var.into())),
                Some(_) => {}
            }
        } else if let Some((var, Prim::Add, &[Operand::Var(base), Operand::Const(by, 1)])) = stmt.as_prim()
            && self.function.ty(var.into()) == Ty::I64
            && self.assigned_once(var)
        {
            self.offsets[var.index()] = Some(self.fact((base, by.as_i64())));
        } else if let Some((var, prim @ Prim::Compare(_), &[a, b])) = stmt.as_prim()
            && ![a, b].contains(&var.into())
        {
            self.comparisons[var.index()] = Some(self.fact((prim, [a, b])));
        }
    }

    fn branch(&mut self, condition: Operand, then: Vec<Stmt>, otherwise: Vec<Stmt>, out: &mut Vec<Stmt>) {
        let time = self.now;
        let then = self.block(then, |this| this.assume(condition, true, time));
        let otherwise = self.block(otherwise, |this| this.assume(condition, false, time));
        for (side, truth) in [(&then, true), (&otherwise, false)] {
            if side.last().is_some_and(Stmt::is_jump) {
                self.assume(condition, !truth, time);
            }
        }
        let Some(flat) = branchless::flatten(self.function, &self.usage, condition, [&then, &otherwise]) else {
            return out.push(Stmt::If(condition, then, otherwise));
        };
        // Each choice stands for two assignments.
        let choices = then.len() + otherwise.len() - flat.len();
        for var in flat[flat.len() - choices..].iter().filter_map(Stmt::assigned) {
            self.usage[var.index()].assignments -= 1;
        }
        out.extend(flat);
    }

    fn repeat(&mut self, body: Vec<Stmt>, out: &mut Vec<Stmt>) {
        let start = self.now;
        walk(&body, &mut |stmt| self.note_assignment(stmt));
        let mut kept = Vec::with_capacity(body.len());
        for stmt in self.block(body, |_| {}) {
            match stmt {
                Stmt::Assign(var, _) if self.is_invariant(&stmt, start) => {
                    self.assigned_at[var.index()] = start;
                    out.push(stmt);
                }
                _ => kept.push(stmt),
            }
        }
        out.push(Stmt::Loop(kept));
    }

    /// Whether the statement may run once in front of the loop that began at time `start`, even if the loop would not
    /// have reached it.
    fn is_invariant(&self, stmt: &Stmt, start: u32) -> bool {
        let Stmt::Assign(var, expr) = stmt else { return false };
        let may_trap = matches!(expr, Expr::Prim(Prim::Div | Prim::Rem, args)
            if self.function.ty(args[1]).dtype.is_integer() && args[1].as_int().is_none_or(|divisor| divisor <= 0));
        let is_address = matches!(expr, Expr::GlobalAddress(_) | Expr::Stack(_));
        let mut invariant = self.assigned_once(*var) && (is_address || self.is_movable(*var, expr)) && !may_trap;
        stmt.reads(|input| invariant &= self.assigned_at[input.index()] <= start);
        invariant
    }
}
