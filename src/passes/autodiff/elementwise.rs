//! The rules of the elementwise ops. In each, a zero cotangent contributes exactly zero.

use super::emit::Emitter;
use crate::ir::{Binary, Compare, Inst, Op, Reduction, Scalar, Unary, Value};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

/// What `dy`, the cotangent of the result, contributes to one operand.
pub fn cotangent(e: &Emitter, inst: &Inst, operand: usize, dy: Value) -> Value {
    let (args, y) = (&inst.args, inst.results[0]);
    let dx = match inst.op {
        Op::Unary(kind) => unary(e, kind, args[0], y, dy),
        Op::Binary(kind) if operand == 0 => left(e, kind, args[0], args[1], dy),
        Op::Binary(kind) => right(e, kind, [args[0], args[1]], y, dy),
        Op::Where if operand == 1 => only(e, args[0], dy),
        Op::Where => e.select(args[0], e.float(dy, 0.0), dy),
        _ => e.cast(dy, e.dtype(args[0])),
    };
    if e.rank(args[operand]) == 0 { e.reduce(Reduction::Sum, dx, &e.axes(dx)) } else { dx }
}

fn unary(e: &Emitter, kind: Unary, x: Value, y: Value, dy: Value) -> Value {
    let number = |value| e.float(x, value);
    match kind {
        Unary::Neg => neg(e, dy),
        Unary::Abs => {
            let negative = only(e, e.compare(Compare::Lt, x, number(0.0)), neg(e, dy));
            e.select(e.compare(Compare::Gt, x, number(0.0)), dy, negative)
        }
        Unary::Relu => only(e, e.compare(Compare::Gt, y, number(0.0)), dy),
        Unary::Sqrt => over(e, times(e, dy, number(0.5)), y),
        Unary::Exp => times(e, dy, y),
        Unary::Log => over(e, dy, x),
        Unary::Sin => times(e, dy, e.unary(Unary::Cos, x)),
        Unary::Cos => times(e, dy, neg(e, e.unary(Unary::Sin, x))),
        Unary::Erf => times(e, dy, e.mul(number(FRAC_2_SQRT_PI), e.unary(Unary::Exp, neg(e, e.mul(x, x))))),
        Unary::Tanh => times(e, dy, e.sub(number(1.0), e.mul(y, y))),
        Unary::Sigmoid => times(e, dy, e.mul(y, e.sub(number(1.0), y))),
        Unary::Gelu => times(e, dy, gelu_slope(e, x)),
        Unary::GeluTanh => times(e, dy, gelu_tanh_slope(e, x)),
        Unary::Not => unreachable!("`not` takes no floats"),
    }
}

/// `Φ(x) + x φ(x)`, with the normal distribution and its density.
fn gelu_slope(e: &Emitter, x: Value) -> Value {
    let number = |value| e.float(x, value);
    let scaled = e.mul(x, number(FRAC_1_SQRT_2));
    let distribution = e.add(number(0.5), e.mul(number(0.5), e.unary(Unary::Erf, scaled)));
    let bell = e.unary(Unary::Exp, neg(e, e.mul(scaled, scaled)));
    e.add(distribution, times(e, bell, e.mul(scaled, number(0.5 * FRAC_2_SQRT_PI))))
}

/// The function is `x sigmoid(u)`, where `u = a x + b x³`.
fn gelu_tanh_slope(e: &Emitter, x: Value) -> Value {
    const A: f64 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    const B: f64 = 0.044715 * A;
    let square = e.mul(x, x);
    let cubic = |b| e.mul(x, e.add(e.float(x, A), e.mul(e.float(x, b), square)));
    let gate = e.unary(Unary::Sigmoid, cubic(B));
    e.add(gate, times(e, e.mul(gate, e.sub(e.float(x, 1.0), gate)), cubic(3.0 * B)))
}

fn left(e: &Emitter, kind: Binary, a: Value, b: Value, dy: Value) -> Value {
    match kind {
        Binary::Add | Binary::Sub | Binary::Rem => dy,
        Binary::Mul | Binary::MulAbsorb => times(e, dy, b),
        Binary::Div | Binary::DivAbsorb => over(e, dy, b),
        Binary::Pow => times(e, dy, power_slope(e, a, b)),
        Binary::Maximum => if_greater(e, a, b, dy),
        Binary::Minimum => if_greater(e, b, a, dy),
        Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => unreachable!("it takes no floats"),
    }
}

fn right(e: &Emitter, kind: Binary, [a, b]: [Value; 2], y: Value, dy: Value) -> Value {
    match kind {
        Binary::Sub => neg(e, dy),
        Binary::MulAbsorb => times_cotangent(e, dy, a),
        Binary::Div => neg(e, times(e, over(e, dy, b), y)),
        Binary::DivAbsorb => neg(e, times_cotangent(e, over(e, dy, b), y)),
        // The quotient is a whole number, so it has no derivative of its own.
        Binary::Rem => times(e, dy, e.op(Op::StopGradient, &[e.binary(Binary::Div, e.sub(y, a), b)])),
        Binary::Pow => {
            let zero = e.float(a, 0.0);
            let flat = e.binary(Binary::And, e.compare(Compare::Eq, a, zero), e.compare(Compare::Ge, b, zero));
            times(e, dy, times(e, y, e.unary(Unary::Log, e.select(flat, e.float(a, 1.0), a))))
        }
        _ => left(e, kind, b, a, dy),
    }
}

/// `b a^(b - 1)`, which is 0 for `b = 0` even at `a = 0`.
fn power_slope(e: &Emitter, a: Value, b: Value) -> Value {
    match e.splat(b).map(Scalar::as_f64) {
        Some(1.0) => e.float(a, 1.0),
        Some(2.0) => e.mul(e.float(a, 2.0), a),
        Some(3.0) => e.mul(e.float(a, 3.0), e.mul(a, a)),
        Some(exponent) => times(e, e.float(a, exponent), e.binary(Binary::Pow, a, e.float(a, exponent - 1.0))),
        None => times(e, b, e.binary(Binary::Pow, a, e.sub(b, e.float(a, 1.0)))),
    }
}

/// All of `dy` where `a > b`, and half of it in a tie.
fn if_greater(e: &Emitter, a: Value, b: Value, dy: Value) -> Value {
    let tied = only(e, e.compare(Compare::Eq, a, b), times(e, dy, e.float(dy, 0.5)));
    e.select(e.compare(Compare::Gt, a, b), dy, tied)
}

fn neg(e: &Emitter, x: Value) -> Value {
    e.unary(Unary::Neg, x)
}

pub fn only(e: &Emitter, condition: Value, dy: Value) -> Value {
    e.select(condition, dy, e.float(dy, 0.0))
}

/// `dy * factor`, which is zero wherever `dy` is.
pub fn times(e: &Emitter, dy: Value, factor: Value) -> Value {
    match [dy, factor].map(|value| e.splat(value).map(Scalar::as_f64)) {
        [Some(1.0), _] if e.rank(factor) >= e.rank(dy) => factor,
        [_, Some(1.0)] if e.rank(dy) >= e.rank(factor) => dy,
        [Some(constant), _] if constant != 0.0 => e.mul(dy, factor),
        [_, Some(constant)] if constant.is_finite() => e.mul(dy, factor),
        _ => e.binary(Binary::MulAbsorb, dy, factor),
    }
}

/// `dy / divisor`, which is zero wherever `dy` is.
fn over(e: &Emitter, dy: Value, divisor: Value) -> Value {
    let is_plain = |value| e.splat(value).is_some_and(|constant| constant.as_f64().abs() > 0.0);
    e.binary(if is_plain(dy) || is_plain(divisor) { Binary::Div } else { Binary::DivAbsorb }, dy, divisor)
}

/// The product of `dy` and a cotangent of an inner derivative, which is zero wherever either is.
/// Only a `dy` that is not finite is masked, so the product rule still holds for the next derivative.
fn times_cotangent(e: &Emitter, dy: Value, inner: Value) -> Value {
    if e.splat(dy).is_some_and(|constant| constant.as_f64().is_finite()) {
        return times(e, dy, inner);
    }
    let zero = e.float(dy, 0.0);
    let is_finite = e.compare(Compare::Lt, e.unary(Unary::Abs, dy), e.float(dy, f64::INFINITY));
    times(e, only(e, e.binary(Binary::Or, is_finite, e.compare(Compare::Ne, inner, zero)), dy), inner)
}
