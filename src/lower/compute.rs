//! Elementwise ops, reductions, matrix products, and tensors made from their positions.

use super::bytes::contraction;
use super::{Lowered, Lowering};
use crate::forms::structured::{Integers, Kind, Operand, Order};
use crate::ir::{DType, Op, Reduction};
use crate::numerics;

impl Lowering<'_> {
    pub(super) fn elementwise(&mut self, op: &Op, args: &[Operand]) -> Lowered {
        let shapes: Vec<_> = args.iter().map(|&arg| self.out.extents(arg)).filter(|shape| !shape.is_empty()).collect();
        let Some((first, others)) = shapes.split_first() else {
            return Ok(numerics::elementwise(&mut self.out, op, args));
        };
        let extents = others.iter().try_fold(first.clone(), |extents, other| self.unify(&extents, other))?;
        Ok(self.out.map(&extents, |nest| {
            let elements: Vec<_> = args.iter().map(|&arg| nest.load_along(arg, 0..extents.len())).collect();
            numerics::elementwise(&mut nest.body, op, &elements)
        }))
    }

    pub(super) fn reduce(&mut self, kind: Reduction, x: Operand, axes: &[usize], keepdims: bool) -> Lowered {
        let rank = self.out.extents(x).len();
        let trailing = axes.iter().rev().zip((0..rank).rev()).take_while(|&(&axis, last)| axis == last).count();
        let (leading, trailing) = axes.split_at(axes.len() - trailing);
        let rows = self.reduce_in_order(kind, Order::AlongRow, x, trailing, keepdims)?;
        self.reduce_in_order(kind, Order::AcrossRows, rows, leading, keepdims)
    }

    fn reduce_in_order(
        &mut self,
        kind: Reduction,
        order: Order,
        x: Operand,
        axes: &[usize],
        keepdims: bool,
    ) -> Lowered {
        if axes.is_empty() {
            return Ok(x);
        }
        let shape = self.out.extents(x);
        let rank = if keepdims { shape.len() } else { shape.len() - axes.len() };
        let (mut kept, mut reduced, mut nest_axes) = (Vec::new(), Vec::new(), Vec::new());
        for (axis, &extent) in shape.iter().enumerate() {
            if axes.contains(&axis) {
                nest_axes.push(rank + reduced.len());
                reduced.push(extent);
                kept.extend(keepdims.then_some(Operand::from(1)));
            } else {
                nest_axes.push(kept.len());
                kept.push(extent);
            }
        }
        // Reducing an empty axis away can leave a large result.
        if !reduced.iter().all(|extent| extent.as_int().is_some_and(|extent| extent > 0)) {
            self.check_size(&kept)?;
        }
        Ok(self.out.generic(&kept, &reduced, |nest| Kind::Reduce(kind, order, nest.load_along(x, nest_axes))))
    }

    /// `matmul`, and `dot` with a matrix.
    pub(super) fn product(&mut self, a: Operand, b: Operand) -> Lowered {
        let (dtype, [a, b]) = (self.out.ty(a).dtype, self.narrowed([a, b]));
        let (a_shape, b_shape) = (self.out.extents(a), self.out.extents(b));
        let (a_batch, a_matrix) = a_shape.split_at(a_shape.len().saturating_sub(2));
        let (b_batch, b_matrix) = b_shape.split_at(b_shape.len().saturating_sub(2));
        let ((rows, a_inner), (b_inner, columns)) = (a_matrix.split_at(a_matrix.len() - 1), b_matrix.split_at(1));
        let shapes = [&a_shape[..], &b_shape];
        let inner = self.unify_parts(a_inner, b_inner, "the contracted dimensions of {} and {} differ", shapes)?;
        let batch = match (a_batch, b_batch) {
            ([], batch) | (batch, []) => batch.to_vec(),
            _ => self.unify_parts(a_batch, b_batch, "the batch dimensions of {} and {} differ", shapes)?,
        };
        let extents = [&batch, rows, columns].concat();
        self.check_size(&extents)?;
        let (first_column, contracted) = (batch.len() + rows.len(), extents.len());
        Ok(self.out.generic(&extents, &inner, |nest| {
            let a = nest.load_along(a, (0..a_batch.len()).chain(batch.len()..first_column).chain([contracted]));
            let b = nest.load_along(b, (0..b_batch.len()).chain([contracted]).chain(first_column..contracted));
            contraction(nest, dtype, [a, b])
        }))
    }

    pub(super) fn arange(&mut self, extents: &[Operand]) -> Lowered {
        self.check_size(extents)?;
        Ok(self.out.map(extents, |nest| nest.body.axis(0)))
    }

    pub(super) fn random(&mut self, op: &Op, dtype: DType, seed: Operand, extents: &[Operand]) -> Lowered {
        self.check_size(extents)?;
        Ok(self.out.map(extents, |nest| {
            let body = &mut nest.body;
            let position = extents.iter().enumerate().fold(body.index(0), |position, (axis, &extent)| {
                let (extent, along) = (body.outer(extent), body.axis(axis));
                body.times_plus(position, extent, along)
            });
            let draw = if let Op::Rand { .. } = op { numerics::uniform } else { numerics::normal };
            let seed = body.outer(seed);
            draw(body, dtype, seed, position)
        }))
    }
}
