//! Reshapes that leave a transpose put off, so that the channels of an image can stay last.

use super::value::{Val, fixed};
use crate::front::onnx::errors::Result;
use crate::ir::{Op, Size};

/// Axes of the old shape, and those of the new one that hold the same elements. None has extent 1.
type Run = [Vec<usize>; 2];

fn long_axes(shape: &[Size]) -> Vec<usize> {
    (0..shape.len()).filter(|&axis| shape[axis] != Size::ONE).collect()
}

/// As many as there can be. `None` unless the shapes provably have the same number of elements.
fn runs(old: &[Size], new: &[Size]) -> Option<Vec<Run>> {
    let (mut runs, mut pending, mut rest) = (Vec::new(), Vec::new(), long_axes(new));
    for axis in long_axes(old) {
        pending.push(axis);
        let count = Size::product(pending.iter().map(|&axis| &old[axis]));
        if let Some(length) =
            (1..=rest.len()).find(|&length| Size::product(rest[..length].iter().map(|&axis| &new[axis])) == count)
        {
            runs.push([std::mem::take(&mut pending), rest.drain(..length).collect()]);
        }
    }
    (pending.is_empty() && rest.is_empty()).then_some(runs)
}

/// Puts each axis of extent 1 beside its neighbour, and the leading ones in front.
fn with_ones(mut order: Vec<usize>, shape: &[Size]) -> Vec<usize> {
    let long = long_axes(shape);
    for axis in (0..shape.len()).filter(|axis| !long.contains(axis)) {
        let place = |neighbour: usize| order.iter().position(|&own| own == neighbour).expect("it has been placed");
        let at = match long.iter().find(|&&next| next > axis) {
            _ if long.first().is_none_or(|&first| axis < first) => axis,
            Some(&next) => place(next),
            None => place(axis - 1) + 1,
        };
        order.insert(at, axis);
    }
    order
}

impl Val {
    /// `None` unless it is stored transposed, with the axes that merge side by side.
    pub(super) fn reshaped_as_stored(&self, shape: &[Size]) -> Result<Option<Val>> {
        let (base, order) = self.layout();
        let applies = !order.is_sorted() && !self.is_constant();
        let Some(mut runs) = applies.then(|| runs(&self.shape, shape)).flatten() else { return Ok(None) };
        let places = |[old, _]: &Run| Vec::from_iter(old.iter().map(|&axis| order[axis]));
        runs.sort_by_key(places);
        if runs.windows(2).any(|pair| places(&pair[0]).iter().max() > places(&pair[1]).iter().min()) {
            return Ok(None);
        }
        let [old, new] = [0, 1].map(|side| Vec::from_iter(runs.iter().flat_map(|run| run[side].iter().copied())));
        let is_as_stored = old.iter().map(|&axis| order[axis]).is_sorted();
        let source = if is_as_stored { base.clone() } else { self.permute(&with_ones(old, &self.shape))? };
        let new = if new.is_sorted() { (0..shape.len()).collect() } else { with_ones(new, shape) };
        let stored = Vec::from_iter(new.iter().map(|&axis| shape[axis].clone()));
        let reshaped = if source.shape == stored {
            source
        } else {
            source.moved(Op::Reshape { shape: fixed(&stored) }, &[], &stored)?
        };
        reshaped.unpermute(&new).map(Some)
    }
}
