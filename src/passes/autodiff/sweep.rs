//! One reverse pass: goes back through instructions, and keeps the running sum of each value's cotangent.

use super::calls::Derivatives;
use super::dependences::Dependences;
use super::emit::Emitter;
use super::residuals::keeps_stable;
use super::rules;
use crate::diagnostics::Diagnostic;
use crate::ir::{Inst, Op, Region, Value};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// The sums of one region.
#[derive(Default)]
pub struct Scope {
    pub sums: IndexMap<Value, Value>,
    /// What the region defines. The sums of other values go on from the scope around it.
    pub locals: FxHashSet<Value>,
    /// In a loop: the values from outside that have a sum, each with the parameter that carries it.
    pub carried: Option<Vec<(Value, Value)>>,
}

pub struct Sweep<'a, 'm> {
    pub e: &'a Emitter,
    pub derivatives: &'a mut Derivatives<'m>,
    /// The floats that vary with a target and that an output varies with.
    active: FxHashSet<Value>,
    /// The other values are stable: the reverse pass has them, or gets them for nothing, without any tape.
    pub unstable: FxHashSet<Value>,
    /// For an active value that is another one under a new shape: that one.
    wholes: FxHashMap<Value, Value>,
    /// Innermost last.
    scopes: Vec<Scope>,
    /// In the derivative of a recursive function: its group, and the stacks that hold the frames of its calls.
    pub recursion: Option<(usize, Vec<Value>)>,
}

impl<'a, 'm> Sweep<'a, 'm> {
    /// Also gives every value that the outputs vary with.
    pub fn new(
        e: &'a Emitter,
        derivatives: &'a mut Derivatives<'m>,
        insts: &[Inst],
        outputs: &[Value],
        targets: &[Value],
    ) -> (Self, FxHashSet<Value>) {
        e.trace_extents(insts);
        let dependences = Dependences::new(insts, e);
        let useful = dependences.upstream(outputs);
        let active = dependences.downstream(targets, |value| !useful.contains(&value));
        let wholes = find_wholes(e, insts, &active, &targets.iter().copied().collect());
        let (unstable, scopes) = (FxHashSet::default(), vec![Scope::default()]);
        (Sweep { e, derivatives, active, unstable, wholes, scopes, recursion: None }, useful)
    }

    pub fn is_active(&self, value: Value) -> bool {
        self.active.contains(&value)
    }

    /// Writes the reverse of `insts`, and makes the branches, loops and calls among them save what that needs.
    pub fn reverse(&mut self, insts: &mut [Inst]) -> Result<(), Diagnostic> {
        for inst in insts.iter_mut().rev() {
            let cotangents: Vec<_> = inst.results.iter().map(|&result| self.sum(result)).collect();
            let Some(dy) = cotangents.iter().find_map(|&dy| dy) else { continue };
            self.e.set_span(inst.span);
            match inst.op {
                Op::If => self.reverse_branches(inst, &cotangents)?,
                Op::For | Op::While => self.reverse_loop(inst, &cotangents)?,
                Op::Call { callee } => self.reverse_call(inst, callee, &cotangents)?,
                _ => self.reverse_op(inst, dy),
            }
        }
        Ok(())
    }

    fn reverse_op(&mut self, inst: &Inst, dy: Value) {
        let e = self.e;
        if let Op::Concat { axis } = inst.op {
            return rules::split(e, &inst.args, axis, dy, |part, dx| self.add_with(part, dx));
        }
        if inst.op.reads_part() {
            let (x, holder) = (inst.args[0], self.holder(inst.args[0]));
            let sum = rules::add_part(e, inst, self.sum_as(holder, x), dy);
            return self.set_sum_as(holder, x, sum);
        }
        let first = usize::from(matches!(inst.op, Op::MaxPoolGrad { .. } | Op::MaxPoolPick { .. }));
        // The first operand goes last: its rule may update `dy` in place, which the others must have read by then.
        for (operand, &arg) in inst.args.iter().enumerate().skip(first).rev() {
            self.add_with(arg, || rules::cotangent(e, inst, operand, dy));
        }
    }

    /// Reverses a region in a scope of its own, with `seeds` for the cotangents of its results.
    pub fn reverse_region(
        &mut self,
        region: &mut Region,
        seeds: &[Option<Value>],
        scope: Scope,
    ) -> Result<(Vec<Inst>, Scope), Diagnostic> {
        for inst in &region.insts {
            if !keeps_stable(self.e, inst) || inst.args.iter().any(|arg| self.unstable.contains(arg)) {
                self.unstable.extend(&inst.results);
            }
        }
        self.scopes.push(Scope { locals: region.definitions().collect(), ..scope });
        let (e, mut insts) = (self.e, Vec::new());
        e.append(&mut insts, || {
            self.seed(&region.results, seeds);
            self.reverse(&mut region.insts)
        })?;
        Ok((insts, self.scopes.pop().expect("it was pushed")))
    }

    pub fn seed(&mut self, values: &[Value], seeds: &[Option<Value>]) {
        for (&value, seed) in values.iter().zip(seeds) {
            seed.iter().for_each(|&seed| self.add_with(value, || seed));
        }
    }

    /// Adds to the sum of an active value. For any other, `contribution` is not even computed.
    pub fn add_with(&mut self, value: Value, contribution: impl FnOnce() -> Value) {
        if self.is_active(value) {
            let contribution = self.e.conform(contribution(), &self.e.ty(value));
            let sum = self.sum(value).map_or(contribution, |sum| self.e.add(sum, contribution));
            self.set_sum(value, sum);
        }
    }

    /// `None` while nothing has been added.
    pub fn sum(&mut self, value: Value) -> Option<Value> {
        for scope in self.scopes.iter_mut().rev() {
            let sum = scope.sums.get(&value).copied();
            if sum.is_some() || scope.locals.contains(&value) {
                return sum;
            }
            if let Some(carried) = &mut scope.carried {
                let param = self.e.fresh(self.e.ty(value));
                carried.push((value, param));
                scope.sums.insert(value, param);
                return Some(param);
            }
        }
        None
    }

    pub fn sum_or_zeros(&mut self, value: Value) -> Value {
        self.sum(value).unwrap_or_else(|| self.e.zeros_like(value))
    }

    pub fn set_sum(&mut self, value: Value, sum: Value) {
        let sum = self.e.conform(sum, &self.e.ty(value));
        self.scopes.last_mut().expect("there is a scope").sums.insert(value, sum);
    }

    /// The value whose sum takes what is added to parts of `value`. A view that is made anew in each step of a loop
    /// leaves that to the tensor behind it, and so needs no zeros of its own.
    pub fn holder(&self, value: Value) -> Value {
        let has_sum = self.scopes.last().is_some_and(|scope| scope.sums.contains_key(&value));
        self.wholes.get(&value).copied().filter(|_| !has_sum).unwrap_or(value)
    }

    /// The sum of `holder`, in the shape of its view.
    pub fn sum_as(&mut self, holder: Value, view: Value) -> Option<Value> {
        self.sum(holder).map(|sum| if holder == view { sum } else { self.e.reshape_like(sum, view) })
    }

    pub fn set_sum_as(&mut self, holder: Value, view: Value, sum: Value) {
        self.set_sum(holder, if holder == view { sum } else { self.e.reshape_like(sum, holder) });
    }
}

fn find_wholes(
    e: &Emitter,
    insts: &[Inst],
    active: &FxHashSet<Value>,
    targets: &FxHashSet<Value>,
) -> FxHashMap<Value, Value> {
    let mut wholes = FxHashMap::default();
    let mut record = |inst: &Inst| {
        let keeps_order = inst.op.is_view() && !matches!(inst.op, Op::Broadcast { .. } | Op::Transpose { .. });
        if keeps_order && active.contains(&inst.results[0]) && !targets.contains(&inst.results[0]) {
            let (view, whole) = (inst.results[0], *wholes.get(&inst.args[0]).unwrap_or(&inst.args[0]));
            let counts = e.ty(view).element_count().zip(e.ty(whole).element_count());
            wholes.extend(counts.is_none_or(|(a, b)| a == b).then_some((view, whole)));
        }
    };
    insts.iter().for_each(|inst| inst.walk(&mut record));
    wholes
}
