//! The chains of [`crate::numerics::order::contraction`], for kernels that read their operands in place.

use super::CHAIN;
use super::layout::Layout;
use crate::cpu::nests::loops::blocks;
use crate::cpu::vectors::{load_part, store_part};
use crate::forms::lir::{Address, Builder, Operand};
use crate::ir::Scalar;
use std::ops::Range;

pub fn zeros(layout: &Layout) -> Operand {
    Operand::Const(Scalar::int(layout.tile.ty.dtype, 0), layout.tile.ty.lanes)
}

/// There is always a chain, if only an empty one.
pub fn each_chain(b: &mut Builder, layout: &Layout, body: impl FnOnce(&mut Builder, Range<Operand>)) {
    let end = b.max(layout.k, 1);
    blocks(b, 0.into()..end, CHAIN.into(), |b, chain| {
        let end = b.min(chain.end, layout.k);
        body(b, chain.start..end);
    });
}

/// Stores the sum of the chain from `start` on, added to those before it.
pub fn add_chain(b: &mut Builder, place: Operand, sum: Operand, count: Option<Operand>, start: Operand) {
    let (place, total, follows) = (Address::new(place, 0), b.copy(sum), b.ne(start, 0));
    b.if_then(follows, |b| {
        let earlier = load_part(b, b.ty(sum), place, count);
        b.advance(total, earlier);
    });
    store_part(b, place, total.into(), count);
}
