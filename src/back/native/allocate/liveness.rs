//! Where each register holds a value that may still be needed.
//!
//! Instruction `i` reads at position `2i` and writes at `2i + 1`. Control flow is structured and every read follows a
//! write on all paths, so no dataflow analysis is needed: a register is live from its first mention to its last, or to
//! the end of the loops around the last that the first is not in. It is dead in front of a write that no jump gets past.

use crate::back::native::machine::{Access, Body, Inst, Label, Op, REAL_REGISTERS, RegSet};
use std::ops::Range;

/// Positions from the first up to, but without, the second.
pub type Span = (u32, u32);

/// The spans, which are sorted and apart, that overlap `span`.
pub fn overlapping(spans: &[Span], (start, end): Span) -> &[Span] {
    let rest = &spans[spans.partition_point(|span| span.1 <= start)..];
    &rest[..rest.partition_point(|span| span.0 < end)]
}

pub fn overlap(few: &[Span], many: &[Span]) -> bool {
    few.iter().any(|span| !overlapping(many, *span).is_empty())
}

pub fn clipped(spans: &[Span], within: Span) -> impl Iterator<Item = Span> {
    overlapping(spans, within).iter().map(move |span| (span.0.max(within.0), span.1.min(within.1)))
}

#[derive(Clone, Copy)]
pub struct Mention {
    pub inst: u32,
    pub access: Access,
}

/// For each register, the instructions that name it.
pub struct Mentions {
    all: Vec<Mention>,
    of_register: Vec<Range<usize>>,
}

impl Mentions {
    pub fn collect(body: &mut Body) -> Mentions {
        let mut counts = vec![0; body.registers.len()];
        body.insts.iter_mut().for_each(|inst| inst.regs_mut(|reg, _| counts[reg.index()] += 1));
        let mut total = 0;
        let place = |count: usize| {
            total += count;
            total - count..total - count
        };
        let mut of_register: Vec<Range<usize>> = counts.into_iter().map(place).collect();
        let mut all = vec![Mention { inst: 0, access: Access { reads: false, writes: false } }; total];
        for (index, inst) in (0..).zip(&mut body.insts) {
            inst.regs_mut(|reg, access| {
                let own = &mut of_register[reg.index()];
                if own.end == own.start || all[own.end - 1].inst != index {
                    own.end += 1;
                }
                let mention = &mut all[own.end - 1];
                mention.inst = index;
                mention.access.reads |= access.reads;
                mention.access.writes |= access.writes;
            });
        }
        Mentions { all, of_register }
    }

    pub fn of(&self, register: usize) -> &[Mention] {
        &self.all[self.of_register[register].clone()]
    }
}

/// The instructions `LoopEntry` and `LoopExit`, and the loop around them.
#[derive(Clone, Copy)]
pub struct Loop {
    pub entry: u32,
    pub exit: u32,
    pub parent: Option<usize>,
}

/// What an instruction is part of.
#[derive(Clone, Copy)]
pub struct Place {
    /// The first instruction of its basic block.
    pub block: u32,
    pub innermost: Option<usize>,
    /// The `Escape` that it comes under.
    pub escape: Option<u32>,
    /// From this instruction on, each path that does not return comes here.
    pub certain_from: u32,
}

pub struct Layout {
    pub loops: Vec<Loop>,
    pub places: Vec<Place>,
}

/// For each instruction, the one that may follow it other than the next, or else 0.
fn targets(body: &Body) -> Vec<u32> {
    let (mut targets, mut places, mut resumes) = (vec![0; body.insts.len()], vec![0; body.labels as usize], Vec::new());
    for (index, inst) in body.insts.iter().enumerate().rev() {
        match inst.op {
            Op::Label(Label(label)) => places[label as usize] = index as u32,
            Op::Jump(_, Label(label)) => targets[index] = places[label as usize],
            Op::Resume => resumes.push(index as u32),
            Op::Escape(Label(label)) | Op::Aside(Label(label)) => {
                (places[label as usize], targets[index]) = (index as u32, resumes.pop().expect("it ends"));
            }
            _ => {}
        }
    }
    targets
}

impl Layout {
    pub fn of(body: &Body) -> Layout {
        let (insts, targets) = (&body.insts, targets(body));
        // The jumps so far. Those that have landed are dropped when they come to the top.
        let mut jumps: Vec<u32> = Vec::new();
        let mut layout = Layout { loops: Vec::new(), places: Vec::with_capacity(insts.len()) };
        let mut place = Place { block: 0, innermost: None, escape: None, certain_from: 0 };
        for (index, inst) in (0..).zip(insts) {
            match inst.op {
                Op::LoopEntry => {
                    layout.loops.push(Loop { entry: index, exit: index, parent: place.innermost });
                    place.innermost = Some(layout.loops.len() - 1);
                }
                Op::LoopExit => {
                    let closed = &mut layout.loops[place.innermost.expect("a loop is open")];
                    (closed.exit, place.innermost) = (index, closed.parent);
                }
                Op::Escape(_) => place.escape = Some(index),
                Op::Resume => place.escape = None,
                _ => {}
            }
            while jumps.pop_if(|jump| targets[*jump as usize] <= index).is_some() {}
            place.certain_from = jumps.last().map_or(0, |jump| jump + 1);
            jumps.extend((targets[index as usize] > index).then_some(index));
            layout.places.push(place);
            if matches!(inst.op, Op::Jump(..) | Op::Return | Op::Label(_) | Op::LoopEntry | Op::LoopExit | Op::Resume) {
                place.block = index + 1;
            }
        }
        layout
    }

    pub fn place(&self, inst: u32) -> Place {
        self.places[inst as usize]
    }

    /// The loops around an instruction, from the inside out.
    pub fn loops_around(&self, inst: u32) -> impl Iterator<Item = usize> {
        std::iter::successors(self.place(inst).innermost, |inner| self.loops[*inner].parent)
    }

    /// Where a virtual register with these mentions is live.
    pub fn live_spans(&self, mentions: &[Mention]) -> Vec<Span> {
        let (Some(first), Some(last)) = (mentions.first(), mentions.last()) else { return Vec::new() };
        let end_of = |mention: &Mention| 2 * mention.inst + 1 + u32::from(mention.access.writes);
        // The end of the loops around a mention that the other instruction is not in.
        let end_apart_from = |mention: &Mention, other: u32| {
            let loops = self.loops_around(mention.inst).map(|around| self.loops[around]);
            let outermost = loops.take_while(|around| !(around.entry..around.exit).contains(&other)).last();
            outermost.map_or(end_of(mention), |outermost| 2 * outermost.exit)
        };
        let mut spans = Vec::new();
        let mut start = 2 * first.inst + u32::from(!first.access.reads);
        for pair in mentions.windows(2).filter(|pair| !pair[1].access.reads) {
            let write = pair[1].inst;
            spans.push((start, end_apart_from(&pair[0], write).max(2 * self.place(write).certain_from)));
            start = 2 * write + 1;
        }
        spans.push((start, end_apart_from(last, first.inst)));
        spans
    }
}

/// Where each real register is taken by the instructions themselves: from a write to the last read of it.
pub fn fixed_spans(insts: &mut [Inst]) -> [Vec<Span>; REAL_REGISTERS] {
    let mut spans: [Vec<Span>; REAL_REGISTERS] = std::array::from_fn(|_| Vec::new());
    let mut is_saved = false;
    for (index, inst) in (0..).zip(insts) {
        is_saved = inst.op == Op::Save || is_saved && inst.op != Op::Restore;
        let (mut reads, mut writes) = (inst.reads, inst.writes);
        inst.regs_mut(|reg, access| {
            if reg.is_real() {
                reads |= RegSet::from(access.reads) << reg.0;
                writes |= RegSet::from(access.writes) << reg.0;
            }
        });
        if is_saved || reads | writes == 0 {
            continue;
        }
        for (reg, spans) in spans.iter_mut().enumerate() {
            if reads >> reg & 1 != 0 {
                let start = spans.pop().map_or(0, |span| span.0);
                spans.push((start, 2 * index + 1));
            }
            if writes >> reg & 1 != 0 {
                spans.push((2 * index + 1, 2 * index + 2));
            }
        }
    }
    spans
}
