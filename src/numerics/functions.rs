//! The functions that take more than one machine operation.

use super::coefficients::{ERF, ERFC_ROOT};
use super::float::power_of_two;
use super::num::{Num, compute};
use super::{Arithmetic, Machine, MathFn, Prim, exponential, logarithm, power, trigonometry};

/// No result depends on the sign or the payload of a NaN, except for the sign and the payload of a NaN.
pub fn expand<M: Machine>(machine: &mut M, function: MathFn, args: &[M::Value]) -> M::Value {
    compute(machine, [args[0], args[args.len() - 1]], |[x, y]| match function {
        MathFn::Exp => exponential::exp(x),
        MathFn::Log => logarithm::log(x),
        MathFn::Sin => trigonometry::sin(x),
        MathFn::Cos => trigonometry::cos(x),
        MathFn::Erf => erf(x),
        MathFn::Tanh => exponential::tanh(x),
        MathFn::Pow if x.dtype().is_float() => power::of_floats(x, y),
        MathFn::Pow => power::of_integers(x, y),
        MathFn::Rem => remainder(x, y),
        MathFn::Maximum => maximum(x, y),
        MathFn::Minimum => minimum(x, y),
    })
}

/// Beyond 1 it is `1 - erfc`. The fourth root of `erfc` is flat enough for a polynomial, which saves an `exp`.
fn erf<A: Arithmetic>(x: Num<A>) -> Num<A> {
    let size = x.abs();
    let near = size.fma((x * x).polynomial(x.choose(ERF)), size);
    let root = (size.at_most(x.choose([4.0, 6.0])) - 1.0).polynomial(x.choose(ERFC_ROOT));
    let square = root * root;
    size.lt(1.0).select(near, (-square).fma(square, 1.0)).times_sign_of(x)
}

/// `greater` is wrong only if `b` is a NaN, or is +0 beside -0. The term that is added is then `b`, and otherwise a zero
/// that changes nothing. It does not wait for `a`, which is the accumulator in a reduction.
fn maximum<'a, A: Arithmetic>(a: Num<'a, A>, b: Num<'a, A>) -> Num<'a, A> {
    b.greater(a) + b.at_most(0.0).at_least(-0.0)
}

/// The two differ only on a NaN or on zeros, and the union of their bits is then a NaN or -0.
fn minimum<'a, A: Arithmetic>(a: Num<'a, A>, b: Num<'a, A>) -> Num<'a, A> {
    (a.lesser(b).bits() | b.lesser(a).bits()).float()
}

/// Long division, by as many bits at a time as a float holds. Every step is exact.
fn remainder<'a, M: Machine>(x: Num<'a, M>, y: Num<'a, M>) -> Num<'a, M> {
    let (dividend, divisor) = (x.abs(), y.abs());
    let dividend = (dividend.lt(f64::INFINITY) & divisor.gt(0.0)).select(dividend, x.like(f64::NAN));
    // The digits of the divisor, placed so that a quotient by them times a power of two still has exact units.
    let place = x.like(power_of_two(2 - x.fraction_bits()));
    let digits = ((divisor.normalized().1.bits() & x.fraction_mask()) | place.bits()).float();
    let [rest, ..] = Num::iterate(
        [dividend, divisor, digits],
        |[rest, divisor, _]| rest.ge(divisor),
        |[rest, divisor, digits]| {
            let multiple = (digits * (rest.bits() & !rest.fraction_mask()).float()).greater(divisor);
            let nearest = (-(rest / multiple).unary(Prim::Round)).fma(multiple, rest);
            [nearest.lt(0.0).select(nearest + multiple, nearest), divisor, digits]
        },
    );
    rest.times_sign_of(x)
}
