//! `%math`: floats, folded with the very code that runs them.

use super::Call;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::ir::{Binary, DType, Number, Op, Scalar, Unary};
use crate::numerics::{self, Evaluator};

pub enum MathOp {
    Elementwise(Op),
    /// Its bits admit equal, less, greater and unordered.
    Compare(usize),
    /// A function of `plugins/math.mind`, by the axiom's name.
    Library,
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
                _ if call.axiom.tag.starts_with("%math.conv") => (MathOp::Elementwise(Op::Cast { dtype }), vec![last]),
                _ if call.axiom.tag == "%math.extrema" => (MathOp::Library, world.both(last)?.to_vec()),
                _ => (MathOp::Library, vec![last]),
            };
        let is_signed = |dtype: DType| matches!(dtype.number(), Number::Signed | Number::Float);
        let fits = scalar_dtype(world, world.ty(operands[0]))?.is_some_and(is_signed)
            && (is_signed(dtype) || matches!(op, MathOp::Compare(_)));
        Ok(fits.then_some((op, operands)))
    }
}

pub fn float_dtype(world: &World, ty: Def) -> Option<DType> {
    let bits = world.pair(world.as_call_of(ty, "%math.F")?.last(), Kind::Tuple)?;
    match bits.map(|bits| world.literal_value(bits)) {
        [Some(10), Some(5)] => Some(DType::F16),
        [Some(7), Some(8)] => Some(DType::BF16),
        [Some(23), Some(8)] => Some(DType::F32),
        [Some(52), Some(11)] => Some(DType::F64),
        _ => None,
    }
}

/// The IR's type for `Nat`, the floats, `Bool`, `I8`, `I32` and `I64`.
pub fn scalar_dtype(world: &mut World, ty: Def) -> Built<Option<DType>> {
    if let Some(dtype) = float_dtype(world, ty) {
        return Ok(Some(dtype));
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
    let dtype = if world.is_open_float(ty) { Some(DType::F64) } else { float_dtype(world, ty) };
    let value = dtype.and_then(|dtype| Scalar::parse_float(dtype, text));
    match value.filter(|value| value.as_f64().is_finite()) {
        Some(value) => world.literal(ty, value.bits),
        None => Err(world.error(Code::INVALID_NUMBER, format!("{text:.40} is no value of `{}`", world.show(ty)))),
    }
}

impl World {
    /// A literal of a float type whose format is a variable has the bits of an `F64`, until that is known.
    pub fn is_open_float(&self, ty: Def) -> bool {
        self.as_call_of(ty, "%math.F").is_some() && !self.is_closed(ty)
    }

    pub fn float(&mut self, ty: Def, value: f64) -> Built {
        float_literal(self, &format!("{value:e}"), Some(ty))
    }
}

/// `%core.bitcast` of a literal, between a float and the integer of its width.
pub fn same_bits(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let (from, to) = (world.ty(call.last()), call.ty);
    let fits = |float: Def, integer: Def| {
        float_dtype(world, float).filter(|dtype| world.modulus(integer) == Some(1 << (8 * dtype.size())))
    };
    let is_literal = |&bits: &u64| {
        fits(from, to).is_some()
            || fits(to, from).is_some_and(|dtype| Scalar::from_bits(dtype, bits).as_f64().is_finite())
    };
    world.literal_value(call.last()).filter(is_literal).map(|bits| world.literal(to, bits)).transpose()
}

/// A signed conversion from or to another `Idx` than `I32` and `I64` goes through `I64`.
fn through_i64(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let is_to_float = call.axiom.word() == "s2f";
    let (size, pe) =
        if is_to_float { (call.arguments[0], call.arguments[1]) } else { (call.arguments[1], call.arguments[0]) };
    let Some(count) = world.literal_value(size).filter(|&count| count != 0 && count != 1 << 32) else {
        return Ok(None);
    };
    let (wide, name) = (world.nat(0)?, &call.axiom.name);
    if is_to_float {
        let value = world.apply_annex("%core.conv.s", &[size, wide, call.last()])?;
        return world.apply_annex(name, &[wide, pe, value]).map(Some);
    }
    let mut value = world.apply_annex(name, &[pe, wide, call.last()])?;
    for (extreme, bound) in
        [("%core.extrema.smin", (count - 1) / 2), ("%core.extrema.smax", (count / 2).wrapping_neg())]
    {
        let pair = world.index(0, bound).and_then(|bound| world.tuple(vec![value, bound]))?;
        value = world.apply_annex(extreme, &[wide, pair])?;
    }
    world.apply_annex("%core.conv.s", &[wide, size, value]).map(Some)
}

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    if call.axiom.tag == "%math.F" {
        return Ok(None);
    }
    if matches!(call.axiom.word(), "s2f" | "f2s")
        && let Some(converted) = through_i64(world, call)?
    {
        return Ok(Some(converted));
    }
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
        (MathOp::Library, Some(scalars)) => {
            let result = world.fold_library_math(call, &scalars)?.filter(|result| result.as_f64().is_finite());
            result.map(|result| world.literal(call.ty, result.bits)).transpose()
        }
        (MathOp::Elementwise(op), None)
            if op.is_commutative() && world.order(operands[1]) < world.order(operands[0]) =>
        {
            world.tuple(vec![operands[1], operands[0]]).and_then(|pair| call.with_last(world, pair))
        }
        _ => Ok(None),
    }
}
