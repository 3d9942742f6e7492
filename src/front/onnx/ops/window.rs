//! The attributes that convolutions and pools share. The IR has the channels last, and ONNX has them second.

use crate::front::onnx::errors::{Result, invalid, require};
use crate::front::onnx::node::Node;
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{DimOp, MAX_WINDOW_ATTRIBUTE, Size};

/// How a window moves along one spatial axis.
pub struct Side {
    pub taps: Size,
    pub stride: i64,
    pub dilation: i64,
    pub pads: [Size; 2],
}

impl Side {
    pub fn span(&self) -> Size {
        crate::ir::span(&self.taps, self.dilation as usize)
    }

    pub fn fixed_pads(&self) -> Option<[i64; 2]> {
        Some([self.pads[0].constant()?, self.pads[1].constant()?]).filter(|pads| pads.iter().all(|&pad| pad >= 0))
    }

    /// Deals padding out to both ends. An odd element goes behind if `upper`, and else in front.
    pub fn share(&mut self, total: &Size, upper: bool) {
        let half = total.apply(DimOp::Div, &int(2));
        self.pads = if upper { [half.clone(), total.minus(&half)] } else { [total.minus(&half), half] };
    }
}

/// An attribute with so many numbers, none below `least`.
pub fn numbers(n: &Node, name: &str, count: usize, least: i64) -> Result<Vec<i64>> {
    let given = n.ints(name).filter(|given| !given.is_empty()).map_or_else(|| vec![least; count], <[i64]>::to_vec);
    let fits = given.len() == count && given.iter().all(|number| (least..=MAX_WINDOW_ATTRIBUTE).contains(number));
    if fits { Ok(given) } else { Err(invalid(format!("`{name}` must have {count} numbers from {least} to 2^30"))) }
}

pub fn spatial(x: &Val) -> Result<&[Size]> {
    require(x.rank() >= 3, "an image has a batch, channels and at least one more axis").map(|()| &x.shape[2..])
}

/// With the explicit pads, and if they are automatic, whether that is `SAME_UPPER`.
pub fn sides(n: &Node, taps: &[Size]) -> Result<(Vec<Side>, Option<bool>)> {
    let rank = taps.len();
    let (strides, dilations) = (numbers(n, "strides", rank, 1)?, numbers(n, "dilations", rank, 1)?);
    let (pads, mode) =
        (numbers(n, "pads", 2 * rank, 0)?, n.choice("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])?);
    let side = |axis: usize| Side {
        taps: taps[axis].clone(),
        stride: strides[axis],
        dilation: dilations[axis],
        pads: [axis, rank + axis].map(|at| int(if mode == "NOTSET" { pads[at] } else { 0 })),
    };
    Ok(((0..rank).map(side).collect(), mode.starts_with("SAME").then_some(mode == "SAME_UPPER")))
}

/// Those of a window that moves over `x`.
pub fn sides_over(n: &Node, x: &Val, taps: &[Size]) -> Result<Vec<Side>> {
    require(spatial(x)?.len() == taps.len(), "the window does not have the rank of the image")?;
    let (mut sides, same) = sides(n, taps)?;
    for (side, extent) in sides.iter_mut().zip(spatial(x)?) {
        let Some(upper) = same else { break };
        let last = extent.ceil_div(&int(side.stride)).minus(&Size::ONE).times(&int(side.stride));
        side.share(&last.plus(&side.span()).minus(extent).at_least_zero(), upper);
    }
    Ok(sides)
}

pub fn channels_last(x: &Val) -> Result<Val> {
    x.move_axis(1, x.rank() - 1)
}

pub fn channels_second(x: &Val) -> Result<Val> {
    x.move_axis(x.rank() - 1, 1)
}
