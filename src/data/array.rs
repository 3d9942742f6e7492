//! An array as a binary file stores it.

use super::Problem;
use super::number::{self, Number};
use crate::ir::{DType, MAX_RANK, Tensor};
use bytes::Bytes;
use half::{bf16, f16};

/// How one element is stored. Sizes are in bytes: 1, 2, 4 or 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Bool,
    Signed(usize),
    Unsigned(usize),
    F8E4M3,
    F8E5M2,
    F16,
    BF16,
    F32,
    F64,
}

impl Element {
    pub fn of(dtype: DType) -> Element {
        match dtype {
            DType::F32 => Element::F32,
            DType::F64 => Element::F64,
            DType::F16 => Element::F16,
            DType::BF16 => Element::BF16,
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => Element::Signed(dtype.size()),
            DType::U8 | DType::U16 | DType::U32 | DType::U64 => Element::Unsigned(dtype.size()),
            DType::Bool => Element::Bool,
        }
    }

    fn size(self) -> usize {
        match self {
            Element::Bool | Element::F8E4M3 | Element::F8E5M2 => 1,
            Element::Signed(size) | Element::Unsigned(size) => size,
            Element::F16 | Element::BF16 => 2,
            Element::F32 => 4,
            Element::F64 => 8,
        }
    }

    #[inline]
    fn decode(self, bits: u64) -> Number {
        match self {
            Element::Bool => Number::Int((bits != 0).into()),
            Element::Unsigned(_) => Number::Int(bits.into()),
            Element::Signed(size) => Number::Int(((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)).into()),
            Element::F8E4M3 if bits & 0x7f == 0x7f => Number::Float(f64::NAN),
            // As the low exponent bits and the high fraction bits of an f16, whose bias is 8 more.
            Element::F8E4M3 => {
                Number::Float(f64::from(f16::from_bits(((bits & 0x80) << 8 | (bits & 0x7f) << 7) as u16)) * 256.0)
            }
            Element::F8E5M2 => Number::Float(f16::from_bits((bits << 8) as u16).into()),
            Element::F16 => Number::Float(f16::from_bits(bits as u16).into()),
            Element::BF16 => Number::Float(bf16::from_bits(bits as u16).into()),
            Element::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Element::F64 => Number::Float(f64::from_bits(bits)),
        }
    }
}

pub struct Array {
    pub element: Element,
    pub shape: Vec<u64>,
    pub big_endian: bool,
    pub column_major: bool,
    pub data: Bytes,
}

impl Array {
    /// Shares the bytes when they are already as a tensor of `dtype` has them.
    pub fn into_tensor(self, dtype: DType) -> Result<Tensor, Problem> {
        let shape = self.checked_shape()?;
        let in_order = !self.big_endian && (!self.column_major || shape.len() < 2);
        let shared = in_order && self.element == Element::of(dtype) && dtype != DType::Bool;
        let data = if shared { self.data.clone() } else { self.convert(dtype)?.into() };
        Tensor::from_bytes(dtype, shape, data).ok_or_else(|| self.impossible_shape())
    }

    /// As [`Array::into_tensor`], but 16-bit floats that are meant for `f32` stay as they are.
    pub fn into_compact_tensor(self, dtype: DType) -> Result<Tensor, Problem> {
        let own = [DType::F16, DType::BF16].into_iter().find(|&half| Element::of(half) == self.element);
        self.into_tensor(own.filter(|_| dtype == DType::F32).unwrap_or(dtype))
    }

    fn impossible_shape(&self) -> Problem {
        format!("the shape {:?} is impossible", self.shape)
    }

    fn checked_shape(&self) -> Result<Vec<i64>, Problem> {
        if self.shape.len() > MAX_RANK {
            return Err(format!("it has {} axes, and a tensor may have {MAX_RANK}", self.shape.len()));
        }
        // Zeros are left out, so that an empty array cannot carry extents whose product overflows later.
        let mut extents = self.shape.iter().filter(|&&extent| extent > 0);
        let room = extents.try_fold(self.element.size() as i64, |size, &n| size.checked_mul(n.try_into().ok()?));
        let room = room.ok_or_else(|| self.impossible_shape())?;
        let (needed, found) = (if self.shape.contains(&0) { 0 } else { room }, self.data.len() as i64);
        if needed != found {
            let fault = if found < needed { "is cut short" } else { "has bytes left over" };
            return Err(format!("the data {fault}: shape {:?} needs {needed} bytes, and it has {found}", self.shape));
        }
        Ok(self.shape.iter().map(|&extent| extent as i64).collect())
    }

    fn convert(&self, dtype: DType) -> Result<Vec<u8>, Problem> {
        let size = self.element.size();
        let count = self.data.len() / size;
        let mut data = Vec::new();
        data.try_reserve_exact(count * dtype.size()).map_err(|_| format!("no memory for {count} elements"))?;
        for position in 0..count {
            let stored = if self.column_major { self.column_major_position(position) } else { position };
            let bytes = self.data[stored * size..][..size].iter();
            let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
            let bits = if self.big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) };
            let element = self.element.decode(bits).convert(dtype);
            let element = element.map_err(|problem| format!("element {:?}: {problem}", self.index(position)))?;
            number::push(&mut data, element);
        }
        Ok(data)
    }

    /// Each axis's extent and index at a row-major position, from the last axis to the first.
    fn axes_backwards(&self, position: usize) -> impl Iterator<Item = (usize, usize)> {
        self.shape.iter().rev().scan(position, |rest, &extent| {
            let index = *rest % extent as usize;
            *rest /= extent as usize;
            Some((extent as usize, index))
        })
    }

    fn column_major_position(&self, position: usize) -> usize {
        self.axes_backwards(position).fold(0, |stored, (extent, index)| stored * extent + index)
    }

    fn index(&self, position: usize) -> Vec<usize> {
        let mut index: Vec<usize> = self.axes_backwards(position).map(|(_, index)| index).collect();
        index.reverse();
        index
    }
}
