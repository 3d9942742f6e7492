//! The rules of branches and loops.

use super::cotangent::Cotangent;
use super::emit::Emitter;
use super::residuals::Residuals;
use super::sweep::{Scope, Sweep};
use super::tape;
use crate::diagnostics::Diagnostic;
use crate::ir::{DType, Inst, Op, Region, Type, Value};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

/// Up to this many elements, the branch that does not compute a saved value gives zeros for it, and keeps it static.
const MAX_PLACEHOLDER_ELEMENTS: i64 = 64;

impl Sweep<'_, '_> {
    /// The reverse is a branch on the same condition, which gives the new sums of the values from outside.
    pub fn reverse_branches(&mut self, inst: &mut Inst, cotangents: &[Option<Cotangent>]) -> Result<(), Diagnostic> {
        let e = self.e;
        let (mut reversed, mut changed) = (Vec::new(), IndexSet::<Value>::new());
        for branch in &mut inst.regions {
            let (insts, scope) = self.reverse_region(branch, cotangents, Scope::default())?;
            changed.extend(scope.sums.keys().filter(|value| !scope.locals.contains(value)));
            reversed.push((insts, scope));
        }
        e.set_span(inst.span);
        let mut sums = Vec::new();
        for (insts, scope) in &mut reversed {
            let sum = |value: &Value| scope.sums.get(value).copied().unwrap_or_else(|| self.sum_or_zeros(*value));
            sums.push(e.append(insts, || Vec::from_iter(changed.iter().map(sum))));
        }
        let partial: Vec<_> = sums[0].iter().zip(&sums[1]).map(|(a, b)| a.is_partial(e) || b.is_partial(e)).collect();
        let mut regions = Vec::new();
        for (taken, (mut insts, _)) in reversed.into_iter().enumerate() {
            let parts = sums[taken].iter().zip(&partial).flat_map(|(sum, &is_partial)| sum.parts(e, is_partial));
            let results = e.append(&mut insts, || parts.collect());
            let mut reverse = Region { params: Vec::new(), insts, results };
            let mut residuals = Residuals::plan(self, &mut inst.regions[taken], &mut reverse, false);
            let mut prologue = Vec::new();
            for value in residuals.saved.clone() {
                let is_known = |axis| residuals.knows_extent(e, value, axis);
                let copy = e.append(&mut prologue, || save_in_branch(e, inst, taken, value, is_known));
                residuals.restored.insert(value, copy);
            }
            residuals.finish(e, prologue, &mut reverse);
            regions.push(reverse);
        }
        self.save_when_taken(inst, &mut regions);
        let types = e.types(&regions[0].results);
        let mut parts = e.push(Op::If, inst.args.clone(), regions, types).into_iter();
        for (value, is_partial) in changed.into_iter().zip(partial) {
            self.set_sum(value, Cotangent::from_parts(e, &mut parts, is_partial));
        }
        Ok(())
    }

    /// A large tensor from outside that only one branch needs is saved by that branch. A loop around would otherwise
    /// put it on a tape in every step, however seldom the branch is taken.
    fn save_when_taken(&self, inst: &mut Inst, reversed: &mut [Region]) {
        let e = self.e;
        let needs = [0, 1].map(|taken| {
            let (mut read, mut needed) = (FxHashSet::default(), IndexSet::<Value>::new());
            inst.regions[taken].visit_uses(&mut |value| read.extend(self.unstable.get(&value).copied()));
            reversed[taken].walk(&mut |reader| {
                let is_needed = |arg: &&Value| read.contains(*arg) && !is_small(&e.ty(**arg));
                needed.extend(reader.args.iter().filter(is_needed).filter(|_| !matches!(reader.op, Op::Dim { .. })));
            });
            needed
        });
        for (taken, reverse) in reversed.iter_mut().enumerate() {
            let mut prologue = Vec::new();
            let save = |&value: &Value| (value, save_in_branch(e, inst, taken, value, |_| true));
            let copies = e.append(&mut prologue, || needs[taken].difference(&needs[1 - taken]).map(save).collect());
            reverse.rename_uses(&copies);
            reverse.insts.splice(0..0, prologue);
        }
    }

    /// The reverse is a `for` with as many steps. It carries the cotangents of the carried values, the sums of the
    /// values from outside, and its positions on tapes whose entries differ in size.
    pub fn reverse_loop(&mut self, inst: &mut Inst, cotangents: &[Option<Cotangent>]) -> Result<(), Diagnostic> {
        let (e, count) = (self.e, inst.results.len());
        let inputs = inst.args[inst.args.len() - count..].to_vec();
        let body = inst.regions.last_mut().expect("a loop has a body");
        let carried = body.params[body.params.len() - count..].to_vec();
        self.unstable.extend(&carried);
        let active: Vec<_> = (0..count).filter(|&position| self.is_active(carried[position])).collect();

        let is_covered = cotangents.iter().map(|last| last.is_some_and(|last| !last.is_partial(e))).collect();
        let is_covered = self.derivatives.coverage.of_loop(self.derivatives.module, body, is_covered);

        let mut reverse = ReverseLoop::new(e);
        let mut seeds = vec![None; count];
        for &position in &active {
            seeds[position] = Some(Cotangent::fresh(e, &e.ty(carried[position]), !is_covered[position]));
        }
        let (insts, scope) =
            self.reverse_region(body, &seeds, Scope { carried: Some(Vec::new()), ..Scope::default() })?;
        reverse.body.insts = insts;
        e.set_span(inst.span);
        for &position in &active {
            let (param, last) = (carried[position], cotangents[position]);
            let last = last.unwrap_or_else(|| Cotangent::nowhere(e, inst.results[position])).conform(e, &e.ty(param));
            let sum = || scope.sums.get(&param).copied().unwrap_or_else(|| Cotangent::nowhere(e, param));
            let next = e.append(&mut reverse.body.insts, sum);
            reverse.carry_cotangent(e, [last, seeds[position].expect("it is active"), next], !is_covered[position]);
        }
        let mut outer = Vec::new();
        for (value, param) in scope.carried.unwrap_or_default() {
            let initial = self.sum_or_zeros(value);
            reverse.carry_cotangent(e, [initial, param, scope.sums[&value]], true);
            outer.push((value, initial));
        }

        let mut residuals = Residuals::plan(self, body, &mut reverse.body, true);
        residuals.save_extents(e, body);
        let mut parts = reverse.finish(e, inst, residuals).into_iter();
        let first: Vec<_> = active.iter().map(|&at| Cotangent::from_parts(e, &mut parts, !is_covered[at])).collect();
        for (value, initial) in outer {
            let sum = Cotangent::from_parts(e, &mut parts, true);
            self.set_sum(value, if initial.is_partial(e) { sum } else { initial.with(sum.value) });
        }
        active.iter().zip(first).for_each(|(&position, dx)| self.add_with(inputs[position], || dx));
        Ok(())
    }
}

fn is_small(ty: &Type) -> bool {
    ty.element_count().is_some_and(|count| count <= MAX_PLACEHOLDER_ELEMENTS)
}

/// Makes a value of one branch a new result of the `if`, and gives that under the value's own type.
/// `is_known` tells the axes whose extents can be had outside the branch.
fn save_in_branch(e: &Emitter, inst: &mut Inst, taken: usize, value: Value, is_known: impl Fn(usize) -> bool) -> Value {
    let (ty, other) = (e.ty(value), &mut inst.regions[1 - taken]);
    let mut joined = ty.clone();
    let placeholder = if is_small(&ty) {
        e.append(&mut other.insts, || e.zeros_like(value))
    } else {
        joined.shape[0] = None;
        e.empty(ty.dtype, joined.shape.iter().map(|extent| extent.unwrap_or(0)).collect())
    };
    other.results.push(placeholder);
    inst.regions[taken].results.push(value);
    let saved = e.fresh(joined.clone());
    inst.results.push(saved);
    if joined == ty && !(0..ty.rank()).any(|axis| ty.shape[axis].is_none() && is_known(axis)) {
        return saved;
    }
    let extent = |axis| e.extent(if is_known(axis) { value } else { saved }, axis);
    e.sized(|shape| Op::CheckShape { shape }, &[saved], &ty.shape, extent)
}

/// Makes a loop carry one more value, and gives its last state.
fn carry(e: &Emitter, inst: &mut Inst, initial: Value, ty: Type, step: impl FnOnce(Value) -> Value) -> Value {
    inst.regions.iter_mut().for_each(|region| region.params.push(e.fresh(ty.clone())));
    let body = inst.regions.last_mut().expect("a loop has a body");
    let param = body.params[body.params.len() - 1];
    body.results.push(e.append(&mut body.insts, || step(param)));
    inst.args.push(initial);
    inst.results.push(e.fresh(ty));
    inst.results[inst.results.len() - 1]
}

struct ReverseLoop {
    initial: Vec<Value>,
    body: Region,
}

impl ReverseLoop {
    fn new(e: &Emitter) -> ReverseLoop {
        let params = vec![e.fresh(Type::scalar(DType::I64))];
        ReverseLoop { initial: Vec::new(), body: Region { params, ..Region::default() } }
    }

    fn carry(&mut self, initial: Value, param: Value, next: Value) {
        self.initial.push(initial);
        self.body.params.push(param);
        self.body.results.push(next);
    }

    fn carry_cotangent(&mut self, e: &Emitter, [initial, param, next]: [Cotangent; 3], is_partial: bool) {
        self.initial.extend(initial.parts(e, is_partial));
        self.body.params.extend(param.parts(e, is_partial));
        self.body.results.extend(e.append(&mut self.body.insts, || next.parts(e, is_partial)));
    }

    /// Gives `forward` a tape for each saved value, writes the reverse loop, and gives its results.
    fn finish(mut self, e: &Emitter, forward: &mut Inst, mut residuals: Residuals) -> Vec<Value> {
        let bounds = if forward.op == Op::For {
            [forward.args[0], forward.args[1]]
        } else {
            [e.int(0), carry(e, forward, e.int(0), Type::scalar(DType::I64), |steps| e.add(steps, e.int(1)))]
        };
        let (last, mut prologue) = (e.sub(bounds[1], e.int(1)), Vec::new());
        let step = e.append(&mut prologue, || e.sub(last, self.body.params[0]));
        if forward.op == Op::For {
            let index = || if e.as_int(bounds[0]) == Some(0) { step } else { e.add(bounds[0], step) };
            residuals.restored.insert(forward.regions[0].params[0], e.append(&mut prologue, index));
        }
        let index = forward.regions[0].params.first().copied();
        for value in residuals.saved.clone() {
            let ty = e.ty(value);
            let push = |tape| e.op(Op::Concat { axis: 0 }, &[tape, tape::flatten(e, value)]);
            let tape = carry(e, forward, e.empty(ty.dtype, vec![0]), tape::tape_type(ty.dtype), push);
            let is_fixed = |axis| residuals.knows_extent(e, value, axis) && !depends_on(e, value, axis, index);
            let length = (!e.axes(value).into_iter().all(is_fixed)).then(|| e.extent(tape, 0));
            let copy = e.append(&mut prologue, || {
                let extents = residuals.extents(e, value);
                let size = e.product(&extents);
                let start = length.map_or_else(|| e.product(&[step, size]), |length| self.step_back(e, length, size));
                tape::read(e, tape, [start, size], &ty, &extents)
            });
            residuals.restored.insert(value, copy);
        }
        residuals.finish(e, prologue, &mut self.body);
        let types = e.types(&self.body.params[1..]);
        e.push(Op::For, [&bounds[..], &self.initial].concat(), vec![self.body], types)
    }

    /// A position that starts at the end of a tape, and goes back by `size` in each step.
    fn step_back(&mut self, e: &Emitter, length: Value, size: Value) -> Value {
        let end = e.fresh(Type::scalar(DType::I64));
        let start = e.sub(end, size);
        self.carry(length, end, start);
        start
    }
}

/// Whether an extent is the loop's index, which the reverse loop knows without a tape although it varies.
fn depends_on(e: &Emitter, value: Value, axis: usize, index: Option<Value>) -> bool {
    e.origin(value, axis).value().is_some_and(|origin| Some(origin) == index)
}
