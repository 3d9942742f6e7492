//! Regions of an image: sampled, or put back where they came from.

use super::scatters::scatter;
use super::window::{channels_last, channels_second, numbers, sides, spatial};
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::{Result, require, unsupported};
use crate::front::onnx::node::{Node, Operator, missing, one};
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{DimOp, Op, Reduction, Size};

pub const OPERATORS: &[Operator] = &[one("RoiAlign", align), one("Col2Im", fold), one("MaxUnpool", unpool)];

/// Along one axis of the image, by region, bin and sample.
struct Samples {
    /// The pixel on either side, with its weight.
    neighbours: [(Val, Val); 2],
    /// Regions may have fewer samples than there is room for.
    is_taken: Val,
    count: Val,
}

fn samples(n: &Node, extent: &Size, column: i64, bins: i64) -> Result<Samples> {
    let modes = if n.opset < 16 { ["output_half_pixel", "half_pixel"] } else { ["half_pixel", "output_half_pixel"] };
    let is_centred = n.choice("coordinate_transformation_mode", &modes)? == "half_pixel";
    let edge = |column: i64| {
        let edge = n.input(1)?.at(1, &int(column))?.times(n.float("spatial_scale", 1.0))?;
        edge.minus(if is_centred { 0.5 } else { 0.0 })?.unsqueeze(&[1, 2])
    };
    let (start, length) = (edge(column)?, edge(column + 2)?.minus(edge(column)?)?);
    let bin = if is_centred { length } else { length.at_least(1)? }.over(bins)?;
    let (count, most) = match n.int("sampling_ratio", 0) {
        ..=0 => (bin.ceil()?, bin.ceil()?.reduce(Reduction::Max, &[0], false)?.at_least(1)?.natural()?),
        ratio => (bin.like(ratio as f64).expand(&bin.shape)?, int(n.count("sampling_ratio", None)?)),
    };
    let steps = |count: &Size| n.emitter.arange(count)?.cast(bin.element);
    let offsets = steps(&most)?.plus(0.5)?.times(&bin)?.over(count.at_least(1)?)?;
    let (places, last) =
        (start.plus(steps(&int(bins))?.unsqueeze(&[1])?.times(&bin)?)?.plus(offsets)?, &extent.minus(&Size::ONE));
    let is_near = places.from(-1)?.and(places.up_to(extent)?)?;
    let inside = places.only_if(&is_near, 0)?.at_least(0)?.at_most(last)?;
    let (low, share) = (inside.cast(I64)?, inside.minus(inside.floor()?)?);
    let (near, far) = (share.like(1.0).minus(&share)?.only_if(&is_near, 0)?, share.only_if(&is_near, 0)?);
    let neighbours = [(low.clone(), near), (low.plus(1)?.at_most(last)?, far)];
    Ok(Samples { neighbours, is_taken: steps(&most)?.below(&count)?, count })
}

fn align(n: &Node) -> Result<Val> {
    let (x, images) = (n.input(0)?, n.input(2)?.cast(I64)?.along(0, 5)?);
    let [_, _, height, width] = n.input(1)?.dims::<2>().and(x.dims())?;
    let rows = samples(n, &height, 1, n.count("output_height", Some(1))?)?;
    let columns = samples(n, &width, 0, n.count("output_width", Some(1))?)?;
    // The axes are the region, the bin's row and column, the sample's row and column, and the channel.
    let (down, across) = (|x: &Val| x.unsqueeze(&[2, 4]), |x: &Val| x.unsqueeze(&[1, 3]));
    let (pixels, is_max) = (channels_last(&x)?.merge(0..3)?, n.choice("mode", &["avg", "max"])? == "max");
    let mut terms = Vec::new();
    for (row, row_weight) in &rows.neighbours {
        for (column, column_weight) in &columns.neighbours {
            let places = images.times(&height)?.plus(down(row)?)?.times(&width)?.plus(across(column)?)?;
            terms.push(
                down(row_weight)?.times(across(column_weight)?)?.unsqueeze(&[5])?.times(pixels.gather(0, &places)?)?,
            );
        }
    }
    let join = |a: Val, b: &Val| if is_max { a.at_least(b) } else { a.plus(b) };
    let values = terms[1..].iter().try_fold(terms[0].clone(), join)?;
    let is_taken = down(&rows.is_taken)?.and(across(&columns.is_taken)?)?.unsqueeze(&[5])?;
    let count = rows.count.at_least(0)?.times(columns.count.at_least(0)?)?.unsqueeze(&[3])?;
    channels_second(&if is_max {
        values
            .only_if(&is_taken, f64::NEG_INFINITY)?
            .reduce(Reduction::Max, &[3, 4], false)?
            .only_if(&count.above(0)?, 0)?
    } else {
        values.only_if(&is_taken, 0)?.sum(&[3, 4], false)?.over(count.at_least(1)?)?
    })
}

/// Blocks are added onto the padded image, whose margins are then cut off.
fn fold(n: &Node) -> Result<Val> {
    let (x, image, block) = (n.input(0)?, n.input(1)?.sizes()?, n.input(2)?.sizes()?);
    require(image.len() == block.len(), "the image and the block differ in rank")?;
    let ([batch, depth, _], (sides, _), rank) = (x.dims()?, sides(n, &block)?, image.len());
    let (mut places, mut padded) = (n.emitter.size(&Size::ZERO), Vec::new());
    for (axis, (side, extent)) in sides.iter().zip(&image).enumerate() {
        let length = extent.plus(&side.pads[0]).plus(&side.pads[1]);
        let count = length.minus(&side.span()).apply(DimOp::Div, &int(side.stride)).plus(&Size::ONE);
        let taps = n.emitter.arange(&side.taps)?.times(side.dilation)?.along(axis, 2 * rank)?;
        let starts = n.emitter.arange(&count)?.times(side.stride)?.along(rank + axis, 2 * rank)?;
        places = places.times(&length)?.plus(taps)?.plus(starts)?;
        padded.push(length);
    }
    let (places, front) = (places.flatten()?, [batch, depth.exact_div(&Size::product(&block))]);
    let zeros = x.like(0.0).expand(&[&[Size::product(&padded)], &front[..]].concat())?;
    let blocks = x.reshape(&[&front[..], &places.shape].concat())?.move_axis(2, 0)?;
    let sums =
        zeros.apply(Op::ScatterAdd { axis: 0 }, &[&places, &blocks], &[])?.move_axis(0, 2)?.unmerge(2, &padded)?;
    (0..rank).try_fold(sums, |sums, axis| sums.part(2 + axis, &sides[axis].pads[0], &image[axis]))
}

fn unpool(n: &Node) -> Result<Val> {
    let x = n.input(0)?;
    n.ints("kernel_shape").ok_or_else(|| missing("kernel_shape"))?;
    let taps = Vec::from_iter(numbers(n, "kernel_shape", spatial(&x)?.len(), 1)?.into_iter().map(int));
    let mut shape = x.shape.clone();
    for (extent, side) in shape[2..].iter_mut().zip(sides(n, &taps)?.0) {
        *extent = extent
            .minus(&Size::ONE)
            .times(&int(side.stride))
            .plus(&side.span())
            .minus(&side.pads[0])
            .minus(&side.pads[1]);
    }
    if let Some(wanted) = n.optional(2) {
        // ONNX's tests count the indices in the shape that follows from the window, and ONNX Runtime in this one.
        let agrees = wanted.cast(I64)?.equals(n.emitter.sizes(&shape))?;
        if agrees.reduce(Reduction::Min, &Vec::from_iter(0..agrees.rank()), false)?.as_number() == Some(0.0) {
            return Err(unsupported("an `output_shape` other than the one that the window gives"));
        }
        n.emitter.check(&agrees, "MaxUnpool: `output_shape` is not the one that the window gives")?;
    }
    let zeros = x.like(0.0).expand(&[Size::product(&shape)])?;
    scatter(&zeros, &n.input(1)?.flatten()?, &x.flatten()?, "none")?.reshape(&shape)
}
