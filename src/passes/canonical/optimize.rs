//! The optional middle end: constant conditions, integer identities and common subexpressions.

use super::fold::fold_inst;
use super::{canonicalize, control_counts, keep_checks};
use crate::interp::{Known, Operand, known_result};
use crate::ir::{
    CallGraph, DType, Flow, Function, IRModule, Inst, LargeConstants, Op, Region, Tensor, Trait, Type, Value,
};
use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Changes no result, no output and no failure, and leaves the module canonical.
pub fn optimize(module: &mut IRModule) {
    // `a[i] * 0` must still fail for a bad `i`.
    keep_checks(module);
    simplify(module);
    canonicalize(module);
}

fn simplify(module: &mut IRModule) {
    let (graph, large) = (&CallGraph::new(module), &LargeConstants::new(module));
    for Function { body, types, .. } in &mut module.functions {
        let mut simplifier = Simplifier {
            graph,
            large,
            types,
            replacements: (0..types.len() as u32).map(Value).collect(),
            constants: vec![None; types.len()],
            widened: FxHashMap::default(),
            available: IndexMap::default(),
        };
        simplifier.region(body);
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Expression {
    LargeConstant(usize),
    Op(Op, Vec<Value>),
}

struct Simplifier<'a> {
    graph: &'a CallGraph,
    large: &'a LargeConstants,
    types: &'a [Type],
    replacements: Vec<Value>,
    constants: Vec<Option<Tensor>>,
    /// By the result of a cast, the 16-bit floats that it holds exactly.
    widened: FxHashMap<Value, Value>,
    /// What has been computed in the regions that are open, with the types of its results.
    available: IndexMap<(Expression, Vec<&'a Type>), Vec<Value>, FxBuildHasher>,
}

impl Simplifier<'_> {
    fn region(&mut self, region: &mut Region) {
        let outer = self.available.len();
        for inst in std::mem::take(&mut region.insts) {
            self.inst(inst, &mut region.insts);
        }
        self.update(&mut region.results);
        while self.available.len() > outer {
            self.available.pop();
        }
    }

    fn update(&self, values: &mut [Value]) {
        values.iter_mut().for_each(|value| *value = self.replacements[value.index()]);
    }

    fn same_types(&self, a: &[Value], b: &[Value]) -> bool {
        a.iter().zip(b).all(|(a, b)| self.types[a.index()] == self.types[b.index()])
    }

    /// Lets `new` stand for `old`, unless a type would change: that could turn a run-time check into a static error.
    fn replace(&mut self, old: &[Value], new: &[Value]) -> bool {
        let same = self.same_types(old, new);
        if same {
            old.iter().zip(new).for_each(|(old, new)| self.replacements[old.index()] = self.replacements[new.index()]);
        }
        same
    }

    /// The value of a constant integer or `bool`.
    fn decided(&self, value: Value) -> Option<i64> {
        Some(self.constants[value.index()].as_ref()?.as_scalar()?.as_i64())
    }

    fn inst(&mut self, mut inst: Inst, out: &mut Vec<Inst>) {
        self.update(&mut inst.args);
        match inst.op.flow() {
            Flow::If => self.branch(inst, out),
            Flow::For | Flow::While => self.repeat(inst, out),
            _ if matches!(inst.op, Op::Assert { .. }) && self.decided(inst.args[0]) == Some(1) => {}
            _ if inst.op.is(Trait::NeverMerged) || self.graph.has_effect(&inst) => out.push(inst),
            Flow::Straight | Flow::Call(_) => out.extend(self.pure(inst)),
        }
    }

    fn pure(&mut self, mut inst: Inst) -> Option<Inst> {
        let operand = |&arg: &Value| Operand {
            id: arg.index(),
            ty: &self.types[arg.index()],
            constant: self.constants[arg.index()].as_ref(),
        };
        match known_result(&inst.op, &Vec::from_iter(inst.args.iter().map(operand))) {
            Some(Known::Operand(same)) if self.replace(&inst.results, &[inst.args[same]]) => return None,
            Some(Known::Constant(scalar)) if self.types[inst.results[0].index()].rank() == 0 => {
                inst.op = Op::Const { value: scalar.into() };
                inst.args.clear();
            }
            _ => {}
        }
        if let (&Op::Cast { dtype }, &[x]) = (&inst.op, &inst.args[..]) {
            if self.widened.get(&x).copied().is_some_and(|half| self.replace(&inst.results, &[half])) {
                return None;
            }
            if self.types[x.index()].dtype.is_half() && dtype == DType::F32 {
                self.widened.insert(inst.results[0], x);
            }
        }
        fold_inst(&mut inst, self.types, &mut self.constants);
        let types = inst.results.iter().map(|result| &self.types[result.index()]).collect();
        match self.available.entry((expression(&inst, self.large), types)) {
            Entry::Occupied(earlier) => {
                let earlier = earlier.get().clone();
                self.replace(&inst.results, &earlier);
                None
            }
            Entry::Vacant(entry) => {
                entry.insert(inst.results.clone());
                Some(inst)
            }
        }
    }

    fn branch(&mut self, mut inst: Inst, out: &mut Vec<Inst>) {
        if let Some(condition) = self.decided(inst.args[0])
            && let taken = &mut inst.regions[usize::from(condition == 0)]
            && self.same_types(&inst.results, &taken.results)
        {
            taken.insts.drain(..).for_each(|inner| self.inst(inner, out));
            self.replace(&inst.results, &taken.results);
            return;
        }
        inst.regions.iter_mut().for_each(|branch| self.region(branch));
        for (slot, &result) in inst.results.iter().enumerate() {
            let [then, otherwise] = [0, 1].map(|branch| inst.regions[branch].results[slot]);
            if then == otherwise {
                self.replace(&[result], &[then]);
            }
        }
        out.push(inst);
    }

    fn repeat(&mut self, mut inst: Inst, out: &mut Vec<Inst>) {
        let (bounds, indices) = control_counts(&inst.op);
        let initial = &inst.args[bounds..];
        let body = &inst.regions[inst.regions.len() - 1];
        for (slot, &start) in initial.iter().enumerate() {
            if body.results[slot] == body.params[indices + slot] {
                for unchanging in inst.regions.iter().map(|region| region.params[indices + slot]) {
                    self.replace(&[unchanging], &[start]);
                }
                self.replace(&[inst.results[slot]], &[start]);
            }
        }
        inst.regions.iter_mut().for_each(|region| self.region(region));
        if !(self.never_runs(&inst) && self.replace(&inst.results, initial)) {
            out.push(inst);
        }
    }

    fn never_runs(&self, inst: &Inst) -> bool {
        if inst.op == Op::For {
            return self.decided(inst.args[0]).zip(self.decided(inst.args[1])).is_some_and(|(start, end)| start >= end);
        }
        let test = &inst.regions[0];
        self.decided(test.results[0]) == Some(0) && test.insts.iter().all(|inst| matches!(inst.op, Op::Const { .. }))
    }
}

fn expression(inst: &Inst, large: &LargeConstants) -> Expression {
    if let Op::Const { value } = &inst.op
        && let Some(rank) = large.rank(value)
    {
        return Expression::LargeConstant(rank);
    }
    let mut args = inst.args.clone();
    if inst.op.is_commutative() {
        args.sort();
    }
    Expression::Op(inst.op.clone(), args)
}
