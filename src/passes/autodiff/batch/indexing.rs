//! The ops that read and write parts, on a whole batch. What is updated keeps its layout, and so stays in place.

use super::lanes::{Batch, Lanes, all_past, past};
use crate::ir::{Binary, DType, Extent, Op, Type, Value};

impl Batch<'_> {
    /// `operands` are the bounds and then the dynamic sizes. An axis whose start varies is gathered.
    pub fn slice(self, mut x: Lanes, axes: &[usize], sizes: &[Extent], operands: &[Lanes]) -> Option<Lanes> {
        let e = self.e;
        let (bounds, dynamic) = operands.split_at(2 * axes.len());
        let bounds: &[[Lanes; 2]] = bounds.as_chunks().0;
        let is_plain = |[start, step]: &[Lanes; 2]| {
            step.axis.is_none() && (start.axis.is_none() || e.as_int(step.value).is_some_and(|step| step > 0))
        };
        if !bounds.iter().all(is_plain) {
            return None;
        }
        let mut dynamic = dynamic.iter().map(|size| size.value);
        let ranges = axes.iter().zip(bounds).zip(sizes).map(|((&axis, &bounds), &size)| {
            (axis, bounds, size.map_or_else(|| dynamic.next().expect("it has one"), |size| e.int(size)))
        });
        let (gathered, sliced): (Vec<_>, Vec<_>) = ranges.partition(|(_, [start, _], _)| start.axis.is_some());
        if !sliced.is_empty() {
            let axes = sliced.iter().map(|&(axis, ..)| x.axis.map_or(axis, |batch| past(batch, axis))).collect();
            let bounds = sliced.iter().flat_map(|(_, bounds, _)| bounds.map(|bound| bound.value));
            let (args, sizes) =
                (Vec::from_iter([x.value].into_iter().chain(bounds)), sliced.iter().map(|range| range.2));
            x.value = e.sized_by(|sizes| Op::Slice { axes, sizes }, &args, &Vec::from_iter(sizes));
        }
        for (axis, [start, step], size) in gathered {
            x = if e.as_int(size) == Some(1) {
                let axes = vec![axis + 1];
                Lanes::along(0, e.op(Op::Unsqueeze { axes }, &[self.front(self.gather(x, start, axis))]))
            } else {
                let offsets = e.mul(e.sized_by(|shape| Op::Arange { shape }, &[], &[size]), step.value);
                self.gather(x, self.elementwise(&Op::Binary(Binary::Add), &[start, Lanes::shared(offsets)]), axis)
            };
        }
        Some(x)
    }

    /// With bounds that vary, the elements take turns to update their own part.
    pub fn update_slice(self, x: Lanes, update: Lanes, axes: &[usize], bounds: &[Lanes]) -> Lanes {
        let (e, batch) = (self.e, x.axis.unwrap_or(0));
        let (x, update, mut axes) = (self.at(x, batch), self.at(update, batch), all_past(batch, axes));
        if bounds.iter().all(|bound| bound.axis.is_none()) {
            let args = [x, update].into_iter().chain(bounds.iter().map(|bound| bound.value));
            return Lanes::along(batch, e.op(Op::UpdateSlice { axes }, &Vec::from_iter(args)));
        }
        let (index, whole) = (e.fresh(Type::scalar(DType::I64)), e.fresh(e.ty(x)));
        let body = e.region(vec![index, whole], || {
            let mut bounds = Vec::from_iter(bounds.iter().map(|&bound| self.element(bound, index)));
            let place = axes.partition_point(|&axis| axis < batch);
            axes.insert(place, batch);
            bounds.splice(2 * place..2 * place, [index, e.int(1)]);
            let part = e.window(update, batch, index, e.int(1));
            vec![e.op(Op::UpdateSlice { axes }, &[vec![whole, part], bounds].concat())]
        });
        Lanes::along(batch, e.push(Op::For, vec![e.int(0), self.count, x], vec![body], vec![e.ty(x)])[0])
    }

    pub fn gather(self, x: Lanes, indices: Lanes, axis: usize) -> Lanes {
        let e = self.e;
        match (x.axis, indices.axis) {
            (None, _) if self.positions == Some(indices.value) => {
                let is_whole = self.size.is_some() && e.ty(x.value).shape[axis] == self.size;
                Lanes::along(axis, if is_whole { x.value } else { e.window(x.value, axis, e.int(0), self.count) })
            }
            (None, _) => Lanes::along(axis, e.op(Op::Gather { axis }, &[x.value, self.front(indices)])),
            (Some(batch), None) => {
                let picked = e.op(Op::Gather { axis: past(batch, axis) }, &[x.value, indices.value]);
                Lanes::along(self.picked_axis(batch, indices, axis), picked)
            }
            (Some(batch), Some(_)) => {
                let spread = self.spread(x.value, batch, indices, axis);
                let picked = e.op(Op::TakeAlongAxis { axis: past(batch, axis) }, &[x.value, spread]);
                let mut extents = e.extents(x.value, e.axes(x.value));
                extents.splice(past(batch, axis)..=past(batch, axis), self.extents(indices));
                Lanes::along(self.picked_axis(batch, indices, axis), self.reshape(picked, &extents))
            }
        }
    }

    pub fn scatter_add(self, x: Lanes, indices: Lanes, updates: Lanes, axis: usize) -> Lanes {
        let (e, batch) = (self.e, x.axis.unwrap_or(0));
        let (x, updates) = (self.at(x, batch), self.at(updates, self.picked_axis(batch, indices, axis)));
        if indices.axis.is_none() {
            return Lanes::along(batch, e.op(Op::ScatterAdd { axis: past(batch, axis) }, &[x, indices.value, updates]));
        }
        let spread = self.spread(x, batch, indices, axis);
        let args = [x, spread, e.reshape_like(updates, spread)];
        Lanes::along(batch, e.op(Op::AddAlongAxis { axis: past(batch, axis) }, &args))
    }

    pub fn along_axis(self, op: fn(usize) -> Op, args: &[Lanes], axis: usize) -> Lanes {
        let batch = args[0].axis.unwrap_or(0);
        let args = Vec::from_iter(args.iter().map(|&arg| self.at(arg, batch)));
        Lanes::along(batch, self.e.op(op(past(batch, axis)), &args))
    }

    /// Where the batch lies once the axes of the indices stand for `axis`.
    fn picked_axis(self, batch: usize, indices: Lanes, axis: usize) -> usize {
        if batch <= axis { batch } else { batch + self.rank(indices) - 1 }
    }

    /// The indices of each element in a row along `axis`, repeated along the other axes of `x`.
    fn spread(self, x: Value, batch: usize, indices: Lanes, axis: usize) -> Value {
        let e = self.e;
        let rows = self.reshape(self.front(indices), &[self.count, e.product(&self.extents(indices))]);
        let others = Vec::from_iter(e.axes(x).into_iter().filter(|&own| own != batch && own != past(batch, axis)));
        e.broadcast_like(self.at(Lanes::along(0, rows), usize::from(batch > axis)), x, &others)
    }
}
