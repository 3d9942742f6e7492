//! Makes a load that has one reader into that reader's memory operand, which saves a register and an instruction.

use super::liveness::Mentions;
use super::memory_operand_bytes;
use crate::back::native::machine::{Arg, Base, Body, Inst, Mem, Op, REAL_REGISTERS};

/// How many instructions a load may be moved over.
const REACH: usize = 8;

pub fn fuse_loads(body: &mut Body) {
    let mentions = Mentions::collect(body);
    for register in REAL_REGISTERS..body.registers.len() {
        let [load, reader] = mentions.of(register) else { continue };
        let (from, to) = (load.inst as usize, reader.inst as usize);
        let Inst { op: Op::Copy(bytes), args: [Arg::Reg(reg), Arg::Mem(memory), ..], .. } = body.insts[from] else {
            continue;
        };
        let is_near = to - from <= REACH && body.insts[from + 1..to].iter().all(|inst| leaves_alone(inst, memory));
        if is_near && !reader.access.writes && memory_operand_bytes(&body.insts[to], reg) == Some(bytes) {
            body.insts[to].replace(reg, memory);
            body.insts[from] = Inst::new(Op::Nothing, &[]);
        }
    }
}

/// Whether the instruction goes on to the next, and changes neither memory nor this address.
fn leaves_alone(inst: &Inst, memory: Mem) -> bool {
    match (inst.op, inst.args[0]) {
        // An atomic load is a `Write` from memory, and keeps its place among the other loads.
        (Op::Write(iced_x86::Code::Mov_r64_rm64), _) => false,
        (Op::Write(_) | Op::Modify(_) | Op::Copy(_) | Op::Fma(_) | Op::Zero, Arg::Reg(written)) => {
            memory.base != Base::Reg(written) && memory.index.is_none_or(|(index, _)| index != written)
        }
        (Op::Write(_), Arg::Mask(_)) => true,
        (op, _) => op == Op::Nothing,
    }
}
