//! The operators between a `DequantizeLinear` and a `QuantizeLinear`, computed from the integers.
//!
//! Each has been translated on floats already, which checks it. What nothing then reads of that is dead code.

use super::products::{can_convolve, can_multiply, convolve, matmul};
use super::real::UNBOUNDED;
use crate::front::onnx::element::F32;
use crate::front::onnx::errors::Result;
use crate::front::onnx::node::{Node, Operator};
use crate::front::onnx::tensors::{Known, Linear, Scaled, Val};
use crate::ir::{DType, Tensor};

/// A longer sum would repeat the work of each shorter one that is needed too.
const MAX_TERMS: usize = 3;

/// The results of a node, by way of integers if its inputs come from some.
pub fn through_integers(n: &Node, operator: &Operator, results: Vec<Val>) -> Result<Vec<Val>> {
    let notes = n.surroundings.known();
    let product = match operator.name {
        _ if results.first().is_none_or(|result| result.element != F32) => None,
        "Conv" => convolution(n)?,
        "MatMul" | "Gemm" => product(n)?,
        "Add" | "Relu" | "Clip" => {
            let linear = if operator.name == "Add" { sum(n)? } else { bounded(n, operator)? };
            linear.map(|linear| notes.add(results[0].clone(), &Known::Linear(linear))).transpose()?;
            None
        }
        "MaxPool" if n.wants(1) => None,
        "MaxPool" | "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Slice" | "Split" | "Gather" | "DepthToSpace"
        | "SpaceToDepth" => return Ok(moved(n, operator, 1)?.unwrap_or(results)),
        "Concat" => return Ok(moved(n, operator, n.inputs().len())?.unwrap_or(results)),
        _ => None,
    };
    product.map_or(Ok(results), |linear| Ok(vec![notes.add(linear.value()?, &Known::Linear(linear))?]))
}

fn scaled(n: &Node, position: usize) -> Result<Option<Scaled>> {
    let known = n.surroundings.known().get(&n.input(position)?)?;
    Ok(if let Some(Known::Scaled(scaled)) = known { Some(scaled) } else { None })
}

fn linear(n: &Node, position: usize) -> Result<Option<Linear>> {
    let x = n.input(position)?;
    Ok(match n.surroundings.known().get(&x)? {
        Some(Known::Scaled(scaled)) if scaled.integers.is_constant() => {
            Some(Linear { terms: Vec::new(), offset: x, bounds: UNBOUNDED })
        }
        Some(Known::Scaled(scaled)) => Some(scaled.linear()?),
        Some(Known::Linear(linear)) => Some(linear),
        Some(Known::Raised(_)) | None => {
            x.is_constant().then(|| Linear { terms: Vec::new(), offset: x, bounds: UNBOUNDED })
        }
    })
}

fn convolution(n: &Node) -> Result<Option<Linear>> {
    let Some((x, weights)) = scaled(n, 0)?.zip(scaled(n, 1)?).filter(|(x, w)| can_convolve(x, w)) else {
        return Ok(None);
    };
    let (sums, rank) = (convolve(n, &x, &weights)?, x.integers.rank());
    let bias = n.optional(2).map(|bias| bias.along(1, rank)).transpose()?;
    Ok(Some(Linear::new(sums, x.scale.times(weights.scale.along(1, rank)?)?, bias)))
}

fn product(n: &Node) -> Result<Option<Linear>> {
    let turned = |x: Scaled, flag| if n.flag(flag) && x.integers.rank() == 2 { x.permute(&[1, 0]) } else { Ok(x) };
    let Some((a, b)) = scaled(n, 0)?.zip(scaled(n, 1)?) else { return Ok(None) };
    let (a, b) = (turned(a, "transA")?, turned(b, "transB")?);
    if !can_multiply(&a, &b) {
        return Ok(None);
    }
    let (scale, beta) = (a.scale.times(&b.scale)?.scaled(n.float("alpha", 1.0))?, n.float("beta", 1.0));
    let bias = n.optional(2).filter(|_| beta != 0.0).map(|bias| bias.scaled(beta)).transpose()?;
    Ok(Some(Linear::new(matmul(&a, &b)?, scale, bias)))
}

fn sum(n: &Node) -> Result<Option<Linear>> {
    let fits = |(a, b): &(Linear, Linear)| {
        [a.bounds, b.bounds] == [UNBOUNDED; 2] && (1..=MAX_TERMS).contains(&(a.terms.len() + b.terms.len()))
    };
    linear(n, 0)?.zip(linear(n, 1)?).filter(fits).map(|(a, b)| a.plus(b)).transpose()
}

/// The operator itself tells what becomes of the bounds.
fn bounded(n: &Node, operator: &Operator) -> Result<Option<Linear>> {
    let Some(linear) = linear(n, 0)?.filter(|linear| !linear.terms.is_empty()) else { return Ok(None) };
    let mut inputs = n.inputs();
    let ends = Tensor::from_elements(DType::F32, vec![2], linear.bounds.map(|bound| (bound as f32).into()));
    if inputs[1..].iter().flatten().any(|bound| bound.as_number().is_none_or(f64::is_nan)) {
        return Ok(None);
    }
    inputs[0] = Some(n.emitter.constant(ends, F32));
    let ends = n.translate_as(operator, inputs)?[0].tensor();
    Ok(ends.map(|ends| Linear { bounds: [0, 1].map(|end| ends.get(end).as_f64()), ..linear }))
}

/// An operator that only picks among the elements of its first `count` inputs picks among the integers instead.
fn moved(n: &Node, operator: &Operator, count: usize) -> Result<Option<Vec<Val>>> {
    let (mut inputs, mut common) = (n.inputs(), None::<Scaled>);
    for (position, input) in inputs[..count].iter_mut().enumerate() {
        let Some(own) = scaled(n, position)?.filter(Scaled::is_uniform) else { return Ok(None) };
        let first = common.get_or_insert_with(|| own.clone());
        if own.numbers().is_none() || (own.numbers(), own.integers.element) != (first.numbers(), first.integers.element)
        {
            return Ok(None);
        }
        *input = Some(own.integers);
    }
    let Some(common) = common else { return Ok(None) };
    let real = |integers: Val| {
        let scaled = Scaled { integers, ..common.clone() };
        n.surroundings.known().add(scaled.value()?, &Known::Scaled(scaled))
    };
    n.translate_as(operator, inputs)?.into_iter().map(real).collect::<Result<_>>().map(Some)
}
