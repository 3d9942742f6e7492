//! The ops on weights in blocks, and attention over a cache in pages.

use super::layout::{collect, count, zeroed};
use super::{Fault, Outcome};
use crate::ir::{BlockFormat, DType, PAGE, PANEL, Scalar, Tensor};
use crate::numerics::blocks::{Decoded, Layout, SPAN, product, quantize};
use crate::numerics::{Evaluator, decay};

fn float(x: &Tensor, position: usize) -> f32 {
    x.get(position).as_f64() as f32
}

fn row_of(x: &Tensor, row: usize) -> &[u8] {
    let length = x.shape()[1] as usize;
    &x.bytes()[row * length..][..length]
}

pub(super) fn panels(blocks: &Tensor, format: BlockFormat, shape: &[i64]) -> Outcome<Tensor> {
    let (layout, mut data, length) = (Layout::of(format), zeroed(DType::U8, shape)?, shape[1] as usize);
    for row in 0..blocks.shape()[0] as usize {
        layout.interleave(row_of(blocks, row), &mut data[row / PANEL * length..][..length], row % PANEL);
    }
    Ok(Tensor::from_bytes(DType::U8, shape.to_vec(), data.into()).expect("it has that shape"))
}

fn weights(layout: &Layout, panels: &Tensor, row: usize) -> Vec<Decoded> {
    layout.row(row_of(panels, row / PANEL), row % PANEL)
}

pub(super) fn rows(panels: &Tensor, rows: &Tensor, format: BlockFormat, shape: &[i64]) -> Outcome<Tensor> {
    let (layout, limit) = (Layout::of(format), panels.shape()[0].saturating_mul(PANEL as i64));
    if let Some(row) = rows.elements().find(|row| !(0..limit).contains(&row.as_i64())) {
        return Err(Fault::bounds(format!("block_rows: index {row} is out of bounds for {limit} rows")));
    }
    let groups = rows.elements().flat_map(|row| weights(&layout, panels, row.as_i64() as usize));
    collect(DType::F32, shape, groups.flat_map(|group| Vec::from_iter(group.weights().map(Scalar::from))))
}

pub(super) fn matmul(x: &Tensor, panels: &Tensor, format: BlockFormat, shape: &[i64]) -> Outcome<Tensor> {
    let (layout, mut data, columns) = (Layout::of(format), zeroed(DType::F32, shape)?, shape[1] as usize);
    let elements = Vec::from_iter((0..x.element_count()).map(|position| float(x, position)));
    let (spans, each) = (Vec::from_iter(elements.chunks(SPAN).map(quantize)), x.shape()[1] as usize / SPAN);
    for column in 0..columns {
        let groups = weights(&layout, panels, column);
        for row in 0..shape[0] as usize {
            let sum = product(&spans[row * each..][..each], &groups);
            data.as_chunks_mut().0[row * columns + column] = sum.to_le_bytes();
        }
    }
    Ok(Tensor::from_bytes(DType::F32, shape.to_vec(), data.into()).expect("it has that shape"))
}

pub(super) fn attention(queries: &Tensor, cache: &Tensor, layer: i64, position: i64) -> Outcome<Tensor> {
    let (&[tokens, heads, size], &[layers, shared, _, pages, ..]) = (queries.shape(), cache.shape()) else {
        unreachable!("the ranks were checked")
    };
    let room = pages.saturating_mul(PAGE as i64);
    if !(0..layers).contains(&layer) || !(0..=room - tokens).contains(&position) {
        let wanted = format!("{tokens} positions from {position} on in layer {layer}");
        return Err(Fault::bounds(format!("paged_attention: {wanted} are not in the cache")));
    }
    let (side, size) = (count(&cache.shape()[3..]), size as usize);
    let row = |row: i64| {
        let keys = 2 * side * (layer * shared + row % heads / (heads / shared)) as usize;
        let key = |at: usize, index: usize| float(cache, keys + (at / PAGE * size + index) * PAGE + at % PAGE);
        let query = |index: usize| float(queries, row as usize * size + index);
        let score = |at| (0..size).fold(0.0, |sum, index| query(index).mul_add(key(at, index), sum));
        let (powers, reciprocal) = softmax((0..=(position + row / heads) as usize).map(score).collect());
        (0..size).map(move |index| {
            let add =
                |sum, (at, power): (usize, &f32)| power.mul_add(float(cache, keys + side + at * size + index), sum);
            Scalar::from(powers.iter().enumerate().fold(0.0, add) * reciprocal)
        })
    };
    collect(DType::F32, queries.shape(), (0..tokens * heads).flat_map(row))
}

/// The powers, and the reciprocal of their sum.
fn softmax(scores: Vec<f32>) -> (Vec<f32>, f32) {
    let most = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let powers =
        Vec::from_iter(scores.iter().map(|score| decay(&mut Evaluator, (score - most).into()).as_f64() as f32));
    let mut sums = [0.0; PAGE];
    powers.iter().enumerate().for_each(|(at, power)| sums[at % PAGE] += power);
    for half in (0..PAGE.ilog2()).rev().map(|level| 1 << level) {
        (0..half).for_each(|lane| sums[lane] += sums[lane + half]);
    }
    (powers, 1.0 / sums[0])
}
