//! Which floats vary with which, through branches and around loops.

use super::emit::Emitter;
use crate::ir::{Flow, Inst, Op, Trait, Value};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(Value),
    /// Between all operands and all results of the instruction with this first result, to keep the graph linear.
    Hub(Value),
}

type Edges = FxHashMap<Node, Vec<Node>>;

#[derive(Default)]
pub struct Dependences {
    users: Edges,
    sources: Edges,
}

impl Dependences {
    pub fn new(insts: &[Inst], e: &Emitter) -> Dependences {
        let mut graph = Dependences::default();
        for inst in insts {
            inst.walk(&mut |inst| graph.record(inst, e));
        }
        graph
    }

    /// The values that vary with `values`, on paths that avoid the `blocked` ones.
    pub fn downstream(&self, values: &[Value], blocked: impl Fn(Value) -> bool) -> FxHashSet<Value> {
        reach(&self.users, values, blocked)
    }

    /// The values that `values` vary with.
    pub fn upstream(&self, values: &[Value]) -> FxHashSet<Value> {
        reach(&self.sources, values, |_| false)
    }

    fn record(&mut self, inst: &Inst, e: &Emitter) {
        let Some(&first) = inst.results.first() else { return };
        match inst.op.flow() {
            Flow::Straight if inst.op == Op::StopGradient => {}
            Flow::Straight if inst.op.is(Trait::Guided) => self.pair(&inst.args[1..], &inst.results, e),
            Flow::If => inst.regions.iter().for_each(|branch| self.pair(&branch.results, &inst.results, e)),
            Flow::For | Flow::While => {
                let next = &inst.regions[inst.regions.len() - 1].results;
                for region in &inst.regions {
                    self.pair(&inst.args, &region.params, e);
                    self.pair(next, &region.params, e);
                    self.pair(&region.params, &inst.results, e);
                }
            }
            Flow::Straight | Flow::Call(_) => {
                let is_float = |value: &&Value| e.dtype(**value).is_float();
                inst.args.iter().filter(is_float).for_each(|&arg| self.link(Node::Value(arg), Node::Hub(first)));
                inst.results.iter().filter(is_float).for_each(|&to| self.link(Node::Hub(first), Node::Value(to)));
            }
        }
    }

    /// Links the lists from their ends, since the bounds and the index of a loop come first.
    fn pair(&mut self, from: &[Value], to: &[Value], e: &Emitter) {
        for (&from, &to) in from.iter().rev().zip(to.iter().rev()).filter(|(_, to)| e.dtype(**to).is_float()) {
            self.link(Node::Value(from), Node::Value(to));
        }
    }

    fn link(&mut self, from: Node, to: Node) {
        self.users.entry(from).or_default().push(to);
        self.sources.entry(to).or_default().push(from);
    }
}

fn reach(edges: &Edges, roots: &[Value], blocked: impl Fn(Value) -> bool) -> FxHashSet<Value> {
    let mut pending: Vec<_> = roots.iter().copied().map(Node::Value).collect();
    let (mut values, mut hubs) = (FxHashSet::default(), FxHashSet::default());
    while let Some(node) = pending.pop() {
        let is_new = match node {
            Node::Value(value) => !blocked(value) && values.insert(value),
            Node::Hub(hub) => hubs.insert(hub),
        };
        if is_new {
            pending.extend(edges.get(&node).into_iter().flatten());
        }
    }
    values
}
