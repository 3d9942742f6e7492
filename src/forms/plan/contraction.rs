//! A contraction as `C[batch, M, N] = A[batch, M, K] B[batch, K, N]`. `N` is the result's last long axis, and the others
//! each stand for any number of axes.

use super::nest::Nest;
use super::shapes::Shapes;
use crate::forms::structured::{Kind, Node, Operand};
use crate::ir::Value;
use std::ops::Range;

pub struct Roles {
    /// Which of the contraction's operands is `B`.
    pub b_side: usize,
    /// The batch is all the axes before these.
    pub rows: Range<usize>,
    pub column_axis: Option<usize>,
}

impl Nest {
    pub fn roles(&self) -> Roles {
        let (roots, dependence) = (self.roots(), self.dependence());
        let depends = |side: usize, axis: usize| dependence[roots[side].index()] & 1 << axis != 0;
        let column_axis = self.vector_axis().filter(|&axis| !depends(0, axis) || !depends(1, axis));
        let b_side = usize::from(!column_axis.is_some_and(|axis| depends(0, axis)));
        let end = column_axis.unwrap_or(self.rank);
        let start = (0..end).rfind(|&axis| depends(b_side, axis)).map_or(0, |axis| axis + 1);
        Roles { b_side, rows: start..end, column_axis }
    }

    /// One operand, as a map over all the axes.
    pub fn factor(&self, side: usize) -> Nest {
        Nest { kind: Kind::Map(self.roots()[side]), ..self.clone() }
    }

    /// The reduced axis, if just one is long.
    pub fn only_depth_axis(&self) -> Option<usize> {
        if let [axis] = self.long_axes(self.rank..self.extents.len())[..] { Some(axis) } else { None }
    }

    /// The axis that the vectors of a computed `B` lie along. If that is not its columns, they are turned afterwards.
    pub fn b_axis(&self, shapes: &Shapes) -> Option<usize> {
        let Roles { b_side, column_axis, .. } = self.roles();
        let (b, columns) = (self.factor(b_side), column_axis?);
        let is_better =
            |&depth: &usize| !b.runs_along(columns, shapes) && b.runs_along(depth, shapes) && b.fits_sums_along(depth);
        self.only_depth_axis().filter(is_better).or(column_axis)
    }

    /// The tensors and scalars that decide what `B` is.
    pub fn b_values(&self) -> Vec<Value> {
        let Roles { b_side, rows, .. } = self.roles();
        let named = self.reached(&[self.roots()[b_side]], true).into_iter().filter_map(|id| match self.body.node(id) {
            Node::Load(value, _) | Node::Outer(Operand::Value(value)) => Some(*value),
            _ => None,
        });
        let extents = self.extents[..rows.start].iter().chain(&self.extents[rows.end..]);
        named.chain(extents.filter_map(|extent| extent.as_value())).collect()
    }
}
