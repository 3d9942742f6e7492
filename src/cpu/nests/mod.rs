//! The loops of maps and reductions.

pub mod loops;
mod map;
mod reduce;
pub mod row;
mod short;
mod stages;

pub use map::columns as map_row;
pub use stages::launch_stages;

use super::unit::Scope;
use crate::forms::lir::{Builder, Operand};
use crate::forms::plan::Nest;
use crate::forms::structured::{Kind, Order};
use loops::Loop;
use row::Row;
use std::ops::Range;

/// The part of a nest's result to compute: some columns of some rows. It is not empty.
pub struct Sweep {
    /// The positions on the axes that it does not cover.
    origin: Vec<Operand>,
    outer: Vec<Loop>,
    rows: Range<Operand>,
    /// The axis that the columns lie along.
    axis: Option<usize>,
    columns: Range<Operand>,
    /// Distances in bytes from what a map stores to memory that is needed soon.
    prefetches: Vec<Operand>,
}

impl Sweep {
    /// Covers all that lies under a range of row-major positions on the first `split` axes.
    pub fn under(
        b: &mut Builder,
        scope: &Scope,
        nest: &Nest,
        split: usize,
        range: Range<Operand>,
        body: impl FnOnce(&mut Builder, Sweep),
    ) {
        let scaled = |b: &mut Builder, factor| b.mul(range.start, factor)..b.mul(range.end, factor);
        let has_columns = !nest.reduces_along_rows();
        let all = loops::loops(b, scope, nest, 0..nest.rank);
        let cuts_rows = all.len() == 1 || nest.long_axes(split..nest.rank).is_empty();
        if let Some(last) = all.last().filter(|_| has_columns && cuts_rows) {
            let inner = scope.product(b, &nest.extents[split..nest.rank]);
            let elements = scaled(b, inner);
            return loops::runs(b, &all, elements, &origin(nest), |b, positions, _, length| {
                let (first, rows) = (positions[last.axis], 0.into()..1.into());
                let sweep = Sweep::new(nest, Vec::new(), rows, Some(last.axis), first..b.add(first, length));
                body(b, Sweep { origin: positions.to_vec(), ..sweep });
            });
        }
        let mut inner = loops::loops(b, scope, nest, split..nest.rank);
        let columns = inner.pop_if(|_| has_columns);
        let factor = loops::count(b, &inner);
        let (outer, rows) = ([loops::loops(b, scope, nest, 0..split), inner].concat(), scaled(b, factor));
        let width = columns.map_or(1.into(), |columns| columns.extent);
        body(b, Sweep::new(nest, outer, rows, columns.map(|columns| columns.axis), 0.into()..width));
    }

    fn new(nest: &Nest, outer: Vec<Loop>, rows: Range<Operand>, axis: Option<usize>, columns: Range<Operand>) -> Sweep {
        Sweep { origin: origin(nest), outer, rows, axis, columns, prefetches: Vec::new() }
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
        Sweep::new(nest, loops::loops(b, scope, nest, 0..axis.unwrap_or(nest.rank)), rows, axis, columns)
    }

    pub fn emit(self, b: &mut Builder, scope: &Scope, nest: &Nest) {
        let Kind::Reduce(reduction, order, _) = nest.kind else { return map::emit(b, scope, nest, self) };
        loops::walk(b, &self.outer, self.rows, &self.origin, |b, positions, _| match order {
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
