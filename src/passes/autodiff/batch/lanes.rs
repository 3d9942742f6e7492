//! A value for every element of a batch, and how to move the axis that holds them.

use crate::ir::{Extent, Op, Type, Value};
use crate::passes::autodiff::emit::Emitter;

#[derive(Clone, Copy)]
pub struct Lanes {
    pub value: Value,
    /// The axis of the batch. With none, all its elements share the value.
    pub axis: Option<usize>,
}

impl Lanes {
    pub fn shared(value: Value) -> Lanes {
        Lanes { value, axis: None }
    }

    pub fn along(axis: usize, value: Value) -> Lanes {
        Lanes { value, axis: Some(axis) }
    }
}

/// Where an axis of one element lies, if the batch has axis `batch`.
pub fn past(batch: usize, axis: usize) -> usize {
    axis + usize::from(axis >= batch)
}

pub fn all_past(batch: usize, axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|&axis| past(batch, axis)).collect()
}

/// Where loops, branches and calls keep the batch of a value. One that may grow, such as a tape, keeps its own axis
/// first, since only that grows in place.
pub fn resting_axis(ty: &Type) -> usize {
    usize::from(ty.shape.first() == Some(&None))
}

/// A batch, which is not empty.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub e: &'a Emitter,
    pub count: Value,
    pub size: Extent,
    /// 0, 1, 2, ..., if this function has that.
    pub positions: Option<Value>,
}

impl Batch<'_> {
    /// That of one element.
    pub fn rank(self, x: Lanes) -> usize {
        self.e.rank(x.value) - usize::from(x.axis.is_some())
    }

    /// The extents of one element.
    pub fn extents(self, x: Lanes) -> Vec<Value> {
        self.e.extents(x.value, self.e.axes(x.value).into_iter().filter(|&axis| Some(axis) != x.axis))
    }

    pub fn ty(self, element: &Type, axis: usize) -> Type {
        let mut ty = element.clone();
        ty.shape.insert(axis, self.size);
        ty
    }

    /// `x` with the batch along this axis.
    pub fn at(self, x: Lanes, axis: usize) -> Value {
        let e = self.e;
        match x.axis {
            None => {
                e.sized(|sizes| Op::Broadcast { axes: vec![axis], sizes }, &[x.value], &[self.size], |_| self.count)
            }
            Some(own) if own == axis => x.value,
            Some(own) => {
                let mut permutation = e.axes(x.value);
                permutation.remove(own);
                permutation.insert(axis, own);
                e.op(Op::Transpose { permutation }, &[x.value])
            }
        }
    }

    pub fn front(self, x: Lanes) -> Value {
        self.at(x, 0)
    }

    /// The value of one element.
    pub fn element(self, x: Lanes, index: Value) -> Value {
        let Some(axis) = x.axis else { return x.value };
        self.e.op(Op::Squeeze { axes: vec![axis] }, &[self.e.window(x.value, axis, index, self.e.int(1))])
    }

    pub fn reshape(self, x: Value, extents: &[Value]) -> Value {
        self.e.sized_by(|shape| Op::Reshape { shape }, &[x], extents)
    }
}
