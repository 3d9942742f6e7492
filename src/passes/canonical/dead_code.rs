//! Dead-code elimination over the whole module.
//!
//! Everything starts dead. Effects, `keep`s and the entries' results are live, and so is whatever a live thing needs,
//! through branches, loops and calls. So a variable that only feeds itself goes, as do a helper's unused parameters and
//! results.

use super::{control_counts, select_results};
use crate::ir::{CallGraph, Flow, FuncId, Function, IRModule, Inst, Op, Region, Value};

pub fn remove(module: &mut IRModule) {
    let graph = CallGraph::new(module);
    let live = Marker::new(module, &graph).run();
    let mut kept = 0..;
    let new_ids: Vec<_> = live.iter().map(|live| if live.reached { kept.next().map(FuncId) } else { None }).collect();
    let mut reached = new_ids.iter();
    module.functions.retain(|_| reached.next().is_some_and(Option::is_some));

    for (function, own) in module.functions.iter_mut().zip(live.iter().filter(|live| live.reached)) {
        let Function { body, result_types, .. } = function;
        Sweeper { graph: &graph, live: &live, new_ids: &new_ids, own }.region(body);
        retain(&mut body.params, &own.params);
        retain(&mut body.results, &own.results);
        retain(result_types, &own.results);
    }
}

/// By function and then by value: whether [`remove`] would leave it.
pub fn live_values(module: &IRModule) -> Vec<Vec<bool>> {
    Marker::new(module, &CallGraph::new(module)).run().into_iter().map(|live| live.values).collect()
}

fn is_root(inst: &Inst, graph: &CallGraph) -> bool {
    graph.has_effect(inst) || graph.keeps(inst)
}

fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    items.retain(|_| keep.next() == Some(&true));
}

/// What is live in one function.
struct Live {
    reached: bool,
    values: Vec<bool>,
    params: Vec<bool>,
    results: Vec<bool>,
}

/// An instruction, and the one whose region holds it.
struct Site<'a> {
    inst: &'a Inst,
    parent: Option<usize>,
    live: bool,
}

#[derive(Clone, Copy)]
enum Definition {
    /// A loop's index, or a value that was removed earlier.
    None,
    Param(usize),
    Result {
        site: usize,
        slot: usize,
    },
    /// A loop's parameter, which lives and dies with this result of the loop.
    Carried(Value),
}

/// One function, laid out for following uses back to definitions.
struct Index<'a> {
    sites: Vec<Site<'a>>,
    definitions: Vec<Definition>,
    roots: Vec<usize>,
    /// The live calls of this function.
    callers: Vec<(FuncId, &'a Inst)>,
}

impl<'a> Index<'a> {
    fn new(function: &'a Function, graph: &CallGraph) -> Index<'a> {
        let definitions = vec![Definition::None; function.types.len()];
        let mut index = Index { sites: Vec::new(), definitions, roots: Vec::new(), callers: Vec::new() };
        for (position, param) in function.body.params.iter().enumerate() {
            index.definitions[param.index()] = Definition::Param(position);
        }
        index.add(&function.body, None, graph);
        index
    }

    fn add(&mut self, region: &'a Region, parent: Option<usize>, graph: &CallGraph) {
        for inst in &region.insts {
            let site = self.sites.len();
            self.sites.push(Site { inst, parent, live: false });
            if inst.regions.is_empty() && is_root(inst, graph) {
                self.roots.push(site);
            }
            for (slot, result) in inst.results.iter().enumerate() {
                self.definitions[result.index()] = Definition::Result { site, slot };
            }
            for inner in &inst.regions {
                for (param, &result) in inner.params[control_counts(&inst.op).1..].iter().zip(&inst.results) {
                    self.definitions[param.index()] = Definition::Carried(result);
                }
                self.add(inner, Some(site), graph);
            }
        }
    }
}

/// Something of one function that has been found live.
enum Need {
    Function,
    Site(usize),
    Value(Value),
    Result(usize),
}

struct Marker<'a> {
    module: &'a IRModule,
    indexes: Vec<Index<'a>>,
    live: Vec<Live>,
    pending: Vec<(FuncId, Need)>,
}

impl<'a> Marker<'a> {
    fn new(module: &'a IRModule, graph: &CallGraph) -> Marker<'a> {
        let nothing = |function: &Function| Live {
            reached: false,
            values: vec![false; function.types.len()],
            params: vec![false; function.body.params.len()],
            results: vec![false; function.body.results.len()],
        };
        Marker {
            module,
            indexes: module.functions.iter().map(|function| Index::new(function, graph)).collect(),
            live: module.functions.iter().map(nothing).collect(),
            pending: Vec::new(),
        }
    }

    fn run(mut self) -> Vec<Live> {
        self.module.entries().for_each(|(id, ..)| self.need_whole(id));
        while let Some((id, need)) = self.pending.pop() {
            let (live, index) = (&mut self.live[id.index()], &mut self.indexes[id.index()]);
            let mark = match need {
                Need::Function => &mut live.reached,
                Need::Site(site) => &mut index.sites[site].live,
                Need::Value(value) => &mut live.values[value.index()],
                Need::Result(slot) => &mut live.results[slot],
            };
            if std::mem::replace(mark, true) {
                continue;
            }
            match need {
                Need::Function => self.pending.extend(index.roots.iter().map(|&site| (id, Need::Site(site)))),
                Need::Site(site) => self.site(id, site),
                Need::Value(value) => self.value(id, value),
                Need::Result(slot) => self.need(id, [&self.module.function(id).body.results[slot]]),
            }
        }
        self.live
    }

    /// An entry or a rule keeps its interface.
    fn need_whole(&mut self, id: FuncId) {
        let body = &self.module.function(id).body;
        self.pending.push((id, Need::Function));
        self.pending.extend((0..body.results.len()).map(|slot| (id, Need::Result(slot))));
        self.need(id, &body.params);
    }

    fn need<'v>(&mut self, id: FuncId, values: impl IntoIterator<Item = &'v Value>) {
        self.pending.extend(values.into_iter().map(|&value| (id, Need::Value(value))));
    }

    fn site(&mut self, id: FuncId, site: usize) {
        let Site { inst, parent, .. } = self.indexes[id.index()].sites[site];
        self.pending.extend(parent.map(|parent| (id, Need::Site(parent))));
        match inst.op.flow() {
            Flow::If | Flow::For => self.need(id, &inst.args[..control_counts(&inst.op).0]),
            Flow::While => self.need(id, &inst.regions[0].results),
            Flow::Call(callee) => {
                self.pending.push((callee, Need::Function));
                self.indexes[callee.index()].callers.push((id, inst));
                let used = inst.args.iter().zip(&self.live[callee.index()].params).filter(|&(_, &live)| live);
                self.pending.extend(used.map(|(&arg, _)| (id, Need::Value(arg))));
            }
            Flow::Straight => {
                self.need(id, &inst.args);
                inst.op.function().into_iter().for_each(|rule| self.need_whole(rule));
            }
        }
    }

    fn value(&mut self, id: FuncId, value: Value) {
        let index = &self.indexes[id.index()];
        match index.definitions[value.index()] {
            Definition::None => {}
            Definition::Carried(result) => self.need(id, [&result]),
            Definition::Param(position) => {
                self.live[id.index()].params[position] = true;
                let args = index.callers.iter().map(|&(caller, call)| (caller, Need::Value(call.args[position])));
                self.pending.extend(args);
            }
            Definition::Result { site, slot } => {
                let inst = index.sites[site].inst;
                self.pending.push((id, Need::Site(site)));
                match inst.op.flow() {
                    Flow::Call(callee) => self.pending.push((callee, Need::Result(slot))),
                    Flow::If => self.need(id, inst.regions.iter().map(|branch| &branch.results[slot])),
                    Flow::For | Flow::While => {
                        let body = &inst.regions[inst.regions.len() - 1];
                        self.need(id, [&inst.args[control_counts(&inst.op).0 + slot], &body.results[slot]]);
                    }
                    Flow::Straight => {}
                }
            }
        }
    }
}

struct Sweeper<'a> {
    graph: &'a CallGraph,
    live: &'a [Live],
    new_ids: &'a [Option<FuncId>],
    own: &'a Live,
}

impl Sweeper<'_> {
    fn region(&mut self, region: &mut Region) {
        region.insts.retain_mut(|inst| self.inst(inst));
    }

    /// Trims the instruction, and tells whether it stays.
    fn inst(&mut self, inst: &mut Inst) -> bool {
        let is_live = |value: Value| self.own.values[value.index()];
        if !inst.regions.is_empty() {
            let slots: Vec<_> = (0..inst.results.len()).filter(|&slot| is_live(inst.results[slot])).collect();
            select_results(inst, &slots);
            inst.regions.iter_mut().for_each(|region| self.region(region));
            return !slots.is_empty() || inst.regions.iter().any(|region| !region.insts.is_empty());
        }
        if !inst.results.iter().copied().any(is_live) && !is_root(inst, self.graph) {
            return false;
        }
        if let Op::Call { callee } = inst.op {
            retain(&mut inst.args, &self.live[callee.index()].params);
            retain(&mut inst.results, &self.live[callee.index()].results);
        }
        if let Some(callee) = inst.op.function_mut() {
            *callee = self.new_ids[callee.index()].expect("a live call reaches its callee");
        }
        true
    }
}
