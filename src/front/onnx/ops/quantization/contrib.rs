//! The operators that ONNX Runtime's quantizer and optimiser write.

use super::real::{simplest, to_bytes};
use super::{blocks, dequantize, operand, products, quantize, quantize_dynamically, requantized};
use crate::front::onnx::element::F32;
use crate::front::onnx::errors::{Result, require, unsupported};
use crate::front::onnx::node::{Node, Operator, one};
use crate::front::onnx::ops::activations::softmax;
use crate::front::onnx::ops::contrib::{attend, thirds};
use crate::front::onnx::ops::find;
use crate::front::onnx::ops::window::{channels_last, channels_second};
use crate::front::onnx::tensors::{Linear, Scaled, Val, int};

pub const OPERATORS: &[Operator] = &[
    one("com.microsoft.QuantizeLinear", quantize),
    one("com.microsoft.DequantizeLinear", dequantize),
    one("com.microsoft.QLinearAdd", |n| {
        requantized(n, &triple(n, 0)?.linear()?.plus(triple(n, 3)?.linear()?)?, 6, n.input(0)?.element)
    }),
    one("com.microsoft.QLinearMul", |n| bytes(n, &real(n, 0)?.times(real(n, 3)?)?, 6, 0)),
    one("com.microsoft.QLinearSigmoid", |n| on_reals(n, "Sigmoid")),
    one("com.microsoft.QLinearLeakyRelu", |n| on_reals(n, "LeakyRelu")),
    one("com.microsoft.QLinearAveragePool", |n| on_reals(n, "AveragePool")),
    one("com.microsoft.QLinearGlobalAveragePool", |n| on_reals(n, "GlobalAveragePool")),
    one("com.microsoft.QLinearSoftmax", linear_softmax),
    one("com.microsoft.QLinearWhere", |n| bytes(n, &real(n, 1)?.only_if(&n.input(0)?, real(n, 4)?)?, 7, 1)),
    one("com.microsoft.QLinearConcat", |n| {
        let part = |first: usize| bytes(n, &real(n, first)?, 0, 1).map(Some);
        as_operator(n, "Concat", (2..n.inputs().len()).step_by(3).map(part).collect::<Result<_>>()?)
    }),
    one("com.microsoft.QGemm", gemm),
    one("com.microsoft.DynamicQuantizeMatMul", |n| {
        let [integers, scale, zero] = quantize_dynamically(n, &n.input(0)?)?;
        let a = Scaled::new(n, integers, Some(scale), Some(zero))?;
        product(&a, &operand(n, 1, Some(2), 3)?, n.optional(4))
    }),
    one("com.microsoft.MatMulIntegerToFloat", |n| {
        product(&operand(n, 0, Some(2), 4)?, &operand(n, 1, Some(3), 5)?, n.optional(6))?.cast(n.input(2)?.element)
    }),
    one("com.microsoft.QAttention", |n| {
        let all = product(&operand(n, 0, Some(3), 6)?, &operand(n, 1, Some(4), 7)?, n.optional(2))?;
        let widths = std::array::repeat(all.dims::<3>()?[2].exact_div(&int(3)));
        attend(n, thirds(&all, 2, &widths)?, n.optional(5), None)?.cast(n.input(3)?.element)
    }),
    one("com.microsoft.MatMulNBits", blocks::matmul),
];

/// An input with its scale and its zero point behind it.
fn triple(n: &Node, first: usize) -> Result<Scaled> {
    operand(n, first, Some(first + 1), first + 2)
}

fn real(n: &Node, first: usize) -> Result<Val> {
    triple(n, first)?.value()
}

/// In the scale at one position and the zero point behind it, and with the type of the input at another.
fn bytes(n: &Node, x: &Val, scale: usize, like: usize) -> Result<Val> {
    let to = n.input(like)?.element;
    require(super::is_byte(to), "it takes integers of 8 bits")?;
    to_bytes(n, &x.over(simplest(n.input(scale)?)?)?, n.optional(scale + 1), to)
}

fn as_operator(n: &Node, name: &str, inputs: Vec<Option<Val>>) -> Result<Val> {
    Ok(n.translate_as(find(name).ok_or_else(|| unsupported(name))?, inputs)?.remove(0))
}

fn on_reals(n: &Node, name: &str) -> Result<Val> {
    let (x, is_turned) = (real(n, 0)?, n.flag("channels_last"));
    require(!is_turned || x.rank() >= 3, "an image has a batch, channels and at least one more axis")?;
    let y = as_operator(n, name, vec![Some(if is_turned { channels_second(&x)? } else { x })])?;
    bytes(n, &if is_turned { channels_last(&y)? } else { y }, 3, 0)
}

fn linear_softmax(n: &Node) -> Result<Val> {
    let x = real(n, 0)?;
    let axis = x.axis(n.int("axis", -1))?;
    let rows = if n.required("opset")? < 13 { x.merge(axis..x.rank())? } else { x.clone() };
    bytes(n, &softmax(&rows, axis)?.reshape(&x.shape)?, 3, 0)
}

fn product(a: &Scaled, b: &Scaled, bias: Option<Val>) -> Result<Val> {
    let bias = bias.map(|bias| bias.cast(F32)).transpose()?;
    Linear::new(products::matmul(a, b)?, a.scale.times(&b.scale)?, bias).value()
}

fn gemm(n: &Node) -> Result<Val> {
    let turned = |first: usize, flag: &str| {
        let x = triple(n, first)?;
        x.integers.dims::<2>()?;
        Ok::<_, crate::diagnostics::Diagnostic>(if n.flag(flag) {
            Scaled { integers: x.integers.transpose()?, ..x }
        } else {
            x
        })
    };
    let (a, b) = (turned(0, "transA")?, turned(3, "transB")?);
    let scale = a.scale.times(&b.scale)?.scaled(n.float("alpha", 1.0))?;
    let sums = Linear::new(products::matmul(&a, &b)?.plus_any(n.optional(6))?, scale, None);
    match n.optional(8) {
        Some(zero) => requantized(n, &sums, 7, zero.element),
        None => sums.value(),
    }
}
