//! Float arithmetic on scalars and vectors, and what else scalar floats need.

use super::integer::mirrored;
use super::{Selector, Value, constant_last};
use crate::back::native::forms::sized;
use crate::back::native::machine::{Arg, Class, Condition, Op, Reg, args};
use crate::forms::lir::{Expr, Operand};
use crate::ir::{Compare, DType};
use crate::numerics::Prim;
use iced_x86::Code::{self, *};

/// An instruction for an `f32`, an `f64`, eight of the first and four of the second.
type Family = [Code; 4];

#[rustfmt::skip]
mod families {
    use super::*;
    pub const ADD: Family = [VEX_Vaddss_xmm_xmm_xmmm32, VEX_Vaddsd_xmm_xmm_xmmm64, VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256];
    pub const SUB: Family = [VEX_Vsubss_xmm_xmm_xmmm32, VEX_Vsubsd_xmm_xmm_xmmm64, VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256];
    pub const MUL: Family = [VEX_Vmulss_xmm_xmm_xmmm32, VEX_Vmulsd_xmm_xmm_xmmm64, VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256];
    pub const DIV: Family = [VEX_Vdivss_xmm_xmm_xmmm32, VEX_Vdivsd_xmm_xmm_xmmm64, VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256];
    pub const MAX: Family = [VEX_Vmaxss_xmm_xmm_xmmm32, VEX_Vmaxsd_xmm_xmm_xmmm64, VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256];
    pub const MIN: Family = [VEX_Vminss_xmm_xmm_xmmm32, VEX_Vminsd_xmm_xmm_xmmm64, VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256];
    pub const SQRT: Family = [VEX_Vsqrtss_xmm_xmm_xmmm32, VEX_Vsqrtsd_xmm_xmm_xmmm64, VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256];
    pub const ROUND: Family = [VEX_Vroundss_xmm_xmm_xmmm32_imm8, VEX_Vroundsd_xmm_xmm_xmmm64_imm8, VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8];
    pub const COMPARE: Family = [VEX_Vcmpss_xmm_xmm_xmmm32_imm8, VEX_Vcmpsd_xmm_xmm_xmmm64_imm8, VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8];
    pub const FMA: [Family; 3] = [
        [VEX_Vfmadd132ss_xmm_xmm_xmmm32, VEX_Vfmadd132sd_xmm_xmm_xmmm64, VEX_Vfmadd132ps_ymm_ymm_ymmm256, VEX_Vfmadd132pd_ymm_ymm_ymmm256],
        [VEX_Vfmadd213ss_xmm_xmm_xmmm32, VEX_Vfmadd213sd_xmm_xmm_xmmm64, VEX_Vfmadd213ps_ymm_ymm_ymmm256, VEX_Vfmadd213pd_ymm_ymm_ymmm256],
        [VEX_Vfmadd231ss_xmm_xmm_xmmm32, VEX_Vfmadd231sd_xmm_xmm_xmmm64, VEX_Vfmadd231ps_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256],
    ];
}
use families::*;

/// To nearest even, raising no exception.
const NEAREST: u8 = 8;

/// The immediate of `vcmpps`: quiet, and ordered except for `Ne`.
fn predicate(relation: Compare) -> u8 {
    match relation {
        Compare::Eq => 0x00,
        Compare::Ne => 0x04,
        Compare::Lt => 0x11,
        Compare::Le => 0x12,
        Compare::Ge => 0x1D,
        Compare::Gt => 0x1E,
    }
}

impl Selector<'_> {
    fn float_code(&self, family: Family, like: Value) -> Code {
        match like.ty.lanes {
            1 => like.by_width(family[0], family[1]),
            _ => sized(like.by_width(family[2], family[3]), self.bytes(like)),
        }
    }

    fn float(&mut self, family: Family, like: Value, args: &[Arg]) -> Reg {
        self.define(Class::Vector(self.bytes(like)), self.float_code(family, like), args)
    }

    pub(super) fn float_prim(&mut self, prim: Prim, args: &[Value]) -> Reg {
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        let (first, second) = constant_last(a, b);
        let sign = 1 << (8 * a.ty.dtype.compute().size() - 1);
        // A scalar instruction of one operand takes the rest of its register from another.
        let unary = usize::from(a.ty.lanes > 1);
        match prim {
            Prim::Add => self.float(ADD, a, args![first, second]),
            Prim::Mul => self.float(MUL, a, args![first, second]),
            Prim::Sub => self.float(SUB, a, args![a, b]),
            Prim::Div => self.float(DIV, a, args![a, b]),
            Prim::Greater => self.float(MAX, a, args![a, b]),
            Prim::Lesser => self.float(MIN, a, args![a, b]),
            Prim::Sqrt => self.float(SQRT, a, &args![a, a][unary..]),
            Prim::Round => self.float(ROUND, a, &args![a, a, NEAREST][unary..]),
            Prim::Neg => self.with_bits(VEX_Vxorps_ymm_ymm_ymmm256, a, sign),
            Prim::Abs => self.with_bits(VEX_Vandps_ymm_ymm_ymmm256, a, sign - 1),
            Prim::Compare(relation) => self.float_mask(relation, a, b),
            Prim::Fma => {
                let result = self.fresh(Class::Vector(self.bytes(a)));
                let codes = FMA.map(|family| self.float_code(family, a));
                self.emit_into(Op::Fma(codes), result, args![a, b, args[2]])
            }
            _ => unreachable!("{prim:?} takes no floats"),
        }
    }

    /// An instruction whose second operand has these bits in each lane.
    pub(super) fn with_bits(&mut self, wide: Code, value: Value, bits: u64) -> Reg {
        let bits = self.bits_like(value, bits);
        self.packed(self.bytes(value), wide, args![value, bits])
    }

    fn float_mask(&mut self, relation: Compare, a: Value, b: Value) -> Reg {
        let (relation, a, b) = if a.constant.is_some() { (mirrored(relation), b, a) } else { (relation, a, b) };
        self.compare_lanes(a, b, predicate(relation))
    }

    /// The mask of a predicate of `vcmpps`.
    pub(super) fn compare_lanes(&mut self, a: Value, b: Value, predicate: u8) -> Reg {
        if self.bytes(a) < 64 {
            return self.float(COMPARE, a, args![a, b, predicate]);
        }
        let code = a.by_width(EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae);
        self.through_mask(code, a.ty.lanes, args![a, b, predicate])
    }

    pub(super) fn compare_floats(&mut self, relation: Compare, a: Value, b: Value) -> Condition {
        match relation {
            Compare::Lt | Compare::Le => self.compare_floats(mirrored(relation), b, a),
            // A NaN sets the carry flag, so neither of these holds for it.
            Compare::Gt | Compare::Ge => {
                self.emit(Op::Read(a.by_width(VEX_Vucomiss_xmm_xmmm32, VEX_Vucomisd_xmm_xmmm64)), args![a, b]);
                if relation == Compare::Gt { Condition::Above } else { Condition::AboveOrEqual }
            }
            Compare::Eq | Compare::Ne => {
                let mask = self.float_mask(relation, a, b);
                let bits = self.general(VEX_Vmovd_rm32_xmm, args![mask]);
                self.emit(Op::Read(Test_rm32_r32), args![bits, bits]);
                Condition::NotEqual
            }
        }
    }

    pub(super) fn select_float(&mut self, condition: Operand, a: Value, b: Value) -> Reg {
        let mask = match self.deferred_test(condition) {
            Some(Expr::Prim(Prim::Compare(relation), args)) if self.function.ty(args[0]) == a.ty => {
                let (left, right) = (self.value(args[0]), self.value(args[1]));
                self.float_mask(*relation, left, right)
            }
            test => {
                let truth = match test.map(|test| self.test(test)) {
                    Some(holds) => self.materialize(holds),
                    None => self.value(condition).reg,
                };
                let ones = self.update(Neg_rm32, truth, &[]);
                let low = self.define(Class::Vector(8), VEX_Vmovd_xmm_rm32, args![ones]);
                self.packed(8, VEX_Vpbroadcastd_ymm_xmmm32, args![low])
            }
        };
        self.blend(mask, a, b)
    }

    pub(super) fn convert_float(&mut self, value: Value, to: DType) -> Reg {
        let code = match (value.ty.dtype, to) {
            (DType::F32, DType::F64) => VEX_Vcvtss2sd_xmm_xmm_xmmm32,
            (DType::F64, DType::F32) => VEX_Vcvtsd2ss_xmm_xmm_xmmm64,
            (DType::F32, _) => return self.general(VEX_Vcvttss2si_r64_xmmm32, args![value]),
            (DType::F64, _) => return self.general(VEX_Vcvttsd2si_r64_xmmm64, args![value]),
            (_, DType::F32) => value.by_width(VEX_Vcvtsi2ss_xmm_xmm_rm32, VEX_Vcvtsi2ss_xmm_xmm_rm64),
            _ => value.by_width(VEX_Vcvtsi2sd_xmm_xmm_rm32, VEX_Vcvtsi2sd_xmm_xmm_rm64),
        };
        let rest = if value.ty.dtype.is_float() { value.reg } else { self.zeros(8) };
        self.define(Class::Vector(8), code, args![rest, value])
    }

    pub(super) fn bitcast_scalar(&mut self, value: Value) -> Reg {
        if value.ty.dtype.is_float() {
            self.general(value.by_width(VEX_Vmovd_rm32_xmm, VEX_Vmovq_rm64_xmm), args![value])
        } else {
            self.define(Class::Vector(8), value.by_width(VEX_Vmovd_xmm_rm32, VEX_Vmovq_xmm_rm64), args![value])
        }
    }
}
