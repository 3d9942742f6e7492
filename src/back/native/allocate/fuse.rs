//! Makes a load, an address or a copy with one reader part of that reader, which saves a register and an instruction.

use super::liveness::Mentions;
use super::{memory_operand_bytes, place_for_memory};
use crate::back::native::forms::{forms, promoted};
use crate::back::native::machine::{Arg, Base, Body, Class, Inst, Mem, Op, REAL_REGISTERS, Reg};
use iced_x86::{Code, Mnemonic};

/// How many instructions one may be moved over.
const REACH: usize = 8;

pub fn fuse(body: &mut Body) {
    let mentions = Mentions::collect(body);
    for register in REAL_REGISTERS..body.registers.len() {
        let [source, reader] = mentions.of(register) else { continue };
        let (from, to) = (source.inst as usize, reader.inst as usize);
        let Inst { op, args: [Arg::Reg(reg), input, ..], .. } = body.insts[from] else { continue };
        let class = body.registers[register].class;
        let memory = match (op, input) {
            (_, Arg::Mem(memory)) => memory,
            (Op::Copy(_), Arg::Reg(original)) if !original.is_real() && class == Class::General => {
                Mem::at(Base::Reg(original), 0)
            }
            _ => continue,
        };
        let between = &body.insts[from + 1..to];
        // A constant has no instruction that defines it, so its first mention is a reader too.
        let is_handed_over = source.access.writes && !reader.access.writes;
        if !is_handed_over || to - from > REACH || !between.iter().all(|inst| keeps_address(inst, memory)) {
            continue;
        }
        let mut fused = body.insts[to];
        let fits = match op {
            _ if let Arg::Reg(original) = input => take_copy(&mut fused, reg, original),
            Op::Write(Code::Lea_r64_m) => take_address(&mut fused, reg, memory),
            _ if !between.iter().all(keeps_memory) => false,
            Op::Copy(loaded) => take_load(&mut fused, reg, memory, loaded),
            Op::Write(code) if body.has_avx512 => {
                fused.splats = true;
                splat_bytes(code).is_some_and(|element| Some(element) == splat_operand_bytes(&fused, reg))
                    && take_load(&mut fused, reg, memory, class.bytes())
            }
            _ => false,
        };
        if fits {
            (body.insts[from], body.insts[to]) = (Inst::new(Op::Nothing, &[]), fused);
        }
    }
}

/// Whether the instruction goes on to the next, and leaves the registers of this address alone.
fn keeps_address(inst: &Inst, memory: Mem) -> bool {
    match (inst.op, inst.args[0]) {
        _ if inst.writes != 0 => false,
        (Op::Write(_) | Op::Modify(_) | Op::Copy(_) | Op::Fma(_) | Op::Zero, Arg::Reg(written)) => {
            terms(memory).all(|(reg, _)| reg != written)
        }
        (op, _) => matches!(op, Op::Read(_) | Op::Write(_) | Op::Copy(_) | Op::Nothing),
    }
}

fn keeps_memory(inst: &Inst) -> bool {
    // An atomic load is a `Write` from memory, and keeps its place among the other loads.
    !matches!(inst.op, Op::Write(Code::Mov_r64_rm64) | Op::Read(_)) && !matches!(inst.args[0], Arg::Mem(_))
}

fn take_copy(reader: &mut Inst, copy: Reg, original: Reg) -> bool {
    let mut found = false;
    reader.regs_mut(|reg, _| {
        if *reg == copy {
            (*reg, found) = (original, true);
        }
    });
    found
}

fn take_load(reader: &mut Inst, reg: Reg, memory: Mem, bytes: u8) -> bool {
    let fits = memory_operand_bytes(reader, reg) == Some(bytes);
    reader.replace(reg, memory);
    fits
}

/// The size of the element, if the instruction loads one into each lane.
fn splat_bytes(code: Code) -> Option<u8> {
    match code.mnemonic() {
        Mnemonic::Vbroadcastss => Some(4),
        Mnemonic::Vbroadcastsd => Some(8),
        _ => None,
    }
}

/// The size of an element in memory that may stand for each lane of `reg`.
fn splat_operand_bytes(inst: &Inst, reg: Reg) -> Option<u8> {
    let (code, place) = match (inst.op, place_for_memory(inst, reg)?) {
        (Op::Write(code) | Op::Modify(code), place) => (code, place),
        // The addend may have to be copied to the result first.
        (Op::Fma([code, ..]), 1 | 2) => (code, 2),
        _ => return None,
    };
    forms(promoted(code)?)[place].splat_bytes
}

/// The registers of an address, each with its scale.
fn terms(memory: Mem) -> impl Iterator<Item = (Reg, u8)> {
    let base = if let Base::Reg(base) = memory.base { Some((base, 1)) } else { None };
    base.into_iter().chain(memory.index)
}

fn take_address(reader: &mut Inst, reg: Reg, inner: Mem) -> bool {
    let is_operand = reader.args.contains(&Arg::Reg(reg));
    let outer = reader.args.iter_mut().find_map(|arg| if let Arg::Mem(outer) = arg { Some(outer) } else { None });
    !is_operand && outer.is_some_and(|outer| substituted(*outer, reg, inner).map(|joined| *outer = joined).is_some())
}

/// `outer` with the address `inner` in place of `reg`, if one operand can say that.
fn substituted(outer: Mem, reg: Reg, inner: Mem) -> Option<Mem> {
    if [outer, inner].iter().any(|memory| !matches!(memory.base, Base::Reg(_) | Base::None)) {
        return None;
    }
    let (mut all, mut offset) = (Vec::new(), outer.offset);
    for (term, scale) in terms(outer) {
        if term == reg {
            all.extend(terms(inner).map(|(term, own)| (term, own * scale)));
            offset = offset.checked_add(inner.offset.checked_mul(scale.into())?)?;
        } else {
            all.push((term, scale));
        }
    }
    all.sort_by_key(|(_, scale)| *scale);
    let (base, index) = match all[..] {
        [(base, 1)] => (Base::Reg(base), None),
        [(base, 1), index @ (_, ..=8)] => (Base::Reg(base), Some(index)),
        [index @ (_, ..=8)] => (Base::None, Some(index)),
        _ => return None,
    };
    Some(Mem { base, index, offset })
}
