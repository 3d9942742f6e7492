//! Tensors that are made from nothing but attributes and sizes.

use crate::front::onnx::element::{Element, F32, F64, I32, I64};
use crate::front::onnx::errors::{Result, require};
use crate::front::onnx::node::{Node, Operator, missing, one};
use crate::front::onnx::tensors::{Val, fixed, int};
use crate::ir::{DType, Op, Size, Tensor};

pub const OPERATORS: &[Operator] = &[
    one("Constant", constant),
    one("ConstantOfShape", |n| {
        n.tensor("value")?.unwrap_or(n.emitter.number(0.0, F32)).reshape(&[])?.filled(&n.input(0)?.sizes()?)
    }),
    one("Range", range),
    one("EyeLike", eye),
    one("OneHot", one_hot),
    one("RandomUniform", |n| uniform(n, F32, &given_shape(n)?)),
    one("RandomNormal", |n| normal(n, F32, &given_shape(n)?)),
    one("RandomUniformLike", |n| uniform(n, n.input(0)?.element, &n.input(0)?.shape)),
    one("RandomNormalLike", |n| normal(n, n.input(0)?.element, &n.input(0)?.shape)),
    one("Bernoulli", bernoulli),
    one("Multinomial", multinomial),
];

pub fn floats(n: &Node, values: &[f32]) -> Val {
    let elements = values.iter().map(|&value| value.into());
    n.emitter.constant(Tensor::from_elements(DType::F32, vec![values.len() as i64], elements), F32)
}

fn constant(n: &Node) -> Result<Val> {
    let plain = (n.optional_float("value_float").map(|value| n.emitter.number(value, F32)))
        .or(n.optional_int("value_int").map(|value| n.emitter.size(&int(value))))
        .or(n.floats("value_floats").map(|values| floats(n, values)))
        .or(n.ints("value_ints").map(|values| n.emitter.integers(values)));
    let value = n.tensor("value")?.or(plain);
    n.check_all_was_read().and_then(|()| value.ok_or_else(|| missing("value")))
}

fn range(n: &Node) -> Result<Val> {
    n.ignore(&["stash_type"]);
    let scalar = |position| n.input(position)?.wide().reshape(&[]);
    let (start, limit, delta) = (scalar(0)?, scalar(1)?, scalar(2)?);
    let (distance, step) = if start.dtype().is_float() {
        (limit.minus(&start)?.cast(F64)?.over(delta.cast(F64)?)?.ceil()?.size()?, Size::ONE)
    } else {
        (limit.size()?.minus(&start.size()?), delta.size()?)
    };
    let count = match step.constant() {
        Some(1..) => distance.ceil_div(&step),
        Some(..=-1) => Size::ZERO.minus(&distance).ceil_div(&Size::ZERO.minus(&step)),
        _ => Size::ZERO.minus(&Size::ZERO.minus(&distance).apply(crate::ir::DimOp::Div, &step)),
    };
    let count = if n.emitter.is_natural(&count) { count } else { count.at_least_zero() };
    let mut values = n.emitter.arange(&count)?.cast(start.element)?;
    if delta.as_number() != Some(1.0) {
        values = values.times(delta)?;
    }
    if start.as_number() == Some(0.0) { values } else { values.plus(start)? }.cast(n.input(0)?.element)
}

fn eye(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    x.dims::<2>()?;
    x.indices(1)?.minus(x.indices(0)?)?.equals(n.int("k", 0))?.cast(n.element("dtype", x.element)?)
}

fn one_hot(n: &Node) -> Result<Val> {
    let (mut indices, depth, values) = (n.input(0)?.cast(I64)?, n.input(1)?.natural()?, n.input(2)?.flatten()?);
    let axis = Val::axis_among(n.int("axis", -1), indices.rank() + 1)?;
    if n.opset >= 11 {
        indices = indices.wrapped(&depth)?;
    }
    let is_on = indices.unsqueeze(&[axis])?.equals(n.emitter.arange(&depth)?.along(axis, indices.rank() + 1)?)?;
    values.at(0, &int(1))?.only_if(&is_on, values.at(0, &int(0))?)
}

fn given_shape(n: &Node) -> Result<Vec<Size>> {
    Ok(n.ints("shape").ok_or_else(|| missing("shape"))?.iter().copied().map(int).collect())
}

pub fn draw(n: &Node, is_normal: bool, element: Element, shape: &[Size]) -> Result<Val> {
    require(element.carrier().is_float(), "a draw must have a float type")?;
    let given = n.optional_float("seed").map(|seed| seed.to_bits() as i64).or(n.optional_int("seed"));
    let seed = n.emitter.computed(n.emitter.next_seed(given)?, I64);
    let (dtype, extents) = (element.carrier(), fixed(shape));
    let op = if is_normal { Op::Randn { dtype, shape: extents } } else { Op::Rand { dtype, shape: extents } };
    n.emitter.apply(op, &[&seed], shape, element)
}

fn uniform(n: &Node, element: Element, shape: &[Size]) -> Result<Val> {
    let low = n.float("low", 0.0);
    draw(n, false, n.element("dtype", element)?, shape)?.scaled(n.float("high", 1.0) - low)?.plus(low)
}

fn normal(n: &Node, element: Element, shape: &[Size]) -> Result<Val> {
    draw(n, true, n.element("dtype", element)?, shape)?.scaled(n.float("scale", 1.0))?.plus(n.float("mean", 0.0))
}

fn bernoulli(n: &Node) -> Result<Val> {
    let chance = n.input(0)?;
    draw(n, false, chance.element, &chance.shape)?.below(&chance)?.cast(n.element("dtype", chance.element)?)
}

/// A sample is the number of classes whose running chance it exceeds.
fn multinomial(n: &Node) -> Result<Val> {
    let (logits, count) = (n.input(0)?.cast(F64)?, int(n.count("sample_size", Some(1))?));
    let [batch, classes] = logits.dims()?;
    let running = super::activations::softmax(&logits, 1)?.apply(Op::CumSum { axis: 1, reverse: false }, &[], &[])?;
    let is_past = draw(n, false, F64, &[batch, count])?.unsqueeze(&[2])?.from(running.unsqueeze(&[1])?)?;
    is_past.cast(I64)?.sum(&[2], false)?.at_most(&classes.minus(&Size::ONE))?.cast(n.element("dtype", I32)?)
}
