//! The rules of the ops that read a part of a tensor. Each takes time for the part, and not for the rest.

use super::cotangent::{Cotangent, either};
use super::emit::Emitter;
use crate::ir::{Extent, Inst, Op, Value};
use std::collections::BTreeMap;

/// A part of `whole`.
pub struct Part {
    pub whole: Value,
    pick: Pick,
}

enum Pick {
    /// By axis.
    Ranges(BTreeMap<usize, Range>),
    Gather(usize, Value),
    Along(usize, Value),
}

#[derive(Clone, Copy)]
struct Range {
    start: Value,
    step: Value,
    size: Extent,
    /// The size, if it is dynamic.
    operand: Option<Value>,
}

impl Part {
    pub fn read_by(inst: &Inst) -> Part {
        let pick = if let Op::Gather { axis } = inst.op {
            Pick::Gather(axis, inst.args[1])
        } else if let Op::TakeAlongAxis { axis } = inst.op {
            Pick::Along(axis, inst.args[1])
        } else {
            Pick::Ranges(ranges(inst))
        };
        Part { whole: inst.args[0], pick }
    }

    /// Whether [`Part::behind`] may get past this op.
    pub fn sees_through(op: &Op) -> bool {
        use Op::{Broadcast, Slice, Squeeze, Transpose, Unsqueeze};
        matches!(op, Transpose { .. } | Slice { .. } | Squeeze { .. } | Unsqueeze { .. } | Broadcast { .. })
    }

    /// The same elements as a part of the operand of `view`, which made `whole`, and `dy` as their cotangent there.
    pub fn behind(&self, e: &Emitter, view: &Inst, dy: Cotangent) -> Option<(Part, Cotangent)> {
        let renumbered = |own: &BTreeMap<usize, Range>, axis: &dyn Fn(usize) -> Option<usize>| {
            Pick::Ranges(own.iter().filter_map(|(&old, &range)| Some((axis(old)?, range))).collect())
        };
        let (pick, dy) = match (&view.op, &self.pick) {
            (Op::Transpose { permutation }, Pick::Ranges(own)) => {
                (renumbered(own, &|axis| Some(permutation[axis])), dy.after(e, &inverse(permutation)))
            }
            (Op::Transpose { permutation }, &Pick::Along(axis, indices)) => {
                let back = inverse(permutation);
                (Pick::Along(permutation[axis], e.op(back.clone(), &[indices])), dy.after(e, &back))
            }
            (Op::Transpose { permutation }, &Pick::Gather(axis, indices)) => {
                let copies = |own: usize| if own == axis { e.rank(indices) } else { 1 };
                let sources: Vec<_> =
                    (0..permutation.len()).flat_map(|own| vec![permutation[own]; copies(own)]).collect();
                (Pick::Gather(permutation[axis], indices), dy.after(e, &inverse(&sources)))
            }
            (Op::Squeeze { axes }, Pick::Ranges(own)) => {
                let kept = |axis| (0..).filter(|other| !axes.contains(other)).nth(axis);
                (renumbered(own, &kept), dy.after(e, &Op::Unsqueeze { axes: axes.clone() }))
            }
            (Op::Unsqueeze { axes } | Op::Broadcast { axes, .. }, Pick::Ranges(own)) => {
                (renumbered(own, &|axis| axes.binary_search(&axis).err().map(|added| axis - added)), dy.summed(e, axes))
            }
            (Op::Slice { .. }, Pick::Ranges(own)) => {
                let mut joined = ranges(view);
                if own.keys().any(|axis| joined.get(axis).is_some_and(|outer| e.as_int(outer.step) != Some(1))) {
                    return None;
                }
                for (&axis, &range) in own {
                    let start = joined.get(&axis).map_or(range.start, |outer| e.add(outer.start, range.start));
                    joined.insert(axis, Range { start, ..range });
                }
                (Pick::Ranges(joined), dy)
            }
            _ => return None,
        };
        Some((Part { whole: view.args[0], pick }, dy))
    }

    /// Whether it is the first rows, in a number that is known only at run time.
    pub fn is_growing_prefix(&self, e: &Emitter) -> bool {
        let Pick::Ranges(ranges) = &self.pick else { return false };
        let is_prefix = |first: &Range| [first.start, first.step].map(|n| e.as_int(n)) == [Some(0), Some(1)];
        ranges.len() == 1 && ranges.get(&0).is_some_and(|first| first.size.is_none() && is_prefix(first))
    }

    /// Adds `dy` onto this part of `sum`. No sum means zeros.
    pub fn add_onto(&self, e: &Emitter, sum: Option<Cotangent>, dy: Cotangent) -> Cotangent {
        let start = || sum.unwrap_or_else(|| Cotangent::nowhere(e, self.whole));
        let (op, indices) = match &self.pick {
            Pick::Ranges(ranges) if ranges.is_empty() => return sum.map_or(dy, |sum| sum.plus(e, dy)),
            _ if sum.is_none() && self.is_growing_prefix(e) => return self.padded(e, dy),
            Pick::Ranges(ranges) => return add_onto_ranges(e, ranges, start(), sum.is_some(), dy),
            &Pick::Gather(axis, indices) => (Op::ScatterAdd { axis }, indices),
            &Pick::Along(axis, indices) => (Op::AddAlongAxis { axis }, indices),
        };
        let (sum, add) = (start(), |onto, part| e.op(op.clone(), &[onto, indices, part]));
        let reach = if sum.is_partial(e) { add(sum.full_reach(e), dy.full_reach(e)) } else { sum.reach };
        Cotangent { value: add(sum.value, dy.value), reach }
    }

    /// Appends zeros, which is done in place. So a loop that shortens a tensor has a reverse that lengthens one.
    fn padded(&self, e: &Emitter, dy: Cotangent) -> Cotangent {
        let axes = e.axes(self.whole);
        let mut extents = e.extents(self.whole, axes.clone());
        extents[0] = e.sub(extents[0], e.extent(dy.value, 0));
        let pad = |x: Value| {
            let rest = e.sized_by(|sizes| Op::Broadcast { axes: axes.clone(), sizes }, &[e.zero(e.dtype(x))], &extents);
            e.op(Op::Concat { axis: 0 }, &[x, rest])
        };
        let reach = pad(dy.full_reach(e));
        Cotangent { value: pad(dy.value), reach }
    }
}

/// The transpose that sorts axes by where they came from.
pub fn inverse(sources: &[usize]) -> Op {
    let mut permutation: Vec<_> = (0..sources.len()).collect();
    permutation.sort_by_key(|&axis| sources[axis]);
    Op::Transpose { permutation }
}

fn ranges(slice: &Inst) -> BTreeMap<usize, Range> {
    let Op::Slice { axes, sizes } = &slice.op else { unreachable!("it is a slice") };
    let (bounds, operands) = slice.args[1..].split_at(2 * axes.len());
    let mut operands = operands.iter().copied();
    let range = |(&[start, step], &size): (&[Value; 2], &Extent)| Range {
        start,
        step,
        size,
        operand: if size.is_none() { operands.next() } else { None },
    };
    axes.iter().copied().zip(bounds.as_chunks().0.iter().zip(sizes).map(range)).collect()
}

/// Unless `adds`, `sum` is zero and reaches nowhere.
fn add_onto_ranges(
    e: &Emitter,
    ranges: &BTreeMap<usize, Range>,
    sum: Cotangent,
    adds: bool,
    dy: Cotangent,
) -> Cotangent {
    let axes: Vec<_> = ranges.keys().copied().collect();
    let bounds: Vec<_> = ranges.values().flat_map(|range| [range.start, range.step]).collect();
    let read = |x: Value| {
        let args = [x].into_iter().chain(bounds.clone()).chain(ranges.values().filter_map(|range| range.operand));
        let sizes = ranges.values().map(|range| range.size).collect();
        e.op(Op::Slice { axes: axes.clone(), sizes }, &Vec::from_iter(args))
    };
    let write =
        |x: Value, part: Value| e.op(Op::UpdateSlice { axes: axes.clone() }, &[&[x, part], &bounds[..]].concat());
    let reach = if sum.is_partial(e) {
        let old = sum.full_reach(e);
        let reach = if adds && dy.is_partial(e) { either(e, read(old), dy.reach) } else { dy.reach };
        write(old, Cotangent { reach, ..dy }.full_reach(e))
    } else {
        sum.reach
    };
    Cotangent { value: write(sum.value, if adds { e.add(read(sum.value), dy.value) } else { dy.value }), reach }
}
