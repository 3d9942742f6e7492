//! Matrix products.

use crate::front::onnx::errors::Result;
use crate::front::onnx::node::{Node, Operator, one};
use crate::front::onnx::tensors::Val;

pub const OPERATORS: &[Operator] =
    &[one("MatMul", |n| n.input(0)?.matmul(&n.input(1)?)), one("Gemm", gemm), one("GroupedMatMul", grouped)];

pub fn turned(n: &Node, position: usize, flag: &str) -> Result<Val> {
    let x = n.input(position)?;
    if n.flag(flag) && x.rank() > 1 { x.transpose() } else { Ok(x) }
}

/// An integer is scaled as a real number.
fn scaled(x: &Val, factor: f64) -> Result<Val> {
    if x.dtype().is_float() || factor.fract() == 0.0 {
        return x.scaled(factor);
    }
    x.widened(crate::ir::DType::F64)?.times(factor)?.cast(x.element)
}

fn gemm(n: &Node) -> Result<Val> {
    let product = scaled(&turned(n, 0, "transA")?.matmul(&turned(n, 1, "transB")?)?, n.float("alpha", 1.0))?;
    let beta = n.float("beta", 1.0);
    product.plus_any(n.optional(2).filter(|_| beta != 0.0).map(|addend| scaled(&addend, beta)).transpose()?)
}

fn grouped(n: &Node) -> Result<Val> {
    let (x, weights, groups) = (n.input(0)?, turned(n, 1, "transB")?, n.input(2)?);
    x.dims::<2>().and(groups.dims::<2>()).and(weights.dims::<3>())?;
    let products = x.unsqueeze(&[1, 2])?.matmul(&weights.gather(0, &groups)?)?.squeeze(&[2])?;
    products.plus_any(n.optional(3).map(|bias| bias.gather(0, &groups)).transpose()?)
}
