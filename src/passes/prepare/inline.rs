//! Inlining, which lets kernels fuse across calls. A function that can reach itself keeps its calls, and so its depth.

use crate::ir::{Builder, CallGraph, FuncId, Function, IRModule, Inst, LargeConstants, MAX_NESTING, Op, Region, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// A function of up to this many instructions, with what is inlined into it, is inlined everywhere.
const SMALL: usize = 32;
/// Copies of larger functions may add as many instructions as the module has, and this many more.
const SPARE: usize = 2000;
/// Weights earn one more for so many bytes: only a product that can see its constant reads that without a copy.
const BYTES_PER_INSTRUCTION: usize = 4096;

/// Functions that are no longer called stay, as they were.
pub fn inline(module: &mut IRModule) {
    let depths = module.functions.iter().map(|function| nesting(&function.body)).collect();
    let inliner = Inliner { module, chosen: choose(module), depths };
    let mut pending: Vec<_> = module.entries().map(|(id, ..)| id).collect();
    let (mut seen, mut expanded) = (FxHashSet::default(), Vec::new());
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            let function = inliner.expand(module.function(id));
            pending.extend(function.callees());
            expanded.push((id, function));
        }
    }
    expanded.into_iter().for_each(|(id, function)| module.functions[id.index()] = function);
}

/// For each function, whether its calls are replaced.
fn choose(module: &IRModule) -> Vec<bool> {
    let graph = CallGraph::new(module);
    let (mut sizes, mut calls) = (vec![0; module.functions.len()], vec![0usize; module.functions.len()]);
    for (function, size) in module.functions.iter().zip(&mut sizes) {
        function.body.walk(&mut |_| *size += 1);
        function.callees().into_iter().for_each(|callee| calls[callee.index()] += 1);
    }
    let weights: usize = LargeConstants::new(module).contents().iter().map(|bytes| bytes.len()).sum();
    let mut budget = SPARE + sizes.iter().sum::<usize>() + weights / BYTES_PER_INSTRUCTION;
    let mut chosen = vec![false; sizes.len()];
    for id in graph.callees_first().filter(|&id| !graph.is_recursive(id) && !runs_again(module.function(id))) {
        let inlined = module.function(id).callees().into_iter().filter(|callee| chosen[callee.index()]);
        let size = sizes[id.index()] + inlined.map(|callee| sizes[callee.index()]).sum::<usize>();
        let growth = if size <= SMALL { 0 } else { size.saturating_mul(calls[id.index()].saturating_sub(1)) };
        sizes[id.index()] = size;
        if let Some(left) = budget.checked_sub(growth) {
            (chosen[id.index()], budget) = (true, left);
        }
    }
    chosen
}

fn runs_again(function: &Function) -> bool {
    function.body.insts.iter().any(|inst| inst.op == Op::Checkpoint { again: true })
}

fn nesting(region: &Region) -> usize {
    region.insts.iter().flat_map(|inst| &inst.regions).map(|inner| 1 + nesting(inner)).max().unwrap_or(0)
}

struct Inliner<'m> {
    module: &'m IRModule,
    chosen: Vec<bool>,
    /// How deep the regions of each function nest.
    depths: Vec<usize>,
}

/// One copy of a function's body.
struct Instance<'f> {
    function: &'f Function,
    values: FxHashMap<Value, Value>,
}

impl Instance<'_> {
    fn get(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|value| self.values[value]).collect()
    }

    fn define(&mut self, builder: &mut Builder, values: &[Value]) -> Vec<Value> {
        self.values.extend(values.iter().map(|&value| (value, builder.fresh(self.function.ty(value).clone()))));
        self.get(values)
    }
}

impl Inliner<'_> {
    /// Works from the caller down, so that each instruction is copied once for each place where it ends up.
    fn expand(&self, function: &Function) -> Function {
        let mut builder = Builder::new(&function.name);
        let body =
            self.region(&mut builder, &mut Instance { function, values: FxHashMap::default() }, &function.body, 0);
        let (result_types, signature) = (function.result_types.clone(), function.signature.clone());
        Function { body, result_types, signature, ..builder.finish(Vec::new()) }
    }

    fn region(&self, builder: &mut Builder, instance: &mut Instance, region: &Region, depth: usize) -> Region {
        builder.open_region();
        builder.region().params = instance.define(builder, &region.params);
        region.insts.iter().for_each(|inst| self.inst(builder, instance, inst, depth));
        builder.close_region(instance.get(&region.results))
    }

    fn inst(&self, builder: &mut Builder, instance: &mut Instance, inst: &Inst, depth: usize) {
        let args = instance.get(&inst.args);
        if let Op::Call { callee } = inst.op
            && self.chosen[callee.index()]
            && depth + self.depths[callee.index()] <= MAX_NESTING
        {
            builder.span = inst.span;
            for (&result, value) in inst.results.iter().zip(self.call(builder, callee, args, depth)) {
                instance.values.insert(result, builder.conform(value, instance.function.ty(result)));
            }
            return;
        }
        let regions = inst.regions.iter().map(|region| self.region(builder, instance, region, depth + 1)).collect();
        let results = instance.define(builder, &inst.results);
        builder.region().insts.push(Inst { op: inst.op.clone(), args, results, regions, span: inst.span });
    }

    /// Arguments keep the declared types, under which the body verifies.
    fn call(&self, builder: &mut Builder, callee: FuncId, args: Vec<Value>, depth: usize) -> Vec<Value> {
        let function = self.module.function(callee);
        let params = function.body.params.iter().zip(args);
        let values = params.map(|(&param, arg)| (param, builder.conform(arg, function.ty(param)))).collect();
        let mut instance = Instance { function, values };
        function.body.insts.iter().for_each(|inst| self.inst(builder, &mut instance, inst, depth));
        instance.get(&function.body.results)
    }
}
