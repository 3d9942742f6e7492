//! Ops whose result is known without running them. Floats get no algebra: `x + 0.0` is not `x` for `-0.0`.

use crate::ir::{Binary, Compare, DType, Inst, Op, Scalar, Tensor, Type, Value};

pub enum Known {
    /// One of its operands, provided that it has the result's type. The others are constants.
    Operand(Value),
    /// One of its operands, as before. The others are no longer read.
    Choice(Value),
    /// A scalar, whatever the operands are.
    Constant(Scalar),
}

/// `types` and `constants` go by value.
pub fn known_result(inst: &Inst, types: &[Type], constants: &[Option<Tensor>]) -> Option<Known> {
    let ty = |value: &Value| &types[value.index()];
    let scalar = |value: &Value| constants[value.index()].as_ref()?.as_scalar();
    match (&inst.op, &inst.args[..]) {
        (&Op::Dim { axis }, [x]) => ty(x).shape[axis].map(|extent| Known::Constant(extent.into())),
        (Op::Cast { dtype }, [x]) if ty(x).dtype == *dtype => Some(Known::Operand(*x)),
        (Op::Reshape { .. } | Op::CheckShape { .. }, [x]) if inst.op.extents() == ty(x).shape => {
            Some(Known::Operand(*x))
        }
        (Op::Transpose { permutation }, [x]) if permutation.is_sorted() => Some(Known::Operand(*x)),
        // With a dynamic shape, the op also checks that both sides agree.
        (Op::Where, [condition, a, b]) if [a, b].iter().all(|side| !ty(side).shape.contains(&None)) => {
            Some(Known::Choice(if scalar(condition)?.as_i64() != 0 { *a } else { *b }))
        }
        (_, [a, _]) if ty(a).dtype.is_float() => None,
        (&Op::Binary(kind), [a, b]) if a == b => with_itself(kind, *a, ty(a).dtype),
        (Op::Compare(kind), [a, b]) if a == b => {
            Some(Known::Constant(matches!(kind, Compare::Eq | Compare::Le | Compare::Ge).into()))
        }
        (&Op::Binary(kind), [a, b]) => match (scalar(a), scalar(b)) {
            (_, Some(right)) => with_constant(kind, *a, right),
            (Some(left), _) if inst.op.is_commutative() => with_constant(kind, *b, left),
            _ => None,
        },
        _ => None,
    }
}

fn with_itself(kind: Binary, x: Value, dtype: DType) -> Option<Known> {
    match kind {
        Binary::And | Binary::Or | Binary::Maximum | Binary::Minimum => Some(Known::Operand(x)),
        Binary::Sub | Binary::Xor | Binary::Rem => Some(Known::Constant(Scalar::int(dtype, 0))),
        _ => None,
    }
}

fn with_constant(kind: Binary, x: Value, right: Scalar) -> Option<Known> {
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
