//! Matrix products and convolutions, in the order of [`order::contraction`].

use super::Outcome;
use super::layout::{Buffer, count, four, generate, ravel, unravel};
use super::pool::Windows;
use crate::ir::{DType, Padding, Pool, Scalar, Tensor};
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

pub(super) fn conv(x: &Tensor, filter: &Tensor, strides: [i64; 2], padding: Padding, shape: &[i64]) -> Outcome<Tensor> {
    let [height, width, channels, filters] = four(filter.shape());
    let windows = Windows::new(Pool { window: [height, width], strides, padding }, x.shape());
    Product::by_rows(x, filter).compute(shape, |pixel, term| {
        let [n, row, column] = unravel(pixel, [shape[0], shape[1], shape[2]]);
        for k in 0..count(&filter.shape()[..3]) {
            let [kh, kw, c] = unravel(k, [height, width, channels]);
            term(windows.position([n, row, column, c], [kh, kw]), k * filters as usize);
        }
    })
}

pub(super) fn conv_grad_filter(
    x: &Tensor,
    dy: &Tensor,
    strides: [i64; 2],
    padding: Padding,
    shape: &[i64],
) -> Outcome<Tensor> {
    let [batch, rows, columns, filters] = four(dy.shape());
    let windows = Windows::new(Pool { window: [shape[0], shape[1]], strides, padding }, x.shape());
    Product::by_rows(x, dy).compute(shape, |tap, term| {
        let [kh, kw, c] = unravel(tap, [shape[0], shape[1], shape[2]]);
        for k in 0..count(&dy.shape()[..3]) {
            let [n, row, column] = unravel(k, [batch, rows, columns]);
            term(windows.position([n, row, column, c], [kh, kw]), k * filters as usize);
        }
    })
}

pub(super) fn conv_grad_input(
    dy: &Tensor,
    filter: &Tensor,
    strides: [i64; 2],
    padding: Padding,
    shape: &[i64],
) -> Outcome<Tensor> {
    let [height, width, channels, filters] = four(filter.shape());
    let windows = Windows::new(Pool { window: [height, width], strides, padding }, shape);
    let product = Product { left: dy, right: filter, width: channels as usize, column_stride: filters as usize };
    product.compute(shape, |pixel, term| {
        let [n, y, x] = unravel(pixel, [shape[0], shape[1], shape[2]]);
        for (row, kh) in windows.reaching(0, y).filter(|&(_, kh)| kh < height) {
            for (column, kw) in windows.reaching(1, x).filter(|&(_, kw)| kw < width) {
                for f in 0..filters {
                    let weight = (kh * width + kw) * channels * filters + f;
                    term(ravel([n, row, column, f], four(dy.shape())), weight as usize);
                }
            }
        }
    })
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

impl<'a> Product<'a> {
    fn by_rows(left: &'a Tensor, right: &'a Tensor) -> Product<'a> {
        Product { left, right, width: right.shape()[3] as usize, column_stride: 1 }
    }

    /// `terms(row, term)` lists the terms of a row in order.
    fn compute(&self, shape: &[i64], terms: impl Fn(usize, Term)) -> Outcome<Tensor> {
        let dtype = self.left.dtype();
        match dtype {
            _ if self.right.element_count() == 0 => generate(dtype, shape, |_| Scalar::int(dtype, 0)),
            DType::F32 => self.typed(shape, terms, f32::from_le_bytes, f32::mul_add, |a, b| a + b),
            DType::F64 => self.typed(shape, terms, f64::from_le_bytes, f64::mul_add, |a, b| a + b),
            DType::I32 => self.typed(
                shape,
                terms,
                i32::from_le_bytes,
                |a, b, c| a.wrapping_mul(b).wrapping_add(c),
                i32::wrapping_add,
            ),
            DType::I64 => self.typed(
                shape,
                terms,
                i64::from_le_bytes,
                |a, b, c| a.wrapping_mul(b).wrapping_add(c),
                i64::wrapping_add,
            ),
            DType::U8 => self.typed(
                shape,
                terms,
                u8::from_le_bytes,
                |a, b, c| a.wrapping_mul(b).wrapping_add(c),
                u8::wrapping_add,
            ),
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
