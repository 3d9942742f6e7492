//! Branches, and how `break`, `continue` and `return` become structured control flow.
//!
//! When only some paths leave, a region is opened for the paths that go on, and stays open ([`Pending`]) until the
//! branch, loop body or function around it ends. So code that is being lowered has never left.

use super::frame::{Arm, Changes, Fork, Pending};
use super::lowerer::Lowerer;
use crate::diagnostics::Span;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Ending, Lowered, Stop, Way, recover};
use crate::front::mind::values::value::{Tensor, Val, flag, truth};
use crate::ir::{Op, Region, Symbolic, Value};
use crate::syntax::ast::Expr;

/// How deep regions may nest. Each early exit adds a level for the rest of its block.
const MAX_REGION_DEPTH: usize = 2000;

impl<'a> Lowerer<'a> {
    pub fn condition(&mut self, expr: &'a Expr) -> Lowered<'a, Tensor> {
        let value = self.expr(expr)?;
        self.condition_from(&value, expr.span)
    }

    /// After an error it makes up a condition, so that the branches are still checked.
    pub fn condition_from(&mut self, value: &Val<'a>, span: Span) -> Lowered<'a, Tensor> {
        match self.at(span, |this| this.as_condition(value)) {
            Err(Stop::Failed) => Ok(self.number(0, TypeVar::BOOL).knowing(None)),
            other => other,
        }
    }

    /// `left && right` or `left || right`.
    pub fn short_circuit(
        &mut self,
        left: &Tensor,
        and: bool,
        right: impl FnOnce(&mut Self) -> Lowered<'a, Tensor>,
    ) -> Lowered<'a, Tensor> {
        let fork = self.fork(left.value);
        let evaluated = self.arm(|this| right(this).map(Val::Tensor))?;
        let right = evaluated.ending.value.as_ref().and_then(|right| match right {
            Val::Tensor(right) => truth(right),
            _ => None,
        });
        let known = truth(left).and_then(|left| if left == and { right } else { Some(left) });
        let skipped = self.arm(|_| Ok(left.clone().into()))?;
        let value = self.decide(fork, if and { [evaluated, skipped] } else { [skipped, evaluated] })?;
        Ok(self.as_tensor(&value)?.knowing(known.map(flag)))
    }

    pub fn branch(
        &mut self,
        condition: &Tensor,
        then: impl FnOnce(&mut Self) -> Lowered<'a>,
        otherwise: impl FnOnce(&mut Self) -> Lowered<'a>,
    ) -> Lowered<'a> {
        let (fork, known) = (self.fork(condition.value), truth(condition));
        let arms = [self.arm(then)?, self.arm(otherwise)?];
        let picks_function = arms.iter().any(|arm| {
            let mut values = arm.changes.values().chain(&arm.ending.value).chain(&arm.ending.returned);
            values.any(|value| value.has_function() || matches!(value, Val::Text(_) | Val::Type(_) | Val::None))
        });
        match (known, arms) {
            (Some(true), [taken, _]) | (Some(false), [_, taken]) if picks_function => self.take(taken),
            (_, arms) => self.decide(fork, arms),
        }
    }

    /// Goes on as if the arm had been lowered in place.
    fn take(&mut self, arm: Arm<'a>) -> Lowered<'a> {
        self.body.builder.region().insts.extend(arm.region.insts);
        arm.changes.into_iter().for_each(|(slot, value)| self.frame.put(slot, value));
        self.resume(arm.ending)
    }

    /// Lowers code only to check it. Its ops and assignments are dropped, however it ends.
    pub fn aside<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<'a, T>) -> Lowered<'a, T> {
        let frame = &self.frame;
        let (depth, variables, trail, pending) =
            (self.body.depth(), frame.variables.len(), frame.trail.len(), frame.pending.len());
        self.open_region(Region::default())?;
        let lowered = lower(self);
        self.frame.truncate(variables);
        self.frame.pending.truncate(pending);
        self.frame.undo(trail);
        while self.body.depth() > depth {
            self.body.close();
        }
        lowered
    }

    fn fork(&self, condition: Value) -> Fork {
        let extents_may_differ = self.frame.extents_may_differ;
        Fork { condition, first_inner: self.body.builder.next_value(), extents_may_differ, span: self.span }
    }

    fn decide(&mut self, fork: Fork, [then, otherwise]: [Arm<'a>; 2]) -> Lowered<'a> {
        let fails_if = then.ending.ways.is_empty();
        if fails_if != otherwise.ending.ways.is_empty() {
            // What comes after an arm that fails runs only if the other is taken, so that one needs no region.
            let (failing, other) = if fails_if { (then, otherwise) } else { (otherwise, then) };
            let mut regions = vec![failing.region, Region::default()];
            regions.rotate_left(usize::from(!fails_if));
            self.append(Op::If, vec![fork.condition], regions, Vec::new());
            return self.take(other);
        }
        let leaves_if = !then.ending.goes_on();
        if leaves_if != otherwise.ending.goes_on() {
            let ending = self.merge(fork, [then, otherwise])?;
            return self.resume(ending);
        }
        let (leaving, staying) = if leaves_if { (then, otherwise) } else { (otherwise, then) };
        self.postpone(Pending { fork, leaving, leaves_if, trail: self.frame.trail.len() }, staying.region)?;
        staying.changes.into_iter().for_each(|(slot, value)| self.frame.put(slot, value));
        self.resume(staying.ending)
    }

    fn postpone(&mut self, pending: Pending<'a>, staying: Region) -> Lowered<'a, ()> {
        self.open_region(staying)?;
        self.frame.pending.push(pending);
        Ok(())
    }

    fn open_region(&mut self, region: Region) -> Lowered<'a, ()> {
        if self.body.depth() >= MAX_REGION_DEPTH {
            return Err(
                self.exceed(format!("branches, loops and early exits are nested more than {MAX_REGION_DEPTH} deep"))
            );
        }
        self.body.open(region);
        Ok(())
    }

    /// Goes on after code that ended like this, on the paths that did not leave.
    pub fn resume(&mut self, mut ending: Ending<'a>) -> Lowered<'a> {
        if !ending.ways.remove(&Way::Normal) {
            return Err(Stop::Exit(Box::new(ending)));
        }
        let value = ending.value.take().unwrap_or_else(Val::unit);
        if !ending.ways.is_empty() {
            let running = self.has_status(ending.status.expect("there are several ways"), Way::Normal);
            let leaving = Arm { region: Region::default(), changes: Changes::new(), ending };
            let pending =
                Pending { fork: self.fork(running), leaving, leaves_if: false, trail: self.frame.trail.len() };
            self.postpone(pending, Region::default())?;
        }
        Ok(value)
    }

    /// The ending once `way` has reached what it leaves.
    pub fn absorb(&mut self, mut ending: Ending<'a>, way: Way) -> Ending<'a> {
        if ending.ways.remove(&way) {
            ending.ways.insert(Way::Normal);
            ending.status = ending.status.filter(|_| ending.ways.len() > 1).map(|status| {
                let args = [self.has_status(status, way), self.index(Way::Normal as i64), status];
                self.scalar_op(Op::Where, &args, TypeVar::I64)
            });
        }
        ending
    }

    /// Lowers code with a scope of its own, and closes the regions that it leaves open.
    pub fn enclosed(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<'a>) -> Lowered<'a, Ending<'a>> {
        let (outer_pending, outer_variables) = (self.frame.pending.len(), self.frame.variables.len());
        let mut ending = match recover(lower(self)) {
            Ok(value) => Ending::normal(value),
            Err(Stop::Exit(ending)) => *ending,
            Err(stop) => return Err(stop),
        };
        self.frame.truncate(outer_variables);
        for Pending { fork, mut leaving, leaves_if, trail } in
            self.frame.pending.split_off(outer_pending).into_iter().rev()
        {
            let staying = Arm { region: self.body.close(), changes: self.frame.undo(trail), ending };
            leaving.changes.split_off(&outer_variables);
            ending = self.merge(fork, if leaves_if { [leaving, staying] } else { [staying, leaving] })?;
        }
        Ok(ending)
    }

    pub fn arm(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<'a>) -> Lowered<'a, Arm<'a>> {
        let trail = self.frame.trail.len();
        self.open_region(Region::default())?;
        let ending = self.enclosed(lower)?;
        Ok(Arm { region: self.body.close(), changes: self.frame.undo(trail), ending })
    }
}
