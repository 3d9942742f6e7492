//! The tensors that a model stores. Those in a type of the IR share the bytes of their file.

use super::element::{BOOL, Element};
use super::errors::{Result, invalid};
use super::proto;
use crate::ir::{MAX_RANK, Scalar, Tensor};
use bytes::Bytes;

/// Gives the contents of a file of external data, by the location that the model names.
pub type Files<'a> = dyn FnMut(&str) -> Result<Bytes> + 'a;

pub fn decode(stored: &proto::Tensor, files: &mut Files) -> Result<(Tensor, Element)> {
    let read = |files: &mut Files| {
        let element = Element::numbered(stored.element.into())?;
        let bytes = if stored.is_external { external(stored, files)? } else { inline(stored, element) };
        let tensor = widen(element, &stored.shape, bytes);
        Ok((tensor.ok_or_else(|| invalid(format!("its data does not fit the shape {:?}", stored.shape)))?, element))
    };
    read(files).map_err(|error: crate::diagnostics::Diagnostic| error.note(format!("in the tensor `{}`", stored.name)))
}

/// How many bytes its shape and type call for.
pub fn size(stored: &proto::Tensor) -> u64 {
    let bits = Element::numbered(stored.element.into()).map_or(8, Element::bits);
    stored.shape.iter().fold(u64::from(bits), |size, &extent| size.saturating_mul(extent.max(0) as u64)).div_ceil(8)
}

pub fn external(stored: &proto::Tensor, files: &mut Files) -> Result<Bytes> {
    let entry = |key: &str| stored.external.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
    let location = entry("location").ok_or_else(|| invalid("its external data has no location"))?;
    let file = files(location)?;
    let number = |key, default: u64| entry(key).map_or(Some(default), |text| text.parse().ok());
    let range = number("offset", 0).zip(number("length", size(stored)));
    let range = range.and_then(|(offset, length)| Some(offset as usize..offset.checked_add(length)? as usize));
    let range = range.filter(|range| range.end <= file.len());
    Ok(file.slice(range.ok_or_else(|| invalid(format!("its data lies outside {location}")))?))
}

/// As `raw_data` would have them.
fn inline(stored: &proto::Tensor, element: Element) -> Bytes {
    if !stored.raw.is_empty() {
        return stored.raw.clone();
    }
    let words = (stored.floats.iter().map(|float| u64::from(float.to_bits())))
        .chain(stored.ints.iter().map(|&int| int as u64))
        .chain(stored.longs.iter().map(|&long| long as u64))
        .chain(stored.doubles.iter().map(|double| double.to_bits()))
        .chain(stored.unsigned.iter().copied());
    words.flat_map(|word| word.to_le_bytes().into_iter().take(element.bits().div_ceil(8) as usize)).collect()
}

fn widen(element: Element, shape: &[i64], bytes: Bytes) -> Option<Tensor> {
    let (dtype, bits) = (element.stored(), element.bits() as usize);
    // Zeros are left out, so that an empty tensor cannot have extents whose product overflows later.
    let room = shape.iter().try_fold(64i64, |room, &extent| room.checked_mul(extent.max(1)).filter(|_| extent >= 0))?;
    let count = if shape.contains(&0) { 0 } else { room as usize / 64 };
    if shape.len() > MAX_RANK || (count * bits).div_ceil(8) != bytes.len() {
        return None;
    }
    if bits == 8 * dtype.size() && element != BOOL {
        return Tensor::from_bytes(dtype, shape.to_vec(), bytes);
    }
    let scalar = |position: usize| {
        let stored = &bytes[position * bits / 8..][..bits.div_ceil(8)];
        let word = stored.iter().rfold(0u64, |word, &byte| word << 8 | u64::from(byte)) >> (position * bits % 8);
        let high = word << (64 - bits);
        match element {
            Element::Float(format) => Scalar::float(dtype, format.decode(word)),
            Element::Integer { signed: true, .. } => Scalar::int(dtype, high as i64 >> (64 - bits)),
            Element::Integer { .. } | Element::Native(_) => Scalar::int(dtype, (high >> (64 - bits)) as i64),
        }
    };
    Some(Tensor::from_elements(dtype, shape.to_vec(), (0..count).map(scalar)))
}

/// `transpose`, fast enough for weights.
pub fn transposed(x: &Tensor, permutation: &[usize]) -> Tensor {
    let shape = Vec::from_iter(permutation.iter().map(|&axis| x.shape()[axis]));
    let mut data = Vec::with_capacity(x.bytes().len());
    if !x.bytes().is_empty() {
        let stride = |axis: usize| x.shape()[axis + 1..].iter().product::<i64>() as usize;
        let axes = Vec::from_iter(permutation.iter().map(|&axis| (x.shape()[axis] as usize, stride(axis))));
        match x.dtype().size() {
            1 => copy::<1>(x.bytes().as_chunks().0, &axes, &mut data),
            2 => copy::<2>(x.bytes().as_chunks().0, &axes, &mut data),
            4 => copy::<4>(x.bytes().as_chunks().0, &axes, &mut data),
            _ => copy::<8>(x.bytes().as_chunks().0, &axes, &mut data),
        }
    }
    Tensor::from_bytes(x.dtype(), shape, data.into()).expect("each element is copied once")
}

/// `axes` has an extent and a stride for each.
fn copy<const SIZE: usize>(from: &[[u8; SIZE]], axes: &[(usize, usize)], into: &mut Vec<u8>) {
    match *axes {
        [] => into.extend_from_slice(&from[0]),
        [(extent, stride)] => (0..extent).for_each(|index| into.extend_from_slice(&from[index * stride])),
        [(extent, stride), ref rest @ ..] => (0..extent).for_each(|index| copy(&from[index * stride..], rest, into)),
    }
}
