//! What scans and sorts make of one line of elements. Results depend on these orders, so they never change.

use super::Prim;
use super::order::DEPTH;
use crate::ir::Scalar;
use std::cmp::Ordering;

/// A sort takes at most so many elements a line, so that a position fits any lane.
pub const MAX_SORTED: i64 = i32::MAX as i64;

/// Each block of [`DEPTH`] elements is added up in order, and each of its sums is added to the last result before it.
/// So a result depends on nothing after it, and those of elements that are not negative never fall.
pub fn running_sums(line: &mut [Scalar]) {
    let mut before = None;
    for block in line.chunks_mut(DEPTH) {
        running(Prim::Add, block);
        if let Some(before) = before {
            block.iter_mut().for_each(|sum| *sum = Prim::Add.evaluate(&[before, *sum]));
        }
        before = block.last().copied();
    }
}

/// From the first element on, one at a time.
pub fn running(prim: Prim, line: &mut [Scalar]) {
    (1..line.len()).for_each(|at| line[at] = prim.evaluate(&[line[at - 1], line[at]]));
}

/// Each element takes in its neighbour's result, times the factor between them, with one rounding. Factor `i` lies
/// between the elements `i - 1` and `i`, so going backwards is the transpose.
pub fn recurrence(factors: &[Scalar], line: &mut [Scalar], backwards: bool) {
    for step in 1..line.len() {
        let link = if backwards { line.len() - step } else { step };
        let (from, to) = if backwards { (link, link - 1) } else { (link - 1, link) };
        line[to] = Prim::Fma.evaluate(&[factors[link], line[from], line[to]]);
    }
}

/// Equal elements keep their order. The two zeros are equal, and so are all NaNs, which are greater than all else.
pub fn sorted_positions(line: &[Scalar], descending: bool) -> Vec<usize> {
    let ascending = |a: Scalar, b: Scalar| -> Ordering {
        if !a.dtype.is_float() {
            return a.as_i128().cmp(&b.as_i128());
        }
        let (a, b) = (a.as_f64(), b.as_f64());
        a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
    };
    let mut positions: Vec<_> = (0..line.len()).collect();
    positions.sort_by(|&a, &b| if descending { ascending(line[b], line[a]) } else { ascending(line[a], line[b]) });
    positions
}
