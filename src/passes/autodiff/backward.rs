//! Replaces the `backward` ops of one function in program order, so that inner derivatives come first.

use super::calls::Derivatives;
use super::dependences::Dependences;
use super::emit::Emitter;
use super::sweep::Sweep;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{FuncId, Function, Inst, Op, Region, Scalar, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

pub fn replace_backward(derivatives: &mut Derivatives, id: FuncId) -> Result<(), Diagnostic> {
    let mut function = derivatives.module.function(id).clone();
    derivatives.unfinished = id;
    let e = &Emitter::new(&function);
    let original = Dependences::new(&function.body.insts, e);
    let mut replacer = Replacer { e, derivatives, original, levels: Vec::new(), places: FxHashMap::default() };
    replacer.region(&mut function.body, false)?;
    let replaced = e.function(function.name, function.body, function.result_types);
    derivatives.module.functions[id.index()] = Function { signature: function.signature, ..replaced };
    Ok(())
}

/// A level, and a position among its instructions. Places are ordered as the program runs.
type Place = (usize, usize);

/// A region around the current instruction.
struct Level {
    /// Those before the current instruction.
    insts: Vec<Inst>,
    /// The parameters, if it belongs to a loop.
    running: FxHashSet<Value>,
}

#[derive(PartialEq, Eq, Hash)]
enum Seed {
    Constant(Scalar),
    Value(Value),
}

/// One reverse pass, for the `backward` ops of a region that have the same outputs and seeds.
#[derive(Default)]
struct Pass {
    targets: Vec<Value>,
    /// Once it has been written: the gradients that are not zero.
    gradients: Option<FxHashMap<Value, Value>>,
}

struct Replacer<'a, 'm> {
    e: &'a Emitter,
    derivatives: &'a mut Derivatives<'m>,
    /// Of the function as it was, including what comes after the current instruction.
    original: Dependences,
    levels: Vec<Level>,
    places: FxHashMap<Value, Place>,
}

impl Replacer<'_, '_> {
    fn region(&mut self, region: &mut Region, is_loop: bool) -> Result<(), Diagnostic> {
        let mut passes: FxHashMap<_, Pass> = FxHashMap::default();
        for inst in &region.insts {
            if let Op::Backward { outputs } = inst.op {
                passes.entry(self.pass_key(inst, outputs)).or_default().targets.extend(&inst.args[2 * outputs..]);
            }
        }
        let running = region.params.iter().copied().filter(|_| is_loop).collect();
        self.levels.push(Level { insts: Vec::new(), running });
        for mut inst in std::mem::take(&mut region.insts) {
            if let Op::Backward { outputs } = inst.op {
                let pass = passes.entry(self.pass_key(&inst, outputs)).or_default();
                self.backward(&inst, outputs, pass)?;
            } else {
                let is_loop = inst.op != Op::If;
                inst.regions.iter_mut().try_for_each(|region| self.region(region, is_loop))?;
                self.append(inst);
            }
        }
        region.insts = self.levels.pop().expect("it was pushed").insts;
        region.definitions().for_each(|value| _ = self.places.remove(&value));
        Ok(())
    }

    fn pass_key(&self, inst: &Inst, outputs: usize) -> Vec<(Value, Seed)> {
        let seed = |&value: &Value| self.e.splat(value).map_or(Seed::Value(value), Seed::Constant);
        inst.args.iter().copied().zip(inst.args[outputs..2 * outputs].iter().map(seed)).collect()
    }

    fn append(&mut self, inst: Inst) {
        let level = self.levels.len() - 1;
        let place = (level, self.levels[level].insts.len());
        self.places.extend(inst.results.iter().map(|&result| (result, place)));
        self.levels[level].insts.push(inst);
    }

    fn backward(&mut self, inst: &Inst, outputs: usize, pass: &mut Pass) -> Result<(), Diagnostic> {
        let (e, mut insts) = (self.e, Vec::new());
        if pass.gradients.is_none() {
            // A target that is defined later cannot have had a part in the outputs.
            pass.targets.retain(|target| self.places.contains_key(target));
            pass.gradients = Some(e.append(&mut insts, || self.reverse_pass(inst, outputs, &pass.targets))?);
        }
        e.set_span(inst.span);
        e.trace_extents(&[]);
        for (&target, &result) in inst.args[2 * outputs..].iter().zip(&inst.results) {
            let gradient = e.append(&mut insts, || match pass.gradients.as_ref().and_then(|all| all.get(&target)) {
                None => e.zeros_like(target),
                Some(&gradient) if e.ty(target).static_shape().is_some() => gradient,
                // The ops that checked this shape may be dead now.
                Some(&gradient) => e.sized_like(|shape| Op::CheckShape { shape }, &[gradient], target, &e.axes(target)),
            });
            insts.push(Inst { op: Op::Watch, args: vec![gradient], results: vec![result], ..inst.clone() });
        }
        insts.into_iter().for_each(|inst| self.append(inst));
        Ok(())
    }

    fn reverse_pass(
        &mut self,
        inst: &Inst,
        outputs: usize,
        targets: &[Value],
    ) -> Result<FxHashMap<Value, Value>, Diagnostic> {
        let (outputs, seeds) = inst.args[..2 * outputs].split_at(outputs);
        let places = self.places_between(targets, outputs);
        let mut forward: Vec<_> = places.iter().map(|&(level, at)| self.levels[level].insts[at].clone()).collect();

        self.e.set_span(inst.span);
        let (mut sweep, useful) = Sweep::new(self.e, self.derivatives, &forward, outputs, targets);
        sweep.seed(outputs, &Vec::from_iter(seeds.iter().copied().map(Some)));
        sweep.reverse(&mut forward)?;
        let gradients = targets.iter().filter_map(|&target| Some((target, sweep.sum(target)?))).collect();
        self.check_running_loops(targets, &useful, inst.span)?;

        for (place, inst) in places.into_iter().zip(forward) {
            self.places.extend(inst.results.iter().map(|&result| (result, place)));
            self.levels[place.0].insts[place.1] = inst;
        }
        Ok(gradients)
    }

    /// The instructions that the outputs are computed by, from the first target on.
    fn places_between(&self, targets: &[Value], outputs: &[Value]) -> BTreeSet<Place> {
        let first = targets.iter().map(|target| self.places[target]).min();
        let (mut places, mut pending) = (BTreeSet::new(), outputs.to_vec());
        while let Some(value) = pending.pop() {
            let place = self.places.get(&value).filter(|&&place| first.is_some_and(|first| place >= first));
            if let Some(&(level, at)) = place.filter(|&&place| places.insert(place)) {
                self.levels[level].insts[at].visit_uses(&mut |value| pending.push(value));
            }
        }
        places
    }

    /// The earlier steps of a loop around `backward` are gone, so no dependence may lead through them.
    fn check_running_loops(&self, targets: &[Value], useful: &FxHashSet<Value>, span: Span) -> Result<(), Diagnostic> {
        for depth in targets.iter().map(|target| self.places[target].0).collect::<BTreeSet<_>>() {
            let (around, inside) = self.levels.split_at(depth + 1);
            let mut carried = inside.iter().flat_map(|level| &level.running).filter(|p| useful.contains(p)).peekable();
            if carried.peek().is_none() {
                continue;
            }
            let targets: Vec<_> = targets.iter().copied().filter(|target| self.places[target].0 == depth).collect();
            let varied = self.original.downstream(&targets, |v| around.iter().any(|level| level.running.contains(&v)));
            if carried.any(|param| varied.contains(param)) {
                let message = "cannot differentiate through a loop that is still running";
                return Err(Diagnostic::error(Code::NO_DERIVATIVE, span, message)
                    .note("the value depends on the variable through an earlier step of the loop around this call")
                    .note("take the derivative after the loop, or cut the dependence with `stop_gradient`"));
            }
        }
        Ok(())
    }
}
