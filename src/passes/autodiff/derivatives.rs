//! The module, and the functions that have been derived from its own.

use super::coverage::Coverage;
use super::emit::Emitter;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{
    CallGraph, Extent, Flow, FuncId, Function, IRModule, Inst, Op, Region, Type, recursive_functions,
    strongly_connected, transform_ops,
};
use crate::passes::names::Names;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// The position of a parameter or a result, and whether its cotangent comes with a reach.
pub type Slot = (usize, bool);

/// A derivative as a call needs it. Each list holds positions of parameters or results.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub callee: FuncId,
    pub active: Vec<usize>,
    pub stable: Vec<usize>,
    /// The parameters whose running sums the caller hands over, to be added to in place.
    pub summed: Vec<Slot>,
    /// The results that have cotangents.
    pub seeded: Vec<Slot>,
}

impl Request {
    /// What the reverse gives if it is to be known before its body. A sum that reaches everywhere stays so.
    pub fn settled_returns(&self) -> Vec<Slot> {
        self.active.iter().map(|&position| (position, self.summed.binary_search(&(position, false)).is_err())).collect()
    }
}

/// `reverse` takes the `passed` arguments, the saved values, the seeds, the running sums and, in a recursion, the
/// stacks. It gives the sums of the `returned` parameters.
pub struct Derivative {
    pub forward: FuncId,
    pub reverse: FuncId,
    pub passed: Vec<usize>,
    pub saved: Vec<Type>,
    pub has_frames: bool,
    pub returned: Vec<Slot>,
    /// Whether it takes stacks, which a call from outside the recursion starts.
    pub has_stacks: bool,
}

/// A function that also takes tangents for the `seeded` parameters, and may give them for the `wanted` results.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TangentRequest {
    pub callee: FuncId,
    pub seeded: Vec<Slot>,
    pub wanted: Vec<usize>,
}

/// A function whose `varying` parameters are batches. It takes their size last.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BatchRequest {
    pub callee: FuncId,
    pub varying: Vec<bool>,
    pub size: Extent,
    /// Whether every result is a batch too, and every batch has its own axis first.
    pub is_rule: bool,
}

pub struct Derivatives<'m> {
    pub module: &'m mut IRModule,
    names: Names,
    pub reversed: FxHashMap<Request, Rc<Derivative>>,
    /// Each with the results that it gives tangents for.
    pub with_tangents: FxHashMap<TangentRequest, (FuncId, Vec<Slot>)>,
    /// `None` for what cannot run as a batch.
    pub batched: FxHashMap<BatchRequest, Option<FuncId>>,
    /// For a function and which of its parameters vary across a batch: which of its results do.
    pub varying_results: FxHashMap<(FuncId, Vec<bool>), Vec<bool>>,
    /// For a function, one that computes the same and prints nothing.
    pub quiet: FxHashMap<FuncId, FuncId>,
    /// The functions that are known to print nothing.
    silent: FxHashSet<FuncId>,
    /// For a function that may reach itself: a number that it shares with all that it may do so through.
    pub groups: FxHashMap<FuncId, usize>,
    /// The group of the functions that are derived from a group's, for one role.
    derived_groups: FxHashMap<(usize, &'static str), usize>,
    own_groups: usize,
    sizes: FxHashMap<FuncId, usize>,
    pub coverage: Coverage,
    /// The function whose transforms are being expanded.
    pub unfinished: FuncId,
}

impl<'m> Derivatives<'m> {
    /// Also gives the functions in the order in which to expand their transforms: each after all that it may need.
    pub fn new(module: &'m mut IRModule) -> (Self, Vec<FuncId>) {
        // A rule that calls the function that it is the rule of makes no recursion.
        let called = |function: &Function| {
            let mut callees = Vec::new();
            function
                .body
                .walk(&mut |inst| callees.extend(inst.op.function().filter(|_| inst.op.flow() != Flow::Straight)));
            callees
        };
        let callees = Vec::from_iter(module.functions.iter().map(called));
        let (groups, recursive) = (strongly_connected(&callees), recursive_functions(&callees));
        let numbered = |groups: &[Vec<FuncId>]| -> FxHashMap<_, _> {
            (0..).zip(groups).flat_map(|(group, ids)| ids.iter().map(move |&id| (id, group))).collect()
        };
        let (mut order, with_rules) = (groups.concat(), numbered(CallGraph::new(module).groups()));
        order.sort_by_key(|id| with_rules[id]);
        let derivatives = Derivatives {
            names: Names::new(module),
            module,
            reversed: FxHashMap::default(),
            with_tangents: FxHashMap::default(),
            batched: FxHashMap::default(),
            varying_results: FxHashMap::default(),
            quiet: FxHashMap::default(),
            silent: FxHashSet::default(),
            groups: numbered(&groups).into_iter().filter(|(id, _)| recursive[id.index()]).collect(),
            derived_groups: FxHashMap::default(),
            own_groups: groups.len(),
            sizes: FxHashMap::default(),
            coverage: Coverage::default(),
            unfinished: FuncId(0),
        };
        (derivatives, order)
    }

    /// How many values a function has, together with those of its longest chain of calls.
    pub fn size(&mut self, id: FuncId) -> usize {
        if let Some(&size) = self.sizes.get(&id) {
            return size;
        }
        let (own, callees) = (self.module.function(id).types.len(), self.module.function(id).callees());
        self.sizes.insert(id, own);
        let size = own + callees.into_iter().map(|callee| self.size(callee)).max().unwrap_or(0);
        self.sizes.insert(id, size);
        size
    }

    /// A copy of a function that is to be differentiated. Its own transforms must have been expanded.
    pub fn finished(&self, id: FuncId, span: Span) -> Result<Function, Diagnostic> {
        let function = self.module.function(id);
        if has_transforms(function)
            || self.groups.get(&id).is_some_and(|group| self.groups.get(&self.unfinished) == Some(group))
        {
            let message = format!("cannot differentiate this call of `{}`", function.name);
            let why = "it leads back to the function that asks for the derivative, so the order has no bound";
            return Err(Diagnostic::error(Code::NO_DERIVATIVE, span, message).note(why));
        }
        Ok(function.clone())
    }

    /// Whether any of these instructions, or anything that they call, prints.
    pub fn prints(&mut self, insts: &[Inst]) -> bool {
        let (mut pending, mut seen, mut found) = (vec![insts], FxHashSet::default(), false);
        while let Some(insts) = pending.pop().filter(|_| !found) {
            let mut visit = |inst: &Inst| {
                found |= inst.op.prints();
                if let Op::Call { callee } = inst.op
                    && !self.silent.contains(&callee)
                    && seen.insert(callee)
                {
                    pending.push(&self.module.function(callee).body.insts);
                }
            };
            insts.iter().for_each(|inst| inst.walk(&mut visit));
        }
        self.silent.extend(seen.into_iter().filter(|_| !found));
        found
    }

    pub fn declare(&mut self, original: &Function, role: &str) -> FuncId {
        let name = self.names.fresh(&format!("{}.{role}", original.name));
        self.module.add(Function { name, ..Function::default() })
    }

    /// What is derived from a function that may reach itself may do so too.
    pub fn join_group(&mut self, original: FuncId, derived: FuncId, role: &'static str) {
        if let Some(&group) = self.groups.get(&original) {
            let next = self.own_groups + self.derived_groups.len();
            self.groups.insert(derived, *self.derived_groups.entry((group, role)).or_insert(next));
        }
    }

    pub fn define(&mut self, e: &Emitter, id: FuncId, result_types: Vec<Type>, body: Region) {
        let function = &mut self.module.functions[id.index()];
        *function = e.function(std::mem::take(&mut function.name), body, result_types);
    }
}

pub fn contains(function: &Function, is_wanted: impl Fn(&Op) -> bool) -> bool {
    let mut found = false;
    function.body.walk(&mut |inst| found |= is_wanted(&inst.op));
    found
}

/// A `perturb` that nothing names is only a name.
pub fn has_transforms(function: &Function) -> bool {
    contains(function, |op| matches!(op, transform_ops!()) && *op != Op::Perturb)
}
