//! The rule of calls. A function's derivative is a pair: a forward function that also returns what it saved, and a
//! reverse function that takes that.

use super::emit::Emitter;
use super::residuals::Residuals;
use super::sweep::{Scope, Sweep};
use super::tape;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{DType, FuncId, Function, IRModule, Inst, Op, Region, Type, Value};
use crate::passes::CallGraph;
use crate::passes::names::Names;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// A derivative as a call needs it. Each list holds positions of parameters or results.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Request {
    callee: FuncId,
    active: Vec<usize>,
    stable: Vec<usize>,
    /// The parameters whose running sums the caller hands over, to be added to in place.
    summed: Vec<usize>,
    /// The results that have cotangents.
    seeded: Vec<usize>,
}

/// `reverse` takes the `passed` arguments, the saved values, the seeds, the running sums and, in a recursion, the
/// stacks. It gives the sums of the `returned` parameters.
struct Derivative {
    forward: FuncId,
    reverse: FuncId,
    passed: Vec<usize>,
    saved: Vec<Type>,
    returned: Vec<usize>,
}

/// The module, and the derivatives of its functions that have been added to it.
pub struct Derivatives<'m> {
    pub module: &'m mut IRModule,
    names: Names,
    made: FxHashMap<Request, Rc<Derivative>>,
    /// For a function that may reach itself: a number that it shares with all that it may do so through.
    groups: FxHashMap<FuncId, usize>,
    /// The groups of a group's forward and reverse functions.
    derived_groups: FxHashMap<usize, [usize; 2]>,
    group_count: usize,
    /// The function whose `backward` ops are being replaced.
    pub unfinished: FuncId,
}

impl<'m> Derivatives<'m> {
    pub fn new(module: &'m mut IRModule, graph: &CallGraph) -> Self {
        let members = graph.groups().iter().enumerate().flat_map(|(group, ids)| ids.iter().map(move |&id| (id, group)));
        Derivatives {
            names: Names::new(module),
            module,
            made: FxHashMap::default(),
            groups: members.filter(|&(id, _)| graph.is_recursive(id)).collect(),
            derived_groups: FxHashMap::default(),
            group_count: graph.groups().len(),
            unfinished: FuncId(0),
        }
    }

    fn get(&mut self, request: &Request, span: Span) -> Result<Rc<Derivative>, Diagnostic> {
        if let Some(derivative) = self.made.get(request) {
            return Ok(derivative.clone());
        }
        let function = self.module.function(request.callee).clone();
        match self.groups.get(&request.callee).copied() {
            None => self.derive(request, function),
            Some(group) if self.groups.get(&self.unfinished) == Some(&group) => {
                let message = format!("cannot differentiate this call of `{}`", function.name);
                let why = "it leads back to the function that asks for the derivative, so the order has no bound";
                Err(Diagnostic::error(Code::NO_DERIVATIVE, span, message).note(why))
            }
            Some(group) => self.derive_recursive(request, function, group),
        }
    }

    fn derive(&mut self, request: &Request, mut function: Function) -> Result<Rc<Derivative>, Diagnostic> {
        let e = &Emitter::new(&function);
        let Reversed { mut reverse, residuals, returned } = self.reverse(e, request, &mut function, None)?;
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
        let derivative = Rc::new(Derivative { forward, reverse: reverse_id, passed, saved: e.types(&saved), returned });
        self.made.insert(request.clone(), derivative.clone());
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
        let derived = *self.derived_groups.entry(group).or_insert_with(|| {
            self.group_count += 2;
            [self.group_count - 2, self.group_count - 1]
        });
        self.groups.extend([forward, reverse_id].into_iter().zip(derived));
        let (passed, returned, saved) =
            (request.stable.clone(), request.active.clone(), vec![Type::scalar(DType::I64)]);
        let derivative = Rc::new(Derivative { forward, reverse: reverse_id, passed, saved, returned });
        self.made.insert(request.clone(), derivative.clone());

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
        let mut leaving = tape::thread(e, &mut body, entering, &|callee| self.groups.get(&callee) == Some(&derived[0]));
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
        let (outputs, targets) = (pick(&function.body.results, &request.seeded), pick(&params, &request.active));
        let (mut sweep, _) = Sweep::new(e, self, &function.body.insts, &outputs, &targets);
        sweep.recursion = recursion;
        let is_unstable = |position: &usize| request.stable.binary_search(position).is_err();
        sweep.unstable.extend((0..params.len()).filter(is_unstable).map(|position| params[position]));

        let mut seeds = vec![None; function.result_types.len()];
        request.seeded.iter().for_each(|&result| seeds[result] = Some(e.fresh(function.result_types[result].clone())));
        let sums = pick(&params, &request.summed).into_iter().map(|param| (param, e.fresh(e.ty(param)))).collect();
        let scope = Scope { sums, ..Scope::default() };
        let inputs = seeds.iter().flatten().chain(scope.sums.values()).copied().collect();
        let (mut insts, scope) = sweep.reverse_region(&mut function.body, &seeds, scope)?;

        let sum = |position: usize| scope.sums.get(&params[position]).copied();
        let returned: Vec<_> = request.active.iter().copied().filter(|&at| is_recursive || sum(at).is_some()).collect();
        let sum_or_zeros = |&position: &usize| sum(position).unwrap_or_else(|| e.zeros_like(params[position]));
        let results = e.append(&mut insts, || returned.iter().map(sum_or_zeros).collect());
        let mut reverse = Region { params: inputs, insts, results };
        let residuals = Residuals::plan(&sweep, &mut function.body, &mut reverse, false);
        Ok(Reversed { reverse, residuals, returned })
    }

    fn declare(&mut self, original: &Function, role: &str) -> FuncId {
        let name = self.names.fresh(&format!("{}.{role}", original.name));
        self.module.add(Function { name, ..Function::default() })
    }

    fn define(&mut self, e: &Emitter, id: FuncId, result_types: Vec<Type>, body: Region) {
        let function = &mut self.module.functions[id.index()];
        *function = e.function(std::mem::take(&mut function.name), body, result_types);
    }
}

struct Reversed {
    reverse: Region,
    residuals: Residuals,
    returned: Vec<usize>,
}

impl Sweep<'_, '_> {
    pub fn reverse_call(
        &mut self,
        inst: &mut Inst,
        callee: FuncId,
        cotangents: &[Option<Value>],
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
                summed.push(position);
                sums.push(e.conform(sum, &param_types[position]));
            }
        }
        let stable = (0..args.len()).filter(|&position| !self.unstable.contains(&args[position])).collect();
        let seeded = (0..cotangents.len()).filter(|&position| cotangents[position].is_some()).collect();
        let derivative = self.derivatives.get(&Request { callee, active, stable, summed, seeded }, inst.span)?;

        inst.op = Op::Call { callee: derivative.forward };
        let saved: Vec<_> = derivative.saved.iter().map(|ty| e.fresh(ty.clone())).collect();
        inst.results.extend(&saved);
        let stacks = self.stacks(inst, callee);
        let seeds = cotangents.iter().zip(&result_types).filter_map(|(dy, ty)| Some(e.conform((*dy)?, ty))).collect();
        let inputs = [pick(&args, &derivative.passed), saved, seeds, sums, stacks].concat();
        let types = pick(&param_types, &derivative.returned);
        let results = e.push(Op::Call { callee: derivative.reverse }, inputs, Vec::new(), types);

        let (replacing, adding): (Vec<_>, Vec<_>) =
            derivative.returned.iter().zip(results).partition(|(position, _)| holders.contains_key(position));
        for (position, sum) in replacing {
            self.set_sum_as(holders[position], args[*position], e.conform(sum, &e.ty(args[*position])));
        }
        adding.into_iter().for_each(|(&position, dx)| self.add_with(args[position], || dx));
        Ok(())
    }

    /// The stacks that the reverse of a call reads. A call from outside the recursion starts them.
    fn stacks(&self, call: &mut Inst, callee: FuncId) -> Vec<Value> {
        match (self.derivatives.groups.get(&callee), &self.recursion) {
            (None, _) => Vec::new(),
            (Some(group), Some((own, stacks))) if group == own => stacks.clone(),
            (Some(_), _) => {
                let stacks = tape::fresh_stacks(self.e);
                call.args.extend(tape::empty_stacks(self.e));
                call.results.extend(&stacks);
                stacks
            }
        }
    }
}

fn pick<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| items[position].clone()).collect()
}
