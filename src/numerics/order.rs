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

/// The length of one chain of FMAs.
pub const CHAIN: usize = 256;

/// How many elements one accumulator of a reduction takes.
pub const DEPTH: usize = 32;

/// How many interleaved accumulators a block of a row has: 128 bytes of floats.
pub fn lanes(dtype: DType) -> usize {
    if dtype.size() == 8 { 16 } else { 32 }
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
        let mut sums = vec![identity; lanes];
        for index in start..count.min(start + lanes * DEPTH) {
            sums[index % lanes] = combine(sums[index % lanes], element(index));
        }
        while sums.len() > 1 {
            let half = sums.len() / 2;
            (0..half).for_each(|lane| sums[lane] = combine(sums[lane], sums[lane + half]));
            sums.truncate(half);
        }
        sums[0]
    };
    pairwise((0..count).step_by(lanes * DEPTH).map(block).collect(), &combine).unwrap_or(identity)
}

/// Blocks of `DEPTH` elements, each with one accumulator. The blocks meet in a pairwise tree.
pub fn across_rows<T: Copy>(count: usize, identity: T, element: impl Fn(usize) -> T, combine: impl Fn(T, T) -> T) -> T {
    let block = |start: usize| (start..count.min(start + DEPTH)).map(&element).fold(identity, &combine);
    pairwise((0..count).step_by(DEPTH).map(block).collect(), &combine).unwrap_or(identity)
}

/// Joins neighbours, level by level. An odd one out moves up as it is.
fn pairwise<T: Copy>(mut level: Vec<T>, combine: &impl Fn(T, T) -> T) -> Option<T> {
    while level.len() > 1 {
        level = level.chunks(2).filter_map(|pair| pair.iter().copied().reduce(combine)).collect();
    }
    level.first().copied()
}
