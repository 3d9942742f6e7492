//! The rules of the elementwise ops.

use super::cotangent::{Cotangent, zero_unless};
use super::emit::Emitter;
use crate::ir::{Binary, Compare, Op, Scalar, Trait, Unary, Value};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

/// `dy` times the slope at `x`, where the op gives `y`.
pub fn unary(e: &Emitter, kind: Unary, x: Value, y: Value, dy: Cotangent) -> Cotangent {
    if e.dtype(x).is_half() && !Op::Unary(kind).is(Trait::Cheap) {
        return dy.precisely(e, |dy| unary(e, kind, e.widened(x), e.widened(y), dy));
    }
    let number = |value| e.float(x, value);
    match kind {
        Unary::Neg => dy.with(neg(e, dy.value)),
        Unary::Abs => {
            let negative = zero_unless(e, e.compare(Compare::Lt, x, number(0.0)), neg(e, dy.value));
            dy.with(e.select(e.compare(Compare::Gt, x, number(0.0)), dy.value, negative))
        }
        Unary::Relu => dy.only(e, e.compare(Compare::Gt, y, number(0.0))),
        Unary::Sqrt => dy.times(e, number(0.5)).over(e, y),
        Unary::Exp => dy.times(e, y),
        Unary::Log => dy.over(e, x),
        Unary::Sin => dy.times(e, e.unary(Unary::Cos, x)),
        Unary::Cos => dy.times(e, neg(e, e.unary(Unary::Sin, x))),
        Unary::Erf => dy.times(e, e.mul(number(FRAC_2_SQRT_PI), e.unary(Unary::Exp, neg(e, e.mul(x, x))))),
        Unary::Tanh => dy.times(e, e.unary(Unary::SechSquared, x)),
        Unary::Sigmoid => dy.times(e, sigmoid_slope(e, x)),
        Unary::SechSquared => dy.times(e, e.mul(e.mul(number(-2.0), e.unary(Unary::Tanh, x)), y)),
        Unary::Gelu => dy.times(e, gelu_slope(e, x)),
        Unary::GeluTanh => dy.times(e, gelu_tanh_slope(e, x)),
        Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round => Cotangent::nowhere(e, x),
        Unary::Not => unreachable!("`not` takes no floats"),
    }
}

fn sigmoid_slope(e: &Emitter, x: Value) -> Value {
    e.mul(e.float(x, 0.25), e.unary(Unary::SechSquared, e.mul(e.float(x, 0.5), x)))
}

/// `Φ(x) + x φ(x)`, with the normal distribution and its density.
fn gelu_slope(e: &Emitter, x: Value) -> Value {
    let number = |value| e.float(x, value);
    let scaled = e.mul(x, number(FRAC_1_SQRT_2));
    let distribution = e.add(number(0.5), e.mul(number(0.5), e.unary(Unary::Erf, scaled)));
    let bell = e.unary(Unary::Exp, neg(e, e.mul(scaled, scaled)));
    e.add(distribution, vanishing(e, bell, e.mul(scaled, number(0.5 * FRAC_2_SQRT_PI))))
}

/// The function is `x sigmoid(u)`, where `u = a x + b x³`.
fn gelu_tanh_slope(e: &Emitter, x: Value) -> Value {
    const A: f64 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    const B: f64 = 0.044715 * A;
    let square = e.mul(x, x);
    let cubic = |b| e.mul(x, e.add(e.float(x, A), e.mul(e.float(x, b), square)));
    let gate = e.unary(Unary::Sigmoid, cubic(B));
    e.add(gate, vanishing(e, e.mul(gate, e.sub(e.float(x, 1.0), gate)), cubic(3.0 * B)))
}

/// `dy` times the slope for one operand.
pub fn binary(e: &Emitter, kind: Binary, [a, b]: [Value; 2], y: Value, operand: usize, dy: Cotangent) -> Cotangent {
    if e.dtype(y).is_half() && matches!(kind, Binary::Div | Binary::DivAbsorb | Binary::Rem | Binary::Pow) {
        return dy.precisely(e, |dy| binary(e, kind, [a, b].map(|x| e.widened(x)), e.widened(y), operand, dy));
    }
    if operand == 0 { left(e, kind, a, b, dy) } else { right(e, kind, [a, b], y, dy) }
}

/// What `where` lets through of its second or third operand.
pub fn chosen(e: &Emitter, condition: Value, operand: usize, dy: Cotangent) -> Cotangent {
    dy.only(e, if operand == 1 { condition } else { e.unary(Unary::Not, condition) })
}

fn left(e: &Emitter, kind: Binary, a: Value, b: Value, dy: Cotangent) -> Cotangent {
    match kind {
        Binary::Add | Binary::Sub | Binary::Rem => dy,
        Binary::Mul | Binary::MulAbsorb => dy.times(e, b),
        Binary::Div | Binary::DivAbsorb => dy.over(e, b),
        Binary::Pow => dy.times(e, power_slope(e, a, b)),
        Binary::Maximum => if_greater(e, a, b, dy),
        Binary::Minimum => if_greater(e, b, a, dy),
        Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => unreachable!("it takes no floats"),
    }
}

fn right(e: &Emitter, kind: Binary, [a, b]: [Value; 2], y: Value, dy: Cotangent) -> Cotangent {
    match kind {
        Binary::Sub => dy.with(neg(e, dy.value)),
        Binary::MulAbsorb => unless_absorbed(e, dy, a).times(e, a),
        Binary::Div => dy.masking(e, neg(e, e.mul(e.binary(Binary::Div, dy.value, b), y))),
        Binary::DivAbsorb => {
            let dx = unless_absorbed(e, dy.over(e, b), y).times(e, y);
            dx.with(neg(e, dx.value))
        }
        // The quotient is a whole number, so it has no derivative of its own.
        Binary::Rem => dy.times(e, e.op(Op::StopGradient, &[e.binary(Binary::Div, e.sub(y, a), b)])),
        Binary::Pow => {
            let zero = e.float(a, 0.0);
            let flat = e.binary(Binary::And, e.compare(Compare::Eq, a, zero), e.compare(Compare::Ge, b, zero));
            dy.times(e, vanishing(e, y, e.unary(Unary::Log, e.select(flat, e.float(a, 1.0), a))))
        }
        Binary::Add | Binary::Mul | Binary::Maximum | Binary::Minimum => left(e, kind, b, a, dy),
        Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => unreachable!("it takes no floats"),
    }
}

/// `b a^(b - 1)`, which is 0 for `b = 0` even at `a = 0`.
fn power_slope(e: &Emitter, a: Value, b: Value) -> Value {
    match e.splat(b).map(Scalar::as_f64) {
        Some(constant @ (0.0 | 1.0)) => e.float(a, constant),
        Some(2.0) => e.mul(e.float(a, 2.0), a),
        Some(3.0) => e.mul(e.float(a, 3.0), e.mul(a, a)),
        Some(exponent) => e.mul(e.float(a, exponent), e.binary(Binary::Pow, a, e.float(a, exponent - 1.0))),
        None => vanishing(e, b, e.binary(Binary::Pow, a, e.sub(b, e.float(a, 1.0)))),
    }
}

/// All of `dy` where `a > b`, and half of it in a tie.
fn if_greater(e: &Emitter, a: Value, b: Value, dy: Cotangent) -> Cotangent {
    let tied = zero_unless(e, e.compare(Compare::Eq, a, b), dy.times(e, e.float(dy.value, 0.5)).value);
    let value = e.select(e.compare(Compare::Gt, a, b), dy.value, tied);
    Cotangent { value, reach: dy.reach_within(e, e.compare(Compare::Ge, a, b)) }
}

fn neg(e: &Emitter, x: Value) -> Value {
    e.unary(Unary::Neg, x)
}

/// A product inside one slope, whose limit is zero wherever `first` is.
fn vanishing(e: &Emitter, first: Value, second: Value) -> Value {
    e.binary(Binary::MulAbsorb, first, second)
}

/// `dy`, but for what a zero in `factor` absorbs. Only a `dy` that is not finite is left out, so the product rule still
/// holds for the next derivative.
fn unless_absorbed(e: &Emitter, dy: Cotangent, factor: Value) -> Cotangent {
    let is_finite = e.compare(Compare::Lt, e.unary(Unary::Abs, dy.value), e.float(factor, f64::INFINITY));
    dy.only(e, e.binary(Binary::Or, is_finite, e.compare(Compare::Ne, factor, e.float(factor, 0.0))))
}
