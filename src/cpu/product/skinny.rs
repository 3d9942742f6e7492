//! Products of very few rows, and a `B` with dense rows. Packing it would cost as much as using it, so it is read once,
//! in the order that it lies in memory.

use super::Part;
use super::chains::{add_chain, each_chain, zeros};
use super::layout::Layout;
use super::micro::multiply_add;
use crate::cpu::nests::loops::{self, blocks};
use crate::cpu::unit::{LINE, offset};
use crate::forms::lir::{Builder, Operand};
use std::ops::Range;

/// The most rows for a `B` with dense rows: if their number is known, and if it is not.
const MAX_ROWS: i64 = 6;
const MAX_UNKNOWN_ROWS: i64 = 3;
/// The widest vectors keep up with memory for more rows.
const MAX_STREAMED_ROWS: i64 = 8;
/// The bytes of sums at a time, over all rows.
const SUM_BYTES: i64 = 16 << 10;
/// A line after each row keeps the rows in different sets of the cache.
pub const SCRATCH_BYTES: i64 = SUM_BYTES + MAX_STREAMED_ROWS * LINE;
/// The most rows of `B` that are added to a sum between its load and its store.
const MAX_STEPS: i64 = 8;

/// The most rows for which this is the quickest way, or 0.
pub fn most_rows(layout: &Layout, is_b_packed_once: bool) -> i64 {
    // A narrow `B` has too few independent sums in a row to hide their latency.
    let is_narrow = layout.n.as_int().is_some_and(|n| n < 4 * layout.tile.lanes());
    let cached = layout.cached_bytes() / layout.tile.size();
    let exceeds_cache = layout.k.as_int().zip(layout.n.as_int()).is_some_and(|(k, n)| k.saturating_mul(n) > cached);
    match layout.m.as_int() {
        _ if is_narrow || layout.stride_of_dense_b().is_none() => 0,
        None => MAX_UNKNOWN_ROWS,
        // The micro-kernel is quicker, if it needs no packing either.
        Some(_) if layout.is_b_usable_in_place() => MAX_UNKNOWN_ROWS,
        Some(_) if layout.has_line_wide_vectors() && exceeds_cache && !is_b_packed_once => MAX_STREAMED_ROWS,
        Some(_) => MAX_ROWS,
    }
}

/// Keeps the sums in the cache, and adds a few rows of `B` to them at a time.
pub fn emit(b: &mut Builder, layout: &Layout, part: &Part, scratch: Operand) {
    let (ty, size) = (layout.tile.ty, layout.tile.size());
    // The rows of a group share their loads of `B`. The elements of `A` that they need fill most of the registers.
    let registers = layout.scope.unit.target.vector_registers as i64 * 3 / 4;
    let rows = layout.m.as_int().map_or(1, |m| m.max(1)) as u64;
    let group = rows.div_ceil(rows.div_ceil(registers as u64 / 4)) as i64;
    let steps = 1 << (registers / group).min(MAX_STEPS).ilog2();
    let is_one_row = b.eq(layout.m, 1);
    let most_rows = layout.m.as_int().map_or(MAX_UNKNOWN_ROWS as u64, |_| rows.next_multiple_of(group as u64));
    let run_bytes = b.select(is_one_row, SUM_BYTES, SUM_BYTES / most_rows.next_power_of_two() as i64);
    let (width, row_bytes) = (b.div(run_bytes, size), b.add(run_bytes, LINE));
    let skipped = b.mul(part.rows.start, row_bytes);
    let scratch = b.sub(scratch, skipped);
    blocks(b, part.columns.clone(), width, |b, columns| {
        let skipped = b.mul(columns.start, size);
        let chunk = Chunk { layout, part, sums: b.sub(scratch, skipped), row_bytes, columns: columns.clone(), group };
        each_chain(b, layout, |b, chain| {
            chunk.each_row(b, |b, _, sums| {
                b.for_range(columns.start, columns.end, layout.tile.lanes(), |b, column| {
                    let sum = b.address(sums, column, size as usize);
                    b.store(sum, zeros(layout));
                });
            });
            let grouped_end = b.and(chain.end, -steps);
            b.for_range(chain.start, grouped_end, steps, |b, k| chunk.add_rows_of_b(b, k, steps));
            b.for_range(grouped_end, chain.end, 1, |b, k| chunk.add_rows_of_b(b, k, 1));
            chunk.each_row(b, |b, row, sums| {
                loops::vectors(b, columns.clone(), ty.lanes, |b, column, count| {
                    let sum = b.address(sums, column, size as usize);
                    let (sum, place) = (b.load(ty, sum), layout.c_at(b, part.matrices.c, row, column));
                    add_chain(b, place, sum, count, chain.start);
                });
            });
        });
        part.finish(b, layout, part.rows.clone(), columns);
    });
}

struct Chunk<'a> {
    layout: &'a Layout<'a>,
    part: &'a Part<'a>,
    /// Where the sum for row 0 and column 0 would be.
    sums: Operand,
    row_bytes: Operand,
    columns: Range<Operand>,
    group: i64,
}

impl Chunk<'_> {
    /// `body` gets a row's number and the address of its sums.
    fn each_row(&self, b: &mut Builder, body: impl FnOnce(&mut Builder, Operand, Operand)) {
        b.for_range(self.part.rows.start, self.part.rows.end, 1, |b, row| {
            let sums = offset(b, self.sums, row, self.row_bytes);
            body(b, row, sums);
        });
    }

    fn add_rows_of_b(&self, b: &mut Builder, first: Operand, steps: i64) {
        let (layout, ty, size) = (self.layout, self.layout.tile.ty, self.layout.tile.size() as usize);
        let steps: Vec<_> = (0..steps).map(|step| b.add(first, step)).collect();
        let at_depth = |positions: &[Operand], k: Operand| {
            let mut positions = positions.to_vec();
            layout.depth.iter().for_each(|only| positions[only.axis] = k);
            positions
        };
        let b_row = |&k: &Operand| layout.b_row(&at_depth(&self.part.matrices.positions, k)).ready(b);
        let b_rows: Vec<_> = steps.iter().map(b_row).collect();
        let last = b.sub(self.part.rows.end, 1);
        b.for_range(self.part.rows.start, self.part.rows.end, self.group, |b, top| {
            // A group's rows beyond the last repeat it, into sums that nothing reads.
            let prepare = |nth: i64| {
                let (row, mut positions) = (b.add(top, nth), self.part.matrices.positions.clone());
                let existing = if nth == 0 { row } else { b.min(row, last) };
                loops::unflatten(b, &layout.rows, existing, &mut positions);
                let elements: Vec<_> = steps.iter().map(|&k| layout.a_element(b, &at_depth(&positions, k))).collect();
                (offset(b, self.sums, row, self.row_bytes), elements)
            };
            let rows: Vec<_> = (0..self.group).map(prepare).collect();
            loops::vectors(b, self.columns.clone(), ty.lanes, |b, column, count| {
                let mut vectors = vec![None; b_rows.len()];
                for (sums, elements) in &rows {
                    let place = b.address(*sums, column, size);
                    let mut sum = b.load(ty, place);
                    for ((&element, b_row), vector) in elements.iter().zip(&b_rows).zip(&mut vectors) {
                        let vector = *vector.get_or_insert_with(|| b_row.value(b, column, count));
                        sum = multiply_add(b, element, vector, sum);
                    }
                    b.store(place, sum);
                }
            });
        });
    }
}
