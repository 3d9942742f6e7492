//! Fetches what comes next while the micro-kernel computes. It asks for a few lines at a time, because a long burst of
//! prefetches stalls the processor just as loads do.

use super::blocked::Blocked;
use super::layout::Layout;
use super::{CHAIN, pack};
use crate::cpu::unit::{LINE, divide_up, offset};
use crate::forms::lir::{Address, Builder, Operand, Stmt, Ty};
use crate::ir::Panels;
use std::ops::Range;

const BURST_BYTES: i64 = 4 * LINE;
/// The fewest steps between two bursts, which are at least a turn of the micro-kernel's loop.
const MIN_PACE: i64 = 8;

/// Runs of bytes, a stride apart.
#[derive(Clone, Copy)]
pub struct Patch {
    first: Operand,
    run_bytes: Operand,
    stride: Operand,
    runs: Operand,
}

/// A cursor over a patch, as words in memory at this address.
#[derive(Clone, Copy)]
pub struct Lookahead(Operand);

#[derive(Clone, Copy)]
enum Word {
    Next,
    RunEnd,
    RunBytes,
    Stride,
    RunsLeft,
}

impl Lookahead {
    pub const BYTES: i64 = LINE;

    pub fn nth(b: &mut Builder, first: Operand, nth: usize) -> Lookahead {
        Lookahead(b.add(first, nth as i64 * Self::BYTES))
    }

    fn get(self, b: &mut Builder, word: Word) -> Operand {
        b.load(Ty::I64, Address::new(self.0, 8 * word as i32))
    }

    fn set(self, b: &mut Builder, word: Word, value: Operand) {
        b.store(Address::new(self.0, 8 * word as i32), value);
    }

    /// Gives the steps of the micro-kernel from one burst to the next that get through `patch` in `steps`.
    pub fn aim(self, b: &mut Builder, patch: Patch, steps: Operand) -> Operand {
        let run_end = b.add(patch.first, patch.run_bytes);
        self.set(b, Word::Next, patch.first);
        self.set(b, Word::RunEnd, run_end);
        self.set(b, Word::RunBytes, patch.run_bytes);
        self.set(b, Word::Stride, patch.stride);
        self.set(b, Word::RunsLeft, patch.runs);
        let each = divide_up(b, patch.run_bytes, BURST_BYTES);
        let bursts = b.mul(each, patch.runs);
        let bursts = b.max(bursts, 1);
        let pace = b.div(steps, bursts);
        b.max(pace, MIN_PACE)
    }

    pub fn burst(self, b: &mut Builder) {
        let runs_left = self.get(b, Word::RunsLeft);
        let is_left = b.lt(0, runs_left);
        b.if_then(is_left, |b| {
            let (start, run_end) = (self.get(b, Word::Next), self.get(b, Word::RunEnd));
            (0..BURST_BYTES)
                .step_by(LINE as usize)
                .for_each(|line| b.emit(Stmt::Prefetch(Address::new(start, line as i32))));
            let next = b.add(start, BURST_BYTES);
            self.set(b, Word::Next, next);
            let is_over = b.le(run_end, next);
            b.if_then(is_over, |b| {
                // A run that is not aligned has one more line.
                b.emit(Stmt::Prefetch(Address::new(run_end, -1)));
                let (stride, run_bytes) = (self.get(b, Word::Stride), self.get(b, Word::RunBytes));
                let run_end = b.add(run_end, stride);
                let (next, runs_left) = (b.sub(run_end, run_bytes), b.sub(runs_left, 1));
                self.set(b, Word::Next, next);
                self.set(b, Word::RunEnd, run_end);
                self.set(b, Word::RunsLeft, runs_left);
            });
        });
    }
}

/// The chain of a tile's dense rows that follows `k`, or else the first chain of the next tile.
pub fn next_sliver(b: &mut Builder, layout: &Layout, row: Operand, k: Operand, depth: &Range<Operand>) -> Patch {
    let (tile, is_last) = (layout.tile, b.eq(k, depth.end));
    let stride = layout.rows.last().map_or(0.into(), |inner| layout.a.strides[inner.axis]);
    let (down, k) = (b.select(is_last, tile.rows, 0), b.select(is_last, depth.start, k));
    let (row, length) = (offset(b, row, down, stride), b.sub(depth.end, k));
    let length = b.min(length, CHAIN);
    Patch {
        first: offset(b, row, k, tile.size()),
        run_bytes: b.mul(length, tile.size()),
        stride,
        runs: tile.rows.into(),
    }
}

/// The block of `B` after this one: further down, further right, or in the next product of the batch.
pub fn next_block(b: &mut Builder, blocked: &Blocked, columns: &Range<Operand>, depth: &Range<Operand>) -> Patch {
    let (&Blocked { layout, blocking, part, prepacked, .. }, tile) = (blocked, blocked.layout.tile);
    let (is_deepest, is_rightmost) = (b.eq(depth.end, layout.k), b.eq(columns.end, part.columns.end));
    let (is_last, right) = (b.and(is_deepest, is_rightmost), b.select(is_rightmost, part.columns.start, columns.end));
    let (column, k) = (b.select(is_deepest, right, columns.start), b.select(is_deepest, 0, depth.end));
    let (width, height) = (b.sub(part.columns.end, column), b.sub(layout.k, k));
    let (width, height) = (b.min(width, blocking.columns), b.min(height, blocking.depth));
    if let Some(stride) = layout.stored {
        let (first, panels) =
            (layout.stored_at(b, &part.matrices, column, k), divide_up(b, width, Panels::WIDTH as i64));
        let run_bytes = b.mul(height, layout.stored_row_bytes());
        return Patch { first, run_bytes, stride: stride.into(), runs: b.select(is_last, 0, panels) };
    }
    let (skipped, mut is_over, mut batch_stride) = (b.select(is_last, 1, 0), is_last, 0.into());
    if let Some(inner) = layout.batch.last() {
        let next = b.add(part.matrices.positions[inner.axis], skipped);
        (is_over, batch_stride) = (b.eq(next, inner.extent), layout.b.strides[inner.axis]);
    }

    let (across, down) = (layout.column_stride(), layout.b.even_stride(&layout.depth));
    let steps = [(skipped, batch_stride), (column, across), (k, down.unwrap_or(0.into()))];
    let first = steps.into_iter().fold(part.matrices.b, |address, (count, stride)| offset(b, address, count, stride));
    let (length, stride, runs) = match down {
        Some(down) if layout.is_dense(across) => (width, down, height),
        Some(down) if layout.is_dense(down) => (height, across, width),
        _ => (0.into(), 0.into(), 0.into()),
    };
    let in_place = [first, b.mul(length, tile.size()), stride, runs];
    let batch = b.add(part.batch, skipped);
    let in_panels = [
        prepacked.at(b, layout, batch, column, k),
        b.mul(height, tile.row_bytes()),
        pack::panel_stride(b, layout, layout.k),
        divide_up(b, width, tile.columns()),
    ];
    let [first, run_bytes, stride, runs] =
        [0, 1, 2, 3].map(|nth| b.select(prepacked.exists, in_panels[nth], in_place[nth]));
    Patch { first, run_bytes, stride, runs: b.select(is_over, 0, runs) }
}

/// Asks for all of a block that is read in place. Memory is much slower to deliver it down the columns, as tiles read it.
pub fn fetch_now(b: &mut Builder, layout: &Layout, first: Operand, stride: Operand, ranges: [&Range<Operand>; 2]) {
    let [height, width] = ranges.map(|range| b.sub(range.end, range.start));
    let (bytes, is_wide) = (b.mul(width, layout.tile.size()), b.lt(layout.near_stride(), stride));
    b.if_then(is_wide, |b| {
        b.for_range(0, height, 1, |b, row| {
            let row = offset(b, first, row, stride);
            b.for_range(0, bytes, LINE, |b, along| {
                let line = b.address(row, along, 1);
                b.emit(Stmt::Prefetch(line));
            });
        });
    });
}
