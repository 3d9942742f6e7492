//! The sizes of a product's blocks, how it reads `A`, and the scratch memory that all this takes.

use super::layout::Layout;
use super::lookahead::Lookahead;
use super::micro::{Rows, SLIVER_WIDTH};
use super::{CHAIN, pack};
use crate::cpu::nests::loops;
use crate::cpu::runtime::abi::MAX_CLAIMED_ROWS;
use crate::cpu::unit::{LINE, clamp, divide_up, offset, round_up};
use crate::forms::lir::{Builder, Operand};

const MAX_BLOCK_DEPTH: i64 = 8 * CHAIN;
const MAX_BLOCK_COLUMNS: i64 = 1024;
/// So few rows cost little to read again, so their blocks are smaller and leave room in the cache for the next one.
const FEW_ROWS: i64 = 64;
const MAX_ROWS_WITHOUT_PACKING: i64 = 32;
/// With more rows, waiting for a block of `B` is nothing beside using it.
const MAX_ROWS_TO_FETCH_B: i64 = 512;
/// Shorter rows of `A` lie close enough together for the processor's own prefetcher.
const MIN_DEPTH_TO_FETCH_A: i64 = 64;

/// Rows that lie a multiple of so many bytes apart fill the same sets of the first-level cache, and push each other out.
const COLLIDING_STRIDE: i64 = 2048;

pub struct Blocking {
    pub columns: Operand,
    pub depth: Operand,
    pub rows: Rows,
    /// Whether `B` is read where it lies, unless its panels exist already.
    pub skips_packing: Operand,
    /// Whether dense rows of `A` are first copied, or computed, into the sliver.
    pub copies_a: bool,
    /// Whether the next chain of `A` and the next block of `B` are fetched ahead, by lookaheads in this order.
    pub fetches_a: bool,
    pub fetches_b: bool,
}

/// Where things are in a task's scratch memory.
pub struct Scratch {
    pub lookaheads: Operand,
    /// The addresses of a sliver's copied rows.
    pub sliver_table: Operand,
    pub row_table: Operand,
    /// The offsets of gapped rows, or the sliver.
    pub along_k: Operand,
    pub panels: Operand,
}

impl Blocking {
    pub fn new(b: &mut Builder, layout: &Layout) -> Blocking {
        let (tile, target) = (layout.tile, &layout.scope.unit.target);
        let is_dense = |stride: Option<Operand>| stride.is_some_and(|stride| layout.is_dense(stride));
        let meets_many_panels = layout.n.as_int().is_none_or(|n| n > 4 * tile.columns());
        let rows = if is_dense(layout.a.only_stride(&layout.depth)) {
            Rows::Dense
        } else if is_dense(layout.a.only_stride(&layout.rows)) && meets_many_panels {
            Rows::Packed
        } else {
            Rows::Gapped
        };
        let row_stride = layout.rows.last().and_then(|inner| layout.a.strides[inner.axis].as_int());
        let rows_collide = row_stride.is_some_and(|stride| stride != 0 && stride % COLLIDING_STRIDE == 0);
        let copies_a = layout.a.is_computed || (rows == Rows::Dense && rows_collide && meets_many_panels);
        let batches = loops::count(b, &layout.batch);
        let mut exceeds = |extent: Operand, bytes: usize| {
            let count = [extent, layout.k].into_iter().fold(batches, |count, extent| b.mul(count, extent));
            count.as_int().is_none_or(|count| count > bytes as i64 / tile.size())
        };
        let fetches_a = rows == Rows::Dense
            && !layout.a.is_computed
            && layout.k.as_int().is_none_or(|k| k >= MIN_DEPTH_TO_FETCH_A)
            && exceeds(layout.m, target.l1_bytes);
        let fetches_b = layout.m.as_int().is_none_or(|m| m <= MAX_ROWS_TO_FETCH_B)
            && (!layout.b.is_computed || layout.stored.is_some())
            && exceeds(layout.n, target.l2_bytes / 2);
        let [columns, depth] = block_size(b, layout);
        Blocking { columns, depth, rows, skips_packing: skips_packing(b, layout), copies_a, fetches_a, fetches_b }
    }

    pub fn scratch_bytes(&self, b: &mut Builder, layout: &Layout, may_pack: bool) -> Operand {
        let start = self.scratch(b, layout, 0.into()).panels;
        if !may_pack || self.skips_packing.as_int() == Some(1) {
            return start;
        }
        let (panels, stride) = (b.div(self.columns, layout.tile.columns()), pack::panel_stride(b, layout, self.depth));
        offset(b, start, panels, stride)
    }

    pub fn scratch(&self, b: &mut Builder, layout: &Layout, start: Operand) -> Scratch {
        let bytes = match self.rows {
            Rows::Dense if !self.copies_a => 0.into(),
            Rows::Gapped => b.mul(self.depth, 8),
            Rows::Dense | Rows::Packed => (CHAIN * SLIVER_WIDTH * layout.tile.size()).into(),
        };
        let sliver_table = b.add(start, 2 * Lookahead::BYTES);
        let row_table = b.add(sliver_table, SLIVER_WIDTH * 8);
        let (along_k, bytes) = (b.add(row_table, MAX_CLAIMED_ROWS * 8), round_up(b, bytes, LINE));
        Scratch { lookaheads: start, sliver_table, row_table, along_k, panels: b.add(along_k, bytes) }
    }
}

/// Few rows do not make up for a copy of a `B` that the second-level cache holds as it lies.
fn skips_packing(b: &mut Builder, layout: &Layout) -> Operand {
    if layout.is_b_usable_in_place() || layout.stored.is_some() {
        return Operand::Const(true.into(), 1);
    }
    let stride = layout.stride_of_dense_b().filter(|_| layout.has_line_wide_vectors() && !layout.b.is_computed);
    let Some(stride) = stride else { return Operand::Const(false.into(), 1) };
    let span = b.mul(layout.k, stride);
    let conditions = [b.le(layout.m, MAX_ROWS_WITHOUT_PACKING), b.le(span, layout.cached_bytes())];
    b.all(conditions)
}

/// The columns and the depth of a block: as wide as fits its part of the cache, and deeper than a chain if there is room.
fn block_size(b: &mut Builder, layout: &Layout) -> [Operand; 2] {
    let (tile, has_few_rows) = (layout.tile, b.le(layout.m, FEW_ROWS));
    let cache = layout.scope.unit.target.l2_bytes as i64 / tile.size();
    let (elements, chain) = (b.select(has_few_rows, cache / 4, cache / 2), clamp(b, layout.k, 1, CHAIN));
    let panel = b.mul(chain, tile.columns());
    let widest = b.div(elements, panel);
    let widest = clamp(b, widest, 1, MAX_BLOCK_COLUMNS / tile.columns());
    let panels = divide_up(b, layout.n, tile.columns());
    let blocks = divide_up(b, panels, widest);
    let panels = divide_up(b, panels, blocks);
    let columns = b.mul(panels, tile.columns());
    let layer = b.mul(columns, CHAIN);
    let chains = b.div(elements, layer);
    let chains = clamp(b, chains, 1, MAX_BLOCK_DEPTH / CHAIN);
    let (deepest, whole) = (b.mul(chains, CHAIN), b.max(layout.k, 1));
    [columns, b.min(deepest, whole)]
}
