//! What moves elements about. Along one axis, that happens in the layout in which a tensor is stored.

use super::emitter::Emitter;
use super::value::{Val, fixed, int};
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::{Result, require};
use crate::ir::{MAX_RANK, Op, Size, Tensor};
use std::cmp::Ordering;

/// In a form from which `a` cancels, so that it is provably no greater than the dynamic one of the two.
pub fn lesser(a: &Size, b: &Size) -> Size {
    let (a, b) = if a.constant().is_some() { (b, a) } else { (a, b) };
    a.minus(&a.minus(b).at_least_zero())
}

impl Emitter {
    pub fn arange(&self, count: &Size) -> Result<Val> {
        let count = &self.simplified(count);
        self.apply(Op::Arange { shape: vec![count.constant()] }, &[], std::slice::from_ref(count), I64)
    }

    pub fn concat(&self, parts: &[Val], axis: usize) -> Result<Val> {
        require(!parts.is_empty(), "there is nothing to join")?;
        let rank = parts[0].rank();
        require(axis < rank && parts.iter().all(|part| part.rank() == rank), "the ranks of the parts differ")?;
        let mut full = Vec::from_iter(parts.iter().filter(|part| part.shape[axis] != Size::ZERO));
        if full.len() <= 1 {
            return Ok(full.pop().unwrap_or(&parts[0]).clone());
        }
        let permuted = full.iter().filter(|part| !part.is_constant()).map(|part| part.layout().1);
        let order = permuted.max().unwrap_or_else(|| (0..rank).collect());
        let stored = full.iter().map(|part| part.unpermute(&order)).collect::<Result<Vec<_>>>()?;
        let (op, stored) = (Op::Concat { axis: order[axis] }, Vec::from_iter(&stored));
        for other in (0..rank).filter(|&other| other != axis) {
            full.iter().for_each(|part| self.note_equal(&part.shape[other], &full[0].shape[other]));
        }
        match self.move_sizes(&op, &stored, stored.len()) {
            Some(followed) => followed.permute(&order),
            None => self.apply(op, &stored, &[], parts[0].element)?.permute(&order),
        }
    }

    pub fn stack(&self, parts: &[Val], axis: usize) -> Result<Val> {
        self.concat(&parts.iter().map(|part| part.unsqueeze(&[axis])).collect::<Result<Vec<_>>>()?, axis)
    }
}

impl Val {
    pub(super) fn moved(&self, op: Op, others: &[&Val], extents: &[Size]) -> Result<Val> {
        match self.emitter.move_sizes(&op, &[&[self], others].concat(), 1) {
            Some(followed) => Ok(followed),
            None => self.apply(op, others, extents),
        }
    }

    /// A constant under another shape, which shares its bytes.
    fn viewed(&self, shape: &[Size]) -> Option<Val> {
        let shape =
            shape.iter().map(Size::constant).collect::<Option<Vec<_>>>().filter(|shape| shape.len() <= MAX_RANK)?;
        shape.iter().try_fold(64i64, |room, &extent| room.checked_mul(extent.max(1)))?;
        let tensor = Tensor::from_bytes(self.stored_dtype(), shape, self.stored()?.into_bytes())?;
        Some(Val { is_loose: self.is_loose, ..self.emitter.constant(tensor, self.element) })
    }

    pub fn reshape(&self, shape: &[Size]) -> Result<Val> {
        if self.shape == shape {
            return Ok(self.clone());
        }
        if let Some(reshaped) = self.reshaped_as_stored(shape)? {
            return Ok(reshaped);
        }
        self.viewed(shape).map_or_else(|| self.moved(Op::Reshape { shape: fixed(shape) }, &[], shape), Ok)
    }

    pub fn flatten(&self) -> Result<Val> {
        self.reshape(&[self.count()])
    }

    /// With one axis in the place of a run of them.
    pub fn merge(&self, axes: std::ops::Range<usize>) -> Result<Val> {
        let merged = [Size::product(&self.shape[axes.clone()])];
        self.reshape(&[&self.shape[..axes.start], &merged, &self.shape[axes.end..]].concat())
    }

    /// With several axes in the place of one.
    pub fn unmerge(&self, axis: usize, sizes: &[Size]) -> Result<Val> {
        self.reshape(&[&self.shape[..axis], sizes, &self.shape[axis + 1..]].concat())
    }

    /// Under a shape that differs only in axes of extent 1, if that needs no squeeze or its like.
    fn with_other_ones(&self, shape: &[Size]) -> Result<Option<Val>> {
        if shape.len() == self.rank() {
            return Ok(Some(self.clone()));
        }
        self.viewed(shape).map_or_else(|| self.reshaped_as_stored(shape), |viewed| Ok(Some(viewed)))
    }

    pub fn squeeze(&self, axes: &[usize]) -> Result<Val> {
        let kept = (0..self.rank()).filter(|axis| !axes.contains(axis));
        let same = self.with_other_ones(&Vec::from_iter(kept.map(|axis| self.shape[axis].clone())))?;
        same.map_or_else(|| self.moved(Op::Squeeze { axes: axes.to_vec() }, &[], &[]), Ok)
    }

    /// `axes` ascend, and count in the result.
    pub fn unsqueeze(&self, axes: &[usize]) -> Result<Val> {
        let mut shape = self.shape.clone();
        axes.iter().for_each(|&axis| shape.insert(axis.min(shape.len()), Size::ONE));
        let same = self.with_other_ones(&shape)?;
        same.map_or_else(|| self.moved(Op::Unsqueeze { axes: axes.to_vec() }, &[], &[]), Ok)
    }

    pub fn slice(&self, axis: usize, start: &Size, step: &Size, count: &Size) -> Result<Val> {
        let (start, count) = (&self.emitter.simplified(start), &self.emitter.simplified(count));
        if (start, step, count) == (&Size::ZERO, &Size::ONE, &self.extent(axis as i64)?) {
            return Ok(self.clone());
        }
        let (base, order) = self.layout();
        let op = Op::Slice { axes: vec![order[axis]], sizes: vec![count.constant()] };
        let bounds = [start, step].map(|bound| self.emitter.size(bound));
        base.moved(op, &[&bounds[0], &bounds[1]], std::slice::from_ref(count))?.permute(&order)
    }

    pub fn part(&self, axis: usize, start: &Size, count: &Size) -> Result<Val> {
        self.slice(axis, start, &Size::ONE, count)
    }

    /// One of several parts of a given length.
    pub fn nth_part(&self, axis: usize, nth: i64, length: &Size) -> Result<Val> {
        self.part(axis, &length.times(&int(nth)), length)
    }

    /// It drops the axis.
    pub fn at(&self, axis: usize, index: &Size) -> Result<Val> {
        self.part(axis, index, &Size::ONE)?.squeeze(&[axis])
    }

    /// As NumPy's `take`, with no negative index.
    pub fn gather(&self, axis: usize, indices: &Val) -> Result<Val> {
        let (base, order) = self.layout();
        let (stored, added) = (order[self.axis(axis as i64)?], indices.rank());
        let spread = |&own: &usize| match own.cmp(&stored) {
            Ordering::Less => own..own + 1,
            Ordering::Equal => own..own + added,
            Ordering::Greater => own + added - 1..own + added,
        };
        // A table of weights is turned once, so that its rows are read whole.
        if self.is_constant() && added != 1 {
            return self.moved(Op::Gather { axis }, &[indices], &[]);
        }
        base.moved(Op::Gather { axis: stored }, &[indices], &[])?
            .permute(&Vec::from_iter(order.iter().flat_map(spread)))
    }

    pub fn take_along(&self, axis: usize, indices: &Val) -> Result<Val> {
        self.apply(Op::TakeAlongAxis { axis }, &[indices], &[])
    }

    /// As positions among so many, where a negative one counts from the end.
    pub fn wrapped(&self, extent: &Size) -> Result<Val> {
        require(self.dtype().is_integer(), "the indices must be integers")?;
        let indices = self.cast(I64)?;
        indices.unless(&indices.below(0)?, indices.plus(extent)?)
    }

    pub fn flip(&self, axis: usize) -> Result<Val> {
        let extent = &self.shape[axis];
        self.gather(axis, &self.emitter.size(extent).minus(1)?.minus(self.emitter.arange(extent)?)?)
    }

    /// With copies of a scalar before and behind one axis.
    pub fn pad(&self, axis: usize, before: &Size, behind: &Size, fill: &Val) -> Result<Val> {
        let (base, order) = self.layout();
        let margin = |count: &Size| {
            let mut shape = base.shape.clone();
            shape[order[axis]] = self.emitter.simplified(count);
            fill.expand(&shape)
        };
        self.emitter.concat(&[margin(before)?, base.clone(), margin(behind)?], order[axis])?.permute(&order)
    }

    /// The index of each element along one axis, in a shape that broadcasts with it.
    pub fn indices(&self, axis: usize) -> Result<Val> {
        self.emitter.arange(&self.shape[axis])?.along(axis, self.rank())
    }
}
