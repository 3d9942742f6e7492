//! x86-64 instructions in a flat list, first over virtual registers and then over real ones.

use crate::forms::lir::{FuncRef, GlobalRef};
use iced_x86::Code;

/// The 16 general registers in their encoding's order, the 32 vector registers, and then the virtual ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const R10: Reg = Reg(10);
pub const R11: Reg = Reg(11);
pub const XMM0: Reg = Reg(16);
/// The first that only AVX-512 has.
pub const XMM16: Reg = Reg(32);
pub const REAL_REGISTERS: usize = 48;

pub const CALLEE_SAVED: [Reg; 5] = [RBX, Reg(12), Reg(13), Reg(14), Reg(15)];
pub const CALLER_SAVED: RegSet = ((1 << REAL_REGISTERS) - 1) & !(set_of(&CALLEE_SAVED) | set_of(&[RSP, RBP]));

/// A bit for each real register.
pub type RegSet = u64;

pub const fn set_of(regs: &[Reg]) -> RegSet {
    match regs {
        [] => 0,
        [first, rest @ ..] => 1 << first.0 | set_of(rest),
    }
}

impl Reg {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_real(self) -> bool {
        self.index() < REAL_REGISTERS
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    General,
    /// Floats and vectors, of 8, 16, 32 or 64 bytes.
    Vector(u8),
}

impl Class {
    pub fn bytes(self) -> u8 {
        match self {
            Class::General => 8,
            Class::Vector(bytes) => bytes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Function(FuncRef),
    Global(GlobalRef),
}

/// What a register stands for that no instruction defines. It is made again wherever it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Integer(i64),
    Address(Symbol),
    /// The address of these bytes among the locals.
    Local(i32),
    Zeros,
    /// A position in the function's pool.
    Pooled(u32),
    /// The word that the caller left so many bytes above the frame pointer.
    Argument(i32),
}

impl Constant {
    /// Where it lies, if it can be an operand from memory.
    pub fn memory(self) -> Option<Mem> {
        match self {
            Constant::Pooled(entry) => Some(Mem::at(Base::Pool(entry), 0)),
            Constant::Argument(offset) => Some(Mem::at(Base::Reg(RBP), offset)),
            _ => None,
        }
    }

    /// An instruction that leaves the flags alone.
    pub fn load(self, to: Reg, class: Class) -> Inst {
        let write = |code, arg| Inst::new(Op::Write(code), &[to.into(), arg]);
        match self {
            Constant::Integer(value) if u32::try_from(value).is_ok() => write(Code::Mov_r32_imm32, Arg::Imm(value)),
            Constant::Integer(value) if i32::try_from(value).is_ok() => write(Code::Mov_rm64_imm32, Arg::Imm(value)),
            Constant::Integer(value) => write(Code::Mov_r64_imm64, Arg::Imm(value)),
            Constant::Address(symbol) => write(Code::Mov_r64_imm64, Arg::Symbol(symbol)),
            Constant::Local(offset) => write(Code::Lea_r64_m, Mem::at(Base::Locals, offset).into()),
            Constant::Zeros => Inst::new(Op::Zero, &[to.into()]),
            Constant::Pooled(_) | Constant::Argument(_) => {
                Inst::copy(class.bytes(), to, self.memory().expect("it lies in memory"))
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    None,
    Reg(Reg),
    /// The part of the frame that the function asked for.
    Locals,
    /// The part of the frame that holds spilled registers.
    Spills,
    Pool(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mem {
    pub base: Base,
    pub index: Option<(Reg, u8)>,
    pub offset: i32,
}

impl Mem {
    pub fn at(base: Base, offset: i32) -> Mem {
        Mem { base, index: None, offset }
    }

    pub fn plus(self, bytes: u8) -> Mem {
        Mem { offset: self.offset + i32::from(bytes), ..self }
    }
}

/// How wide a register is here follows from the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    None,
    Reg(Reg),
    Mem(Mem),
    Imm(i64),
    Symbol(Symbol),
    Mask(Mask),
}

/// One of AVX-512's registers `k1` to `k7`, which the selector hands out itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask(pub u8);

impl From<Mask> for Arg {
    fn from(mask: Mask) -> Arg {
        Arg::Mask(mask)
    }
}

impl From<Reg> for Arg {
    fn from(reg: Reg) -> Arg {
        Arg::Reg(reg)
    }
}

impl From<Mem> for Arg {
    fn from(memory: Mem) -> Arg {
        Arg::Mem(memory)
    }
}

impl From<u8> for Arg {
    fn from(value: u8) -> Arg {
        Arg::Imm(value.into())
    }
}

/// A slice of arguments, from anything that converts to one.
macro_rules! args {
    ($($arg:expr),* $(,)?) => { &[$($crate::back::native::machine::Arg::from($arg)),*] };
}
pub(super) use args;

/// Each stands next to its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    Greater,
    LessOrEqual,
    Below,
    AboveOrEqual,
    Above,
    BelowOrEqual,
}

pub struct ConditionCodes {
    pub short_jump: Code,
    pub near_jump: Code,
    pub set: Code,
    pub select: Code,
}

impl Condition {
    pub fn negated(self) -> Condition {
        use Condition::*;
        [NotEqual, Equal, GreaterOrEqual, Less, LessOrEqual, Greater, AboveOrEqual, Below, BelowOrEqual, Above]
            [self as usize]
    }

    pub fn codes(self) -> ConditionCodes {
        use Code::*;
        let [short_jump, near_jump, set, select] = match self {
            Condition::Equal => [Je_rel8_64, Je_rel32_64, Sete_rm8, Cmove_r64_rm64],
            Condition::NotEqual => [Jne_rel8_64, Jne_rel32_64, Setne_rm8, Cmovne_r64_rm64],
            Condition::Less => [Jl_rel8_64, Jl_rel32_64, Setl_rm8, Cmovl_r64_rm64],
            Condition::GreaterOrEqual => [Jge_rel8_64, Jge_rel32_64, Setge_rm8, Cmovge_r64_rm64],
            Condition::Greater => [Jg_rel8_64, Jg_rel32_64, Setg_rm8, Cmovg_r64_rm64],
            Condition::LessOrEqual => [Jle_rel8_64, Jle_rel32_64, Setle_rm8, Cmovle_r64_rm64],
            Condition::Below => [Jb_rel8_64, Jb_rel32_64, Setb_rm8, Cmovb_r64_rm64],
            Condition::AboveOrEqual => [Jae_rel8_64, Jae_rel32_64, Setae_rm8, Cmovae_r64_rm64],
            Condition::Above => [Ja_rel8_64, Ja_rel32_64, Seta_rm8, Cmova_r64_rm64],
            Condition::BelowOrEqual => [Jbe_rel8_64, Jbe_rel32_64, Setbe_rm8, Cmovbe_r64_rm64],
        };
        ConditionCodes { short_jump, near_jump, set, select }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Reads its arguments.
    Read(Code),
    /// Writes its first argument and reads the others.
    Write(Code),
    /// Reads its arguments and writes the first.
    Modify(Code),
    /// Like `Read`, with the `lock` prefix.
    Locked(Code),
    /// `(to, from)`: so many bytes, with memory on one side at most.
    Copy(u8),
    /// Clears a vector register.
    Zero,
    /// `(result, a, b, c)`, with the codes of the forms 132, 213 and 231. The registers decide among them.
    Fma([Code; 3]),
    Call,
    Return,
    Jump(Option<Condition>, Label),
    Label(Label),
    /// Pads to the alignment of a hot loop.
    Align,
    /// Every path into a loop passes here, and every one out of it that does not return passes `LoopExit`.
    LoopEntry,
    LoopExit,
    /// From this label up to `Resume` is a path that returns and holds no loop. It is laid out after the rest,
    /// and the instruction in front of it is followed by the one after `Resume`.
    Escape(Label),
    /// Likewise a path that is seldom taken, and jumps back. It may hold escapes.
    Aside(Label),
    Resume,
    /// Up to `Restore` is a call that names no virtual register. Those that it would overwrite are saved round it.
    Save,
    Restore,
    /// What is left of a copy that has become needless.
    Nothing,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: [Arg; 4],
    /// The real registers that it reads without naming them.
    pub reads: RegSet,
    pub writes: RegSet,
    /// A guess at how often it runs in one call.
    pub frequency: f32,
    /// The lanes that it works on. A load clears the others.
    pub mask: Option<Mask>,
    /// Whether its memory operand is one element, which stands for each lane.
    pub splats: bool,
}

/// What an instruction does to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
}

impl Inst {
    pub fn new(op: Op, given: &[Arg]) -> Inst {
        let mut args = [Arg::None; 4];
        args[..given.len()].copy_from_slice(given);
        Inst { op, args, reads: 0, writes: 0, frequency: 1.0, mask: None, splats: false }
    }

    pub fn copy(bytes: u8, to: impl Into<Arg>, from: impl Into<Arg>) -> Inst {
        Inst::new(Op::Copy(bytes), args![to.into(), from.into()])
    }

    /// `(to, from)` of a copy between registers.
    pub fn as_move(&self) -> Option<(Reg, Reg)> {
        match (self.op, &self.args) {
            (Op::Copy(_), &[Arg::Reg(to), Arg::Reg(from), ..]) => Some((to, from)),
            _ => None,
        }
    }

    /// Makes it work on memory in place of a register.
    pub fn replace(&mut self, reg: Reg, memory: Mem) {
        self.args.iter_mut().filter(|arg| **arg == Arg::Reg(reg)).for_each(|arg| *arg = memory.into());
    }

    /// Visits the registers that it names, with the one that it writes last.
    pub fn regs_mut(&mut self, mut visit: impl FnMut(&mut Reg, Access)) {
        let read = Access { reads: true, writes: false };
        let first = match self.op {
            Op::Write(_) | Op::Copy(_) | Op::Zero | Op::Fma(_) => Access { reads: false, writes: true },
            Op::Modify(_) => Access { reads: true, writes: true },
            _ => read,
        };
        for (position, arg) in self.args.iter_mut().enumerate().rev() {
            match arg {
                Arg::Reg(reg) => visit(reg, if position == 0 { first } else { read }),
                Arg::Mem(Mem { base, index, .. }) => {
                    if let Base::Reg(base) = base {
                        visit(base, read);
                    }
                    if let Some((index, _)) = index {
                        visit(index, read);
                    }
                }
                _ => {}
            }
        }
    }
}

/// A vector constant, of 32 or 64 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PoolEntry {
    bytes: [u8; 64],
    size: u8,
}

impl PoolEntry {
    /// With room for a vector of `size` bytes.
    pub fn new(size: u8, byte: impl Fn(usize) -> u8) -> PoolEntry {
        let size = size.max(32);
        PoolEntry { bytes: std::array::from_fn(|nth| if nth < size.into() { byte(nth) } else { 0 }), size }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.size.into()]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub class: Class,
    pub constant: Option<Constant>,
}

/// One function. A virtual register is written on every path to a place that reads it.
#[derive(Debug, Default)]
pub struct Body {
    pub insts: Vec<Inst>,
    /// By number, the real ones included.
    pub registers: Vec<Register>,
    pub pool: Vec<PoolEntry>,
    pub labels: u32,
    pub has_avx512: bool,
    /// The parts of the frame, from the stack pointer upwards.
    pub argument_bytes: i32,
    pub spill_bytes: i32,
    pub local_bytes: i32,
}

impl Body {
    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }
}
