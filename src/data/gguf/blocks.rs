//! Weights in blocks, as a parameter takes them.

use crate::data::Problem;
use crate::ir::BlockFormat;
use crate::numerics::blocks::Layout;
use bytes::Bytes;

/// The bytes of their values as `f32`.
pub(super) fn widened(format: BlockFormat, blocks: &[u8]) -> Result<Bytes, Problem> {
    let (layout, count, mut data) = (Layout::of(format), blocks.len() / format.bytes() * format.length(), Vec::new());
    data.try_reserve_exact(4 * count).map_err(|_| format!("no memory for {count} elements"))?;
    for group in blocks.chunks_exact(format.bytes()).flat_map(|block| layout.decode(layout.turned(block))) {
        group.weights().for_each(|weight| data.extend_from_slice(&weight.to_le_bytes()));
    }
    Ok(data.into())
}
