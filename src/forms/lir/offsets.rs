//! Moves the constants in an address's arithmetic to its end, where `simplify` makes them the address's offset.
//!
//! `base + (row + 3) * 128` becomes `base + row * 128 + 384`, so the rows of a tile share one product and one register.

use super::{Expr, Function, Input, Operand, Stmt, Ty, Usage, Var, walk};
use crate::numerics::Prim;

/// A larger constant might not fit the offset, and would then cost an addition.
const NEAR: u64 = 1 << 24;

pub fn gather_offsets(function: &mut Function) {
    let usage = function.usage();
    let only_addresses = only_addresses(function, &usage);
    let mut gatherer = Gatherer { parts: vec![None; usage.len()], usage, only_addresses, vars: &mut function.vars };
    gatherer.block(&mut function.body);
}

/// `var = a + b` or `var = a * constant`, for an `i64` with no other assignment. A constant comes last.
fn as_linear(stmt: &Stmt, vars: &[Ty], usage: &[Usage]) -> Option<(Var, Prim, Var, Operand)> {
    let (var, prim, &[a, b]) = stmt.as_prim()? else { return None };
    let (prim, b) = match (prim, b.as_int()) {
        (Prim::Sub, Some(constant)) => (Prim::Add, constant.wrapping_neg().into()),
        _ => (prim, b),
    };
    let (a, b) = if a.as_var().is_some() { (a, b) } else { (b, a) };
    let is_linear = prim == Prim::Add || prim == Prim::Mul && b.as_int().is_some();
    let fits = is_linear && vars[var.index()] == Ty::I64 && usage[var.index()].assignments == 1;
    fits.then_some((var, prim, a.as_var()?, b))
}

/// For each variable, whether it goes into addresses and nothing else.
fn only_addresses(function: &Function, usage: &[Usage]) -> Vec<bool> {
    let mut other_reads: Vec<u32> = usage.iter().map(|usage| usage.reads).collect();
    let mut stmts = Vec::new();
    walk(&function.body, &mut |stmt| stmts.push(stmt));
    for stmt in stmts.into_iter().rev() {
        let is_part = as_linear(stmt, &function.vars, usage).is_some_and(|(var, ..)| other_reads[var.index()] == 0);
        stmt.inputs(&mut |input| {
            if is_part || matches!(input, Input::Address(_)) {
                input.vars().for_each(|var| other_reads[var.index()] -= 1);
            }
        });
    }
    other_reads.into_iter().map(|reads| reads == 0).collect()
}

struct Gatherer<'a> {
    vars: &'a mut Vec<Ty>,
    usage: Vec<Usage>,
    only_addresses: Vec<bool>,
    /// A variable as another plus a constant. Each has one assignment, so this holds wherever it is read.
    parts: Vec<Option<(Var, i64)>>,
}

impl Gatherer<'_> {
    fn block(&mut self, block: &mut Vec<Stmt>) {
        for mut stmt in std::mem::take(block) {
            match &mut stmt {
                Stmt::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|side| self.block(side)),
                Stmt::Loop(body) => self.block(body),
                _ => {}
            }
            let gathered = self.gathered(&stmt, block);
            block.push(gathered.unwrap_or(stmt));
        }
    }

    fn split(&self, var: Var) -> (Var, i64) {
        self.parts[var.index()].unwrap_or((var, 0))
    }

    /// What takes the statement's place, after what this adds to `out`.
    fn gathered(&mut self, stmt: &Stmt, out: &mut Vec<Stmt>) -> Option<Stmt> {
        let (var, prim, a, b) = as_linear(stmt, self.vars, &self.usage)?;
        let (a, first) = self.split(a);
        let (rest, constant) = match (prim, b) {
            // The copy keeps the present value of a variable that changes.
            (Prim::Add, Operand::Const(by, _)) => (Expr::Copy(a.into()), first.checked_add(by.as_i64())?),
            _ if !self.only_addresses[var.index()] => return None,
            (_, Operand::Const(by, _)) => (Expr::Prim(prim, vec![a.into(), b]), first.checked_mul(by.as_i64())?),
            (_, Operand::Var(b)) => {
                let (b, second) = self.split(b);
                (Expr::Prim(prim, vec![a.into(), b.into()]), first.checked_add(second)?)
            }
        };
        if !(1..NEAR).contains(&constant.unsigned_abs()) {
            return None;
        }
        let part = Var(self.vars.len() as u32);
        self.vars.push(Ty::I64);
        out.push(Stmt::Assign(part, rest));
        self.parts[var.index()] = Some((part, constant));
        Some(Stmt::Assign(var, Expr::Prim(Prim::Add, vec![part.into(), constant.into()])))
    }
}
