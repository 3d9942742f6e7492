//! Matrix products and convolutions, in the order of [`order::contraction`].

use super::Outcome;
use super::layout::{Buffer, count, generate, strides};
use crate::ir::{DType, Scalar, Tensor, Window};
use crate::numerics::order;

/// Also `dot` with a matrix, where a vector is one row on the left and one column on the right.
pub(super) fn matmul(a: &Tensor, b: &Tensor, shape: &[i64]) -> Outcome<Tensor> {
    let extent = |x: &Tensor, from_end: usize| x.shape().iter().rev().nth(from_end).map_or(1, |&n| n as usize);
    let (height, depth) = (extent(a, 1), extent(a, 0));
    let width = if b.shape().len() == 1 { 1 } else { extent(b, 0) };
    Product { left: a, right: b, width, column_stride: 1 }.compute(shape, |row, term| {
        let a_row = if a.shape().len() > 2 { row } else { row % height };
        let b_matrix = if b.shape().len() > 2 { row / height } else { 0 };
        (0..depth).for_each(|k| term(Some(a_row * depth + k), (b_matrix * depth + k) * width));
    })
}

/// One convolution, by the shapes of its image, its filter and its result.
struct Convolution<'a> {
    window: &'a Window,
    image: &'a [i64],
    taps: &'a [i64],
    result: &'a [i64],
    /// In one group.
    channels: usize,
    features: usize,
}

impl<'a> Convolution<'a> {
    fn new(window: &'a Window, image: &'a [i64], filter: &'a [i64], result: &'a [i64]) -> Convolution<'a> {
        let (taps, rest) = filter.split_at(window.rank());
        let (channels, features) = (rest[0] as usize, rest[1] as usize / window.groups);
        Convolution { window, image, taps, result, channels, features }
    }

    /// Where a tap of the first window lies on a spatial axis, and the stride.
    fn first(&self, axis: usize, tap: i64) -> (i64, i64) {
        let (front, _) = self.window.resolve(axis, self.image[axis + 1], self.taps[axis]).expect("the window fits");
        (tap * self.window.dilations[axis] as i64 - front, self.window.strides[axis] as i64)
    }

    /// The pixel of the image under a tap of the window of a result's pixel, unless it is padding.
    fn read_by(&self, pixel: usize, tap: usize) -> Option<usize> {
        let mut index = index_at(pixel, pixels(self.result));
        for (axis, tap) in index_at(tap, self.taps).into_iter().enumerate() {
            let (first, stride) = self.first(axis, tap);
            index[axis + 1] = first + index[axis + 1] * stride;
        }
        position_of(&index, pixels(self.image))
    }

    /// `None` if the strides keep this tap from the image's pixel. Else the result's pixel, if that exists.
    fn reader_of(&self, pixel: usize, tap: usize) -> Option<Option<usize>> {
        let mut index = index_at(pixel, pixels(self.image));
        for (axis, tap) in index_at(tap, self.taps).into_iter().enumerate() {
            let (first, stride) = self.first(axis, tap);
            let distance = index[axis + 1] - first;
            index[axis + 1] = (distance % stride == 0).then_some(distance / stride)?;
        }
        Some(position_of(&index, pixels(self.result)))
    }
}

fn pixels(shape: &[i64]) -> &[i64] {
    &shape[..shape.len() - 1]
}

fn index_at(position: usize, shape: &[i64]) -> Vec<i64> {
    strides(shape).into_iter().zip(shape).map(|(stride, extent)| (position / stride) as i64 % extent).collect()
}

fn position_of(index: &[i64], shape: &[i64]) -> Option<usize> {
    let step = |position, (at, &extent): (&i64, _)| (0..extent).contains(at).then(|| position * extent + at);
    index.iter().zip(shape).try_fold(0, step).map(|position| position as usize)
}

/// Here and in the next two, a row of the product is one group of the last axis.
pub(super) fn conv(x: &Tensor, filter: &Tensor, window: &Window, shape: &[i64]) -> Outcome<Tensor> {
    let conv @ Convolution { channels, features, .. } = &Convolution::new(window, x.shape(), filter.shape(), shape);
    let groups = window.groups;
    Product { left: x, right: filter, width: *features, column_stride: 1 }.compute(shape, |row, term| {
        let (pixel, group) = (row / groups, row % groups);
        for tap in 0..count(conv.taps) {
            let first = conv.read_by(pixel, tap).map(|pixel| (pixel * groups + group) * channels);
            for c in 0..*channels {
                term(first.map(|first| first + c), ((tap * channels + c) * groups + group) * features);
            }
        }
    })
}

pub(super) fn conv_grad_filter(x: &Tensor, dy: &Tensor, window: &Window, shape: &[i64]) -> Outcome<Tensor> {
    let conv @ Convolution { channels, features, .. } = &Convolution::new(window, x.shape(), shape, dy.shape());
    let groups = window.groups;
    Product { left: x, right: dy, width: *features, column_stride: 1 }.compute(shape, |row, term| {
        let (tap, c, group) = (row / groups / channels, row / groups % channels, row % groups);
        for pixel in 0..count(pixels(dy.shape())) {
            let element = conv.read_by(pixel, tap).map(|pixel| (pixel * groups + group) * channels + c);
            term(element, (pixel * groups + group) * features);
        }
    })
}

pub(super) fn conv_transpose(y: &Tensor, filter: &Tensor, window: &Window, shape: &[i64]) -> Outcome<Tensor> {
    let conv @ Convolution { channels, features, .. } = &Convolution::new(window, shape, filter.shape(), y.shape());
    let groups = window.groups;
    Product { left: y, right: filter, width: *channels, column_stride: groups * features }.compute(
        shape,
        |row, term| {
            let (pixel, group) = (row / groups, row % groups);
            for (tap, reader) in (0..count(conv.taps)).filter_map(|tap| Some((tap, conv.reader_of(pixel, tap)?))) {
                for f in 0..*features {
                    let element = reader.map(|pixel| (pixel * groups + group) * features + f);
                    term(element, (tap * channels * groups + group) * features + f);
                }
            }
        },
    )
}

/// A result whose rows each contract some elements of `left` with every column of `right`.
struct Product<'a> {
    left: &'a Tensor,
    right: &'a Tensor,
    /// The length of a row of the result.
    width: usize,
    /// The distance in `right` from one column to the next.
    column_stride: usize,
}

/// Takes a term: a position in `left`, or `None` for a zero, and a position in the first column of `right`.
type Term<'a> = &'a mut dyn FnMut(Option<usize>, usize);

impl Product<'_> {
    /// `terms(row, term)` lists the terms of a row in order.
    fn compute(&self, shape: &[i64], terms: impl Fn(usize, Term)) -> Outcome<Tensor> {
        let dtype = self.left.dtype();
        macro_rules! wrapping {
            ($int:ty) => {{
                let fma = |a: $int, b, c| a.wrapping_mul(b).wrapping_add(c);
                self.typed(shape, terms, <$int>::from_le_bytes, fma, <$int>::wrapping_add)
            }};
        }
        match dtype {
            _ if self.right.element_count() == 0 => generate(dtype, shape, |_| Scalar::int(dtype, 0)),
            DType::F32 => self.typed(shape, terms, f32::from_le_bytes, f32::mul_add, |a, b| a + b),
            DType::F64 => self.typed(shape, terms, f64::from_le_bytes, f64::mul_add, |a, b| a + b),
            DType::I8 => wrapping!(i8),
            DType::I16 => wrapping!(i16),
            DType::I32 => wrapping!(i32),
            DType::I64 => wrapping!(i64),
            DType::U8 => wrapping!(u8),
            DType::U16 => wrapping!(u16),
            DType::U32 => wrapping!(u32),
            DType::U64 => wrapping!(u64),
            DType::F16 | DType::BF16 => unreachable!("`decompose` has widened the operands"),
            DType::Bool => unreachable!("the shape rule refuses `bool`"),
        }
    }

    fn typed<T: Copy + Default + Into<Scalar>, const SIZE: usize>(
        &self,
        shape: &[i64],
        terms: impl Fn(usize, Term),
        decode: impl Fn([u8; SIZE]) -> T,
        fma: impl Fn(T, T, T) -> T,
        add: impl Fn(T, T) -> T,
    ) -> Outcome<Tensor> {
        let (left, right) = (self.left.bytes().as_chunks().0, self.right.bytes().as_chunks().0);
        let mut result = Buffer::new(self.left.dtype(), shape)?;
        let mut factors = Vec::new();
        for row in 0..count(shape) / self.width {
            factors.clear();
            terms(row, &mut |a, b| factors.push((a.map_or(T::default(), |a| decode(left[a])), b)));
            for column in 0..self.width {
                let right = &right[column * self.column_stride..];
                let add_term = |sum, k: usize| fma(factors[k].0, decode(right[factors[k].1]), sum);
                result.push(order::contraction(factors.len(), T::default(), add_term, &add).into());
            }
        }
        Ok(result.finish())
    }
}
