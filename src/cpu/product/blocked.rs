//! The loops around the micro-kernel.
//!
//! A block of `B` is packed once and stays in the second-level cache. A sliver of `A`, a tile high, stays in the
//! first while it meets each panel of the block.

use super::blocking::{Blocking, Scratch};
use super::layout::{Layout, SHORT_STRIDES, Tile};
use super::lookahead::{self, Lookahead};
use super::micro::{Arguments, Micro, Rows, SLIVER_WIDTH};
use super::prepack::Prepacked;
use super::{CHAIN, Part, pack};
use crate::cpu::nests::loops::{self, blocks};
use crate::cpu::unit::{divide_up, offset};
use crate::forms::lir::{Address, Builder, Operand, Ty};
use crate::ir::Panels;
use std::ops::Range;

/// The height of the tile for the last few rows. A lower one would wait for its FMAs just as long.
const LOW_TILE: i64 = 4;

pub struct Blocked<'a> {
    pub layout: &'a Layout<'a>,
    pub blocking: &'a Blocking,
    pub part: &'a Part<'a>,
    pub scratch: &'a Scratch,
    pub prepacked: Prepacked,
}

/// A block of `B`, ready for the micro-kernel.
struct Block {
    columns: Range<Operand>,
    depth: Range<Operand>,
    address: Operand,
    panel_stride: Operand,
    row_stride: Operand,
    /// Whether it is known to have whole vectors, even beyond the last column.
    is_padded: bool,
    /// What fetching the next block asks of the micro-kernel's `pace`.
    pace: Operand,
}

impl Blocked<'_> {
    pub fn emit(&self, b: &mut Builder) {
        let Blocked { layout, blocking, part, scratch, .. } = self;
        for row in (0..layout.tile.rows).filter(|_| blocking.copies_a) {
            let address = b.add(scratch.along_k, row * CHAIN * layout.tile.size());
            b.store(Address::new(scratch.sliver_table, 8 * row as i32), address);
        }
        let k_end = b.max(layout.k, 1);
        let width = b.sub(part.columns.end, part.columns.start);
        let (across, down) = (divide_up(b, width, blocking.columns), divide_up(b, k_end, blocking.depth));
        let each = b.mul(across, down);
        let steps = offset(b, each, part.later, each);
        let step = b.copy(steps);
        blocks(b, part.columns.clone(), blocking.columns, |b, columns| {
            blocks(b, 0.into()..k_end, blocking.depth, |b, depth| {
                let (depth, is_own) = (depth.start..b.min(depth.end, layout.k), part.stint.includes(b, step.into()));
                b.if_then(is_own, |b| self.step(b, step.into(), columns, depth));
                b.advance(step, -1);
            });
        });
    }

    fn step(&self, b: &mut Builder, step: Operand, columns: Range<Operand>, depth: Range<Operand>) {
        let Blocked { layout, blocking, part, scratch, .. } = self;
        let block = self.block(b, columns, depth);
        if blocking.rows == Rows::Gapped {
            fill_table(b, layout, &layout.depth, block.depth.clone(), 0.into(), scratch.along_k);
        }
        part.stint.claim(b, layout.scope.unit, step, part.rows.clone(), |b, rows| {
            if blocking.rows != Rows::Packed && !layout.a.is_computed {
                fill_table(b, layout, &layout.rows, rows.clone(), part.matrices.a, scratch.row_table);
            }
            self.slivers(b, &block, rows);
        });
    }

    /// The block of `B` at these columns and depths, which is packed here if it has to be.
    fn block(&self, b: &mut Builder, columns: Range<Operand>, depth: Range<Operand>) -> Block {
        let (&Blocked { layout, part, prepacked, .. }, tile) = (self, self.layout.tile);
        let pace = if self.blocking.fetches_b { self.aim_at_next_block(b, &columns, &depth) } else { CHAIN.into() };
        if let Some(bytes) = layout.stored {
            let address = layout.stored_at(b, &part.matrices, columns.start, depth.start);
            let (panel_stride, row_stride) =
                (bytes * (tile.columns() / Panels::WIDTH as i64), layout.stored_row_bytes());
            let (panel_stride, row_stride) = (panel_stride.into(), row_stride.into());
            return Block { columns, depth, address, panel_stride, row_stride, is_padded: true, pace };
        }
        let lacks_panels = b.eq(prepacked.exists, Operand::Const(false.into(), 1));
        let is_in_place = b.all([lacks_panels, self.blocking.skips_packing]);
        let panel_depth = b.select(prepacked.exists, layout.k, self.blocking.depth);
        let (address, packed_stride) = (b.copy(self.scratch.panels), pack::panel_stride(b, layout, panel_depth));
        let own_stride = layout.stride_of_dense_b().unwrap_or(0.into());
        let find = |b: &mut Builder| {
            let top = offset(b, part.matrices.b, columns.start, tile.size());
            let place = offset(b, top, depth.start, own_stride);
            b.set(address, place);
            if !layout.is_b_usable_in_place() {
                lookahead::fetch_now(b, layout, place, own_stride, [&depth, &columns]);
            }
        };
        let pack = |b: &mut Builder| {
            pack::panels(b, layout, &part.matrices, depth.clone(), columns.clone(), self.scratch.panels, packed_stride)
        };
        b.if_else(
            prepacked.exists,
            |b| {
                let place = prepacked.at(b, layout, part.batch, columns.start, depth.start);
                b.set(address, place);
            },
            |b| b.if_else(is_in_place, find, pack),
        );
        Block {
            columns,
            depth,
            address: address.into(),
            panel_stride: b.select(is_in_place, tile.row_bytes(), packed_stride),
            row_stride: b.select(is_in_place, own_stride, tile.row_bytes()),
            is_padded: is_in_place.as_int() == Some(0),
            pace,
        }
    }

    fn aim_at_next_block(&self, b: &mut Builder, columns: &Range<Operand>, depth: &Range<Operand>) -> Operand {
        let (patch, tile) = (lookahead::next_block(b, self, columns, depth), self.layout.tile);
        let [rows, columns, depth] = [&self.part.rows, columns, depth].map(|range| b.sub(range.end, range.start));
        let (slivers, panels) = (divide_up(b, rows, tile.rows), divide_up(b, columns, tile.columns()));
        let tiles = b.mul(slivers, panels);
        let steps = b.mul(tiles, depth);
        Lookahead::nth(b, self.scratch.lookaheads, self.blocking.fetches_a.into()).aim(b, patch, steps)
    }

    /// Gives the pace for both lookaheads. `entry` is the number of the tile's first row in the table.
    fn aim_at_next_sliver(&self, b: &mut Builder, block: &Block, entry: Operand, chain: Range<Operand>) -> Operand {
        if !self.blocking.fetches_a {
            return block.pace;
        }
        let entry = b.address(self.scratch.row_table, entry, 8);
        let row = b.load(Ty::I64, entry);
        let patch = lookahead::next_sliver(b, self.layout, row, chain.end, &block.depth);
        let (width, depth) = (b.sub(block.columns.end, block.columns.start), b.sub(chain.end, chain.start));
        let panels = divide_up(b, width, self.layout.tile.columns());
        let steps = b.mul(panels, depth);
        let pace = Lookahead::nth(b, self.scratch.lookaheads, 0).aim(b, patch, steps);
        b.min(pace, block.pace)
    }

    fn slivers(&self, b: &mut Builder, block: &Block, rows: Range<Operand>) {
        let Blocked { layout, part, scratch, .. } = self;
        let (tile, row) = (layout.tile, b.copy(rows.start));
        b.repeat(|b| {
            let left = b.sub(rows.end, row);
            let is_left = b.lt(0, left);
            b.break_unless(is_left);
            let (height, is_full) = next_tile(b, layout, left);
            let span = b.sub(block.depth.end, block.depth.start);
            let span = b.max(span, 1);
            b.for_range(0, span, CHAIN, |b, skipped| {
                let first = b.add(block.depth.start, skipped);
                let depth = b.sub(block.depth.end, first);
                let depth = b.min(depth, CHAIN);
                let (a, start) = self.sliver(b, [rows.start, row.into(), height], [skipped, first, depth]);
                let (end, flat_row) = (b.add(first, depth), offset(b, row, part.batch, layout.m));
                let (is_last, entry) = (b.eq(end, layout.k), b.sub(row, rows.start));
                let arguments = Arguments {
                    a,
                    start,
                    depth,
                    b: offset(b, block.address, skipped, block.row_stride),
                    b_stride: block.row_stride,
                    c: layout.c_at(b, part.matrices.c, row.into(), block.columns.start),
                    panels: 1.into(),
                    panel_stride: block.panel_stride,
                    c_stride: b.mul(layout.n, tile.size()),
                    height,
                    adds: first,
                    last_lanes: 0.into(),
                    row: b.select(is_last, flat_row, -1),
                    column: block.columns.start,
                    lookaheads: scratch.lookaheads,
                    pace: self.aim_at_next_sliver(b, block, entry, first..end),
                };
                self.across(b, block, is_full, arguments);
            });
            let (end, is_summed) = (b.add(row, height), b.eq(block.depth.end, layout.k));
            if part.in_registers.is_none() {
                b.if_then(is_summed, |b| part.finish(b, layout, row.into()..end, block.columns.clone()));
            }
            b.set(row, end);
        });
    }

    /// The micro-kernel's `a` and `start`, for a tile's rows and one chain.
    fn sliver(
        &self,
        b: &mut Builder,
        [table_start, row, height]: [Operand; 3],
        [skipped, first, depth]: [Operand; 3],
    ) -> (Operand, Operand) {
        let Blocked { layout, part, scratch, .. } = self;
        let (tile, entry) = (layout.tile, b.sub(row, table_start));
        match self.blocking.rows {
            Rows::Dense if self.blocking.copies_a => {
                let (rows, depth) = (row..b.add(row, height), first..b.add(first, depth));
                pack::compute_rows(b, layout, &part.matrices, rows, depth, scratch.along_k);
                (scratch.sliver_table, 0.into())
            }
            Rows::Dense => (offset(b, scratch.row_table, entry, 8), b.mul(first, tile.size())),
            Rows::Gapped => (offset(b, scratch.row_table, entry, 8), offset(b, scratch.along_k, skipped, 8)),
            Rows::Packed => {
                let (source, reach, end) =
                    (offset(b, part.matrices.a, row, tile.size()), b.add(row, SLIVER_WIDTH), b.add(first, depth));
                let has_slack = b.le(reach, layout.m);
                pack::sliver(b, layout, source, height, first..end, has_slack, scratch.along_k);
                (scratch.along_k, 0.into())
            }
        }
    }

    /// One chain for a sliver against each panel of a block: the whole ones, and then a narrower one.
    fn across(&self, b: &mut Builder, block: &Block, is_full: Operand, arguments: Arguments) {
        let (Blocked { layout, part, blocking, .. }, tile) = (self, self.layout.tile);
        let call = |b: &mut Builder, vectors: i64, is_ragged: bool, arguments: Arguments| {
            let micro = |rows| Micro {
                tile: Tile { rows, vectors, ..tile },
                rows: blocking.rows,
                b_stride: block.row_stride.as_int().filter(|stride| SHORT_STRIDES.contains(stride)),
                stored: layout.stored,
                is_ragged,
                is_b_ragged: is_ragged && !block.is_padded,
                k: layout.k.as_int(),
                lookaheads: usize::from(blocking.fetches_a) + usize::from(blocking.fetches_b),
            };
            let call = |rows| move |b: &mut Builder| micro(rows).call(b, layout.scope, part.in_registers, arguments);
            // An unknown width has a last panel of each size, and low kernels for them all would save little.
            let has_one_height = is_ragged && layout.n.as_int().is_none() && is_full.as_int().is_none();
            let is_full = if has_one_height { Operand::Const(true.into(), 1) } else { is_full };
            b.if_else(is_full, call(tile.rows), call(LOW_TILE));
        };
        let width = b.sub(block.columns.end, block.columns.start);
        let (panels, rest) = (b.div(width, tile.columns()), b.rem(width, tile.columns()));
        if layout.n.as_int().is_none_or(|n| n >= tile.columns()) {
            call(b, tile.vectors, false, Arguments { panels, ..arguments });
        }
        let known_rest = layout.n.as_int().map(|n| n % tile.columns());
        for vectors in 1..=tile.vectors {
            let before = (vectors - 1) * tile.lanes();
            if known_rest.is_some_and(|rest| rest <= before || rest > before + tile.lanes()) {
                continue;
            }
            let last_lanes = b.sub(rest, before);
            let (starts, ends) = (b.lt(0, last_lanes), b.le(last_lanes, tile.lanes()));
            let is_this_wide = b.and(starts, ends);
            b.if_then(is_this_wide, |b| {
                let (panel, c) = (
                    offset(b, arguments.b, panels, block.panel_stride),
                    offset(b, arguments.c, panels, tile.row_bytes()),
                );
                let is_ragged = known_rest.is_none_or(|rest| rest % tile.lanes() != 0);
                let column = offset(b, arguments.column, panels, tile.columns());
                call(b, vectors, is_ragged, Arguments { b: panel, c, last_lanes, column, ..arguments });
            });
        }
    }
}

/// The rows of the next tile when so many are left, and whether that takes the full kernel and not the low one.
fn next_tile(b: &mut Builder, layout: &Layout, left: Operand) -> (Operand, Operand) {
    let full = layout.tile.rows;
    // Only products that are low as a whole, or tall enough not to care, do without one of the kernels.
    if let Some(m) = layout.m.as_int().filter(|&m| m <= LOW_TILE || m >= 100 * full) {
        return (b.min(left, full), Operand::Const((m > LOW_TILE).into(), 1));
    }
    // Two low tiles are quicker than a full one and a low one.
    let (fits_two_low, overflows) = (b.le(left, 2 * LOW_TILE), b.lt(full, left));
    let splits = b.all([Operand::Const((full < 2 * LOW_TILE).into(), 1), fits_two_low, overflows]);
    let tallest = b.select(splits, LOW_TILE, full);
    let height = b.min(left, tallest);
    (height, b.lt(LOW_TILE, height))
}

/// Lists `from` plus the offset in `A` of each index in a range over `loops`.
fn fill_table(
    b: &mut Builder,
    layout: &Layout,
    loops: &[loops::Loop],
    range: Range<Operand>,
    from: Operand,
    table: Operand,
) {
    let first = range.start;
    loops::walk(b, loops, range, &layout.origin(), |b, positions, index| {
        let (address, entry) = (layout.a.moved(b, from, positions), b.sub(index, first));
        let entry = b.address(table, entry, 8);
        b.store(entry, address);
    });
}
