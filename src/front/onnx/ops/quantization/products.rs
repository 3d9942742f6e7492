//! Products of bytes with zero points. The bytes are multiplied as they are, and the zero points' share is taken off:
//!
//! `sum((a - za) * (b - zb)) = sum(a * b) - za * sum(b - zb) - zb * sum(a)`

use super::real::{flipped, is_byte, is_signed, is_zero};
use crate::front::onnx::element::{Element, I32};
use crate::front::onnx::errors::Result;
use crate::front::onnx::node::Node;
use crate::front::onnx::ops::convolution::swept;
use crate::front::onnx::ops::window::{Side, channels_last, channels_second, sides_over, spatial};
use crate::front::onnx::tensors::{Scaled, Val, int};
use crate::ir::{DType, Op, Size, Tensor};

/// Constant weights become signed, which every target multiplies most quickly.
fn signed(weights: &Scaled) -> Result<[Val; 2]> {
    let Scaled { integers, zero, .. } = weights;
    if integers.is_constant() && !is_signed(integers.element) {
        return Ok([flipped(integers)?, zero.minus(128)?]);
    }
    Ok([integers.clone(), zero.clone()])
}

fn words(bytes: &Val) -> Result<Val> {
    bytes.unfolded()?.cast(I32)
}

/// The sum of `b - zero` down each column of signed constants or of any others, with the axis kept.
fn column_sums(b: &Val, zero: &Val) -> Result<Val> {
    let sums = match b.tensor().filter(|tensor| tensor.shape().len() == 2 && tensor.element_count() > 0) {
        Some(tensor) => {
            let mut sums = vec![0i32; tensor.shape()[1] as usize];
            for row in tensor.bytes().chunks(sums.len()) {
                sums.iter_mut().zip(row).for_each(|(sum, &byte)| *sum = sum.wrapping_add(i32::from(byte as i8)));
            }
            let shape = vec![1, tensor.shape()[1]];
            b.emitter.constant(Tensor::from_elements(DType::I32, shape, sums.into_iter().map(Into::into)), I32)
        }
        None => words(b)?.sum(&[b.rank() - 2], true)?,
    };
    if is_zero(zero) { Ok(sums) } else { sums.minus(zero.times(&b.extent(-2)?)?) }
}

fn centred(x: &Scaled) -> Result<Val> {
    x.integers.cast(I32)?.minus(&x.zero)
}

/// Whether [`matmul`] multiplies bytes, and leaves the scales a factor of the result.
pub fn can_multiply(a: &Scaled, b: &Scaled) -> bool {
    [a, b].iter().all(|x| is_byte(x.integers.element) && x.integers.rank() >= 2)
        && a.is_uniform_along(a.integers.rank() - 1)
        && b.is_uniform_along(b.integers.rank() - 2)
}

/// The product of the integers less their zero points.
pub fn matmul(a: &Scaled, b: &Scaled) -> Result<Val> {
    if !can_multiply(a, b) {
        return centred(a)?.matmul(&centred(b)?);
    }
    let (rows, [weights, zero]) = (words(&a.integers)?, signed(b)?);
    let mut sums = rows.matmul(&words(&weights)?)?;
    if !is_zero(&a.zero) {
        sums = sums.minus(a.zero.times(column_sums(&weights, &zero)?)?)?;
    }
    if is_zero(&zero) { Ok(sums) } else { sums.minus(rows.sum(&[rows.rank() - 1], true)?.times(zero)?) }
}

pub fn can_convolve(x: &Scaled, weights: &Scaled) -> bool {
    [x, weights].iter().all(|x| is_byte(x.integers.element))
        && x.is_uniform()
        && (1..weights.integers.rank()).all(|axis| weights.is_uniform_along(axis))
}

/// The convolution of the integers less their zero points. It needs [`can_convolve`].
pub fn convolve(n: &Node, x: &Scaled, weights: &Scaled) -> Result<Val> {
    n.ignore(&["kernel_shape"]);
    let (mut sides, groups) = (sides_over(n, &x.integers, spatial(&weights.integers)?)?, n.count("group", Some(1))?);
    let (image, rank) = (padded(x, &mut sides)?.cast(I32)?, x.integers.rank());
    // Into the order that the IR has a filter in, and back, so that a constant is transposed now.
    let order = Vec::from_iter((2..rank).chain([1, 0]));
    let [filter, zero] = signed(&weights.permute(&order)?)?;
    let (mut sums, zero) = (swept(&image, &words(&filter)?.unpermute(&order)?, &sides, groups)?, zero.flatten()?);
    if !is_zero(&x.zero) {
        let totals = column_sums(&filter.merge(0..rank - 1)?, &zero)?;
        sums = sums.minus(x.zero.times(totals)?.along(1, rank)?)?;
    }
    if is_zero(&zero) {
        return Ok(sums);
    }
    let (features, mut shape) = (&filter.shape[rank - 1], filter.shape.clone());
    shape[rank - 1] = int(groups);
    let ones = words(&n.emitter.number(1.0, Element::Native(DType::I8)).expand(&shape)?)?;
    let mut windows = swept(&image, &ones.unpermute(&order)?, &sides, groups)?;
    if groups > 1 && *features != int(groups) {
        windows = windows.gather(1, &n.emitter.arange(features)?.over(&features.exact_div(&int(groups)))?)?;
    }
    sums.minus(windows.times(zero.along(1, rank)?)?)
}

/// An image is padded with its zero point. Unless that is 0, the padding moves from the sides into the image.
fn padded(x: &Scaled, sides: &mut [Side]) -> Result<Val> {
    let has_fixed_pads = sides.iter().all(|side| side.fixed_pads().is_some());
    if (is_zero(&x.zero) && has_fixed_pads) || sides.iter().all(|side| side.fixed_pads() == Some([0, 0])) {
        return x.integers.unfolded();
    }
    let (image, emitter) = (channels_last(&x.integers)?, &x.integers.emitter);
    let (mut shape, mut operands) = (image.shape.clone(), vec![image.clone()]);
    for (extent, side) in shape[1..].iter_mut().zip(sides.iter_mut()) {
        let [front, back] = std::mem::replace(&mut side.pads, [int(0), int(0)]);
        *extent = extent.plus(&front).plus(&back);
        operands.extend([emitter.size(&front), emitter.size(&Size::ONE)]);
    }
    let (zeros, axes) = (x.zero.cast(image.element)?.expand(&shape)?.unfolded()?, (1..=sides.len()).collect());
    channels_second(&zeros.apply(Op::UpdateSlice { axes }, &Vec::from_iter(&operands), &[])?)
}
