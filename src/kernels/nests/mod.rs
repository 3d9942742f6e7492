//! The loops of maps and reductions.

pub mod loops;
mod map;
mod reduce;
pub mod row;
mod stages;

pub use stages::launch_stages;

use super::nest::Nest;
use super::unit::Scope;
use crate::lir::{Builder, Operand};
use crate::structured::{Kind, Order};
use loops::Loop;
use row::Row;
use std::ops::Range;

/// The part of a nest's result to compute: some columns of some rows. It is not empty.
pub struct Sweep {
    outer: Vec<Loop>,
    rows: Range<Operand>,
    /// The axis that the columns lie along.
    axis: Option<usize>,
    columns: Range<Operand>,
    /// Distances in bytes from what a map stores to memory that is needed soon.
    prefetches: Vec<Operand>,
}

impl Sweep {
    /// All that lies under a range of row-major positions on the first `split` axes.
    pub fn under(b: &mut Builder, scope: &Scope, nest: &Nest, split: usize, range: Range<Operand>) -> Sweep {
        let scaled = |b: &mut Builder, factor| b.mul(range.start, factor)..b.mul(range.end, factor);
        let has_columns = !matches!(nest.kind, Kind::Reduce(_, Order::AlongRow, _));
        if has_columns && let [only] = &loops::merged_axes(scope, nest, 0..nest.rank)[..] {
            let inner = scope.product(b, &nest.extents[split..nest.rank]);
            let columns = scaled(b, inner);
            return Sweep {
                outer: Vec::new(),
                rows: 0.into()..1.into(),
                axis: only.last().copied(),
                columns,
                prefetches: Vec::new(),
            };
        }
        let mut inner = loops::loops(b, scope, nest, split..nest.rank);
        let columns = inner.pop_if(|_| has_columns);
        let factor = loops::count(b, &inner);
        Sweep {
            outer: [loops::loops(b, scope, nest, 0..split), inner].concat(),
            rows: scaled(b, factor),
            axis: columns.map(|columns| columns.axis),
            columns: 0.into()..columns.map_or(1.into(), |columns| columns.extent),
            prefetches: Vec::new(),
        }
    }

    /// A tile whose columns lie along `axis`, with the rows running over all the axes before it.
    pub fn tile(
        b: &mut Builder,
        scope: &Scope,
        nest: &Nest,
        axis: Option<usize>,
        rows: Range<Operand>,
        columns: Range<Operand>,
    ) -> Sweep {
        Sweep {
            outer: loops::loops(b, scope, nest, 0..axis.unwrap_or(nest.rank)),
            rows,
            axis,
            columns,
            prefetches: Vec::new(),
        }
    }

    pub fn emit(self, b: &mut Builder, scope: &Scope, nest: &Nest) {
        let Kind::Reduce(reduction, order, _) = nest.kind else { return map::emit(b, scope, nest, self) };
        loops::walk(b, &self.outer, self.rows, &origin(nest), |b, positions, _| match order {
            Order::AlongRow => {
                let place = Row::new(scope, nest, positions, None, 1).address(b, nest.place).origin;
                let length = scope.product(b, &nest.extents[nest.rank..]);
                reduce::along_row(b, scope, nest, reduction, positions, 0.into()..length, place);
            }
            Order::AcrossRows => reduce::across_rows(b, scope, nest, reduction, positions, self.axis, self.columns),
        });
    }
}

/// Position 0 on every axis.
pub fn origin(nest: &Nest) -> Vec<Operand> {
    vec![0.into(); nest.extents.len()]
}
