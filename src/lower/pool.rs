//! Pools and their gradients. Each is a reduction over axes 4 and 5 of a nest whose first four are NHWC.
//!
//! Padding is never made: a position outside the image is clamped into it, and what is read there is discarded.

use super::window::Slide;
use super::{Lowered, Lowering};
use crate::forms::structured::{BodyBuilder, Index, Integers, Kind, Nest, NodeId, Operand, Order};
use crate::ir::{Compare, DType, Padding, Pool, Reduction, Scalar, Window};
use crate::numerics::{self, Arithmetic, Prim};

struct Pooling {
    image: [Operand; 4],
    result: [Operand; 4],
    slides: [Slide; 2],
}

/// A place along the height or the width, and whether it exists.
#[derive(Clone, Copy)]
struct Place {
    index: NodeId,
    exists: NodeId,
}

impl Lowering<'_> {
    pub(super) fn max_pool(&mut self, x: Operand, pool: &Pool) -> Lowered {
        let pooling = self.pooling(&self.out.extents(x), pool)?;
        // A clamped position is in the window too, so reading it again changes no maximum.
        Ok(self.over_windows(&pooling, Reduction::Max, |nest, [row, column]| pixel(nest, x, [row.index, column.index])))
    }

    pub(super) fn max_pool_grad(&mut self, x: Operand, dy: Operand, pool: &Pool) -> Lowered {
        let pooling = self.pooling(&self.out.extents(x), pool)?;
        self.unify(&pooling.result, &self.out.extents(dy))?;
        let winners = self.winners(x, pool, &pooling)?;
        Ok(self.over_covering_windows(&pooling, |nest, window, taps| {
            let (winner, share) = (pixel(nest, winners, window), pixel(nest, dy, window));
            let own = pooling.tap_number(&mut nest.body, taps, tap_dtype(pool));
            (nest.body.equal(winner, own), share)
        }))
    }

    pub(super) fn max_pool_pick(&mut self, x: Operand, t: Operand, pool: &Pool) -> Lowered {
        let shape = self.unify(&self.out.extents(x), &self.out.extents(t))?;
        let pooling = self.pooling(&shape, pool)?;
        let winners = self.winners(x, pool, &pooling)?;
        Ok(self.out.map(&pooling.result, |nest| {
            let winner = nest.load_along(winners, 0..4);
            let body = &mut nest.body;
            let (winner, width) = (body.prim(Prim::Convert(DType::I64), &[winner]), body.index(pool.window[1]));
            let taps = [body.quotient(winner, width), body.remainder(winner, width)];
            let place = [0, 1].map(|axis| {
                let position = body.axis(1 + axis);
                let start = window_start(body, &pooling.slides[axis], position);
                body.plus(start, taps[axis])
            });
            pixel(nest, t, place)
        }))
    }

    pub(super) fn avg_pool(&mut self, x: Operand, pool: &Pool) -> Lowered {
        let pooling = self.pooling(&self.out.extents(x), pool)?;
        let sums = self.over_windows(&pooling, Reduction::Sum, |nest, [row, column]| {
            let (value, exists) =
                (pixel(nest, x, [row.index, column.index]), nest.body.both(row.exists, column.exists));
            or_zero(&mut nest.body, exists, value)
        });
        Ok(self.out.map(&pooling.result, |nest| {
            let (sum, window) = (nest.load_along(sums, 0..4), [nest.body.axis(1), nest.body.axis(2)]);
            pooling.divide_by_count(&mut nest.body, sum, window)
        }))
    }

    pub(super) fn avg_pool_grad(&mut self, dy: Operand, size: &[Operand], pool: &Pool) -> Lowered {
        let dy_shape = self.out.extents(dy);
        let pooling = self.pooling(&[dy_shape[0], size[0], size[1], dy_shape[3]], pool)?;
        self.unify(&pooling.result, &dy_shape)?;
        self.check_size(&pooling.image)?;
        Ok(self.over_covering_windows(&pooling, |nest, window, _| {
            let share = pixel(nest, dy, window);
            (nest.body.constant(true.into()), pooling.divide_by_count(&mut nest.body, share, window))
        }))
    }

    fn pooling(&mut self, image: &[Operand], pool: &Pool) -> Lowered<Pooling> {
        if let Padding::Explicit(_) = pool.padding {
            image[1..3]
                .iter()
                .try_for_each(|&extent| self.check_at_least(extent, 1, "a side of the image is empty"))?;
        }
        let slides =
            self.slides(image, &pool.window.map(Operand::from), &Window::planar(pool.strides, pool.padding))?;
        let slides = [slides[0], slides[1]];
        let result = [image[0], slides[0].positions, slides[1].positions, image[3]];
        self.check_size(&result)?;
        Ok(Pooling { image: [image[0], image[1], image[2], image[3]], result, slides })
    }

    /// For each window, the number of the tap that holds its first maximum.
    fn winners(&mut self, x: Operand, pool: &Pool, pooling: &Pooling) -> Lowered {
        let (maxima, dtype) = (self.max_pool(x, pool)?, tap_dtype(pool));
        Ok(self.over_windows(pooling, Reduction::Min, |nest, [row, column]| {
            let (value, maximum) = (pixel(nest, x, [row.index, column.index]), nest.load_along(maxima, 0..4));
            let body = &mut nest.body;
            let (is_maximum, is_nan) =
                (body.equal(value, maximum), body.prim(Prim::Compare(Compare::Ne), &[value, value]));
            let conditions = [row.exists, column.exists, body.either(is_maximum, is_nan)];
            let (wins, taps) = (body.all(&conditions), [body.axis(4), body.axis(5)]);
            let (number, loser) =
                (pooling.tap_number(body, taps, dtype), body.constant(numerics::identity(Reduction::Min, dtype)));
            body.choose(wins, number, loser)
        }))
    }

    /// Reduces, for each window, a term for each place in the image that it covers.
    fn over_windows(
        &mut self,
        pooling: &Pooling,
        kind: Reduction,
        term: impl FnOnce(&mut Nest, [Place; 2]) -> NodeId,
    ) -> Operand {
        self.out.generic(&pooling.result, &pooling.slides.map(|slide| slide.window), |nest| {
            let places = [0, 1].map(|axis| {
                let (slide, body) = (&pooling.slides[axis], &mut nest.body);
                let (padded, front) = (slide.padded_index(body, 1 + axis, 4 + axis), body.outer(slide.front));
                let index = body.minus(padded, front);
                if is_padded(slide) {
                    place(body, index, slide.extent)
                } else {
                    Place { index, exists: body.constant(true.into()) }
                }
            });
            Kind::Reduce(kind, Order::AcrossRows, term(nest, places))
        })
    }

    /// Sums, for each pixel, over the windows that hold it. `term` gets a window and the pixel's taps in it, and gives
    /// a condition and a value.
    fn over_covering_windows(
        &mut self,
        pooling: &Pooling,
        term: impl FnOnce(&mut Nest, [NodeId; 2], [NodeId; 2]) -> (NodeId, NodeId),
    ) -> Operand {
        let candidates = pooling.slides.map(|slide| self.out.quotient_up(slide.window, slide.stride));
        self.out.generic(&pooling.image, &candidates, |nest| {
            let [(row, row_tap), (column, column_tap)] = [0, 1].map(|axis| {
                let (slide, body) = (&pooling.slides[axis], &mut nest.body);
                let (own, candidate) = (body.axis(1 + axis), body.axis(4 + axis));
                let (front, stride, size) =
                    (body.outer(slide.front), body.outer(slide.stride), body.outer(slide.window));
                let padded = body.plus(own, front);
                let (last, first_tap) = (body.quotient(padded, stride), body.remainder(padded, stride));
                let (position, tap) = (body.minus(last, candidate), body.times_plus(candidate, stride, first_tap));
                let (window, is_covered) = (place(body, position, slide.positions), body.below(tap, size));
                (Place { exists: body.both(window.exists, is_covered), ..window }, tap)
            });
            let (applies, value) = term(nest, [row.index, column.index], [row_tap, column_tap]);
            let counts = nest.body.all(&[row.exists, column.exists, applies]);
            Kind::Reduce(Reduction::Sum, Order::AcrossRows, or_zero(&mut nest.body, counts, value))
        })
    }
}

impl Pooling {
    fn tap_number(&self, body: &mut BodyBuilder, taps: [NodeId; 2], dtype: DType) -> NodeId {
        let width = body.outer(self.slides[1].window);
        let number = body.times_plus(taps[0], width, taps[1]);
        body.prim(Prim::Convert(dtype), &[number])
    }

    /// `value` over the number of pixels in a window.
    fn divide_by_count(&self, body: &mut BodyBuilder, value: NodeId, window: [NodeId; 2]) -> NodeId {
        let sides = [0, 1].map(|axis| {
            let slide = &self.slides[axis];
            let size = body.outer(slide.window);
            if !is_padded(slide) {
                return size;
            }
            let (start, extent, zero) =
                (window_start(body, slide, window[axis]), body.outer(slide.extent), body.index(0));
            let end = body.plus(start, size);
            let (start, end) = (body.greatest(start, zero), body.least(end, extent));
            body.minus(end, start)
        });
        let count = body.product(&sides);
        let count = body.prim(Prim::Convert(body.dtype(value)), &[count]);
        body.prim(Prim::Div, &[value, count])
    }
}

/// The type that numbers the taps of a window: the narrow one keeps `f32` kernels at their full width.
fn tap_dtype(pool: &Pool) -> DType {
    if pool.window[0] * pool.window[1] < i64::from(i32::MAX) { DType::I32 } else { DType::I64 }
}

fn is_padded(slide: &Slide) -> bool {
    slide.front.as_int() != Some(0) || slide.back.as_int() != Some(0)
}

fn window_start(body: &mut BodyBuilder, slide: &Slide, position: NodeId) -> NodeId {
    let (stride, front) = (body.outer(slide.stride), body.outer(slide.front));
    let padded = body.times(position, stride);
    body.minus(padded, front)
}

fn place(body: &mut BodyBuilder, index: NodeId, extent: Operand) -> Place {
    let extent = body.outer(extent);
    Place { index: body.clamped(index, extent), exists: body.within(index, extent) }
}

fn pixel(nest: &mut Nest, x: Operand, [row, column]: [NodeId; 2]) -> NodeId {
    nest.load(x, [Index::Whole(0), Index::At(row), Index::At(column), Index::Whole(3)])
}

fn or_zero(body: &mut BodyBuilder, condition: NodeId, value: NodeId) -> NodeId {
    let zero = body.constant(Scalar::int(body.dtype(value), 0));
    body.choose(condition, value, zero)
}
