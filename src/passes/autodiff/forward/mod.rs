//! Forward mode. Each tangent is computed beside its value, so a loop carries one more variable and keeps no tape.

mod chains;
mod rules;

use super::cotangent::Cotangent as Tangent;
use super::custom;
use super::dependences::Dependences;
use super::derivatives::{Derivatives, Slot, TangentRequest};
use super::emit::Emitter;
use crate::diagnostics::{Diagnostic, Span};
use crate::ir::{Flow, FuncId, Inst, Op, Region, Value};
use chains::Chains;
use rustc_hash::{FxHashMap, FxHashSet};

type Written<T = ()> = Result<T, Diagnostic>;

/// Writes `insts` with their tangents, and gives those of the outputs. `targets` are results of `perturb` among them.
pub fn push_forward(
    e: &Emitter,
    derivatives: &mut Derivatives,
    mut insts: Vec<Inst>,
    outputs: &[Value],
    targets: &[Value],
) -> Written<Vec<Value>> {
    let (is_target, mut seeds) = (FxHashSet::from_iter(targets), Vec::new());
    for inst in insts.iter_mut().filter(|inst| inst.op == Op::Perturb && is_target.contains(&inst.results[0])) {
        inst.op = Op::Watch;
        seeds.extend(inst.args.pop().map(|dx| (inst.results[0], dx)));
    }
    let mut forward = Forward::new(e, derivatives, &insts, outputs, targets);
    forward.seeds.extend(seeds);
    forward.insts(insts)?;
    Ok(outputs.iter().map(|&output| forward.or_zeros(output).value).collect())
}

struct Forward<'a, 'm> {
    e: &'a Emitter,
    derivatives: &'a mut Derivatives<'m>,
    /// The floats that vary with a target and that an output varies with.
    active: FxHashSet<Value>,
    /// For each target that is still to be defined: what it moves by.
    seeds: FxHashMap<Value, Value>,
    /// Each has exactly the type of its value. One that is zero is missing.
    tangents: FxHashMap<Value, Tangent>,
    chains: Chains,
}

impl<'a, 'm> Forward<'a, 'm> {
    fn new(
        e: &'a Emitter,
        derivatives: &'a mut Derivatives<'m>,
        insts: &[Inst],
        outputs: &[Value],
        targets: &[Value],
    ) -> Self {
        e.trace_extents(&[]);
        let dependences = Dependences::new(insts, e);
        let useful = dependences.upstream(outputs);
        let active = dependences.downstream(targets, |value| !useful.contains(&value));
        Forward {
            e,
            derivatives,
            active,
            seeds: FxHashMap::default(),
            tangents: FxHashMap::default(),
            chains: Chains::default(),
        }
    }

    fn of(&self, values: &[Value]) -> Vec<Option<Tangent>> {
        values.iter().map(|value| self.tangents.get(value).copied()).collect()
    }

    fn or_zeros(&self, value: Value) -> Tangent {
        self.tangents.get(&value).copied().unwrap_or_else(|| Tangent::nowhere(self.e, value))
    }

    fn set(&mut self, value: Value, tangent: Tangent) {
        self.tangents.insert(value, tangent.conform(self.e, &self.e.ty(value)));
    }

    fn active_among(&self, values: &[Value]) -> Vec<usize> {
        (0..values.len()).filter(|&position| self.active.contains(&values[position])).collect()
    }

    /// Gives `value` a tangent that nothing defines yet, and gives its parts.
    fn declare(&mut self, value: Value, is_partial: bool) -> Vec<Value> {
        let tangent = Tangent::fresh(self.e, &self.e.ty(value), is_partial);
        self.tangents.insert(value, tangent);
        tangent.parts(self.e, is_partial)
    }

    /// The parts of the tangent of `value`, for what goes into `like`.
    fn parts(&self, value: Value, like: Value, is_partial: bool) -> Vec<Value> {
        self.or_zeros(value).conform(self.e, &self.e.ty(like)).parts(self.e, is_partial)
    }

    fn insts(&mut self, insts: Vec<Inst>) -> Written {
        for inst in insts {
            self.e.set_span(inst.span);
            match inst.op.flow() {
                _ if self.active_among(&inst.results).is_empty() => self.e.emit(inst),
                Flow::Straight => self.straight(inst)?,
                Flow::If => self.branches(inst)?,
                Flow::For | Flow::While => self.repeat(inst)?,
                Flow::Call(callee) => self.call(inst, callee)?,
            }
        }
        Ok(())
    }

    fn region(&mut self, region: &mut Region) -> Written {
        let (e, insts) = (self.e, std::mem::take(&mut region.insts));
        e.append(&mut region.insts, || self.insts(insts))
    }

    fn straight(&mut self, inst: Inst) -> Written {
        let (e, y, given) = (self.e, inst.results[0], self.of(&inst.args));
        e.emit(inst.clone());
        if let Some(dx) = self.seeds.remove(&y) {
            self.set(y, Tangent::everywhere(e, dx));
        } else if let Op::CustomVjp { .. } = inst.op {
            let moved = self.of(custom::inputs(&inst));
            let by_rule = match moved.iter().any(Option::is_some) {
                true => custom::transposed_rule(e, self.derivatives, &inst, &moved)?,
                false => vec![None; inst.results.len()],
            };
            for ((&result, own), added) in inst.results.iter().zip(given).zip(by_rule) {
                rules::total(e, [own, added]).into_iter().for_each(|tangent| self.set(result, tangent));
            }
        } else if given.iter().any(Option::is_some) {
            super::rules::check_has_derivative(&inst)?;
            let tangent = self.chains.extend(e, &inst, &given).or_else(|| rules::tangent(e, &inst, &given));
            // A scalar has gone with every element.
            let spread = |dy: Tangent| {
                if e.rank(dy.value) < e.rank(y) { dy.with(e.broadcast_like(dy.value, y, &e.axes(y))) } else { dy }
            };
            tangent.into_iter().for_each(|tangent| self.set(y, spread(tangent)));
        }
        Ok(())
    }

    fn branches(&mut self, mut inst: Inst) -> Written {
        let e = self.e;
        inst.regions.iter_mut().try_for_each(|branch| self.region(branch))?;
        for position in self.active_among(&inst.results) {
            let yielded = self.of(&Vec::from_iter(inst.regions.iter().map(|branch| branch.results[position])));
            if yielded.iter().all(Option::is_none) {
                continue;
            }
            let is_partial = yielded.iter().any(|tangent| tangent.is_none_or(|tangent| tangent.is_partial(e)));
            let result = inst.results[position];
            for Region { insts, results, .. } in &mut inst.regions {
                results.extend(e.append(insts, || self.parts(results[position], result, is_partial)));
            }
            inst.results.extend(self.declare(result, is_partial));
        }
        e.emit(inst);
        Ok(())
    }

    /// A carried tangent counts as reaching everywhere.
    fn repeat(&mut self, mut inst: Inst) -> Written {
        let (e, count, last) = (self.e, inst.results.len(), inst.regions.len() - 1);
        let carried = |values: &[Value]| values[values.len() - count..].to_vec();
        let (initial, params) = (carried(&inst.args), carried(&inst.regions[last].params));
        let active = self.active_among(&params);
        for &position in &active {
            let param = params[position];
            inst.args.extend(self.parts(initial[position], param, false));
            inst.regions[..last].iter_mut().for_each(|test| test.params.push(e.fresh(e.ty(param))));
            inst.regions[last].params.extend(self.declare(param, false));
        }
        self.region(&mut inst.regions[last])?;
        for &position in &active {
            let Region { insts, results, .. } = &mut inst.regions[last];
            results.extend(e.append(insts, || self.parts(results[position], params[position], false)));
            let result = self.declare(inst.results[position], false);
            inst.results.extend(result);
        }
        e.emit(inst);
        Ok(())
    }

    fn call(&mut self, mut inst: Inst, callee: FuncId) -> Written {
        let (e, given) = (self.e, self.of(&inst.args));
        let seeded =
            Vec::from_iter((0..).zip(&given).filter_map(|(at, tangent)| Some((at, (*tangent)?.is_partial(e)))));
        if !seeded.is_empty() {
            inst.args.extend(given.iter().flatten().flat_map(|tangent| tangent.parts(e, tangent.is_partial(e))));
            let request = TangentRequest { callee, seeded, wanted: self.active_among(&inst.results) };
            let (callee, returned) = with_tangents(self.derivatives, request, inst.span)?;
            inst.op = Op::Call { callee };
            for (position, is_partial) in returned {
                let parts = self.declare(inst.results[position], is_partial);
                inst.results.extend(parts);
            }
        }
        e.emit(inst);
        Ok(())
    }
}

/// The function that a request describes, and the results that it gives tangents for, behind its own.
fn with_tangents(derivatives: &mut Derivatives, request: TangentRequest, span: Span) -> Written<(FuncId, Vec<Slot>)> {
    if let Some(made) = derivatives.with_tangents.get(&request) {
        return Ok(made.clone());
    }
    let mut function = derivatives.finished(request.callee, span)?;
    let id = derivatives.declare(&function, "tangent");
    derivatives.join_group(request.callee, id, "tangent");
    // A call that leads back here needs the interface before the body.
    let settled =
        derivatives.groups.contains_key(&id).then(|| Vec::from_iter(request.wanted.iter().map(|&at| (at, false))));
    derivatives.with_tangents.extend(settled.clone().map(|returned| (request.clone(), (id, returned))));

    let (e, body) = (&Emitter::new(&function), &mut function.body);
    let outputs = Vec::from_iter(request.wanted.iter().map(|&position| body.results[position]));
    let targets = Vec::from_iter(request.seeded.iter().map(|&(position, _)| body.params[position]));
    let mut forward = Forward::new(e, derivatives, &body.insts, &outputs, &targets);
    for &(position, is_partial) in &request.seeded {
        let parts = forward.declare(body.params[position], is_partial);
        body.params.extend(parts);
    }
    forward.region(body)?;
    let found = request.wanted.iter().zip(forward.of(&outputs));
    let found = found.filter_map(|(&position, tangent)| Some((position, tangent?.is_partial(e))));
    let returned = settled.unwrap_or_else(|| found.collect());
    let mut result_types = function.result_types;
    for &(position, is_partial) in &returned {
        let output = body.results[position];
        body.results.extend(e.append(&mut body.insts, || forward.parts(output, output, is_partial)));
        result_types.extend(Tangent::types(&result_types[position], is_partial));
    }
    derivatives.define(e, id, result_types, function.body);
    derivatives.with_tangents.insert(request, (id, returned.clone()));
    Ok((id, returned))
}
