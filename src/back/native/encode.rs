//! Turns real instructions into bytes.

use super::forms::{forms, promoted};
use super::machine::{Arg, Base, Body, Condition, Inst, Label, Mem, Op, PoolEntry, Symbol, XMM16};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

pub const LOOP_ALIGNMENT: usize = 32;
const FUNCTION_ALIGNMENT: usize = 16;
/// The length of the longest jump.
const NEAR_JUMP: usize = 6;
const SHORT_JUMP: usize = 2;

/// A function in machine code, not yet at an address.
pub struct Routine {
    pub bytes: Vec<u8>,
    pub alignment: usize,
    pub relocations: Vec<Relocation>,
}

/// A field at `offset` that waits for an address.
#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: usize,
    pub kind: RelocationKind,
}

#[derive(Clone, Copy)]
pub enum RelocationKind {
    /// 64 bits, so that a constant may be of any size and anywhere.
    Absolute(Symbol),
    /// 32 bits, from the end of the field.
    Call(Symbol),
    /// 32 bits, from the end of the instruction, which is so many bytes after the start of the field.
    Pool(PoolEntry, u8),
}

/// Instructions of known length, and what follows them.
struct Stretch {
    end: usize,
    relocations_end: usize,
    then: Op,
    is_short: bool,
}

pub fn encode(body: &Body) -> Routine {
    let mut encoder = Encoder::new(64);
    let (mut length, mut relocations, mut stretches) = (0, Vec::new(), Vec::new());
    for inst in &body.insts {
        let (Op::Read(code) | Op::Locked(code)) = inst.op else {
            stretches.push(Stretch { end: length, relocations_end: relocations.len(), then: inst.op, is_short: false });
            continue;
        };
        let size = instruction(code, inst).and_then(|instruction| encoder.encode(&instruction, 0));
        let size = size.unwrap_or_else(|error| unreachable!("{inst:?}: {error}"));
        for arg in inst.args {
            let (field, kind) = match arg {
                Arg::Symbol(symbol) if code == Code::Call_rel32_64 => (size - 4, RelocationKind::Call(symbol)),
                Arg::Symbol(symbol) => (size - 8, RelocationKind::Absolute(symbol)),
                Arg::Mem(Mem { base: Base::Pool(entry), .. }) => {
                    let field = encoder.get_constant_offsets().displacement_offset();
                    (field, RelocationKind::Pool(body.pool[entry as usize], (size - field) as u8))
                }
                _ => continue,
            };
            relocations.push(Relocation { offset: length + field, kind });
        }
        length += size;
    }
    stretches.push(Stretch { end: length, relocations_end: relocations.len(), then: Op::Nothing, is_short: false });
    shorten_jumps(&mut stretches, body.labels);
    join(&encoder.take_buffer(), &stretches, relocations, body.labels)
}

/// Where each stretch's last part begins, and where each label is. `padding` gives the bytes that an `Align` takes.
fn measure(stretches: &[Stretch], labels: u32, padding: impl Fn(usize) -> usize) -> (Vec<usize>, Vec<usize>) {
    let (mut offsets, mut places, mut added) = (Vec::new(), vec![0; labels as usize], 0);
    for stretch in stretches {
        let offset = stretch.end + added;
        offsets.push(offset);
        match stretch.then {
            Op::Label(Label(label)) => places[label as usize] = offset,
            Op::Align => added += padding(offset),
            Op::Jump(..) if stretch.is_short => added += SHORT_JUMP,
            Op::Jump(condition, _) => added += NEAR_JUMP - usize::from(condition.is_none()),
            _ => {}
        }
    }
    (offsets, places)
}

/// Distances only shrink from their worst case, so a jump that is found short stays so.
fn shorten_jumps(stretches: &mut [Stretch], labels: u32) {
    for _ in 0..2 {
        let (offsets, places) = measure(stretches, labels, |_| LOOP_ALIGNMENT - 1);
        for (stretch, offset) in stretches.iter_mut().zip(offsets) {
            if let Op::Jump(_, Label(label)) = stretch.then {
                let distance = places[label as usize] as isize - (offset + SHORT_JUMP) as isize;
                stretch.is_short |= i8::try_from(distance).is_ok();
            }
        }
    }
}

fn join(plain: &[u8], stretches: &[Stretch], mut relocations: Vec<Relocation>, labels: u32) -> Routine {
    let padding = |offset: usize| offset.next_multiple_of(LOOP_ALIGNMENT) - offset;
    let (offsets, places) = measure(stretches, labels, padding);
    let mut encoder = Encoder::new(64);
    let (mut start, mut relocations_start, mut alignment) = (0, 0, FUNCTION_ALIGNMENT);
    for (stretch, offset) in stretches.iter().zip(offsets) {
        let mut bytes = encoder.take_buffer();
        bytes.extend_from_slice(&plain[start..stretch.end]);
        if stretch.then == Op::Align {
            alignment = LOOP_ALIGNMENT;
            pad(&mut bytes, padding(offset));
        }
        encoder.set_buffer(bytes);
        if let Op::Jump(condition, Label(label)) = stretch.then {
            let jump = Instruction::with_branch(jump_code(condition, stretch.is_short), places[label as usize] as u64);
            jump.and_then(|jump| encoder.encode(&jump, offset as u64)).expect("a jump reaches its label");
        }
        for relocation in &mut relocations[relocations_start..stretch.relocations_end] {
            relocation.offset += offset - stretch.end;
        }
        (start, relocations_start) = (stretch.end, stretch.relocations_end);
    }
    Routine { bytes: encoder.take_buffer(), alignment, relocations }
}

fn jump_code(condition: Option<Condition>, is_short: bool) -> Code {
    let (short, near) = condition
        .map(Condition::codes)
        .map_or((Code::Jmp_rel8_64, Code::Jmp_rel32_64), |codes| (codes.short_jump, codes.near_jump));
    if is_short { short } else { near }
}

/// Appends so many bytes of `nop`s, in the forms that processors decode fastest.
fn pad(bytes: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0F, 0x1F, 0x00],
        &[0x0F, 0x1F, 0x40, 0],
        &[0x0F, 0x1F, 0x44, 0, 0],
        &[0x66, 0x0F, 0x1F, 0x44, 0, 0],
        &[0x0F, 0x1F, 0x80, 0, 0, 0, 0],
        &[0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        bytes.extend_from_slice(nop);
        count -= nop.len();
    }
}

fn memory_operand(Mem { base, index, offset }: Mem) -> MemoryOperand {
    let base = match base {
        Base::None => Register::None,
        Base::Reg(reg) => Register::RAX + reg.0,
        Base::Pool(_) => Register::RIP,
        Base::Locals | Base::Spills => unreachable!("the frame is laid out"),
    };
    let (index, scale) = index.map_or((Register::None, 1), |(index, scale)| (Register::RAX + index.0, scale));
    let offset_size = if base == Register::None { 8 } else { u32::from(offset != 0) };
    MemoryOperand::with_base_index_scale_displ_size(base, index, scale.into(), offset.into(), offset_size)
}

fn instruction(code: Code, inst: &Inst) -> Result<Instruction, IcedError> {
    #[derive(Clone, Copy)]
    enum Real {
        R(Register),
        M(MemoryOperand),
        I(i64),
        X,
    }
    use Real::*;
    let needs_evex = inst.splats || inst.args.iter().any(|arg| matches!(arg, Arg::Reg(reg) if *reg >= XMM16));
    let code = if needs_evex { promoted(code).expect("the allocator has made sure") } else { code };
    let forms = forms(code);
    let operands: [Real; 4] = std::array::from_fn(|place| match inst.args[place] {
        Arg::None => X,
        Arg::Reg(reg) => R(forms[place].register(reg)),
        Arg::Mem(memory) => M(memory_operand(memory)),
        Arg::Imm(value) => I(value),
        Arg::Symbol(_) => I(0),
        Arg::Mask(mask) => R(Register::K0 + u32::from(mask.0)),
    });
    let mut instruction = match operands {
        [X, ..] => Ok(Instruction::with(code)),
        [I(_), X, ..] => Instruction::with_branch(code, 0),
        [R(a), X, ..] => Instruction::with1(code, a),
        [M(a), X, ..] => Instruction::with1(code, a),
        [R(a), R(b), X, _] => Instruction::with2(code, a, b),
        [R(a), M(b), X, _] => Instruction::with2(code, a, b),
        [R(a), I(b), X, _] => Instruction::with2(code, a, b),
        [M(a), R(b), X, _] => Instruction::with2(code, a, b),
        [M(a), I(b), X, _] => Instruction::with2(code, a, b as i32),
        [R(a), R(b), R(c), X] => Instruction::with3(code, a, b, c),
        [R(a), R(b), M(c), X] => Instruction::with3(code, a, b, c),
        [R(a), R(b), I(c), X] => Instruction::with3(code, a, b, c as i32),
        [R(a), M(b), I(c), X] => Instruction::with3(code, a, b, c as i32),
        [M(a), R(b), R(c), X] => Instruction::with3(code, a, b, c),
        [M(a), R(b), I(c), X] => Instruction::with3(code, a, b, c as i32),
        [R(a), R(b), R(c), R(d)] => Instruction::with4(code, a, b, c, d),
        [R(a), R(b), M(c), R(d)] => Instruction::with4(code, a, b, c, d),
        [R(a), R(b), R(c), I(d)] => Instruction::with4(code, a, b, c, d as i32),
        [R(a), R(b), M(c), I(d)] => Instruction::with4(code, a, b, c, d as i32),
        _ => unreachable!("no instruction has the operands of {inst:?}"),
    }?;
    instruction.set_has_lock_prefix(matches!(inst.op, Op::Locked(_)));
    instruction.set_is_broadcast(inst.splats);
    if let Some(mask) = inst.mask {
        instruction.set_op_mask(Register::K0 + u32::from(mask.0));
        instruction.set_zeroing_masking(matches!(operands, [R(_), M(_), X, _]));
    }
    Ok(instruction)
}
