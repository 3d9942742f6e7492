//! The order in which sums and products are taken. Results depend on these numbers, so they never change.
//!
//! A reduction goes in up to two steps. The axes that are reduced and run up to the last axis are flattened and reduced
//! by [`along_row`]. Any other reduced axes are then flattened and reduced by [`across_rows`].
//! Every accumulator starts at the identity: +0 for a sum.
//!
//! A matrix product or a convolution follows [`contraction`]. The contracted index is, in row-major order:
//! `(kh, kw, c)` for `conv2d`, and `(n, oh, ow)` for its filter's gradient, with zeros read for the padding;
//! `(kh, kw, f)` for its input's gradient, over the taps that the stride lets reach the position,
//! with zeros read outside `dy`.
//!
//! A pool is an [`across_rows`] over its window `(kh, kw)`, with the identity for the padding; an average then divides
//! by the count. A pool's gradient is an [`across_rows`] over the `ceil(window / stride)` windows on each axis that may
//! hold the position, the last one first, with zeros for those that do not; an average's terms are `dy / count`.

use crate::ir::DType;
use std::ops::Range;

/// The length of one chain of FMAs.
pub const CHAIN: usize = 256;

/// How many elements one accumulator of a reduction takes.
pub const DEPTH: usize = 32;

const MAX_LANES: usize = 32;

/// How many interleaved accumulators a block of a row has: 128 bytes of floats.
pub fn lanes(dtype: DType) -> usize {
    if dtype.compute().size() == 8 { MAX_LANES / 2 } else { MAX_LANES }
}

/// `fma(sum, k)` adds term `k`. Chains start at `zero`, and their sums are added in order.
pub fn contraction<T: Copy>(count: usize, zero: T, fma: impl Fn(T, usize) -> T, add: impl Fn(T, T) -> T) -> T {
    let chain = |start: usize| (start..count.min(start + CHAIN)).fold(zero, &fma);
    (0..count).step_by(CHAIN).map(chain).reduce(add).unwrap_or(zero)
}

/// Blocks of `lanes * DEPTH` elements. In each, element `i` goes to accumulator `i % lanes`, and the upper half of the
/// accumulators is folded onto the lower until one is left. The blocks meet in a pairwise tree.
pub fn along_row<T: Copy>(
    count: usize,
    lanes: usize,
    identity: T,
    element: impl Fn(usize) -> T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let block = |start: usize| {
        let mut sums = [identity; MAX_LANES];
        for index in start..count.min(start + lanes * DEPTH) {
            sums[index % lanes] = combine(sums[index % lanes], element(index));
        }
        for half in (0..lanes.ilog2()).rev().map(|level| 1 << level) {
            (0..half).for_each(|lane| sums[lane] = combine(sums[lane], sums[lane + half]));
        }
        sums[0]
    };
    pairwise(0..count, lanes * DEPTH, &block, &combine)
}

/// Blocks of `DEPTH` elements, each with one accumulator. The blocks meet in a pairwise tree.
pub fn across_rows<T: Copy>(count: usize, identity: T, element: impl Fn(usize) -> T, combine: impl Fn(T, T) -> T) -> T {
    let block = |start: usize| (start..count.min(start + DEPTH)).map(&element).fold(identity, &combine);
    pairwise(0..count, DEPTH, &block, &combine)
}

/// Joins neighbouring blocks, level by level. An odd one out moves up as it is, so the left half of every subtree has a
/// power of two of blocks. `block` takes the position at which a block starts.
fn pairwise<T>(range: Range<usize>, length: usize, block: &impl Fn(usize) -> T, combine: &impl Fn(T, T) -> T) -> T {
    if range.len() <= length {
        return block(range.start);
    }
    let middle = range.start + range.len().div_ceil(length).next_power_of_two() / 2 * length;
    combine(pairwise(range.start..middle, length, block, combine), pairwise(middle..range.end, length, block, combine))
}
