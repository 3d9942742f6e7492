//! Products of very few rows, and a `B` that is stored in panels. A few panels are read side by side, once, and widened
//! in registers if they need it.

use super::Part;
use super::chains::{add_chain, each_chain, zeros};
use super::layout::Layout;
use super::micro::multiply_add;
use crate::cpu::nests::loops;
use crate::forms::lir::{Builder, Operand, Var};
use crate::ir::Panels;

/// The most columns at a time: enough sums to hide their latency, in no more streams than the prefetcher follows.
pub const COLUMNS: i64 = 4 * Panels::WIDTH as i64;

/// The most rows for which this is the quickest way. Rows share their loads only if their number is known.
pub fn most_rows(layout: &Layout) -> i64 {
    match (layout.m.as_int(), layout.stored) {
        (None, Some(_)) => 1,
        (None, None) => 2,
        (Some(_), Some(_)) => 3,
        (Some(_), None) => 6,
    }
}

pub fn emit(b: &mut Builder, layout: &Layout, part: &Part) {
    let (lanes, group) = (layout.tile.lanes(), layout.m.as_int().map_or(1, |m| m.max(1)));
    let registers = layout.scope.unit.target.vector_registers as i64 / 2;
    let vectors = (COLUMNS / lanes).min(1 << (registers / group).max(1).ilog2());
    let width = b.sub(part.columns.end, part.columns.start);
    let wide = b.and(width, -vectors * lanes);
    let wide_end = b.add(part.columns.start, wide);
    let strip = |b: &mut Builder, column, vectors, count| {
        b.for_range(part.rows.start, part.rows.end, group, |b, top| {
            Strip { layout, part, top, group, column, vectors, count }.emit(b);
        });
    };
    b.for_range(part.columns.start, wide_end, vectors * lanes, |b, column| strip(b, column, vectors, None));
    if layout.n.as_int().is_none_or(|n| n % (vectors * lanes) != 0) {
        loops::blocks(b, wide_end..part.columns.end, lanes.into(), |b, columns| {
            let count = b.sub(columns.end, columns.start);
            strip(b, columns.start, 1, Some(count));
        });
    }
    part.finish(b, layout, part.rows.clone(), part.columns.clone());
}

/// A group of rows, and so many vectors of columns, or only `count` columns.
struct Strip<'a> {
    layout: &'a Layout<'a>,
    part: &'a Part<'a>,
    top: Operand,
    group: i64,
    column: Operand,
    vectors: i64,
    count: Option<Operand>,
}

impl Strip<'_> {
    fn emit(&self, b: &mut Builder) {
        let &Strip { layout, part, count, .. } = self;
        let last = b.sub(part.rows.end, 1);
        let rows: Vec<_> = (0..self.group).map(|nth| b.add(self.top, nth)).collect();
        let columns: Vec<_> = (0..self.vectors).map(|nth| b.add(self.column, nth * layout.tile.lanes())).collect();
        // Rows beyond the last repeat it, into sums that are not stored.
        let positions_of = |&row: &Operand| {
            let (row, mut positions) = (b.min(row, last), part.matrices.positions.clone());
            loops::unflatten(b, &layout.rows, row, &mut positions);
            positions
        };
        let row_positions: Vec<_> = rows.iter().map(positions_of).collect();
        each_chain(b, layout, |b, chain| {
            let sums: Vec<Vec<Var>> =
                rows.iter().map(|_| columns.iter().map(|_| b.copy(zeros(layout))).collect()).collect();
            loops::walk(b, &layout.depth, chain.clone(), &part.matrices.positions, |b, at, _| {
                let row = layout.b_row(at).ready(b);
                let vectors: Vec<_> = columns.iter().map(|&column| row.value(b, column, count)).collect();
                for (positions, sums) in row_positions.iter().zip(&sums) {
                    let mut positions = positions.clone();
                    layout.depth.iter().for_each(|each| positions[each.axis] = at[each.axis]);
                    let element = layout.a_element(b, &positions);
                    for (&sum, &vector) in sums.iter().zip(&vectors) {
                        let next = multiply_add(b, element, vector, sum.into());
                        b.set(sum, next);
                    }
                }
            });
            for (&row, sums) in rows.iter().zip(&sums) {
                let exists = b.le(row, last);
                b.if_then(exists, |b| {
                    for (&column, &sum) in columns.iter().zip(sums) {
                        let place = layout.c_at(b, part.matrices.c, row, column);
                        add_chain(b, place, sum.into(), count, chain.start);
                    }
                });
            }
        });
    }
}
