//! Copies operands into the order that the micro-kernel reads them in.
//!
//! A panel of `B` is a tile wide, with its rows one after another. Lanes beyond the last column hold anything.

use super::CHAIN;
use super::layout::{Layout, Matrices};
use super::micro::SLIVER_WIDTH;
use crate::cpu::nests::loops::{self, ahead};
use crate::cpu::nests::row::Row;
use crate::cpu::unit::{LINE, divide_up, offset, round_up};
use crate::cpu::vectors::transposed;
use crate::forms::lir::{Address, Builder, Operand, Ty};
use std::ops::Range;

/// A block takes a short run of each row of `B`, which the processor's own prefetcher does not foresee.
const PREFETCH_ROWS: i64 = 4;

/// Bytes from one panel of `depth` rows to the next. A transpose may write a few rows too many, and an odd number of
/// lines keeps panels from meeting in the same sets of the cache.
pub fn panel_stride(b: &mut Builder, layout: &Layout, depth: Operand) -> Operand {
    let rows = b.add(depth, layout.tile.lanes());
    let bytes = b.mul(rows, layout.tile.row_bytes());
    let bytes = round_up(b, bytes, LINE);
    b.or(bytes, LINE)
}

/// The bytes of all the panels of one `B`.
pub fn whole_bytes(b: &mut Builder, layout: &Layout) -> Operand {
    let (panels, stride) = (divide_up(b, layout.n, layout.tile.columns()), panel_stride(b, layout, layout.k));
    b.mul(panels, stride)
}

/// Packs some rows and columns of the `B` of one product.
pub fn panels(
    b: &mut Builder,
    layout: &Layout,
    matrices: &Matrices,
    depth: Range<Operand>,
    columns: Range<Operand>,
    to: Operand,
    stride: Operand,
) {
    let (skipped, width) = (b.mul(depth.start, layout.tile.row_bytes()), b.sub(columns.end, columns.start));
    let block = Block { layout, first: columns.start, width, to: b.sub(to, skipped), stride };
    let runs_down_columns = layout.depth.last().is_some_and(|inner| layout.is_dense(layout.b.strides[inner.axis]));
    if runs_down_columns && !layout.is_dense(layout.column_stride()) {
        return block.transpose(b, &matrices.positions, depth);
    }
    let copy = |b: &mut Builder, block: Block| {
        loops::walk(b, &layout.depth, depth, &matrices.positions, |b, positions, k| block.copy_row(b, positions, k));
    };
    if !layout.reads_panels {
        return copy(b, block);
    }
    // Stored panels are read in the order that they lie in.
    loops::blocks(b, 0.into()..width, layout.tile.columns().into(), |b, inside| {
        let (first, width) = (b.add(block.first, inside.start), b.sub(inside.end, inside.start));
        let to = block.place(b, 0.into(), inside.start);
        copy(b, Block { first, width, to, ..block });
    });
}

struct Block<'a> {
    layout: &'a Layout<'a>,
    /// The first of its columns.
    first: Operand,
    width: Operand,
    /// Where row 0 of `B` would go.
    to: Operand,
    stride: Operand,
}

impl Block<'_> {
    /// Where the vector of row `k` that starts at `column` goes.
    fn place(&self, b: &mut Builder, k: Operand, column: Operand) -> Operand {
        let tile = self.layout.tile;
        let (panel, inside) = (b.div(column, tile.columns()), b.rem(column, tile.columns()));
        let (row, start) = (offset(b, self.to, k, tile.row_bytes()), b.mul(inside, tile.size()));
        let place = b.add(row, start);
        offset(b, place, panel, self.stride)
    }

    fn copy_row(&self, b: &mut Builder, positions: &[Operand], k: Operand) {
        let (layout, tile) = (self.layout, self.layout.tile);
        let (row, mut done) = (layout.b_row(positions).ready(b), 0.into());
        if layout.is_dense(layout.column_stride()) {
            let upcoming = layout.b_row(&ahead(b, positions, &layout.depth, PREFETCH_ROWS)).streams(b);
            let (panels, first) = (b.div(self.width, tile.columns()), self.place(b, k, 0.into()));
            b.for_range(0, panels, 1, |b, panel| {
                let (column, to) = (offset(b, self.first, panel, tile.columns()), offset(b, first, panel, self.stride));
                upcoming.prefetch(b, column, tile.columns());
                for nth in 0..tile.vectors {
                    let column = b.add(column, nth * tile.lanes());
                    let vector = row.value(b, column, None);
                    b.store(Address::new(to, nth as i32 * tile.ty.size() as i32), vector);
                }
            });
            done = b.mul(panels, tile.columns());
        }
        loops::vectors(b, done..self.width, tile.ty.lanes, |b, inside, count| {
            let column = b.add(self.first, inside);
            let (vector, place) = (row.value(b, column, count), self.place(b, k, inside));
            b.store(Address::new(place, 0), vector);
        });
    }

    /// For a `B` whose columns are dense: turns squares of it in registers.
    fn transpose(&self, b: &mut Builder, positions: &[Operand], depth: Range<Operand>) {
        let (layout, tile, last) = (self.layout, self.layout.tile, b.sub(self.width, 1));
        let inner = layout.depth[layout.depth.len() - 1].axis;
        b.for_range(0, self.width, tile.lanes(), |b, column| {
            loops::runs(b, &layout.depth, depth, positions, |b, positions, k, length| {
                // Lanes beyond the last column repeat it.
                let line = |lane: i64| {
                    let (inside, mut positions) = (b.add(column, lane), positions.to_vec());
                    let existing = b.min(inside, last);
                    layout.column_axis.into_iter().for_each(|axis| positions[axis] = b.add(self.first, existing));
                    Row::aligned(layout.scope, &layout.b.nest, &positions, Some(inner), tile.ty.lanes).ready(b)
                };
                let columns: Vec<_> = (0..tile.lanes()).map(line).collect();
                let first = self.place(b, k, column);
                loops::vectors(b, 0.into()..length, tile.ty.lanes, |b, along, count| {
                    let position = b.add(positions[inner], along);
                    let square = columns.iter().map(|column| column.value(b, position, count)).collect();
                    let to = offset(b, first, along, tile.row_bytes());
                    for (nth, vector) in transposed(b, square).into_iter().enumerate() {
                        b.store(Address::new(to, nth as i32 * tile.row_bytes() as i32), vector);
                    }
                });
            });
        });
    }
}

/// Packs `height` adjacent rows of `A`, from `source` on, into a sliver. With `has_slack`, a sliver's width of
/// rows can be read. Without it, the last row is repeated.
pub fn sliver(
    b: &mut Builder,
    layout: &Layout,
    source: Operand,
    height: Operand,
    depth: Range<Operand>,
    has_slack: Operand,
    to: Operand,
) {
    let (tile, size) = (layout.tile, layout.tile.size());
    let ty = Ty { lanes: tile.ty.lanes.min(SLIVER_WIDTH as u8), ..tile.ty };
    let skipped = b.mul(depth.start, SLIVER_WIDTH * size);
    let to = b.sub(to, skipped);
    let each_step = |b: &mut Builder, copy: &dyn Fn(&mut Builder, Operand, Operand)| {
        loops::walk(b, &layout.depth, depth.clone(), &layout.origin(), |b, positions, k| {
            let (from, to) = (layout.a.moved(b, source, positions), offset(b, to, k, SLIVER_WIDTH * size));
            copy(b, from, to);
        });
    };
    b.if_else(
        has_slack,
        |b| {
            each_step(b, &|b, from, to| {
                for at in (0..(tile.rows * size) as i32).step_by(ty.size()) {
                    let vector = b.load(ty, Address::new(from, at));
                    b.store(Address::new(to, at), vector);
                }
            });
        },
        |b| {
            let last = b.sub(height, 1);
            each_step(b, &|b, from, to| {
                for row in 0..tile.rows {
                    let existing = b.min(last, row);
                    let address = b.address(from, existing, size as usize);
                    let element = b.load(Ty::scalar(ty.dtype), address);
                    b.store(Address::new(to, (row * size) as i32), element);
                }
            });
        },
    );
}

/// Copies or computes one chain of some dense rows of `A`. Each row of the result is a whole chain long.
pub fn compute_rows(
    b: &mut Builder,
    layout: &Layout,
    matrices: &Matrices,
    rows: Range<Operand>,
    depth: Range<Operand>,
    to: Operand,
) {
    let (tile, along, first_row) = (layout.tile, layout.depth.last().map(|inner| inner.axis), rows.start);
    let row_at = |positions: &[Operand]| Row::aligned(layout.scope, &layout.a.nest, positions, along, tile.ty.lanes);
    let to = offset(b, to, depth.start, -tile.size());
    loops::walk(b, &layout.rows, rows, &matrices.positions, |b, positions, index| {
        let (row, nth) = (row_at(positions).ready(b), b.sub(index, first_row));
        let upcoming = row_at(&ahead(b, positions, &layout.rows, tile.rows)).streams(b);
        let to = offset(b, to, nth, CHAIN * tile.size());
        loops::vectors(b, depth, tile.ty.lanes, |b, k, count| {
            if layout.a.is_computed {
                upcoming.prefetch(b, k, tile.lanes());
            }
            let (vector, place) = (row.value(b, k, count), b.address(to, k, tile.size() as usize));
            b.store(place, vector);
        });
    });
}
