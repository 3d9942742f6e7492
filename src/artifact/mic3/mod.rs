//! mic@3, version 0x10: the binary form of an `IRModule`, which `trace_hash` covers. `docs/formats.md` specifies it.
//!
//! Ops go by name and tags by the tables below, so nothing in a file depends on the order of a Rust enum.

mod decode;
mod encode;

pub use decode::decode;
pub use encode::encode;

use crate::ir::{DType, DimOp};

pub const MAGIC: &[u8] = b"MIC3";
pub const VERSION: u8 = 0x10;

/// Each large constant starts at a multiple of this from the start of the file.
pub const ALIGNMENT: usize = 64;

/// A new element type goes at the end.
const DTYPES: [DType; DType::ALL.len()] = {
    use DType::*;
    [F32, F64, I32, I64, U8, Bool, F16, BF16, I8, I16, U16, U32, U64]
};

#[derive(Clone, Copy, PartialEq)]
enum DimTag {
    Const,
    Name,
    Unknown,
    Binary(DimOp),
}

const DIM_TAGS: [DimTag; 8] = [
    DimTag::Const,
    DimTag::Name,
    DimTag::Unknown,
    DimTag::Binary(DimOp::Add),
    DimTag::Binary(DimOp::Sub),
    DimTag::Binary(DimOp::Mul),
    DimTag::Binary(DimOp::Div),
    DimTag::Binary(DimOp::Max),
];

pub(super) fn padding_after(position: usize) -> usize {
    position.next_multiple_of(ALIGNMENT) - position
}
