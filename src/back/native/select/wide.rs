//! What only AVX-512 has: masked instructions, shuffles of 64 bytes, and whole arithmetic on lanes of 64 bits.

use super::lanes::fields;
use super::{Selector, Value, class_of, constant_last, lane_bytes};
use crate::back::native::forms::sized;
use crate::back::native::machine::{Arg, Class, Mem, Op, Reg, args};
use crate::forms::lir::Ty;
use crate::ir::{Compare, Compute, DType};
use crate::numerics::Prim;
use iced_x86::Code::{self, *};

/// The table of `vpternlogd` that takes the second operand where the first is set, and the third elsewhere.
const FIRST_SELECTS: u8 = 0xCA;

impl Selector<'_> {
    /// A vector of 64 bytes from a comparison that writes a mask register.
    pub(super) fn through_mask(&mut self, compare: Code, lanes: u8, operands: &[Arg]) -> Reg {
        let mask = self.masks.take();
        self.emit(Op::Write(compare), &[&[mask.into()], operands].concat());
        let code = if lanes == 8 { EVEX_Vpmovm2q_zmm_kr } else { EVEX_Vpmovm2d_zmm_kr };
        let vector = self.define(Class::Vector(64), code, args![mask]);
        self.masks.remember(mask, vector);
        vector
    }

    pub(super) fn compare_wide(&mut self, relation: Compare, a: Value, b: Value) -> Reg {
        let code = match (a.ty.lanes, a.ty.dtype.is_wide_unsigned()) {
            (8, true) => EVEX_Vpcmpuq_kr_k1_zmm_zmmm512b64_imm8,
            (8, false) => EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8,
            (_, true) => EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8,
            (_, false) => EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8,
        };
        let predicate: u8 = match relation {
            Compare::Eq => 0,
            Compare::Lt => 1,
            Compare::Le => 2,
            Compare::Ne => 4,
            Compare::Ge => 5,
            Compare::Gt => 6,
        };
        self.through_mask(code, a.ty.lanes, args![a, b, predicate])
    }

    /// Clears the zero flag if any lane is true.
    pub(super) fn test_wide(&mut self, vector: Reg) {
        let mask = self.masks.find(vector).unwrap_or_else(|| {
            let mask = self.masks.take();
            self.emit(Op::Write(EVEX_Vptestmd_kr_k1_zmm_zmmm512b32), args![mask, vector, vector]);
            mask
        });
        self.emit(Op::Read(VEX_Kortestw_kr_kr), args![mask, mask]);
    }

    /// `a` where the vector of `bool` is true, and `b` elsewhere, if its mask register is still there.
    pub(super) fn blend_by_mask(&mut self, vector: Reg, a: Value, b: Value) -> Option<Reg> {
        let mask = self.masks.find(vector)?;
        let code =
            if a.ty.lanes == 8 { EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64 } else { EVEX_Vblendmps_zmm_k1z_zmm_zmmm512b32 };
        let result = self.fresh(Class::Vector(64));
        self.emit(Op::Write(code), args![result, b, a]).mask = Some(mask);
        Some(result)
    }

    pub(super) fn blend_by_bits(&mut self, vector: Reg, a: Value, b: Value) -> Reg {
        let bytes = self.bytes(a);
        let (result, code) = (self.copied(Class::Vector(bytes), vector), EVEX_Vpternlogd_ymm_k1z_ymm_ymmm256b32_imm8);
        self.emit_into(Op::Modify(sized(code, bytes)), result, args![a, b, FIRST_SELECTS])
    }

    /// What one instruction does for lanes of 64 bits, where AVX2 takes several.
    pub(super) fn word_prim(&mut self, prim: Prim, a: Value, b: Value) -> Option<Reg> {
        let (first, second) = constant_last(a, b);
        let (code, args): (_, &[_]) = match (prim, a.ty.dtype.is_unsigned(), b.as_int()) {
            (Prim::Greater, true, _) => (EVEX_Vpmaxuq_ymm_k1z_ymm_ymmm256b64, args![first, second]),
            (Prim::Greater, false, _) => (EVEX_Vpmaxsq_ymm_k1z_ymm_ymmm256b64, args![first, second]),
            (Prim::Lesser, true, _) => (EVEX_Vpminuq_ymm_k1z_ymm_ymmm256b64, args![first, second]),
            (Prim::Lesser, false, _) => (EVEX_Vpminsq_ymm_k1z_ymm_ymmm256b64, args![first, second]),
            (Prim::Shr, _, Some(count)) => (EVEX_Vpsraq_ymm_k1z_ymmm256b64_imm8, args![a, count as u8]),
            (Prim::Shr, _, None) => (EVEX_Vpsravq_ymm_k1z_ymm_ymmm256b64, args![a, b]),
            _ => return None,
        };
        Some(self.packed(self.bytes(a), code, args))
    }

    /// Between floats and lanes of 64 bits.
    pub(super) fn convert_words(&mut self, value: Value, to: DType) -> Option<Reg> {
        let code = match (value.ty.dtype.compute(), to.compute()) {
            (Compute::I64, Compute::F64) => EVEX_Vcvtqq2pd_ymm_k1z_ymmm256b64,
            (Compute::I64, Compute::F32) => EVEX_Vcvtqq2ps_xmm_k1z_ymmm256b64,
            (Compute::F64, Compute::I64) => EVEX_Vcvttpd2qq_ymm_k1z_ymmm256b64,
            (Compute::F32, Compute::I64) => EVEX_Vcvttps2qq_ymm_k1z_xmmm128b32,
            _ => return None,
        };
        let class = class_of(Ty { dtype: to, ..value.ty });
        Some(self.define(class, sized(code, 8 * value.ty.lanes), args![value]))
    }

    /// Picks 16 double words, the first of them from `a`.
    pub(super) fn shuffle_wide(&mut self, a: Reg, b: Reg, picks: &[u8]) -> Reg {
        let is_whole = |quarter: &[u8]| (0..4).map(|step| quarter[0] / 4 * 4 + step).eq(quarter.iter().copied());
        let sources: Vec<Reg> = picks.iter().map(|pick| if *pick < 16 { a } else { b }).collect();
        if picks.chunks(4).all(is_whole) && sources.chunks(8).all(|half| half[0] == half[4]) {
            let quarters = fields(picks.chunks(4).map(|quarter| quarter[0] % 16 / 4), 2);
            return self.packed(64, EVEX_Vshuff32x4_ymm_k1z_ymm_ymmm256b32_imm8, args![a, sources[8], quarters]);
        }
        self.shuffle_in_quarters(a, b, picks).unwrap_or_else(|| {
            let table = self.table(64, 4, |lane| picks[lane].into());
            if sources.iter().all(|source| *source == a) {
                return self.packed(64, VEX_Vpermps_ymm_ymm_ymmm256, args![table, a]);
            }
            let result = self.copied(Class::Vector(64), table);
            self.emit_into(Op::Modify(EVEX_Vpermi2ps_zmm_k1z_zmm_zmmm512b32), result, args![a, b])
        })
    }

    /// The first `count` elements as they lie in memory, and zeros after them.
    pub(super) fn load_masked(&mut self, ty: Ty, memory: Mem, count: Value) -> Reg {
        let (mask, ([load, _], bytes)) = (self.leading_mask(count), masked_moves(ty));
        let result = self.fresh(Class::Vector(bytes));
        self.emit(Op::Write(load), args![result, memory]).mask = Some(mask);
        result
    }

    pub(super) fn store_masked(&mut self, memory: Mem, vector: Value, count: Value) {
        let is_narrow = vector.ty.dtype.size() < lane_bytes(vector.ty.dtype).into();
        let stored = if is_narrow { self.squeezed(vector) } else { vector.reg };
        let (mask, ([_, store], _)) = (self.leading_mask(count), masked_moves(vector.ty));
        self.emit(Op::Read(store), args![memory, stored]).mask = Some(mask);
    }
}

/// The load and the store that take a bit of the mask for each element, and the bytes of their register.
fn masked_moves(ty: Ty) -> ([Code; 2], u8) {
    let codes = match ty.dtype.size() {
        1 => [EVEX_Vmovdqu8_ymm_k1z_ymmm256, EVEX_Vmovdqu8_ymmm256_k1z_ymm],
        2 => [EVEX_Vmovdqu16_ymm_k1z_ymmm256, EVEX_Vmovdqu16_ymmm256_k1z_ymm],
        4 => [EVEX_Vmovups_ymm_k1z_ymmm256, EVEX_Vmovups_ymmm256_k1z_ymm],
        _ => [EVEX_Vmovupd_ymm_k1z_ymmm256, EVEX_Vmovupd_ymmm256_k1z_ymm],
    };
    let bytes = ty.size().max(16) as u8;
    (codes.map(|code| sized(code, bytes)), bytes)
}
