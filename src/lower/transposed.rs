//! The transpose of a convolution. Pixels that lie a stride apart are reached by the same taps, so each such phase is
//! one dense contraction.

use super::convolution::Convolution;
use super::window::{Slide, image_of};
use super::{Lowered, Lowering};
use crate::forms::structured::{Builder, Index, Integers, Kind, Operand};
use crate::ir::Window;

impl Lowering<'_> {
    pub(super) fn conv_transpose(&mut self, y: Operand, filter: Operand, size: &[Operand], window: &Window) -> Lowered {
        let (y_shape, filter_shape, rank) = (self.out.extents(y), self.out.extents(filter), window.rank());
        let channels = self.out.times(filter_shape[rank], (window.groups as i64).into());
        let x_shape = image_of(y_shape[0], size.iter().copied(), channels);
        let mut conv = self.convolution(&x_shape, &filter_shape, window, false)?;
        let features = self.unify(&conv.result, &y_shape)?[rank + 1];
        if window.groups == 1 {
            conv.features = features;
        }
        self.check_size(&x_shape)?;
        let margins: Vec<_> = conv.slides.iter().map(|slide| margins(&mut self.out, slide)).collect();
        let y = self.padded(y, &margins)?.into();
        let [y, filter] = [y, filter].map(|each| conv.split(&mut self.out, each, conv.features));
        let phase = |out: &mut Builder, firsts: &[Operand]| {
            let phase = |axis: usize| Phase::new(out, &conv.slides[axis], firsts[axis], margins[axis][0]);
            let phases: Vec<_> = (0..rank).map(phase).collect();
            let product = phase_product(out, &conv, &phases, y, filter);
            conv.joined(out, product)
        };
        if window.strides.iter().all(|&stride| stride == 1) {
            return Ok(phase(&mut self.out, &vec![0.into(); rank]));
        }
        let counts: Vec<_> = conv.slides.iter().map(|slide| self.out.least(slide.stride, slide.extent)).collect();
        let count = self.out.product(&counts);
        let divisors: Vec<_> = counts[1..].iter().map(|&count| self.out.greatest(count, 1.into())).collect();
        let x = self.out.empty(self.out.ty(filter).dtype, x_shape);
        let x = self.out.update_loop(count, x, |out, nth, x| {
            let mut firsts = vec![nth; rank];
            for (axis, &divisor) in divisors.iter().enumerate().rev() {
                let rest = firsts[axis + 1];
                [firsts[axis], firsts[axis + 1]] = [out.quotient(rest, divisor), out.remainder(rest, divisor)];
            }
            let (pixels, strides) = (phase(out, &firsts), conv.slides.iter().map(|slide| slide.stride));
            out.insert_strided(x, pixels, image_of(0.into(), firsts, 0.into()), image_of(1.into(), strides, 1.into()))
        });
        Ok(x.into())
    }
}

/// The zeros that `y` needs in front and behind, for every tap of every pixel to land inside it.
fn margins(out: &mut Builder, slide: &Slide) -> [Operand; 2] {
    let (taps, skipped) = (out.quotient_up(slide.span, slide.stride), out.quotient(slide.front, slide.stride));
    let reach_back = out.minus(taps, 1.into());
    let padded = out.plus(slide.extent, slide.front);
    let reached = out.quotient_up(padded, slide.stride);
    [out.minus(reach_back, skipped), out.minus(reached, slide.positions)].map(|margin| out.greatest(margin, 0.into()))
}

/// The pixels `first`, `first + stride`, ... along one axis.
#[derive(Clone, Copy)]
struct Phase {
    pixels: Operand,
    first_tap: Operand,
    taps: Operand,
    /// Where the first tap of the first pixel reads the padded `y`.
    origin: Operand,
    /// From one of its taps to the next: on in the filter, and back in `y`.
    steps: [i64; 2],
}

impl Phase {
    /// Its taps are those with `tap * dilation = first + front`, modulo the stride.
    fn new(out: &mut Builder, slide: &Slide, first: Operand, margin: Operand) -> Phase {
        let stride = slide.stride.as_int().expect("a stride is an attribute");
        let (common, inverse) = bezout(slide.dilation, stride);
        let (period, padded) = (stride / common, out.plus(first, slide.front));
        let (multiple, stray) = (out.quotient(padded, common.into()), out.remainder(padded, common.into()));
        let mut first_tap = out.remainder(multiple, period.into());
        let mut position = out.quotient(padded, slide.stride);
        if slide.dilation > 1 {
            let scaled = out.times(first_tap, inverse.rem_euclid(period).into());
            first_tap = out.remainder(scaled, period.into());
            let distance = out.times_plus(first_tap, (-slide.dilation).into(), padded);
            position = out.quotient(distance, slide.stride);
        }
        let (pixels, taps) = (out.minus(slide.extent, first), out.minus(slide.window, first_tap));
        let (pixels, taps) = (out.quotient_up(pixels, slide.stride), out.quotient_up(taps, period.into()));
        let is_reached = out.equal(stray, 0.into());
        let (taps, steps) = (out.choose(is_reached, taps, 0.into()), [period, slide.dilation / common]);
        Phase { pixels, first_tap, taps, origin: out.plus(position, margin), steps }
    }
}

/// The greatest common divisor, and a factor that takes `a` to it modulo `b`.
fn bezout(a: i64, b: i64) -> (i64, i64) {
    let (mut older, mut newer) = ((a, 1), (b, 0));
    while newer.0 != 0 {
        let times = older.0 / newer.0;
        (older, newer) = (newer, (older.0 - times * newer.0, older.1 - times * newer.1));
    }
    older
}

/// The views `[group, batch, pixels..., taps..., feature]` and `[group, taps..., channel, feature]`, contracted.
fn phase_product(out: &mut Builder, conv: &Convolution, phases: &[Phase], y: Operand, filter: Operand) -> Operand {
    let (leading, rank) = (conv.leading(), phases.len());
    let pixels = [&leading[..], &[conv.batch], &Vec::from_iter(phases.iter().map(|phase| phase.pixels))].concat();
    let (taps, lead): (Vec<_>, _) = (phases.iter().map(|phase| phase.taps).collect(), leading.len());
    let windows = out.map(&[&pixels[..], &taps, &[conv.features]].concat(), |nest| {
        let along = |(axis, phase): (usize, &Phase)| {
            let body = &mut nest.body;
            let (origin, pixel, tap) =
                (body.outer(phase.origin), body.axis(lead + 1 + axis), body.axis(pixels.len() + axis));
            let (position, step) = (body.plus(origin, pixel), body.index(phase.steps[1]));
            let back = body.times(tap, step);
            Index::At(body.minus(position, back))
        };
        let indices =
            image_of(Index::Whole(lead), phases.iter().enumerate().map(along), Index::Whole(pixels.len() + rank));
        conv.load(nest, y, indices)
    });
    let weights = out.map(&[&leading[..], &taps, &[conv.channels, conv.features]].concat(), |nest| {
        let along = |(axis, phase): (usize, &Phase)| {
            let body = &mut nest.body;
            let (tap, step, first) = (body.axis(lead + axis), body.outer(phase.steps[0]), body.outer(phase.first_tap));
            Index::At(body.times_plus(tap, step, first))
        };
        let indices =
            phases.iter().enumerate().map(along).chain([lead + rank, lead + rank + 1].map(Index::Whole)).collect();
        conv.load(nest, filter, indices)
    });
    // Depthwise, the features are kept and the one channel is contracted.
    let (mut ends, mut axes) = ([conv.channels, conv.features], [pixels.len(), pixels.len() + rank + 1]);
    if conv.is_depthwise() {
        ends.reverse();
        axes.reverse();
    }
    let ([channel, feature], tap_axes) = (axes, pixels.len() + 1..pixels.len() + 1 + rank);
    out.generic(&[&pixels[..], &ends[..1]].concat(), &[&taps[..], &ends[1..]].concat(), |nest| {
        let window = nest.load_along(windows, (0..pixels.len()).chain(tap_axes.clone()).chain([feature]));
        Kind::Contract(window, nest.load_along(weights, (0..lead).chain(tap_axes).chain([channel, feature])))
    })
}
