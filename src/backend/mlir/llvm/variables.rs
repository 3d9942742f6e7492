//! Finds the variables that are SSA values as they stand. The others get a slot, which LLVM promotes.

use crate::lir::{Address, Atomic, Callee, Expr, Function, Operand, Stmt, Var};

/// By variable: whether it is assigned twice, or read outside the statements that follow its assignment.
pub fn needing_slots(function: &Function) -> Vec<bool> {
    let mut states = vec![State::Unassigned; function.vars.len()];
    states[..function.param_count].fill(State::Visible);
    let mut scan = Scan { states };
    scan.block(&function.body);
    scan.states.into_iter().map(|state| state == State::NeedsSlot).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unassigned,
    Visible,
    Expired,
    NeedsSlot,
}

struct Scan {
    states: Vec<State>,
}

impl Scan {
    fn block(&mut self, stmts: &[Stmt]) {
        let assigned: Vec<Var> = stmts.iter().filter_map(|stmt| self.stmt(stmt)).collect();
        for var in assigned {
            let state = &mut self.states[var.0 as usize];
            if *state == State::Visible {
                *state = State::Expired;
            }
        }
    }

    /// Gives the variable that the statement itself assigns.
    fn stmt(&mut self, stmt: &Stmt) -> Option<Var> {
        match stmt {
            Stmt::Assign(_, expr) => self.expr(expr),
            Stmt::Store(address, value) => self.access(address, &[*value]),
            Stmt::StorePart(address, value, count) => self.access(address, &[*value, *count]),
            Stmt::Prefetch(address) => self.access(address, &[]),
            Stmt::Call { callee: Callee::Direct(_), args, .. } => self.read(args),
            Stmt::Call { callee: Callee::Indirect(target), args, .. } => self.read(args.iter().chain([target])),
            Stmt::CallOnStack { arg, top, .. } => self.read([arg, top]),
            Stmt::Spawn { flags, arg, top, tid, .. } => self.read([flags, arg, top, tid]),
            Stmt::If(condition, then, otherwise) => {
                self.read([condition]);
                self.block(then);
                self.block(otherwise);
            }
            Stmt::Loop(body) => self.block(body),
            Stmt::Return(value) => self.read(value),
            Stmt::Pause | Stmt::Break | Stmt::Continue => {}
        }
        let (Stmt::Assign(var, _) | Stmt::Call { result: Some(var), .. } | Stmt::Spawn { result: var, .. }) = stmt
        else {
            return None;
        };
        let state = &mut self.states[var.0 as usize];
        *state = if *state == State::Unassigned { State::Visible } else { State::NeedsSlot };
        Some(*var)
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Copy(value) | Expr::Splat(value) | Expr::Extract(value, _) | Expr::Any(value) => self.read([value]),
            Expr::Prim(_, values) | Expr::Pack(values) | Expr::Syscall(values) => self.read(values),
            Expr::Load(address) | Expr::LoadSplat(address) => self.access(address, &[]),
            Expr::LoadPart(address, count) => self.access(address, &[*count]),
            Expr::Shuffle(a, b, _) | Expr::Atomic(Atomic::Swap(a) | Atomic::Add(a), b) => self.read([a, b]),
            Expr::Atomic(Atomic::Load, address) => self.read([address]),
            Expr::Atomic(Atomic::CompareSwap { expected, new }, address) => self.read([expected, new, address]),
            Expr::GlobalAddress(_) | Expr::FunctionAddress(_) | Expr::Stack(_) | Expr::Cpuid { .. } | Expr::Xcr0 => {}
        }
    }

    fn access(&mut self, address: &Address, others: &[Operand]) {
        let index = address.index.map(|(index, _)| index.into());
        self.read(others.iter().chain([&address.base]).chain(&index));
    }

    fn read<'a>(&mut self, operands: impl IntoIterator<Item = &'a Operand>) {
        for operand in operands {
            if let Operand::Var(var) = operand
                && self.states[var.0 as usize] != State::Visible
            {
                self.states[var.0 as usize] = State::NeedsSlot;
            }
        }
    }
}
