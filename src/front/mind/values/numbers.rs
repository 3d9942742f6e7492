//! A number stays text until its element type is settled, so that it is rounded only once.

use super::dtypes::is_number;
use crate::ir::{self, DType, Scalar};

#[derive(Clone, Copy)]
pub struct Number<'a> {
    pub negative: bool,
    pub digits: Digits<'a>,
}

#[derive(Clone, Copy)]
pub enum Digits<'a> {
    Decimal(u64),
    /// Written in hexadecimal, octal or binary, and so free to use the sign bit.
    Bits(u64),
    Float(&'a str),
    Bool(bool),
}

#[derive(Clone)]
pub struct Literal<'a> {
    pub elements: Vec<Number<'a>>,
    pub shape: Vec<i64>,
}

impl From<i64> for Number<'_> {
    fn from(value: i64) -> Self {
        Number { negative: value < 0, digits: Digits::Decimal(value.unsigned_abs()) }
    }
}

impl Number<'_> {
    /// `None` when it is out of range.
    pub fn scalar(self, dtype: DType) -> Option<Scalar> {
        let sign = if self.negative { -1 } else { 1 };
        let magnitude = match self.digits {
            Digits::Bool(value) => return Some(Scalar::int(dtype, value.into())),
            Digits::Float(text) => {
                let value = Scalar::parse_float(dtype, text)?.as_f64();
                return value.is_finite().then(|| Scalar::float(dtype, value.copysign(sign.into())));
            }
            Digits::Decimal(magnitude) | Digits::Bits(magnitude) => magnitude,
        };
        let value = i128::from(sign) * i128::from(magnitude);
        if matches!(self.digits, Digits::Bits(_)) && !self.negative && !dtype.is_float() {
            return (value >> (8 * dtype.size()) == 0).then(|| Scalar::whole(dtype, value));
        }
        Scalar::fitting(dtype, value)
    }

    pub fn accepts(self, dtype: DType) -> bool {
        match self.digits {
            Digits::Float(_) => dtype.is_float(),
            Digits::Bool(_) => dtype == DType::Bool,
            _ => is_number(dtype),
        }
    }
}

impl Literal<'_> {
    /// `None` when an element is out of range.
    pub fn tensor(&self, dtype: DType) -> Option<ir::Tensor> {
        let elements: Option<Vec<_>> = self.elements.iter().map(|number| number.scalar(dtype)).collect();
        Some(ir::Tensor::from_elements(dtype, self.shape.clone(), elements?))
    }
}
