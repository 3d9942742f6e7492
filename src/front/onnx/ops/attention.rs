//! Scaled dot-product attention, and rotary embeddings.

use super::activations::softmax;
use crate::front::onnx::element::BOOL;
use crate::front::onnx::errors::{Result, require};
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{Reduction, Size};

pub const OPERATORS: &[Operator] = &[several("Attention", attention), one("RotaryEmbedding", rotary)];

/// From `[batch, length, heads * width]` to `[batch, heads, length, width]`.
pub fn split_heads(x: &Val, heads: i64) -> Result<Val> {
    x.unmerge(2, &[int(heads), x.dims::<3>()?[2].exact_div(&int(heads))])?.permute(&[0, 2, 1, 3])
}

pub fn join_heads(x: &Val) -> Result<Val> {
    x.permute(&[0, 2, 1, 3])?.merge(2..4)
}

/// With each head repeated, so that there are so many.
pub fn share_heads(x: &Val, heads: &Size) -> Result<Val> {
    if x.shape[1] == *heads {
        return Ok(x.clone());
    }
    x.repeat(vec![2], &[heads.exact_div(&x.shape[1])])?
        .reshape(&[&x.shape[..1], std::slice::from_ref(heads), &x.shape[2..]].concat())
}

/// The product of queries and keys. With no `scale`, it is divided by the root of their width.
pub fn scores(queries: &Val, keys: &Val, scale: Option<f64>) -> Result<Val> {
    let default = || queries.like(0.0).plus(&queries.shape[3])?.sqrt()?.reciprocal();
    let scale = scale.map_or_else(default, |scale| Ok(queries.like(scale)))?;
    queries.matmul(&share_heads(keys, &queries.shape[1])?.transpose()?)?.times(scale)
}

fn heads_of(n: &Node, position: usize, attribute: &str) -> Result<Val> {
    let x = n.input(position)?;
    n.ignore(&[attribute]);
    if x.rank() == 4 { Ok(x) } else { split_heads(&x, n.count(attribute, None)?) }
}

fn attention(n: &Node) -> Result<Vec<Val>> {
    // The softmax has at least the precision of `f32`.
    n.ignore(&["softmax_precision"]);
    let queries = heads_of(n, 0, "q_num_heads")?;
    let remembered = |position, past| {
        let parts = Vec::from_iter(n.optional(past).into_iter().chain([heads_of(n, position, "kv_num_heads")?]));
        n.emitter.concat(&parts, 2)
    };
    let (keys, values) = (remembered(1, 4)?, remembered(2, 5)?);
    let raw = scores(&queries, &keys, n.optional_float("scale"))?;
    let capped = match n.float("softcap", 0.0) {
        0.0 => raw.clone(),
        cap => raw.over(cap)?.tanh()?.times(cap)?,
    };
    let bias = bias(n, &raw)?;
    let biased = capped.plus_any(bias.clone())?;
    let mut weights = softmax(&biased, 3)?;
    if let Some(bias) = bias {
        weights =
            weights.unless(&bias.with_rank(4)?.reduce(Reduction::Max, &[3], true)?.equals(f64::NEG_INFINITY)?, 0)?;
    }
    let y = weights.matmul(&share_heads(&values, &queries.shape[1])?.widened(weights.dtype())?)?;
    let shown = match n.int("qk_matmul_output_mode", 0) {
        0 => raw,
        1 => capped,
        2 => biased,
        _ => weights,
    };
    Ok(vec![if n.input(0)?.rank() == 4 { y } else { join_heads(&y)? }, keys, values, shown])
}

/// What is added to the scores: the mask, and minus infinity for the keys that a query does not see.
fn bias(n: &Node, scores: &Val) -> Result<Option<Val>> {
    let (zero, never) = (scores.like(0.0), scores.like(f64::NEG_INFINITY));
    let mut bias = None;
    if let Some(mask) = n.optional(3) {
        let mask = if mask.element == BOOL { zero.only_if(&mask, &never)? } else { mask.widened(scores.dtype())? };
        let last = mask.axis(-1)?;
        let lacking = if n.opset < 24 { Size::ZERO } else { scores.shape[3].minus(&mask.shape[last]).at_least_zero() };
        bias = Some(mask.pad(last, &Size::ZERO, &lacking, &never)?);
    }
    let (keys, lengths) = (scores.indices(3)?, n.optional(6).map(|lengths| lengths.along(0, 4)).transpose()?);
    let offset = match (n.optional(4), &lengths) {
        (Some(past), _) => n.emitter.size(&past.extent(2)?),
        (None, Some(lengths)) => lengths.minus(&scores.shape[2])?,
        (None, None) => keys.like(0.0),
    };
    let ahead = keys.minus(scores.indices(2)?.plus(offset)?)?;
    let (left, right) = (n.int("left_window_size", -1), n.int("right_window_size", -1));
    let limits = [
        n.flag("is_causal").then(|| ahead.up_to(0)),
        (left >= 0).then(|| ahead.from(-left)),
        (right >= 0).then(|| ahead.up_to(right)),
        lengths.map(|lengths| keys.below(lengths)),
    ];
    for is_seen in limits.into_iter().flatten() {
        bias = Some(bias.unwrap_or(zero.clone()).only_if(&is_seen?, &never)?);
    }
    Ok(bias)
}

fn rotary(n: &Node) -> Result<Val> {
    let (x, is_interleaved) = (heads_of(n, 0, "num_heads")?, n.flag("interleaved"));
    let turned = Some(n.int("rotary_embedding_dim", 0)).filter(|&width| width != 0).map_or(x.shape[3].clone(), int);
    let half = turned.exact_div(&int(2));
    let table = |position| {
        let table = n.input(position)?;
        let table = n.optional(3).map_or(Ok(table.clone()), |places| table.gather(0, &places))?;
        require(table.rank() == 3, "the sines and cosines must be given by batch and position")?;
        table.part(2, &Size::ZERO, &half)?.unsqueeze(&[1])
    };
    let y = rotated(&x, &half, [table(1)?, table(2)?], is_interleaved)?;
    if n.input(0)?.rank() == 4 { Ok(y) } else { join_heads(&y) }
}

/// Turns so many pairs at the start of each head.
pub fn rotated(x: &Val, half: &Size, [cos, sin]: [Val; 2], is_interleaved: bool) -> Result<Val> {
    let side = |nth| if is_interleaved { x.slice(3, &int(nth), &int(2), half) } else { x.nth_part(3, nth, half) };
    let (a, b) = (side(0)?, side(1)?);
    let pair = [a.times(&cos)?.minus(b.times(&sin)?)?, a.times(&sin)?.plus(b.times(&cos)?)?];
    let front = x.emitter.stack(&pair, if is_interleaved { 4 } else { 3 })?.merge(3..5)?;
    let turned = half.times(&int(2));
    x.emitter.concat(&[front, x.part(3, &turned, &x.shape[3].minus(&turned))?], 3)
}
