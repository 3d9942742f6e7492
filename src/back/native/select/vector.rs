//! Vectors of integers, masks, and conversions between vectors.

use super::{Selector, Value, constant_last, lane_bytes};
use crate::back::native::forms::sized;
use crate::back::native::machine::{Class, Reg, args};
use crate::forms::lir::Ty;
use crate::ir::{Compare, Compute, DType};
use crate::numerics::Prim;
use iced_x86::Code::{self, *};

const SIGN: u64 = 1 << 63;

impl Selector<'_> {
    pub(super) fn binary(&mut self, wide: Code, a: Value, b: Value) -> Value {
        a.with(self.packed(self.bytes(a), wide, args![a, b]))
    }

    pub(super) fn shifted(&mut self, wide: Code, value: Value, count: u8) -> Value {
        value.with(self.packed(self.bytes(value), wide, args![value, count]))
    }

    fn inverted(&mut self, mask: Value) -> Value {
        mask.with(self.with_bits(VEX_Vpxor_ymm_ymm_ymmm256, mask, u64::MAX))
    }

    /// The low half of each lane of 64 bits.
    fn low_halves(&mut self, vector: Value) -> Reg {
        if vector.ty.lanes == 8 {
            return self.define(Class::Vector(32), EVEX_Vpmovqd_ymmm256_k1z_zmm, args![vector]);
        }
        let high = self.upper_half(vector.reg);
        self.packed(16, VEX_Vshufps_ymm_ymm_ymmm256_imm8, args![vector, high, 0b10_00_10_00])
    }

    /// The mask in a register of so many bytes.
    pub(super) fn mask(&mut self, mask: Value, bytes: u8) -> Value {
        let reg = match mask.constant {
            _ if self.bytes(mask) == bytes => return mask,
            Some(truth) => self.table(bytes, 8, |_| truth.bits.wrapping_neg()),
            None if bytes > self.bytes(mask) => self.packed(bytes, VEX_Vpmovsxdq_ymm_xmmm128, args![mask]),
            None => self.low_halves(mask),
        };
        Value { reg, ..mask }
    }

    /// Two vectors of one type, in one form.
    pub(super) fn alike(&mut self, a: Value, b: Value) -> (Value, Value) {
        let bytes = self.bytes(constant_last(a, b).0);
        (self.mask(a, bytes), self.mask(b, bytes))
    }

    /// The mask of lanes that hold 0 or 1 in 32 bits.
    pub(super) fn mask_of_bits(&mut self, bits: Value) -> Reg {
        let zeros = bits.with(self.zeros(self.bytes(bits)));
        self.compare_vectors(Compare::Gt, bits, zeros).reg
    }

    pub(super) fn mask_prim(&mut self, prim: Prim, a: Value, b: Value) -> Reg {
        let (a, b) = self.alike(a, b);
        let (first, second) = constant_last(a, b);
        let result = match prim {
            Prim::And | Prim::Lesser => self.binary(VEX_Vpand_ymm_ymm_ymmm256, first, second),
            Prim::Or | Prim::Greater => self.binary(VEX_Vpor_ymm_ymm_ymmm256, first, second),
            Prim::Xor => self.binary(VEX_Vpxor_ymm_ymm_ymmm256, first, second),
            // True is -1 in a mask, which turns the order round.
            Prim::Compare(relation) => self.compare_vectors(relation, b, a),
            _ => unreachable!("{prim:?} takes no bools"),
        };
        result.reg
    }

    fn compare_vectors(&mut self, relation: Compare, a: Value, b: Value) -> Value {
        if self.bytes(a) == 64 {
            return a.with(self.compare_wide(relation, a, b));
        }
        let is_ordered = a.ty.dtype.is_wide_unsigned() && !matches!(relation, Compare::Eq | Compare::Ne);
        let [a, b] = [a, b].map(|value| {
            let sign = value.by_width(SIGN >> 32, SIGN);
            if is_ordered { value.with(self.with_bits(VEX_Vpxor_ymm_ymm_ymmm256, value, sign)) } else { value }
        });
        let equal = a.by_width(VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256);
        let greater = a.by_width(VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256);
        let mask = match relation {
            Compare::Eq | Compare::Ne => self.binary(equal, a, b),
            Compare::Gt | Compare::Le => self.binary(greater, a, b),
            Compare::Lt | Compare::Ge => self.binary(greater, b, a),
        };
        if matches!(relation, Compare::Ne | Compare::Le | Compare::Ge) { self.inverted(mask) } else { mask }
    }

    pub(super) fn select_vector(&mut self, condition: Value, a: Value, b: Value) -> Reg {
        let (a, b) = self.alike(a, b);
        let mask = self.mask(condition, self.bytes(a));
        self.blend(mask.reg, a, b)
    }

    /// `a` where the mask is set, and `b` elsewhere.
    pub(super) fn blend(&mut self, mask: Reg, a: Value, b: Value) -> Reg {
        let bytes = self.bytes(a);
        if let Some(blended) = self.blend_by_mask(mask, a, b) {
            blended
        } else if b.is_zero() {
            self.packed(bytes, VEX_Vandps_ymm_ymm_ymmm256, args![mask, a])
        } else if a.is_zero() {
            self.packed(bytes, VEX_Vandnps_ymm_ymm_ymmm256, args![mask, b])
        } else if self.body.has_avx512 {
            self.blend_by_bits(mask, a, b)
        } else {
            self.packed(bytes, VEX_Vblendvps_ymm_ymm_ymmm256_ymm, args![b, a, mask])
        }
    }

    pub(super) fn integer_vector_prim(&mut self, prim: Prim, a: Value, b: Value) -> Reg {
        let (first, second) = constant_last(a, b);
        let wide = a.by_width(false, true);
        if let Some(result) = (wide && self.body.has_avx512).then(|| self.word_prim(prim, a, b)).flatten() {
            return result;
        }
        let result = match prim {
            Prim::Add => self.binary(a.by_width(VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256), first, second),
            Prim::Sub => self.binary(a.by_width(VEX_Vpsubd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256), a, b),
            Prim::Mul if wide => self.multiply_words(first, second),
            Prim::Mul => self.binary(VEX_Vpmulld_ymm_ymm_ymmm256, first, second),
            Prim::Greater | Prim::Lesser if wide => {
                let mask = self.compare_vectors(Compare::Gt, a, b).reg;
                return if prim == Prim::Greater { self.blend(mask, a, b) } else { self.blend(mask, b, a) };
            }
            Prim::Greater if a.ty.dtype.is_unsigned() => self.binary(VEX_Vpmaxud_ymm_ymm_ymmm256, first, second),
            Prim::Lesser if a.ty.dtype.is_unsigned() => self.binary(VEX_Vpminud_ymm_ymm_ymmm256, first, second),
            Prim::Greater => self.binary(VEX_Vpmaxsd_ymm_ymm_ymmm256, first, second),
            Prim::Lesser => self.binary(VEX_Vpminsd_ymm_ymm_ymmm256, first, second),
            Prim::Shl | Prim::Shr | Prim::ShrLogical => self.shift_vector(prim, a, b),
            Prim::Compare(relation) => self.compare_vectors(relation, a, b),
            _ => a.with(self.mask_prim(prim, a, b)),
        };
        let stays_short = match prim {
            Prim::And => self.is_half_word(a) || self.is_half_word(b),
            Prim::Or | Prim::Xor => self.is_half_word(a) && self.is_half_word(b),
            Prim::ShrLogical => b.as_int().is_some_and(|count| count >= 32),
            _ => false,
        };
        if wide && stays_short {
            self.half_words.insert(result.reg);
        }
        let may_overflow = matches!(prim, Prim::Add | Prim::Sub | Prim::Mul | Prim::Shl);
        if may_overflow { self.wrapped(result) } else { result.reg }
    }

    fn is_half_word(&self, value: Value) -> bool {
        value.constant.map_or_else(|| self.half_words.contains(&value.reg), |constant| constant.bits >> 32 == 0)
    }

    /// AVX2 multiplies only halves, so this adds up their products, less those that are known to be zero.
    fn multiply_words(&mut self, a: Value, b: Value) -> Value {
        if let Some(factor) = b.as_int().filter(|factor| factor.count_ones() == 1) {
            return self.shifted(VEX_Vpsllq_ymm_ymm_imm8, a, factor.trailing_zeros() as u8);
        }
        if self.body.has_avx512 && !(self.is_half_word(a) && self.is_half_word(b)) {
            return self.binary(EVEX_Vpmullq_ymm_k1z_ymm_ymmm256b64, a, b);
        }
        let low = self.binary(VEX_Vpmuludq_ymm_ymm_ymmm256, a, b);
        let mut middle = None;
        for (one, other) in [(a, b), (b, a)] {
            if !self.is_half_word(one) {
                let high = match one.constant {
                    Some(constant) => one.with(self.bits_like(one, constant.bits >> 32)),
                    None => self.shifted(VEX_Vpsrlq_ymm_ymm_imm8, one, 32),
                };
                let product = self.binary(VEX_Vpmuludq_ymm_ymm_ymmm256, high, other);
                middle = Some(middle.map_or(product, |sum| self.binary(VEX_Vpaddq_ymm_ymm_ymmm256, sum, product)));
            }
        }
        middle.map_or(low, |middle| {
            let middle = self.shifted(VEX_Vpsllq_ymm_ymm_imm8, middle, 32);
            self.binary(VEX_Vpaddq_ymm_ymm_ymmm256, low, middle)
        })
    }

    fn shift_vector(&mut self, prim: Prim, a: Value, count: Value) -> Value {
        let [by_constant, by_lanes] = match (prim, a.ty.dtype.compute()) {
            (Prim::Shl, Compute::I64) => [VEX_Vpsllq_ymm_ymm_imm8, VEX_Vpsllvq_ymm_ymm_ymmm256],
            (Prim::Shl, _) => [VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllvd_ymm_ymm_ymmm256],
            (Prim::ShrLogical, Compute::I64) => [VEX_Vpsrlq_ymm_ymm_imm8, VEX_Vpsrlvq_ymm_ymm_ymmm256],
            (Prim::ShrLogical, _) => [VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlvd_ymm_ymm_ymmm256],
            (_, Compute::I64) => return self.shift_words_signed(a, count),
            _ => [VEX_Vpsrad_ymm_ymm_imm8, VEX_Vpsravd_ymm_ymm_ymmm256],
        };
        match count.as_int() {
            Some(count) => self.shifted(by_constant, a, count as u8),
            None => self.binary(by_lanes, a, count),
        }
    }

    /// Shifts in zeros, then extends the sign from where it has got to.
    fn shift_words_signed(&mut self, a: Value, count: Value) -> Value {
        let moved = self.shift_vector(Prim::ShrLogical, a, count);
        let sign = a.with(self.bits_like(a, SIGN.wrapping_shr(count.as_int().unwrap_or(0) as u32)));
        let sign = if count.constant.is_some() { sign } else { self.shift_vector(Prim::ShrLogical, sign, count) };
        let flipped = self.binary(VEX_Vpxor_ymm_ymm_ymmm256, moved, sign);
        self.binary(VEX_Vpsubq_ymm_ymm_ymmm256, flipped, sign)
    }

    pub(super) fn convert_vector(&mut self, value: Value, to: DType) -> Reg {
        use Compute::*;
        let (from, ty, bytes) = (value.ty.dtype, Ty { dtype: to, ..value.ty }, value.ty.lanes * lane_bytes(to));
        if let Some(result) = self.body.has_avx512.then(|| self.convert_words(value, to)).flatten() {
            return result;
        }
        let code = match (from.compute(), to.compute()) {
            _ if from == DType::Bool => {
                let one = self.constant(crate::ir::Scalar::int(to, 1), value.ty.lanes);
                let mask = self.mask(value, bytes);
                return self.packed(bytes, VEX_Vandps_ymm_ymm_ymmm256, args![mask, one]);
            }
            (I32, I32) | (I64, I64) => return self.wrapped(Value::new(value.reg, ty)),
            (I64, I32) => {
                let low = Value::new(self.low_halves(value), ty);
                return self.wrapped(low);
            }
            (I64, F64) => return self.words_to_doubles(value),
            (F64, F32 | I32) => {
                let code = if to.is_float() { VEX_Vcvtpd2ps_xmm_ymmm256 } else { VEX_Vcvttpd2dq_xmm_ymmm256 };
                return self.define(Class::Vector(bytes), sized(code, 2 * bytes), args![value]);
            }
            (I32, I64) if from.is_unsigned() => VEX_Vpmovzxdq_ymm_xmmm128,
            (I32, I64) => VEX_Vpmovsxdq_ymm_xmmm128,
            (I32, F32) => VEX_Vcvtdq2ps_ymm_ymmm256,
            (I32, F64) => VEX_Vcvtdq2pd_ymm_xmmm128,
            (F32, F64) => VEX_Vcvtps2pd_ymm_xmmm128,
            (F32, I32) => VEX_Vcvttps2dq_ymm_ymmm256,
            (I64, F32) if self.is_half_word(value) => {
                let exact = self.words_to_doubles(value);
                return self.define(Class::Vector(16), VEX_Vcvtpd2ps_xmm_ymmm256, args![exact]);
            }
            _ => return self.lane_by_lane(Prim::Convert(to), &[value]),
        };
        self.packed(bytes, code, args![value])
    }

    /// Each half becomes the mantissa of a large power of two. Taking those away is exact, so only the sum rounds.
    fn words_to_doubles(&mut self, value: Value) -> Reg {
        const LOW_BIAS: f64 = (1u64 << 52) as f64;
        const HIGH_BIAS: f64 = ((1u128 << 84) + (1 << 63)) as f64;
        let low_bias = self.bits_like(value, LOW_BIAS.to_bits());
        let low = self.packed(32, VEX_Vpblendd_ymm_ymm_ymmm256_imm8, args![value, low_bias, 0b1010_1010]);
        let high = self.shifted(VEX_Vpsrlq_ymm_ymm_imm8, value, 32);
        let high = value.with(self.with_bits(VEX_Vpxor_ymm_ymm_ymmm256, high, HIGH_BIAS.to_bits()));
        let high = self.with_bits(VEX_Vsubpd_ymm_ymm_ymmm256, high, (HIGH_BIAS + LOW_BIAS).to_bits());
        self.packed(32, VEX_Vaddpd_ymm_ymm_ymmm256, args![high, low])
    }
}
