//! Scalar integers and `bool`s. These use no instruction beyond the first x86-64.

use super::{Selector, Value, constant_last};
use crate::back::native::machine::{Arg, Base, Condition, Mem, Op, RCX, Reg, args};
use crate::forms::lir::{Operand, Ty};
use crate::ir::{Compare, DType};
use crate::numerics::Prim;
use iced_x86::Code::{self, *};

/// An instruction with a register, a byte and a double word as its second operand: for 32 bits, then for 64.
type Family = [[Code; 3]; 2];

const SUB: Family = [[Sub_r32_rm32, Sub_rm32_imm8, Sub_rm32_imm32], [Sub_r64_rm64, Sub_rm64_imm8, Sub_rm64_imm32]];
const AND: Family = [[And_r32_rm32, And_rm32_imm8, And_rm32_imm32], [And_r64_rm64, And_rm64_imm8, And_rm64_imm32]];
const OR: Family = [[Or_r32_rm32, Or_rm32_imm8, Or_rm32_imm32], [Or_r64_rm64, Or_rm64_imm8, Or_rm64_imm32]];
const XOR: Family = [[Xor_r32_rm32, Xor_rm32_imm8, Xor_rm32_imm32], [Xor_r64_rm64, Xor_rm64_imm8, Xor_rm64_imm32]];
const CMP: Family = [[Cmp_r32_rm32, Cmp_rm32_imm8, Cmp_rm32_imm32], [Cmp_r64_rm64, Cmp_rm64_imm8, Cmp_rm64_imm32]];

pub(super) fn immediate(value: Value) -> Option<i32> {
    value.as_int().and_then(|value| i32::try_from(value).ok())
}

fn member(family: Family, second: Value) -> (Code, Arg) {
    let [register, byte, double_word] = second.by_width(family[0], family[1]);
    match immediate(second) {
        Some(value) => (if i8::try_from(value).is_ok() { byte } else { double_word }, Arg::Imm(value.into())),
        None => (register, second.into()),
    }
}

/// The relation that holds with the operands exchanged.
pub(super) fn mirrored(relation: Compare) -> Compare {
    match relation {
        Compare::Lt => Compare::Gt,
        Compare::Le => Compare::Ge,
        Compare::Gt => Compare::Lt,
        Compare::Ge => Compare::Le,
        Compare::Eq | Compare::Ne => relation,
    }
}

impl Selector<'_> {
    pub(super) fn integer_prim(&mut self, prim: Prim, a: Value, b: Value) -> Reg {
        let (first, second) = constant_last(a, b);
        let result = match prim {
            Prim::Add => self.add(first, second),
            Prim::Sub => self.arithmetic(SUB, a, b),
            Prim::Mul => self.multiply(first, second),
            Prim::Shl | Prim::Shr | Prim::ShrLogical => self.shift(prim, a, b),
            Prim::And => return self.arithmetic(AND, first, second),
            Prim::Or => return self.arithmetic(OR, first, second),
            Prim::Xor => return self.arithmetic(XOR, first, second),
            Prim::Greater | Prim::Lesser => {
                let relation = if prim == Prim::Greater { Compare::Lt } else { Compare::Gt };
                let second_wins = self.compare_scalars(relation, first, second);
                // Outside a loop a constant is in no register yet, so it may as well go straight to the result.
                if second.constant.is_some() && self.loops.is_empty() {
                    return self.update(second_wins.negated().codes().select, second.reg, args![first]);
                }
                return self.update(second_wins.codes().select, first.reg, args![second]);
            }
            _ => unreachable!("{prim:?} takes no integers"),
        };
        self.wrapped(a.with(result))
    }

    fn arithmetic(&mut self, family: Family, a: Value, b: Value) -> Reg {
        let (code, second) = member(family, b);
        self.update(code, a.reg, &[second])
    }

    fn add(&mut self, a: Value, b: Value) -> Reg {
        let (index, offset) = immediate(b).map_or((Some((b.reg, 1)), 0), |offset| (None, offset));
        self.general(Lea_r64_m, args![Mem { base: Base::Reg(a.reg), index, offset }])
    }

    /// The low bits of a product do not depend on the high bits of its factors, so one width serves all.
    fn multiply(&mut self, a: Value, b: Value) -> Reg {
        match (b.as_int(), immediate(b)) {
            (Some(-1), _) => self.update(Neg_rm64, a.reg, &[]),
            // A sum or an address that reads it can take it in.
            (_, Some(factor @ (2 | 4 | 8))) => {
                self.general(Lea_r64_m, args![Mem { base: Base::None, index: Some((a.reg, factor as u8)), offset: 0 }])
            }
            (Some(factor), _) if factor.count_ones() == 1 => {
                self.update(Shl_rm64_imm8, a.reg, args![factor.trailing_zeros() as u8])
            }
            (_, Some(factor @ (3 | 5 | 9))) => {
                let sum = Mem { base: Base::Reg(a.reg), index: Some((a.reg, factor as u8 - 1)), offset: 0 };
                self.general(Lea_r64_m, args![sum])
            }
            (_, Some(factor)) => self.general(Imul_r64_rm64_imm32, args![a, Arg::Imm(factor.into())]),
            _ => self.update(Imul_r64_rm64, a.reg, args![b]),
        }
    }

    fn shift(&mut self, prim: Prim, a: Value, count: Value) -> Reg {
        let [by_constant, by_register] = match prim {
            Prim::Shl => a.by_width([Shl_rm32_imm8, Shl_rm32_CL], [Shl_rm64_imm8, Shl_rm64_CL]),
            Prim::Shr => a.by_width([Sar_rm32_imm8, Sar_rm32_CL], [Sar_rm64_imm8, Sar_rm64_CL]),
            _ => a.by_width([Shr_rm32_imm8, Shr_rm32_CL], [Shr_rm64_imm8, Shr_rm64_CL]),
        };
        match count.as_int() {
            Some(count) => self.update(by_constant, a.reg, args![count as u8]),
            None => {
                self.copy(RCX, count.reg);
                self.update(by_register, a.reg, args![RCX])
            }
        }
    }

    /// The value as an `i64`.
    pub(super) fn widen(&mut self, value: Value) -> Value {
        if let Some(constant) = value.as_int() {
            return self.constant(constant.into(), 1);
        }
        let reg = match value.ty.dtype {
            DType::I64 | DType::U64 => value.reg,
            DType::I8 | DType::I16 | DType::I32 => self.general(Movsxd_r64_rm32, args![value]),
            _ if self.half_words.contains(&value.reg) => value.reg,
            _ => self.general(Mov_r32_rm32, args![value]),
        };
        Value::new(reg, Ty::I64)
    }

    pub(super) fn compare_scalars(&mut self, relation: Compare, a: Value, b: Value) -> Condition {
        if a.ty.dtype.is_float() {
            return self.compare_floats(relation, a, b);
        }
        let (relation, a, b) = if a.constant.is_some() { (mirrored(relation), b, a) } else { (relation, a, b) };
        let (code, second) = member(CMP, b);
        self.emit(Op::Read(code), args![a, second]);
        let has_no_sign = a.ty.dtype.is_wide_unsigned();
        match relation {
            Compare::Lt if has_no_sign => Condition::Below,
            Compare::Le if has_no_sign => Condition::BelowOrEqual,
            Compare::Gt if has_no_sign => Condition::Above,
            Compare::Ge if has_no_sign => Condition::AboveOrEqual,
            Compare::Eq => Condition::Equal,
            Compare::Ne => Condition::NotEqual,
            Compare::Lt => Condition::Less,
            Compare::Le => Condition::LessOrEqual,
            Compare::Gt => Condition::Greater,
            Compare::Ge => Condition::GreaterOrEqual,
        }
    }

    pub(super) fn select_scalar(&mut self, args: &[Operand]) -> Reg {
        let (a, b) = (self.value(args[1]), self.value(args[2]));
        if a.ty.dtype.is_float() {
            return self.select_float(args[0], a, b);
        }
        let condition = self.flags(args[0]);
        if a.constant.is_some() {
            self.update(condition.negated().codes().select, a.reg, args![b])
        } else {
            self.update(condition.codes().select, b.reg, args![a])
        }
    }

    pub(super) fn convert_scalar(&mut self, value: Value, to: DType) -> Reg {
        match to {
            _ if to.is_float() || value.ty.dtype.is_float() => self.convert_float(value, to),
            DType::I64 | DType::U64 => self.widen(value).reg,
            _ => self.wrapped(Value::new(value.reg, Ty::scalar(to))),
        }
    }
}
