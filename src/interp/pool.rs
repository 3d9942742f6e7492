//! Windows over images, and the pools, in the order of [`order`].

use super::Outcome;
use super::layout::{four, generate, ravel, unravel};
use crate::ir::{Compare, DType, Pool, Reduction, Scalar, Tensor};
use crate::numerics::{Evaluator, Prim, combine, identity, order};

/// An index into an NHWC tensor.
type Index = [i64; 4];

pub(super) struct Windows {
    size: [i64; 2],
    strides: [i64; 2],
    /// The padding in front of each spatial axis.
    padding: [i64; 2],
    image: Index,
    /// The shape with one element for each window.
    pooled: Index,
}

impl Windows {
    pub fn new(Pool { window: size, strides, padding }: Pool, image: &[i64]) -> Windows {
        let resolve = |axis: usize| padding.resolve(axis, image[axis + 1], size[axis], strides[axis]);
        let [(top, rows), (left, columns)] = [0, 1].map(|axis| resolve(axis).expect("the window fits"));
        Windows { size, strides, padding: [top, left], image: four(image), pooled: [image[0], rows, columns, image[3]] }
    }

    /// Where a tap of a window lies in the image, unless that is in the padding.
    pub fn position(&self, [n, row, column, c]: Index, [kh, kw]: [i64; 2]) -> Option<usize> {
        ravel([n, self.start(0, row) + kh, self.start(1, column) + kw, c], self.image)
    }

    pub fn maxima(&self, x: &Tensor) -> Outcome<Tensor> {
        self.for_each_window(x.dtype(), |window| self.reduce(Reduction::Max, x, window))
    }

    pub fn averages(&self, x: &Tensor) -> Outcome<Tensor> {
        self.for_each_window(x.dtype(), |window| self.share(self.reduce(Reduction::Sum, x, window), window))
    }

    /// For each window, `t` at the first maximum of `x`.
    pub fn at_maxima(&self, x: &Tensor, t: &Tensor) -> Outcome<Tensor> {
        self.for_each_window(t.dtype(), |window| t.get(self.first_maximum(x, window)))
    }

    /// Sends each `dy` to the first maximum of its window of `x`.
    pub fn to_maxima(&self, x: &Tensor, dy: &Tensor) -> Outcome<Tensor> {
        let winners = self.for_each_window(DType::I64, |window| (self.first_maximum(x, window) as i64).into())?;
        self.sum_over_windows(dy.dtype(), |position, window| {
            (winners.get(window).as_i64() == position as i64).then(|| dy.get(window))
        })
    }

    /// Shares each `dy` equally within its window.
    pub fn shared_out(&self, dy: &Tensor) -> Outcome<Tensor> {
        self.sum_over_windows(dy.dtype(), |_, window| Some(self.share(dy.get(window), unravel(window, self.pooled))))
    }

    fn start(&self, axis: usize, window: i64) -> i64 {
        window * self.strides[axis] - self.padding[axis]
    }

    fn overlap(&self, axis: usize) -> i64 {
        (self.size[axis] + self.strides[axis] - 1) / self.strides[axis]
    }

    /// One of the windows that may hold a coordinate on a spatial axis, counted from the last, with the tap that would.
    /// The window may not exist, and the tap may lie beyond it.
    fn candidate(&self, axis: usize, coordinate: i64, back: i64) -> (i64, i64) {
        let window = (coordinate + self.padding[axis]) / self.strides[axis] - back;
        (window, coordinate - self.start(axis, window))
    }

    fn tap_count(&self) -> usize {
        (self.size[0] * self.size[1]) as usize
    }

    fn for_each_window(&self, dtype: DType, element: impl Fn(Index) -> Scalar) -> Outcome<Tensor> {
        generate(dtype, &self.pooled, |window| element(unravel(window, self.pooled)))
    }

    fn reduce(&self, kind: Reduction, x: &Tensor, window: Index) -> Scalar {
        let start = identity(kind, x.dtype());
        let element = |tap| self.position(window, unravel(tap, self.size)).map_or(start, |position| x.get(position));
        order::across_rows(self.tap_count(), start, element, |a, b| combine(&mut Evaluator, kind, a, b))
    }

    /// `total`, divided by the number of the window's taps that lie in the image.
    fn share(&self, total: Scalar, window: Index) -> Scalar {
        let inside = |axis: usize| {
            let start = self.start(axis, window[axis + 1]);
            (start + self.size[axis]).min(self.image[axis + 1]) - start.max(0)
        };
        Prim::Div.evaluate(&[total, Scalar::int(total.dtype, inside(0) * inside(1))])
    }

    /// The position of the first element of a window that equals its maximum, or is a NaN.
    fn first_maximum(&self, x: &Tensor, window: Index) -> usize {
        let maximum = self.reduce(Reduction::Max, x, window);
        let equal = |a, b| Prim::Compare(Compare::Eq).evaluate(&[a, b]).bits != 0;
        let mut positions = (0..self.tap_count()).filter_map(|tap| self.position(window, unravel(tap, self.size)));
        positions.find(|&at| equal(x.get(at), maximum) || !equal(x.get(at), x.get(at))).expect("no window is empty")
    }

    /// An image with, at each position, the sum of `term(position, window)` over the windows that hold it.
    fn sum_over_windows(&self, dtype: DType, term: impl Fn(usize, usize) -> Option<Scalar>) -> Outcome<Tensor> {
        let (zero, overlaps) = (Scalar::int(dtype, 0), [self.overlap(0), self.overlap(1)]);
        generate(dtype, &self.image, |position| {
            let [n, y, x, c] = unravel(position, self.image);
            let element = |candidate| {
                let [up, left] = unravel(candidate, overlaps);
                let ((row, kh), (column, kw)) = (self.candidate(0, y, up), self.candidate(1, x, left));
                let window = ravel([n, row, column, c], self.pooled).filter(|_| kh < self.size[0] && kw < self.size[1]);
                window.and_then(|window| term(position, window)).unwrap_or(zero)
            };
            order::across_rows((overlaps[0] * overlaps[1]) as usize, zero, element, |a, b| Prim::Add.evaluate(&[a, b]))
        })
    }
}
