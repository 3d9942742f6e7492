//! The loops over a nest's axes.

use crate::cpu::unit::Scope;
use crate::forms::lir::{Builder, Operand};
use crate::forms::plan::Nest;
use std::ops::Range;

/// One or more axes that merge. The position goes to the last of them, while the others stay at 0.
#[derive(Clone, Copy)]
pub struct Loop {
    pub axis: usize,
    pub extent: Operand,
}

/// The long axes among `axes`, in runs that merge.
pub fn merged_axes(scope: &Scope, nest: &Nest, axes: Range<usize>) -> Vec<Vec<usize>> {
    let long = nest.long_axes(axes);
    long.chunk_by(|&outer, &inner| nest.axes_merge(outer, inner, |tensor| scope.shapes.extents(tensor)))
        .map(<[usize]>::to_vec)
        .collect()
}

pub fn loops(b: &mut Builder, scope: &Scope, nest: &Nest, axes: Range<usize>) -> Vec<Loop> {
    let merge = |run: Vec<usize>| {
        let last = run[run.len() - 1];
        Loop { axis: last, extent: scope.product(b, &nest.extents[run[0]..=last]) }
    };
    merged_axes(scope, nest, axes).into_iter().map(merge).collect()
}

pub fn count(b: &mut Builder, loops: &[Loop]) -> Operand {
    loops.iter().fold(1.into(), |count, each| b.mul(count, each.extent))
}

/// Sets the positions that a row-major `index` over `loops` stands for. The index is in range.
pub fn unflatten(b: &mut Builder, loops: &[Loop], mut index: Operand, positions: &mut [Operand]) {
    for (nth, each) in loops.iter().enumerate().rev() {
        positions[each.axis] = if nth == 0 { index } else { b.rem(index, each.extent) };
        if nth > 0 {
            index = b.div(index, each.extent);
        }
    }
}

/// Covers a range of row-major indices by runs along the last loop. `body` gets the positions and the index where a
/// run starts, and its length.
pub fn runs(
    b: &mut Builder,
    loops: &[Loop],
    range: Range<Operand>,
    positions: &[Operand],
    body: impl FnOnce(&mut Builder, &[Operand], Operand, Operand),
) {
    let mut positions = positions.to_vec();
    let [_, .., last] = loops else {
        unflatten(b, loops, range.start, &mut positions);
        let length = b.sub(range.end, range.start);
        return body(b, &positions, range.start, length);
    };
    let index = b.copy(range.start);
    b.repeat(|b| {
        let left = b.sub(range.end, index);
        let is_left = b.lt(0, left);
        b.break_unless(is_left);
        unflatten(b, loops, index.into(), &mut positions);
        let to_the_end = b.sub(last.extent, positions[last.axis]);
        let length = b.min(left, to_the_end);
        body(b, &positions, index.into(), length);
        b.advance(index, length);
    });
}

/// Visits a range of row-major indices, dividing only once for each run. `body` gets the positions and the index.
pub fn walk(
    b: &mut Builder,
    loops: &[Loop],
    range: Range<Operand>,
    positions: &[Operand],
    body: impl FnOnce(&mut Builder, &[Operand], Operand),
) {
    runs(b, loops, range, positions, |b, positions, first, length| {
        b.for_range(0, length, 1, |b, step| {
            let mut positions = positions.to_vec();
            if let Some(last) = loops.last() {
                positions[last.axis] = b.add(positions[last.axis], step);
            }
            let index = b.add(first, step);
            body(b, &positions, index);
        });
    });
}

/// Covers a range by whole vectors, and then by one that has only so many lanes.
pub fn vectors(
    b: &mut Builder,
    range: Range<Operand>,
    lanes: u8,
    mut body: impl FnMut(&mut Builder, Operand, Option<Operand>),
) {
    let length = b.sub(range.end, range.start);
    let rest = b.and(length, i64::from(lanes) - 1);
    let whole_end = b.sub(range.end, rest);
    b.for_range(range.start, whole_end, i64::from(lanes), |b, position| body(b, position, None));
    let is_ragged = b.ne(rest, 0);
    b.if_then(is_ragged, |b| body(b, whole_end, Some(rest)));
}

/// Cuts a range into blocks of at most `size`.
pub fn blocks(b: &mut Builder, range: Range<Operand>, size: Operand, body: impl FnOnce(&mut Builder, Range<Operand>)) {
    b.for_range(range.start, range.end, size, |b, start| {
        let end = b.add(start, size);
        let end = b.min(end, range.end);
        body(b, start..end);
    });
}

/// `positions`, so many steps on along the last of `loops`. Only prefetches may go there.
pub fn ahead(b: &mut Builder, positions: &[Operand], loops: &[Loop], steps: i64) -> Vec<Operand> {
    let mut positions = positions.to_vec();
    if let Some(inner) = loops.last() {
        positions[inner.axis] = b.add(positions[inner.axis], steps);
    }
    positions
}
