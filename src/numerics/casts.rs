//! Conversions between element types, from the few that machines have.

use super::Arithmetic;
use super::float::power_of_two;
use super::num::Num;
use crate::ir::{DType, Number, Scalar};

/// The least and the greatest value of a type.
pub(super) fn range(dtype: DType) -> [Scalar; 2] {
    let sign = 1 << (8 * dtype.size() - 1);
    match dtype.number() {
        Number::Float => [f64::NEG_INFINITY, f64::INFINITY].map(|end| Scalar::float(dtype, end)),
        Number::Signed => [sign, sign - 1].map(|bits| Scalar::from_bits(dtype, bits)),
        Number::Unsigned | Number::Truth => [0, u64::MAX].map(|bits| Scalar::from_bits(dtype, bits)),
    }
}

pub(super) fn cast<A: Arithmetic>(x: Num<A>, to: DType) -> Num<A> {
    let from = x.dtype();
    match to.number() {
        _ if from == to => x,
        _ if from.is_half() => cast(x.convert(DType::F32), to),
        Number::Truth => x.ne(0),
        Number::Float if to.is_half() => before_halving(x, to).convert(to),
        Number::Float if from.is_wide_unsigned() => from_unsigned(x, to),
        Number::Signed | Number::Unsigned if from.is_float() => saturated(x, to),
        Number::Float | Number::Signed | Number::Unsigned => x.convert(to),
    }
}

fn saturated<A: Arithmetic>(x: Num<A>, to: DType) -> Num<A> {
    let [least, greatest] = range(to);
    if to.is_narrow_integer() {
        let clamped = x.greater(least.as_f64()).lesser(greatest.as_f64()).convert(DType::I32).convert(to);
        return if to.is_unsigned() { clamped } else { x.nan().select(0, clamped) };
    }
    if to.is_unsigned() {
        let (signed, middle) = (to.compute().integer(), power_of_two(8 * to.size() as i64 - 1));
        let is_high = x.ge(middle);
        let low = saturated(is_high.select(x - middle, x.greater(0.0)), signed);
        return is_high.select(low ^ x.constant(range(signed)[0]), low).convert(to);
    }
    let truncated = x.greater(least.as_f64()).convert(to);
    x.nan().select(0, x.ge(-least.as_f64()).select(x.constant(greatest), truncated))
}

fn from_unsigned<A: Arithmetic>(x: Num<A>, to: DType) -> Num<A> {
    let bits = x.convert(x.dtype().compute().integer());
    if x.dtype() == DType::U32 {
        return bits.shr_logical(16).convert(to).fma(65536.0, (bits & 0xffff).convert(to));
    }
    let is_high = bits.lt(0);
    let float = is_high.select(bits.shr_logical(1) | (bits & 1), bits).convert(to);
    is_high.select(float + float, float)
}

/// An `f32` that rounds to the same 16-bit float as `x`: each step on the way rounds to odd.
fn before_halving<A: Arithmetic>(x: Num<A>, to: DType) -> Num<A> {
    let from = x.dtype();
    // An integer that `f32` rounds is beyond `f16`.
    if from == DType::F32 || from.size() < 4 || from.is_integer() && to == DType::F16 {
        return cast(x, DType::F32);
    }
    let mut double = cast(x, DType::F64);
    if from.is_integer() && from.size() == 8 {
        let odd = (x | ((x & 0x7ff) + 0x7ff)) & !0x7ff;
        double = double.abs().lt(power_of_two(53)).select(double, cast(odd, DType::F64));
    }
    let nearest = double.convert(DType::F32);
    let (bits, back) = (nearest.bits(), nearest.convert(DType::F64));
    back.eq(double).select(bits, back.abs().gt(double.abs()).select(bits - 1, bits) | 1).float()
}
