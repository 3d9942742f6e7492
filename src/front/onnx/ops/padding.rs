//! Margins that are added or cut off.

use crate::front::onnx::errors::{Result, require};
use crate::front::onnx::node::{Node, Operator, missing, one};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{DimOp, Size};

pub const OPERATORS: &[Operator] = &[one("Pad", pad), one("CenterCropPad", center)];

fn pad(n: &Node) -> Result<Val> {
    let (mut x, pads) = (n.input(0)?, n.list("pads", 1).ok_or_else(|| missing("pads"))?.sizes()?);
    let mode = n.choice("mode", &["constant", "reflect", "edge", "wrap"])?;
    let default = x.like(n.float("value", 0.0));
    let fill = n.optional(2).filter(|fill| fill.count() != Size::ZERO).unwrap_or(default).reshape(&[])?;
    let axes = n.fixed(3)?.unwrap_or_else(|| (0..x.rank() as i64).collect());
    require(pads.len() == 2 * axes.len(), "there must be two pads for each axis")?;
    for (nth, &axis) in axes.iter().enumerate() {
        let axis = x.axis(axis)?;
        let pads = [&pads[nth], &pads[axes.len() + nth]];
        let [before, behind] = pads.map(|pad| added(&x, pad));
        x = if mode == "constant" || [&before, &behind] == [&Size::ZERO; 2] {
            padded(&x, axis, pads, &fill)?
        } else {
            let [front, back] = [before.minus(pads[0]), behind.minus(pads[1])];
            let kept = x.part(axis, &front, &x.shape[axis].minus(&front).minus(&back))?;
            let extent = &kept.shape[axis];
            let places = n.emitter.arange(&extent.plus(&before).plus(&behind))?.minus(&before)?;
            kept.gather(axis, &folded(&places, extent, mode)?)?
        };
    }
    Ok(x)
}

fn added(x: &Val, pad: &Size) -> Size {
    if x.emitter.is_natural(pad) { pad.clone() } else { pad.at_least_zero() }
}

/// A negative pad cuts off, which may take some of the other side's margin too.
pub fn padded(x: &Val, axis: usize, pads: [&Size; 2], fill: &Val) -> Result<Val> {
    let [before, behind] = pads.map(|pad| added(x, pad));
    let length = x.shape[axis].plus(pads[0]).plus(pads[1]);
    x.pad(axis, &before, &behind, fill)?.part(axis, &before.minus(pads[0]), &length)
}

/// The position inside an axis that one outside it stands for.
fn folded(places: &Val, extent: &Size, mode: &str) -> Result<Val> {
    let last = extent.minus(&Size::ONE);
    match mode {
        "edge" => places.at_least(0)?.at_most(&last),
        "wrap" => places.modulo(extent),
        _ => {
            let period = places.emitter.size(&last).times(2)?.at_least(1)?;
            let phase = places.modulo(&period)?;
            phase.at_most(period.minus(&phase)?)
        }
    }
}

fn center(n: &Node) -> Result<Val> {
    let (mut x, sizes) = (n.input(0)?, n.input(1)?.sizes()?);
    let axes = n.ints("axes").map_or_else(|| (0..x.rank() as i64).collect(), <[i64]>::to_vec);
    require(axes.len() == sizes.len(), "there must be a size for each axis")?;
    for (axis, size) in axes.into_iter().zip(&sizes) {
        let axis = x.axis(axis)?;
        let growth = size.minus(&x.shape[axis]);
        let half = |size: Size| size.at_least_zero().apply(DimOp::Div, &int(2));
        let front = half(growth.clone()).minus(&half(Size::ZERO.minus(&growth)));
        x = padded(&x, axis, [&front, &growth.minus(&front)], &x.like(0.0))?;
    }
    Ok(x)
}
