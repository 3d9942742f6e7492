//! Addresses, loads and stores.

use super::integer::immediate;
use super::{Selector, Value, class_of, lane_bytes};
use crate::back::native::forms::sized;
use crate::back::native::machine::{Arg, Base, Class, Condition, Constant, Inst, Mem, Op, Reg, args};
use crate::forms::lir::{Address, Operand, Ty};
use crate::ir::DType;
use crate::ir::Storage::{Full, TruthByte, UnsignedByte};
use iced_x86::Code::*;

/// An offset up to this one still fits when the size of a frame or a vector is added.
const NEAR: u32 = 1 << 30;

impl Selector<'_> {
    pub(super) fn local(&mut self, bytes: u32) -> Reg {
        let offset = self.body.local_bytes;
        let end = u64::from(bytes.max(1)).next_multiple_of(16) + offset as u64;
        assert!(end < NEAR.into(), "the frame of `{}` is too large", self.function.name);
        self.body.local_bytes = end as i32;
        self.constant_reg(Constant::Local(offset), Class::General)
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

    pub(super) fn load(&mut self, ty: Ty, address: Address) -> Reg {
        let memory = self.memory(address);
        self.load_from(ty, memory)
    }

    pub(super) fn load_from(&mut self, ty: Ty, memory: Mem) -> Reg {
        match ty.dtype.storage() {
            UnsignedByte | TruthByte if ty.lanes == 1 => self.general(Movzx_r32_rm8, args![memory]),
            UnsignedByte | TruthByte => self.widen_bytes(ty, memory.into()),
            Full => self.load_bytes(class_of(ty), ty.size() as u8, memory),
        }
    }

    /// The rest of the register becomes zero.
    fn load_bytes(&mut self, class: Class, bytes: u8, memory: Mem) -> Reg {
        let result = self.fresh(class);
        self.emit_into(Op::Copy(bytes), result, args![memory])
    }

    fn widen_bytes(&mut self, ty: Ty, bytes: Arg) -> Reg {
        let vector = self.packed(4 * ty.lanes, VEX_Vpmovzxbd_ymm_xmmm64, &[bytes]);
        self.settle(ty, vector)
    }

    /// A vector of `u8` or `bool` as it lies in memory.
    fn narrow_to_bytes(&mut self, vector: Value) -> Reg {
        let is_mask = vector.ty.dtype == DType::Bool;
        let low = if is_mask { self.convert_vector(vector, DType::U8) } else { vector.reg };
        let high = if vector.ty.lanes == 8 { self.upper_half(low) } else { low };
        let pairs = self.packed(16, VEX_Vpackusdw_ymm_ymm_ymmm256, args![low, high]);
        self.packed(16, VEX_Vpackuswb_ymm_ymm_ymmm256, args![pairs, pairs])
    }

    pub(super) fn load_splat(&mut self, ty: Ty, address: Address) -> Reg {
        let (memory, lane) = (self.memory(address), Ty::scalar(ty.dtype));
        match ty.dtype.storage() {
            UnsignedByte | TruthByte => {
                let scalar = self.load_from(lane, memory);
                self.splat(ty, Value::new(scalar, lane))
            }
            Full if lane_bytes(ty.dtype) == 4 => self.packed(4 * ty.lanes, VEX_Vbroadcastss_ymm_m32, args![memory]),
            Full => self.packed(32, VEX_Vbroadcastsd_ymm_m64, args![memory]),
        }
    }

    pub(super) fn store(&mut self, address: Address, value: Operand) {
        let (memory, value) = (self.memory(address), self.value(value));
        let bytes = value.ty.size() as u8;
        let with = |code, constant: i32| Inst::new(Op::Read(code), args![memory, Arg::Imm(constant.into())]);
        let inst = match (value.ty.dtype.storage(), value.ty.lanes, immediate(value)) {
            (Full, 1, Some(constant)) => with(value.by_width(Mov_rm32_imm32, Mov_rm64_imm32), constant),
            (UnsignedByte | TruthByte, 1, Some(constant)) => with(Mov_rm8_imm8, constant),
            (Full, ..) | (UnsignedByte | TruthByte, 1, None) => Inst::copy(bytes, memory, value),
            (UnsignedByte | TruthByte, ..) => Inst::copy(bytes, memory, self.narrow_to_bytes(value)),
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
            (UnsignedByte | TruthByte, _) => {
                let zeros = self.zeros(16);
                let bytes = self.copied(Class::Vector(16), zeros);
                self.for_leading_lanes(ty.lanes, count, |this, lane| {
                    this.emit(Op::Write(VEX_Vpinsrb_xmm_xmm_r32m8_imm8), args![bytes, bytes, memory.plus(lane), lane]);
                });
                self.widen_bytes(ty, bytes.into())
            }
            (Full, Some(bytes @ (4 | 8 | 16))) => self.load_bytes(class, bytes as u8, memory),
            (Full, _) => {
                let mask = self.leading_lanes(ty, count);
                self.packed(class.bytes(), VEX_Vmaskmovps_ymm_ymm_m256, args![mask, memory])
            }
        }
    }

    pub(super) fn store_part(&mut self, address: Address, vector: Operand, count: Operand) {
        let ty = self.function.ty(vector);
        if count.as_int() == Some(ty.lanes.into()) {
            return self.store(address, vector);
        }
        let (memory, vector, count) = (self.memory(address), self.value(vector), self.value(count));
        match (ty.dtype.storage(), count.as_int()) {
            (UnsignedByte | TruthByte, _) => {
                let bytes = self.narrow_to_bytes(vector);
                self.for_leading_lanes(ty.lanes, count, |this, lane| {
                    this.emit(Op::Read(VEX_Vpextrb_r32m8_xmm_imm8), args![memory.plus(lane), bytes, lane]);
                });
            }
            (Full, Some(count)) => self.store_pieces(memory, vector.reg, count as u8 * lane_bytes(ty.dtype)),
            (Full, None) => {
                let (mask, code) =
                    (self.leading_lanes(ty, count), sized(VEX_Vmaskmovps_m256_ymm_ymm, self.bytes(vector)));
                self.emit(Op::Read(code), args![memory, mask, vector]);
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
