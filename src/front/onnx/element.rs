//! ONNX's element types, and the IR's types that carry them.

use super::errors::{Result, unsupported};
use crate::ir::{DType, Number};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Native(DType),
    /// Of fewer than 8 bits. Carried in an `i32`.
    Integer {
        bits: u32,
        signed: bool,
    },
    /// Carried in an `f32`, so that a node rounds only once, however many ops it takes.
    Float(Format),
}

/// A float that is narrower than `f32`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
    pub specials: Specials,
}

/// Which bit patterns are no numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Specials {
    /// Infinities and NaNs, at the greatest exponent.
    Ieee,
    /// All ones are NaN.
    AllOnes,
    /// What would be -0 is NaN.
    NegativeZero,
}

impl Format {
    pub fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    /// That of the least normal number.
    pub fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - i32::from(self.specials == Specials::NegativeZero)
    }

    pub fn greatest(self) -> f64 {
        let ones = (1 << (self.bits() - 1)) - 1;
        self.decode(match self.specials {
            Specials::Ieee => ones - (1 << self.fraction_bits),
            Specials::AllOnes => ones - 1,
            Specials::NegativeZero => ones,
        })
    }

    pub fn decode(self, bits: u64) -> f64 {
        let sign = 1 << (self.bits() - 1);
        let (rest, one) = (bits & (sign - 1), 1u64 << self.fraction_bits);
        let (exponent, fraction) = ((rest / one) as i32, rest % one);
        let size = match self.specials {
            Specials::Ieee if rest >= sign - one => [f64::NAN, f64::INFINITY][usize::from(fraction == 0)],
            Specials::AllOnes if rest == sign - 1 => f64::NAN,
            Specials::NegativeZero if bits == sign => f64::NAN,
            _ => {
                let scale = (exponent - 1).max(0) + self.least_exponent() - self.fraction_bits as i32;
                (fraction + if exponent == 0 { 0 } else { one }) as f64 * power_of_two(scale)
            }
        };
        if bits & sign == 0 { size } else { -size }
    }
}

pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

pub const F32: Element = Element::Native(DType::F32);
pub const F64: Element = Element::Native(DType::F64);
pub const I32: Element = Element::Native(DType::I32);
pub const I64: Element = Element::Native(DType::I64);
pub const U8: Element = Element::Native(DType::U8);
pub const BOOL: Element = Element::Native(DType::Bool);

const fn native(dtype: DType) -> Option<Element> {
    Some(Element::Native(dtype))
}

const fn integer(bits: u32, signed: bool) -> Option<Element> {
    Some(Element::Integer { bits, signed })
}

const fn float(exponent_bits: u32, fraction_bits: u32, specials: Specials) -> Option<Element> {
    Some(Element::Float(Format { exponent_bits, fraction_bits, specials }))
}

/// In the order of their numbers, from 1.
const TYPES: [(&str, Option<Element>); 26] = [
    ("float32", Some(F32)),
    ("uint8", Some(U8)),
    ("int8", native(DType::I8)),
    ("uint16", native(DType::U16)),
    ("int16", native(DType::I16)),
    ("int32", Some(I32)),
    ("int64", Some(I64)),
    ("string", None),
    ("bool", Some(BOOL)),
    ("float16", float(5, 10, Specials::Ieee)),
    ("float64", Some(F64)),
    ("uint32", native(DType::U32)),
    ("uint64", native(DType::U64)),
    ("complex64", None),
    ("complex128", None),
    ("bfloat16", float(8, 7, Specials::Ieee)),
    ("float8e4m3fn", float(4, 3, Specials::AllOnes)),
    ("float8e4m3fnuz", float(4, 3, Specials::NegativeZero)),
    ("float8e5m2", float(5, 2, Specials::Ieee)),
    ("float8e5m2fnuz", float(5, 2, Specials::NegativeZero)),
    ("uint4", integer(4, false)),
    ("int4", integer(4, true)),
    ("float4e2m1", None),
    ("float8e8m0", None),
    ("uint2", integer(2, false)),
    ("int2", integer(2, true)),
];

fn row(number: i64) -> Option<&'static (&'static str, Option<Element>)> {
    TYPES.get(usize::try_from(number).ok()?.checked_sub(1)?)
}

pub fn type_name(number: i64) -> String {
    row(number).map_or_else(|| format!("number {number}"), |row| row.0.into())
}

impl Element {
    pub fn numbered(number: i64) -> Result<Element> {
        row(number).and_then(|row| row.1).ok_or_else(|| unsupported(format!("the element type {}", type_name(number))))
    }

    pub fn carrier(self) -> DType {
        match self {
            Element::Native(dtype) => dtype,
            Element::Integer { .. } => DType::I32,
            Element::Float(_) => DType::F32,
        }
    }

    /// The type of its weights, inputs and outputs: its own if the IR has that, and else its carrier.
    pub fn stored(self) -> DType {
        match self {
            Element::Float(Format { exponent_bits: 5, fraction_bits: 10, .. }) => DType::F16,
            Element::Float(Format { exponent_bits: 8, fraction_bits: 7, .. }) => DType::BF16,
            _ => self.carrier(),
        }
    }

    pub fn is_narrow(self) -> bool {
        !matches!(self, Element::Native(_))
    }

    pub fn bits(self) -> u32 {
        match self {
            Element::Native(dtype) => 8 * dtype.size() as u32,
            Element::Integer { bits, .. } => bits,
            Element::Float(format) => format.bits(),
        }
    }

    /// The least and the greatest value of an integer type. That of `uint64` wraps.
    pub fn range(self) -> [i64; 2] {
        let unused = 64 - self.bits();
        if self.carrier().number() == Number::Signed && !matches!(self, Element::Integer { signed: false, .. }) {
            [i64::MIN >> unused, i64::MAX >> unused]
        } else {
            [0, (u64::MAX >> unused) as i64]
        }
    }
}
