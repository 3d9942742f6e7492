//! One reverse pass: goes back through instructions, and keeps the running sum of each value's cotangent.

use super::cotangent::Cotangent;
use super::dependences::Dependences;
use super::derivatives::Derivatives;
use super::emit::Emitter;
use super::parts::Part;
use super::residuals::{keeps_stable, max_inherited};
use super::rules;
use crate::diagnostics::Diagnostic;
use crate::ir::{Flow, FuncId, Inst, Op, Region, Trait, Value};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// How many views, one of the other, a read of a part looks through.
const MAX_VIEWS: usize = 8;

/// By tensor: cotangents of its parts that have not been added yet.
type Waiting = FxHashMap<Value, Vec<(Part, Cotangent)>>;

/// The sums of one region.
#[derive(Default)]
pub struct Scope {
    pub sums: IndexMap<Value, Cotangent>,
    /// What the region defines. The sums of other values go on from the scope around it.
    pub locals: FxHashSet<Value>,
    /// In a loop: the values from outside that have a sum, each with the parameters that carry it.
    pub carried: Option<Vec<(Value, Cotangent)>>,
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
    /// For an active value that [`Part::behind`] may get past: its op.
    views: FxHashMap<Value, Inst>,
    /// The results that branches, loops and calls have been given, for what they save.
    pub inherited: FxHashSet<Value>,
    /// How many of those a region may save one by one.
    pub max_inherited: usize,
    /// Whether a callee, at any depth, had too many and packed them.
    pub inherits_frames: bool,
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
        function: FuncId,
        insts: &[Inst],
        outputs: &[Value],
        targets: &[Value],
    ) -> (Self, FxHashSet<Value>) {
        e.trace_extents(insts);
        let dependences = Dependences::new(insts, e);
        let useful = dependences.upstream(outputs);
        let active = dependences.downstream(targets, |value| !useful.contains(&value));
        let wholes = find_wholes(e, insts, &active, &targets.iter().copied().collect());
        let mut views = FxHashMap::default();
        let mut record = |inst: &Inst| {
            if Part::sees_through(&inst.op) && active.contains(&inst.results[0]) {
                views.insert(inst.results[0], inst.clone());
            }
        };
        insts.iter().for_each(|inst| inst.walk(&mut record));
        let sweep = Sweep {
            e,
            max_inherited: max_inherited(derivatives.size(function)),
            derivatives,
            active,
            unstable: FxHashSet::default(),
            wholes,
            views,
            inherited: FxHashSet::default(),
            inherits_frames: false,
            scopes: vec![Scope::default()],
            recursion: None,
        };
        (sweep, useful)
    }

    pub fn is_active(&self, value: Value) -> bool {
        self.active.contains(&value)
    }

    /// Writes the reverse of `insts`, and makes the branches, loops and calls among them save what that needs.
    pub fn reverse(&mut self, insts: &mut [Inst]) -> Result<(), Diagnostic> {
        // The cotangent of a prefix is lengthened in place to start a sum, so the other parts of that tensor wait for it.
        let is_prefix = |inst: &Inst| inst.op.reads_part() && Part::read_by(inst).is_growing_prefix(self.e);
        let prefixes: Vec<_> = insts.iter().map(|inst| is_prefix(inst).then(|| inst.args[0])).collect();
        let mut waiting: Waiting = prefixes.iter().flatten().map(|&whole| (whole, Vec::new())).collect();
        for (inst, prefix_of) in insts.iter_mut().zip(prefixes).rev() {
            let parts = prefix_of.and_then(|whole| waiting.remove(&whole));
            self.reverse_inst(inst, &mut waiting)?;
            parts.into_iter().flatten().for_each(|(part, dy)| self.add_to_part(&part, dy));
        }
        Ok(())
    }

    fn reverse_inst(&mut self, inst: &mut Inst, waiting: &mut Waiting) -> Result<(), Diagnostic> {
        let cotangents: Vec<_> = inst.results.iter().map(|&result| self.sum(result)).collect();
        let Some(dy) = cotangents.iter().find_map(|&dy| dy) else { return Ok(()) };
        self.e.set_span(inst.span);
        rules::check_has_derivative(inst)?;
        match inst.op.flow() {
            Flow::If => self.reverse_branches(inst, &cotangents)?,
            Flow::For | Flow::While => self.reverse_loop(inst, &cotangents)?,
            Flow::Call(callee) => self.reverse_call(inst, callee, &cotangents)?,
            Flow::Straight if matches!(inst.op, Op::CustomVjp { .. }) => self.reverse_by_rule(inst, &cotangents),
            Flow::Straight if inst.op.reads_part() => {
                let (part, dy) = self.behind_views(Part::read_by(inst), dy);
                match waiting.get_mut(&part.whole) {
                    Some(parts) => parts.push((part, dy)),
                    None => self.add_to_part(&part, dy),
                }
            }
            Flow::Straight => self.reverse_op(inst, dy),
        }
        self.inherited.extend(&inst.results[cotangents.len()..]);
        Ok(())
    }

    fn reverse_op(&mut self, inst: &Inst, dy: Cotangent) {
        let e = self.e;
        if let Op::Concat { axis } = inst.op {
            return rules::split(e, &inst.args, axis, dy, |part, dx| self.add_with(part, dx));
        }
        let first = usize::from(inst.op.is(Trait::Guided));
        // The first operand goes last: its rule may update `dy` in place, which the others must have read by then.
        for (operand, &arg) in inst.args.iter().enumerate().skip(first).rev() {
            self.add_with(arg, || rules::cotangent(e, inst, operand, dy));
        }
    }

    /// A view that is made anew in each step of a loop leaves the sum of its parts to the tensor behind it.
    fn behind_views(&self, mut part: Part, mut dy: Cotangent) -> (Part, Cotangent) {
        for _ in 0..MAX_VIEWS {
            let view = self.views.get(&part.whole).filter(|_| !self.has_sum_here(part.whole));
            let Some(behind) = view.and_then(|view| part.behind(self.e, view, dy)) else { break };
            (part, dy) = behind;
        }
        (part, dy)
    }

    fn add_to_part(&mut self, part: &Part, dy: Cotangent) {
        let holder = self.holder(part.whole);
        let sum = part.add_onto(self.e, self.sum_as(holder, part.whole), dy);
        self.set_sum_as(holder, part.whole, sum);
    }

    /// Reverses a region in a scope of its own, with `seeds` for the cotangents of its results.
    pub fn reverse_region(
        &mut self,
        region: &mut Region,
        seeds: &[Option<Cotangent>],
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

    pub fn seed(&mut self, values: &[Value], seeds: &[Option<Cotangent>]) {
        for (&value, seed) in values.iter().zip(seeds) {
            seed.iter().for_each(|&seed| self.add_with(value, || seed));
        }
    }

    /// Adds to the sum of an active value. For any other, `contribution` is not even computed.
    pub fn add_with(&mut self, value: Value, contribution: impl FnOnce() -> Cotangent) {
        if self.is_active(value) {
            let contribution = contribution().conform(self.e, &self.e.ty(value));
            let sum = self.sum(value).map_or(contribution, |sum| sum.plus(self.e, contribution));
            self.set_sum(value, sum);
        }
    }

    /// `None` while nothing has been added.
    pub fn sum(&mut self, value: Value) -> Option<Cotangent> {
        for scope in self.scopes.iter_mut().rev() {
            let sum = scope.sums.get(&value).copied();
            if sum.is_some() || scope.locals.contains(&value) {
                return sum;
            }
            if let Some(carried) = &mut scope.carried {
                let param = Cotangent::fresh(self.e, &self.e.ty(value), true);
                carried.push((value, param));
                scope.sums.insert(value, param);
                return Some(param);
            }
        }
        None
    }

    pub fn sum_or_zeros(&mut self, value: Value) -> Cotangent {
        self.sum(value).unwrap_or_else(|| Cotangent::nowhere(self.e, value))
    }

    pub fn set_sum(&mut self, value: Value, sum: Cotangent) {
        let sum = sum.conform(self.e, &self.e.ty(value));
        self.scopes.last_mut().expect("there is a scope").sums.insert(value, sum);
    }

    /// The value whose sum takes what is added to parts of `value`. A view that is made anew in each step of a loop
    /// leaves that to the tensor behind it, and so needs no zeros of its own.
    pub fn holder(&self, value: Value) -> Value {
        self.wholes.get(&value).copied().filter(|_| !self.has_sum_here(value)).unwrap_or(value)
    }

    fn has_sum_here(&self, value: Value) -> bool {
        self.scopes.last().is_some_and(|scope| scope.sums.contains_key(&value))
    }

    /// The sum of `holder`, in the shape of its view.
    pub fn sum_as(&mut self, holder: Value, view: Value) -> Option<Cotangent> {
        self.sum(holder)
            .map(|sum| if holder == view { sum } else { sum.moved(self.e, |sum| self.e.reshape_like(sum, view)) })
    }

    pub fn set_sum_as(&mut self, holder: Value, view: Value, sum: Cotangent) {
        self.set_sum(
            holder,
            if holder == view { sum } else { sum.moved(self.e, |sum| self.e.reshape_like(sum, holder)) },
        );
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
        if inst.op.is(Trait::KeepsOrder) && active.contains(&inst.results[0]) && !targets.contains(&inst.results[0]) {
            let (view, whole) = (inst.results[0], *wholes.get(&inst.args[0]).unwrap_or(&inst.args[0]));
            let counts = e.ty(view).element_count().zip(e.ty(whole).element_count());
            wholes.extend(counts.is_none_or(|(a, b)| a == b).then_some((view, whole)));
        }
    };
    insts.iter().for_each(|inst| inst.walk(&mut record));
    wholes
}
