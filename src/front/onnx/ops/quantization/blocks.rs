//! Weights that have a scale for each block of a column. They stay packed, and a product widens them as it reads them.

use crate::front::onnx::element::{F32, U8};
use crate::front::onnx::errors::{Result, require, unsupported};
use crate::front::onnx::node::Node;
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{Binary, DType, Size, Tensor};

/// The codes in each byte of `[rows, columns]`, from its low bits up, as adjacent rows.
fn unpacked(bytes: &Val, bits: i64) -> Result<Val> {
    if bits == 8 {
        return Ok(bytes.clone());
    }
    let shifts = bytes.emitter.arange(&int(8 / bits))?.times(bits)?.cast(U8)?.along(1, 3)?;
    bytes.unsqueeze(&[1])?.binary(Binary::Shr, shifts)?.and((1 << bits) - 1)?.merge(0..2)
}

/// `codes` is `[rows, columns]`, and the others have a row for each block of its rows, or are scalars.
fn dequantized(codes: &Val, block: i64, scales: &Val, zeros: &Val) -> Result<Val> {
    let blocks = codes.unmerge(0, &[scales.extent(0)?, int(block)])?.cast(F32)?;
    let each = |x: &Val| if x.rank() == 0 { x.cast(F32) } else { x.unfolded()?.cast(F32)?.unsqueeze(&[1]) };
    blocks.minus(each(zeros)?)?.times(each(scales)?)?.merge(0..2)
}

pub fn matmul(n: &Node) -> Result<Val> {
    let (depth, columns, block) = (n.count("K", None)?, int(n.count("N", None)?), n.count("block_size", None)?);
    let (a, bits, blocks) = (n.input(0)?, n.int("bits", 4), int((depth + block - 1) / block));
    if ![2, 4, 8].contains(&bits) || n.flag("weight_prepacked") {
        return Err(unsupported("a MatMulNBits that is prepacked, or has other than 2, 4 or 8 bits"));
    }
    // It is the least accuracy that will do.
    n.ignore(&["accuracy_level"]);
    require(block % 16 == 0 && n.input(1)?.element == U8, "`B` must hold bytes, in blocks of a multiple of 16 codes")?;
    let by_column = |x: Val, rows: Size| {
        require(x.count() == columns.times(&rows), "the weights, scales or zero points do not fit `K` and `N`")?;
        x.reshape(&[columns.clone(), rows])?.transpose()
    };
    let codes = unpacked(&by_column(n.input(1)?, blocks.times(&int(block * bits / 8)))?.unfolded()?, bits)?;
    let zeros = match n.optional(3) {
        Some(zeros) if zeros.element == U8 => {
            let packed = by_column(zeros, blocks.ceil_div(&int(8 / bits)))?;
            unpacked(&packed, bits)?.part(0, &Size::ZERO, &blocks)?
        }
        Some(zeros) => by_column(zeros, blocks.clone())?,
        None => n.emitter.number(f64::from(1 << (bits - 1)), F32),
    };
    let weights = dequantized(&codes, block, &by_column(n.input(2)?, blocks)?, &zeros)?;
    let bias = n.optional(5).map(|bias| bias.cast(F32)).transpose()?;
    a.cast(F32)?.matmul(&weights.part(0, &Size::ZERO, &int(depth))?)?.plus_any(bias)?.cast(a.element)
}

/// A `DequantizeLinear` of a constant matrix of 4 or 8 bits in whole blocks.
pub fn dequantize(n: &Node, x: &Val, scales: &Val, zeros: Option<&Val>) -> Result<Option<Val>> {
    let (block, bits) = (n.int("block_size", 0), i64::from(x.element.bits()));
    let is_small = x.dtype().is_integer() && [4, 8].contains(&bits) && x.is_constant();
    if block < 2 || block % 2 != 0 || !is_small || x.rank() != 2 || scales.rank() != 2 || x.count() == Size::ZERO {
        return Ok(None);
    }
    let order = if x.axis(n.int("axis", 1))? == 0 { [0, 1] } else { [1, 0] };
    let (x, scales) = (x.permute(&order)?, scales.permute(&order)?);
    if x.shape[0] != scales.shape[0].times(&int(block)) {
        return Ok(None);
    }
    let zeros = zeros.map_or(Ok(x.like(0.0)), |zeros| zeros.permute(&order))?;
    let Some(codes) = x.tensor().filter(|_| bits == 4) else {
        return dequantized(&x.unfolded()?, block, &scales, &zeros)?.permute(&order).map(Some);
    };
    let (least, [rows, width]) = (x.element.range()[0], [0, 1].map(|axis| codes.shape()[axis] as usize));
    let code = |row: usize, column: usize| (codes.get(row * width + column).as_i64() - least) as u8;
    let pair = |at: usize| code(at / width * 2, at % width) | code(at / width * 2 + 1, at % width) << 4;
    let packed =
        Tensor::from_bytes(DType::U8, vec![rows as i64 / 2, width as i64], (0..rows / 2 * width).map(pair).collect());
    let packed = n.emitter.constant(packed.expect("there is a byte for each pair"), U8).unfolded()?;
    let zeros = zeros.wide().minus(least)?.cast(U8)?;
    dequantized(&unpacked(&packed, bits)?, block, &scales, &zeros)?.permute(&order).map(Some)
}
