//! Addresses, loads and stores.

use super::integer::immediate;
use super::{Selector, Value, class_of, lane_bytes};
use crate::back::native::forms::sized;
use crate::back::native::machine::{Arg, Base, Class, Condition, Constant, Inst, Mem, Op, Reg, Symbol, args};
use crate::forms::lir::{Address, Contents, Global, Operand, Ty};
use crate::ir::Storage::*;
use crate::ir::{DType, Scalar};
use iced_x86::Code::*;

/// An offset up to this one still fits when the size of a frame or a vector is added.
const NEAR: u32 = 1 << 30;
/// What a 16-bit float is moved as.
const SHORT: Ty = Ty::scalar(DType::U16);

impl Selector<'_> {
    pub(super) fn local(&mut self, bytes: u32) -> Reg {
        let offset = self.locals(bytes).offset;
        self.constant_reg(Constant::Local(offset), Class::General)
    }

    pub(super) fn locals(&mut self, bytes: u32) -> Mem {
        let offset = self.body.local_bytes;
        let end = u64::from(bytes.max(1)).next_multiple_of(16) + offset as u64;
        assert!(end < NEAR.into(), "the frame of `{}` is too large", self.function.name);
        self.body.local_bytes = end as i32;
        Mem::at(Base::Locals, offset)
    }

    pub(super) fn memory(&mut self, Address { base, index, offset }: Address) -> Mem {
        let base = self.value(base).reg;
        let index = index.map(|(index, scale)| (self.value(index.into()).reg, scale));
        let memory = Mem { base: Base::Reg(base), index, offset };
        match self.register(base).constant {
            _ if offset.unsigned_abs() >= NEAR => Mem::at(Base::Reg(self.general(Lea_r64_m, args![memory])), 0),
            Some(Constant::Local(local)) => Mem { base: Base::Locals, index, offset: local + offset },
            _ => memory,
        }
    }

    /// A scalar that is read from the start of a constant, as the `1` of `a[i] = 1` is.
    pub(super) fn known_load(&mut self, ty: Ty, address: Address) -> Option<Value> {
        let base = self.value(address.base).reg;
        let Some(Constant::Address(Symbol::Global(global))) = self.register(base).constant else { return None };
        // A section of its own is filled in later.
        let Global { contents: Contents::Constant(pieces), section: None, .. } = self.module.global(global) else {
            return None;
        };
        let is_plain = (ty.lanes, address.index, address.offset) == (1, None, 0) && ty.dtype != DType::Bool;
        let bytes = pieces.first()?.get(..ty.size()).filter(|_| is_plain)?;
        let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        Some(self.constant(Scalar::from_bits(ty.dtype, bits), 1))
    }

    pub(super) fn load(&mut self, ty: Ty, address: Address) -> Reg {
        let memory = self.memory(address);
        self.load_from(ty, memory)
    }

    pub(super) fn load_from(&mut self, ty: Ty, memory: Mem) -> Reg {
        match ty.dtype.storage() {
            Full => self.load_bytes(class_of(ty), ty.size() as u8, memory),
            _ if ty.lanes > 1 => self.spread(ty, memory.into()),
            Half | UpperHalf => {
                let bits = self.load_from(SHORT, memory);
                self.bitcast_half(Value::new(bits, SHORT), ty.dtype)
            }
            UnsignedByte | SignedByte | UnsignedShort | SignedShort | TruthByte => {
                self.extended(ty.dtype, memory.into())
            }
        }
    }

    /// The rest of the register becomes zero.
    fn load_bytes(&mut self, class: Class, bytes: u8, memory: Mem) -> Reg {
        let result = self.fresh(class);
        self.emit_into(Op::Copy(bytes), result, args![memory])
    }

    pub(super) fn load_splat(&mut self, ty: Ty, address: Address) -> Reg {
        let (memory, lane) = (self.memory(address), Ty::scalar(ty.dtype));
        match ty.dtype.storage() {
            Full if lane_bytes(ty.dtype) == 4 => self.packed(4 * ty.lanes, VEX_Vbroadcastss_ymm_m32, args![memory]),
            Full => self.packed(8 * ty.lanes, VEX_Vbroadcastsd_ymm_m64, args![memory]),
            _ => {
                let scalar = self.load_from(lane, memory);
                self.splat(ty, Value::new(scalar, lane))
            }
        }
    }

    pub(super) fn store(&mut self, address: Address, value: Operand) {
        let (memory, value) = (self.memory(address), self.value(value));
        let bytes = value.ty.size() as u8;
        let with = |code, constant: i32| Inst::new(Op::Read(code), args![memory, Arg::Imm(constant.into())]);
        let inst = match (value.ty.dtype.storage(), value.ty.lanes, immediate(value)) {
            (Full, 1, Some(constant)) => with(value.by_width(Mov_rm32_imm32, Mov_rm64_imm32), constant),
            (UnsignedByte | SignedByte | TruthByte, 1, Some(constant)) => with(Mov_rm8_imm8, constant & 0xFF),
            (Half | UpperHalf, 1, _) => Inst::copy(bytes, memory, self.bitcast_half(value, SHORT.dtype)),
            (Full, ..) | (_, 1, _) => Inst::copy(bytes, memory, value),
            _ => Inst::copy(bytes, memory, self.squeezed(value)),
        };
        self.push(inst);
    }

    /// The mask of the first `count` lanes.
    fn leading_lanes(&mut self, ty: Ty, count: Value) -> Reg {
        let (bytes, width) = (class_of(ty).bytes(), lane_bytes(ty.dtype));
        if let Some(count) = count.as_int() {
            return self.table(bytes, width, |lane| if (lane as i64) < count { u64::MAX } else { 0 });
        }
        let count = Value::new(count.reg, Ty::scalar(DType::I32));
        let counts = self.splat(Ty { dtype: DType::I32, lanes: bytes / 4 }, count);
        let lanes = self.table(bytes, 4, |part| part as u64 * 4 / u64::from(width));
        self.packed(bytes, VEX_Vpcmpgtd_ymm_ymm_ymmm256, args![counts, lanes])
    }

    /// Emits `step` for each lane below `count`.
    fn for_leading_lanes(&mut self, lanes: u8, count: Value, mut step: impl FnMut(&mut Self, u8)) {
        if let Some(count) = count.as_int() {
            return (0..lanes).take(count as usize).for_each(|lane| step(self, lane));
        }
        let done = self.body.label();
        for lane in 0..lanes {
            self.emit(Op::Read(Cmp_rm64_imm8), args![count, lane]);
            self.jump(Some(Condition::LessOrEqual), done);
            step(self, lane);
        }
        self.place(done);
    }

    pub(super) fn load_part(&mut self, ty: Ty, address: Address, count: Operand) -> Reg {
        let (memory, count, class) = (self.memory(address), self.value(count), class_of(ty));
        match (ty.dtype.storage(), count.as_int().map(|count| count as usize * ty.dtype.size())) {
            (_, Some(bytes)) if bytes == ty.size() => self.load_from(ty, memory),
            (Full, Some(bytes @ (4 | 8 | 16 | 32))) => self.load_bytes(class, bytes as u8, memory),
            (Full, _) if self.body.has_avx512 => self.load_masked(ty, memory, count),
            (Full, _) => {
                let mask = self.leading_lanes(ty, count);
                self.packed(class.bytes(), VEX_Vmaskmovps_ymm_ymm_m256, args![mask, memory])
            }
            (_, Some(bytes @ (4 | 8))) => {
                let stored = self.load_bytes(Class::Vector(16), bytes as u8, memory);
                self.spread(ty, stored.into())
            }
            _ if self.body.has_avx512 => {
                let stored = self.load_masked(ty, memory, count);
                self.spread(ty, stored.into())
            }
            _ => {
                let (zeros, size) = (self.zeros(16), ty.dtype.size() as u8);
                let stored = self.copied(Class::Vector(16), zeros);
                let code = if size == 1 { VEX_Vpinsrb_xmm_xmm_r32m8_imm8 } else { VEX_Vpinsrw_xmm_xmm_r32m16_imm8 };
                self.for_leading_lanes(ty.lanes, count, |this, lane| {
                    this.emit(Op::Write(code), args![stored, stored, memory.plus(lane * size), lane]);
                });
                self.spread(ty, stored.into())
            }
        }
    }

    pub(super) fn store_part(&mut self, address: Address, vector: Operand, count: Operand) {
        let ty = self.function.ty(vector);
        if count.as_int() == Some(ty.lanes.into()) {
            return self.store(address, vector);
        }
        let (memory, vector, count) = (self.memory(address), self.value(vector), self.value(count));
        match (ty.dtype.storage(), count.as_int().map(|count| count as u8 * lane_bytes(ty.dtype))) {
            (Full, Some(bytes @ (4 | 8 | 16 | 32))) => _ = self.push(Inst::copy(bytes, memory, vector)),
            _ if self.body.has_avx512 => self.store_masked(memory, vector, count),
            (Full, Some(bytes)) => self.store_pieces(memory, vector.reg, bytes),
            (Full, None) => {
                let (mask, code) =
                    (self.leading_lanes(ty, count), sized(VEX_Vmaskmovps_m256_ymm_ymm, self.bytes(vector)));
                self.emit(Op::Read(code), args![memory, mask, vector]);
            }
            _ => {
                let (stored, size) = (self.squeezed(vector), ty.dtype.size() as u8);
                let code = if size == 1 { VEX_Vpextrb_r32m8_xmm_imm8 } else { VEX_Vpextrw_r32m16_xmm_imm8 };
                self.for_leading_lanes(ty.lanes, count, |this, lane| {
                    this.emit(Op::Read(code), args![memory.plus(lane * size), stored, lane]);
                });
            }
        }
    }

    /// Stores fewer than 32 bytes without a mask, which is slow on AMD's processors.
    fn store_pieces(&mut self, memory: Mem, vector: Reg, bytes: u8) {
        if bytes > 16 {
            self.store_pieces(memory, vector, 16);
            let high = self.upper_half(vector);
            self.store_pieces(memory.plus(16), high, bytes - 16);
        } else if bytes == 12 {
            self.store_pieces(memory, vector, 8);
            self.emit(Op::Read(VEX_Vextractps_rm32_xmm_imm8), args![memory.plus(8), vector, 2]);
        } else if bytes > 0 {
            self.push(Inst::copy(bytes, memory, vector));
        }
    }
}
