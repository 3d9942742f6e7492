//! Lists of sizes: when two can be equal, and how they broadcast.

use super::size::Size;
use std::fmt::Display;

/// A shape, with `None` for an extent that only the value itself can tell.
pub type PartialShape = Vec<Option<Size>>;

pub fn partial(shape: &[Size]) -> PartialShape {
    shape.iter().cloned().map(Some).collect()
}

/// What is best known of two shapes that must be equal. `None` when they cannot be.
pub fn common_shape(a: &[Size], b: &[Size]) -> Option<Vec<Size>> {
    a.iter().zip(b).map(|(a, b)| common_size(a, b)).collect::<Option<_>>().filter(|_| a.len() == b.len())
}

fn common_size(a: &Size, b: &Size) -> Option<Size> {
    (!a.contradicts(b)).then(|| if b.constant().is_some() { b.clone() } else { a.clone() })
}

/// Only an extent that is known to be 1 stretches.
pub fn broadcast_shapes(a: &[Size], b: &[Size]) -> Option<Vec<Size>> {
    let rank = a.len().max(b.len());
    let at = |shape: &[Size], axis: usize| {
        (axis + shape.len()).checked_sub(rank).map_or(Size::ONE, |axis| shape[axis].clone())
    };
    let join = |axis| match (at(a, axis), at(b, axis)) {
        (Size::Const(1), size) | (size, Size::Const(1)) => Some(size),
        (a, b) => common_size(&a, &b),
    };
    (0..rank).map(join).collect()
}

/// As in `[2, n + 1]`.
pub fn show_shape(shape: &[impl Display]) -> String {
    format!("[{}]", shape.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
}
