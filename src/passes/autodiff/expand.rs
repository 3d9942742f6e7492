//! Expands the transforms of one function in program order, so that inner ones come first.

use super::batch::{Collected, batch_loop};
use super::cotangent::Cotangent;
use super::dependences::Dependences;
use super::derivatives::Derivatives;
use super::emit::Emitter;
use super::forward::push_forward;
use super::sweep::Sweep;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{FuncId, Function, Inst, Op, Region, Scalar, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

pub fn expand_transforms(derivatives: &mut Derivatives, id: FuncId) -> Result<(), Diagnostic> {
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
    collected: Vec<Collected>,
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
    /// Also tells what its `collect` ops were.
    fn region(&mut self, region: &mut Region, is_loop: bool) -> Result<Vec<Collected>, Diagnostic> {
        let mut passes: FxHashMap<_, Pass> = FxHashMap::default();
        for inst in &region.insts {
            if let Op::Backward { outputs } = inst.op {
                passes.entry(self.pass_key(inst, outputs)).or_default().targets.extend(&inst.args[2 * outputs..]);
            }
        }
        let running = region.params.iter().copied().filter(|_| is_loop).collect();
        self.levels.push(Level { insts: Vec::new(), running, collected: Vec::new() });
        for mut inst in std::mem::take(&mut region.insts) {
            if let Op::Backward { outputs } = inst.op {
                let pass = passes.entry(self.pass_key(&inst, outputs)).or_default();
                self.backward(&inst, outputs, pass)?;
            } else if let Op::Tangents { outputs } = inst.op {
                self.tangents(&inst, outputs)?;
            } else if inst.op == Op::Collect {
                self.collect(&inst);
            } else {
                let (is_loop, mut collected) = (inst.op != Op::If, Vec::new());
                for region in &mut inst.regions {
                    collected = self.region(region, is_loop)?;
                }
                let batched = batch_loop(self.e, self.derivatives, &inst, &collected);
                batched.unwrap_or_else(|| vec![inst]).into_iter().for_each(|inst| self.append(inst));
            }
        }
        let Level { insts, collected, .. } = self.levels.pop().expect("it was pushed");
        region.insts = insts;
        region.definitions().for_each(|value| _ = self.places.remove(&value));
        Ok(collected)
    }

    fn collect(&mut self, inst: &Inst) {
        let (e, mut insts) = (self.e, Vec::new());
        let (rows, row, index, result) = (inst.args[0], inst.args[1], inst.args[2], inst.results[0]);
        e.set_span(inst.span);
        e.trace_extents(&[]);
        e.append(&mut insts, || e.alias(result, e.with_row(rows, row, index)));
        let written = insts.iter().map(|inst| inst.results[0]).collect();
        self.levels.last_mut().expect("there is a level").collected.push(Collected {
            rows,
            row,
            index,
            result,
            written,
        });
        insts.into_iter().for_each(|inst| self.append(inst));
    }

    /// Writes all from the first `perturb` on again, with tangents.
    fn tangents(&mut self, inst: &Inst, outputs: usize) -> Result<(), Diagnostic> {
        let (e, level) = (self.e, self.levels.len() - 1);
        let (outputs, targets) = inst.args.split_at(outputs);
        let mut first = self.levels[level].insts.len();
        for target in targets {
            let is_perturbed = |&&(own, at): &&Place| own == level && self.levels[level].insts[at].op == Op::Perturb;
            let Some(&(_, at)) = self.places.get(target).filter(is_perturbed) else {
                let message = "a target of `tangents` must be a result of `perturb` in its region, that no other names";
                return Err(Diagnostic::error(Code::NOT_DIFFERENTIABLE, inst.span, message));
            };
            first = first.min(at);
        }
        let (between, mut insts) = (self.levels[level].insts.split_off(first), Vec::new());
        e.append(&mut insts, || {
            let tangents = push_forward(e, self.derivatives, between, outputs, targets)?;
            inst.results.iter().zip(tangents).for_each(|(&result, tangent)| e.alias(result, tangent));
            Ok::<_, Diagnostic>(())
        })?;
        insts.into_iter().for_each(|inst| self.append(inst));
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
            let gradient = pass.gradients.as_ref().and_then(|all| all.get(&target).copied());
            let gradient = gradient.unwrap_or_else(|| e.append(&mut insts, || e.zeros_like(target)));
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
        let id = self.derivatives.unfinished;
        let (mut sweep, useful) = Sweep::new(self.e, self.derivatives, id, &forward, outputs, targets);
        sweep.seed(outputs, &Vec::from_iter(seeds.iter().map(|&seed| Some(Cotangent::everywhere(self.e, seed)))));
        sweep.reverse(&mut forward)?;
        let gradients = targets.iter().filter_map(|&target| Some((target, sweep.sum(target)?.value))).collect();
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
