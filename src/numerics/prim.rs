//! The machine operations that all arithmetic is built from. [`Prim::evaluate`] is their definition.

use crate::ir::{Compare, DType, Scalar};

/// Operands have one type, except for the condition of `Select`. `bool` has no sign.
/// A 16-bit float takes only `Select`, `Bitcast`, and `Convert` from and to `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Prim {
    /// Integers wrap.
    Add,
    Sub,
    Mul,
    /// Integers truncate. Their divisor must not be 0, nor -1 under the least value.
    Div,
    /// Integers only, under the conditions of `Div`.
    Rem,
    /// Floats only, as are the next four.
    Neg,
    Abs,
    Sqrt,
    /// To the nearest integer, ties to even.
    Round,
    /// `a * b + c`, rounded once.
    Fma,
    /// `if a > b { a } else { b }`, so a NaN or a pair of zeros gives `b`.
    Greater,
    /// `if a < b { a } else { b }`.
    Lesser,
    /// Integers and `bool`, as are the next two.
    And,
    Or,
    Xor,
    /// Integers only. The count must be below the width, as for the next two.
    Shl,
    /// Copies the sign of a signed type.
    Shr,
    ShrLogical,
    /// False on a NaN, except for `Ne`.
    Compare(Compare),
    /// `(condition, a, b)`.
    Select,
    /// Between numbers, or from `bool`. Integers wrap. A float becomes an `i32` or `i64` by truncation;
    /// out of range, the result may only be discarded by a `Select`. Neither `u32` nor `u64` becomes a float.
    Convert(DType),
    /// Between a float and the integer of its width.
    Bitcast(DType),
}

macro_rules! float_prim {
    ($prim:expr, $args:expr, $float:ty) => {{
        let arg = |index: usize| <$float>::from_bits($args[index].bits as _);
        let a = arg(0);
        match $prim {
            Prim::Add => (a + arg(1)).into(),
            Prim::Sub => (a - arg(1)).into(),
            Prim::Mul => (a * arg(1)).into(),
            Prim::Div => (a / arg(1)).into(),
            Prim::Neg => (-a).into(),
            Prim::Abs => a.abs().into(),
            Prim::Sqrt => a.sqrt().into(),
            Prim::Round => a.round_ties_even().into(),
            Prim::Fma => a.mul_add(arg(1), arg(2)).into(),
            Prim::Greater => $args[usize::from(!Compare::Gt.holds(a, arg(1)))],
            Prim::Lesser => $args[usize::from(!Compare::Lt.holds(a, arg(1)))],
            Prim::Compare(relation) => relation.holds(a, arg(1)).into(),
            Prim::Convert(to) if to.is_float() => Scalar::float(to, a.into()),
            Prim::Convert(to) => Scalar::int(to, a as i64),
            Prim::Rem | Prim::And | Prim::Or | Prim::Xor | Prim::Shl | Prim::Shr | Prim::ShrLogical => {
                unreachable!("{:?} takes no floats", $prim)
            }
            Prim::Select | Prim::Bitcast(_) => unreachable!("{:?} looks at no value", $prim),
        }
    }};
}

impl Prim {
    pub fn result_dtype(self, last_operand: DType) -> DType {
        if let Prim::Convert(dtype) | Prim::Bitcast(dtype) = self {
            return dtype;
        }
        if let Prim::Compare(_) = self { DType::Bool } else { last_operand }
    }

    /// Outside an operation's conditions it returns some value, and never panics.
    #[inline(always)]
    pub fn evaluate(self, args: &[Scalar]) -> Scalar {
        match (self, args[0].dtype) {
            (Prim::Select, _) => args[if args[0].bits != 0 { 1 } else { 2 }],
            (Prim::Bitcast(dtype), _) => Scalar { dtype, bits: args[0].bits },
            (_, DType::F32) => float_prim!(self, args, f32),
            (_, DType::F64) => float_prim!(self, args, f64),
            (Prim::Convert(dtype), DType::F16 | DType::BF16) => Scalar::float(dtype, args[0].as_f64()),
            (Prim::Convert(dtype), _) => Scalar::int(dtype, args[0].as_i64()),
            (Prim::Compare(relation), _) => relation.holds(args[0].as_i128(), args[1].as_i128()).into(),
            (Prim::Div, DType::U64) => args[0].bits.checked_div(args[1].bits).unwrap_or(0).into(),
            (Prim::Rem, DType::U64) => args[0].bits.checked_rem(args[1].bits).unwrap_or(0).into(),
            (Prim::Greater, DType::U64) => args[0].bits.max(args[1].bits).into(),
            (Prim::Lesser, DType::U64) => args[0].bits.min(args[1].bits).into(),
            (Prim::Shr, DType::U64) => args[0].bits.wrapping_shr(args[1].bits as u32).into(),
            (_, dtype) => {
                let (a, b) = (args[0].as_i64(), args[1].as_i64());
                let result = match self {
                    Prim::Add => a.wrapping_add(b),
                    Prim::Sub => a.wrapping_sub(b),
                    Prim::Mul => a.wrapping_mul(b),
                    Prim::Div => a.checked_div(b).unwrap_or(0),
                    Prim::Rem => a.checked_rem(b).unwrap_or(0),
                    Prim::Greater => a.max(b),
                    Prim::Lesser => a.min(b),
                    Prim::And => a & b,
                    Prim::Or => a | b,
                    Prim::Xor => a ^ b,
                    Prim::Shl => a.wrapping_shl(b as u32),
                    Prim::Shr => a.wrapping_shr(b as u32),
                    Prim::ShrLogical => args[0].bits.wrapping_shr(b as u32) as i64,
                    Prim::Neg | Prim::Abs | Prim::Sqrt | Prim::Round | Prim::Fma => {
                        unreachable!("{self:?} takes no integers")
                    }
                    Prim::Compare(_) | Prim::Select | Prim::Convert(_) | Prim::Bitcast(_) => {
                        unreachable!("it has its own arm")
                    }
                };
                Scalar::from_bits(dtype, result as u64)
            }
        }
    }
}
