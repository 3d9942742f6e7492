//! The System V calling convention, system calls, and the instructions with fixed registers.

use super::branch::Path;
use super::integer::immediate;
use super::{Selector, Value, class_of};
use crate::back::native::machine::*;
use crate::forms::lir::{Atomic, Callee, FuncRef, Linkage, Operand, Ty, Var};
use crate::ir::Storage;
use iced_x86::Code::*;
use std::convert::Into;

const INTEGER_ARGS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
const FLOAT_ARGS: u32 = 8;
/// The number, then the arguments.
const SYSCALL_ARGS: [Reg; 7] = [RAX, RDI, RSI, RDX, R10, R8, R9];
const SYS_CLONE: i64 = 56;
const SYS_EXIT: i64 = 60;
/// The saved frame pointer and the return address.
const FRAME_HEADER: i32 = 16;

#[derive(Clone, Copy)]
enum Passed {
    In(Reg),
    /// So many bytes into the arguments on the stack.
    At(i32),
}

fn convention(types: impl Iterator<Item = Ty>) -> Vec<Passed> {
    let (mut integers, mut floats) = (INTEGER_ARGS.into_iter(), (XMM0.0..XMM0.0 + FLOAT_ARGS).map(Reg));
    let mut stacked = 0;
    let place = |ty: Ty| match if ty.dtype.is_float() { floats.next() } else { integers.next() } {
        Some(reg) => Passed::In(reg),
        None => {
            stacked += 8;
            Passed::At(stacked - 8)
        }
    };
    types.map(place).collect()
}

fn result_register(ty: Ty) -> Reg {
    if ty.dtype.is_float() { XMM0 } else { RAX }
}

impl Selector<'_> {
    pub(super) fn receive_params(&mut self) {
        let params = &self.function.vars[..self.function.param_count];
        for (index, passed) in convention(params.iter().copied()).into_iter().enumerate() {
            if self.usage[index].reads > 0 {
                self.assign(Var(index as u32), |this, ty| match passed {
                    Passed::In(reg) => this.receive(ty, reg),
                    Passed::At(offset) if ty == Ty::I64 => {
                        Value::new(this.constant_reg(Constant::Argument(FRAME_HEADER + offset), Class::General), ty)
                    }
                    Passed::At(offset) => this.receive_from_memory(ty, Mem::at(Base::Reg(RBP), FRAME_HEADER + offset)),
                });
            }
        }
    }

    fn receive_from_memory(&mut self, ty: Ty, from: Mem) -> Value {
        Value::new(self.load_from(Ty::scalar(ty.dtype.computed_in()), from), ty)
    }

    fn receive(&mut self, ty: Ty, from: Reg) -> Value {
        let reg = match ty.dtype.computed_in().storage() {
            Storage::Full if ty.dtype.is_integer() && from >= XMM0 => self.general(Movq_rm64_xmm, args![from]),
            Storage::Full => self.copied(class_of(ty), from),
            _ => self.extended(ty.dtype, from.into()),
        };
        Value::new(reg, ty)
    }

    fn set(&mut self, reg: Reg, operand: impl Into<Operand>) {
        let value = self.value(operand.into());
        if reg >= XMM0 && class_of(value.ty) == Class::General {
            self.emit(Op::Write(Movq_xmm_rm64), args![reg, value]);
        } else {
            self.copy(reg, value.reg);
        }
    }

    pub(super) fn give_back(&mut self, value: Option<Operand>) {
        let mut reads = 0;
        if let Some(value) = value {
            let reg = result_register(self.function.ty(value));
            self.set(reg, value);
            reads = set_of(&[reg]);
        }
        self.emit(Op::Return, &[]).reads = reads;
    }

    /// An instruction that works on these registers without naming them.
    pub(super) fn fixed(&mut self, op: Op, args: &[Arg], reads: &[Reg], writes: RegSet) {
        let inst = self.emit(op, args);
        (inst.reads, inst.writes) = (set_of(reads), writes);
    }

    pub(super) fn call(&mut self, callee: Callee, args: &[Operand], result: Option<Var>) {
        let places = convention(args.iter().map(|arg| self.function.ty(*arg)));
        for (place, arg) in places.iter().zip(args) {
            if let Passed::At(offset) = *place {
                let (slot, value) = (Mem::at(Base::Reg(RSP), offset), self.value(*arg));
                self.push(match immediate(value) {
                    Some(constant) => Inst::new(Op::Read(Mov_rm64_imm32), args![slot, Arg::Imm(constant.into())]),
                    None => Inst::copy(8, slot, value),
                });
                self.body.argument_bytes = self.body.argument_bytes.max(offset + 8);
            }
        }
        let in_registers = places.iter().zip(args).filter_map(|(place, arg)| match *place {
            Passed::In(reg) => Some((reg, *arg)),
            Passed::At(_) => None,
        });
        let in_registers: Vec<(Reg, Operand)> = in_registers.collect();
        let target = match callee {
            Callee::Indirect(target) => self.value(target).into(),
            Callee::Direct(function) if self.module.function(function).linkage == Linkage::Imported => {
                self.symbol(Symbol::Function(function)).into()
            }
            Callee::Direct(function) if self.path == Path::Aside => {
                return self.call_aside(function, &in_registers, result);
            }
            Callee::Direct(function) => Arg::Symbol(Symbol::Function(function)),
        };
        in_registers.iter().for_each(|&(reg, arg)| self.set(reg, arg));
        self.enter(target, &in_registers);
        if let Some(result) = result {
            let from = result_register(self.function.ty(result.into()));
            self.assign(result, |this, ty| this.receive(ty, from));
        }
    }

    fn enter(&mut self, target: Arg, passed: &[(Reg, Operand)]) {
        let passed: Vec<Reg> = passed.iter().map(|(reg, _)| *reg).collect();
        self.fixed(Op::Call, &[target], &passed, CALLER_SAVED);
    }

    /// A call that seldom runs takes no register from the loop around it: its words pass through memory.
    fn call_aside(&mut self, function: FuncRef, passed: &[(Reg, Operand)], result: Option<Var>) {
        let place = self.passing_place.unwrap_or_else(|| self.locals(8 * (INTEGER_ARGS.len() as u32 + FLOAT_ARGS)));
        self.passing_place = Some(place);
        for (nth, &(_, arg)) in (0..).zip(passed) {
            let value = self.value(arg);
            self.push(Inst::copy(8, place.plus(8 * nth), value));
        }
        self.emit(Op::Save, &[]);
        (0..).zip(passed).for_each(|(nth, &(reg, _))| _ = self.push(Inst::copy(8, reg, place.plus(8 * nth))));
        self.enter(Arg::Symbol(Symbol::Function(function)), passed);
        if let Some(result) = result {
            self.push(Inst::copy(8, place, result_register(self.function.ty(result.into()))));
        }
        self.emit(Op::Restore, &[]);
        if let Some(result) = result {
            self.assign(result, |this, ty| this.receive_from_memory(ty, place));
        }
    }

    /// Calls a function of this module with the argument in `rdi`. It names no virtual register, so nothing is spilled
    /// or reloaded around it, and the stack may be another one.
    fn call_unary(&mut self, function: FuncRef) {
        self.fixed(Op::Call, &[Arg::Symbol(Symbol::Function(function))], &[RDI], CALLER_SAVED);
    }

    pub(super) fn call_on_stack(&mut self, function: FuncRef, arg: Operand, top: Operand) {
        self.set(RDI, arg);
        self.set(RAX, top);
        self.copy(RBX, RSP);
        self.copy(RSP, RAX);
        self.call_unary(function);
        self.copy(RSP, RBX);
    }

    fn enter_kernel(&mut self, args: &[Operand]) {
        for (reg, arg) in SYSCALL_ARGS.into_iter().zip(args) {
            self.set(reg, *arg);
        }
        self.fixed(Op::Read(Syscall), &[], &SYSCALL_ARGS[..args.len()], set_of(&[RAX, RCX, R11]));
    }

    pub(super) fn syscall(&mut self, args: &[Operand]) -> Reg {
        self.enter_kernel(args);
        self.copied(Class::General, RAX)
    }

    pub(super) fn spawn(&mut self, function: FuncRef, [flags, arg, top, tid]: [Operand; 4]) -> Value {
        // `clone` takes five arguments. The new thread finds its own in the register of the sixth.
        self.enter_kernel(&[SYS_CLONE.into(), flags, top, tid, tid, 0.into(), arg]);
        let (child, parent) = (self.body.label(), self.body.label());
        self.emit(Op::Read(Test_rm64_r64), args![RAX, RAX]);
        self.jump(Some(Condition::Equal), child);
        let result = self.copied(Class::General, RAX);
        self.jump(None, parent);

        self.place(child);
        self.copy(RDI, R9);
        self.set(RBP, 0);
        self.call_unary(function);
        self.enter_kernel(&[SYS_EXIT.into(), 0.into()]);
        self.place(parent);
        Value::new(result, Ty::I64)
    }

    pub(super) fn atomic(&mut self, atomic: Atomic, at: Operand) -> Reg {
        let memory = Mem::at(Base::Reg(self.value(at).reg), 0);
        let (op, in_rax, other) = match atomic {
            Atomic::Load => return self.general(Mov_r64_rm64, args![memory]),
            Atomic::Swap(value) => (Op::Read(Xchg_rm64_r64), value, RAX),
            Atomic::Add(value) => (Op::Locked(Xadd_rm64_r64), value, RAX),
            Atomic::CompareSwap { expected, new } => (Op::Locked(Cmpxchg_rm64_r64), expected, self.value(new).reg),
        };
        self.set(RAX, in_rax);
        self.fixed(op, args![memory, other], &[RAX], set_of(&[RAX]));
        self.copied(Class::General, RAX)
    }

    pub(super) fn cpuid(&mut self, leaf: u32, register: u8) -> Reg {
        let results = [RAX, RBX, RCX, RDX];
        self.set(RAX, i64::from(leaf));
        self.set(RCX, 0);
        self.fixed(Op::Read(Cpuid), &[], &[RAX, RCX], set_of(&results));
        self.copied(Class::General, results[usize::from(register)])
    }

    pub(super) fn xcr0(&mut self) -> Reg {
        self.set(RCX, 0);
        self.fixed(Op::Read(Xgetbv), &[], &[RCX], set_of(&[RAX, RDX]));
        self.copied(Class::General, RAX)
    }
}
