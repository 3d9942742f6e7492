//! The rules by which one value becomes an element of a parameter.

use super::{Problem, excerpt};
use crate::ir::{DType, Scalar};

/// Any stored element, held exactly.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn convert(self, dtype: DType) -> Result<Scalar, Problem> {
        match (self, dtype) {
            (Number::Float(value), DType::F64) => Ok(value.into()),
            (Number::Float(value), _) if dtype.is_float() => {
                let rounded = Scalar::float(dtype, value);
                let overflows = value.is_finite() && rounded.as_f64().is_infinite();
                if overflows { Err(format!("{value:?} does not fit in {dtype}")) } else { Ok(rounded) }
            }
            (Number::Float(value), _) if value.fract() == 0.0 => {
                Number::Int(value as i128).convert(dtype).map_err(|_| format!("{value:?} does not fit in {dtype}"))
            }
            (Number::Float(value), _) => Err(format!("{value:?} is not a whole number, as {dtype} needs")),
            (Number::Int(value), _) => {
                Scalar::fitting(dtype, value).ok_or_else(|| format!("{value} does not fit in {dtype}"))
            }
        }
    }
}

fn parse_bool(text: &str) -> Option<bool> {
    [false, true].into_iter().find(|&value| text.eq_ignore_ascii_case(if value { "true" } else { "false" }))
}

pub fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok() || parse_bool(text).is_some()
}

/// Reads decimal text straight into `dtype`, so that nothing is rounded twice.
pub fn parse(text: &str, dtype: DType) -> Result<Scalar, Problem> {
    if let Some(value) = parse_bool(text) {
        return Number::Int(value.into()).convert(dtype);
    }
    let scalar = Scalar::parse_float(if dtype.is_float() { dtype } else { DType::F64 }, text);
    let scalar = scalar.ok_or_else(|| format!("{} is not a number", excerpt(text)))?;
    let too_large = || format!("{} does not fit in {dtype}", excerpt(text));
    if scalar.as_f64().is_infinite() && text.contains(|c: char| c.is_ascii_digit()) {
        Err(too_large())
    } else if dtype.is_float() {
        Ok(scalar)
    } else if scalar.as_f64().abs() > 1e30 {
        Err(too_large())
    } else {
        let whole =
            whole_number(text).ok_or_else(|| format!("{} is not a whole number, as {dtype} needs", excerpt(text)));
        Number::Int(whole?).convert(dtype)
    }
}

/// The exact value of `12`, `12.00` or `1.2e1`. A float in between would round away a large value's last digits.
fn whole_number(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_end_matches('0');
    if significant.trim_start_matches(['+', '-']).is_empty() {
        return Some(0);
    }
    let scale = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    let scale = u32::try_from(exponent.parse::<i64>().ok()?.checked_add(scale)?).ok()?;
    significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(scale)?)
}

/// Collects the elements of a tensor.
pub fn push(data: &mut Vec<u8>, element: Scalar) {
    data.extend_from_slice(&element.bits.to_le_bytes()[..element.dtype.size()]);
}
