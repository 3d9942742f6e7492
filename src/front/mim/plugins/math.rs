//! `%math`: floats, folded with the very code that runs them.

use super::Call;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, World};
use crate::ir::{Binary, DType, Number, Op, Scalar, Unary};
use crate::numerics::{self, Evaluator};

pub enum MathOp {
    Elementwise(Op),
    /// Its bits admit equal, less, greater and unordered.
    Compare(usize),
}

impl MathOp {
    /// The operation with its operands, if it is on types that the IR has.
    pub fn of(world: &mut World, call: &Call) -> Built<Option<(MathOp, Vec<Def>)>> {
        let (word, last) = (call.axiom.word(), call.last());
        let Some(dtype) = scalar_dtype(world, call.ty)? else { return Ok(None) };
        let (op, operands) =
            match (Unary::from_name(if word == "minus" { "neg" } else { word }), Binary::from_name(word)) {
                _ if call.axiom.tag == "%math.cmp" => (MathOp::Compare(call.axiom.sub), world.both(last)?.to_vec()),
                (Some(unary), _) => (MathOp::Elementwise(Op::Unary(unary)), vec![last]),
                (_, Some(binary)) => (MathOp::Elementwise(Op::Binary(binary)), world.both(last)?.to_vec()),
                _ => (MathOp::Elementwise(Op::Cast { dtype }), vec![last]),
            };
        let is_signed = |dtype: DType| matches!(dtype.number(), Number::Signed | Number::Float);
        let fits = scalar_dtype(world, world.ty(operands[0]))?.is_some_and(is_signed)
            && (is_signed(dtype) || matches!(op, MathOp::Compare(_)));
        Ok(fits.then_some((op, operands)))
    }
}

/// The IR's type for `Nat`, `F32`, `F64`, `Bool`, `I8`, `I32` and `I64`.
pub fn scalar_dtype(world: &mut World, ty: Def) -> Built<Option<DType>> {
    if let Some(float) = world.as_call_of(ty, "%math.F") {
        return Ok(match world.both(float.last())?.map(|bits| world.literal_value(bits)) {
            [Some(23), Some(8)] => Some(DType::F32),
            [Some(52), Some(11)] => Some(DType::F64),
            _ => None,
        });
    }
    Ok(match world.idx_size(ty).and_then(|size| world.literal_value(size)) {
        Some(2) => Some(DType::Bool),
        Some(0x100) => Some(DType::U8),
        Some(0x1_0000_0000) => Some(DType::I32),
        Some(0) => Some(DType::I64),
        _ => (ty == World::NAT).then_some(DType::I64),
    })
}

/// With no type it is an `F64`.
pub fn float_literal(world: &mut World, text: &str, ty: Option<Def>) -> Built {
    let ty = ty.map_or_else(|| world.apply_annex("%math.F64", &[]), Ok)?;
    let value = match scalar_dtype(world, ty)? {
        Some(DType::F32) => text.parse::<f32>().ok().map(Scalar::from),
        Some(DType::F64) => text.parse::<f64>().ok().map(Scalar::from),
        _ => None,
    };
    match value.filter(|value| value.as_f64().is_finite()) {
        Some(value) => world.literal(ty, value.bits),
        None => Err(world.error(Code::INVALID_NUMBER, format!("{text:.40} is no value of `{}`", world.show(ty)))),
    }
}

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let Some((op, operands)) = MathOp::of(world, call)? else { return Ok(None) };
    let dtype = scalar_dtype(world, world.ty(operands[0]))?;
    let scalars = operands.iter().map(|&operand| Some(Scalar::from_bits(dtype?, world.literal_value(operand)?)));
    match (op, scalars.collect::<Option<Vec<_>>>()) {
        (MathOp::Compare(relation), Some(pair)) => {
            let (a, b) = (pair[0].as_f64(), pair[1].as_f64());
            let outcome = [a == b, a < b, a > b].iter().position(|&holds| holds).unwrap_or(3);
            world.boolean(relation >> outcome & 1 == 1).map(Some)
        }
        (MathOp::Elementwise(op), Some(scalars)) => {
            let result = numerics::elementwise(&mut Evaluator, &op, &scalars);
            result.as_f64().is_finite().then(|| world.literal(call.ty, result.bits)).transpose()
        }
        (MathOp::Elementwise(op), None)
            if op.is_commutative() && world.order(operands[1]) < world.order(operands[0]) =>
        {
            world.tuple(vec![operands[1], operands[0]]).and_then(|pair| call.with_last(world, pair))
        }
        _ => Ok(None),
    }
}
