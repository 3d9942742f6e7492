//! `gelu`, in its exact and its approximate form.

use super::coefficients::{GELU_ROOT, GELU_TANH_ROOT};
use super::exponential::sigmoid;
use super::num::Num;
use super::{Arithmetic, MathFn};
use crate::ir::DType;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

/// Both forms are 0 from here on down. The bound keeps -infinity from meeting that 0.
const FLOOR: f64 = -40.0;

pub(super) fn exact<A: Arithmetic>(x: Num<A>) -> Num<A> {
    if x.dtype() == DType::F32 {
        return below_relu(x, GELU_ROOT, 6.0);
    }
    x.at_least(FLOOR) * (x * FRAC_1_SQRT_2).apply(MathFn::Erf).fma(0.5, 0.5)
}

pub(super) fn approximate<A: Arithmetic>(x: Num<A>) -> Num<A> {
    if x.dtype() == DType::F32 {
        return below_relu(x, GELU_TANH_ROOT, 5.25);
    }
    const SCALE: f64 = SQRT_2 * FRAC_2_SQRT_PI;
    x.at_least(FLOOR) * sigmoid(x * (x * x).polynomial(&[SCALE, SCALE * 0.044715]))
}

/// `relu(x) - |x| * root(|x|)^8`, and `relu(x)` from `end` on. The eighth root of the tail of the distribution is flat
/// enough for a polynomial, so there is no `exp` and no division.
fn below_relu<'a, A: Arithmetic>(x: Num<'a, A>, root: &[f64], end: f64) -> Num<'a, A> {
    let size = x.abs();
    let size = size.lt(end).select(size, x.like(0.0));
    let tail = (0..3).fold(size.polynomial(root), |power, _| power * power);
    (-size).fma(tail, x.at_least(0.0))
}
