//! Makes results of the sums in scratch memory.

use super::Bytes;
use crate::cpu::nests::row::{self, Row};
use crate::cpu::nests::{loops, map_row, origin};
use crate::cpu::unit::offset;
use crate::cpu::vectors::store_part;
use crate::forms::lir::{Builder, Operand};
use std::ops::Range;

/// Those of some rows, which count through the whole batch, and some columns.
pub struct Sums {
    pub address: Operand,
    pub stride: Operand,
    pub rows: Range<Operand>,
    pub columns: Range<Operand>,
}

impl Sums {
    /// The columns lie along `axis`, and start at a multiple of the lanes.
    pub fn finish(self, b: &mut Builder, bytes: &Bytes, axis: Option<usize>) {
        let (scope, nest, ty) = (bytes.layout.scope, &bytes.product.nest, bytes.layout.tile.ty);
        let (all, lanes) = (axis.map_or(1.into(), |axis| scope.get(nest.extents[axis])), i64::from(ty.lanes));
        let mut width = b.sub(self.columns.end, self.columns.start);
        // So that the code generator drops the loops' ragged ends.
        if all.as_int().is_some_and(|all| all % lanes == 0) {
            width = b.and(width, -lanes);
        }
        let columns = self.columns.start..b.add(self.columns.start, width);
        let (corner, first) = (offset(b, self.address, columns.start, -4), self.rows.start);
        let sums_of = |b: &mut Builder, row: Operand| {
            let nth = b.sub(row, first);
            offset(b, corner, nth, self.stride)
        };
        let Some(epilogue) = &bytes.product.epilogue else {
            return b.for_range(self.rows.start, self.rows.end, 1, |b, row| {
                let (from, skipped) = (sums_of(b, row), b.mul(row, all));
                let to = offset(b, scope.get(nest.target()), skipped, 4);
                loops::vectors(b, columns, ty.lanes, |b, column, count| {
                    let [from, to] = [from, to].map(|row| b.address(row, column, 4));
                    let sums = b.load(ty, from);
                    store_part(b, to, sums, count);
                });
            });
        };
        let rows = loops::loops(b, scope, epilogue, 0..axis.unwrap_or(epilogue.rank));
        loops::walk(b, &rows, self.rows, &origin(epilogue), |b, positions, index| {
            let mut row = Row::new(scope, epilogue, positions, axis, row::lanes(scope, epilogue, axis));
            let sums = sums_of(b, index);
            let loads = epilogue.reads().into_iter().filter(|&(_, tensor, _)| tensor == nest.target());
            loads.for_each(|(load, ..)| row.redirect(load, sums));
            map_row(b, epilogue, row, columns, &[]);
        });
    }
}
