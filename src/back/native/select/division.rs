//! Quotients and remainders of integers. A constant divisor becomes shifts, or a product with its reciprocal.

use super::{Selector, Value};
use crate::back::native::machine::{Class, Op, RAX, RDX, Reg, args, set_of};
use crate::forms::lir::Ty;
use crate::ir::{DType, Scalar};
use crate::numerics::Prim;
use iced_x86::Code::*;

fn bits_of(value: Value) -> u32 {
    8 * value.ty.dtype.size() as u32
}

impl Selector<'_> {
    pub(super) fn divide(&mut self, prim: Prim, a: Value, b: Value) -> Reg {
        let divisor = b.as_int().filter(|divisor| *divisor > 0 || b.ty.dtype == DType::U64).map(|value| value as u64);
        let has_products = a.ty.lanes == 1 || bits_of(a) < 64;
        let Some(divisor) = divisor.filter(|divisor| *divisor > 1 && (has_products || divisor.is_power_of_two()))
        else {
            return if a.ty.lanes == 1 { self.divide_slowly(prim, a, b) } else { self.lane_by_lane(prim, &[a, b]) };
        };
        let dividend = match a.ty {
            Ty { dtype, lanes: 2.. } if dtype.is_narrow_integer() => {
                Value { ty: Ty { dtype: DType::I32, ..a.ty }, ..a }
            }
            Ty { dtype, lanes: 1 } if dtype != DType::U64 => self.widen(a),
            _ => a,
        };
        let quotient = match (a.ty.dtype.is_unsigned(), divisor.is_power_of_two()) {
            (true, true) if prim == Prim::Rem => return self.with_constant(Prim::And, dividend, divisor - 1).reg,
            (true, true) => self.with_constant(Prim::ShrLogical, dividend, divisor.ilog2().into()),
            (false, true) => {
                let biased = self.biased(dividend, divisor);
                if prim == Prim::Rem {
                    let multiple = self.with_constant(Prim::And, biased, divisor.wrapping_neg());
                    return self.prim(Prim::Sub, &[dividend, multiple]);
                }
                self.with_constant(Prim::Shr, biased, divisor.ilog2().into())
            }
            _ => self.by_reciprocal(dividend, divisor),
        };
        if prim == Prim::Div {
            return quotient.reg;
        }
        let multiple = self.with_constant(Prim::Mul, quotient, divisor);
        self.prim(Prim::Sub, &[dividend, multiple])
    }

    fn apply(&mut self, prim: Prim, a: Value, b: Value) -> Value {
        a.with(self.prim(prim, &[a, b]))
    }

    fn constant_like(&mut self, value: Value, bits: u64) -> Value {
        self.constant(Scalar::int(value.ty.dtype, bits as i64), value.ty.lanes)
    }

    fn with_constant(&mut self, prim: Prim, value: Value, bits: u64) -> Value {
        let constant = self.constant_like(value, bits);
        self.apply(prim, value, constant)
    }

    fn signs(&mut self, value: Value) -> Value {
        self.with_constant(Prim::Shr, value, (bits_of(value) - 1).into())
    }

    /// Adding `divisor - 1` to a negative dividend makes a shift round towards zero.
    fn biased(&mut self, dividend: Value, divisor: u64) -> Value {
        let signs = if divisor == 2 { dividend } else { self.signs(dividend) };
        let bias = self.with_constant(Prim::ShrLogical, signs, (bits_of(dividend) - divisor.ilog2()).into());
        self.apply(Prim::Add, dividend, bias)
    }

    /// The reciprocal, rounded up, has one bit more than a lane can hold. Adding the dividend makes up for that bit.
    fn by_reciprocal(&mut self, dividend: Value, divisor: u64) -> Value {
        let (bits, shift, divisor) = (bits_of(dividend), (divisor - 1).ilog2(), u128::from(divisor));
        if dividend.ty.dtype.is_unsigned() {
            let high = self.high_product(dividend, (((2 << shift) - divisor) << bits) / divisor + 1);
            // Half of the sum, which itself might overflow.
            let rest = self.apply(Prim::Sub, dividend, high);
            let half = self.with_constant(Prim::ShrLogical, rest, 1);
            let mean = self.apply(Prim::Add, half, high);
            return self.with_constant(Prim::ShrLogical, mean, shift.into());
        }
        let signs = self.signs(dividend);
        let high = self.high_product(dividend, (1 << (bits + shift)) / divisor + 1);
        let sum = self.apply(Prim::Add, high, dividend);
        let floor = self.with_constant(Prim::Shr, sum, shift.into());
        self.apply(Prim::Sub, floor, signs)
    }

    /// The upper half of each product: of a scalar of 64 bits, or of lanes of 32.
    fn high_product(&mut self, value: Value, factor: u128) -> Value {
        let (factor, is_unsigned) = (self.constant_like(value, factor as u64), value.ty.dtype.is_unsigned());
        if value.ty.lanes == 1 {
            self.copy(RAX, factor.reg);
            let code = if is_unsigned { Mul_rm64 } else { Imul_rm64 };
            self.fixed(Op::Read(code), args![value], &[RAX], set_of(&[RAX, RDX]));
            return value.with(self.copied(Class::General, RDX));
        }
        let code = if is_unsigned { VEX_Vpmuludq_ymm_ymm_ymmm256 } else { VEX_Vpmuldq_ymm_ymm_ymmm256 };
        let odd_lanes = self.shifted(VEX_Vpsrlq_ymm_ymm_imm8, value, 32);
        let [even, odd] = [value, odd_lanes].map(|lanes| self.binary(code, lanes, factor));
        let (bytes, shuffle) = (self.bytes(value), VEX_Vshufps_ymm_ymm_ymmm256_imm8);
        let halves = self.packed(bytes, shuffle, args![even, odd, 0b11_01_11_01]);
        value.with(self.packed(bytes, shuffle, args![halves, halves, 0b11_01_10_00]))
    }

    fn divide_slowly(&mut self, prim: Prim, a: Value, b: Value) -> Reg {
        let (dividend, divisor) = (self.widen(a), self.widen(b));
        self.copy(RAX, dividend.reg);
        let code = if a.ty.dtype == DType::U64 {
            let zero = self.word(0);
            self.copy(RDX, zero);
            Div_rm64
        } else {
            self.fixed(Op::Read(Cqo), &[], &[RAX], set_of(&[RDX]));
            Idiv_rm64
        };
        self.fixed(Op::Read(code), args![divisor], &[RAX, RDX], set_of(&[RAX, RDX]));
        self.copied(Class::General, if prim == Prim::Div { RAX } else { RDX })
    }
}
