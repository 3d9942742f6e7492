//! Rounds the tensors of a checkpoint, one at a time.

use super::rounding::{self, BLOCK, Error};
use super::{Bits, Report, Request, Row};
use crate::data::archive::{self, Archive, Contents};
use crate::data::array::{Array, Element};
use crate::data::gguf::{self, Encoding, Entry};
use crate::data::{Problem, display_name, excerpt, to_safetensors};
use crate::diagnostics::Diagnostic;
use crate::ir::{BlockFormat, DType, Tensor};
use bytes::Bytes;
use std::path::{Path, PathBuf};

/// The kind of file that is written. Only GGUF has blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Container {
    Safetensors,
    Gguf,
}

/// Gives the new file in pieces. Every file that is opened goes into `files`.
pub fn checkpoint(
    path: &Path,
    request: &Request,
    container: Container,
    files: &mut Vec<PathBuf>,
) -> Result<(Vec<Bytes>, Report), Diagnostic> {
    let refuse = |problem: Problem| Diagnostic::plain(format!("{}: {problem}", display_name(path)));
    let Contents::Archive(mut archive) = archive::open(path, files)? else {
        return Err(refuse("it is no .safetensors, .npz, .gguf or .onnx file".into()));
    };
    let (mut entries, mut report) = (Vec::new(), Report::default());
    for name in archive.keys() {
        let rounded = rounded(&mut archive, &name, request, container);
        let (entry, row) = rounded.map_err(|problem| refuse(format!("key {}: {problem}", excerpt(&name))))?;
        entries.push(entry);
        report.0.push(row);
    }
    let pieces = match (container, &archive) {
        (Container::Gguf, Archive::Gguf(source)) => gguf::write(&entries, Some(source)),
        (Container::Gguf, _) => gguf::write(&entries, None),
        (Container::Safetensors, _) => {
            let tensor = |entry: &Entry| match entry.encoding {
                Encoding::Plain(dtype) => Tensor::from_bytes(dtype, entry.shape.clone(), entry.data.clone()),
                Encoding::Blocks(_) => None,
            };
            let tensors = Vec::from_iter(entries.iter().map(|entry| tensor(entry).expect("it has plain elements")));
            to_safetensors(entries.iter().map(|entry| &*entry.name).zip(&tensors).collect())
        }
    };
    Ok((pieces.map_err(refuse)?, report))
}

fn rounded(
    archive: &mut Archive,
    name: &str,
    request: &Request,
    container: Container,
) -> Result<(Entry, Row), Problem> {
    let (given, before) = as_given(archive, name, container)?;
    let is_wide = |dtype: DType| dtype.size() > 2 || matches!(request.bits, Bits::Eight | Bits::Four);
    let (entry, error) = match given.encoding {
        Encoding::Plain(dtype) if dtype.is_float() && is_wide(dtype) && request.wants(name, &given.shape) => {
            let (shape, data) = (given.shape.iter().map(|&extent| extent as u64).collect(), given.data.clone());
            let array = Array { element: Element::of(dtype), shape, big_endian: false, column_major: false, data };
            let weights = rounding::floats(array.into_tensor(DType::F32)?.bytes());
            let mut error = Error::default();
            match encode(&weights, &given.shape, request.bits, &mut error).filter(|(_, data)| data.len() < before) {
                Some((encoding, data)) => (Entry { encoding, data: data.into(), ..given }, Some(error)),
                None => (given, None),
            }
        }
        Encoding::Plain(_) | Encoding::Blocks(_) => (given, None),
    };
    let stored = match entry.encoding {
        Encoding::Plain(dtype) => dtype.to_string(),
        Encoding::Blocks(format) => format.name().into(),
    };
    let row = Row { name: name.into(), shape: entry.shape.clone(), stored, bytes: [before, entry.data.len()], error };
    Ok((entry, row))
}

/// A tensor with its own values, in the nearest type that the container has, and the bytes that it had.
fn as_given(archive: &mut Archive, name: &str, container: Container) -> Result<(Entry, usize), Problem> {
    if let (Archive::Gguf(file), Container::Gguf) = (&*archive, container) {
        let member = &file.members[name];
        let (shape, data) = (member.shape.iter().map(|&extent| extent as i64).collect(), file.bytes(member)?);
        return Ok((Entry { name: name.into(), shape, encoding: member.encoding()?, data: data.clone() }, data.len()));
    }
    let array = archive.read(name)?;
    let own = DType::ALL.into_iter().find(|&dtype| Element::of(dtype) == array.element).unwrap_or(DType::F16);
    let dtype = match own {
        DType::Bool if container == Container::Gguf => DType::I8,
        _ if container == Container::Gguf && own.is_unsigned() => {
            DType::integer(crate::ir::Number::Signed, 2 * own.size()).unwrap_or(DType::I64)
        }
        _ => own,
    };
    let (before, tensor) = (array.data.len(), array.into_tensor(dtype)?);
    let (shape, encoding) = (tensor.shape().to_vec(), Encoding::Plain(dtype));
    Ok((Entry { name: name.into(), shape, encoding, data: tensor.into_bytes() }, before))
}

/// Rows that are not whole blocks get 16 bits. `None` if some weight is too large for its type, or no number.
fn encode(weights: &[f32], shape: &[i64], bits: Bits, error: &mut Error) -> Option<(Encoding, Vec<u8>)> {
    if bits == Bits::Brain {
        let fits = weights.iter().all(|weight| weight.abs() <= half::bf16::MAX.to_f32());
        return fits.then(|| (Encoding::Plain(DType::BF16), rounding::halves(weights, true, error)));
    }
    rounding::fit_halves(weights).then_some(())?;
    if bits == Bits::Half || shape.last().is_none_or(|row| row % BLOCK as i64 != 0) {
        return Some((Encoding::Plain(DType::F16), rounding::halves(weights, false, error)));
    }
    let mut data = Vec::new();
    for block in weights.as_chunks().0 {
        let round = if bits == Bits::Eight { rounding::byte_block } else { rounding::nibble_block };
        let (scale, codes) = round(block, error);
        data.extend(scale.to_le_bytes());
        if bits == Bits::Eight {
            data.extend(codes);
        } else {
            data.extend((0..BLOCK / 2).map(|nth| codes[nth] | codes[nth + BLOCK / 2] << 4));
        }
    }
    Some((Encoding::Blocks(if bits == Bits::Eight { BlockFormat::Q8_0 } else { BlockFormat::Q4_0 }), data))
}
