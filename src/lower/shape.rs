//! Ops that rearrange elements. Most become nests that only load, which fusion turns into addressing.

use super::bytes::Narrow;
use super::checks::Shown;
use super::{Lowered, Lowering, tensor};
use crate::diagnostics::Code;
use crate::forms::structured::{Index, Integers, Operand};

impl Lowering<'_> {
    /// `x` under new extents. Each of its axes runs along an axis of the result, or stays at 0.
    fn view(&mut self, x: Operand, extents: &[Operand], axes: &[Option<usize>]) -> Operand {
        if self.out.extents(x) == extents && axes.iter().enumerate().all(|(own, &axis)| axis == Some(own)) {
            return x;
        }
        if extents.is_empty() {
            return self.out.extract(tensor(x), vec![0.into(); axes.len()]);
        }
        let view = self.out.map(extents, |nest| {
            let indices: Vec<_> = axes.iter().map(|axis| axis.map_or_else(|| nest.body.zero(), Index::Whole)).collect();
            nest.load(x, indices)
        });
        if let Some(&Narrow::Bytes(bytes)) = self.narrow.get(&x) {
            let bytes = self.view(bytes, extents, axes);
            self.note_cast(view, bytes);
        }
        view
    }

    pub(super) fn transpose(&mut self, x: Operand, permutation: &[usize]) -> Operand {
        let shape = self.out.extents(x);
        let extents: Vec<_> = permutation.iter().map(|&axis| shape[axis]).collect();
        let axes: Vec<_> = (0..shape.len()).map(|own| permutation.iter().position(|&axis| axis == own)).collect();
        self.view(x, &extents, &axes)
    }

    pub(super) fn check_shape(&mut self, x: Operand, wanted: &[Operand]) -> Lowered {
        let shape = self.out.extents(x);
        let extents = self.unify_parts(&shape, wanted, "the shape is {}, where {} is needed", [&shape, wanted])?;
        Ok(self.view(x, &extents, &(0..shape.len()).map(Some).collect::<Vec<_>>()))
    }

    pub(super) fn broadcast(&mut self, x: Operand, axes: &[usize], sizes: &[Operand]) -> Lowered {
        let mut extents = self.out.extents(x);
        axes.iter().zip(sizes).for_each(|(&axis, &size)| extents.insert(axis, size));
        if sizes.iter().any(|size| size.as_int() != Some(1)) {
            self.check_size(&extents)?;
        }
        let own: Vec<_> = (0..extents.len()).filter(|axis| !axes.contains(axis)).map(Some).collect();
        Ok(self.view(x, &extents, &own))
    }

    pub(super) fn squeeze(&mut self, x: Operand, axes: &[usize]) -> Lowered {
        let shape = self.out.extents(x);
        let ones: Vec<_> = axes.iter().map(|&axis| self.out.equal(shape[axis], 1.into())).collect();
        let holds = self.out.all(&ones);
        self.check(
            holds,
            Code::OUT_OF_BOUNDS,
            "a squeezed axis of {} does not have extent 1",
            &[Shown::Shape(&shape)],
        )?;
        let kept: Vec<_> = (0..shape.len()).filter(|axis| !axes.contains(axis)).collect();
        let own: Vec<_> = (0..shape.len()).map(|own| kept.iter().position(|&axis| axis == own)).collect();
        Ok(self.view(x, &kept.iter().map(|&axis| shape[axis]).collect::<Vec<_>>(), &own))
    }

    pub(super) fn reshape(&mut self, x: Operand, extents: Vec<Operand>) -> Lowered {
        let shape = self.out.extents(x);
        let long_axes = |extents: &[Operand]| -> Vec<usize> {
            (0..extents.len()).filter(|&axis| extents[axis].as_int() != Some(1)).collect()
        };
        let (old, new) = (long_axes(&shape), long_axes(&extents));
        if old.iter().map(|&axis| shape[axis]).eq(new.iter().map(|&axis| extents[axis])) {
            let own: Vec<_> = (0..shape.len()).map(|own| old.binary_search(&own).ok().map(|nth| new[nth])).collect();
            return Ok(self.view(x, &extents, &own));
        }
        let (old_count, new_count) = (self.out.product(&shape), self.out.product(&extents));
        let conditions = [self.is_addressable(&extents), self.out.equal(old_count, new_count)];
        let holds = self.out.all(&conditions);
        let shapes = [Shown::Shape(&shape), Shown::Shape(&extents)];
        self.check(holds, Code::OUT_OF_BOUNDS, "the shapes {} and {} have different numbers of elements", &shapes)?;
        if shape.is_empty() || extents.is_empty() {
            return Ok(self.view(x, &extents, &vec![None; shape.len()]));
        }
        Ok(self.out.reshape(tensor(x), extents).into())
    }

    pub(super) fn concat(&mut self, parts: &[Operand], axis: usize) -> Lowered {
        let first = self.out.extents(parts[0]);
        let (mut extents, mut starts) = (first.clone(), vec![Operand::from(0)]);
        for &part in &parts[1..] {
            let shape = self.out.extents(part);
            let mut others = shape.clone();
            others[axis] = extents[axis];
            starts.push(extents[axis]);
            extents =
                self.unify_parts(&extents, &others, "the shapes {} and {} do not fit together", [&first, &shape])?;
            extents[axis] = self.out.plus(extents[axis], shape[axis]);
            self.check_at_least(extents[axis], 0, "the joined extent overflows")?;
        }
        let mut whole = self.out.empty(self.out.ty(parts[0]).dtype, extents.clone());
        for (&part, start) in parts.iter().zip(starts) {
            let mut starts = vec![0.into(); extents.len()];
            starts[axis] = start;
            whole = self.out.insert(whole, part, starts);
        }
        Ok(whole.into())
    }
}
