//! An element of a tensor at every point of some loops, as slices where it can be and as gathers elsewhere.
//! Either checks its indices.

use super::shape::{Raised, Range};
use super::value::{Axis, Field};
use crate::ir::{Op, Size};

/// Stands for the loop of an axis that has none yet. No nest has so many.
const UNPLACED: usize = 1 << 16;

impl<'e> Field<'e> {
    /// `positions` has an `i64` for each axis of this tensor.
    pub fn at(self, positions: &[Field<'e>]) -> Raised<Field<'e>> {
        let (mut ranges, mut axes, mut fixed, mut gathered) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (own, (&position, extent)) in (UNPLACED..).zip(positions.iter().zip(self.shape())) {
            let (axis, range) = match stride(position) {
                Some((None, range)) => {
                    fixed.push(own);
                    (own, range)
                }
                Some((Some(axis), range)) if !axes.contains(&axis) => (axis, range),
                _ => {
                    gathered.push((own, position));
                    (own, Range::first(extent))
                }
            };
            axes.push(axis);
            ranges.push(range);
        }
        let sliced = self.along(axes).slice(&ranges).squeezed(&fixed);
        let mut loops = [sliced.axes(), gathered.iter().flat_map(|(_, position)| position.axes()).collect()].concat();
        loops.sort_unstable();
        if loops.windows(2).all(|pair| pair[0] != pair[1]) {
            gathered.into_iter().try_fold(sliced, |x, (axis, position)| x.gathered(axis, position))
        } else {
            sliced.gathered_jointly(&gathered)
        }
    }

    /// Replaces one of its loops by those of `positions`, which it does not have.
    pub fn gathered(self, axis: usize, positions: Field<'e>) -> Raised<Field<'e>> {
        let mut axes = self.axes();
        let place = axes.iter().position(|&own| own == axis).expect("it has the loop");
        axes.splice(place..=place, positions.axes());
        Ok(Field::apply(Op::Gather { axis: place }, &[self, positions])?.along(axes))
    }

    /// Positions that share loops, with each other or with the tensor, make one index into those axes flattened.
    fn gathered_jointly(self, gathered: &[(usize, Field<'e>)]) -> Raised<Field<'e>> {
        let shared = Vec::from_iter(gathered.iter().flat_map(|(_, position)| position.axes()));
        let is_joint = |(axis, _): &Axis| *axis >= UNPLACED || shared.contains(axis);
        let (joint, others): (Vec<_>, Vec<_>) = self.loops().into_iter().partition(is_joint);
        let mut index = self.out.constant(0i64);
        for (axis, extent) in &joint {
            let all = self.out.position((*axis, extent.clone()));
            // Looking a position up among all of them checks it against its own axis.
            let position = gathered.iter().find(|(own, _)| own == axis).map(|&(_, at)| all.gathered(*axis, at));
            index = index * self.out.size(extent) + position.transpose()?.unwrap_or(all);
        }
        let groups = Vec::from_iter([&joint[..]].into_iter().chain(others.chunks(1)));
        let axes = [UNPLACED].into_iter().chain(others.iter().map(|(axis, _)| *axis));
        self.grouped(&groups).along(axes).gathered(UNPLACED, index)
    }
}

/// A position that stands still or walks forwards along one loop: that loop, and the places that it visits.
fn stride(position: Field) -> Option<(Option<usize>, Range)> {
    let form = position.linear()?;
    match Vec::from_iter(form.factors)[..] {
        [] => Some((None, Range::at(form.offset, Size::ONE))),
        [(axis, step @ 1..)] => {
            let (_, size) = position.loops().into_iter().find(|(own, _)| *own == axis)?;
            Some((Some(axis), Range { start: form.offset, step: Size::Const(step), size }))
        }
        _ => None,
    }
}
