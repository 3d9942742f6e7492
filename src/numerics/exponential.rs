//! `exp`, and the functions that are made from its parts.

use super::coefficients::{DECAY, EXP, EXPM1, HALF_EXPM1, LN_2};
use super::float::power_of_two;
use super::num::{Num, compute};
use super::{Arithmetic, MathFn};
use crate::ir::DType;
use std::f64::consts::LOG2_E;

/// Beyond these, `exp` rounds to 0 and to infinity.
const UNDERFLOW: [f64; 2] = [-105.0, -746.0];
const OVERFLOW: [f64; 2] = [89.0, 710.0];

/// `exp(r) * 2^n * 2^n`. Two equal factors reach the subnormals and infinity with no test.
pub(super) fn exp<A: Arithmetic>(x: Num<A>) -> Num<A> {
    // At the lower bound the factor is 0, so a masked softmax never meets the processor's slow path for underflow.
    let x = x.at_least(x.choose([-176.0, -1418.0])).at_most(x.choose(OVERFLOW));
    let (n, factor) = x.nearest_exponent(LOG2_E / 2.0, 0);
    minus_ln_2(x, n, 2.0).polynomial(x.choose(EXP)) * factor * factor
}

/// The exponential inside `softmax`, for `x <= 0` or a NaN. It is exactly 1 at 0, and its error need only be small beside
/// that 1, so it is shorter than `exp`. It gives 0 from just below the normal floats on.
pub fn decay<A: Arithmetic>(machine: &mut A, x: A::Value) -> A::Value {
    compute(machine, [x], |[x]| {
        let x = x.at_least(x.choose([-88.0, -709.0]));
        let (n, factor) = x.nearest_exponent(LOG2_E, 0);
        n.fma(-x.choose(LN_2)[0], x).polynomial(x.choose(DECAY)) * factor
    })
}

/// `exp(high + low)`, with little more than one rounding, so that a result that is a float comes out exactly.
pub(super) fn precise_exp<'a, A: Arithmetic>(high: Num<'a, A>, low: Num<'a, A>) -> Num<'a, A> {
    let x = high.at_least(high.choose(UNDERFLOW)).at_most(high.choose(OVERFLOW));
    let low = x.eq(high).select(low, x.like(0.0));
    let (n, _) = x.nearest_multiple(LOG2_E, 0);
    let ln_2 = x.choose(LN_2);
    let (r, r_low) = (n.fma(-ln_2[0], x), n.fma(-ln_2[1], low));
    let (linear, error) = x.like(1.0).exact_sum(r);
    let rest = (r * r).fma(r.polynomial(x.choose(EXPM1)), error);
    let (half, first_factor) = n.nearest_exponent(0.5, 0);
    let (_, second_factor) = (n - half).nearest_exponent(1.0, 0);
    (linear + r_low.fma(linear + rest, rest)) * first_factor * second_factor
}

/// `h / (h + 1)`, where `h = (exp(2|x|) - 1) / 2`.
pub(super) fn tanh<A: Arithmetic>(x: Num<A>) -> Num<A> {
    let size = x.abs().at_most(x.choose([10.0, 20.0]));
    let (n, factor) = size.nearest_exponent(2.0 * LOG2_E, 0);
    let ln_2 = x.choose(LN_2);
    let r = n.fma(-0.5 * ln_2[0], size);
    let (curve, offset) = (r.polynomial(x.choose(HALF_EXPM1)), factor.fma(0.5, -0.5));
    let h = if x.dtype() == DType::F32 {
        // The first part of ln 2 is close enough, as the result flattens out before `n` grows.
        factor.fma((r * r).fma(curve, r), offset)
    } else {
        factor.fma((r * r).fma(curve, n * (-0.5 * ln_2[1])), factor.fma(r, offset))
    };
    let quotient = h / (h + 1.0);
    // `h - h * quotient` is the same number, with the errors of the quotient scaled by `h`.
    h.lt(0.625).select((-h).fma(quotient, h), quotient).times_sign_of(x)
}

/// `2^n / (2^n + exp(-r))`, where `x = n ln 2 + r`. Both sides are scaled up, so that `2^n` is never subnormal.
pub(super) fn sigmoid<A: Arithmetic>(x: Num<A>) -> Num<A> {
    const SHIFT: i64 = 64;
    let x = x.at_least(x.choose(UNDERFLOW)).at_most(x.choose([20.0, 40.0]));
    let (n, power) = x.nearest_exponent(LOG2_E, SHIFT);
    let r = -minus_ln_2(x, n, 1.0);
    let expm1 = (r * r).fma(r.polynomial(x.choose(EXPM1)), r);
    // The largest of the three terms is added last, so that only that addition rounds by much.
    let one = power_of_two(SHIFT);
    power / (expm1.fma(one, power.lesser(one)) + power.greater(one))
}

/// `4 e / (1 + e)^2`, where `e = exp(-2|x|)`. Nothing cancels, as it does in `1 - tanh(x)^2`.
pub(super) fn sech_squared<A: Arithmetic>(x: Num<A>) -> Num<A> {
    let e = (x.abs() * -2.0).apply(MathFn::Exp);
    e * 4.0 / e.fma(e + 2.0, 1.0)
}

/// `x - n * scale * ln 2`. The first step is exact.
#[inline(always)]
fn minus_ln_2<'a, A: Arithmetic>(x: Num<'a, A>, n: Num<'a, A>, scale: f64) -> Num<'a, A> {
    let ln_2 = x.choose(LN_2);
    n.fma(-scale * ln_2[1], n.fma(-scale * ln_2[0], x))
}
