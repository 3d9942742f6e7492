//! `f16` and `bf16` from wider numbers and from text, rounded once, and as text.
//!
//! A number that is first rounded *to odd*, with two bits or more to spare, then rounds as it would have directly.

use super::{DType, Scalar};
use half::{bf16, f16};
use std::cmp::Ordering;

/// More digits than the exact value of any `f32` has.
const ALL_DIGITS: usize = 120;

#[inline]
pub fn widen(value: Scalar) -> f32 {
    let bits = value.bits as u16;
    if value.dtype == DType::F16 { f16::from_bits(bits).to_f32() } else { bf16::from_bits(bits).to_f32() }
}

#[inline]
pub fn round(dtype: DType, value: f64) -> Scalar {
    let nearest = value as f32;
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    let odd = f32::from_bits(truncated | u32::from(f64::from(nearest) != value && !value.is_nan()));
    let bits = if dtype == DType::F16 { f16::from_f32(odd).to_bits() } else { bf16::from_f32(odd).to_bits() };
    Scalar { dtype, bits: bits.into() }
}

pub fn round_whole(dtype: DType, value: i128) -> Scalar {
    let dropped = value.unsigned_abs().checked_ilog2().unwrap_or(0).saturating_sub(50);
    let odd = value >> dropped | i128::from(value & ((1 << dropped) - 1) != 0);
    round(dtype, (odd << dropped) as f64)
}

pub fn parse(dtype: DType, text: &str) -> Option<Scalar> {
    let value: f64 = text.parse().ok()?;
    let [below, above] =
        [value.abs().next_down(), value.abs().next_up()].map(|near| round(dtype, near.copysign(value)));
    if !value.is_normal() || below == above || f64::from(value as f32) != value {
        return Some(round(dtype, value));
    }
    // The `f64` is a tie, but the text need not be.
    Some(match significant_digits(text).cmp(&significant_digits(&format!("{value:.ALL_DIGITS$e}"))) {
        Ordering::Less => below,
        Ordering::Equal => round(dtype, value),
        Ordering::Greater => above,
    })
}

fn significant_digits(text: &str) -> String {
    let digits: String = text.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

/// The closest of the decimals with the fewest digits that read back as `value`.
pub fn shortest(value: Scalar) -> f64 {
    let exact = f64::from(widen(value));
    if exact == 0.0 || !exact.is_finite() {
        return exact;
    }
    let text = format!("{:.14e}", exact.abs());
    let (digits, exponent) = text.split_once('e').expect("it has an exponent");
    let digits: u64 = digits.replace('.', "").parse().expect("they are digits");
    let exponent: i32 = exponent.parse().expect("it is a number");
    let mut candidates = (0..15).rev().flat_map(|dropped| {
        let unit = 10u64.pow(dropped);
        let nearest = (digits + unit / 2) / unit;
        [nearest, 2 * (digits / unit) + 1 - nearest].into_iter().filter_map(move |kept| {
            format!("{kept}e{}", exponent - 14 + dropped as i32).parse().ok().map(|size: f64| size.copysign(exact))
        })
    });
    candidates.find(|&decimal| round(value.dtype, decimal) == value).unwrap_or(exact)
}
