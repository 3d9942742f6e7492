//! Register allocation, by priority.
//!
//! A *bundle* is a stretch of a virtual register's life that stays in one real register. The bundles that are used
//! most for their length choose first, and may evict lighter ones. One that finds no room gets a place in memory and
//! falls into smaller bundles: one for each loop directly inside it, and one for each run of mentions in a block. Runs
//! are halved, down to one instruction, which takes its operand from memory if it can and evicts anything if it cannot.
//! Outside its bundles a value is in memory, so they never have to agree on a register.

mod coalesce;
mod fuse;
mod liveness;
mod rewrite;

use super::forms::{forms, promoted};
use super::machine::{Arg, Body, CALLER_SAVED, Class, Inst, Op, REAL_REGISTERS, Reg, Register};
use liveness::{Layout, Mention, Mentions, Span, clipped, overlap};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// In order of preference: those that a function need not save come first. `rsp` and `rbp` are left out.
const GENERAL: [u32; 14] = [0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 12, 13, 14, 15];
const VECTOR: [u32; 16] = [16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31];
/// What only AVX-512's encoding can name. That is longer, unless an instruction needs it anyway.
const UPPER_VECTOR: [u32; 16] = [32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47];
/// Added to each bundle's length, so that among short ones the number of uses counts most.
const LENGTH_BIAS: f32 = 16.0;

/// Replaces every virtual register with a real one or with memory.
pub fn allocate(body: &mut Body) {
    fuse::fuse(body);
    let layout = Layout::of(body);
    let mentions = Mentions::collect(body);
    let everywhere = (0, 2 * body.insts.len() as u32);
    let spans_of = |register: usize| match body.registers[register].constant {
        _ if register < REAL_REGISTERS => Vec::new(),
        Some(_) => vec![everywhere],
        None => layout.live_spans(mentions.of(register)),
    };
    let mut spans: Vec<Vec<Span>> = (0..body.registers.len()).map(spans_of).collect();
    coalesce::coalesce(body, &mut spans);

    let mentions = Mentions::collect(body);
    let files = liveness::fixed_spans(&mut body.insts).map(|fixed| {
        let (fixed_in_escapes, fixed) = fixed.into_iter().partition(|span| layout.place(span.0 / 2).escape.is_some());
        Occupancy { fixed, fixed_in_escapes, bundles: BTreeMap::new() }
    });
    let folded = vec![false; body.insts.len()];
    let mut allocator = Allocator {
        body,
        layout: &layout,
        spans: &spans,
        files,
        folded,
        bundles: Vec::new(),
        queue: BinaryHeap::new(),
    };
    for register in REAL_REGISTERS..spans.len() {
        if !mentions.of(register).is_empty() {
            allocator.add(Reg(register as u32), mentions.of(register), Scope::Whole);
        }
    }
    while let Some((_, Reverse(bundle))) = allocator.queue.pop() {
        allocator.place(bundle);
    }
    let saves = (0..).zip(&body.insts).filter(|(_, inst)| inst.op == Op::Save);
    let saved = saves.map(|(inst, _)| (inst, allocator.exposed_at(inst))).collect();
    let bundles = allocator.bundles;
    rewrite::rewrite(body, &layout, &spans, &bundles, saved);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Whole,
    /// It is loaded at the entry of this loop, and stored at the exit.
    Loop(usize),
    /// It is loaded before the first mention, and stored after the last write.
    Run,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Location {
    /// It is waiting, or has fallen into smaller bundles.
    None,
    Register(Reg),
    /// The one instruction that mentions it works on memory.
    Memory,
}

struct Bundle<'a> {
    reg: Reg,
    mentions: &'a [Mention],
    scope: Scope,
    spans: Vec<Span>,
    weight: f32,
    location: Location,
}

/// When one real register is taken.
struct Occupancy {
    fixed: Vec<Span>,
    /// These matter only to values that the same escape needs, since nothing runs after it.
    fixed_in_escapes: Vec<Span>,
    /// From the start of a span to its end and its bundle.
    bundles: BTreeMap<u32, (u32, usize)>,
}

impl Occupancy {
    fn occupants(&self, spans: &[Span]) -> impl Iterator<Item = usize> {
        spans.iter().flat_map(|&(start, end)| {
            self.bundles.range(..end).rev().take_while(move |(_, held)| held.0 > start).map(|(_, held)| held.1)
        })
    }
}

struct Allocator<'a, 'b> {
    body: &'b Body,
    layout: &'b Layout,
    spans: &'b [Vec<Span>],
    files: [Occupancy; REAL_REGISTERS],
    /// The instructions that were given their one memory operand.
    folded: Vec<bool>,
    bundles: Vec<Bundle<'a>>,
    /// By the bits of the weight, which order as the weight does.
    queue: BinaryHeap<(u32, Reverse<usize>)>,
}

impl<'a> Allocator<'a, '_> {
    /// Whether the register's place in memory may stand for it in this instruction.
    fn can_fold(&self, reg: Reg, mention: Mention) -> bool {
        let inst = &self.body.insts[mention.inst as usize];
        let Register { class, constant } = self.body.registers[reg.index()];
        let fits = |bytes: u8| match constant {
            Some(constant) => constant.memory().is_some(),
            None if mention.access.writes => bytes == class.bytes(),
            None => bytes <= class.bytes(),
        };
        !self.folded[mention.inst as usize]
            && (inst.as_move().is_some() || memory_operand_bytes(inst, reg).is_some_and(fits))
    }

    fn frequency(&self, inst: u32) -> f32 {
        self.body.insts[inst as usize].frequency
    }

    /// What it costs to have no register.
    fn cost(&self, reg: Reg, mention: Mention) -> f32 {
        let factor = match mention.access {
            access if access.writes => 2.0 + f32::from(access.reads),
            _ if self.can_fold(reg, mention) => 0.5,
            _ => 1.0,
        };
        factor * self.frequency(mention.inst)
    }

    fn add(&mut self, reg: Reg, mentions: &'a [Mention], scope: Scope) {
        let (first, last) = (mentions[0], mentions[mentions.len() - 1]);
        let (extent, worthwhile) = match scope {
            Scope::Whole => ((0, u32::MAX), self.body.registers[reg.index()].constant.is_none()),
            Scope::Loop(around) => {
                let liveness::Loop { entry, exit, .. } = self.layout.loops[around];
                let uses: f32 = mentions.iter().map(|mention| self.frequency(mention.inst)).sum();
                ((2 * entry, 2 * exit + 2), uses > self.frequency(entry))
            }
            Scope::Run => {
                let start = 2 * first.inst + u32::from(!first.access.reads);
                ((start, 2 * last.inst + 1 + u32::from(last.access.writes)), true)
            }
        };
        if !worthwhile {
            return self.split(reg, mentions, scope);
        }
        let spans: Vec<Span> = clipped(&self.spans[reg.index()], extent).collect();
        let mut bundle = Bundle { reg, mentions, scope, spans, weight: f32::INFINITY, location: Location::None };
        if scope != Scope::Run || mentions.len() > 1 {
            let length: u32 = bundle.spans.iter().map(|span| span.1 - span.0).sum();
            let cost: f32 = mentions.iter().map(|mention| self.cost(reg, *mention)).sum();
            bundle.weight = cost / (length as f32 + LENGTH_BIAS);
        } else if self.can_fold(reg, first) {
            self.folded[first.inst as usize] = true;
            bundle.location = Location::Memory;
        }
        if bundle.location == Location::None {
            self.queue.push((bundle.weight.to_bits(), Reverse(self.bundles.len())));
        }
        self.bundles.push(bundle);
    }

    fn split(&mut self, reg: Reg, mentions: &'a [Mention], scope: Scope) {
        if scope == Scope::Run {
            assert!(mentions.len() > 1, "one instruction needs more registers than there are");
            let (left, right) = mentions.split_at(cut(mentions));
            return [left, right].into_iter().for_each(|half| self.add(reg, half, Scope::Run));
        }
        let layout = self.layout;
        let inside = |mention: &Mention| {
            layout.loops_around(mention.inst).take_while(|around| scope != Scope::Loop(*around)).last()
        };
        let together = |a: &Mention, b: &Mention| match (inside(a), inside(b)) {
            (None, None) => b.access.reads && layout.place(a.inst).block == layout.place(b.inst).block,
            (a, b) => a == b,
        };
        for part in mentions.chunk_by(together) {
            self.add(reg, part, inside(&part[0]).map_or(Scope::Run, Scope::Loop));
        }
    }

    /// The real registers that a bundle begins as a copy of, or ends up copied to.
    fn hints(&self, bundle: &Bundle) -> impl Iterator<Item = Reg> {
        let ends = [bundle.mentions[0], bundle.mentions[bundle.mentions.len() - 1]];
        let moves = ends.into_iter().filter_map(|mention| self.body.insts[mention.inst as usize].as_move());
        moves.map(|(to, from)| to.min(from)).filter(|reg| GENERAL.contains(&reg.0) || VECTOR.contains(&reg.0))
    }

    /// The parts of escapes in which a bundle is still needed.
    fn needed_in_escapes(&self, bundle: &Bundle) -> Vec<Span> {
        let escape = |mention: &Mention| self.layout.place(mention.inst).escape;
        let lasts = bundle.mentions.chunk_by(|a, b| escape(a) == escape(b)).filter_map(<[Mention]>::last);
        let extents =
            lasts.filter_map(|last| Some((2 * escape(last)?, 2 * last.inst + 1 + u32::from(last.access.writes))));
        extents.flat_map(|extent| clipped(&bundle.spans, extent)).collect()
    }

    /// The registers that all of a bundle's instructions can name, in order of preference.
    fn file(&self, bundle: &Bundle) -> [&'static [u32]; 2] {
        let reaches_upper = |mention: &Mention| match self.body.insts[mention.inst as usize].op {
            Op::Read(code) | Op::Write(code) | Op::Modify(code) => promoted(code).is_some(),
            _ => true,
        };
        match self.body.registers[bundle.reg.index()].class {
            Class::General => [&GENERAL, &[]],
            _ if !self.body.has_avx512 || !bundle.mentions.iter().all(reaches_upper) => [&VECTOR, &[]],
            Class::Vector(64) => [&UPPER_VECTOR, &VECTOR],
            Class::Vector(_) => [&VECTOR, &UPPER_VECTOR],
        }
    }

    /// A free register, or else the one whose occupants are lightest, if they are lighter than the bundle.
    fn choose(&self, bundle: &Bundle) -> Option<Reg> {
        let file = self.file(bundle);
        let in_escapes = self.needed_in_escapes(bundle);
        let allowed = |reg: &Reg| {
            let Occupancy { fixed, fixed_in_escapes, .. } = &self.files[reg.index()];
            !overlap(&bundle.spans, fixed) && !overlap(&in_escapes, fixed_in_escapes)
        };
        let candidates = || file.into_iter().flatten().copied().map(Reg);
        let is_free = |reg: &Reg| self.files[reg.index()].occupants(&bundle.spans).next().is_none() && allowed(reg);
        if let Some(free) = self.hints(bundle).chain(candidates()).find(is_free) {
            return Some(free);
        }
        let (mut best, mut limit) = (None, bundle.weight);
        for reg in candidates().filter(allowed) {
            let mut weights = self.files[reg.index()].occupants(&bundle.spans).map(|other| self.bundles[other].weight);
            if let Some(heaviest) =
                weights.try_fold(0.0, |most: f32, weight| (weight < limit).then(|| most.max(weight)))
            {
                (best, limit) = (Some(reg), heaviest);
            }
        }
        best
    }

    /// The registers in use at this instruction that a call would overwrite, each with the bytes in it.
    fn exposed_at(&self, inst: u32) -> Vec<(Reg, u8)> {
        let exposed = |reg: Reg| {
            let bundle = self.files[reg.index()].occupants(&[(2 * inst, 2 * inst + 1)]).next()?;
            Some((reg, self.body.registers[self.bundles[bundle].reg.index()].class.bytes()))
        };
        (0..REAL_REGISTERS as u32).filter(|reg| CALLER_SAVED >> reg & 1 != 0).map(Reg).filter_map(exposed).collect()
    }

    fn place(&mut self, index: usize) {
        let bundle = &self.bundles[index];
        let Some(reg) = self.choose(bundle) else { return self.split(bundle.reg, bundle.mentions, bundle.scope) };
        let file = &mut self.files[reg.index()];
        for other in file.occupants(&bundle.spans).collect::<Vec<_>>() {
            let evicted = &mut self.bundles[other];
            if std::mem::replace(&mut evicted.location, Location::None) != Location::None {
                evicted.spans.iter().for_each(|span| _ = file.bundles.remove(&span.0));
                self.queue.push((evicted.weight.to_bits(), Reverse(other)));
            }
        }
        let bundle = &mut self.bundles[index];
        file.bundles.extend(bundle.spans.iter().map(|&(start, end)| (start, (end, index))));
        bundle.location = Location::Register(reg);
    }
}

/// The one place where `reg` stands, in an instruction that has no memory operand yet.
fn place_for_memory(inst: &Inst, reg: Reg) -> Option<usize> {
    let mut places = (0..inst.args.len()).filter(|place| inst.args[*place] == Arg::Reg(reg));
    let has_memory = inst.args.iter().any(|arg| matches!(arg, Arg::Mem(_)));
    places.next().filter(|_| places.next().is_none() && !has_memory)
}

/// The bytes that the instruction would touch with memory in place of `reg`, if it has such a form.
fn memory_operand_bytes(inst: &Inst, reg: Reg) -> Option<u8> {
    let place = place_for_memory(inst, reg)?;
    match inst.op {
        Op::Read(code) | Op::Write(code) | Op::Modify(code) => forms(code)[place].memory_bytes,
        Op::Fma([code, ..]) if place > 0 => forms(code)[2].memory_bytes,
        Op::Call => Some(8),
        _ => None,
    }
}

/// Where to cut a run: at its widest gap, but not near the ends of a long one, which would take quadratic time.
fn cut(mentions: &[Mention]) -> usize {
    let margin = mentions.len() / 8;
    let gap = |at: &usize| mentions[*at].inst - mentions[at - 1].inst;
    (1 + margin..mentions.len() - margin).max_by_key(gap).unwrap_or(1)
}
