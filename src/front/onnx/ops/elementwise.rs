//! Arithmetic, comparisons, logic and conversions.

use crate::front::onnx::element::{BOOL, Element, F64, I64};
use crate::front::onnx::errors::{Result, unsupported};
use crate::front::onnx::node::{Node, Operator, missing, one};
use crate::front::onnx::tensors::Val;
use crate::ir::{Binary, DType, Number};

pub const OPERATORS: &[Operator] = &[
    one("Identity", |n| n.value(0).map_or_else(|| n.input(0), Ok)),
    one("Neg", |n| n.input(0)?.negated()),
    one("Abs", |n| n.input(0)?.abs()),
    one("Floor", |n| n.input(0)?.floor()),
    one("Ceil", |n| n.input(0)?.ceil()),
    one("Round", |n| n.input(0)?.round()),
    one("Reciprocal", |n| n.input(0)?.reciprocal()),
    one("Sign", |n| sign(&n.input(0)?)),
    one("Add", |n| n.input(0)?.plus(n.input(1)?)),
    one("Sub", |n| n.input(0)?.minus(n.input(1)?)),
    one("Mul", |n| n.input(0)?.times(n.input(1)?)),
    one("Div", |n| n.input(0)?.over(n.input(1)?)),
    one(
        "Mod",
        |n| if n.flag("fmod") { n.input(0)?.remainder(n.input(1)?) } else { modulo(&n.input(0)?, &n.input(1)?) },
    ),
    one("Pow", |n| power(&n.input(0)?, &n.input(1)?)),
    one("Sum", |n| fold(n, Binary::Add)),
    one("Mean", |n| fold(n, Binary::Add)?.over(n.inputs_from(0)?.len() as f64)),
    one("Max", |n| fold(n, Binary::Maximum)),
    one("Min", |n| fold(n, Binary::Minimum)),
    one("Clip", clip),
    one("Equal", |n| n.input(0)?.equals(n.input(1)?)),
    one("Less", |n| n.input(0)?.below(n.input(1)?)),
    one("LessOrEqual", |n| n.input(0)?.up_to(n.input(1)?)),
    one("Greater", |n| n.input(0)?.above(n.input(1)?)),
    one("GreaterOrEqual", |n| n.input(0)?.from(n.input(1)?)),
    one("IsNaN", |n| n.input(0)?.differs(n.input(0)?)),
    one("IsInf", is_infinite),
    one("Not", |n| n.input(0)?.inverted()),
    one("And", |n| fold(n, Binary::And)),
    one("Or", |n| fold(n, Binary::Or)),
    one("Xor", |n| fold(n, Binary::Xor)),
    one("BitwiseNot", |n| n.input(0)?.inverted()),
    one("BitwiseAnd", |n| fold(n, Binary::And)),
    one("BitwiseOr", |n| fold(n, Binary::Or)),
    one("BitwiseXor", |n| fold(n, Binary::Xor)),
    one("BitShift", shift),
    one("Where", |n| n.input(1)?.only_if(&n.input(0)?, n.input(2)?)),
    one("Cast", |n| cast(n, Element::numbered(n.required("to")?)?)),
    one("CastLike", |n| cast(n, n.input(1)?.element)),
    one("BitCast", bitcast),
];

fn fold(n: &Node, kind: Binary) -> Result<Val> {
    n.inputs_from(1)?.iter().try_fold(n.input(0)?, |result, x| result.binary(kind, x))
}

fn sign(x: &Val) -> Result<Val> {
    x.unless(&x.above(0)?, 1)?.unless(&x.below(0)?, -1)
}

fn modulo(a: &Val, b: &Val) -> Result<Val> {
    let rest = a.modulo(b)?;
    if a.dtype().is_float() { rest.unless(&rest.equals(0)?, sign(b)?.times(0)?) } else { Ok(rest) }
}

fn power(base: &Val, exponent: &Val) -> Result<Val> {
    match exponent.as_number().filter(|_| exponent.rank() <= base.rank()) {
        Some(2.0) => base.squared(),
        Some(3.0) => base.squared()?.times(base),
        _ if base.dtype().is_float() => base.pow(exponent.widened(base.dtype())?),
        _ => {
            let wide = if exponent.dtype().is_float() { F64 } else { I64 };
            base.cast(wide)?.pow(exponent.cast(wide)?)?.cast(base.element)
        }
    }
}

fn clip(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let bound = |name, position, default| {
        if n.opset < 11 { Some(x.like(n.float(name, default))) } else { n.optional(position) }
    };
    let raised = bound("min", 1, f32::MIN).map_or(Ok(x.clone()), |least| x.at_least(least))?;
    bound("max", 2, f32::MAX).map_or(Ok(raised.clone()), |greatest| raised.at_most(greatest))
}

fn is_infinite(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    let is = |name, infinity| x.equals(if n.int(name, 1) != 0 { infinity } else { f64::NAN });
    is("detect_positive", f64::INFINITY)?.or(is("detect_negative", f64::NEG_INFINITY)?)
}

/// A count outside the width shifts every bit out.
fn shift(n: &Node) -> Result<Val> {
    let (x, count) = (n.input(0)?, n.input(1)?);
    let is_inside = count.from(0)?.and(count.below(i64::from(x.element.bits()))?)?;
    match n.text("direction", "") {
        "LEFT" => x.binary(Binary::Shl, count)?.only_if(&is_inside, 0),
        "RIGHT" => x.binary(Binary::Shr, count)?.only_if(&is_inside, x.like(0.0).unless(&x.below(0)?, -1)?),
        _ => Err(missing("direction")),
    }
}

fn cast(n: &Node, to: Element) -> Result<Val> {
    // It is only for float8e8m0, which is refused.
    n.ignore(&["round_mode"]);
    n.input(0)?.converted(to, n.int("saturate", 1) != 0)
}

fn bitcast(n: &Node) -> Result<Val> {
    let (x, to) = (n.input(0)?, Element::numbered(n.required("to")?)?);
    let [from, into] = [x.element, to].map(Element::stored);
    let is_packed = |element: Element| element.stored().is_float() && element.bits() == 8;
    if x.element.bits() != to.bits() || to == BOOL || is_packed(x.element) || is_packed(to) {
        return Err(unsupported("a BitCast between these types"));
    }
    let integer = DType::integer(Number::Signed, from.size()).expect("each width has an integer");
    let bits = if from.is_float() { x.widened(from)?.bitcast(integer)? } else { x };
    if into.is_float() { bits.bitcast(into)? } else { bits }.cast(to)
}
