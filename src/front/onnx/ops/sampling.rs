//! Images sampled at computed places.

use super::resize::cubic;
use super::window::{channels_last, channels_second, spatial};
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::{Result, require};
use crate::front::onnx::node::{Node, Operator, one};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::Size;

pub const OPERATORS: &[Operator] = &[one("GridSample", grid_sample), one("AffineGrid", affine_grid)];

/// Into the image, whose borders lie so far outside the centres of its outer pixels.
fn reflected(place: &Val, extent: &Size, margin: f64) -> Result<Val> {
    let period = place.like(2.0 * margin - 1.0).plus(extent)?.times(2)?;
    let phase = place.plus(margin)?.modulo(&period)?;
    phase.at_most(period.minus(&phase)?)?.minus(margin)?.only_if(&period.above(0)?, 0)
}

fn grid_sample(n: &Node) -> Result<Val> {
    let (x, grid) = (n.input(0)?, n.input(1)?);
    let extents = spatial(&x)?;
    let rank = extents.len();
    require(rank <= 3 && grid.rank() == x.rank(), "the grid must have the rank of the image, which is at most 5")?;
    let mode = n.choice("mode", &["linear", "bilinear", "nearest", "cubic", "bicubic"])?.trim_start_matches("bi");
    let padding = n.choice("padding_mode", &["zeros", "border", "reflection"])?;
    let margin = if n.flag("align_corners") { 0.0 } else { 0.5 };
    let grid = grid.wide();
    // Each corner has its row among the pixels of all images, its weight, and whether it lies inside.
    let batch = x.emitter.arange(&x.shape[0])?.along(0, rank + 1)?;
    let mut corners = vec![(batch, grid.like(1.0), grid.like(0.0).equals(0)?)];
    for (axis, extent) in extents.iter().enumerate() {
        let (last, width) = (&extent.minus(&Size::ONE), grid.like(2.0 * margin - 1.0).plus(extent)?);
        let padded = |place: &Val| match padding {
            "border" => place.at_least(0)?.at_most(last),
            "reflection" => reflected(place, extent, margin)?.at_least(0)?.at_most(last),
            _ => Ok(place.clone()),
        };
        let place =
            grid.at(rank + 1, &int((rank - 1 - axis) as i64))?.plus(1)?.times(width)?.times(0.5)?.minus(margin)?;
        let place = if mode == "cubic" { place } else { padded(&place)? };
        let mut next = Vec::new();
        for offset in match mode {
            "nearest" => 0..1,
            "linear" => 0..2,
            _ => -1..3,
        } {
            let tap = if mode == "nearest" { place.round()? } else { place.floor()?.plus(offset)? };
            let distance = tap.minus(&place)?.abs()?;
            let weight = match mode {
                "nearest" => grid.like(1.0),
                "linear" => grid.like(1.0).minus(distance)?,
                _ => cubic(&distance, -0.75)?,
            };
            let index = padded(&tap)?.round()?.cast(I64)?;
            let inside = index.at_least(0)?.at_most(last)?;
            for (row, share, is_inside) in &corners {
                next.push((
                    row.times(extent)?.plus(&inside)?,
                    share.times(&weight)?,
                    is_inside.and(inside.equals(&index)?)?,
                ));
            }
        }
        corners = next;
    }
    let pixels = channels_last(&x)?.merge(0..rank + 1)?;
    let pixels = if x.dtype().is_float() { pixels } else { pixels.cast(grid.element)? };
    let sum = corners.iter().try_fold(pixels.like(0.0), |sum, (row, weight, is_inside)| {
        let term = pixels.gather(0, row)?.times(weight.widened(pixels.dtype())?.unsqueeze(&[rank + 1])?)?;
        sum.plus(term.only_if(&is_inside.unsqueeze(&[rank + 1])?, 0)?)
    })?;
    channels_second(&sum)?.cast(x.element)
}

fn affine_grid(n: &Node) -> Result<Val> {
    let (matrices, shape) = (n.input(0)?, n.input(1)?.sizes()?);
    require(matches!(shape.len(), 4 | 5) && matrices.rank() == 3, "the grid must have two or three spatial axes")?;
    let (extents, margin) = (&shape[2..], if n.flag("align_corners") { 0.0 } else { 0.5 });
    let mut coordinates = Vec::new();
    for (axis, extent) in extents.iter().enumerate().rev() {
        let width = matrices.like(2.0 * margin - 1.0).plus(extent)?.at_least(1)?;
        let places = n.emitter.arange(extent)?.widened(matrices.dtype())?.plus(margin)?.times(2)?.over(width)?;
        coordinates.push(places.minus(1)?.along(axis, extents.len())?.expand(extents)?.flatten()?);
    }
    coordinates.push(matrices.like(1.0).expand(&[Size::product(extents)])?);
    n.emitter.stack(&coordinates, 1)?.matmul(&matrices.transpose()?)?.unmerge(1, extents)?.cast(matrices.element)
}
