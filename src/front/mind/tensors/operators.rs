//! Elementwise operations, and what they keep known of integers.

use super::body::MAX_KNOWN_WEIGHT;
use super::emitter::Emitter;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, flag, truth};
use crate::ir::{Binary, Compare, DType, DimOp, Op, Size, Symbolic, Unary};

impl<'a> Emitter<'a> {
    pub fn unary(&mut self, kind: Unary, what: &str, x: &Tensor) -> Lowered<'a, Tensor> {
        self.allow(x.dtype, what, |dtype| kind.accepts(dtype))?;
        let known = match kind {
            Unary::Neg => self.integer(x).map(|size| Size::ZERO.minus(&size)),
            Unary::Not if self.dtypes.settled(x.dtype) == Some(DType::Bool) => truth(x).map(|value| flag(!value)),
            _ => None,
        };
        Ok(self.combine(Op::Unary(kind), &[x], x.dtype)?.knowing(known))
    }

    pub fn binary(&mut self, kind: Binary, what: &str, a: &Tensor, b: &Tensor) -> Lowered<'a, Tensor> {
        self.same_dtype(a, b, what)?;
        self.allow(a.dtype, what, |dtype| kind.accepts(dtype))?;
        let known = self.integer(a).zip(self.integer(b)).and_then(|(a, b)| symbolic(kind, &a, &b));
        let result = self.combine(Op::Binary(kind), &[a, b], a.dtype)?;
        Ok(result.knowing(known.filter(|size| size.weight() <= MAX_KNOWN_WEIGHT)))
    }

    /// What a scalar is if it turns out to be an `i64`, or else the constant that it is known to be.
    fn integer(&mut self, x: &Tensor) -> Option<Size> {
        if x.rank() == 0 && self.dtypes.may_be(x.dtype, |dtype| dtype == DType::I64) {
            return Some(self.scalar_size(x));
        }
        let dtype = self.dtypes.settled(x.dtype)?;
        let small = |size: &&Size| size.constant().is_some_and(|value| i32::try_from(value).is_ok());
        x.known_scalar().filter(small).filter(|_| dtype == DType::I32).cloned()
    }

    pub fn comparison(&mut self, kind: Compare, what: &str, a: &Tensor, b: &Tensor) -> Lowered<'a, Tensor> {
        self.same_dtype(a, b, what)?;
        let exact = self.dtypes.settled(a.dtype) == Some(DType::I64);
        let known = a.known_scalar().zip(b.known_scalar()).filter(|_| exact).and_then(|(a, b)| decided(kind, a, b));
        Ok(self.combine(Op::Compare(kind), &[a, b], TypeVar::BOOL)?.knowing(known.map(flag)))
    }

    /// An elementwise op, whose operands broadcast.
    pub fn combine(&mut self, op: Op, operands: &[&Tensor], dtype: TypeVar) -> Lowered<'a, Tensor> {
        self.built(|this| this.elementwise(op, operands, dtype))
    }

    pub fn cast(&mut self, x: &Tensor, dtype: TypeVar) -> Tensor {
        if self.dtypes.root(x.dtype) == self.dtypes.root(dtype) {
            return x.clone();
        }
        let cast = self.emit(Op::Cast { dtype: DType::Bool }, &[x.value], dtype, &x.shape);
        Tensor { literal: x.literal, origin: x.origin, ..cast }
    }

    /// `x` as an operand of `op`, with [room](Op::room_for_bytes) if it holds narrow integers.
    pub fn widen_bytes(&mut self, x: &Tensor, op: &Op) -> Tensor {
        match op.room_for_bytes() {
            Some(wide) if self.dtypes.settled(x.dtype).is_some_and(DType::is_narrow_integer) => {
                self.cast(x, wide.into())
            }
            _ => x.clone(),
        }
    }
}

/// The outcome of a comparison, if it is the same whatever the symbols are.
fn decided(kind: Compare, a: &Size, b: &Size) -> Option<bool> {
    if let (Size::Const(a), Size::Const(b)) = (a, b) {
        return Some(kind.holds(a, b));
    }
    let possible = [(-1, !a.minus(b).is_nonnegative()), (0, !a.contradicts(b)), (1, !b.minus(a).is_nonnegative())];
    let mut outcomes = possible.into_iter().filter(|&(_, may_be)| may_be).map(|(sign, _)| kind.holds(sign, 0));
    let first = outcomes.next()?;
    outcomes.all(|other| other == first).then_some(first)
}

/// The result of an op on two `i64`s, where a size can express it.
fn symbolic(kind: Binary, a: &Size, b: &Size) -> Option<Size> {
    if let (&Size::Const(a), &Size::Const(b)) = (a, b) {
        return fold(kind, a, b).map(Size::Const);
    }
    Some(match kind {
        Binary::Add => a.plus(b),
        Binary::Sub => a.minus(b),
        Binary::Mul => a.times(b),
        Binary::Maximum => a.apply(DimOp::Max, b),
        Binary::Minimum => a.plus(b).minus(&a.apply(DimOp::Max, b)),
        Binary::Div if a.is_nonnegative() && b.is_nonnegative() => a.apply(DimOp::Div, b),
        // The program's `/` rounds towards zero, and that of sizes rounds down.
        Binary::Div if b.is_nonnegative() => {
            let part = |size: &Size| size.at_least_zero().apply(DimOp::Div, b);
            part(a).minus(&part(&Size::ZERO.minus(a)))
        }
        _ => return None,
    })
}

fn fold(kind: Binary, a: i64, b: i64) -> Option<i64> {
    let shift = u32::try_from(b).ok().filter(|&count| count < 32);
    match kind {
        Binary::Add => a.checked_add(b),
        Binary::Sub => a.checked_sub(b),
        Binary::Mul => a.checked_mul(b),
        Binary::Div => a.checked_div(b),
        Binary::Rem => a.checked_rem(b),
        Binary::Pow => a.checked_pow(shift?),
        Binary::Maximum => Some(a.max(b)),
        Binary::Minimum => Some(a.min(b)),
        Binary::And => Some(a & b),
        Binary::Or => Some(a | b),
        Binary::Xor => Some(a ^ b),
        Binary::Shl => a.checked_mul(1 << shift?),
        Binary::Shr => Some(a >> shift?),
        Binary::MulAbsorb | Binary::DivAbsorb => None,
    }
}
