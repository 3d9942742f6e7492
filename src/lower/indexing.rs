//! Slices, gathers and scatters. Positions are checked before the nest that uses them runs.

use super::checks::Shown;
use super::{Lowered, Lowering, tensor};
use crate::diagnostics::Code;
use crate::forms::structured::{Index, Integers, Kind, Op, Operand, Order};
use crate::ir::{DType, Reduction};
use crate::numerics::{Arithmetic, Prim, accumulate, canonical_nan};

impl Lowering<'_> {
    pub(super) fn slice(&mut self, x: Operand, axes: &[usize], bounds: &[Operand], sizes: &[Operand]) -> Lowered {
        if axes.is_empty() {
            return Ok(x);
        }
        let mut extents = self.out.extents(x);
        axes.iter().zip(sizes).for_each(|(&axis, &size)| extents[axis] = size);
        let (starts, steps) = self.checked_bounds(x, axes, bounds, &extents)?;
        let slice = Op::Slice { source: tensor(x), starts, sizes: extents.clone(), steps };
        Ok(self.out.tensor(slice, self.out.ty(x).dtype, extents).into())
    }

    pub(super) fn update_slice(&mut self, x: Operand, new: Operand, axes: &[usize], bounds: &[Operand]) -> Lowered {
        let (shape, sizes) = (self.out.extents(x), self.out.extents(new));
        let mut wanted = shape.clone();
        axes.iter().for_each(|&axis| wanted[axis] = sizes[axis]);
        self.unify_parts(&sizes, &wanted, "a value of shape {} does not fit a slice of shape {}", [&sizes, &wanted])?;
        let new = if self.updates_state { self.canonical_nans(new) } else { new };
        if axes.is_empty() {
            return Ok(new);
        }
        let (starts, steps) = self.checked_bounds(x, axes, bounds, &sizes)?;
        Ok(self.out.insert_strided(tensor(x), new, starts, steps).into())
    }

    /// The start and the step on every axis of `x`.
    fn checked_bounds(
        &mut self,
        x: Operand,
        axes: &[usize],
        bounds: &[Operand],
        sizes: &[Operand],
    ) -> Lowered<(Vec<Operand>, Vec<Operand>)> {
        let shape = self.out.extents(x);
        let (mut starts, mut steps) = (vec![0.into(); shape.len()], vec![1.into(); shape.len()]);
        for (&axis, &[start, step]) in axes.iter().zip(bounds.as_chunks().0) {
            self.check_at_least(step, 1, "the step is not positive")?;
            let (size, start_shown, shape_shown) = (sizes[axis], Shown::Number(start), Shown::Shape(&shape));
            if size.as_int() == Some(1) {
                let holds = self.out.is_index(start, shape[axis]);
                let template = format!("index {{}} is out of bounds for axis {axis} of shape {{}}");
                self.check(holds, Code::OUT_OF_BOUNDS, &template, &[start_shown, shape_shown])?;
            } else {
                let holds = self.slice_fits([start, step, size], shape[axis]);
                let template =
                    format!("a slice of {{}} from index {{}} is out of bounds for axis {axis} of shape {{}}");
                self.check(holds, Code::OUT_OF_BOUNDS, &template, &[Shown::Number(size), start_shown, shape_shown])?;
            }
            (starts[axis], steps[axis]) = (start, step);
        }
        Ok((starts, steps))
    }

    fn slice_fits(&mut self, [start, step, size]: [Operand; 3], extent: Operand) -> Operand {
        let out = &mut self.out;
        if let (Some(1), Some(size @ 1..)) = (step.as_int(), size.as_int()) {
            let starts = out.minus(extent, (size - 1).into());
            let starts = out.greatest(starts, 0.into());
            return out.is_index(start, starts);
        }
        // The difference only wraps for a negative start, which fails anyway.
        let rest = out.minus(extent, start);
        let spare = out.minus(rest, 1.into());
        let (most_steps, is_started, is_left) =
            (out.quotient(spare, step), out.at_most(0.into(), start), out.below(0.into(), rest));
        let last = out.minus(size, 1.into());
        let reaches = out.at_most(last, most_steps);
        let (is_empty, fits, fits_empty) =
            (out.equal(size, 0.into()), out.both(is_left, reaches), out.at_most(0.into(), rest));
        let fits = out.choose(is_empty, fits_empty, fits);
        out.both(is_started, fits)
    }

    pub(super) fn gather(&mut self, x: Operand, indices: Operand, axis: usize) -> Lowered {
        let extents = self.gathered_shape(x, indices, axis)?;
        let after = axis + self.out.extents(indices).len();
        Ok(self.out.map(&extents, |nest| {
            let index = nest.load_along(indices, axis..after);
            let index = Index::At(nest.body.prim(Prim::Convert(DType::I64), &[index]));
            nest.load(x, (0..axis).map(Index::Whole).chain([index]).chain((after..extents.len()).map(Index::Whole)))
        }))
    }

    pub(super) fn take_along_axis(&mut self, x: Operand, indices: Operand, axis: usize) -> Lowered {
        let extents = self.taken_shape(x, indices, axis)?;
        Ok(self.out.map(&extents, |nest| {
            let index = nest.load_along(indices, 0..extents.len());
            let index = Index::At(nest.body.prim(Prim::Convert(DType::I64), &[index]));
            nest.load(x, (0..extents.len()).map(|own| if own == axis { index } else { Index::Whole(own) }))
        }))
    }

    /// A loop over the indices, each of which adds a whole slab in place.
    pub(super) fn scatter_add(&mut self, x: Operand, indices: Operand, updates: Operand, axis: usize) -> Lowered {
        let gathered = self.gathered_shape(x, indices, axis)?;
        self.unify(&gathered, &self.out.extents(updates))?;
        let (shape, index_shape) = (self.out.extents(x), self.out.extents(indices));
        let (before, after) = (self.out.product(&shape[..axis]), self.out.product(&shape[axis + 1..]));
        let count = self.out.product(&index_shape);
        let slabs = tensor(self.reshape(x, vec![before, shape[axis], after])?);
        let (indices, updates) =
            (tensor(self.reshape(indices, vec![count])?), self.reshape(updates, vec![before, count, after])?);
        let is_state = self.updates_state;
        let sums = self.out.update_loop(count, slabs, |out, nth, slabs| {
            let index = out.extract(indices, vec![nth]);
            let index = out.prim(Prim::Convert(DType::I64), &[index]);
            let slab = out.map(&[before, 1.into(), after], |nest| {
                let [old, update] = [(slabs.into(), index), (updates, nth)].map(|(source, position)| {
                    let position = Index::At(nest.body.outer(position));
                    nest.load(source, [Index::Whole(0), position, Index::Whole(2)])
                });
                let sum = accumulate(&mut nest.body, old, update);
                if is_state { canonical_nan(&mut nest.body, sum) } else { sum }
            });
            out.insert(slabs, slab, vec![0.into(), index, 0.into()])
        });
        self.reshape(sums.into(), shape)
    }

    /// A loop over the indices, each of which adds one element in place.
    pub(super) fn add_along_axis(&mut self, x: Operand, indices: Operand, updates: Operand, axis: usize) -> Lowered {
        let taken = self.taken_shape(x, indices, axis)?;
        self.unify(&taken, &self.out.extents(updates))?;
        let shape = self.out.extents(x);
        let (size, count) = (self.out.product(&shape), self.out.product(&taken));
        let (after, slab) = (self.out.product(&taken[axis + 1..]), self.out.product(&taken[axis..]));
        // A zero here means that the loop never runs.
        let (after, slab) = (self.out.greatest(after, 1.into()), self.out.greatest(slab, 1.into()));
        let elements = tensor(self.reshape(x, vec![size])?);
        let (indices, updates) =
            (tensor(self.reshape(indices, vec![count])?), tensor(self.reshape(updates, vec![count])?));
        let is_state = self.updates_state;
        let sums = self.out.update_loop(count, elements, |out, nth, elements| {
            let index = out.extract(indices, vec![nth]);
            let index = out.prim(Prim::Convert(DType::I64), &[index]);
            let (outer, inner) = (out.quotient(nth, slab), out.remainder(nth, after));
            let row = out.times_plus(outer, shape[axis], index);
            let position = out.times_plus(row, after, inner);
            let (old, update) = (out.extract(elements, vec![position]), out.extract(updates, vec![nth]));
            let sum = accumulate(out, old, update);
            let sum = if is_state { canonical_nan(out, sum) } else { sum };
            out.insert(elements, sum, vec![position])
        });
        self.reshape(sums.into(), shape)
    }

    fn gathered_shape(&mut self, x: Operand, indices: Operand, axis: usize) -> Lowered<Vec<Operand>> {
        self.check_indices(x, indices, axis)?;
        let shape = self.out.extents(x);
        let extents = [&shape[..axis], &self.out.extents(indices), &shape[axis + 1..]].concat();
        self.check_size(&extents).map(|()| extents)
    }

    fn taken_shape(&mut self, x: Operand, indices: Operand, axis: usize) -> Lowered<Vec<Operand>> {
        let (shape, index_shape) = (self.out.extents(x), self.out.extents(indices));
        let mut wanted = shape.clone();
        wanted[axis] = index_shape[axis];
        let template = "indices of shape {} do not fit a tensor of shape {}";
        let extents = self.unify_parts(&index_shape, &wanted, template, [&index_shape, &shape])?;
        self.check_indices(x, indices, axis).map(|()| extents)
    }

    fn check_indices(&mut self, x: Operand, indices: Operand, axis: usize) -> Lowered<()> {
        self.check_indices_of(&self.out.extents(x), indices, axis)
    }

    /// Checks the greatest index, with negative ones counted as greater than all others.
    pub(super) fn check_indices_of(&mut self, shape: &[Operand], indices: Operand, axis: usize) -> Lowered<()> {
        let index_shape = self.out.extents(indices);
        let worst = if index_shape.is_empty() {
            self.out.prim(Prim::Convert(DType::I64), &[indices])
        } else {
            let flipped = self.out.generic(&[], &index_shape, |nest| {
                let index = nest.load_along(indices, 0..index_shape.len());
                let (index, sign) = (nest.body.prim(Prim::Convert(DType::I64), &[index]), nest.body.index(i64::MIN));
                Kind::Reduce(Reduction::Max, Order::AlongRow, nest.body.prim(Prim::Xor, &[index, sign]))
            });
            self.out.prim(Prim::Xor, &[flipped, i64::MIN.into()])
        };
        let count = self.out.product(&index_shape);
        let (is_empty, is_within) = (self.out.equal(count, 0.into()), self.out.is_index(worst, shape[axis]));
        let holds = self.out.either(is_empty, is_within);
        let template = format!("index {{}} is out of bounds for axis {axis} of shape {{}}");
        self.check(holds, Code::OUT_OF_BOUNDS, &template, &[Shown::Number(worst), Shown::Shape(shape)])
    }
}
