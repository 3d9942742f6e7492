//! Convolutions. Each transposes its image and its result, and the transposes of adjacent layers cancel.

use super::activations::swish;
use super::padding::padded;
use super::window::{Side, channels_last, channels_second, numbers, sides, sides_over, spatial};
use crate::front::onnx::errors::{Result, require};
use crate::front::onnx::node::{Node, Operator, one, several};
use crate::front::onnx::tensors::{Val, fixed, int};
use crate::ir::{Op, Size, Window};

pub const OPERATORS: &[Operator] = &[
    one("Conv", |n| biased(&convolve(n, &n.input(0)?, &n.input(1)?)?, n.optional(2))),
    one("ConvTranspose", |n| biased(&transposed(n)?, n.optional(2))),
    several("CausalConvWithState", causal),
];

pub fn biased(y: &Val, bias: Option<Val>) -> Result<Val> {
    y.plus_any(bias.map(|bias| bias.along(1, y.rank())).transpose()?)
}

/// Pads that are not fixed are left out.
fn window(sides: &[Side], groups: i64) -> Window {
    Window {
        strides: sides.iter().map(|side| side.stride as usize).collect(),
        dilations: sides.iter().map(|side| side.dilation as usize).collect(),
        same: false,
        pads: sides.iter().flat_map(|side| side.fixed_pads().unwrap_or_default()).map(|pad| pad as usize).collect(),
        groups: groups as usize,
    }
}

/// From `[features, channels, taps...]` to `[taps..., channels, features]`.
fn filter(weights: &Val) -> Result<Val> {
    weights.permute(&Vec::from_iter((2..weights.rank()).chain([1, 0])))
}

pub fn swept(x: &Val, weights: &Val, sides: &[Side], groups: i64) -> Result<Val> {
    let mut image = channels_last(x)?;
    if groups == 1
        && let Some(y) = super::winograd::convolution(&image, &filter(weights)?, sides)?
    {
        return channels_second(&y);
    }
    for (axis, side) in sides.iter().enumerate().filter(|(_, side)| side.fixed_pads().is_none()) {
        image = image.pad(1 + axis, &side.pads[0], &side.pads[1], &x.like(0.0))?;
    }
    channels_second(&image.apply(Op::Conv { window: window(sides, groups) }, &[&filter(weights)?], &[])?)
}

fn convolve(n: &Node, x: &Val, weights: &Val) -> Result<Val> {
    n.ignore(&["kernel_shape"]);
    swept(x, weights, &sides_over(n, x, spatial(weights)?)?, n.count("group", Some(1))?)
}

fn transposed(n: &Node) -> Result<Val> {
    n.ignore(&["kernel_shape"]);
    let (x, weights) = (n.input(0)?, n.input(1)?);
    let extents = spatial(&x)?;
    require(weights.rank() == x.rank(), "the weights do not have the rank of the image")?;
    let ((mut sides, same), extra) = (sides(n, spatial(&weights)?)?, numbers(n, "output_padding", extents.len(), 0)?);
    let wanted = n.ints("output_shape").map(|shape| &shape[shape.len().saturating_sub(extents.len())..]);
    require(wanted.is_none_or(|wanted| wanted.len() == extents.len()), "`output_shape` needs a size for each axis")?;
    let (mut sizes, mut margins) = (Vec::new(), Vec::new());
    for (axis, side) in sides.iter_mut().enumerate() {
        let reach = extents[axis].minus(&Size::ONE).times(&int(side.stride)).plus(&side.span());
        let whole = reach.plus(&int(extra[axis]));
        let automatic = same.map(|_| extents[axis].times(&int(side.stride)));
        if let Some(size) = wanted.map(|wanted| int(wanted[axis])).or(automatic) {
            // What the taps do not reach lies behind them.
            side.share(&whole.minus(&size).at_least_zero(), same == Some(true));
            side.pads[1] = whole.minus(&size).minus(&side.pads[0]);
        }
        // The op itself cuts off what it can, and adds less than a stride.
        let mut margin = [Size::ZERO.minus(&side.pads[0]), int(extra[axis]).minus(&side.pads[1])];
        if side.fixed_pads().is_some() && extra[axis] < side.stride {
            sizes.push(reach.plus(&margin[0]).plus(&margin[1]));
            margin = [int(0), int(0)];
        } else {
            side.pads = [int(0), int(0)];
            sizes.push(reach);
        }
        margins.push(margin);
    }
    let op = Op::ConvTranspose { window: window(&sides, n.count("group", Some(1))?), sizes: fixed(&sizes) };
    let mut y = channels_last(&x)?.apply(op, &[&filter(&weights)?], &sizes)?;
    for (axis, [front, back]) in margins.iter().enumerate() {
        y = padded(&y, 1 + axis, [front, back], &x.like(0.0))?;
    }
    channels_second(&y)
}

fn causal(n: &Node) -> Result<Vec<Val>> {
    let (x, weights, dilation) = (n.input(0)?, n.input(1)?, n.count("dilation", Some(1))?);
    let ([batch, _, length], [channels, _, taps]) = (x.dims()?, weights.dims()?);
    // One more sample behind keeps the window inside when there is no input.
    let side = Side { taps, stride: 1, dilation, pads: [int(0), int(1)] };
    let memory = side.span().minus(&Size::ONE);
    let past = n.optional(3).map_or_else(|| x.like(0.0).expand(&[batch, channels.clone(), memory.clone()]), Ok)?;
    let samples = n.emitter.concat(&[past, x], 2)?;
    require(channels.constant().is_some_and(|channels| channels > 0), "the number of channels must be fixed")?;
    let y = swept(&samples, &weights, &[side], channels.constant().unwrap_or(1))?.part(2, &Size::ZERO, &length)?;
    let y = biased(&y, n.optional(2))?;
    let y = if n.choice("activation", &["none", "silu", "swish"])? == "none" { y } else { swish(&y, 1.0)? };
    Ok(vec![y, samples.part(2, &length, &memory)?])
}
