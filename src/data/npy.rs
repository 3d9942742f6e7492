//! NumPy's `.npy` files.

mod header;

use super::Problem;
use super::array::Array;
use crate::ir::{DType, Tensor};
use bytes::Bytes;
use std::ops::Range;

pub const MAGIC: &[u8] = b"\x93NUMPY";
const HEADER_ALIGNMENT: usize = 64;
/// The same limit as NumPy's.
const MAX_HEADER_BYTES: usize = 10_000;

pub fn read(contents: &Bytes) -> Result<Array, Problem> {
    let text = header_text(contents)?;
    header::describe(&String::from_utf8_lossy(&contents[text.clone()]), contents.slice(text.end..))
}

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

/// The file that `numpy.save` writes, as a header and the tensor's own bytes. NumPy has no `bf16`, so that is widened.
pub fn to_npy(tensor: &Tensor) -> Vec<Bytes> {
    let descr = match tensor.dtype() {
        DType::F32 => "<f4",
        DType::F64 => "<f8",
        DType::I32 => "<i4",
        DType::I64 => "<i8",
        DType::U8 => "|u1",
        DType::Bool => "|b1",
        DType::F16 => "<f2",
        DType::BF16 => return to_npy(&tensor.widened()),
        DType::I8 => "|i1",
        DType::I16 => "<i2",
        DType::U16 => "<u2",
        DType::U32 => "<u4",
        DType::U64 => "<u8",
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
