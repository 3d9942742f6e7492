//! Chooses instructions for a low-level function.
//!
//! How a value lies in its register:
//!
//! | Type | Form |
//! |---|---|
//! | `i32`, `u32` | the low half of a general register, whatever the rest holds |
//! | narrower integers, `bool` | extended to 32 bits, with the sign if they have one; so is each lane of their vectors |
//! | `f16`, `bf16` | the `f32` of the same value |
//! | vector of `bool` | lanes of all ones or all zeros, as wide as those of the values that were compared |

mod branch;
mod call;
mod control;
mod division;
mod float;
mod integer;
mod lanes;
mod masks;
mod memory;
mod narrow;
mod packed;
mod vector;
mod wide;

use super::forms::sized;
use super::machine::{
    Arg, Body, Class, Constant, Inst, Mem, Op, PoolEntry, REAL_REGISTERS, Reg, Register, Symbol, XMM0,
};
use crate::forms::lir::{Expr, Function, Module, Operand, Stmt, Ty, Usage, Var};
use crate::ir::{DType, Scalar};
use crate::numerics::Prim;
use crate::target::Level;
use iced_x86::Code;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub fn select(module: &Module, function: &Function) -> Body {
    let class = |index| if index < XMM0.index() { Class::General } else { Class::Vector(16) };
    let registers = (0..REAL_REGISTERS).map(|index| Register { class: class(index), constant: None }).collect();
    let has_avx512 = !function.baseline && function.target.is_some_and(|target| target.level == Level::Avx512);
    let mut selector = Selector {
        module,
        function,
        usage: function.usage(),
        body: Body { registers, has_avx512, ..Body::default() },
        vars: vec![None; function.vars.len()],
        constants: FxHashMap::default(),
        pool: IndexSet::default(),
        deferred: FxHashMap::default(),
        half_words: FxHashSet::default(),
        masks: masks::Masks::default(),
        loops: Vec::new(),
        frequency: 1.0,
        path: branch::Path::Main,
        changing: FxHashSet::default(),
        passing_place: None,
    };
    selector.receive_params();
    selector.block(&function.body);
    if !function.body.last().is_some_and(Stmt::is_jump) {
        selector.emit(Op::Return, &[]);
    }
    drop_unread(&mut selector.body);
    Body { pool: selector.pool.into_iter().collect(), ..selector.body }
}

/// Drops each `bool` that jumps have stood for, and each vector of them that a mask register has.
fn drop_unread(body: &mut Body) {
    use Code::{EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr, Mov_r32_imm32};
    let mut is_read = vec![false; body.registers.len()];
    for inst in &mut body.insts {
        inst.regs_mut(|reg, access| is_read[reg.index()] |= access.reads);
    }
    body.insts.retain(|inst| match (inst.op, inst.args[0]) {
        (Op::Write(Mov_r32_imm32 | EVEX_Vpmovm2d_zmm_kr | EVEX_Vpmovm2q_zmm_kr), Arg::Reg(reg)) => {
            reg.is_real() || is_read[reg.index()]
        }
        _ => true,
    });
}

#[derive(Clone, Copy)]
struct Value {
    reg: Reg,
    ty: Ty,
    constant: Option<Scalar>,
}

impl Value {
    fn new(reg: Reg, ty: Ty) -> Value {
        Value { reg, ty, constant: None }
    }

    /// Another value of this type.
    fn with(self, reg: Reg) -> Value {
        Value::new(reg, self.ty)
    }

    fn as_int(self) -> Option<i64> {
        self.constant.filter(|value| !value.dtype.is_float()).map(Scalar::as_i64)
    }

    fn is_zero(self) -> bool {
        self.constant.is_some_and(|value| value.bits == 0)
    }

    /// The first code for lanes of 32 bits or less, and the second for those of 64.
    fn by_width<T>(self, narrow: T, wide: T) -> T {
        if self.ty.dtype.compute().size() == 8 { wide } else { narrow }
    }
}

impl From<Value> for Arg {
    fn from(value: Value) -> Arg {
        Arg::Reg(value.reg)
    }
}

/// The bytes of a register that a lane of this type takes. A mask of four or eight lanes may also have wide ones.
fn lane_bytes(dtype: DType) -> u8 {
    dtype.compute().size() as u8
}

/// A constant as it lies in a register.
fn lane_bits(value: Scalar) -> u64 {
    if value.dtype.is_half() {
        Scalar::float(DType::F32, value.as_f64()).bits
    } else if value.dtype.is_narrow_integer() {
        Scalar::int(DType::I32, value.as_i64()).bits
    } else {
        value.bits
    }
}

fn class_of(ty: Ty) -> Class {
    match ty.lanes {
        1 if ty.dtype.is_float() => Class::Vector(8),
        1 => Class::General,
        lanes => {
            let bytes = lanes * lane_bytes(ty.dtype);
            assert!(lanes >= 4 && bytes <= 64, "{ty} fits no register");
            Class::Vector(bytes)
        }
    }
}

struct Selector<'a> {
    module: &'a Module,
    function: &'a Function,
    usage: Vec<Usage>,
    body: Body,
    vars: Vec<Option<Value>>,
    constants: FxHashMap<(Constant, Class), Reg>,
    pool: IndexSet<PoolEntry, FxBuildHasher>,
    /// Tests that are left to the statements that read them.
    deferred: FxHashMap<Var, &'a Expr>,
    /// Integers, and vectors of `i64`, whose lanes are known to be below 2^32.
    half_words: FxHashSet<Reg>,
    masks: masks::Masks,
    loops: Vec<control::OpenLoop>,
    frequency: f32,
    path: branch::Path,
    /// The homes of the variables that are assigned in several places.
    changing: FxHashSet<Reg>,
    /// Where the arguments and results of calls in asides pass.
    passing_place: Option<Mem>,
}

impl Selector<'_> {
    fn push(&mut self, inst: Inst) -> &mut Inst {
        self.masks.follow(&inst);
        let index = self.body.insts.len();
        self.body.insts.push(Inst { frequency: self.frequency, ..inst });
        &mut self.body.insts[index]
    }

    fn emit(&mut self, op: Op, args: &[Arg]) -> &mut Inst {
        self.push(Inst::new(op, args))
    }

    fn fresh(&mut self, class: Class) -> Reg {
        self.body.registers.push(Register { class, constant: None });
        Reg(self.body.registers.len() as u32 - 1)
    }

    fn register(&self, reg: Reg) -> Register {
        self.body.registers[reg.index()]
    }

    fn bytes(&self, value: Value) -> u8 {
        self.register(value.reg).class.bytes()
    }

    fn emit_into(&mut self, op: Op, result: Reg, args: &[Arg]) -> Reg {
        let inst = self.emit(op, &[result.into()]);
        inst.args[1..=args.len()].copy_from_slice(args);
        result
    }

    fn define(&mut self, class: Class, code: Code, args: &[Arg]) -> Reg {
        let result = self.fresh(class);
        self.emit_into(Op::Write(code), result, args)
    }

    fn general(&mut self, code: Code, args: &[Arg]) -> Reg {
        self.define(Class::General, code, args)
    }

    /// A vector of so many bytes, from the 256-bit form of an instruction.
    fn packed(&mut self, bytes: u8, wide: Code, args: &[Arg]) -> Reg {
        self.define(Class::Vector(bytes), sized(wide, bytes), args)
    }

    /// A two-address instruction, on a copy of `first`.
    fn update(&mut self, code: Code, first: Reg, args: &[Arg]) -> Reg {
        let result = self.copied(Class::General, first);
        self.emit_into(Op::Modify(code), result, args)
    }

    fn copy(&mut self, to: Reg, from: Reg) {
        match self.register(from) {
            Register { class, constant: Some(constant) } => self.push(constant.load(to, class)),
            _ => self.push(Inst::copy(self.register(to).class.bytes(), to, from)),
        };
    }

    fn copied(&mut self, class: Class, from: Reg) -> Reg {
        let result = self.fresh(class);
        self.copy(result, from);
        result
    }

    fn constant_reg(&mut self, constant: Constant, class: Class) -> Reg {
        let registers = &mut self.body.registers;
        *self.constants.entry((constant, class)).or_insert_with(|| {
            registers.push(Register { class, constant: Some(constant) });
            Reg(registers.len() as u32 - 1)
        })
    }

    fn word(&mut self, value: i64) -> Reg {
        self.constant_reg(Constant::Integer(value), Class::General)
    }

    fn symbol(&mut self, symbol: Symbol) -> Reg {
        self.constant_reg(Constant::Address(symbol), Class::General)
    }

    /// A constant of `bytes` whose lane `i`, of `lane_bytes`, holds `lane(i)`.
    fn table(&mut self, bytes: u8, lane_bytes: u8, lane: impl Fn(usize) -> u64) -> Reg {
        let width = usize::from(lane_bytes);
        let entry = PoolEntry::new(bytes, |byte| lane(byte / width).to_le_bytes()[byte % width]);
        let constant = if entry.bytes().iter().all(|byte| *byte == 0) {
            Constant::Zeros
        } else {
            Constant::Pooled(self.pool.insert_full(entry).0 as u32)
        };
        self.constant_reg(constant, Class::Vector(bytes))
    }

    fn zeros(&mut self, bytes: u8) -> Reg {
        self.constant_reg(Constant::Zeros, Class::Vector(bytes))
    }

    /// These bits in each lane of a float or a vector like `value`.
    fn bits_like(&mut self, value: Value, bits: u64) -> Reg {
        self.table(self.bytes(value), lane_bytes(value.ty.dtype), |_| bits)
    }

    fn constant(&mut self, value: Scalar, lanes: u8) -> Value {
        let ty = self.held_as(Ty { dtype: value.dtype, lanes });
        let bits = if value.dtype == DType::Bool { value.bits.wrapping_neg() } else { lane_bits(value) };
        let reg = match class_of(ty) {
            Class::General => self.word(lane_bits(value) as i64),
            Class::Vector(bytes) => self.table(bytes, lane_bytes(ty.dtype), |_| bits),
        };
        Value { reg, ty, constant: Some(Scalar { dtype: ty.dtype, ..value }) }
    }

    /// A baseline function may not use AVX. It only moves floats, so it holds their bits as integers.
    fn held_as(&self, ty: Ty) -> Ty {
        match ty.dtype {
            DType::F32 if self.function.baseline => Ty::scalar(DType::I32),
            DType::F64 if self.function.baseline => Ty::I64,
            _ => ty,
        }
    }

    fn var_ty(&self, var: Var) -> Ty {
        self.held_as(self.function.ty(var.into()))
    }

    fn value(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Const(value, lanes) => self.constant(value, lanes),
            Operand::Var(var) => self.home(var, class_of(self.var_ty(var))),
        }
    }

    fn values(&mut self, operands: &[Operand]) -> Vec<Value> {
        operands.iter().map(|operand| self.value(*operand)).collect()
    }

    /// Where a variable lives. On first sight it gets a register of this class.
    fn home(&mut self, var: Var, class: Class) -> Value {
        let value = self.vars[var.index()].unwrap_or_else(|| Value::new(self.fresh(class), self.var_ty(var)));
        if self.usage[var.index()].assignments != 1 {
            self.changing.insert(value.reg);
        }
        *self.vars[var.index()].insert(value)
    }

    /// Assigns what `compute` gives. A variable with only this assignment takes over a register that keeps its value.
    fn assign(&mut self, var: Var, compute: impl FnOnce(&mut Self, Ty) -> Value) {
        let mut value = compute(self, self.var_ty(var));
        if self.usage[var.index()].assignments == 1 && !self.changing.contains(&value.reg) {
            self.vars[var.index()] = Some(value);
            return;
        }
        let home = self.home(var, self.register(value.reg).class);
        if home.ty.dtype == DType::Bool && home.ty.lanes > 1 {
            value = self.mask(value, self.bytes(home));
        }
        self.copy(home.reg, value.reg);
    }

    fn expr(&mut self, ty: Ty, expr: &Expr) -> Value {
        let reg = match *expr {
            Expr::Copy(operand) => return self.value(operand),
            Expr::Prim(Prim::Select, ref args) if ty.lanes == 1 => self.select_scalar(args),
            Expr::Prim(prim, ref args) => {
                let args = self.values(args);
                self.prim(prim, &args)
            }
            Expr::Packed(op, ref args) => {
                let args = self.values(args);
                self.inside_lanes(op, &args)
            }
            Expr::Load(address) if let Some(value) = self.known_load(ty, address) => return value,
            Expr::Load(address) => self.load(ty, address),
            Expr::LoadPart(address, count) => self.load_part(ty, address, count),
            Expr::LoadSplat(address) => self.load_splat(ty, address),
            Expr::Splat(scalar) => {
                let scalar = self.value(scalar);
                self.splat(ty, scalar)
            }
            Expr::Pack(ref lanes) => {
                let lanes = self.values(lanes);
                self.pack(ty, &lanes)
            }
            Expr::Extract(vector, lane) => {
                let vector = self.value(vector);
                return self.extract(vector, lane);
            }
            Expr::Shuffle(a, b, ref picks) => {
                let (a, b) = (self.value(a), self.value(b));
                self.shuffle(a, b, picks)
            }
            Expr::Any(_) => {
                let condition = self.test(expr);
                self.materialize(condition)
            }
            Expr::GlobalAddress(global) => self.symbol(Symbol::Global(global)),
            Expr::FunctionAddress(function) => self.symbol(Symbol::Function(function)),
            Expr::Stack(bytes) => self.local(bytes),
            Expr::Atomic(atomic, at) => self.atomic(atomic, at),
            Expr::Syscall(ref args) => self.syscall(args),
            Expr::Cpuid { leaf, register } => self.cpuid(leaf, register),
            Expr::Xcr0 => self.xcr0(),
        };
        Value::new(reg, ty)
    }

    fn prim(&mut self, prim: Prim, args: &[Value]) -> Reg {
        let (a, ty) = (args[0], args[args.len() - 1].ty);
        match prim {
            Prim::Convert(to) if to == ty.dtype || ty.dtype.is_half() => a.reg,
            Prim::Convert(to) if to.is_half() => self.round_to_half(a, to),
            Prim::Bitcast(to) if to.size() == 2 => self.bitcast_half(a, to),
            Prim::Shr if ty.dtype.is_unsigned() => self.prim(Prim::ShrLogical, args),
            Prim::ShrLogical if ty.dtype.is_narrow_integer() && !ty.dtype.is_unsigned() => {
                self.shift_narrow_logically(a, args[1])
            }
            Prim::Convert(to) if ty.lanes > 1 => self.convert_vector(a, to),
            Prim::Convert(to) => self.convert_scalar(a, to),
            Prim::Bitcast(_) if ty.lanes > 1 => a.reg,
            Prim::Bitcast(_) => self.bitcast_scalar(a),
            Prim::Select => self.select_vector(a, args[1], args[2]),
            Prim::Compare(relation) if ty.lanes == 1 => {
                let condition = self.compare_scalars(relation, a, args[1]);
                self.materialize(condition)
            }
            _ if ty.dtype.is_float() => self.float_prim(prim, args),
            Prim::Div | Prim::Rem => self.divide(prim, a, args[1]),
            _ if ty.lanes == 1 => self.integer_prim(prim, a, args[1]),
            _ if ty.dtype == DType::Bool => self.mask_prim(prim, a, args[1]),
            _ => self.integer_vector_prim(prim, a, args[1]),
        }
    }
}

/// The operands of a commutative operation, with a constant last, where an immediate or memory may stand.
fn constant_last(a: Value, b: Value) -> (Value, Value) {
    if a.constant.is_some() { (b, a) } else { (a, b) }
}
