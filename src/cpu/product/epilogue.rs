//! Short epilogues, which the micro-kernel applies itself. Others run over a sliver's rows after it.

use super::micro::Place;
use crate::cpu::nests::row::Row;
use crate::cpu::nests::{loops, origin};
use crate::cpu::unit::Scope;
use crate::cpu::vectors::store_part;
use crate::forms::lir::{Builder, Operand};
use crate::forms::plan::{Nest, Product};
use crate::forms::structured::{Index, NodeId};

const MAX_EPILOGUE_ARITHMETIC: usize = 10;

/// An epilogue that is applied to the sums while they are in registers.
#[derive(Clone, Copy)]
pub struct Epilogue<'a> {
    pub nest: &'a Nest,
    /// Its load of the product.
    sum: NodeId,
    /// The one loop over the rows of the whole batch.
    row_axis: Option<usize>,
    column_axis: usize,
}

impl<'a> Epilogue<'a> {
    /// It is copied for each vector of the tile, so it must be short and have simple addresses.
    pub fn new(scope: &Scope, product: &'a Product) -> Option<Epilogue<'a>> {
        let (nest, column_axis) = product.epilogue.as_ref().zip(product.nest.roles().column_axis)?;
        let (reads, dependence) = (nest.reads(), nest.dependence());
        let is_simple = |&(load, _, indices): &(NodeId, _, &[Index])| {
            nest.is_affine_load(load)
                && (dependence[load.index()] & 1 << column_axis == 0
                    || indices.last() == Some(&Index::Whole(column_axis)))
        };
        let rows = loops::merged_axes(scope, nest, 0..column_axis);
        let mut sums = reads.iter().filter(|(_, tensor, _)| *tensor == product.nest.target());
        let (sum, ..) = *sums.next()?;
        let fits = nest.arithmetic() <= MAX_EPILOGUE_ARITHMETIC
            && sums.next().is_none()
            && rows.len() <= 1
            && reads.iter().all(is_simple)
            && nest.widest_lane(column_axis) == nest.dtype().compute().size();
        fits.then(|| Epilogue { nest, sum, row_axis: rows.concat().pop(), column_axis })
    }

    /// Finishes one row of a tile.
    pub fn store(self, b: &mut Builder, scope: &Scope, row: Operand, column: Operand, places: &[Place]) {
        let mut positions = origin(self.nest);
        self.row_axis.into_iter().for_each(|axis| positions[axis] = row);
        let lanes = b.ty(places[0].0).lanes;
        let row = Row::prepared(b, scope, self.nest, &positions, Some(self.column_axis), lanes);
        for (nth, &(sum, address, count)) in places.iter().enumerate() {
            let column = b.add(column, nth as i64 * i64::from(lanes));
            let value = row.value_with(b, column, count, self.sum, sum.into());
            store_part(b, address, value, count);
        }
    }
}
