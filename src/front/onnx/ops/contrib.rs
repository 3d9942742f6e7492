//! The fused operators that ONNX Runtime's optimiser leaves in a model.

use super::activations::{softmax, swish};
use super::attention::{join_heads, scores, split_heads};
use super::normalization::{layer, scaled_by_root_mean_square};
use super::products::turned;
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::{Result, invalid, unsupported};
use crate::front::onnx::node::{Node, Operator, missing, one, several};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{Size, Unary};

pub const OPERATORS: &[Operator] = &[
    one("com.microsoft.Gelu", |n| n.input(0)?.unary(Unary::Gelu)),
    one("com.microsoft.BiasGelu", |n| n.input(0)?.plus(n.input(1)?)?.unary(Unary::Gelu)),
    one("com.microsoft.FastGelu", |n| n.input(0)?.plus_any(n.optional(1))?.unary(Unary::GeluTanh)),
    one("com.microsoft.QuickGelu", |n| swish(&n.input(0)?, n.float("alpha", 1.702))),
    one("com.microsoft.FusedMatMul", fused_product),
    one("com.microsoft.Attention", packed_attention),
    one("com.microsoft.MultiHeadAttention", multi_head_attention),
    several("com.microsoft.EmbedLayerNormalization", embeddings),
    several("com.microsoft.SkipLayerNormalization", |n| {
        let sum = skipped(n, 4)?;
        Ok([layer(n, &sum, n.optional(2), n.optional(3))?, vec![sum]].concat())
    }),
    several("com.microsoft.SkipSimplifiedLayerNormalization", |n| {
        let sum = skipped(n, 3)?;
        if n.wants(1) || n.wants(2) {
            return Err(unsupported("an output of the statistics"));
        }
        Ok(vec![scaled_by_root_mean_square(n, &sum, &n.input(2)?)?, sum.clone(), sum.clone(), sum])
    }),
];

fn fused_product(n: &Node) -> Result<Val> {
    if n.flag("transBatchA") || n.flag("transBatchB") {
        return Err(unsupported("a transposed batch"));
    }
    turned(n, 0, "transA")?.matmul(&turned(n, 1, "transB")?)?.scaled(n.float("alpha", 1.0))
}

/// The default of these normalizations is not the standard's, which `layer` would take.
fn check_epsilon(n: &Node) -> Result<()> {
    n.optional_float("epsilon").map(drop).ok_or_else(|| missing("epsilon"))
}

/// The input of a normalization with a skip connection.
fn skipped(n: &Node, bias: usize) -> Result<Val> {
    check_epsilon(n)?;
    n.input(0)?.plus(n.input(1)?)?.plus_any(n.optional(bias))
}

fn embeddings(n: &Node) -> Result<Vec<Val>> {
    check_epsilon(n)?;
    n.ignore(&["mask_index_type"]);
    let words = n.input(0)?;
    let [batch, length] = words.dims()?;
    let places = n.optional(8).map_or_else(|| n.emitter.arange(&length), Ok)?;
    let segments = n.optional(1).zip(n.optional(4)).map(|(ids, table)| table.gather(0, &ids)).transpose()?;
    let sum = n.input(2)?.gather(0, &words)?.plus(n.input(3)?.gather(0, &places)?)?.plus_any(segments)?;
    let lengths = match n.optional(7) {
        Some(mask) => mask.dims::<2>().and_then(|_| mask.equals(1)?.cast(mask.element)?.sum(&[1], false))?,
        None => words.like(0.0).expand(&[batch])?,
    };
    Ok(vec![layer(n, &sum, n.optional(5), n.optional(6))?.remove(0), lengths, sum])
}

/// Self-attention, with the weights of the queries, the keys and the values side by side.
fn packed_attention(n: &Node) -> Result<Val> {
    let all = n.input(0)?.matmul(&n.input(1)?)?.plus_any(n.optional(2))?;
    let widths = match n.ints("qkv_hidden_sizes") {
        Some(&[queries, keys, values]) => [queries, keys, values].map(int),
        Some(_) => return Err(invalid("`qkv_hidden_sizes` must have three numbers")),
        None => std::array::repeat(all.dims::<3>()?[2].exact_div(&int(3))),
    };
    attend(n, thirds(&all, 2, &widths)?, n.optional(3), n.optional(5))
}

pub fn thirds(x: &Val, axis: usize, [a, b, c]: &[Size; 3]) -> Result<[Val; 3]> {
    Ok([x.part(axis, &Size::ZERO, a)?, x.part(axis, a, b)?, x.part(axis, &a.plus(b), c)?])
}

fn multi_head_attention(n: &Node) -> Result<Val> {
    let mut inputs = [n.input(0)?, n.input(1)?, n.input(2)?];
    if inputs.iter().any(|x| x.rank() != 3) {
        return Err(unsupported("a layout other than `[batch, length, width]`"));
    }
    if let Some(bias) = n.optional(3) {
        let biases = thirds(&bias, 0, &inputs.each_ref().map(|x| x.shape[2].clone()))?;
        for (x, bias) in inputs.iter_mut().zip(biases) {
            *x = x.plus(bias)?;
        }
    }
    attend(n, inputs, n.optional(4), n.optional(5))
}

/// The mask has a length for each sequence, or a 0 for each key that is padding.
pub fn attend(n: &Node, inputs: [Val; 3], mask: Option<Val>, bias: Option<Val>) -> Result<Val> {
    if n.flag("unidirectional") || n.flag("do_rotary") || n.flag("past_present_share_buffer") {
        return Err(unsupported("attention that is causal, rotary or cached"));
    }
    let (heads, penalty) = (n.count("num_heads", None)?, n.float("mask_filter_value", -10000.0));
    let [queries, keys, values] = inputs.map(|x| split_heads(&x, heads));
    let scale = n.optional_float("scale").filter(|&scale| scale != 0.0);
    let mut scores = scores(&queries?, &keys?, scale)?.plus_any(bias)?;
    if let Some(mask) = mask {
        let is_seen = match mask.rank() {
            1 => {
                let lengths = mask.cast(I64)?.reshape(&scores.shape[..1])?;
                scores.indices(3)?.below(lengths.along(0, 4)?)?
            }
            2 => mask.above(0)?.unsqueeze(&[1, 2])?,
            3 => mask.above(0)?.unsqueeze(&[1])?,
            _ => return Err(unsupported("a mask of this rank")),
        };
        scores = scores.plus(scores.like(0.0).only_if(&is_seen, penalty)?)?;
    }
    join_heads(&softmax(&scores, 3)?.matmul(&values?)?)
}
