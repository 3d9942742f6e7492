//! Pools. The IR's own take one or two axes with no dilation. Any other goes one axis at a time.

use super::window::{Side, channels_last, channels_second, numbers, sides_over, spatial};
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::{Result, require, unsupported};
use crate::front::onnx::node::{Node, Operator, missing, one, several};
use crate::front::onnx::tensors::{Val, int, lesser};
use crate::ir::{DimOp, Op, Padding, Pool, Reduction, Size};

pub const OPERATORS: &[Operator] = &[
    several("MaxPool", max_pool),
    one("AveragePool", average_pool),
    one("LpPool", |n| norm(n, |powers| Windows::new(n, powers)?.sums(powers))),
    one("GlobalMaxPool", |n| globally(&n.input(0)?, Reduction::Max)),
    one("GlobalAveragePool", |n| globally(&n.input(0)?, Reduction::Mean)),
    one("GlobalLpPool", |n| norm(n, |powers| globally(powers, Reduction::Sum))),
];

fn globally(x: &Val, kind: Reduction) -> Result<Val> {
    x.reduce(kind, &Vec::from_iter(2..x.rank()), true)
}

fn norm(n: &Node, sum: impl Fn(&Val) -> Result<Val>) -> Result<Val> {
    match n.count("p", Some(2))? as f64 {
        2.0 => sum(&n.input(0)?.squared()?)?.sqrt(),
        power => sum(&n.input(0)?.abs()?.pow(power)?)?.pow(1.0 / power),
    }
}

struct Windows {
    sides: Vec<Side>,
    /// By spatial axis, the number of positions.
    counts: Vec<Size>,
}

impl Windows {
    fn new(n: &Node, x: &Val) -> Result<Windows> {
        n.ints("kernel_shape").ok_or_else(|| missing("kernel_shape"))?;
        let taps = Vec::from_iter(numbers(n, "kernel_shape", spatial(x)?.len(), 1)?.into_iter().map(int));
        let (sides, rounds_up) = (sides_over(n, x, &taps)?, n.flag("ceil_mode"));
        let count = |(side, extent): (&Side, &Size)| {
            let (stride, end) = (int(side.stride), extent.plus(&side.pads[0]));
            let slack = end.plus(&side.pads[1]).minus(&side.span());
            if !rounds_up {
                return slack.apply(DimOp::Div, &stride).plus(&Size::ONE);
            }
            // No window starts in the padding behind the image.
            lesser(&slack, &end.minus(&stride)).ceil_div(&stride).plus(&Size::ONE)
        };
        let counts = Vec::from_iter(sides.iter().zip(spatial(x)?).map(count));
        require(!counts.iter().any(|count| Size::ZERO.exceeds(count)), "the window is larger than the padded image")?;
        Ok(Windows { sides, counts })
    }

    /// The IR's pool, which leaves the padding out.
    fn planar(&self, x: &Val, op: fn(Pool) -> Op) -> Option<Result<Val>> {
        let (mut window, mut strides, mut pads) = ([1; 2], [1; 2], [[0; 2]; 2]);
        let first = 2usize.checked_sub(self.sides.len())?;
        for (axis, (side, count)) in self.sides.iter().zip(&self.counts).enumerate() {
            let ([front, back], taps, extent) = (side.fixed_pads()?, side.taps.constant()?, &x.shape[2 + axis]);
            let reach = count.minus(&Size::ONE).times(&int(side.stride)).plus(&int(taps - front)).minus(extent);
            let gives_count = |back: &i64| {
                extent.plus(&int(front + back - taps)).apply(DimOp::Div, &int(side.stride)).plus(&Size::ONE) == *count
            };
            let exact = [back].into_iter().find(gives_count).or(reach.constant().map(|reach| reach.max(0)));
            let back = exact.or([back + side.stride - 1].into_iter().find(gives_count))?;
            (side.dilation == 1 && front.max(back) < taps && *count != Size::ZERO).then_some(())?;
            (window[first + axis], strides[first + axis], pads[first + axis]) = (taps, side.stride, [front, back]);
        }
        let (op, added) = (op(Pool { window, strides, padding: Padding::Explicit(pads) }), &[1][..first]);
        let pooled = || channels_second(&channels_last(x)?.unsqueeze(added)?.apply(op, &[], &[])?.squeeze(added)?);
        Some(pooled())
    }

    /// By position and tap, the place along a spatial axis.
    fn places(&self, x: &Val, axis: usize) -> Result<Val> {
        let side = &self.sides[axis];
        let starts = x.emitter.arange(&self.counts[axis])?.times(side.stride)?.minus(&side.pads[0])?;
        starts.unsqueeze(&[1])?.plus(x.emitter.arange(&side.taps)?.times(side.dilation)?)
    }

    /// With the taps as a new axis behind a spatial one. A tap outside the image is `fill`.
    fn unfolded(&self, x: &Val, axis: usize, fill: &Val) -> Result<Val> {
        let (places, extent) = (self.places(x, axis)?, &x.shape[2 + axis]);
        let inside = places.at_least(0)?.at_most(&extent.minus(&Size::ONE))?;
        let is_inside = inside.equals(&places)?.unsqueeze(&Vec::from_iter(2..x.rank() - 1 - axis))?;
        x.gather(2 + axis, &inside)?.only_if(&is_inside, fill)
    }

    fn sums(&self, x: &Val) -> Result<Val> {
        (0..self.sides.len())
            .try_fold(x.clone(), |x, axis| self.unfolded(&x, axis, &x.like(0.0))?.sum(&[3 + axis], false))
    }

    /// How many taps of each window count.
    fn divisors(&self, x: &Val, with_pads: bool) -> Result<Val> {
        self.sides.iter().enumerate().try_fold(x.emitter.number(1.0, I64), |product, (axis, side)| {
            let [front, back] = if with_pads { side.pads.clone() } else { [int(0), int(0)] };
            let places = self.places(x, axis)?;
            let counts = places.plus(&front)?.from(0)?.and(places.below(&x.shape[2 + axis].plus(&back))?)?;
            product.times(counts.cast(I64)?.sum(&[1], false)?.along(2 + axis, x.rank())?)
        })
    }
}

fn average_pool(n: &Node) -> Result<Val> {
    let (x, with_pads) = (n.input(0)?, n.flag("count_include_pad"));
    let windows = Windows::new(n, &x)?;
    // ONNX's tests count the taps that hang over the end here, and ONNX Runtime does not.
    if with_pads && n.flag("ceil_mode") && windows.sides.iter().any(|side| side.dilation > 1) {
        return Err(unsupported("`count_include_pad` with both `ceil_mode` and dilations"));
    }
    let divisors = |with_pads| windows.divisors(&x, with_pads)?.widened(x.dtype());
    let Some(means) = windows.planar(&x, |pool| Op::AvgPool { pool }) else {
        return windows.sums(&x)?.over(divisors(with_pads)?);
    };
    let is_plain = !with_pads || windows.sides.iter().all(|side| side.fixed_pads() == Some([0, 0]));
    if is_plain { means } else { means?.times(divisors(false)?.over(divisors(true)?)?) }
}

fn max_pool(n: &Node) -> Result<Vec<Val>> {
    let (mut x, by_columns) = (n.input(0)?, n.flag("storage_order"));
    let windows = Windows::new(n, &x)?;
    if let Some(maxima) = (!n.wants(1)).then(|| windows.planar(&x, |pool| Op::MaxPool { pool })).flatten() {
        return Ok(vec![maxima?]);
    }
    let least = x.like(if x.dtype().is_float() { f64::NEG_INFINITY } else { x.element.range()[0] as f64 });
    let order =
        Vec::from_iter((0..x.rank()).map(|axis| if by_columns && axis > 1 { x.rank() + 1 - axis } else { axis }));
    let mut indices = n.emitter.arange(&x.count())?.reshape(&x.permute(&order)?.shape)?.permute(&order)?;
    // From the last axis on, so that the first maximum in row-major order wins.
    for axis in (0..windows.sides.len()).rev() {
        let (taps, candidates) =
            (windows.unfolded(&x, axis, &least)?, windows.unfolded(&indices, axis, &indices.like(-1.0))?);
        x = taps.reduce(Reduction::Max, &[3 + axis], false)?;
        let is_best = taps.below(x.unsqueeze(&[3 + axis])?)?.inverted()?.and(candidates.from(0)?)?;
        let best = is_best.positions(Op::ArgMax { axis: 3 + axis }, &[])?.unsqueeze(&[3 + axis])?;
        indices = candidates.take_along(3 + axis, &best)?.squeeze(&[3 + axis])?;
    }
    Ok(vec![x, indices])
}
