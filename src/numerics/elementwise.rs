//! The IR's elementwise ops in terms of machine operations. Each is defined for every input.

use super::casts::{cast, range};
use super::num::{Num, compute};
use super::{Arithmetic, MathFn, Prim, exponential, gelu};
use crate::ir::{Binary, Compare, DType, Op, Reduction, Scalar, Unary};
use crate::ir::{composite_ops, control_ops, primitive_ops, statement_ops, transform_ops, whole_ops};

/// One element of an elementwise op's result.
#[inline]
pub fn elementwise<A: Arithmetic>(machine: &mut A, op: &Op, args: &[A::Value]) -> A::Value {
    let dtype = machine.dtype(args[0]);
    if dtype.is_half() && !matches!(op, Op::Cast { .. } | Op::Bitcast { .. }) {
        let wide: Vec<_> = args.iter().map(|&arg| machine.prim(Prim::Convert(DType::F32), &[arg])).collect();
        let result = elementwise(machine, op, &wide);
        return if let Op::Compare(_) = op { result } else { machine.prim(Prim::Convert(dtype), &[result]) };
    }
    match *op {
        Op::Unary(kind) => compute(machine, [args[0]], |[x]| unary(kind, x)),
        Op::Binary(kind) => compute(machine, [args[0], args[1]], |[a, b]| binary(kind, a, b)),
        Op::Compare(relation) => compute(machine, [args[0], args[1]], |[a, b]| compare(relation, a, b)),
        Op::Cast { dtype } => compute(machine, [args[0]], |[x]| cast(x, dtype)),
        Op::Where => machine.prim(Prim::Select, args),
        Op::Fma => machine.prim(Prim::Fma, args),
        Op::Bitcast { dtype } => {
            let x = canonical_nan(machine, args[0]);
            machine.prim(Prim::Bitcast(dtype), &[x])
        }
        Op::Reduce { .. }
        | primitive_ops!()
        | whole_ops!()
        | composite_ops!()
        | transform_ops!()
        | statement_ops!()
        | control_ops!() => {
            unreachable!("`{}` is not elementwise", op.name())
        }
    }
}

/// `x`, with any NaN made the positive quiet NaN with no payload.
pub fn canonical_nan<A: Arithmetic>(machine: &mut A, x: A::Value) -> A::Value {
    if !machine.dtype(x).is_float() {
        return x;
    }
    let nan = Scalar::nan(machine.dtype(x));
    compute(machine, [x], |[x]| x.convert(nan.dtype.computed_in()).nan().select(x.constant(nan), x))
}

/// What the accumulators of a reduction start from.
pub fn identity(kind: Reduction, dtype: DType) -> Scalar {
    match kind {
        Reduction::Sum | Reduction::Mean => Scalar::int(dtype, 0),
        Reduction::Prod => Scalar::int(dtype, 1),
        Reduction::Max => range(dtype)[0],
        Reduction::Min => range(dtype)[1],
    }
}

/// One step of a reduction, from the accumulator `a` and the element `b`. A mean adds.
#[inline]
pub fn combine<A: Arithmetic>(machine: &mut A, kind: Reduction, a: A::Value, b: A::Value) -> A::Value {
    match kind {
        Reduction::Sum | Reduction::Mean => machine.prim(Prim::Add, &[a, b]),
        Reduction::Prod => machine.prim(Prim::Mul, &[a, b]),
        Reduction::Max => compute(machine, [a, b], |[a, b]| binary(Binary::Maximum, a, b)),
        Reduction::Min => compute(machine, [a, b], |[a, b]| binary(Binary::Minimum, a, b)),
    }
}

/// One step of a scatter: the sum of two numbers, or whether either of two `bool`s holds.
pub fn accumulate<A: Arithmetic>(machine: &mut A, a: A::Value, b: A::Value) -> A::Value {
    let prim = if machine.dtype(a) == DType::Bool { Prim::Or } else { Prim::Add };
    machine.prim(prim, &[a, b])
}

fn unary<A: Arithmetic>(kind: Unary, x: Num<A>) -> Num<A> {
    match kind {
        Unary::Neg => -x,
        Unary::Not => !x,
        Unary::Abs | Unary::Relu if x.dtype().is_unsigned() => x,
        Unary::Abs if x.dtype().is_float() => x.abs(),
        Unary::Abs => x.lt(0).select(-x, x),
        Unary::Relu => x.le(0).select(0, x),
        Unary::Sqrt => x.unary(Prim::Sqrt),
        Unary::Exp => x.apply(MathFn::Exp),
        Unary::Log => x.apply(MathFn::Log),
        Unary::Sin => x.apply(MathFn::Sin),
        Unary::Cos => x.apply(MathFn::Cos),
        Unary::Erf => x.apply(MathFn::Erf),
        Unary::Tanh => x.apply(MathFn::Tanh),
        Unary::Sigmoid => exponential::sigmoid(x),
        Unary::SechSquared => exponential::sech_squared(x),
        Unary::Gelu => gelu::exact(x),
        Unary::GeluTanh => gelu::approximate(x),
        Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round if x.dtype().is_integer() => x,
        Unary::Floor => floor(x),
        Unary::Ceil => -floor(-x),
        Unary::Trunc => x.lt(0).select(-floor(-x), floor(x)),
        Unary::Round => x.unary(Prim::Round),
    }
}

fn floor<A: Arithmetic>(x: Num<A>) -> Num<A> {
    let nearest = x.unary(Prim::Round);
    nearest.gt(x).select(nearest - 1.0, nearest)
}

#[inline]
fn binary<'a, A: Arithmetic>(kind: Binary, a: Num<'a, A>, b: Num<'a, A>) -> Num<'a, A> {
    let dtype = a.dtype();
    let shift_count = || b & (8 * dtype.size() as i64 - 1);
    match kind {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div if dtype.is_float() => a / b,
        Binary::Rem if dtype.is_float() => a.apply_with(MathFn::Rem, b),
        Binary::Div | Binary::Rem => {
            let traps = if dtype.is_unsigned() { b.eq(0) } else { b.eq(0) | b.eq(-1) };
            let divisor = traps.select(1, b);
            // By 0 and by -1, the product is the quotient that we want.
            if kind == Binary::Div { traps.select(a * b, a / divisor) } else { a % divisor }
        }
        Binary::Pow if dtype.is_unsigned() => unsigned_power(a, b),
        Binary::Pow => a.apply_with(MathFn::Pow, b),
        Binary::Maximum if dtype.is_float() => a.apply_with(MathFn::Maximum, b),
        Binary::Minimum if dtype.is_float() => a.apply_with(MathFn::Minimum, b),
        Binary::Maximum if dtype.is_integer() => a.greater(b),
        Binary::Minimum if dtype.is_integer() => a.lesser(b),
        Binary::And | Binary::Minimum => a & b,
        Binary::Or | Binary::Maximum => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << shift_count(),
        Binary::Shr if dtype.is_unsigned() => a.shr_logical(shift_count()),
        Binary::Shr => a >> shift_count(),
        Binary::MulAbsorb => a.eq(0).select(a, a * b),
        Binary::DivAbsorb => a.eq(0).select(a, a / b),
    }
}

fn compare<'a, A: Arithmetic>(relation: Compare, a: Num<'a, A>, b: Num<'a, A>) -> Num<'a, A> {
    if a.dtype() != DType::Bool {
        return a.binary(Prim::Compare(relation), b);
    }
    // In vector code a `bool` is a mask, which is cheaper to combine than to compare.
    match relation {
        Compare::Eq => !(a ^ b),
        Compare::Ne => a ^ b,
        Compare::Lt => !a & b,
        Compare::Le => !a | b,
        Compare::Gt => a & !b,
        Compare::Ge => a | !b,
    }
}

/// An integer power reads its exponent as signed. Powers wrap with a period that divides a quarter of the range, so an
/// exponent in the upper half moves to the second quarter.
fn unsigned_power<'a, A: Arithmetic>(a: Num<'a, A>, b: Num<'a, A>) -> Num<'a, A> {
    let (dtype, signed) = (a.dtype(), a.dtype().compute().integer());
    let (base, mut exponent) = (a.convert(signed), b.convert(signed));
    if dtype.is_wide_unsigned() {
        let quarter = 1i64 << (8 * dtype.size() - 2);
        exponent = exponent.lt(0).select((exponent & (quarter - 1)) | quarter, exponent);
    }
    base.apply_with(MathFn::Pow, exponent).convert(dtype)
}
