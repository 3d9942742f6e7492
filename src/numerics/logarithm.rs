//! Logarithms, as `e ln 2 + 2 atanh(s)` for `x = m * 2^e` and `s = (m - 1) / (m + 1)`.

use super::Arithmetic;
use super::coefficients::{ATANH, ATANH_REST, LN_2, SHORT_LN_2, TWO_THIRDS};
use super::float::power_of_two;
use super::num::Num;
use crate::ir::Scalar;
use std::f64::consts::FRAC_1_SQRT_2;

pub(super) fn log<A: Arithmetic>(x: Num<A>) -> Num<A> {
    let (m, e) = split(x);
    let f = m - 1.0;
    let s = f / (m + 1.0);
    let z = s * s;
    // As `2s = f - s f`, the error of the division touches only a small term.
    let log_m = s.fma(z.fma(z.polynomial(x.choose(ATANH)), -f), f);
    let ln_2 = x.choose(LN_2);
    with_special_values(x, e.fma(ln_2[0], e.fma(ln_2[1], log_m)))
}

/// The logarithm as a sum of two floats, with a dozen bits more than one holds. The second counts only if the first is
/// finite.
pub(super) fn precise_log<A: Arithmetic>(x: Num<A>) -> (Num<A>, Num<A>) {
    let (m, e) = split(x);
    let f = m - 1.0;
    let (divisor, divisor_low) = x.like(1.0).exact_sum(m);
    let s = f / divisor;
    let (z, z_low) = s.exact_product(s);
    // What the quotient lacks is the remainder times `(1 - s) / 2`, and the slope of `2 atanh` is `2 / (1 - s^2)`.
    let remainder = (-s).fma(divisor_low, (-s).fma(divisor, f));
    let correction = (-s).fma(remainder, remainder) * z.fma(z, z + 1.0);

    let (cube, cube_low) = z.exact_product(s);
    let two_thirds = x.choose(TWO_THIRDS);
    let (cubic, cubic_low) = cube.exact_product(x.like(two_thirds[0]));
    let small = z_low.fma(s, cube_low).fma(two_thirds[0], cubic_low + correction);
    let small = cube.fma(z.fma(z.polynomial(x.choose(ATANH_REST)), two_thirds[1]), small);

    let ln_2 = x.choose(SHORT_LN_2);
    let (sum, first_error) = (e * ln_2[0]).exact_sum(s + s);
    let (sum, second_error) = sum.exact_sum(cubic);
    let (high, low) = sum.exact_sum(e.fma(ln_2[1], first_error + second_error) + small);
    (with_special_values(x, high), low)
}

/// `m` and `e`, with `m` from `sqrt(1/2)` to `sqrt(2)`. They are finite, whatever `x` is.
#[inline(always)]
fn split<A: Arithmetic>(x: Num<A>) -> (Num<A>, Num<A>) {
    let bits_of = |value| Scalar::float(x.dtype(), value).bits as i64;
    let (was_subnormal, normal) = x.normalized();
    let shifted = normal.bits() + (bits_of(1.0) - bits_of(FRAC_1_SQRT_2));
    let m = ((shifted & x.fraction_mask()) + bits_of(FRAC_1_SQRT_2)).float();
    // An integer in the fraction of this float is added to it, which spares a conversion.
    let carrier = power_of_two(x.fraction_bits());
    let biased = (shifted.shr_logical(x.fraction_bits()) | bits_of(carrier)).float();
    let bias = carrier + x.exponent_bias() as f64;
    (m, biased - was_subnormal.select(bias + x.fraction_bits() as f64, x.like(bias)))
}

#[inline(always)]
fn with_special_values<'a, A: Arithmetic>(x: Num<'a, A>, logarithm: Num<'a, A>) -> Num<'a, A> {
    let positive = x.eq(f64::INFINITY).select(x, logarithm);
    x.gt(0.0).select(positive, x.eq(0.0).select(f64::NEG_INFINITY, x.like(f64::NAN)))
}
