//! Concrete values, and the text that programs print for them.

use super::{DType, Number, Type, halves};
use bytes::Bytes;
use std::fmt;

/// One element. `bits` holds its bytes in memory, zero-extended, so equality is bit equality.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scalar {
    pub dtype: DType,
    pub bits: u64,
}

impl Scalar {
    /// Keeps as many low bits as the type has.
    #[inline]
    pub fn from_bits(dtype: DType, bits: u64) -> Scalar {
        let mask = if dtype == DType::Bool { 1 } else { u64::MAX >> (64 - 8 * dtype.size()) };
        Scalar { dtype, bits: bits & mask }
    }

    /// An integer in any type: wrapped for integers, rounded for floats.
    #[inline]
    pub fn int(dtype: DType, value: i64) -> Scalar {
        match dtype.number() {
            Number::Float if dtype == DType::F32 => (value as f32).into(),
            Number::Float if dtype == DType::F64 => (value as f64).into(),
            Number::Float => halves::round_whole(dtype, value.into()),
            Number::Truth => (value != 0).into(),
            Number::Signed | Number::Unsigned => Scalar::from_bits(dtype, value as u64),
        }
    }

    /// As [`Scalar::int`], for a number that may be beyond `i64`.
    pub fn whole(dtype: DType, value: i128) -> Scalar {
        match i64::try_from(value) {
            Ok(value) => Scalar::int(dtype, value),
            Err(_) if dtype == DType::F32 => (value as f32).into(),
            Err(_) if dtype == DType::F64 => (value as f64).into(),
            Err(_) if dtype.is_half() => halves::round_whole(dtype, value),
            Err(_) if dtype == DType::Bool => true.into(),
            Err(_) => Scalar::from_bits(dtype, value as u64),
        }
    }

    /// As [`Scalar::whole`], unless that would wrap, or be infinite.
    pub fn fitting(dtype: DType, value: i128) -> Option<Scalar> {
        let scalar = Scalar::whole(dtype, value);
        (if dtype.is_float() { scalar.as_f64().is_finite() } else { scalar.as_i128() == value }).then_some(scalar)
    }

    /// A real number, rounded to `dtype`, which is a float type.
    #[inline]
    pub fn float(dtype: DType, value: f64) -> Scalar {
        assert!(dtype.is_float(), "`{dtype}` is no float");
        match dtype.size() {
            4 => (value as f32).into(),
            8 => value.into(),
            _ => halves::round(dtype, value),
        }
    }

    /// Decimal text, rounded once. `None` unless `dtype` is a float type.
    pub fn parse_float(dtype: DType, text: &str) -> Option<Scalar> {
        match dtype.size() {
            _ if !dtype.is_float() => None,
            4 => text.parse::<f32>().ok().map(Scalar::from),
            8 => text.parse::<f64>().ok().map(Scalar::from),
            _ => halves::parse(dtype, text),
        }
    }

    /// The value of an integer or a `bool`. The greater half of `u64` wraps.
    #[inline]
    pub fn as_i64(self) -> i64 {
        let unused = if self.dtype.number() == Number::Signed { 64 - 8 * self.dtype.size() } else { 0 };
        (self.bits << unused) as i64 >> unused
    }

    #[inline]
    pub fn as_i128(self) -> i128 {
        if self.dtype.is_unsigned() { self.bits.into() } else { self.as_i64().into() }
    }

    #[inline]
    pub fn as_f64(self) -> f64 {
        match self.dtype.number() {
            Number::Float if self.dtype == DType::F32 => f64::from(f32::from_bits(self.bits as u32)),
            Number::Float if self.dtype == DType::F64 => f64::from_bits(self.bits),
            Number::Float => halves::widen(self).into(),
            Number::Signed => self.as_i64() as f64,
            Number::Unsigned | Number::Truth => self.bits as f64,
        }
    }
}

macro_rules! scalar_from {
    ($($rust:ty => $dtype:ident, $bits:expr;)*) => {$(
        impl From<$rust> for Scalar {
            #[inline]
            fn from(value: $rust) -> Scalar {
                Scalar { dtype: DType::$dtype, bits: $bits(value) }
            }
        }
    )*};
}

scalar_from! {
    f32 => F32, |value: f32| u64::from(value.to_bits());
    f64 => F64, f64::to_bits;
    i32 => I32, |value: i32| u64::from(value as u32);
    i64 => I64, |value: i64| value as u64;
    u8 => U8, u64::from;
    bool => Bool, u64::from;
    half::f16 => F16, |value: half::f16| u64::from(value.to_bits());
    half::bf16 => BF16, |value: half::bf16| u64::from(value.to_bits());
    i8 => I8, |value: i8| u64::from(value as u8);
    i16 => I16, |value: i16| u64::from(value as u16);
    u16 => U16, u64::from;
    u32 => U32, u64::from;
    u64 => U64, std::convert::identity;
}

impl fmt::Display for Scalar {
    /// Floats get the shortest digits that read back, with an exponent below 1e-4 and from 1e16 on.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.dtype.number() {
            Number::Float if self.as_f64().is_nan() => f.write_str("nan"),
            Number::Float if self.dtype == DType::F32 => write!(f, "{:?}", f32::from_bits(self.bits as u32)),
            Number::Float if self.dtype == DType::F64 => write!(f, "{:?}", f64::from_bits(self.bits)),
            Number::Float => write!(f, "{:?}", halves::shortest(*self)),
            Number::Truth => write!(f, "{}", self.bits != 0),
            Number::Signed => write!(f, "{}", self.as_i64()),
            Number::Unsigned => write!(f, "{}", self.bits),
        }
    }
}

/// Row-major, little-endian elements. Cloning shares the bytes, which may be part of a file's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<i64>,
    data: Bytes,
}

type WriteElement = fn(&mut fmt::Formatter, Scalar) -> fmt::Result;

impl Tensor {
    /// `None` unless `data` has exactly the bytes that the shape needs.
    pub fn from_bytes(dtype: DType, shape: Vec<i64>, data: Bytes) -> Option<Tensor> {
        let size = shape.iter().try_fold(dtype.size(), |size, &n| size.checked_mul(usize::try_from(n).ok()?))?;
        (size == data.len()).then_some(Tensor { dtype, shape, data })
    }

    /// # Panics
    /// Unless there are as many elements as the shape needs.
    pub fn from_elements(dtype: DType, shape: Vec<i64>, elements: impl IntoIterator<Item = Scalar>) -> Tensor {
        let mut data = Vec::new();
        for element in elements {
            debug_assert_eq!(element.dtype, dtype);
            data.extend_from_slice(&element.bits.to_le_bytes()[..dtype.size()]);
        }
        Tensor::from_bytes(dtype, shape, data.into()).expect("one element for each position")
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    pub fn ty(&self) -> Type {
        Type::fixed(self.dtype, &self.shape)
    }

    pub fn bytes(&self) -> &Bytes {
        &self.data
    }

    pub fn into_bytes(self) -> Bytes {
        self.data
    }

    pub fn element_count(&self) -> usize {
        self.data.len() / self.dtype.size()
    }

    /// The element at a row-major position.
    #[inline]
    pub fn get(&self, position: usize) -> Scalar {
        fn word<const N: usize>(data: &[u8], position: usize) -> [u8; N] {
            data.as_chunks().0[position]
        }
        let bits = match self.dtype {
            DType::F64 | DType::I64 | DType::U64 => u64::from_le_bytes(word(&self.data, position)),
            DType::F32 | DType::I32 | DType::U32 => u64::from(u32::from_le_bytes(word(&self.data, position))),
            DType::F16 | DType::BF16 | DType::I16 | DType::U16 => {
                u64::from(u16::from_le_bytes(word(&self.data, position)))
            }
            DType::U8 | DType::I8 | DType::Bool => u64::from(self.data[position]),
        };
        Scalar { dtype: self.dtype, bits }
    }

    pub fn elements(&self) -> impl ExactSizeIterator<Item = Scalar> + '_ {
        (0..self.element_count()).map(|position| self.get(position))
    }

    /// A tensor of 16-bit floats as one of `f32`. Any other stays as it is.
    pub fn widened(&self) -> Tensor {
        if !self.dtype.is_half() {
            return self.clone();
        }
        let mut data = Vec::with_capacity(2 * self.data.len());
        self.elements().for_each(|element| data.extend_from_slice(&halves::widen(element).to_le_bytes()));
        Tensor { dtype: DType::F32, shape: self.shape.clone(), data: data.into() }
    }

    /// The only element of a tensor of rank 0.
    pub fn as_scalar(&self) -> Option<Scalar> {
        self.shape.is_empty().then(|| self.get(0))
    }

    /// Writes the elements in nested brackets.
    pub(super) fn write_nested(&self, f: &mut fmt::Formatter, element: WriteElement) -> fmt::Result {
        self.write_axis(f, element, 0, &mut 0)
    }

    fn write_axis(&self, f: &mut fmt::Formatter, element: WriteElement, axis: usize, next: &mut usize) -> fmt::Result {
        let Some(&extent) = self.shape.get(axis) else {
            *next += 1;
            return element(f, self.get(*next - 1));
        };
        f.write_str("[")?;
        for index in 0..extent {
            f.write_str(if index == 0 { "" } else { ", " })?;
            self.write_axis(f, element, axis + 1, next)?;
        }
        f.write_str("]")
    }
}

impl From<Scalar> for Tensor {
    fn from(scalar: Scalar) -> Tensor {
        Tensor::from_elements(scalar.dtype, Vec::new(), [scalar])
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write_nested(f, |f, element| write!(f, "{element}"))
    }
}
