//! From a pattern to a deterministic automaton.
//!
//! The automaton reads the match, then a mark, and then the rest of the text, which only look-ahead cares about. A state
//! is a set of threads. Each stands at a node of the pattern, and carries the state of all that must not follow.

use super::bytes::Bytes;
use super::{Count, Pattern};
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, World};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

const MAX_NODES: usize = 100_000;
const MAX_STATES: usize = 20_000;
/// How often a thread may be moved, in all.
const MAX_STEPS: usize = 10_000_000;

pub type State = usize;
/// It accepts nothing, and the next everything.
pub const DEAD: State = 0;
pub const CERTAIN: State = 1;

pub struct Automaton {
    /// The symbol of each byte but zero, which ends a text. The mark comes after them all.
    pub symbols: [usize; 256],
    pub start: State,
    /// By state and symbol.
    pub next: Vec<Vec<State>>,
    /// Whether the text may end there.
    pub accepts: Vec<bool>,
}

#[derive(Clone, Copy)]
enum Node {
    /// The match, or what a look-ahead forbids, is complete.
    Done,
    Mark,
    Byte(Bytes, usize),
    Split(usize, usize),
    NotAhead {
        forbidden: usize,
        then: usize,
    },
}

const DONE: usize = 0;
const MARK: usize = 1;

/// A node, and the state that must not accept the text from here on.
type Thread = (usize, State);

struct Subsets<'w> {
    world: &'w mut World,
    nodes: Vec<Node>,
    states: IndexSet<Vec<Thread>, FxBuildHasher>,
    /// The state that each look-ahead starts in, by its first node.
    starts: FxHashMap<usize, State>,
    moves: FxHashMap<(State, u8), State>,
    steps: usize,
}

impl Automaton {
    pub fn new(world: &mut World, pattern: Def) -> Built<Automaton> {
        let (nodes, states) = (vec![Node::Done, Node::Mark], IndexSet::from_iter([vec![], vec![(DONE, DEAD)]]));
        let (starts, moves) = Default::default();
        let mut subsets = Subsets { world, nodes, states, starts, moves, steps: 0 };
        let first = subsets.compile(pattern, MARK)?;
        let (symbols, examples) = subsets.alphabet();
        let mut reached = IndexSet::<State, FxBuildHasher>::from_iter([DEAD, CERTAIN]);
        let (start, mut next) = (reached.insert_full(subsets.start(first)?).0, Vec::new());
        while let Some(&state) = reached.get_index(next.len()) {
            let mut row = examples.iter().map(|&byte| subsets.step(state, byte)).collect::<Built<Vec<_>>>()?;
            row.push(subsets.mark(state)?);
            next.push(row.into_iter().map(|state| reached.insert_full(state).0).collect());
        }
        // A thread's state is older than the state that the thread is in.
        let mut accepts = Vec::<bool>::new();
        for threads in &subsets.states {
            accepts.push(threads.iter().any(|&(node, forbidden)| node == DONE && !accepts[forbidden]));
        }
        Ok(Automaton { symbols, start, next, accepts: reached.iter().map(|&state| accepts[state]).collect() })
    }
}

impl Subsets<'_> {
    fn within(&self, count: usize, limit: usize, what: &str) -> Built<()> {
        let error =
            || self.world.error(Code::LIMIT, format!("the automaton of this pattern takes more than {limit} {what}"));
        if count > limit { Err(error()) } else { Ok(()) }
    }

    fn add(&mut self, node: Node) -> Built<usize> {
        self.nodes.push(node);
        self.within(self.nodes.len(), MAX_NODES, "operators").map(|()| self.nodes.len() - 1)
    }

    /// The node that matches `pattern` and goes on at `then`.
    fn compile(&mut self, pattern: Def, then: usize) -> Built<usize> {
        let Some(known) = Pattern::of(self.world, pattern)? else {
            let message = format!("the pattern `{}` is not known at compile time", self.world.show(pattern));
            let error = self.world.error(Code::UNSUPPORTED, message);
            return Err(error.note("a pattern is made of `%regex` operators and constant bytes"));
        };
        let node = match known {
            Pattern::Empty => return Ok(then),
            Pattern::Class(bytes) => Node::Byte(bytes, then),
            Pattern::Sequence([first, second]) => {
                return self.compile(second, then).and_then(|second| self.compile(first, second));
            }
            Pattern::Either([a, b]) => Node::Split(self.compile(a, then)?, self.compile(b, then)?),
            Pattern::Repeat(Count::Optional, body) => Node::Split(self.compile(body, then)?, then),
            Pattern::Repeat(count, body) => {
                let again = self.add(Node::Done)?;
                let body = self.compile(body, again)?;
                self.nodes[again] = Node::Split(body, then);
                return Ok(if count == Count::Plus { body } else { again });
            }
            Pattern::NotAhead(body) => Node::NotAhead { forbidden: self.compile(body, DONE)?, then },
        };
        self.add(node)
    }

    /// Bytes that no node tells apart are one symbol. Gives each byte's, and a byte for each.
    fn alphabet(&self) -> ([usize; 256], Vec<u8>) {
        let sets =
            self.nodes.iter().filter_map(|node| if let Node::Byte(bytes, _) = node { Some(*bytes) } else { None });
        let sets: FxHashSet<_> = sets.collect();
        let (mut kinds, mut examples) = (IndexSet::new(), Vec::new());
        let symbols = std::array::from_fn(|byte| {
            let byte = byte.max(1) as u8;
            let (symbol, is_new) = kinds.insert_full(Vec::from_iter(sets.iter().map(|set| set.contains(byte))));
            examples.extend(is_new.then_some(byte));
            symbol
        });
        (symbols, examples)
    }

    fn spend(&mut self, steps: usize) -> Built<()> {
        self.steps += steps;
        self.within(self.steps, MAX_STEPS, "steps to build")
    }

    fn state(&mut self, mut threads: Vec<Thread>) -> Built<State> {
        self.spend(threads.len() + 1)?;
        threads.sort_unstable();
        threads.dedup();
        let state = if threads.first() == Some(&(DONE, DEAD)) { CERTAIN } else { self.states.insert_full(threads).0 };
        self.within(state, MAX_STATES, "states").map(|()| state)
    }

    fn start(&mut self, node: usize) -> Built<State> {
        if let Some(&state) = self.starts.get(&node) {
            return Ok(state);
        }
        self.settle(vec![(node, DEAD)]).inspect(|&state| _ = self.starts.insert(node, state))
    }

    /// Moves threads on until each waits for a symbol.
    fn settle(&mut self, mut waiting: Vec<Thread>) -> Built<State> {
        let (mut seen, mut settled) = (FxHashSet::default(), Vec::new());
        while let Some(thread @ (node, carried)) = waiting.pop() {
            if carried == CERTAIN || !seen.insert(thread) {
                continue;
            }
            self.spend(1)?;
            match self.nodes[node] {
                Node::Split(a, b) => waiting.extend([(a, carried), (b, carried)]),
                Node::NotAhead { forbidden, then } => {
                    let more = self.start(forbidden)?;
                    waiting.push((then, self.state([&self.states[carried][..], &self.states[more]].concat())?));
                }
                Node::Done | Node::Mark | Node::Byte(..) => settled.push(thread),
            }
        }
        self.state(settled)
    }

    fn step(&mut self, state: State, byte: u8) -> Built<State> {
        self.spend(self.states[state].len())?;
        let mut moved = Vec::new();
        for position in 0..self.states[state].len() {
            let (node, carried) = self.states[state][position];
            match self.nodes[node] {
                Node::Done => moved.push((DONE, self.step_carried(carried, byte)?)),
                Node::Byte(bytes, then) if bytes.contains(byte) => {
                    moved.push((then, self.step_carried(carried, byte)?))
                }
                _ => {}
            }
        }
        self.settle(moved)
    }

    fn step_carried(&mut self, state: State, byte: u8) -> Built<State> {
        if let Some(&next) = self.moves.get(&(state, byte)) {
            return Ok(next);
        }
        self.step(state, byte).inspect(|&next| _ = self.moves.insert((state, byte), next))
    }

    fn mark(&mut self, state: State) -> Built<State> {
        let marked = self.states[state].iter().filter(|(node, _)| *node == MARK);
        self.state(marked.map(|&(_, carried)| (DONE, carried)).collect())
    }
}
