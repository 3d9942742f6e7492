//! Scalar operations as ops of `arith` and `math`, and back.

use crate::forms::lir;
use crate::forms::structured::ScalarOp;
use crate::ir::{self, DType, Reduction};
use crate::mlir::ffi;
use crate::mlir::ops::{self, Cursor, Op, Value};
use crate::mlir::scalar::{self, Level, ScalarWriter};
use crate::mlir::signs;
use crate::numerics::{MathFn, Prim};
use melior::ir::ValueLike;

fn math_name(function: MathFn, dtype: DType) -> &'static str {
    match function {
        MathFn::Exp => "math.exp",
        MathFn::Log => "math.log",
        MathFn::Sin => "math.sin",
        MathFn::Cos => "math.cos",
        MathFn::Erf => "math.erf",
        MathFn::Tanh => "math.tanh",
        MathFn::Pow if dtype.is_float() => "math.powf",
        MathFn::Pow => "math.ipowi",
        MathFn::Rem => "arith.remf",
        MathFn::Maximum => "arith.maximumf",
        MathFn::Minimum => "arith.minimumf",
    }
}

pub fn writer(at: Cursor) -> ScalarWriter {
    ScalarWriter { at, level: Level::Tensors, lanes: 1 }
}

/// `dtype` is the type of the last operand.
pub fn write<'c>(at: Cursor<'c>, op: ScalarOp, dtype: DType, args: &[Value<'c>]) -> Value<'c> {
    match op {
        ScalarOp::Prim(prim) => signs::noted(writer(at).prim(prim, dtype, args), prim.result_dtype(dtype)),
        ScalarOp::Math(function) => {
            signs::noted(at.op(math_name(function, dtype), args).value(args[0].r#type()), dtype)
        }
    }
}

pub enum Decoded {
    /// The result is the operand.
    Same,
    Apply(ScalarOp, DType),
}

/// What an op on scalars computes, if it is one that is supported.
pub fn decode(op: Op) -> Option<Decoded> {
    use Prim::*;
    let dtype_of = |value: &Value| signs::type_of(*value).ok().filter(|ty| ty.rank() == 0).map(|ty| ty.dtype);
    let (name, from, to) =
        (ffi::op_name(op), dtype_of(ops::operands(op).last()?)?, dtype_of(ops::results(op).first()?)?);
    if name == "arith.index_cast" {
        return Some(Decoded::Same);
    }
    let predicate = ops::attribute(op, "predicate").and_then(ops::integer);
    let relation =
        ir::Compare::ALL.iter().copied().find(|&relation| predicate == Some(scalar::predicate(relation, from)));
    let plain =
        [Add, Sub, Mul, Div, Rem, Neg, Abs, Sqrt, Round, Fma, Greater, Lesser, And, Or, Xor, Shl, Shr, ShrLogical];
    let mut prims = plain.into_iter().chain([Select, Convert(to), Bitcast(to)]).chain(relation.map(Compare));
    let prim = prims.find(|&prim| scalar::names(prim, from).is_some_and(|(known, _)| known == name));
    let function = || MathFn::ALL.iter().copied().find(|&function| math_name(function, from) == name);
    let has_sign = !from.is_unsigned() && from != DType::Bool;
    let op = prim.map(ScalarOp::Prim).or_else(|| function().filter(|_| has_sign).map(ScalarOp::Math))?;
    prim.is_none_or(|prim| lir::takes(prim, from)).then_some(Decoded::Apply(op, to))
}

/// One step of a reduction.
pub fn combiner(kind: Reduction, dtype: DType) -> ScalarOp {
    match kind {
        Reduction::Sum | Reduction::Mean => ScalarOp::Prim(Prim::Add),
        Reduction::Prod => ScalarOp::Prim(Prim::Mul),
        Reduction::Max if dtype.is_float() => ScalarOp::Math(MathFn::Maximum),
        Reduction::Min if dtype.is_float() => ScalarOp::Math(MathFn::Minimum),
        Reduction::Max => ScalarOp::Prim(if dtype == DType::Bool { Prim::Or } else { Prim::Greater }),
        Reduction::Min => ScalarOp::Prim(if dtype == DType::Bool { Prim::And } else { Prim::Lesser }),
    }
}
