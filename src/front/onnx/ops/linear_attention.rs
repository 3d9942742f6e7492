//! Attention as a recurrence over a matrix for each head.

use super::attention::{join_heads, share_heads, split_heads};
use crate::front::onnx::errors::Result;
use crate::front::onnx::node::{Node, Operator, several};
use crate::front::onnx::tensors::{Step, Val, int};
use crate::ir::Size;

pub const OPERATORS: &[Operator] = &[several("LinearAttention", linear_attention)];

fn linear_attention(n: &Node) -> Result<Vec<Val>> {
    n.ignore(&["chunk_size"]);
    let rule = n.choice("update_rule", &["gated_delta", "linear", "gated", "delta"])?;
    let (query_heads, key_heads) = (n.count("q_num_heads", None)?, n.count("kv_num_heads", None)?);
    let heads = if n.flag("v_num_heads") { n.count("v_num_heads", None)? } else { key_heads };
    let split = |position, heads| split_heads(&n.input(position)?.wide(), heads);
    let queries = share_heads(&split(0, query_heads)?, &int(query_heads.max(heads)))?;
    let (keys, values) = (share_heads(&split(1, key_heads)?, &int(heads))?, split(2, heads)?);
    let decays = rule.starts_with("gated").then(|| split(4, heads)?.exp()).transpose()?;
    let rates = rule.ends_with("delta").then(|| n.input(5)?.wide().permute(&[0, 2, 1])?.unsqueeze(&[3])).transpose()?;
    let [batch, _, length, width] = keys.dims()?;
    let shape = [batch.clone(), int(heads), width.clone(), values.shape[3].clone()];
    let row = [batch, queries.shape[1].clone(), values.shape[3].clone()];
    let initial = n.optional(3).map_or(Ok(keys.like(0.0)), |past| past.widened(keys.dtype()))?.expand(&shape)?;
    let turn = |time: &Size, carried: &[Val]| {
        let now = |x: &Val| x.part(2, time, &Size::ONE);
        let (mut state, key, mut value) = (carried[0].clone(), now(&keys)?, now(&values)?);
        if let Some(decays) = &decays {
            state = state.times(now(decays)?.transpose()?)?;
        }
        if let Some(rates) = &rates {
            value = value.minus(key.matmul(&state)?)?.times(now(rates)?)?;
        }
        state = state.plus(key.transpose()?.times(value)?)?.expand(&shape)?;
        let mut rows = vec![now(&queries)?.matmul(&share_heads(&state, &queries.shape[1])?)?.reshape(&row)?];
        rows.extend(n.wants(2).then(|| state.clone()));
        Ok(Step { carried: vec![state], rows })
    };
    let results = n.emitter.repeat(&length, false, &[initial], &turn)?;
    let y = join_heads(&results[1].move_axis(0, 2)?)?;
    let y = match n.float("scale", 0.0) {
        0.0 => y.over(y.like(0.0).plus(&width)?.sqrt()?)?,
        scale => y.times(scale)?,
    };
    let (element, of_state) = (n.input(0)?.element, n.optional(3).unwrap_or(n.input(0)?).element);
    let states = results.get(2).map(|states| states.move_axis(0, 1)?.cast(of_state));
    [y.cast(element), results[0].cast(of_state)].into_iter().chain(states).collect()
}
