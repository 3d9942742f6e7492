//! What follows from who calls whom: effects, recursion, and an order with callees first.

use super::{Flow, FuncId, IRModule, Inst, Op};

/// How many calls of functions that can reach themselves may be in progress. One more is E6004 on every back end.
pub const MAX_CALL_DEPTH: i64 = 100_000;

/// It describes the functions that the module had when it was made.
pub struct CallGraph {
    /// Groups of functions that all reach each other, each after the groups that it calls.
    groups: Vec<Vec<FuncId>>,
    recursive: Vec<bool>,
    effects: Vec<bool>,
    keeps: Vec<bool>,
}

impl CallGraph {
    pub fn new(module: &IRModule) -> CallGraph {
        let callees: Vec<_> = module.functions.iter().map(|function| function.callees()).collect();
        let mut graph = CallGraph {
            groups: Vec::new(),
            recursive: vec![false; callees.len()],
            effects: vec![false; callees.len()],
            keeps: vec![false; callees.len()],
        };
        for group in strongly_connected(&callees) {
            let recursive = is_cycle(&group, &callees);
            let insts = || group.iter().flat_map(|&id| &module.function(id).body.insts);
            let (effects, keeps) = (insts().any(|inst| graph.has_effect(inst)), insts().any(|inst| graph.keeps(inst)));
            for id in &group {
                graph.recursive[id.index()] = recursive;
                graph.effects[id.index()] = effects;
                graph.keeps[id.index()] = keeps;
            }
            graph.groups.push(group);
        }
        graph
    }

    /// Whether the instruction, anything in its regions or anything that those call may print or assert.
    pub fn has_effect(&self, inst: &Inst) -> bool {
        match inst.op.flow() {
            Flow::Straight => inst.op.has_effect(),
            Flow::Call(callee) => self.effects[callee.index()],
            Flow::If | Flow::For | Flow::While => {
                inst.regions.iter().flat_map(|r| &r.insts).any(|inst| self.has_effect(inst))
            }
        }
    }

    /// Whether the instruction is a `keep`, or has one in its regions or in what those call.
    pub fn keeps(&self, inst: &Inst) -> bool {
        match inst.op.flow() {
            Flow::Straight => inst.op == Op::Keep,
            Flow::Call(callee) => self.keeps[callee.index()],
            Flow::If | Flow::For | Flow::While => {
                inst.regions.iter().flat_map(|r| &r.insts).any(|inst| self.keeps(inst))
            }
        }
    }

    /// Whether it can reach itself.
    pub fn is_recursive(&self, function: FuncId) -> bool {
        self.recursive[function.index()]
    }

    /// Groups of functions that all reach each other, each after the groups that it calls.
    pub fn groups(&self) -> &[Vec<FuncId>] {
        &self.groups
    }

    /// Every function, after those that it calls, as far as recursion allows.
    pub fn callees_first(&self) -> impl DoubleEndedIterator<Item = FuncId> + '_ {
        self.groups.iter().flatten().copied()
    }
}

/// For each function, given those that each calls, whether it can reach itself.
pub fn recursive_functions(callees: &[Vec<FuncId>]) -> Vec<bool> {
    let mut recursive = vec![false; callees.len()];
    let cycles = strongly_connected(callees).into_iter().filter(|group| is_cycle(group, callees));
    cycles.flatten().for_each(|id| recursive[id.index()] = true);
    recursive
}

fn is_cycle(group: &[FuncId], callees: &[Vec<FuncId>]) -> bool {
    group.len() > 1 || callees[group[0].index()].contains(&group[0])
}

/// Tarjan's algorithm, with its own stack, since a chain of calls may be as long as the module.
pub fn strongly_connected(callees: &[Vec<FuncId>]) -> Vec<Vec<FuncId>> {
    const FINISHED: usize = usize::MAX;
    // For a function on `open`, the lowest position there that it is known to reach.
    let mut lowest: Vec<Option<usize>> = vec![None; callees.len()];
    let (mut groups, mut open) = (Vec::new(), Vec::new());
    let mut path: Vec<(usize, usize, usize)> = Vec::new();
    for root in 0..callees.len() {
        let mut entering = lowest[root].is_none().then_some(root);
        loop {
            if let Some(node) = entering.take() {
                lowest[node] = Some(open.len());
                path.push((node, open.len(), 0));
                open.push(FuncId(node as u32));
            }
            let Some(&mut (node, position, ref mut edge)) = path.last_mut() else { break };
            match callees[node].get(*edge).map(|callee| callee.index()) {
                Some(callee) if lowest[callee].is_none() => entering = Some(callee),
                Some(callee) => {
                    lowest[node] = lowest[node].min(lowest[callee]);
                    *edge += 1;
                }
                None => {
                    path.pop();
                    if lowest[node] == Some(position) {
                        let group = open.split_off(position);
                        group.iter().for_each(|member| lowest[member.index()] = Some(FINISHED));
                        groups.push(group);
                    }
                }
            }
        }
    }
    groups
}
