//! Orders the instructions of each region from its dataflow. Back ends run them in this order.
//!
//! - Effects keep their order.
//! - A pure instruction goes just before its first need, deepest operand first, which keeps few values alive.
//! - The other readers of a tensor go before the last instruction that could update it in place, unless they depend on
//!   that one, or an instruction that may fail would have to move ahead of an effect that does not need it.
//! - What runs only for its checks stays between the same effects, and goes as early as its operands allow.

use super::control_counts;
use super::fingerprint::{Key, Keys};
use crate::ir::{CallGraph, Flow, Function, Inst, Op, Region, Trait, Type, Value};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// How many steps, for each instruction, may be spent on readers that turn out not to be movable.
const WASTED_STEPS: usize = 16;

/// Instructions that nothing needs are dropped. Each `keep` follows the op that it keeps, before and afterwards.
pub fn schedule(function: &mut Function, keys: &Keys, graph: &CallGraph) {
    let Function { body, types, .. } = function;
    Scheduler { types, keys, graph }.region(body);
}

struct Scheduler<'a> {
    types: &'a [Type],
    keys: &'a Keys,
    graph: &'a CallGraph,
}

/// An instruction, with all that is in its regions.
struct Node {
    reads: Vec<Value>,
    /// The instructions of the same region that define what it reads, in the order to visit them.
    needs: Vec<usize>,
    /// The tensors whose memory it could take over.
    consumes: Vec<Value>,
    key: Option<Key>,
    has_effect: bool,
    /// Whether it has a `keep`, for its result or inside it.
    keeps: bool,
    may_fail: bool,
}

impl Scheduler<'_> {
    /// Gives the values that the region reads from outside, and whether it has effects, and whether it keeps checks.
    fn region(&self, region: &mut Region) -> (Vec<Value>, bool, bool) {
        let mut definers = FxHashMap::from_iter(region.params.iter().map(|&param| (param, None)));
        let needs = |definers: &FxHashMap<Value, Option<usize>>, values: &[Value]| {
            let mut values = values.to_vec();
            values.sort_by_key(|&value| self.keys.of(value));
            Vec::from_iter(values.iter().filter_map(|value| *definers.get(value)?))
        };
        let keeps = region.insts.extract_if(.., |inst| inst.op == Op::Keep);
        let mut keeps: FxHashMap<_, _> = keeps.map(|keep| (keep.args[0], keep)).collect();
        let mut nodes = Vec::with_capacity(region.insts.len());
        for (index, inst) in region.insts.iter_mut().enumerate() {
            let node = self.node(inst);
            let keeps = node.keeps || inst.results.iter().any(|result| keeps.contains_key(result));
            nodes.push(Node { needs: needs(&definers, &node.reads), keeps, ..node });
            definers.extend(inst.results.iter().map(|&result| (result, Some(index))));
        }
        let results = needs(&definers, &region.results);
        let order = Search::order(&nodes, &results, |node| {
            let mut keys: Vec<_> = node.reads.iter().map(|&value| self.keys.of(value)).chain(node.key).collect();
            keys.sort();
            keys
        });

        let mut insts: Vec<_> = region.insts.drain(..).map(Some).collect();
        for inst in order.iter().filter_map(|&index| insts[index].take()) {
            let keep = inst.results.first().and_then(|result| keeps.remove(result));
            region.insts.extend([inst].into_iter().chain(keep));
        }
        let reads = order.iter().flat_map(|&index| &nodes[index].reads).chain(&region.results);
        let captured: IndexSet<_, FxBuildHasher> = reads.filter(|value| !definers.contains_key(value)).collect();
        let (has_effect, keeps) = (nodes.iter().any(|node| node.has_effect), nodes.iter().any(|node| node.keeps));
        (captured.into_iter().copied().collect(), has_effect, keeps)
    }

    fn node(&self, inst: &mut Inst) -> Node {
        let mut reads = inst.args.clone();
        let mut has_effect = inst.regions.is_empty() && self.graph.has_effect(inst);
        let mut keeps = inst.regions.is_empty() && self.graph.keeps(inst);
        for inner in &mut inst.regions {
            let (captured, inner_effect, inner_keeps) = self.region(inner);
            reads.extend(captured);
            has_effect |= inner_effect;
            keeps |= inner_keeps;
        }
        Node {
            consumes: self.consumed(inst, &reads),
            reads,
            needs: Vec::new(),
            key: inst.results.iter().map(|&result| self.keys.of(result)).min(),
            has_effect,
            keeps,
            may_fail: !inst.regions.is_empty() || inst.may_fail(self.types),
        }
    }

    fn consumed(&self, inst: &Inst, reads: &[Value]) -> Vec<Value> {
        let ty = |value: &Value| &self.types[value.index()];
        let candidates = match inst.op.flow() {
            Flow::Straight if inst.op.is(Trait::InPlace) => inst.args[..1].to_vec(),
            Flow::For | Flow::While => inst.args[control_counts(&inst.op).0..].to_vec(),
            // A branch or a callee may hand back an updated version of what it reads.
            Flow::If | Flow::Call(_) => {
                let results: IndexSet<_, FxBuildHasher> = inst.results.iter().map(ty).collect();
                reads.iter().filter(|value| results.contains(ty(value))).copied().collect()
            }
            Flow::Straight => return Vec::new(),
        };
        let tensors: IndexSet<_, FxBuildHasher> = candidates.into_iter().filter(|value| ty(value).rank() > 0).collect();
        tensors.into_iter().collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    New,
    Open,
    Placed,
}

/// A tensor that some instruction could update in place.
#[derive(Default)]
struct Contested {
    consumers_left: usize,
    /// The readers that have not been tried, the first one last.
    readers: Vec<usize>,
}

struct Frame {
    node: usize,
    /// How many of its needs, and then of the tensors that it consumes, have been dealt with.
    progress: usize,
}

/// A depth-first search with its own stack, since a chain of instructions may be as long as the region.
struct Search<'a> {
    nodes: &'a [Node],
    states: Vec<State>,
    /// For each node, the first effect that needs it; the number of nodes when only the region's results do.
    deadlines: Vec<usize>,
    /// The effect that is being placed.
    now: usize,
    contested: FxHashMap<Value, Contested>,
    /// For each node, what stopped the last attempt to place it early.
    obstacles: Vec<Option<usize>>,
    spare_steps: usize,
    order: Vec<usize>,
}

impl<'a> Search<'a> {
    /// `rank` orders the checks between two effects.
    fn order(nodes: &'a [Node], results: &[usize], rank: impl Fn(&Node) -> Vec<Key>) -> Vec<usize> {
        let mut deadlines = deadlines(nodes, results);
        let is_needed: Vec<_> = deadlines.iter().map(|&deadline| deadline != NEVER).collect();
        let mut checks = checks(nodes, &is_needed);
        checks.sort_by_cached_key(|&(effect, node)| (effect, rank(&nodes[node])));
        checks.iter().for_each(|&(effect, node)| deadlines[node] = effect);
        pass_deadlines_on(nodes, &mut deadlines);
        let mut search = Search {
            nodes,
            states: vec![State::New; nodes.len()],
            contested: contested(nodes, &deadlines),
            deadlines,
            now: 0,
            obstacles: vec![None; nodes.len()],
            spare_steps: WASTED_STEPS * nodes.len(),
            order: Vec::with_capacity(nodes.len()),
        };
        let mut checks = checks.into_iter().peekable();
        for effect in (0..nodes.len()).filter(|&node| nodes[node].has_effect).chain([nodes.len()]) {
            search.now = effect;
            nodes.get(effect).map_or(results, |node| &node.needs).iter().for_each(|&node| search.place(node));
            while let Some((_, check)) = checks.next_if(|&(deadline, _)| deadline == effect) {
                search.place(check);
            }
            if effect < nodes.len() {
                search.place(effect);
            }
        }
        advance_checks(nodes, search.order, &is_needed)
    }

    fn place(&mut self, root: usize) {
        let mut stack: Vec<Frame> = Vec::new();
        // Where on the stack each attempt to place a reader early begins.
        let mut attempts: Vec<usize> = Vec::new();
        let mut next = Some(root);
        loop {
            if let Some(node) = next.take().filter(|&node| self.states[node] != State::Placed) {
                if let Some((&start, obstacle)) = attempts.last().zip(self.obstacle(node)) {
                    self.give_up(stack.drain(start..), obstacle);
                } else {
                    self.states[node] = State::Open;
                    stack.push(Frame { node, progress: 0 });
                }
            }
            attempts.pop_if(|start| *start == stack.len());
            let Some(frame) = stack.last_mut() else { return };
            let Node { needs, consumes, .. } = &self.nodes[frame.node];
            if let Some(&need) = needs.get(frame.progress) {
                frame.progress += 1;
                next = Some(need);
            } else if let Some(tensor) = consumes.get(frame.progress - needs.len()) {
                next = self.next_reader(*tensor);
                frame.progress += usize::from(next.is_none());
                attempts.extend(next.map(|_| stack.len()));
            } else {
                self.finish(frame.node);
                stack.pop();
            }
        }
    }

    fn next_reader(&mut self, tensor: Value) -> Option<usize> {
        let tensor = self.contested.get_mut(&tensor)?;
        if tensor.consumers_left == 1 && self.spare_steps > 0 { tensor.readers.pop() } else { None }
    }

    /// What keeps the node from being placed before its first need.
    fn obstacle(&self, node: usize) -> Option<usize> {
        [Some(node), self.obstacles[node]].into_iter().flatten().find(|&other| match self.states[other] {
            State::New => {
                self.nodes[other].has_effect || (self.nodes[other].may_fail && self.deadlines[other] > self.now)
            }
            State::Open => true,
            State::Placed => false,
        })
    }

    fn give_up(&mut self, frames: impl Iterator<Item = Frame>, obstacle: usize) {
        for frame in frames {
            self.states[frame.node] = State::New;
            self.obstacles[frame.node] = Some(obstacle);
            self.spare_steps = self.spare_steps.saturating_sub(frame.progress + 1);
        }
    }

    fn finish(&mut self, node: usize) {
        self.states[node] = State::Placed;
        self.order.push(node);
        for tensor in &self.nodes[node].consumes {
            self.contested.entry(*tensor).and_modify(|tensor| tensor.consumers_left -= 1);
        }
    }
}

/// The deadline of a node that nothing needs.
const NEVER: usize = usize::MAX;

fn deadlines(nodes: &[Node], results: &[usize]) -> Vec<usize> {
    let own = |(index, node): (usize, &Node)| if node.has_effect { index } else { NEVER };
    let mut deadlines: Vec<_> = nodes.iter().enumerate().map(own).collect();
    results.iter().for_each(|&node| deadlines[node] = deadlines[node].min(nodes.len()));
    pass_deadlines_on(nodes, &mut deadlines);
    deadlines
}

fn pass_deadlines_on(nodes: &[Node], deadlines: &mut [usize]) {
    for (index, node) in nodes.iter().enumerate().rev() {
        node.needs.iter().for_each(|&need| deadlines[need] = deadlines[need].min(deadlines[index]));
    }
}

/// The nodes that run only for their checks, each with the position of the next effect in front.
fn checks(nodes: &[Node], is_needed: &[bool]) -> Vec<(usize, usize)> {
    let (mut checks, mut next_effect) = (Vec::new(), nodes.len());
    for (index, node) in nodes.iter().enumerate().rev() {
        if node.has_effect {
            next_effect = index;
        } else if node.keeps && !is_needed[index] {
            checks.push((next_effect, index));
        }
    }
    checks
}

/// Moves what only checks need up to its last operand, or to the effect before it. So it keeps no tensor alive for long,
/// and fails before the code that relied on it, such as its own derivative.
fn advance_checks(nodes: &[Node], mut order: Vec<usize>, is_needed: &[bool]) -> Vec<usize> {
    let (mut slots, mut last_effect) = (vec![0; nodes.len()], 0);
    for (position, &node) in (1..).zip(&order) {
        let earliest = || nodes[node].needs.iter().map(|&need| slots[need]).fold(last_effect, usize::max);
        slots[node] = if is_needed[node] { position } else { earliest() };
        if nodes[node].has_effect {
            last_effect = position;
        }
    }
    order.sort_by_key(|&node| slots[node]);
    order
}

fn contested(nodes: &[Node], deadlines: &[usize]) -> FxHashMap<Value, Contested> {
    let mut needed: Vec<_> = (0..nodes.len()).filter(|&node| deadlines[node] != NEVER).collect();
    let mut contested = FxHashMap::<Value, Contested>::default();
    for &tensor in needed.iter().flat_map(|&node| &nodes[node].consumes) {
        contested.entry(tensor).or_default().consumers_left += 1;
    }
    if !contested.is_empty() {
        needed.sort_by_key(|&node| nodes[node].key);
        for &node in needed.iter().rev() {
            for &value in &nodes[node].reads {
                contested.entry(value).and_modify(|tensor| tensor.readers.push(node));
            }
        }
    }
    contested
}
