//! Statements, tests and loops.

use super::Selector;
use super::branch::{escapes, is_rare};
use crate::back::native::forms::sized;
use crate::back::native::machine::{Condition, Label, Op, Reg, args};
use crate::forms::lir::{Expr, Operand, Stmt, Ty, walk};
use crate::numerics::Prim;
use iced_x86::Code::*;

/// How many times a loop is taken to repeat.
const TRIPS: f32 = 8.0;
/// How many statements a test may be moved over, to join one that reads it.
const DEFERRAL_REACH: usize = 32;
/// A test is made again for each reader, which is quicker than keeping its result.
const MOST_READERS: u32 = 3;

pub(super) struct OpenLoop {
    exit: Label,
    next_trip: Option<Label>,
}

/// Whether a loop with this body is worth aligning: it has no other loop in it, and seldom calls.
fn is_tight(body: &[Stmt]) -> bool {
    body.iter().all(|stmt| match stmt {
        Stmt::Loop(_) | Stmt::Call { .. } => false,
        Stmt::If(_, then, otherwise) => [(then, otherwise), (otherwise, then)]
            .iter()
            .all(|(side, other)| escapes(side) || is_rare(side, other) || is_tight(side)),
        _ => true,
    })
}

/// Whether the loop is only there to be left, as an inlined function's is.
fn runs_once(body: &[Stmt]) -> bool {
    let mut once = body.last() == Some(&Stmt::Break);
    if once {
        walk(body, &mut |stmt| once &= *stmt != Stmt::Continue);
    }
    once
}

impl<'a> Selector<'a> {
    pub(super) fn block(&mut self, block: &'a [Stmt]) {
        let mut index = 0;
        while let Some(stmt) = block.get(index) {
            if let Stmt::If(..) = stmt {
                index += self.branches(&block[..index], &block[index..]);
                continue;
            }
            index += 1;
            if !self.defer(stmt, &block[index..]) {
                self.statement(stmt);
            }
        }
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        match *stmt {
            Stmt::Assign(var, ref expr) => self.assign(var, |this, ty| this.expr(ty, expr)),
            Stmt::Store(address, value) => self.store(address, value),
            Stmt::StorePart(address, value, count) => self.store_part(address, value, count),
            Stmt::Prefetch(address) | Stmt::PrefetchFar(address) => {
                let code = if let Stmt::Prefetch(_) = stmt { Prefetcht0_m8 } else { Prefetcht1_m8 };
                let memory = self.memory(address);
                self.emit(Op::Read(code), args![memory]);
            }
            Stmt::SaveFloatMode(at) | Stmt::LoadFloatMode(at) => {
                let code = if let Stmt::SaveFloatMode(_) = stmt { VEX_Vstmxcsr_m32 } else { VEX_Vldmxcsr_m32 };
                let memory = self.memory(crate::forms::lir::Address::new(at, 0));
                self.emit(Op::Read(code), args![memory]);
            }
            // Instructions stay in their order anyway.
            Stmt::Barrier(_) => {}
            Stmt::Pause => _ = self.emit(Op::Read(Pause), &[]),
            Stmt::Call { callee, ref args, result } => self.call(callee, args, result),
            Stmt::CallOnStack { function, arg, top } => self.call_on_stack(function, arg, top),
            Stmt::Spawn { flags, function, arg, top, tid, result } => {
                self.assign(result, |this, _| this.spawn(function, [flags, arg, top, tid]));
            }
            Stmt::If(..) => unreachable!("a branch is chosen with its neighbours"),
            Stmt::Loop(ref body) if runs_once(body) => self.once(body),
            Stmt::Loop(ref body) => self.repeat(body),
            Stmt::Break | Stmt::Continue => {
                let target = self.target(stmt);
                self.jump(None, target);
            }
            Stmt::Return(value) => self.give_back(value),
        }
    }

    /// Leaves a test to its readers, if they want it in the flags and the operands last until then.
    fn defer(&mut self, stmt: &'a Stmt, following: &[Stmt]) -> bool {
        let Stmt::Assign(var, expr @ (Expr::Prim(Prim::Compare(_), _) | Expr::Any(_))) = stmt else { return false };
        let usage = self.usage[var.index()];
        if self.var_ty(*var) != Ty::BOOL || usage.assignments != 1 || usage.reads > MOST_READERS {
            return false;
        }
        let mut readers = 0;
        for later in following.iter().take(DEFERRAL_REACH) {
            let condition = match later {
                Stmt::If(condition, ..) => Some(*condition),
                Stmt::Assign(_, Expr::Prim(Prim::Select, args)) => Some(args[0]),
                _ => None,
            };
            readers += u32::from(condition == Some(Operand::Var(*var)));
            if readers == usage.reads {
                self.deferred.insert(*var, expr);
                return true;
            }
            let mut blocked = !matches!(later, Stmt::Assign(..) | Stmt::Store(..));
            stmt.reads(|input| blocked |= later.assigned() == Some(input));
            if blocked {
                break;
            }
        }
        false
    }

    pub(super) fn deferred_test(&self, condition: Operand) -> Option<&'a Expr> {
        condition.as_var().and_then(|var| self.deferred.get(&var).copied())
    }

    /// Sets the flags, and gives what they show when the `bool` is true.
    pub(super) fn flags(&mut self, condition: Operand) -> Condition {
        if let Some(expr) = self.deferred_test(condition) {
            return self.test(expr);
        }
        let value = self.value(condition);
        self.emit(Op::Read(Cmp_rm32_imm8), args![value, 0]);
        Condition::NotEqual
    }

    pub(super) fn test(&mut self, expr: &Expr) -> Condition {
        match *expr {
            Expr::Prim(Prim::Compare(relation), ref args) => {
                let (a, b) = (self.value(args[0]), self.value(args[1]));
                self.compare_scalars(relation, a, b)
            }
            Expr::Any(mask) => {
                let mask = self.value(mask);
                match self.bytes(mask) {
                    64 => self.test_wide(mask.reg),
                    bytes => _ = self.emit(Op::Read(sized(VEX_Vtestps_ymm_ymmm256, bytes)), args![mask, mask]),
                }
                Condition::NotEqual
            }
            _ => unreachable!("{expr} is no test"),
        }
    }

    pub(super) fn materialize(&mut self, condition: Condition) -> Reg {
        let byte = self.general(condition.codes().set, &[]);
        self.emit_into(Op::Write(Movzx_r32_rm8), byte, args![byte])
    }

    pub(super) fn jump(&mut self, condition: Option<Condition>, target: Label) {
        self.emit(Op::Jump(condition, target), &[]);
    }

    pub(super) fn place(&mut self, label: Label) {
        self.emit(Op::Label(label), &[]);
    }

    /// Where a `Break` or a `Continue` goes.
    pub(super) fn target(&mut self, jump: &Stmt) -> Label {
        let open = self.loops.last_mut().expect("a jump is inside a loop");
        if *jump == Stmt::Break { open.exit } else { *open.next_trip.get_or_insert_with(|| self.body.label()) }
    }

    fn once(&mut self, body: &'a [Stmt]) {
        let exit = self.body.label();
        self.loops.push(OpenLoop { exit, next_trip: None });
        self.block(body);
        self.loops.pop();
        self.place(exit);
    }

    /// The test that a loop begins with, whether the loop goes on when that is true, and the rest of the body.
    fn leading_test(&mut self, body: &'a [Stmt]) -> Option<(Operand, bool, &'a [Stmt])> {
        let [test, exit @ Stmt::If(condition, then, otherwise), rest @ ..] = body else { return None };
        let goes_on = match (&then[..], &otherwise[..]) {
            ([], [Stmt::Break]) => true,
            ([Stmt::Break], []) => false,
            _ => return None,
        };
        self.defer(test, std::slice::from_ref(exit)).then_some((*condition, goes_on, rest))
    }

    /// A loop that begins with its test gets a copy of that at the end, so each trip takes one branch.
    fn repeat(&mut self, body: &'a [Stmt]) {
        let (top, exit) = (self.body.label(), self.body.label());
        let rotated = self.leading_test(body);
        let goes_on = |this: &mut Self| {
            let (condition, when, _) = rotated?;
            let holds = this.flags(condition);
            Some(if when { holds } else { holds.negated() })
        };
        let reserved_outside = self.masks.reserved;
        let masked_counts = self.reserve_masks(body);
        self.emit(Op::LoopEntry, &[]);
        if let Some(condition) = goes_on(self) {
            self.jump(Some(condition.negated()), exit);
        }
        if !self.function.cold && is_tight(body) {
            self.emit(Op::Align, &[]);
        }
        self.place(top);

        let outer = self.frequency;
        self.frequency = (outer * TRIPS).min(1e18);
        self.loops.push(OpenLoop { exit, next_trip: None });
        self.block(rotated.map_or(body, |(_, _, rest)| rest));
        if let Some(next_trip) = self.loops.pop().and_then(|open| open.next_trip) {
            self.place(next_trip);
        }
        // A call may have overwritten them.
        for count in masked_counts {
            self.leading_mask(count);
        }
        let condition = goes_on(self);
        self.jump(condition, top);
        (self.frequency, self.masks.reserved) = (outer, reserved_outside);

        self.place(exit);
        self.emit(Op::LoopExit, &[]);
    }
}
