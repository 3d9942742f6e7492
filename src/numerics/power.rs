//! `pow`.

use super::exponential::precise_exp;
use super::logarithm::precise_log;
use super::num::Num;
use super::{Arithmetic, Machine, Prim};

/// The usual exponents have formulas of their own, so that with a constant exponent all the rest folds away.
pub(super) fn of_floats<'a, A: Arithmetic>(x: Num<'a, A>, y: Num<'a, A>) -> Num<'a, A> {
    let root = x.eq(f64::NEG_INFINITY).select(f64::INFINITY, (x + 0.0).unary(Prim::Sqrt));
    let square = x * x;
    let usual = [(0.0, x.like(1.0)), (0.5, root), (1.0, x), (2.0, square), (3.0, square * x)];
    usual.into_iter().fold(general(x, y), |other, (exponent, power)| y.eq(exponent).select(power, other))
}

fn general<'a, A: Arithmetic>(x: Num<'a, A>, y: Num<'a, A>) -> Num<'a, A> {
    let size = x.abs();
    let (log, log_low) = precise_log(size);
    let (exponent, error) = y.exact_product(log);
    let power = size.eq(1.0).select(1.0, precise_exp(exponent, y.fma(log_low, error)));
    let half = y * 0.5;
    let signed = half.unary(Prim::Round).eq(half).select(power, power.times_sign_of(x));
    let is_complex = x.lt(0.0) & x.gt(f64::NEG_INFINITY);
    y.unary(Prim::Round).eq(y).select(signed, is_complex.select(f64::NAN, power))
}

/// It wraps. A negative exponent gives the truncated reciprocal: 0, unless the base is 1 or -1.
pub(super) fn of_integers<'a, M: Machine>(x: Num<'a, M>, y: Num<'a, M>) -> Num<'a, M> {
    let [power, ..] = Num::iterate(
        [x.like(1), x, y.lt(0).select(y & 1, y)],
        |[_, _, exponent]| exponent.ne(0),
        |[power, base, exponent]| {
            [(exponent & 1).eq(0).select(power, power * base), base * base, exponent.shr_logical(1)]
        },
    );
    (y.lt(0) & x.ne(1) & x.ne(-1)).select(0, power)
}
