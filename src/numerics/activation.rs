//! The activations that MLIR has no name for.

use super::num::Num;
use super::{Arithmetic, MathFn};

pub(super) fn sigmoid<A: Arithmetic>(x: Num<A>) -> Num<A> {
    x.like(1.0) / ((-x).apply(MathFn::Exp) + 1.0)
}

pub(super) fn gelu<A: Arithmetic>(x: Num<A>) -> Num<A> {
    x.at_least(-40.0) * (x * std::f64::consts::FRAC_1_SQRT_2).apply(MathFn::Erf).fma(0.5, 0.5)
}

pub(super) fn gelu_tanh<A: Arithmetic>(x: Num<A>) -> Num<A> {
    x.at_least(-40.0) * sigmoid(x * (x * x).polynomial(&[1.5957691216057308, 0.07135481627260025]))
}
