//! The scalers and linear models of `ai.onnx.ml`.

use super::activations::softmax;
use super::creation::floats;
use crate::front::onnx::element::{F32, F64};
use crate::front::onnx::errors::{Result, require, unsupported};
use crate::front::onnx::node::{Node, Operator, missing, one, several};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{Op, Reduction, Size};

pub const OPERATORS: &[Operator] = &[
    one("ai.onnx.ml.Scaler", |n| n.input(0)?.cast(F32)?.minus(list(n, "offset")?)?.times(list(n, "scale")?)),
    one("ai.onnx.ml.Binarizer", |n| n.input(0)?.cast(F64)?.above(n.float("threshold", 0.0))?.cast(n.input(0)?.element)),
    one("ai.onnx.ml.Normalizer", normalize),
    one("ai.onnx.ml.Imputer", |n| {
        let (x, hole) = (n.input(0)?, n.float("replaced_value_float", 0.0));
        x.unless(
            &if hole.is_nan() { x.differs(&x)? } else { x.equals(hole)? },
            list(n, "imputed_value_floats")?.cast(x.element)?,
        )
    }),
    // The scores stay a tensor, with a column for each label.
    one("ai.onnx.ml.ZipMap", |n| labels(n, "classlabels_int64s").and(n.input(0))),
    one("ai.onnx.ml.ArrayFeatureExtractor", |n| {
        let x = n.input(0)?.with_rank(2)?;
        x.gather(x.rank() - 1, &n.input(1)?.flatten()?)
    }),
    one("ai.onnx.ml.LinearRegressor", |n| transformed(n, &linear(n, &int(n.count("targets", Some(1))?))?)),
    several("ai.onnx.ml.LinearClassifier", classify),
];

fn list(n: &Node, name: &str) -> Result<Val> {
    n.floats(name).map(|values| floats(n, values)).ok_or_else(|| missing(name))
}

fn normalize(n: &Node) -> Result<Val> {
    let x = n.input(0)?.cast(F32)?;
    let last = [x.axis(-1)?];
    let norm = match n.choice("norm", &["MAX", "L1", "L2"])? {
        "MAX" => x.reduce(Reduction::Max, &last, true)?,
        "L1" => x.abs()?.sum(&last, true)?,
        _ => x.squared()?.sum(&last, true)?.sqrt()?,
    };
    x.over(&norm)?.unless(&norm.equals(0)?, &x)
}

/// One row for each sample.
pub fn samples(n: &Node) -> Result<Val> {
    let x = n.input(0)?.with_rank(2)?;
    x.dims::<2>().map(|_| x)
}

fn linear(n: &Node, targets: &Size) -> Result<Val> {
    let coefficients = list(n, "coefficients")?;
    let weights = coefficients.reshape(&[targets.clone(), coefficients.count().exact_div(targets)])?;
    samples(n)?.cast(F32)?.matmul(&weights.transpose()?)?.plus_any(list(n, "intercepts").ok())
}

pub fn transformed(n: &Node, scores: &Val) -> Result<Val> {
    match n.choice("post_transform", &["NONE", "LOGISTIC", "SOFTMAX"])? {
        "NONE" => Ok(scores.clone()),
        _ if scores.shape[1] == Size::ONE => Err(unsupported("a `post_transform` of a single score")),
        "LOGISTIC" => scores.sigmoid(),
        _ => softmax(scores, 1),
    }
}

pub fn labels(n: &Node, name: &str) -> Result<Val> {
    Ok(n.emitter.integers(n.ints(name).ok_or_else(|| unsupported("a classifier whose labels are no integers"))?))
}

fn classify(n: &Node) -> Result<Vec<Val>> {
    n.ignore(&["multi_class"]);
    let labels = labels(n, "classlabels_ints")?;
    require(list(n, "intercepts")?.shape == labels.shape, "there must be an intercept for each class")?;
    let scores = linear(n, &labels.count())?;
    Ok(vec![labels.gather(0, &scores.positions(Op::ArgMax { axis: 1 }, &[])?)?, transformed(n, &scores)?])
}
