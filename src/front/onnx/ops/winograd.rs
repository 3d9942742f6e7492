//! Winograd's convolution. Along each axis, a tile of the image and the filter are polynomials, whose values at a few
//! points are multiplied. That takes up to four times fewer products.
//!
//! The choice depends on the model's shapes alone. Filters are transformed in each call, so they are stored as they are.

use super::window::Side;
use crate::front::onnx::errors::Result;
use crate::front::onnx::tensors::{Val, int};
use crate::ir::{DType, Op, Size};

/// The points are 0, each of these with both signs, and infinity. Those of a row keep the rounding errors least.
const POINTS: [&[f64]; 3] = [&[1.0], &[0.625, 1.5], &[0.5, 1.0, 2.0]];
/// The errors of two axes multiply.
const MAX_POINTS_IN_A_TILE: i64 = 36;
/// The products that take as long as an element's trip to the second-level cache, and to the third.
const NEAR_TRIP: f64 = 4.0;
const FAR_TRIP: f64 = 8.0;
/// Only a clear gain is worth the rounding.
const MAX_SHARE_OF_COST: f64 = 0.8;
/// Layers have about so many pixels for each pair of channels, which stands in for an extent that is dynamic.
const USUAL_WORK: f64 = (1 << 23) as f64;
/// Filters of so many features are read where they lie.
const FEATURES_AT_A_TIME: [i64; 2] = [64, 32];

/// How one axis is tiled.
#[derive(Clone, Copy)]
struct Tiling<'a> {
    side: &'a Side,
    taps: i64,
    points: &'static [f64],
}

/// The convolution of a channels-last image, if this way is quicker. Strides and groups are 1.
pub fn convolution(image: &Val, filter: &Val, sides: &[Side]) -> Result<Option<Val>> {
    let Some((tilings, features)) = choose(image, filter, sides) else { return Ok(None) };
    let rank = tilings.len();
    let width = FEATURES_AT_A_TIME.into_iter().find(|width| features % width == 0).unwrap_or(features);
    let mut filter =
        stored(&filter.unmerge(rank + 1, &[int(features / width), int(width)])?.move_axis(rank + 1, rank)?)?;
    let mut tiles = stored(image)?;
    // Each axis becomes its tiles and the phases of its dilation, and puts its points in front.
    for (nth, tiling) in tilings.iter().enumerate() {
        let taps = (0..tiling.taps).map(|tap| filter.at(nth, &int(tap))).collect::<Result<Vec<_>>>()?;
        filter = image.emitter.stack(&tiling.of_filter(&taps)?, 0)?;
        tiles = image.emitter.stack(&tiling.of_image(&tiling.samples(&tiles, 3 * nth + 1)?)?, 0)?;
    }
    let filter = filter.unsqueeze(&Vec::from_iter(rank + 1..3 * rank + 1))?;
    let products = tiles.unsqueeze(&[rank])?.matmul(&filter)?;
    let mut y = stored(&products.move_axis(rank, products.rank() - 2)?)?;
    for (nth, tiling) in tilings.iter().enumerate().rev() {
        let values = (0..tiling.size()).map(|point| y.at(0, &int(point))).collect::<Result<Vec<_>>>()?;
        y = image.emitter.stack(&tiling.of_products(&values)?, 3 * nth + 2)?;
    }
    let extents = (0..rank).map(|nth| Size::product(&y.shape[3 * nth + 1..][..3]));
    y = y.reshape(&Vec::from_iter([y.shape[0].clone()].into_iter().chain(extents).chain([int(features)])))?;
    let cropped = |y: Val, nth: usize| y.part(nth + 1, &Size::ZERO, &tilings[nth].positions(&image.shape[nth + 1]));
    (0..rank).try_fold(y, cropped).map(Some)
}

/// In the order of its axes, and as no constant, so that nothing larger is made of it at compile time.
fn stored(x: &Val) -> Result<Val> {
    Ok(x.emitter.computed(x.shaped()?, x.element))
}

/// Also gives the number of features.
fn choose<'a>(image: &Val, filter: &Val, sides: &'a [Side]) -> Option<(Vec<Tiling<'a>>, i64)> {
    let rank = sides.len();
    let shape = filter.shape.iter().map(Size::constant).collect::<Option<Vec<_>>>()?;
    let (taps, &[channels, features]) = shape.split_at_checked(rank)? else { return None };
    let is_plain = |side: &Side| side.stride == 1 && side.fixed_pads().is_some();
    let are_single = [image, filter].iter().all(|x| x.dtype() == DType::F32 && !x.element.is_narrow());
    if !are_single || !sides.iter().all(is_plain) || image.shape[rank + 1] != int(channels) {
        return None;
    }
    let (pairs, lanes) = (channels as f64 * features as f64, (channels + features) as f64);
    let usual = (1..rank).fold(USUAL_WORK / pairs, |pixels, _| pixels.sqrt()).round();
    let share_of_cost = |tilings: &[Tiling]| {
        let (mut pixels, mut tiles, mut points) = (1.0, 1.0, 1.0);
        for (tiling, extent) in tilings.iter().zip(&image.shape[1..]) {
            let positions = tiling.positions(extent).constant().map_or(usual, |positions| positions.max(0) as f64);
            let (dilation, step) = (tiling.side.dilation as f64, tiling.step() as f64);
            (pixels, tiles) = (pixels * positions, tiles * (positions / step).ceil() * dilation);
            points *= tiling.size() as f64;
        }
        let trips =
            3.0 * (points * (pairs * FAR_TRIP + tiles * lanes * NEAR_TRIP) + pixels * features as f64 * FAR_TRIP);
        (tiles * points * pairs + trips) / (pixels * pairs * taps.iter().product::<i64>() as f64)
    };
    let tiled = |points| Vec::from_iter(sides.iter().zip(taps).map(|(side, &taps)| Tiling { side, taps, points }));
    let fit = |tilings: &Vec<Tiling>| {
        tilings.iter().all(|tiling| (2..tiling.size()).contains(&tiling.taps))
            && tilings.iter().map(|tiling| tiling.size()).fold(1, i64::saturating_mul) <= MAX_POINTS_IN_A_TILE
    };
    let costed = POINTS.into_iter().map(tiled).filter(fit).map(|tilings| (share_of_cost(&tilings), tilings));
    let best = costed.filter(|(share, _)| *share <= MAX_SHARE_OF_COST).min_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, tilings)| (tilings, features))
}

impl Tiling<'_> {
    /// The points, and as many samples in a tile.
    fn size(self) -> i64 {
        2 * self.points.len() as i64 + 2
    }

    /// The results of a tile.
    fn results(self) -> i64 {
        self.size() + 1 - self.taps
    }

    fn step(self) -> i64 {
        self.results() * self.side.dilation
    }

    fn positions(self, extent: &Size) -> Size {
        extent.plus(&self.side.pads[0]).plus(&self.side.pads[1]).minus(&self.side.span()).plus(&Size::ONE)
    }

    /// Each sample of all tiles, with zeros beyond the image.
    fn samples(self, x: &Val, axis: usize) -> Result<Vec<Val>> {
        let (emitter, extent, dilation) = (&x.emitter, &x.shape[axis], self.side.dilation);
        let counts = [int(self.size()), self.positions(extent).ceil_div(&int(self.step())), int(dilation)];
        let along = |nth: usize, step: i64| emitter.arange(&counts[nth])?.times(step)?.along(nth, 3);
        let places = along(0, dilation)?.minus(&self.side.pads[0])?.plus(along(2, 1)?)?.plus(along(1, self.step())?)?;
        let inside = places.at_least(0)?.at_most(&extent.minus(&Size::ONE))?;
        let (all, exist) = (x.gather(axis, &inside)?, inside.equals(&places)?);
        let sample = |nth: i64| {
            let exists = exist.at(0, &int(nth))?.unsqueeze(&Vec::from_iter(2..x.rank() + 1 - axis))?;
            all.at(axis, &int(nth))?.only_if(&exists, 0)
        };
        (0..self.size()).map(sample).collect()
    }

    /// The coefficients of the polynomial that is 0 at all finite points but `skipped`, the lowest first.
    fn vanishing(self, skipped: Option<f64>) -> Vec<f64> {
        let roots = self.points.iter().flat_map(|&point| [point, -point]).chain([0.0]);
        roots.filter(|&root| Some(root) != skipped).fold(vec![1.0], |old, root| {
            let (raised, same) = ([&[0.0], &old[..]].concat(), [&old[..], &[0.0]].concat());
            raised.iter().zip(same).map(|(raised, same)| raised - root * same).collect()
        })
    }

    /// A value for each point. At a negative one, the odd terms of its twin change their sign.
    fn at_points(self, terms: &[Val], factors: impl Fn(Option<f64>) -> Vec<f64>) -> Result<Vec<Val>> {
        let mut values = vec![weighted(factors(Some(0.0)).into_iter().zip(terms))?];
        for &point in self.points {
            let half = |parity: usize| weighted(factors(Some(point)).into_iter().zip(terms).skip(parity).step_by(2));
            let (even, odd) = (half(0)?, half(1)?);
            values.extend([even.plus(&odd)?, even.minus(&odd)?]);
        }
        values.push(weighted(factors(None).into_iter().zip(terms))?);
        Ok(values)
    }

    fn of_image(self, samples: &[Val]) -> Result<Vec<Val>> {
        self.at_points(samples, |point| self.vanishing(point))
    }

    fn of_filter(self, taps: &[Val]) -> Result<Vec<Val>> {
        self.at_points(taps, |point| {
            let Some(point) = point else { return (0..self.taps).map(|tap| f64::from(tap + 1 == self.taps)).collect() };
            let scale = self.vanishing(Some(point)).into_iter().rfold(0.0, |value, factor| value * point + factor);
            (0..self.taps).map(|tap| power(point, tap) / scale).collect()
        })
    }

    fn of_products(self, values: &[Val]) -> Result<Vec<Val>> {
        let (first, last, twins) = (&values[0], &values[values.len() - 1], values[1..].as_chunks().0);
        let halves = twins.iter().map(|[a, b]| Ok([a.plus(b)?, a.minus(b)?])).collect::<Result<Vec<_>>>()?;
        let result = |nth: i64| {
            let ends = [(f64::from(nth == 0), first), (f64::from(nth + 1 == self.results()), last)];
            let inner = self.points.iter().zip(&halves).map(|(&point, it)| (power(point, nth), &it[nth as usize % 2]));
            weighted(ends.into_iter().chain(inner))
        };
        (0..self.results()).map(result).collect()
    }
}

/// Exact for the points.
fn power(point: f64, exponent: i64) -> f64 {
    (0..exponent).map(|_| point).product()
}

/// Some factor is not 0.
fn weighted<'a>(terms: impl Iterator<Item = (f64, &'a Val)>) -> Result<Val> {
    let mut terms = Vec::from_iter(terms.filter(|&(factor, _)| factor != 0.0));
    terms.sort_by_key(|&(factor, _)| factor != 1.0);
    terms[1..].iter().try_fold(terms[0].1.scaled(terms[0].0)?, |sum, &(factor, term)| match factor {
        1.0 => sum.plus(term),
        _ => term.emitter.elementwise(Op::Fma, &[term, &term.like(factor), &sum], term.element),
    })
}
