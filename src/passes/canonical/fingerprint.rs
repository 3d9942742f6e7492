//! Sort keys for values that follow from the dataflow alone: not from ids, names of helpers, the order of pure
//! instructions, of commutative operands or of carried values.
//!
//! Keys only ever decide an order. A collision can give two spellings of a program different hashes, but no wrong code.

use super::control_counts;
use crate::ir::{Attr, CallGraph, Flow, Function, IRModule, Inst, LargeConstants, Op, Padding, Region, Type, Value};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;

/// How often, at most, what loops carry is fed back to tell their parameters apart.
const MAX_ROUNDS: usize = 8;

/// Deeper computations sort first, then parameters in their order, then constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    height: Reverse<u32>,
    /// How the value is computed.
    origin: Print,
    /// How it is used, which tells equal computations apart.
    uses: Print,
}

/// By value.
pub struct Keys(Vec<Key>);

impl Keys {
    pub fn of(&self, value: Value) -> Key {
        self.0[value.index()]
    }
}

/// The keys of each function.
pub fn keys(module: &IRModule) -> Vec<Keys> {
    let (graph, constants) = (CallGraph::new(module), LargeConstants::new(module));
    let mut functions = vec![Print::default(); module.functions.len()];
    let mut keys: Vec<_> = module.functions.iter().map(|_| Keys(Vec::new())).collect();
    for group in graph.groups() {
        // Functions that call each other first see one another as blanks.
        for _ in 0..if graph.is_recursive(group[0]) { 2 } else { 1 } {
            let context = Context { graph: &graph, constants: &constants, functions: &functions };
            let done: Vec<_> = group.iter().map(|&id| Walker::run(context, module.function(id))).collect();
            for (id, (print, own)) in group.iter().zip(done) {
                (functions[id.index()], keys[id.index()]) = (print, own);
            }
        }
    }
    keys
}

/// A hash of our own, since its values must be the same on every machine and in every release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Print(u64);

impl Print {
    fn word(self, word: u64) -> Print {
        let mut mixed = (self.0.rotate_left(23) ^ 0x9e37_79b9_7f4a_7c15).wrapping_mul(0xd6e8_feb8_6659_fd93) ^ word;
        mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
        Print(mixed ^ (mixed >> 29))
    }

    fn with(self, other: Print) -> Print {
        self.word(other.0)
    }

    fn at(self, position: usize) -> Print {
        self.word(position as u64)
    }

    /// Combines in a way that ignores order.
    fn plus(self, other: Print) -> Print {
        Print(self.0.wrapping_add(other.0))
    }

    fn ints(self, ints: impl ExactSizeIterator<Item = i64>) -> Print {
        let start = self.at(ints.len());
        ints.fold(start, |print, int| print.word(int as u64))
    }

    fn bytes(self, bytes: &[u8]) -> Print {
        let word = |chunk: &[u8]| chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        bytes.chunks(8).map(word).fold(self.at(bytes.len()), Print::word)
    }

    fn ty(self, ty: &Type) -> Print {
        self.bytes(ty.dtype.name().as_bytes()).ints(ty.shape.iter().map(|extent| extent.unwrap_or(-1)))
    }
}

#[derive(Clone, Copy)]
struct Context<'a> {
    graph: &'a CallGraph,
    constants: &'a LargeConstants,
    functions: &'a [Print],
}

impl Context<'_> {
    fn op(self, op: &Op) -> Print {
        op.attrs().iter().fold(Print::default().bytes(op.name().as_bytes()), |print, (_, attr)| match attr {
            Attr::Bool(value) => print.word(u64::from(*value)),
            Attr::Int(value) => print.word(*value as u64),
            Attr::Ints(values) => print.ints(values.iter().copied()),
            Attr::Extents(extents) => print.ints(extents.iter().map(|extent| extent.unwrap_or(-1))),
            Attr::Texts(texts) => texts.iter().fold(print, |print, text| print.bytes(text.as_bytes())),
            Attr::DType(dtype) => print.bytes(dtype.name().as_bytes()),
            Attr::Padding(Padding::Same) => print,
            Attr::Padding(Padding::Explicit(pads)) => print.ints(pads.as_flattened().iter().copied()),
            Attr::Tensor(tensor) => {
                self.constants.rank(tensor).map_or_else(|| print.bytes(tensor.bytes()), |rank| print.at(rank))
            }
            Attr::Func(callee) => print.with(self.functions[callee.index()]),
        })
    }
}

struct Walker<'a> {
    context: Context<'a>,
    function: &'a Function,
    keys: Vec<Key>,
    /// The origins of the carried values in this round.
    carried: Vec<Print>,
}

impl<'a> Walker<'a> {
    /// Gives a print of the whole function, and its keys.
    fn run(context: Context<'a>, function: &'a Function) -> (Print, Keys) {
        let mut walker =
            Walker { context, function, keys: vec![Key::default(); function.types.len()], carried: vec![] };
        let body = &function.body;
        for (position, &param) in body.params.iter().enumerate() {
            walker.define(param, 1, Print(position as u64));
        }
        let (mut effects, mut distinct) = (None, 0);
        for _ in 0..MAX_ROUNDS {
            effects = walker.forward(body, 0);
            let count = walker.carried.len();
            let before = std::mem::replace(&mut distinct, FxHashSet::from_iter(walker.carried.drain(..)).len());
            if distinct == count || distinct == before {
                break;
            }
        }
        for (position, &result) in body.results.iter().enumerate() {
            walker.add_use(result, Print::default().at(position));
        }
        walker.backward(body, Print::default());

        let name = if function.signature.is_some() { function.name.as_bytes() } else { &[] };
        let start = effects.unwrap_or_default().bytes(name);
        let print = body.params.iter().fold(start, |print, &param| print.ty(function.ty(param)));
        (walker.with_origins(print, &body.results), Keys(walker.keys))
    }

    fn origin(&self, value: Value) -> Print {
        self.keys[value.index()].origin
    }

    fn with_origins(&self, start: Print, values: &[Value]) -> Print {
        values.iter().fold(start, |print, &value| print.with(self.origin(value)))
    }

    fn define(&mut self, value: Value, height: u32, origin: Print) {
        self.keys[value.index()] = Key { height: Reverse(height), origin, uses: Print::default() };
    }

    /// Finds heights and origins, and gives a print of the region's effects, if it has any.
    fn forward(&mut self, region: &Region, depth: usize) -> Option<Print> {
        let mut effects: Option<Print> = None;
        for inst in &region.insts {
            let mut own = self.context.op(&inst.op);
            let mut has_effect = inst.regions.is_empty() && self.context.graph.has_effect(inst);
            if inst.op.is_commutative() {
                own = own.with(self.origin(inst.args[0])).plus(own.with(self.origin(inst.args[1])));
            } else if inst.regions.is_empty() {
                own = self.with_origins(own, &inst.args);
            } else {
                own = self.with_origins(own.at(depth), &inst.args[..control_counts(&inst.op).0]);
                self.define_params(inst, own);
                for inner in &inst.regions {
                    let inner_effects = self.forward(inner, depth + 1);
                    has_effect |= inner_effects.is_some();
                    own = own.with(inner_effects.unwrap_or_default());
                }
            }
            if has_effect {
                own = own.with(effects.unwrap_or_default());
                effects = Some(own);
            }
            self.define_results(inst, own);
        }
        effects
    }

    /// A carried value is known by where it starts, and by what the last round found its result to be.
    fn define_params(&mut self, inst: &Inst, own: Print) {
        let (operands, indices) = control_counts(&inst.op);
        for (position, region) in inst.regions.iter().enumerate() {
            region.params[..indices].iter().for_each(|&index| self.define(index, 1, own));
            for (slot, &param) in region.params[indices..].iter().enumerate() {
                let origin = self.with_origins(own.at(position), &[inst.args[operands + slot], inst.results[slot]]);
                self.carried.push(origin);
                self.define(param, 1, origin);
            }
        }
    }

    fn define_results(&mut self, inst: &Inst, own: Print) {
        let inputs = inst.args.iter().chain(inst.regions.iter().flat_map(|region| &region.results));
        let height = inputs.map(|input| self.keys[input.index()].height.0 + 1).max().unwrap_or(0);
        for (slot, &result) in inst.results.iter().enumerate() {
            let yielded = |region: usize| inst.regions[region].results[slot];
            let origin = match inst.op.flow() {
                Flow::If => self.with_origins(own, &[yielded(0), yielded(1)]),
                Flow::For => self.with_origins(own, &[inst.regions[0].params[1 + slot], yielded(0)]),
                Flow::While => {
                    self.with_origins(own, &[inst.regions[0].results[0], inst.regions[1].params[slot], yielded(1)])
                }
                Flow::Straight | Flow::Call(_) => own.at(slot),
            };
            self.define(result, height, origin.ty(self.function.ty(result)));
        }
    }

    fn add_use(&mut self, value: Value, print: Print) {
        let uses = &mut self.keys[value.index()].uses;
        *uses = uses.plus(print);
    }

    fn whole(&self, value: Value) -> Print {
        self.origin(value).with(self.keys[value.index()].uses)
    }

    fn backward(&mut self, region: &Region, mut effects: Print) {
        for inst in region.insts.iter().rev().filter(|inst| inst.op != Op::Keep) {
            let mut own = inst.results.iter().fold(Print::default(), |own, &result| own.plus(self.whole(result)));
            if inst.results.is_empty() && self.context.graph.has_effect(inst) {
                effects = effects.with(self.context.op(&inst.op));
                own = effects;
            }
            let plain = if inst.regions.is_empty() { inst.args.len() } else { control_counts(&inst.op).0 };
            for (position, &arg) in inst.args[..plain].iter().enumerate() {
                self.add_use(arg, own.at(if inst.op.is_commutative() { 0 } else { position }));
            }
            self.backward_regions(inst, own);
            for (&initial, &result) in inst.args[plain..].iter().zip(&inst.results) {
                self.add_use(initial, self.whole(result));
            }
        }
    }

    fn backward_regions(&mut self, inst: &Inst, own: Print) {
        for (position, inner) in inst.regions.iter().enumerate() {
            let is_condition = inst.op == Op::While && position == 0;
            for (slot, &yielded) in inner.results.iter().enumerate() {
                self.add_use(yielded, if is_condition { own } else { self.whole(inst.results[slot]) }.at(position));
            }
            self.backward(inner, own.at(position));
            for (&param, &result) in inner.params[control_counts(&inst.op).1..].iter().zip(&inst.results) {
                self.add_use(result, self.whole(param));
            }
        }
    }
}
