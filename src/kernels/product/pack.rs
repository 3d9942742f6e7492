//! Copies operands into the order that the micro-kernel reads them in.
//!
//! A panel of `B` is a tile wide, with its rows one after another. Lanes beyond the last column hold anything.

use super::layout::Layout;
use super::micro::SLIVER_WIDTH;
use crate::kernels::nests::loops;
use crate::kernels::unit::{LINE, divide_up, offset, round_up};
use crate::kernels::vectors::{gather, load_part, transposed};
use crate::lir::{Address, Builder, Operand, Stmt, Ty};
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

/// Packs some rows and columns of the `B` at `source`.
pub fn panels(
    b: &mut Builder,
    layout: &Layout,
    source: Operand,
    depth: Range<Operand>,
    columns: Range<Operand>,
    to: Operand,
    stride: Operand,
) {
    let source = offset(b, source, columns.start, layout.column_stride());
    let skipped = b.mul(depth.start, layout.tile.row_bytes());
    let block = Block { layout, source, width: b.sub(columns.end, columns.start), to: b.sub(to, skipped), stride };
    let runs_down_columns = layout.depth.last().is_some_and(|inner| layout.is_dense(layout.b.strides[inner.axis]));
    if runs_down_columns && !layout.is_dense(layout.column_stride()) {
        block.transpose(b, depth);
    } else {
        loops::walk(b, &layout.depth, depth, &layout.origin(), |b, positions, k| block.copy_row(b, positions, k));
    }
}

struct Block<'a> {
    layout: &'a Layout<'a>,
    source: Operand,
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
        let row = layout.b.moved(b, self.source, positions);
        let mut done = 0.into();
        if layout.is_dense(layout.column_stride()) {
            let (panels, first) = (b.div(self.width, tile.columns()), self.place(b, k, 0.into()));
            let next_row = layout.depth.last().map_or(0.into(), |inner| layout.b.strides[inner.axis]);
            b.for_range(0, panels, 1, |b, panel| {
                let (from, to) = (offset(b, row, panel, tile.row_bytes()), offset(b, first, panel, self.stride));
                let ahead = offset(b, from, PREFETCH_ROWS, next_row);
                for line in (0..tile.row_bytes() as i32).step_by(LINE as usize) {
                    b.emit(Stmt::Prefetch(Address::new(ahead, line)));
                }
                for at in (0..tile.row_bytes() as i32).step_by(tile.ty.size()) {
                    let vector = b.load(tile.ty, Address::new(from, at));
                    b.store(Address::new(to, at), vector);
                }
            });
            done = b.mul(panels, tile.columns());
        }
        loops::vectors(b, done..self.width, tile.ty.lanes, |b, column, count| {
            let vector = if layout.is_dense(layout.column_stride()) {
                let address = b.address(row, column, tile.size() as usize);
                load_part(b, tile.ty, address, count)
            } else {
                gather(b, tile.ty, |b, lane| Address::new(self.column_at(b, row, column, lane), 0))
            };
            let place = self.place(b, k, column);
            b.store(Address::new(place, 0), vector);
        });
    }

    /// The address of a column from `row` on, or that of the last column if there is no such one.
    fn column_at(&self, b: &mut Builder, row: Operand, first: Operand, lane: u8) -> Operand {
        let (column, last) = (b.add(first, i64::from(lane)), b.sub(self.width, 1));
        let column = b.min(column, last);
        offset(b, row, column, self.layout.column_stride())
    }

    /// For a `B` whose columns are dense: turns squares of it in registers.
    fn transpose(&self, b: &mut Builder, depth: Range<Operand>) {
        let (layout, tile) = (self.layout, self.layout.tile);
        b.for_range(0, self.width, tile.lanes(), |b, column| {
            loops::runs(b, &layout.depth, depth, &layout.origin(), |b, positions, k, length| {
                let row = layout.b.moved(b, self.source, positions);
                let columns: Vec<_> = (0..tile.ty.lanes).map(|lane| self.column_at(b, row, column, lane)).collect();
                let first = self.place(b, k, column);
                loops::vectors(b, 0.into()..length, tile.ty.lanes, |b, along, count| {
                    let load = |&column: &Operand| {
                        let address = b.address(column, along, tile.size() as usize);
                        load_part(b, tile.ty, address, count)
                    };
                    let square = columns.iter().map(load).collect();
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
