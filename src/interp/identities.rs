//! Ops whose result is known without running them. Floats get no algebra: `x + 0.0` is not `x` for `-0.0`.

use crate::ir::{Binary, Compare, DType, Op, Scalar, Tensor, Type};

pub enum Known {
    /// The operand at this position, provided that it has the result's type.
    Operand(usize),
    /// A scalar, whatever the operands are.
    Constant(Scalar),
}

pub struct Operand<'a> {
    /// Equal for operands that are the same value.
    pub id: usize,
    pub ty: &'a Type,
    pub constant: Option<&'a Tensor>,
}

/// An op that is not listed here is computed, which is always right.
pub fn known_result(op: &Op, operands: &[Operand]) -> Option<Known> {
    let scalar = |operand: &Operand| operand.constant?.as_scalar();
    match (op, operands) {
        (&Op::Dim { axis }, [x]) => x.ty.shape[axis].map(|extent| Known::Constant(extent.into())),
        (Op::Cast { dtype }, [x]) if x.ty.dtype == *dtype => Some(Known::Operand(0)),
        (Op::Reshape { .. } | Op::CheckShape { .. }, [x]) if op.extents() == x.ty.shape => Some(Known::Operand(0)),
        (Op::Transpose { permutation }, [_]) if permutation.is_sorted() => Some(Known::Operand(0)),
        // With a dynamic shape, the op also checks that both sides agree.
        (Op::Where, [condition, a, b]) if [a, b].iter().all(|side| !side.ty.shape.contains(&None)) => {
            Some(Known::Operand(if scalar(condition)?.as_i64() != 0 { 1 } else { 2 }))
        }
        (_, [a, _]) if a.ty.dtype.is_float() => None,
        (&Op::Binary(kind), [a, b]) if a.id == b.id => with_itself(kind, a.ty.dtype),
        (Op::Compare(kind), [a, b]) if a.id == b.id => {
            Some(Known::Constant(matches!(kind, Compare::Eq | Compare::Le | Compare::Ge).into()))
        }
        (&Op::Binary(kind), [a, b]) => match (scalar(a), scalar(b)) {
            (_, Some(right)) => with_constant(kind, 0, right),
            (Some(left), _) if op.is_commutative() => with_constant(kind, 1, left),
            _ => None,
        },
        _ => None,
    }
}

fn with_itself(kind: Binary, dtype: DType) -> Option<Known> {
    if matches!(kind, Binary::And | Binary::Or | Binary::Maximum | Binary::Minimum) {
        return Some(Known::Operand(0));
    }
    matches!(kind, Binary::Sub | Binary::Xor | Binary::Rem).then(|| Known::Constant(Scalar::int(dtype, 0)))
}

/// `x` is the position of the other operand.
fn with_constant(kind: Binary, x: usize, right: Scalar) -> Option<Known> {
    use Binary::{Add, And, Div, Mul, Or, Pow, Rem, Shl, Shr, Sub, Xor};
    let all_ones = right == Scalar::from_bits(right.dtype, u64::MAX);
    match (kind, right.as_i64()) {
        (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div | Pow, 1) => Some(Known::Operand(x)),
        (Mul | And | Div | Rem, 0) | (Rem, 1) => Some(Known::Constant(Scalar::int(right.dtype, 0))),
        (And, _) if all_ones => Some(Known::Operand(x)),
        (Or, _) if all_ones => Some(Known::Constant(right)),
        _ => None,
    }
}
