//! Products of very few rows, which read `B` once, in the order that it lies in memory, with the sums in the cache.

use super::Part;
use super::layout::Layout;
use super::micro::multiply_add;
use crate::ir::Scalar;
use crate::kernels::nests::loops::{self, blocks};
use crate::kernels::unit::offset;
use crate::kernels::vectors::{load_part, store_part};
use crate::lir::{Address, Builder, Expr, Operand};
use crate::numerics::order::CHAIN;
use std::ops::Range;

const MAX_ROWS: i64 = 3;
/// The bytes of sums that each row has at a time.
const CHUNK_BYTES: i64 = 4096;
pub const SCRATCH_BYTES: i64 = MAX_ROWS * CHUNK_BYTES;
/// The rows of `B` that are added to a sum between its load and its store.
const STEPS: i64 = 8;

pub fn applies(b: &mut Builder, layout: &Layout) -> Operand {
    // A narrow `B` has too few independent sums in a row to hide their latency.
    let is_narrow = layout.n.as_int().is_some_and(|n| n < 4 * layout.tile.lanes());
    if is_narrow || layout.depth.len() > 1 || !layout.is_dense(layout.column_stride()) {
        return Operand::Const(false.into(), 1);
    }
    b.le(layout.m, MAX_ROWS)
}

pub fn emit(b: &mut Builder, layout: &Layout, part: &Part, scratch: Operand) {
    let (ty, size) = (layout.tile.ty, layout.tile.size());
    let k_end = b.max(layout.k, 1);
    blocks(b, part.columns.clone(), (CHUNK_BYTES / size).into(), |b, columns| {
        let skipped = b.mul(columns.start, size);
        let chunk = Chunk { layout, part, sums: b.sub(scratch, skipped), columns: columns.clone() };
        blocks(b, 0.into()..k_end, (CHAIN as i64).into(), |b, chain| {
            chunk.each_row(b, |b, _, _, sums| {
                b.for_range(columns.start, columns.end, layout.tile.lanes(), |b, column| {
                    let sum = chunk.at(b, sums, column);
                    b.store(sum, Operand::Const(Scalar::int(ty.dtype, 0), ty.lanes));
                });
            });
            let end = b.min(chain.end, layout.k);
            let grouped_end = b.and(end, -STEPS);
            b.for_range(chain.start, grouped_end, STEPS, |b, k| chunk.add_rows_of_b(b, k, STEPS));
            b.for_range(grouped_end, end, 1, |b, k| chunk.add_rows_of_b(b, k, 1));
            let is_first = b.eq(chain.start, 0);
            chunk.each_row(b, |b, _, row, sums| {
                let c = layout.c_at(b, part.matrices.c, row, 0.into());
                loops::vectors(b, columns.clone(), ty.lanes, |b, column, count| {
                    let (sum, place) = (chunk.at(b, sums, column), chunk.at(b, c, column));
                    let (sum, earlier) = (b.load(ty, sum), load_part(b, ty, place, count));
                    let total = b.copy(sum);
                    b.if_else(is_first, |_| {}, |b| b.advance(total, earlier));
                    store_part(b, place, total.into(), count);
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
    columns: Range<Operand>,
}

impl Chunk<'_> {
    fn at(&self, b: &mut Builder, row: Operand, column: Operand) -> Address {
        b.address(row, column, self.layout.tile.size() as usize)
    }

    /// `body` gets a row's positions, its number and the address of its sums.
    fn each_row(&self, b: &mut Builder, body: impl FnOnce(&mut Builder, &[Operand], Operand, Operand)) {
        loops::walk(b, &self.layout.rows, self.part.rows.clone(), &self.layout.origin(), |b, positions, row| {
            let sums = offset(b, self.sums, row, CHUNK_BYTES);
            body(b, positions, row, sums);
        });
    }

    fn add_rows_of_b(&self, b: &mut Builder, first: Operand, steps: i64) {
        let (layout, ty) = (self.layout, self.layout.tile.ty);
        let [a_stride, b_stride] =
            [&layout.a, &layout.b].map(|operand| operand.only_stride(&layout.depth).expect("there is one loop"));
        let steps: Vec<_> = (0..steps).map(|step| b.add(first, step)).collect();
        let b_rows: Vec<_> = steps.iter().map(|&k| offset(b, self.part.matrices.b, k, b_stride)).collect();
        self.each_row(b, |b, positions, _, sums| {
            let a_row = layout.a.moved(b, self.part.matrices.a, positions);
            let splat = |&k: &Operand| {
                let element = offset(b, a_row, k, a_stride);
                b.value(ty, Expr::LoadSplat(Address::new(element, 0)))
            };
            let elements: Vec<_> = steps.iter().map(splat).collect();
            loops::vectors(b, self.columns.clone(), ty.lanes, |b, column, count| {
                let place = self.at(b, sums, column);
                let sum = elements.iter().zip(&b_rows).fold(b.load(ty, place), |sum, (&element, &b_row)| {
                    let address = self.at(b, b_row, column);
                    let vector = load_part(b, ty, address, count);
                    multiply_add(b, element, vector, sum)
                });
                b.store(place, sum);
            });
        });
    }
}
