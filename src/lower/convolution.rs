//! Convolution and its gradients, as contractions that read a zero-padded image through sliding windows.

use super::checks::Shown;
use super::{Lowered, Lowering, tensor};
use crate::diagnostics::Code;
use crate::ir::{Padding, Scalar, Value};
use crate::numerics::Arithmetic;
use crate::structured::{BodyBuilder, Builder, Index, Integers, Kind, NodeId, Operand};

/// How a window slides along the height or the width.
#[derive(Clone, Copy)]
pub struct Slide {
    pub extent: Operand,
    pub window: Operand,
    pub stride: Operand,
    /// The padding in front and behind.
    pub front: Operand,
    pub back: Operand,
    pub positions: Operand,
}

impl Slide {
    /// `position * stride + tap`, for the two axes of the nest that hold them.
    pub fn padded_index(&self, body: &mut BodyBuilder, position: usize, tap: usize) -> NodeId {
        let (position, stride, tap) = (body.axis(position), body.outer(self.stride), body.axis(tap));
        body.times_plus(position, stride, tap)
    }
}

/// What the three contractions share.
struct Convolution {
    batch: Operand,
    slides: [Slide; 2],
    channels: Operand,
    features: Operand,
}

impl Convolution {
    fn result_shape(&self) -> [Operand; 4] {
        [self.batch, self.slides[0].positions, self.slides[1].positions, self.features]
    }
}

impl Lowering<'_> {
    pub(super) fn slides(
        &mut self,
        image: &[Operand],
        window: [Operand; 2],
        strides: [i64; 2],
        padding: Padding,
    ) -> Lowered<[Slide; 2]> {
        let mut along = |axis: usize| {
            let (extent, window, stride) = (image[axis + 1], window[axis], Operand::from(strides[axis]));
            self.check_at_least(window, 1, "the window is empty")?;
            let out = &mut self.out;
            let Padding::Explicit(pads) = padding else {
                let positions = out.quotient_up(extent, stride);
                let last = out.minus(positions, 1.into());
                let reach = out.times_plus(last, stride, window);
                let excess = if strides[axis] == 1 { out.minus(window, 1.into()) } else { out.minus(reach, extent) };
                let total = out.greatest(excess, 0.into());
                let front = out.quotient(total, 2.into());
                return Ok(Slide { extent, window, stride, front, back: out.minus(total, front), positions });
            };
            let [front, back] = pads[axis];
            let padded = out.plus(extent, (front + back).into());
            let slack = out.minus(padded, window);
            let holds = out.at_most(0.into(), slack);
            let shown = [Shown::Number(window), Shown::Shape(image)];
            self.check(holds, Code::OUT_OF_BOUNDS, "a window of {} is larger than the padded image {}", &shown)?;
            let steps = self.out.quotient(slack, stride);
            Ok(Slide {
                extent,
                window,
                stride,
                front: front.into(),
                back: back.into(),
                positions: self.out.plus(steps, 1.into()),
            })
        };
        Ok([along(0)?, along(1)?])
    }

    pub(super) fn conv(&mut self, x: Operand, filter: Operand, strides: [i64; 2], padding: Padding) -> Lowered {
        let conv = self.convolution(&self.out.extents(x), &self.out.extents(filter), strides, padding)?;
        let [rows, columns] = conv.slides;
        self.check_size(&conv.result_shape())?;
        let image = self.padded(x, conv.slides.map(|slide| [slide.front, slide.back]))?;
        Ok(self.out.generic(&conv.result_shape(), &[rows.window, columns.window, conv.channels], |nest| {
            let (row, column) = (rows.padded_index(&mut nest.body, 1, 4), columns.padded_index(&mut nest.body, 2, 5));
            let pixel = nest.load(image, [Index::Whole(0), Index::At(row), Index::At(column), Index::Whole(6)]);
            Kind::Contract(pixel, nest.load_along(filter, [4, 5, 6, 3]))
        }))
    }

    pub(super) fn conv_grad_filter(
        &mut self,
        x: Operand,
        dy: Operand,
        window: &[Operand],
        strides: [i64; 2],
        padding: Padding,
    ) -> Lowered {
        let (x_shape, dy_shape) = (self.out.extents(x), self.out.extents(dy));
        let filter_shape = [window[0], window[1], x_shape[3], dy_shape[3]];
        let conv = self.convolution(&x_shape, &filter_shape, strides, padding)?;
        let dy_shape = self.unify(&conv.result_shape(), &dy_shape)?;
        let [rows, columns] = conv.slides;
        self.check_size(&filter_shape)?;
        let image = self.padded(x, conv.slides.map(|slide| [slide.front, slide.back]))?;
        Ok(self.out.generic(&filter_shape, &dy_shape[..3], |nest| {
            let (row, column) = (rows.padded_index(&mut nest.body, 5, 0), columns.padded_index(&mut nest.body, 6, 1));
            let pixel = nest.load(image, [Index::Whole(4), Index::At(row), Index::At(column), Index::Whole(2)]);
            Kind::Contract(pixel, nest.load_along(dy, [4, 5, 6, 3]))
        }))
    }

    /// Pixels that lie a stride apart are reached by the same taps, so each such phase is one dense contraction.
    pub(super) fn conv_grad_input(
        &mut self,
        dy: Operand,
        filter: Operand,
        size: &[Operand],
        strides: [i64; 2],
        padding: Padding,
    ) -> Lowered {
        let (dy_shape, filter_shape) = (self.out.extents(dy), self.out.extents(filter));
        let x_shape = [dy_shape[0], size[0], size[1], filter_shape[2]];
        let mut conv = self.convolution(&x_shape, &filter_shape, strides, padding)?;
        conv.features = self.unify(&conv.result_shape(), &dy_shape)?[3];
        self.check_size(&x_shape)?;
        let margins = conv.slides.map(|slide| margins(&mut self.out, &slide));
        let dy = self.padded(dy, margins)?;
        let phase = |out: &mut Builder, firsts: [Operand; 2]| {
            let phases = [0, 1].map(|axis| Phase::new(out, &conv.slides[axis], firsts[axis], margins[axis][0]));
            phase_product(out, &conv, phases, dy, filter)
        };
        if strides == [1, 1] {
            return Ok(phase(&mut self.out, [0.into(); 2]));
        }
        let counts = conv.slides.map(|slide| self.out.least(slide.stride, slide.extent));
        let (count, columns) = (self.out.product(&counts), self.out.greatest(counts[1], 1.into()));
        let dx = self.out.empty(self.out.ty(filter).dtype, x_shape.to_vec());
        let dx = self.out.update_loop(count, dx, |out, nth, dx| {
            let firsts = [out.quotient(nth, columns), out.remainder(nth, columns)];
            let pixels = phase(out, firsts);
            let steps = [1, strides[0], strides[1], 1].map(Operand::from);
            out.insert_strided(dx, pixels, vec![0.into(), firsts[0], firsts[1], 0.into()], steps.to_vec())
        });
        Ok(dx.into())
    }

    fn convolution(
        &mut self,
        x: &[Operand],
        filter: &[Operand],
        strides: [i64; 2],
        padding: Padding,
    ) -> Lowered<Convolution> {
        let channels =
            self.unify_parts(&x[3..], &filter[2..3], "the channels of {} and of the filter {} differ", [x, filter])?[0];
        let slides = self.slides(x, [filter[0], filter[1]], strides, padding)?;
        Ok(Convolution { batch: x[0], slides, channels, features: filter[3] })
    }

    /// An image with zeros in front of and behind its height and its width.
    fn padded(&mut self, x: Operand, margins: [[Operand; 2]; 2]) -> Lowered<Value> {
        if margins.as_flattened().iter().all(|margin| margin.as_int() == Some(0)) {
            return Ok(tensor(x));
        }
        let mut extents = self.out.extents(x);
        for (extent, [front, back]) in extents[1..].iter_mut().zip(margins) {
            let total = self.out.plus(front, back);
            *extent = self.out.plus(*extent, total);
        }
        self.check_size(&extents)?;
        let zero = Scalar::int(self.out.ty(x).dtype, 0);
        // The empty image is made at its first use, as it is when linalg is read back.
        let mut image = None;
        for (axis, [front, back]) in [1, 2].into_iter().zip(margins) {
            let behind = self.out.minus(extents[axis], back);
            for (start, width) in [(0.into(), front), (behind, back)] {
                let (mut starts, mut border) = (vec![0.into(); 4], extents.clone());
                (starts[axis], border[axis]) = (start, width);
                if width.as_int() != Some(0) {
                    let zeros = self.out.map(&border, |nest| nest.body.constant(zero));
                    let target = image.unwrap_or_else(|| self.out.empty(zero.dtype, extents.clone()));
                    image = Some(self.out.insert(target, zeros, starts));
                }
            }
        }
        let image = image.expect("some margin is not known to be zero");
        Ok(self.out.insert(image, x, vec![0.into(), margins[0][0], margins[1][0], 0.into()]))
    }
}

/// The zeros that `dy` needs in front and behind, for every tap of every pixel to land inside it.
fn margins(out: &mut Builder, slide: &Slide) -> [Operand; 2] {
    let (taps, skipped) = (out.quotient_up(slide.window, slide.stride), out.quotient(slide.front, slide.stride));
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
    /// Where the first tap of the first pixel reads the padded `dy`.
    origin: Operand,
}

impl Phase {
    fn new(out: &mut Builder, slide: &Slide, first: Operand, margin: Operand) -> Phase {
        let padded = out.plus(first, slide.front);
        let (position, first_tap) = (out.quotient(padded, slide.stride), out.remainder(padded, slide.stride));
        let (pixels, taps) = (out.minus(slide.extent, first), out.minus(slide.window, first_tap));
        let (pixels, taps) = (out.quotient_up(pixels, slide.stride), out.quotient_up(taps, slide.stride));
        Phase { pixels, first_tap, taps, origin: out.plus(position, margin) }
    }
}

fn phase_product(out: &mut Builder, conv: &Convolution, phases: [Phase; 2], dy: Value, filter: Operand) -> Operand {
    let [rows, columns] = phases;
    let windows = out.map(&[conv.batch, rows.pixels, columns.pixels, rows.taps, columns.taps, conv.features], |nest| {
        let [row, column] = [0, 1].map(|axis| {
            let body = &mut nest.body;
            let (origin, pixel, tap) = (body.outer(phases[axis].origin), body.axis(1 + axis), body.axis(3 + axis));
            let position = body.plus(origin, pixel);
            Index::At(body.minus(position, tap))
        });
        nest.load(dy, [Index::Whole(0), row, column, Index::Whole(5)])
    });
    let taps = out.map(&[rows.taps, columns.taps, conv.channels, conv.features], |nest| {
        let [row, column] = [0, 1].map(|axis| {
            let body = &mut nest.body;
            let (tap, stride, first) =
                (body.axis(axis), body.outer(conv.slides[axis].stride), body.outer(phases[axis].first_tap));
            Index::At(body.times_plus(tap, stride, first))
        });
        nest.load(filter, [row, column, Index::Whole(2), Index::Whole(3)])
    });
    let pixels = [conv.batch, rows.pixels, columns.pixels, conv.channels];
    out.generic(&pixels, &[rows.taps, columns.taps, conv.features], |nest| {
        Kind::Contract(nest.load_along(windows, [0, 1, 2, 4, 5, 6]), nest.load_along(taps, [4, 5, 3, 6]))
    })
}
