//! `Resize`, one axis at a time. Positions are computed in `f64`, and fold when the sizes are fixed.

use super::creation::floats;
use crate::front::onnx::element::{F32, F64, I64};
use crate::front::onnx::errors::{Result, invalid, require};
use crate::front::onnx::node::{Node, Operator, one};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{DimOp, Reduction, Size};

pub const OPERATORS: &[Operator] = &[one("Resize", resize), one("Upsample", resize)];

const TRANSFORMS: [&str; 7] = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];

struct Method {
    mode: &'static str,
    transform: &'static str,
    rounding: &'static str,
    cubic: f64,
    antialias: bool,
    excludes_outside: bool,
    beyond: f64,
}

/// What happens to one axis.
struct Change {
    axis: usize,
    count: Size,
    scale: Val,
    /// The count before it was rounded.
    length: Val,
    region: [Val; 2],
}

fn resize(n: &Node) -> Result<Val> {
    let (x, is_old) = (n.input(0)?, n.opset < 11);
    let method = Method {
        mode: n.choice("mode", &["nearest", "linear", "cubic"])?,
        transform: if is_old { "asymmetric" } else { n.choice("coordinate_transformation_mode", &TRANSFORMS)? },
        rounding: if is_old {
            "old"
        } else {
            n.choice("nearest_mode", &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])?
        },
        cubic: n.float("cubic_coeff_a", -0.75),
        antialias: n.flag("antialias"),
        excludes_outside: n.flag("exclude_outside"),
        beyond: n.float("extrapolation_value", 0.0),
    };
    let is_real = method.mode != "nearest" && !x.dtype().is_float();
    let mut y = if is_real { x.cast(F64)? } else { x.clone() };
    let is_identity = |change: &Change| change.scale.as_number() == Some(1.0) && !method.transform.starts_with("tf_");
    for change in changes(n, &x, &method)?.iter().filter(|change| !is_identity(change)) {
        y = method.resample(&y, change)?;
    }
    if is_real {
        y.round()?.at_least(x.element.range()[0])?.at_most(x.element.range()[1])?.cast(x.element)
    } else {
        Ok(y)
    }
}

fn changes(n: &Node, x: &Val, method: &Method) -> Result<Vec<Change>> {
    let given = |position| n.optional(position).filter(|list| list.count() != Size::ZERO);
    let axes = n.ints("axes").map_or_else(|| (0..x.rank() as i64).collect(), <[i64]>::to_vec);
    let real = |size: &Size| n.emitter.size(size).cast(F64);
    let (region, scales, sizes) = match n.opset {
        ..11 => (None, n.floats("scales").map(|scales| floats(n, scales)).or(given(1)), None),
        _ => (given(1).filter(|_| method.transform == "tf_crop_and_resize"), given(2), given(3)),
    };
    let list = sizes.as_ref().or(scales.as_ref()).ok_or_else(|| invalid("there must be scales or sizes"))?;
    require(list.shape == [int(axes.len() as i64)], "there must be a scale or a size for each axis")?;
    let mut changes = Vec::new();
    for (nth, &axis) in axes.iter().enumerate() {
        let (axis, given) = (x.axis(axis)?, list.at(0, &int(nth as i64))?);
        let extent = &x.shape[axis];
        let (count, scale) = if sizes.is_some() {
            let count = given.size()?;
            (
                count.clone(),
                if count == *extent { n.emitter.number(1.0, F64) } else { real(&count)?.over(real(extent)?)? },
            )
        } else {
            (scaled(extent, &given)?, given.cast(F64)?)
        };
        let length = if sizes.is_some() { real(&count)? } else { scale.times(extent)? };
        let end = |at: usize, default| {
            region.as_ref().map_or(Ok(scale.like(default)), |all| all.at(0, &int(at as i64))?.cast(F64))
        };
        changes.push(Change { axis, count, length, region: [end(nth, 0.0)?, end(axes.len() + nth, 1.0)?], scale });
    }
    let policy = n.choice("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])?;
    if policy != "stretch" && sizes.is_some() {
        let all = n.emitter.stack(&Vec::from_iter(changes.iter().map(|change| change.scale.clone())), 0)?;
        let scale = all.reduce(if policy == "not_larger" { Reduction::Min } else { Reduction::Max }, &[0], false)?;
        for change in &mut changes {
            change.length = scale.times(&x.shape[change.axis])?;
            (change.count, change.scale) = (change.length.plus(0.5)?.floor()?.natural()?, scale.clone());
        }
    }
    Ok(changes)
}

/// The extent times the scale, rounded down. With a scale such as 2 or 0.25, that is still a formula.
fn scaled(extent: &Size, scale: &Val) -> Result<Size> {
    match scale.as_number().map(|scale| scale * 256.0) {
        Some(parts) if parts.fract() == 0.0 && (1.0..1e9).contains(&parts) => {
            let twos = (parts as i64).trailing_zeros().min(8);
            Ok(extent.times(&int(parts as i64 >> twos)).apply(DimOp::Div, &int(256 >> twos)))
        }
        _ => scale.cast(F32)?.times(extent)?.floor()?.natural(),
    }
}

impl Method {
    /// Where in the input each element of the result lies.
    fn places(&self, extent: &Size, Change { count, scale, length, region, .. }: &Change) -> Result<Val> {
        let (steps, last) = (scale.emitter.arange(count)?.cast(F64)?, &extent.minus(&Size::ONE));
        let (centred, gaps) = (steps.plus(0.5)?.over(scale)?, steps.like(-1.0).plus(count)?);
        let has_many = gaps.above(0)?;
        match self.transform {
            "half_pixel" => centred.minus(0.5),
            "pytorch_half_pixel" => centred.minus(0.5)?.only_if(&has_many, 0),
            "tf_half_pixel_for_nn" => Ok(centred),
            "asymmetric" => steps.over(scale),
            "align_corners" => steps.times(last)?.over(&gaps)?.only_if(&has_many, 0),
            "half_pixel_symmetric" => {
                centred.minus(0.5)?.plus(length.minus(count)?.over(length)?.times(extent)?.times(0.5)?)
            }
            _ => {
                let width = region[1].minus(&region[0])?.times(last)?;
                let offsets = steps.times(&width)?.over(&gaps)?.only_if(&has_many, width.times(0.5)?)?;
                offsets.plus(region[0].times(last)?)
            }
        }
    }

    fn resample(&self, x: &Val, change: &Change) -> Result<Val> {
        let (axis, extent) = (change.axis, &x.shape[change.axis]);
        let (places, last) = (self.places(extent, change)?, &extent.minus(&Size::ONE));
        let clamped = |places: &Val| places.cast(I64)?.at_least(0)?.at_most(last);
        let y = if self.mode == "nearest" {
            let nearest = match self.rounding {
                "round_prefer_floor" => places.minus(0.5)?.ceil()?,
                "round_prefer_ceil" => places.plus(0.5)?.floor()?,
                "ceil" => places.ceil()?,
                "floor" => places.floor()?,
                _ => places.floor()?.unless(&change.scale.below(1)?, places.ceil()?)?,
            };
            x.gather(axis, &clamped(&nearest)?)?
        } else {
            let (taps, weights) = self.taps(&places, &change.scale, extent)?;
            let weights = weights.widened(x.dtype())?;
            let term = |nth| {
                let picked = x.gather(axis, &clamped(&taps.at(1, &int(nth))?)?)?;
                picked.times(weights.at(1, &int(nth))?.along(axis, x.rank())?)
            };
            match taps.shape[1].constant() {
                Some(count @ 1..=4) => (1..count).try_fold(term(0)?, |sum, nth| sum.plus(term(nth)?))?,
                _ => {
                    let weights = weights.unsqueeze(&Vec::from_iter(2..x.rank() + 1 - axis))?;
                    x.gather(axis, &clamped(&taps)?)?.times(weights)?.sum(&[axis + 1], false)?
                }
            }
        };
        if self.transform != "tf_crop_and_resize" {
            return Ok(y);
        }
        y.unless(&places.below(0)?.or(places.above(last)?)?.along(axis, x.rank())?, self.beyond)
    }

    /// For each place, the positions around it and their weights. Antialiasing widens the filter of a reduction.
    fn taps(&self, places: &Val, scale: &Val, extent: &Size) -> Result<(Val, Val)> {
        let (places, squeeze) =
            (places.unsqueeze(&[1])?, if self.antialias { scale.at_most(1)? } else { scale.like(1.0) });
        let reach = scale.like(if self.mode == "linear" { 1.0 } else { 2.0 }).over(&squeeze)?.ceil()?.natural()?;
        let offsets = scale.emitter.arange(&reach.times(&int(2)))?.plus(1)?.minus(&reach)?.cast(F64)?;
        let taps = places.floor()?.plus(offsets)?;
        let distance = taps.minus(&places)?.abs()?.times(squeeze)?;
        let mut weights = if self.mode == "linear" {
            scale.like(1.0).minus(&distance)?.at_least(0)?
        } else {
            cubic(&distance, self.cubic)?
        };
        if self.excludes_outside {
            weights = weights.only_if(&taps.from(0)?.and(taps.below(extent)?)?, 0)?;
        }
        if self.excludes_outside || self.antialias {
            weights = weights.over(weights.sum(&[1], true)?)?;
        }
        Ok((taps, weights))
    }
}

/// Keys's kernel, whose slope at 1 is `a`.
pub fn cubic(distance: &Val, a: f64) -> Result<Val> {
    let near = distance.times(a + 2.0)?.minus(a + 3.0)?.times(distance.squared()?)?.plus(1)?;
    let far = distance.minus(1)?.times(distance.minus(2)?.squared()?)?.times(a)?;
    near.only_if(&distance.up_to(1)?, far)?.only_if(&distance.below(2)?, 0)
}
