//! Finds the variables that are SSA values as they stand. The others get a slot, which LLVM promotes.

use crate::forms::lir::{Function, Stmt, Var};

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
            let state = &mut self.states[var.index()];
            if *state == State::Visible {
                *state = State::Expired;
            }
        }
    }

    /// Gives the variable that the statement itself assigns.
    fn stmt(&mut self, stmt: &Stmt) -> Option<Var> {
        stmt.reads(|var| {
            if self.states[var.index()] != State::Visible {
                self.states[var.index()] = State::NeedsSlot;
            }
        });
        match stmt {
            Stmt::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|arm| self.block(arm)),
            Stmt::Loop(body) => self.block(body),
            _ => {}
        }
        let state = &mut self.states[stmt.assigned()?.index()];
        *state = if *state == State::Unassigned { State::Visible } else { State::NeedsSlot };
        stmt.assigned()
    }
}
