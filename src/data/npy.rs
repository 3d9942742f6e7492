//! NumPy's `.npy` files.

use super::Problem;
use super::array::{Array, Element};
use crate::ir::{DType, Tensor};
use bytes::Bytes;
use npyz::{Endianness, NpyHeader, Order, TypeChar};
use std::ops::Range;

pub const MAGIC: &[u8] = b"\x93NUMPY";
const HEADER_ALIGNMENT: usize = 64;
/// The same limit as NumPy's.
const MAX_HEADER_BYTES: usize = 10_000;

pub fn read(contents: &Bytes) -> Result<Array, Problem> {
    let text = header_text(contents)?;
    let data_start = text.end;
    screen(&String::from_utf8_lossy(&contents[text]))?;
    let header = NpyHeader::from_reader(&contents[..data_start]);
    let header = header.map_err(|error| format!("the .npy header is damaged: {error}"))?;
    let unsupported = || format!("its elements are {}, not plain numbers", header.dtype().descr());
    let npyz::DType::Plain(ty) = header.dtype() else { return Err(unsupported()) };
    let element = match (ty.type_char(), ty.size_field() as usize) {
        (TypeChar::Bool, 1) => Element::Bool,
        (TypeChar::Int, size @ (1 | 2 | 4 | 8)) => Element::Signed(size),
        (TypeChar::Uint, size @ (1 | 2 | 4 | 8)) => Element::Unsigned(size),
        (TypeChar::Float, 2) => Element::F16,
        (TypeChar::Float, 4) => Element::F32,
        (TypeChar::Float, 8) => Element::F64,
        (TypeChar::Float, _) => return Err("`long double` differs between machines: save it as float64".into()),
        _ => return Err(unsupported()),
    };
    Ok(Array {
        element,
        shape: header.shape().to_vec(),
        big_endian: ty.endianness() == Endianness::Big,
        column_major: header.order() == Order::Fortran,
        data: contents.slice(data_start..),
    })
}

/// Checks the header's length before the parser, which would trust it.
fn header_text(contents: &[u8]) -> Result<Range<usize>, Problem> {
    let (start, length) = match contents.strip_prefix(MAGIC).ok_or("it is not a .npy file")? {
        &[1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0]) as usize),
        &[2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        [version @ (0 | 4..), ..] => return Err(format!("version {version} of the .npy format is not known")),
        _ => return Err("the file is cut short in its header".into()),
    };
    if length > MAX_HEADER_BYTES {
        return Err(format!("the .npy header is damaged: it claims {length} bytes"));
    }
    let end = start + length;
    if end > contents.len() { Err("the file is cut short in its header".into()) } else { Ok(start..end) }
}

/// Keeps from the parser what it does not know or survive: objects, deep nesting, and a count that overflows.
fn screen(header: &str) -> Result<(), Problem> {
    for (sign, kind) in [("[(", "records"), ("'|O'", "Python objects")] {
        if header.contains(sign) {
            return Err(format!("its elements are {kind}, not plain numbers"));
        }
    }
    let shape = header.split(['(', ')']).nth(1).filter(|_| header.matches(['(', '[', '{']).count() <= 3);
    let shape = shape.filter(|shape| shape.chars().all(|c| c.is_ascii_digit() || c == ',' || c == ' '));
    let shape = shape.ok_or("the .npy header is damaged")?;
    let mut extents = shape.split(',').map(str::trim).filter(|extent| !extent.is_empty());
    let count = extents.try_fold(1i64, |count, extent| count.checked_mul(extent.parse::<i64>().ok()?.max(1)));
    count.map(drop).ok_or_else(|| format!("the shape [{shape:.200}] is impossible"))
}

/// The file that `numpy.save` writes, as a header and the tensor's own bytes.
pub fn to_npy(tensor: &Tensor) -> Vec<Bytes> {
    let descr = match tensor.dtype() {
        DType::F32 => "<f4",
        DType::F64 => "<f8",
        DType::I32 => "<i4",
        DType::I64 => "<i8",
        DType::U8 => "|u1",
        DType::Bool => "|b1",
    };
    let extents: Vec<String> = tensor.shape().iter().map(i64::to_string).collect();
    let (shape, comma) = (extents.join(", "), if extents.len() == 1 { "," } else { "" });
    let fields = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}{comma}), }}");
    let prefix = MAGIC.len() + 4;
    let length = (prefix + fields.len() + 1).next_multiple_of(HEADER_ALIGNMENT) - prefix;
    let text = format!("{fields:<0$}\n", length - 1);
    let header = [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes()].concat();
    vec![header.into(), tensor.bytes().clone()]
}
