//! Puts the allocator's decisions into the instructions, with the loads and stores between bundles.

use super::liveness::{Layout, Span, overlapping};
use super::{Bundle, Location, Scope};
use crate::back::native::machine::{Base, Body, Constant, Inst, Mem, Op, Reg};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// For each `Save`, the registers to keep and their bytes.
type Saved = Vec<(u32, Vec<(Reg, u8)>)>;

pub(super) fn rewrite(body: &mut Body, layout: &Layout, spans: &[Vec<Span>], bundles: &[Bundle], saved: Saved) {
    let slots = assign_slots(body, spans, bundles);
    // Each with its position: an even one is in front of an instruction, and an odd one is after it.
    let mut added: Vec<(u32, Inst)> = saves_and_restores(body, saved);
    for bundle in bundles {
        let register = body.registers[bundle.reg.index()];
        let bytes = register.class.bytes();
        let home =
            register.constant.and_then(Constant::memory).unwrap_or(Mem::at(Base::Spills, slots[bundle.reg.index()]));
        match bundle.location {
            Location::None => {}
            Location::Memory => fold(&mut body.insts[bundle.mentions[0].inst as usize], bundle.reg, home, bytes),
            Location::Register(real) => {
                for mention in bundle.mentions {
                    body.insts[mention.inst as usize]
                        .regs_mut(|reg, _| *reg = if *reg == bundle.reg { real } else { *reg });
                }
                let (load, store) = transfers(bundle, layout, &spans[bundle.reg.index()]);
                let reload = register.constant.map_or(Inst::copy(bytes, real, home), |c| c.load(real, register.class));
                added.extend(load.map(|inst| (2 * inst, reload)));
                added.extend(store.map(|inst| (2 * inst + 1, Inst::copy(bytes, home, real))));
            }
        }
    }
    added.sort_by_key(|(position, _)| *position);

    let old = std::mem::take(&mut body.insts);
    body.insts.reserve(old.len() + added.len());
    let mut added = added.into_iter().peekable();
    for (index, inst) in (0..).zip(old) {
        while let Some((_, transfer)) = added.next_if(|(position, _)| *position <= 2 * index) {
            body.insts.push(transfer);
        }
        body.insts.push(inst);
    }
}

/// All calls share one place for this, after the spills.
fn saves_and_restores(body: &mut Body, saved: Saved) -> Vec<(u32, Inst)> {
    let (start, mut added) = (body.spill_bytes, Vec::new());
    for (save, registers) in saved {
        let restore = (save..).find(|inst| body.insts[*inst as usize].op == Op::Restore).expect("it ends");
        let mut slot = Mem::at(Base::Spills, start);
        for (reg, bytes) in registers {
            added.extend([(2 * save + 1, Inst::copy(bytes, slot, reg)), (2 * restore, Inst::copy(bytes, reg, slot))]);
            slot = slot.plus(bytes);
        }
        body.spill_bytes = body.spill_bytes.max(slot.offset);
    }
    added
}

fn fold(inst: &mut Inst, reg: Reg, home: Mem, bytes: u8) {
    inst.replace(reg, home);
    if let Op::Copy(copied) = &mut inst.op {
        *copied = bytes;
    }
}

/// The instruction that a bundle is loaded in front of, and the one that it is stored after.
fn transfers(bundle: &Bundle, layout: &Layout, live: &[Span]) -> (Option<u32>, Option<u32>) {
    let live_at = |position: u32| !overlapping(live, (position, position + 1)).is_empty();
    let live_after = |inst: u32| live_at(2 * inst + 1) && live_at(2 * inst + 2);
    let (first, last) = (bundle.mentions[0], bundle.mentions[bundle.mentions.len() - 1]);
    let last_write = bundle.mentions.iter().rfind(|mention| mention.access.writes).map(|mention| mention.inst);
    match bundle.scope {
        Scope::Whole => (None, None),
        Scope::Run => (first.access.reads.then_some(first.inst), last_write.filter(|_| live_after(last.inst))),
        Scope::Loop(around) => {
            let (entry, exit) = (layout.loops[around].entry, layout.loops[around].exit);
            (live_at(2 * entry).then_some(entry), (last_write.is_some() && live_after(exit)).then_some(exit))
        }
    }
}

/// An offset among the spills for each register that was split. Those that are never live at once share one.
fn assign_slots(body: &mut Body, spans: &[Vec<Span>], bundles: &[Bundle]) -> Vec<i32> {
    let split = bundles.iter().filter(|bundle| bundle.scope == Scope::Whole && bundle.location == Location::None);
    let life = |reg: Reg| spans[reg.index()].first().zip(spans[reg.index()].last()).map(|(a, b)| (a.0, b.1, reg));
    let mut lives: Vec<(u32, u32, Reg)> = split.filter_map(|bundle| life(bundle.reg)).collect();
    lives.sort_unstable();
    let mut slots = vec![0; spans.len()];
    // The widest come first, so each is aligned.
    for bytes in [64, 32, 16, 8] {
        let mut taken: BinaryHeap<Reverse<(u32, i32)>> = BinaryHeap::new();
        for &(start, end, reg) in lives.iter().filter(|life| body.registers[life.2.index()].class.bytes() == bytes) {
            let offset = match taken.peek() {
                Some(&Reverse((free_from, offset))) if free_from < start => {
                    taken.pop();
                    offset
                }
                _ => {
                    body.spill_bytes += i32::from(bytes);
                    body.spill_bytes - i32::from(bytes)
                }
            };
            taken.push(Reverse((end, offset)));
            slots[reg.index()] = offset;
        }
    }
    slots
}
