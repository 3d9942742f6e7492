//! The rule of calls. A function's derivative is a pair: a forward function that also returns what it saved, and a
//! reverse function that takes that.

use super::checkpoint::is_checkpoint;
use super::cotangent::Cotangent;
use super::derivatives::{Derivative, Derivatives, Request, Slot};
use super::emit::Emitter;
use super::residuals::Residuals;
use super::sweep::{Scope, Sweep};
use super::tape;
use crate::diagnostics::{Diagnostic, Span};
use crate::ir::{DType, FuncId, Function, Inst, Op, Region, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

impl Derivatives<'_> {
    pub fn get(&mut self, request: &Request, span: Span) -> Result<Rc<Derivative>, Diagnostic> {
        if let Some(derivative) = self.reversed.get(request) {
            return Ok(derivative.clone());
        }
        let function = self.finished(request.callee, span)?;
        match self.groups.get(&request.callee).copied() {
            _ if is_checkpoint(&function) => self.derive_checkpoint(request, &function, span),
            None => self.derive(request, function),
            Some(group) => self.derive_recursive(request, function, group),
        }
    }

    fn derive(&mut self, request: &Request, mut function: Function) -> Result<Rc<Derivative>, Diagnostic> {
        let e = &Emitter::new(&function);
        let Reversed { mut reverse, residuals, returned, has_frames } =
            self.reverse(e, request, &mut function, None)?;
        let saved: Vec<_> = residuals.saved.iter().copied().collect();
        residuals.finish(e, Vec::new(), &mut reverse);

        // The caller has the arguments already, and knows better how to keep them.
        let mut used = FxHashSet::default();
        reverse.visit_uses(&mut |value| used.extend([value]));
        let params = function.body.params.clone();
        let passed: Vec<_> = (0..params.len()).filter(|&position| used.contains(&params[position])).collect();
        let is_param: FxHashSet<_> = params.iter().collect();
        let saved: Vec<_> = saved.into_iter().filter(|value| !is_param.contains(value)).collect();
        reverse.params.splice(0..0, pick(&params, &passed).into_iter().chain(saved.iter().copied()));

        let forward = if saved.is_empty() { request.callee } else { self.declare(&function, "forward") };
        let reverse_id = self.declare(&function, "reverse");
        self.define(e, reverse_id, e.types(&reverse.results), reverse);
        if !saved.is_empty() {
            function.body.results.extend(&saved);
            self.define(e, forward, [function.result_types, e.types(&saved)].concat(), function.body);
        }
        let derivative = Rc::new(Derivative {
            forward,
            reverse: reverse_id,
            passed,
            saved: e.types(&saved),
            has_frames,
            returned,
            has_stacks: false,
        });
        self.reversed.insert(request.clone(), derivative.clone());
        Ok(derivative)
    }

    /// Here the interface is settled before the body, which uses it. What a call saves is the handle of its frame.
    fn derive_recursive(
        &mut self,
        request: &Request,
        mut function: Function,
        group: usize,
    ) -> Result<Rc<Derivative>, Diagnostic> {
        let [forward, reverse_id] = ["forward", "reverse"].map(|role| self.declare(&function, role));
        [(forward, "forward"), (reverse_id, "reverse")]
            .into_iter()
            .for_each(|(id, role)| self.join_group(request.callee, id, role));
        let (passed, returned, saved) =
            (request.stable.clone(), request.settled_returns(), vec![Type::scalar(DType::I64)]);
        let derivative = Rc::new(Derivative {
            forward,
            reverse: reverse_id,
            passed,
            saved,
            has_frames: false,
            returned,
            has_stacks: true,
        });
        self.reversed.insert(request.clone(), derivative.clone());

        let e = &Emitter::new(&function);
        let stacks = tape::fresh_stacks(e);
        let recursion = Some((group, stacks.clone()));
        let Reversed { mut reverse, mut residuals, .. } = self.reverse(e, request, &mut function, recursion)?;
        let (mut body, handle) = (function.body, e.fresh(Type::scalar(DType::I64)));
        residuals.save_extents(e, &mut body);
        let saved = Vec::from_iter(residuals.saved.iter().copied());
        reverse.params = [&pick(&body.params, &request.stable)[..], &[handle], &reverse.params, &stacks].concat();

        let entering = tape::fresh_stacks(e);
        body.params.extend(&entering);
        let mut leaving =
            tape::thread(e, &mut body, entering, &|callee| self.groups.get(&callee) == self.groups.get(&forward));
        body.results.push(e.append(&mut body.insts, || tape::push_frame(e, &mut leaving, &saved)));
        body.results.extend(leaving);

        let mut prologue = Vec::new();
        e.append(&mut prologue, || tape::read_frame(e, &stacks, handle, &saved, &mut residuals));
        residuals.finish(e, prologue, &mut reverse);
        self.define(e, reverse_id, e.types(&reverse.results), reverse);
        self.define(e, forward, [function.result_types, derivative.saved.clone(), e.types(&stacks)].concat(), body);
        Ok(derivative)
    }

    /// The reverse of a function's body, from the seeds and the running sums to the new sums.
    fn reverse(
        &mut self,
        e: &Emitter,
        request: &Request,
        function: &mut Function,
        recursion: Option<(usize, Vec<Value>)>,
    ) -> Result<Reversed, Diagnostic> {
        let (params, is_recursive) = (function.body.params.clone(), recursion.is_some());
        let outputs: Vec<_> = request.seeded.iter().map(|&(result, _)| function.body.results[result]).collect();
        let targets = pick(&params, &request.active);
        let (mut sweep, _) = Sweep::new(e, self, request.callee, &function.body.insts, &outputs, &targets);
        sweep.recursion = recursion;
        let is_unstable = |position: &usize| request.stable.binary_search(position).is_err();
        sweep.unstable.extend((0..params.len()).filter(is_unstable).map(|position| params[position]));

        let mut seeds = vec![None; function.result_types.len()];
        let (mut scope, mut inputs) = (Scope::default(), Vec::new());
        let mut input = |ty: &Type, is_partial| {
            let cotangent = Cotangent::fresh(e, ty, is_partial);
            inputs.extend(cotangent.parts(e, is_partial));
            cotangent
        };
        for &(result, is_partial) in &request.seeded {
            seeds[result] = Some(input(&function.result_types[result], is_partial));
        }
        for &(position, is_partial) in &request.summed {
            scope.sums.insert(params[position], input(&e.ty(params[position]), is_partial));
        }
        let (mut insts, scope) = sweep.reverse_region(&mut function.body, &seeds, scope)?;

        let sum = |position: usize| scope.sums.get(&params[position]).copied();
        let returned = match is_recursive {
            true => request.settled_returns(),
            false => request.active.iter().filter_map(|&at| Some((at, sum(at)?.is_partial(e)))).collect(),
        };
        let parts = |&(position, is_partial): &Slot| {
            sum(position).unwrap_or_else(|| Cotangent::nowhere(e, params[position])).parts(e, is_partial)
        };
        let results = e.append(&mut insts, || returned.iter().flat_map(parts).collect());
        let mut reverse = Region { params: inputs, insts, results };
        let residuals = Residuals::plan(&sweep, &mut function.body, &mut reverse, false);
        let has_frames = sweep.inherits_frames || residuals.is_packed();
        Ok(Reversed { reverse, residuals, returned, has_frames })
    }
}

struct Reversed {
    reverse: Region,
    residuals: Residuals,
    has_frames: bool,
    returned: Vec<Slot>,
}

impl Sweep<'_, '_> {
    pub fn reverse_call(
        &mut self,
        inst: &mut Inst,
        callee: FuncId,
        cotangents: &[Option<Cotangent>],
    ) -> Result<(), Diagnostic> {
        let (e, args) = (self.e, inst.args.clone());
        let function = self.derivatives.module.function(callee);
        let (param_types, result_types) = (function.param_types(), function.result_types.clone());
        let active: Vec<_> = (0..args.len()).filter(|&position| self.is_active(args[position])).collect();
        let (mut holders, mut summed, mut sums) = (FxHashMap::default(), Vec::new(), Vec::new());
        let mut handed_over = FxHashSet::default();
        for &position in &active {
            let holder = self.holder(args[position]);
            if let Some(sum) = handed_over.insert(holder).then(|| self.sum_as(holder, args[position])).flatten() {
                holders.insert(position, holder);
                summed.push((position, sum.is_partial(e)));
                sums.extend(sum.conform(e, &param_types[position]).parts(e, sum.is_partial(e)));
            }
        }
        let stable = (0..args.len()).filter(|&position| !self.unstable.contains(&args[position])).collect();
        let seeded =
            (0..).zip(cotangents).filter_map(|(position, dy)| Some((position, (*dy)?.is_partial(e)))).collect();
        let derivative = self.derivatives.get(&Request { callee, active, stable, summed, seeded }, inst.span)?;

        self.inherits_frames |= derivative.has_frames;
        inst.op = Op::Call { callee: derivative.forward };
        let saved: Vec<_> = derivative.saved.iter().map(|ty| e.fresh(ty.clone())).collect();
        inst.results.extend(&saved);
        let stacks = if derivative.has_stacks { self.stacks(inst, callee) } else { Vec::new() };
        let seeds = cotangents.iter().zip(&result_types).filter_map(|(dy, ty)| Some((*dy)?.conform(e, ty)));
        let seeds = seeds.flat_map(|dy| dy.parts(e, dy.is_partial(e))).collect();
        let inputs = [pick(&args, &derivative.passed), saved, seeds, sums, stacks].concat();
        let types =
            derivative.returned.iter().flat_map(|&(at, is_partial)| Cotangent::types(&param_types[at], is_partial));
        let mut parts =
            e.push(Op::Call { callee: derivative.reverse }, inputs, Vec::new(), types.collect()).into_iter();

        let results =
            derivative.returned.iter().map(|&(at, is_partial)| (at, Cotangent::from_parts(e, &mut parts, is_partial)));
        let (replacing, adding): (Vec<_>, Vec<_>) = results.partition(|(position, _)| holders.contains_key(position));
        for (position, sum) in replacing {
            self.set_sum_as(holders[&position], args[position], sum.conform(e, &e.ty(args[position])));
        }
        adding.into_iter().for_each(|(position, dx)| self.add_with(args[position], || dx));
        Ok(())
    }

    /// The stacks that the reverse of a call reads. A call from outside the recursion starts them.
    fn stacks(&self, call: &mut Inst, callee: FuncId) -> Vec<Value> {
        if let Some((own, stacks)) = &self.recursion
            && self.derivatives.groups.get(&callee) == Some(own)
        {
            return stacks.clone();
        }
        let stacks = tape::fresh_stacks(self.e);
        call.args.extend(tape::empty_stacks(self.e));
        call.results.extend(&stacks);
        stacks
    }
}

pub fn pick<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| items[position].clone()).collect()
}
