//! The reverse of a function with a `checkpoint`: it saves nothing, and its reverse runs it again.

use super::calls::pick;
use super::cotangent::Cotangent;
use super::derivatives::{Derivative, Derivatives, Request, Slot};
use super::emit::Emitter;
use crate::diagnostics::{Diagnostic, Span};
use crate::ir::{FuncId, Function, Op, Region, Type, Value};
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub fn is_checkpoint(function: &Function) -> bool {
    function.body.insts.iter().any(|inst| matches!(inst.op, Op::Checkpoint { .. }))
}

impl Derivatives<'_> {
    pub fn derive_checkpoint(
        &mut self,
        request: &Request,
        function: &Function,
        span: Span,
    ) -> Result<Rc<Derivative>, Diagnostic> {
        let (reverse, all) = (self.declare(function, "again"), Vec::from_iter(0..function.body.params.len()));
        self.join_group(request.callee, reverse, "again");
        let giving = |returned| {
            let (forward, passed, saved) = (request.callee, all.clone(), Vec::new());
            Rc::new(Derivative { forward, reverse, passed, saved, has_frames: false, returned, has_stacks: false })
        };
        // A call that leads back here needs the interface before the body.
        if self.groups.contains_key(&request.callee) {
            self.reversed.insert(request.clone(), giving(request.settled_returns()));
        }
        let inner = Request { callee: self.second_run(function), stable: all.clone(), ..request.clone() };
        let inner = self.get(&inner, span)?;
        let derivative = self.reversed.entry(request.clone()).or_insert_with(|| giving(inner.returned.clone())).clone();

        let e = &Emitter::new(&Function::default());
        e.set_span(span);
        let (param_types, result_types) = (function.param_types(), &function.result_types);
        let fresh = |types: Vec<Type>| Vec::from_iter(types.into_iter().map(|ty| e.fresh(ty)));
        let args = fresh(param_types.clone());
        let given =
            fresh([part_types(&request.seeded, result_types), part_types(&request.summed, &param_types)].concat());
        let body = e.region([&args[..], &given].concat(), || {
            let types = [&result_types[..], &inner.saved].concat();
            let results = e.push(Op::Call { callee: inner.forward }, args.clone(), Vec::new(), types);
            let inputs = [&pick(&args, &inner.passed), &results[result_types.len()..], &given].concat();
            let types = part_types(&inner.returned, &param_types);
            let mut parts = e.push(Op::Call { callee: inner.reverse }, inputs, Vec::new(), types).into_iter();
            let sum = |&(position, is_partial): &Slot| (position, Cotangent::from_parts(e, &mut parts, is_partial));
            let sums = FxHashMap::from_iter(inner.returned.iter().map(sum));
            let marked = |&(position, is_partial): &Slot| -> Vec<Value> {
                let sum = sums.get(&position).copied().unwrap_or_else(|| Cotangent::nowhere(e, args[position]));
                sum.with(e.op(Op::Checkpoint { again: true }, &[sum.value])).parts(e, is_partial)
            };
            derivative.returned.iter().flat_map(marked).collect()
        });
        self.define(e, reverse, e.types(&body.results), body);
        Ok(derivative)
    }

    /// A copy that is no checkpoint, and leaves out what the first run has printed and checked.
    fn second_run(&mut self, function: &Function) -> FuncId {
        let (id, mut copy) = (self.declare(function, "run"), function.clone());
        copy.body.insts.retain(|inst| !matches!(inst.op, Op::Keep | Op::Assert { .. }));
        for inst in copy.body.insts.iter_mut().filter(|inst| matches!(inst.op, Op::Checkpoint { .. })) {
            inst.op = Op::Watch;
        }
        self.fill_quietly(id, copy);
        id
    }

    fn fill_quietly(&mut self, id: FuncId, mut copy: Function) {
        self.silence(&mut copy.body);
        let function = &mut self.module.functions[id.index()];
        *function = Function { name: std::mem::take(&mut function.name), signature: None, ..copy };
    }

    fn silence(&mut self, region: &mut Region) {
        region.insts.retain(|inst| !inst.op.prints());
        for inst in &mut region.insts {
            inst.regions.iter_mut().for_each(|inner| self.silence(inner));
            if let Op::Call { callee } = &mut inst.op {
                *callee = self.quietly(*callee);
            }
        }
    }

    /// The function itself if it prints nothing, or else a copy that does not.
    pub fn quietly(&mut self, original: FuncId) -> FuncId {
        if let Some(&id) = self.quiet.get(&original) {
            return id;
        }
        let copy = self.module.function(original).clone();
        if !self.prints(&copy.body.insts) {
            self.quiet.insert(original, original);
            return original;
        }
        let id = self.declare(&copy, "quiet");
        self.quiet.insert(original, id);
        self.join_group(original, id, "quiet");
        self.fill_quietly(id, copy);
        id
    }
}

fn part_types(slots: &[Slot], types: &[Type]) -> Vec<Type> {
    slots.iter().flat_map(|&(position, is_partial)| Cotangent::types(&types[position], is_partial)).collect()
}
