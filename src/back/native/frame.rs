//! Gives a function with real registers its frame, and turns the remaining pseudo-instructions into real ones.

use super::machine::*;
use iced_x86::Code::{self, *};

const PAGE: i32 = 4096;
/// What alignment and a call may add to the distance between two touches of the stack.
const PROBE_SLACK: i32 = 128;

/// Afterwards there are only `Read`, `Locked`, `Jump`, `Label` and `Align`, and no `Locals` or `Spills`.
pub fn finish(body: &mut Body) {
    let mut written = 0;
    let mut alignment = 16;
    for inst in &mut body.insts {
        written |= inst.writes;
        inst.regs_mut(|reg, access| written |= RegSet::from(access.writes) << reg.0);
        let on_frame = |arg: &Arg| matches!(arg, Arg::Mem(Mem { base: Base::Spills | Base::Locals, .. }));
        if let Op::Copy(bytes) = inst.op
            && inst.args.iter().any(on_frame)
        {
            alignment = alignment.max(bytes.into());
        }
    }
    let round = |bytes: i32| (bytes + alignment - 1) & -alignment;
    let spills = round(body.argument_bytes);
    let mut frame = Frame {
        saved: CALLEE_SAVED.into_iter().filter(|reg| written & set_of(&[*reg]) != 0).collect(),
        spills,
        locals: spills + round(body.spill_bytes),
        dirties_upper_halves: body.registers.iter().any(|register| register.class.bytes() >= 32),
        epilogue: body.label(),
        out: Vec::with_capacity(body.insts.len() + 16),
    };
    frame.prologue(frame.locals + body.local_bytes, alignment, body.label());

    let (mut interrupted, mut out_of_line) = (Vec::new(), Vec::new());
    for inst in &body.insts {
        match inst.op {
            Op::Escape(_) | Op::Aside(_) => interrupted.push(std::mem::take(&mut frame.out)),
            Op::Resume => out_of_line.extend(std::mem::replace(&mut frame.out, interrupted.pop().expect("it began"))),
            _ => {}
        }
        frame.expand(*inst);
    }
    if !frame.saved.is_empty() {
        frame.expand(Inst::new(Op::Label(frame.epilogue), &[]));
        frame.epilogue();
    }
    frame.out.append(&mut out_of_line);
    body.insts = frame.out;
}

/// What the kernel enters an executable at.
pub fn entry_point(start: Symbol) -> Body {
    let real = |code, args: &[Arg]| Inst::new(Op::Read(code), args);
    let insts = vec![
        real(Xor_r32_rm32, args![RBP, RBP]),
        real(Mov_r64_rm64, args![RDI, RSP]),
        real(And_rm64_imm8, args![RSP, Arg::Imm(-16)]),
        real(Call_rel32_64, &[Arg::Symbol(start)]),
        real(Ud2, &[]),
    ];
    Body { insts, ..Body::default() }
}

struct Frame {
    saved: Vec<Reg>,
    /// From the stack pointer.
    spills: i32,
    locals: i32,
    /// If so they are cleared before calls and returns, or code without AVX would slow down.
    dirties_upper_halves: bool,
    /// The returns share one, if it has registers to restore.
    epilogue: Label,
    out: Vec<Inst>,
}

impl Frame {
    fn emit(&mut self, code: Code, args: &[Arg]) {
        self.out.push(Inst::new(Op::Read(code), args));
    }

    fn prologue(&mut self, bytes: i32, alignment: i32, probe: Label) {
        self.emit(Push_r64, args![RBP]);
        self.emit(Mov_r64_rm64, args![RBP, RSP]);
        for reg in self.saved.clone() {
            self.emit(Push_r64, args![reg]);
        }
        let padding = 8 * (self.saved.len() as i32 % 2);
        let mut bytes = bytes + padding;
        if bytes > PAGE - PROBE_SLACK {
            // Touching each page in turn keeps the frame from stepping over a guard page.
            self.emit(Mov_r32_imm32, args![R11, Arg::Imm(((bytes + PAGE - 1) / PAGE).into())]);
            self.out.push(Inst::new(Op::Label(probe), &[]));
            self.emit(Sub_rm64_imm32, args![RSP, Arg::Imm(PAGE.into())]);
            self.emit(Or_rm64_imm8, args![Mem::at(Base::Reg(RSP), 0), 0]);
            self.emit(Dec_rm32, args![R11]);
            self.out.push(Inst::new(Op::Jump(Some(Condition::NotEqual), probe), &[]));
            bytes = padding;
        }
        if bytes > 0 {
            self.emit(if bytes < 128 { Sub_rm64_imm8 } else { Sub_rm64_imm32 }, args![RSP, Arg::Imm(bytes.into())]);
        }
        if alignment > 16 {
            self.emit(And_rm64_imm8, args![RSP, Arg::Imm((-alignment).into())]);
        }
    }

    fn epilogue(&mut self) {
        self.clear_upper_halves();
        if self.saved.is_empty() {
            self.emit(Leaveq, &[]);
        } else {
            self.emit(Lea_r64_m, args![RSP, Mem::at(Base::Reg(RBP), -8 * self.saved.len() as i32)]);
            for reg in self.saved.clone().into_iter().rev().chain([RBP]) {
                self.emit(Pop_r64, args![reg]);
            }
        }
        self.emit(Retnq, &[]);
    }

    fn clear_upper_halves(&mut self) {
        if self.dirties_upper_halves {
            self.emit(VEX_Vzeroupper, &[]);
        }
    }

    fn expand(&mut self, mut inst: Inst) {
        for arg in &mut inst.args {
            if let Arg::Mem(memory @ Mem { base: Base::Spills | Base::Locals, .. }) = arg {
                memory.offset += if memory.base == Base::Spills { self.spills } else { self.locals };
                memory.base = Base::Reg(RSP);
            }
        }
        let [first, second, ..] = inst.args;
        match inst.op {
            Op::Read(code) | Op::Write(code) | Op::Modify(code) => self.out.push(Inst { op: Op::Read(code), ..inst }),
            Op::Copy(bytes) => self.copy(bytes, first, second),
            Op::Zero => self.emit(VEX_Vxorps_xmm_xmm_xmmm128, &[first; 3]),
            Op::Fma(codes) => self.fma(codes, inst),
            Op::Call => {
                self.clear_upper_halves();
                self.emit(if let Arg::Symbol(_) = first { Call_rel32_64 } else { Call_rm64 }, &[first]);
            }
            Op::Return if self.saved.is_empty() => self.epilogue(),
            Op::Return => self.out.push(Inst::new(Op::Jump(None, self.epilogue), &[])),
            Op::Escape(label) | Op::Aside(label) => self.out.push(Inst::new(Op::Label(label), &[])),
            Op::Label(label) => {
                self.drop_jump_to(label);
                self.out.push(inst);
            }
            Op::Locked(_) | Op::Jump(..) | Op::Align => self.out.push(inst),
            Op::LoopEntry | Op::LoopExit | Op::Resume | Op::Save | Op::Restore | Op::Nothing => {}
        }
    }

    /// Saves a jump to the label that comes next, or one over another jump.
    fn drop_jump_to(&mut self, next: Label) {
        match &mut self.out[..] {
            [.., Inst { op: Op::Jump(_, target), .. }] if *target == next => {}
            [.., Inst { op: Op::Jump(Some(condition), skip), .. }, Inst { op: Op::Jump(None, target), .. }]
                if *skip == next =>
            {
                (*condition, *skip) = (condition.negated(), *target);
            }
            _ => return,
        }
        self.out.pop();
    }

    fn copy(&mut self, bytes: u8, to: Arg, from: Arg) {
        let is_vector = [to, from].iter().any(|arg| matches!(arg, Arg::Reg(reg) if *reg >= XMM0));
        let [load, store] = match (is_vector, bytes) {
            _ if to == from => return,
            (false, 1) => [Movzx_r32_rm8, Mov_rm8_r8],
            (false, 2) => [Movzx_r32_rm16, Mov_rm16_r16],
            (false, 4) => [Mov_r32_rm32, Mov_rm32_r32],
            (false, _) => [Mov_r64_rm64, Mov_rm64_r64],
            (true, 64) => [EVEX_Vmovups_zmm_k1z_zmmm512, EVEX_Vmovups_zmmm512_k1z_zmm],
            (true, 32) => [VEX_Vmovups_ymm_ymmm256, VEX_Vmovups_ymmm256_ymm],
            (true, _) if bytes == 16 || matches!((to, from), (Arg::Reg(_), Arg::Reg(_))) => {
                [VEX_Vmovups_xmm_xmmm128, VEX_Vmovups_xmmm128_xmm]
            }
            (true, 4) => [VEX_Vmovss_xmm_m32, VEX_Vmovss_m32_xmm],
            (true, _) => [VEX_Vmovsd_xmm_m64, VEX_Vmovsd_m64_xmm],
        };
        self.emit(if let Arg::Mem(_) = to { store } else { load }, &[to, from]);
    }

    /// Each form overwrites one operand, and takes memory only as its last.
    fn fma(&mut self, [form_132, form_213, form_231]: [Code; 3], inst: Inst) {
        let [result, a, b, c] = inst.args;
        let (a, b) = if matches!(a, Arg::Mem(_)) || b == result && c != result { (b, a) } else { (a, b) };
        let (code, second, third) = if a != result {
            self.copy(super::forms::forms(form_231)[2].memory_bytes.unwrap_or(32), result, c);
            (form_231, a, b)
        } else if let Arg::Mem(_) = b {
            (form_132, c, b)
        } else {
            (form_213, b, c)
        };
        self.out.push(Inst { op: Op::Read(code), args: [result, second, third, Arg::None], ..inst });
    }
}
