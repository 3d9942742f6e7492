//! Merges virtual registers that are copied to one another and never live at once.

use super::liveness::{Span, overlap};
use crate::back::native::machine::{Arg, Base, Body, Inst, Mem, Op, Reg};
use iced_x86::Code;

/// The positions of a few instructions.
const BRIEF: u32 = 8;

/// Renames the registers in the instructions, and joins their spans.
pub fn coalesce(body: &mut Body, spans: &mut [Vec<Span>]) {
    let mut parents: Vec<Reg> = (0..body.registers.len() as u32).map(Reg).collect();
    for (a, b) in candidates(body, spans) {
        let (a, b) = (representative(&mut parents, a), representative(&mut parents, b));
        let (small, large) = if spans[a.index()].len() < spans[b.index()].len() { (a, b) } else { (b, a) };
        if a == b || overlap(&spans[small.index()], &spans[large.index()]) {
            continue;
        }
        for span in std::mem::take(&mut spans[small.index()]) {
            insert(&mut spans[large.index()], span);
        }
        parents[small.index()] = large;
        let class = body.registers[small.index()].class;
        let kept = &mut body.registers[large.index()].class;
        if class.bytes() > kept.bytes() {
            *kept = class;
        }
    }
    for inst in &mut body.insts {
        inst.regs_mut(|reg, _| *reg = representative(&mut parents, *reg));
        if inst.as_move().is_some_and(|(to, from)| to == from) {
            *inst = Inst::new(Op::Nothing, &[]);
        }
        add_in_place(inst);
    }
}

/// The result and the two terms of a `lea` that only adds.
fn as_sum(inst: &Inst) -> Option<(Reg, Reg, Arg)> {
    let Inst { op: Op::Write(Code::Lea_r64_m), args: [Arg::Reg(sum), Arg::Mem(memory), ..], .. } = *inst else {
        return None;
    };
    match memory {
        Mem { base: Base::Reg(base), index: None, offset } => Some((sum, base, Arg::Imm(offset.into()))),
        Mem { base: Base::Reg(base), index: Some((index, 1)), offset: 0 } => Some((sum, base, index.into())),
        _ => None,
    }
}

/// Unlike `lea`, `add` can take a spilled term from memory. No sum stands between a test and its reader.
fn add_in_place(inst: &mut Inst) {
    let Some((sum, first, second)) = as_sum(inst) else { return };
    let (code, term) = match second {
        _ if second == sum.into() => (Code::Add_r64_rm64, first.into()),
        _ if first != sum => return,
        Arg::Imm(-128..128) => (Code::Add_rm64_imm8, second),
        Arg::Imm(_) => (Code::Add_rm64_imm32, second),
        _ => (Code::Add_r64_rm64, second),
    };
    (inst.op, inst.args[1]) = (Op::Modify(code), term);
}

/// Pairs that should share a register, those that matter most first.
fn candidates(body: &Body, spans: &[Vec<Span>]) -> impl Iterator<Item = (Reg, Reg)> + use<> {
    let is_free = |reg: Reg| !reg.is_real() && body.registers[reg.index()].constant.is_none();
    let mut pairs = Vec::new();
    for inst in &body.insts {
        // A fused multiply-add overwrites one of its operands, and an accumulator is the likeliest to be done with.
        let sources: &[(usize, f32)] = match inst.op {
            Op::Copy(_) => &[(1, 1.0)],
            Op::Fma(_) => &[(3, 0.9), (1, 0.8), (2, 0.8)],
            _ => &[],
        };
        for &(position, worth) in sources {
            if let (Arg::Reg(to), Arg::Reg(from)) = (inst.args[0], inst.args[position])
                && is_free(to)
                && is_free(from)
            {
                pairs.push((worth * inst.frequency, to, from));
            }
        }
        // Only a term that lives briefly: two long lives are easier to place apart.
        if let Some((sum, first, Arg::Reg(second))) = as_sum(inst) {
            let is_brief = |term: Reg| matches!(spans[term.index()][..], [(start, end)] if end - start <= BRIEF);
            let term = [second, first].into_iter().find(|term| is_free(*term) && is_brief(*term));
            pairs.extend(term.map(|term| (0.0, sum, term)));
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs.into_iter().map(|(_, to, from)| (to, from))
}

fn representative(parents: &mut [Reg], mut reg: Reg) -> Reg {
    while parents[reg.index()] != reg {
        parents[reg.index()] = parents[parents[reg.index()].index()];
        reg = parents[reg.index()];
    }
    reg
}

/// Adds a span that overlaps none of the others, and joins it to those that it touches.
fn insert(spans: &mut Vec<Span>, (mut start, mut end): Span) {
    let at = spans.partition_point(|span| span.0 < start);
    let mut replaced = at..at;
    if at > 0 && spans[at - 1].1 == start {
        (start, replaced.start) = (spans[at - 1].0, at - 1);
    }
    if spans.get(at).is_some_and(|next| next.0 == end) {
        (end, replaced.end) = (spans[at].1, at + 1);
    }
    spans.splice(replaced, [(start, end)]);
}
