//! ONNX Runtime's convolutions and products with an activation, and its attention for decoders.

use super::activations::{elu, hard_sigmoid, leaky, softmax, softplus, softsign};
use super::attention::{join_heads, rotated, scores, share_heads, split_heads};
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::{Result, require, unsupported};
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{Size, Unary};

pub const OPERATORS: &[Operator] = &[
    one("com.microsoft.FusedConv", |n| {
        let settings = Vec::from_iter(n.floats("activation_params").unwrap_or_default().iter().map(|&it| it.into()));
        activated(n, &plain(n, "Conv")?.plus_any(n.optional(3))?, &settings)
    }),
    one("com.microsoft.FusedGemm", |n| {
        let settings = ["activation_alpha", "activation_beta"].map(|name| n.optional_float(name));
        activated(n, &plain(n, "Gemm")?, &Vec::from_iter(settings.into_iter().map_while(|setting| setting)))
    }),
    one("com.microsoft.RotaryEmbedding", rotary),
    several("com.microsoft.GroupQueryAttention", grouped_attention),
];

fn plain(n: &Node, name: &str) -> Result<Val> {
    Ok(super::find(name).expect("it is a standard operator").translate(n)?.remove(0))
}

fn activated(n: &Node, x: &Val, settings: &[f64]) -> Result<Val> {
    match (n.text("activation", ""), settings) {
        ("", _) => Ok(x.clone()),
        ("Relu", _) => x.unary(Unary::Relu),
        ("Sigmoid", _) => x.sigmoid(),
        ("Tanh", _) => x.tanh(),
        ("Softplus", _) => softplus(x),
        ("Softsign", _) => softsign(x),
        ("HardSwish", _) => hard_sigmoid(x, 1.0 / 6.0, 0.5)?.times(x),
        ("Elu", &[alpha, ..]) => elu(x, alpha),
        ("LeakyRelu", &[alpha, ..]) => leaky(x, &x.like(alpha)),
        ("HardSigmoid", &[alpha, beta]) => hard_sigmoid(x, alpha, beta),
        ("Clip", &[least, greatest]) => x.at_least(least)?.at_most(greatest),
        (name, _) => Err(unsupported(format!("the activation `{name}` with these settings"))),
    }
}

/// `x` is `[batch, heads, length, width]`. The tables have a row for each position, and `places` one for each sequence.
fn turned(x: &Val, [cos, sin]: [Val; 2], places: &Val, is_interleaved: bool) -> Result<Val> {
    let half = cos.dims::<2>()?[1].clone();
    let [cos, sin] = [cos, sin].map(|table| table.gather(0, &places.with_rank(2)?)?.unsqueeze(&[1]));
    rotated(x, &half, [cos?, sin?], is_interleaved)
}

fn rotary(n: &Node) -> Result<Val> {
    let (given, places, tables) = (n.input(0)?, n.input(1)?, [n.input(2)?, n.input(3)?]);
    if n.flag("is_packed_batching") || n.float("scale", 1.0) != 1.0 {
        return Err(unsupported("a packed batch, or a scale"));
    }
    let width = tables[0].extent(-1)?.times(&int(2));
    let stated = n.int("rotary_embedding_dim", 0);
    require(stated == 0 || width == int(stated), "the tables do not have half of `rotary_embedding_dim`")?;
    let x = match (given.rank(), n.int("num_heads", 0)) {
        (4, _) => given.clone(),
        (_, 1..) => split_heads(&given, n.count("num_heads", None)?)?,
        _ => given.unmerge(2, &[given.dims::<3>()?[2].exact_div(&width), width])?.permute(&[0, 2, 1, 3])?,
    };
    let places = if places.rank() < 2 { places.reshape(&[])?.plus(n.emitter.arange(&x.shape[2])?)? } else { places };
    let y = turned(&x, tables, &places, n.flag("interleaved"))?;
    if given.rank() == 4 { Ok(y) } else { join_heads(&y) }
}

/// The cache grows by the new positions, and no sequence of the batch is padded.
fn grouped_attention(n: &Node) -> Result<Vec<Val>> {
    if n.int("smooth_softmax", 0) > 0 || n.flag("qk_output") {
        return Err(unsupported("a smooth softmax, or the scores as a result"));
    }
    let (heads, shared) = (n.count("num_heads", None)?, n.count("kv_num_heads", None)?);
    let (mut queries, mut keys, values) = match n.optional(1) {
        Some(keys) => {
            (split_heads(&n.input(0)?, heads)?, split_heads(&keys, shared)?, split_heads(&n.input(2)?, shared)?)
        }
        None => {
            let all = split_heads(&n.input(0)?, heads + 2 * shared)?;
            let part = |first: i64, count: i64| all.part(1, &int(first), &int(count));
            (part(0, heads)?, part(heads, shared)?, part(heads + shared, shared)?)
        }
    };
    let past = n.optional(3).map_or(Ok(Size::ZERO), |past| past.extent(2))?;
    let (total, places) = (past.plus(&queries.shape[2]), n.emitter.arange(&queries.shape[2])?.plus(&past)?);
    let is_whole = n.input(5)?.cast(I64)?.plus(1)?.equals(&total)?.and(n.input(6)?.cast(I64)?.equals(&total)?)?;
    n.emitter.check(&is_whole, "GroupQueryAttention: a sequence is padded, or the cache has spare room")?;
    let (is_interleaved, given_places) = (n.flag("rotary_interleaved"), n.optional(9));
    if n.flag("do_rotary") {
        if given_places.is_some() {
            return Err(unsupported("`position_ids`"));
        }
        let turn = |x: &Val| turned(x, [n.input(7)?, n.input(8)?], &places, is_interleaved);
        (queries, keys) = (turn(&queries)?, turn(&keys)?);
    }
    let remembered =
        |position, new: Val| n.emitter.concat(&Vec::from_iter(n.optional(position).into_iter().chain([new])), 2);
    let (keys, values) = (remembered(3, keys)?, remembered(4, values)?);
    let mut scores = scores(&queries, &keys, n.optional_float("scale").filter(|&scale| scale != 0.0))?;
    if let Some(cap) = n.optional_float("softcap").filter(|&cap| cap > 0.0) {
        scores = scores.over(cap)?.tanh()?.times(cap)?;
    }
    let behind = places.unsqueeze(&[1])?.minus(n.emitter.arange(&total)?)?;
    let is_seen = match n.int("local_window_size", -1) {
        ..0 => behind.from(0)?,
        window => behind.from(0)?.and(behind.below(window)?)?,
    };
    let weights = softmax(&scores.plus_any(n.optional(10))?.only_if(&is_seen, f64::NEG_INFINITY)?, 3)?;
    Ok(vec![join_heads(&weights.matmul(&share_heads(&values, &int(heads))?)?)?, keys, values])
}
