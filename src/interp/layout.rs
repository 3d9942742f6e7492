//! Row-major positions, and the memory of results.

use super::{Fault, Outcome};
use crate::diagnostics::Code;
use crate::ir::{DType, Scalar, Tensor, Type};
use bytes::{Bytes, BytesMut};

/// How many elements these extents span. It can saturate only for some of the axes of an empty tensor.
pub(super) fn count(shape: &[i64]) -> usize {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent as usize))
}

pub(super) fn strides(shape: &[i64]) -> Vec<usize> {
    (1..=shape.len()).map(|next| count(&shape[next..])).collect()
}

/// `start` plus each index of `shape` times `strides`, in row-major order.
pub(super) fn positions(shape: &[i64], strides: Vec<usize>, start: usize) -> impl Iterator<Item = usize> {
    let mut index = vec![0; shape.len()];
    let mut next = start;
    (0..count(shape)).map(move |_| {
        let position = next;
        for axis in (0..shape.len()).rev() {
            if index[axis] + 1 < shape[axis] {
                index[axis] += 1;
                next += strides[axis];
                break;
            }
            next -= strides[axis] * std::mem::take(&mut index[axis]) as usize;
        }
        position
    })
}

/// The index at a row-major position.
pub(super) fn unravel<const N: usize>(mut position: usize, shape: [i64; N]) -> [i64; N] {
    let mut index = [0; N];
    for axis in (0..N).rev() {
        index[axis] = (position % shape[axis] as usize) as i64;
        position /= shape[axis] as usize;
    }
    index
}

/// The row-major position of an index, unless it lies outside the shape.
pub(super) fn ravel<const N: usize>(index: [i64; N], shape: [i64; N]) -> Option<usize> {
    let inside = index.iter().zip(shape).all(|(at, extent)| (0..extent).contains(at));
    inside.then(|| index.into_iter().zip(shape).fold(0, |position, (at, extent)| position * extent + at) as usize)
}

/// The shape of an image or a filter.
pub(super) fn four(shape: &[i64]) -> [i64; 4] {
    shape.try_into().expect("the rank was checked")
}

/// A tensor that is being written.
pub(super) struct Buffer {
    dtype: DType,
    shape: Vec<i64>,
    data: BytesMut,
}

impl Buffer {
    /// Room for a tensor, with nothing in it yet.
    pub fn new(dtype: DType, shape: &[i64]) -> Outcome<Buffer> {
        Buffer::with_room(dtype, shape, byte_count(dtype, shape)?)
    }

    /// The elements of `x`, at the start of a tensor of `shape`. Nothing is copied if `x` is the only reference and has
    /// the room; growing leaves room to spare, so appending takes amortised time.
    pub fn reusing(x: Tensor, shape: &[i64]) -> Outcome<Buffer> {
        let (dtype, needed) = (x.dtype(), byte_count(x.dtype(), shape)?);
        let (old, room) = match x.into_bytes().try_into_mut() {
            Ok(data) if data.capacity() >= needed => return Ok(Buffer { dtype, shape: shape.to_vec(), data }),
            Ok(data) => {
                let room = needed.max(data.len() + data.len() / 2);
                (data.freeze(), room)
            }
            Err(shared) => (shared, needed),
        };
        let mut buffer = Buffer::with_room(dtype, shape, room)?;
        buffer.append(&old);
        Ok(buffer)
    }

    fn with_room(dtype: DType, shape: &[i64], bytes: usize) -> Outcome<Buffer> {
        let mut data = Vec::new();
        data.try_reserve_exact(bytes).map_err(|_| too_large(dtype, shape))?;
        Ok(Buffer { dtype, shape: shape.to_vec(), data: Bytes::from(data).into() })
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.data.extend_from_slice(bytes);
    }

    pub fn push(&mut self, element: Scalar) {
        debug_assert_eq!(element.dtype, self.dtype);
        self.append(&element.bits.to_le_bytes()[..self.dtype.size()]);
    }

    pub fn update(&mut self, position: usize, change: impl FnOnce(Scalar) -> Scalar) {
        let size = self.dtype.size();
        let place = &mut self.data[position * size..][..size];
        let mut word = [0; 8];
        word[..size].copy_from_slice(place);
        let changed = change(Scalar { dtype: self.dtype, bits: u64::from_le_bytes(word) });
        place.copy_from_slice(&changed.bits.to_le_bytes()[..size]);
    }

    pub fn finish(self) -> Tensor {
        Tensor::from_bytes(self.dtype, self.shape, self.data.freeze()).expect("every element was written")
    }
}

pub(super) fn collect(dtype: DType, shape: &[i64], elements: impl Iterator<Item = Scalar>) -> Outcome<Tensor> {
    let mut buffer = Buffer::new(dtype, shape)?;
    elements.for_each(|element| buffer.push(element));
    Ok(buffer.finish())
}

/// The bytes of a tensor that is written in any order.
pub(super) fn zeroed(dtype: DType, shape: &[i64]) -> Outcome<BytesMut> {
    let mut data = Buffer::new(dtype, shape)?.data;
    data.resize(byte_count(dtype, shape)?, 0);
    Ok(data)
}

/// The tensor with `element(position)` at each position.
pub(super) fn generate(dtype: DType, shape: &[i64], element: impl FnMut(usize) -> Scalar) -> Outcome<Tensor> {
    collect(dtype, shape, (0..count(shape)).map(element))
}

/// The same elements, of which `shape` has as many.
pub(super) fn reshape(x: Tensor, shape: &[i64]) -> Outcome<Tensor> {
    let dtype = x.dtype();
    Tensor::from_bytes(dtype, shape.to_vec(), x.into_bytes()).ok_or_else(|| too_large(dtype, shape))
}

fn byte_count(dtype: DType, shape: &[i64]) -> Outcome<usize> {
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent as usize));
    bytes.ok_or_else(|| too_large(dtype, shape))
}

fn too_large(dtype: DType, shape: &[i64]) -> Fault {
    Fault::new(Code::OUT_OF_MEMORY, format!("out of memory: there is no room for a {}", Type::fixed(dtype, shape)))
}
