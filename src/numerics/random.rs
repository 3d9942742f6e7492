//! Counter-based random numbers: functions of an `i64` seed and an `i64` row-major position.

use super::float::power_of_two;
use super::num::{Num, compute};
use super::trigonometry::sin_of_parts;
use super::{Arithmetic, MathFn, Prim};
use crate::ir::DType;
use std::f64::consts::FRAC_PI_2;

const WORD: i64 = 0xffff_ffff;

/// From 0 up to, but never, 1.
pub fn uniform<A: Arithmetic>(machine: &mut A, dtype: DType, seed: A::Value, position: A::Value) -> A::Value {
    compute(machine, [seed, position], |[seed, position]| {
        let [high, low, ..] = philox(seed, position);
        fraction(dtype, high, low)
    })
}

/// The transform of Box and Muller. The angle is drawn as a quadrant and a rest, so it needs no reduction.
pub fn normal<A: Arithmetic>(machine: &mut A, dtype: DType, seed: A::Value, position: A::Value) -> A::Value {
    compute(machine, [seed, position], |[seed, position]| {
        let [first, second, third, fourth] = philox(seed, position);
        let (result, dtype) = (dtype, dtype.computed_in());
        let u = fraction(dtype, first, second);
        let radius = ((u.like(1.0) - u).apply(MathFn::Log) * -2.0).unary(Prim::Sqrt);
        let rest = (fraction(dtype, third, fourth) - 0.5) * FRAC_PI_2;
        (radius * sin_of_parts(fourth.convert(u.choose([DType::I32, DType::I64])), rest, u.like(0.0))).convert(result)
    })
}

/// Philox4x32-10 of Salmon, Moraes, Dror and Shaw, with the seed as the key and the position as the first half of the
/// counter. Each word of the result is the low half of an `i64`, whose high half means nothing.
pub(super) fn philox<'a, A: Arithmetic>(seed: Num<'a, A>, position: Num<'a, A>) -> [Num<'a, A>; 4] {
    let key = [seed, seed.shr_logical(32)];
    let counter = [position, position.shr_logical(32), seed.like(0), seed.like(0)];
    (0..10).fold(counter, |[a, b, c, d], round| {
        let (first, second) = ((a & WORD) * 0xd251_1f53, (c & WORD) * 0xcd9e_8d57);
        let key = [key[0] + round * 0x9e37_79b9, key[1] + round * 0xbb67_ae85];
        [second.shr_logical(32) ^ (b ^ key[0]), second, first.shr_logical(32) ^ (d ^ key[1]), first]
    })
}

/// As many of the top bits of `high` as the significand has; but for an `f64`, its top 27 and then the top 26 of `low`.
fn fraction<'a, A: Arithmetic>(dtype: DType, high: Num<'a, A>, low: Num<'a, A>) -> Num<'a, A> {
    let top =
        |word: Num<'a, A>, bits: i64| word.convert(DType::I32).shr_logical(32 - bits).convert(dtype.computed_in());
    let digits = [(DType::F32, 24), (DType::F16, 11), (DType::BF16, 8)];
    if let Some((_, bits)) = digits.into_iter().find(|&(known, _)| known == dtype) {
        return (top(high, bits) * power_of_two(-bits)).convert(dtype);
    }
    top(high, 27).fma(power_of_two(26), top(low, 26)) * power_of_two(-53)
}
